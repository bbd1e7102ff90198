"""The benchmark as one call: check the request, run what is not yet stored, and write the results."""

import dataclasses
import hashlib
import itertools
import json
import os
import pickle
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import joblib
from rich.console import Console
from rich.progress import track

from causal_gym._common import FilePath, whole_number
from causal_gym._terminal import tell
from causal_gym.agents import VarianceAgent
from causal_gym.bench.episode import Job, run_seeds
from causal_gym.bench.kinds import kind_of
from causal_gym.bench.kinds.base import Kind
from causal_gym.bench.local import run_locally
from causal_gym.bench.outcome import Outcome
from causal_gym.bench.players import Player, resolve_player
from causal_gym.bench.results import Results, load_results
from causal_gym.bench.scoring.base import Rules
from causal_gym.bench.store import Store, open_store
from causal_gym.bench.tasks import DEFAULT_ENVS, describe_task, resolve_tasks
from causal_gym.errors import CausalGymError, LimitError, UsageError

MAX_RUNS = 1_000_000


def run_benchmark(
    envs: FilePath | Iterable[FilePath] | None = None,
    agents: str | Iterable[str | type] | None = None,
    *,
    horizon: int | None = None,
    runs: int = 100,
    seed: int = 0,
    jobs: int | None = None,
    out: FilePath | None = None,
    scheduler: str | None = None,
    env_settings: Mapping[str, Any] | None = None,
    bounds: bool = True,
    progress: bool = False,
) -> Results:
    """Run every agent on every environment. With no arguments, the experiment of Wei et al. (2023).

    Args:
        envs: ids, model files or `"random-suite"`, each optionally with settings (`"CausalBandit-Task1-v0:arms=mis"`).
        agents: names with optional settings (`"scm-aam:gamma=0.2"`), `"package.module.Class"`, or classes.
            A default agent that a model is too large for is skipped with a note; a named one is an error.
        horizon: rounds in a run; 800 by default. A variance bandit has no horizon unless given one.
        runs: runs for each environment and agent. Run i has the same seeds for every agent.
        seed: the seed that all runs' seeds come from.
        jobs: worker processes; all cores by default. It never changes a result.
        out: a folder that is new, empty, or holds the same benchmark, which is then resumed or extended.
            By default, a folder under `results/` named after the environments, horizon and seed.
        scheduler: the address of a Dask scheduler, whose workers then do the runs. It never changes a result.
        env_settings: settings for all the environments.
        bounds: estimate small models' lower bounds, as reference slopes in the log-time plot.
        progress: show a progress bar on stderr.

    Returns:
        Everything that the folder holds. Runs that crashed are in its `failures`.
    """
    runs, seed = whole_number("runs", runs, 1), whole_number("seed", seed, 0)
    workers = joblib.cpu_count() if jobs in (None, -1) else whole_number("jobs", jobs, 1)
    names = [envs] if isinstance(envs, str | os.PathLike) else list(envs or DEFAULT_ENVS)
    tasks = resolve_tasks(names, env_settings)
    kinds = {kind_of(task.make()) for task in tasks}
    if len(kinds) > 1:
        names = sorted(kind.name for kind in kinds)
        raise UsageError(f"{names[0]} bandits and {names[1]} bandits are scored differently: benchmark them separately")
    kind = kinds.pop()
    score = kind.score()
    horizon = score.default_horizon if horizon is None else whole_number("horizon", horizon, 1)
    players = _players(agents, kind, tasks[0].label)
    if runs * len(tasks) * len(players) > MAX_RUNS:
        raise LimitError(f"a benchmark may have at most {MAX_RUNS:,} runs over all its environments and agents")
    made = {task.label: task.make(max_episode_steps=horizon) for task in tasks}
    descriptions = [describe_task(task, made[task.label]) for task in tasks]
    pairs = []
    for task, player in itertools.product(tasks, players):
        needs = kind.env_settings(player.agent_class, player.settings)
        env = task.make(max_episode_steps=horizon, **needs) if needs else made[task.label]
        try:
            _check_playable(player, task.label, env.unwrapped.problem)
            pairs.append((task.label, pickle.dumps(env), player))
        except LimitError as error:
            if agents is not None:
                raise
            tell(f"note: skipping {error}")

    settings = {"horizon": horizon, "seed": seed, "envs": descriptions}
    folder = _default_folder(settings) if out is None else Path(out)
    with _executor(workers, scheduler) as execute, open_store(folder, settings) as store:
        apart = {player.label: _apart_from_linear_default(player, store) for player in players}
        pairs = [(label, pickled, apart[player.label]) for label, pickled, player in pairs]
        store.begin([player.label for player in apart.values()])
        seeds = [run_seeds(seed, run) for run in range(runs)]
        todo = [
            Job(label, pickled, player, score, Rules(horizon), run, *seeds[run])
            for label, pickled, player in pairs
            for run in sorted(set(range(runs)) - store.finished(label, player.label))
        ]
        with closing(execute(todo)) as outcomes:
            console = Console(stderr=True)
            for outcome in track(outcomes, "Running", len(todo), console=console, disable=not (progress and todo)):
                store.add(outcome)
        for label in made.keys() - store.bounds().keys() if bounds else ():
            if references := kind.references(made[label]):
                store.add_bounds(label, references)
    results = load_results(folder)
    results.write()
    return results


@contextmanager
def _executor(workers: int, scheduler: str | None) -> Iterator[Callable[[list[Job]], Generator[Outcome, None, None]]]:
    if scheduler is None:
        yield lambda jobs: run_locally(jobs, workers)
        return
    from causal_gym.bench.cluster import connect, run_on_cluster  # needs the cluster extra

    with connect(scheduler) as client:
        yield lambda jobs: run_on_cluster(jobs, client)


def _players(agents: str | Iterable[str | type] | None, kind: Kind, env: str) -> list[Player]:
    defaults = kind.scores[kind.score()]
    agents = defaults if agents is None else agents
    players = list({p.label: p for p in map(resolve_player, [agents] if isinstance(agents, str) else agents)}.values())
    if not players:
        raise UsageError("no agents were named")
    for player in players:
        if player.family not in (None, kind.name):
            raise UsageError(
                f"{player.label} is for {player.family} bandits, and {env} is a {kind.name} bandit. "
                f"Use one of {', '.join(defaults)}"
            )
    return players


def _apart_from_linear_default(player: Player, store: Store) -> Player:
    """In version 0.1.0 the default learner was linear, so its runs stay under their label and ours get another."""
    if not issubclass(player.agent_class, VarianceAgent) or "learner" in player.settings:
        return player
    if "0.1.0" not in store.releases(player.label):
        return player
    label = f"{player.label}:learner=auto"
    tell(f"note: the stored runs of {player.label} used the linear learner. They are kept, and new ones are {label}")
    return dataclasses.replace(player, label=label)


def _check_playable(player: Player, label: str, problem: Any) -> None:
    """Refuse bad settings and models past a limit now. Other faults are the run's, and come with its seed."""
    try:
        player.build(problem, 0)
    except CausalGymError as error:
        raise type(error)(f"{player.label} on {label}: {error}") from None
    except (Exception, SystemExit):
        return


def _default_folder(settings: dict[str, Any]) -> Path:
    identity = sorted((env["label"], env["fingerprint"]) for env in settings["envs"])
    digest = hashlib.sha256(json.dumps([identity, settings["horizon"], settings["seed"]]).encode())
    return Path("results") / digest.hexdigest()[:8]
