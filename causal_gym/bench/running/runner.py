"""The benchmark as one call: plan it, run what is not yet stored, and write the results."""

import hashlib
import json
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import track

from causal_gym._common import FilePath, real_number, whole_number
from causal_gym._terminal import tell, working
from causal_gym.bench.kinds import KINDS
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.reporting.results import Results, check_figure_format, load_results
from causal_gym.bench.request.contract import CODE_KEY
from causal_gym.bench.request.entrants import Entrant, remember_code
from causal_gym.bench.request.plan import NO_AGENTS, Plan, make_plan
from causal_gym.bench.request.protocol import comparable_scores, protocol_for
from causal_gym.bench.request.sweeps import checked_sweep
from causal_gym.bench.request.tasks import DEFAULT_ENVS, resolve_tasks
from causal_gym.bench.running.admission import admit
from causal_gym.bench.running.episode import Job, run_seeds
from causal_gym.bench.running.local import run_locally
from causal_gym.bench.running.shipping import copier, sending_by_value
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.scoring.plots import MAX_UNPOOLED
from causal_gym.bench.store import Store, open_store, peek
from causal_gym.bench.stored import StoredAgent
from causal_gym.bench.wrapping import added_wrappers, is_plain
from causal_gym.errors import UsageError, unknown

RUNS = 100
_Executor = Callable[[list[Job]], Generator[Outcome, None, None]]


def run_benchmark(
    envs: object = None,
    agents: object = None,
    *,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    out: FilePath | None = None,
    scheduler: str | None = None,
    env_settings: Mapping[str, Any] | None = None,
    bounds: bool = True,
    progress: bool = False,
    sweep: Mapping[str, Iterable[Any]] | None = None,
    epsilon: float | None = None,
    baseline: str | None = None,
    figure_format: str = "png",
    score: str | None = None,
    delta: float | None = None,
    figures: bool = True,
    protocol: str | None = None,
) -> Results:
    """Run every agent on every environment. With no arguments, the experiment of Wei et al. (2023).

    `envs` and `agents` are each one entry, a list of them, or a mapping from your own labels to them. An entry may be
    a pair of a thing and its settings, as in `(SCMUCB, {"prior": 1})`, or a `functools.partial`.

    Args:
        envs: ids, model files or suites, each optionally with settings (`"CausalBandit-Task1-v0:arms=mis"`);
            models; environments, wrapped or not; or functions that return one.
        agents: names with optional settings (`"scm-aam:gamma=0.2"`), `"package.module.Class"`, or classes.
            A default agent that a model is too large for is skipped with a note; a named one is an error.
        horizon: rounds in a run, or its budget under `simple-regret`, or its cap under `best-arm`. By default the
            folder's, or else the environments' own `max_episode_steps`, or 100,000 as a cap.
        runs: runs for each environment and agent, by default 100. Run i has the same seeds for every agent.
        seed: the seed that all runs' seeds come from, by default 0.
        jobs: worker processes; all cores by default. It never changes a result.
        out: a folder that is new, empty, or holds a benchmark with this horizon and seed, which is then extended.
            By default, a folder under `results/` named after the environments, horizon and seed.
        scheduler: the address of a Dask scheduler, whose workers then do the runs. It never changes a result.
        env_settings: settings for all the environments.
        bounds: estimate small models' lower bounds, as reference slopes in the log-time plot.
        progress: show progress on stderr.
        sweep: the values of each setting, as in `{"prior": [0.1, 1]}`. Several settings make a product.
        epsilon: the tolerance that answers are graded by. By default 0.02 under `best-arm`, and for variance bandits
            the smallest of the agents' own.
        baseline: the label of the agent that the aggregate over environments divides by. By default `ts` for
            regret, `top-two` for the other causal scores and `uniform` for variance bandits, or else the first agent.
        figure_format: `"png"`, `"pdf"` or `"svg"`.
        score: `"regret"`, `"simple-regret"` or `"best-arm"`. By default the folder's, or else the first.
        delta: the chance of a wrong answer that agents are allowed. By default 0.05 under `best-arm`.
        figures: if false, it writes only the tables and the report's text.
        protocol: a name such as `"tasks"`, by default the folder's. It fixes the environments, score, horizon, runs and
            seed. The results then hold the built-in agents' stored scores too, and `aggregate()` ranks all agents.

    Returns:
        Everything that the folder holds. Runs that crashed are in its `failures`.
    """
    workers = joblib.cpu_count() if jobs in (None, -1) else whole_number("jobs", jobs, 1)
    check_figure_format(figure_format)
    held = {} if out is None else peek(Path(out))[0]
    protocol = held.get("protocol") if protocol is None else protocol
    settings: dict[str, Any] = {}
    if protocol is not None:
        asked = {"score": score, "horizon": horizon, "runs": runs, "seed": seed, "epsilon": epsilon, "delta": delta}
        fixed = protocol_for(protocol, asked, changes_envs=envs is not None or bool(env_settings))
        score, horizon, runs, seed, epsilon, delta = map(fixed.settings().get, asked)
        envs, agents = fixed.envs, NO_AGENTS if agents is None else agents
        bounds = bounds and len(fixed.envs) <= MAX_UNPOOLED  # a pooled figure shows none
        settings = {"protocol": protocol, "runs": runs, "baseline": fixed.baseline}
    runs = whole_number("runs", RUNS if runs is None else runs, 1)
    seed = whole_number("seed", 0 if seed is None else seed, 0)
    rules = Rules(
        horizon=None if horizon is None else whole_number("horizon", horizon, 1),
        epsilon=None if epsilon is None else real_number("epsilon", epsilon, 0),
        delta=None if delta is None else real_number("delta", delta, 0, 1, strict=True),
    )
    score, rules = _as_stored(held, score, rules)
    with working("Setting up the environments and agents", shown=progress):
        tasks = resolve_tasks([] if envs is None else envs, env_settings) or resolve_tasks(DEFAULT_ENVS, env_settings)
        plan = make_plan(tasks, agents, checked_sweep(sweep or {}), runs, rules, score)
    shipped = [] if protocol is None else comparable_scores(protocol, plan)
    folder = _default_folder(plan, seed, protocol) if out is None else Path(out)
    earlier = peek(folder)[1]
    _check_baseline(baseline, plan, [*earlier, *(agent.entrant for agent in shipped)])
    if epsilon is None:
        plan = plan.at_most([entrant.tolerance for entrant in earlier if entrant.tolerance is not None])

    settings |= {"score": plan.score.name, "horizon": plan.rules.horizon, "seed": seed} | plan.fixed_rules()
    with _executor(workers, scheduler, plan) as execute, open_store(folder, create=True) as store:
        entrants = _enter(plan, store, settings, runs, shipped)
        todo = _jobs(plan, entrants, store, [run_seeds(seed, run) for run in range(runs)])
        try:
            with closing(execute(todo)) as outcomes:
                shown = bool(progress and todo)
                for outcome in track(outcomes, "Running", len(todo), console=Console(stderr=True), disable=not shown):
                    store.add(outcome)
        finally:
            remember_code(plan.applicants)
        if bounds and plan.score.draws_references:
            with working("Estimating the lower bounds, which --no-bounds skips", shown=progress):
                _add_references(plan, store)
    with working("Writing the tables, plots and report", shown=progress):
        results = load_results(folder)
        results.write(figure_format, baseline, figures)
    return results


def _as_stored(settings: Mapping[str, Any], score: str | None, rules: Rules) -> tuple[str | None, Rules]:
    """What a request leaves open is as the folder has it. Another score or kind is refused later, by the store."""
    if not settings or score not in (None, settings["score"]):
        return score, rules
    if settings["score"] not in (kind.score().name for kind in KINDS.values()):
        score = settings["score"]
    return score, Rules(*(settings.get(name) if value is None else value for name, value in rules._asdict().items()))


def _enter(
    plan: Plan, store: Store, settings: Mapping[str, Any], runs: int, shipped: list[StoredAgent]
) -> list[Entrant]:
    """Add the environments and agents to the store, in one step that no other command can come between."""

    def is_complete(agent: str) -> bool:
        return all(store.finished(env, agent).issuperset(range(runs)) for env in plan.envs)

    with store.changing():
        store.extend(settings, plan.records, plan.swept)
        entrants, notes = admit(plan.applicants, store.entrants(finished_only=True), is_complete)
        store.begin(entrants)
        if shipped:
            store.add_stored_agents(shipped)
    for note in notes:
        tell(f"note: {note}")
    return entrants


def _jobs(plan: Plan, entrants: list[Entrant], store: Store, seeds: list[tuple[int, int]]) -> list[Job]:
    jobs = []
    distinct = {id(env): env for arenas in plan.arenas for env in arenas.values()}
    copiers = {key: copier(env) for key, env in distinct.items()}
    for env in plan.envs:
        for applicant, entrant, arenas in zip(plan.applicants, entrants, plan.arenas):
            player = replace(applicant.player, naming=replace(applicant.player.naming, variant=entrant.naming.variant))
            rules = plan.rules._replace(epsilon=entrant.tolerance)
            missing = set(range(len(seeds))) - store.finished(env, entrant.label) if env in arenas else ()
            jobs += [
                Job(env, copiers[id(arenas[env])], player, plan.score, rules, run, *seeds[run])
                for run in sorted(missing)
            ]
    return _compiling_once(jobs)


def _compiling_once(jobs: list[Job]) -> list[Job]:
    """One run fills the kernels' cache while the other workers do runs that need none. Later agents add their own."""
    others, firsts, rest = list[Job](), dict[type, Job](), list[Job]()
    for job in jobs:
        if not getattr(job.player.agent_class, "_compiles", False):
            others.append(job)
        elif firsts.setdefault(job.player.agent_class, job) is not job:
            rest.append(job)
    leading = list(firsts.values())
    return [*leading[:1], *others, *leading[1:], *rest]


def _add_references(plan: Plan, store: Store) -> None:
    """A wrapper may change the model, so theory says nothing of it."""
    for label in plan.envs.keys() - store.bounds().keys():
        if is_plain(plan.envs[label]) and (references := plan.kind.references(plan.envs[label])):
            store.add_bounds(label, references)


@contextmanager
def _executor(workers: int, scheduler: str | None, plan: Plan) -> Iterator[_Executor]:
    if workers == 1 and scheduler is None:
        yield lambda jobs: run_locally(jobs, 1, "")
        return
    players = [applicant.player for applicant in plan.applicants]
    envs = [env for env in plan.envs.values() if not is_plain(env)]
    layers = [type(layer) for env in plan.envs.values() for layer in (*added_wrappers(env), env.unwrapped)]
    with sending_by_value([*layers, *((each.agent_class, each.naming.settings) for each in players)], [players, envs]):
        if scheduler is None:
            code = [each.entrant.code for each in plan.applicants if each.player.kind is None]
            yield lambda jobs: run_locally(jobs, workers, repr(code))
            return
        from causal_gym.bench.running.cluster import connect, run_on_cluster  # needs the cluster extra

        with connect(scheduler) as client:
            yield lambda jobs: run_on_cluster(jobs, client)


def _check_baseline(baseline: str | None, plan: Plan, stored: list[Entrant]) -> None:
    labels = [entrant.label for entrant in [*(applicant.entrant for applicant in plan.applicants), *stored]]
    if baseline is not None and baseline not in labels:
        raise UsageError(unknown("baseline", baseline, labels))


def _default_folder(plan: Plan, seed: int, protocol: str | None) -> Path:
    keys = ("fingerprint", "behaviour", CODE_KEY)
    identity = sorted((env["label"], "".join(env.get(key, "") for key in keys)) for env in plan.records)
    scoring = [] if plan.score is plan.kind.score() else [plan.score.name, plan.fixed_rules()]
    digest = hashlib.sha256(json.dumps([identity, plan.rules.horizon, seed, *scoring]).encode())
    return Path("results") / "-".join(filter(None, [protocol, digest.hexdigest()[:8]]))
