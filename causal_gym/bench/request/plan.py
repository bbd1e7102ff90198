"""Checking a request for a benchmark, so that every mistake is refused before anything is run or written."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from causal_gym._common import real_number
from causal_gym._terminal import tell
from causal_gym.agents.base import ask
from causal_gym.bench.kinds import kind_of
from causal_gym.bench.kinds.base import Kind
from causal_gym.bench.request.contract import facts_of
from causal_gym.bench.request.entrants import Applicant, distinct, entrant_of
from causal_gym.bench.request.players import Player, resolve_players
from causal_gym.bench.request.sweeps import Sweep, apply_sweep
from causal_gym.bench.request.tasks import Task
from causal_gym.bench.scoring.base import Env, Rules, Score
from causal_gym.bench.wrapping import own_horizon
from causal_gym.errors import CausalGymError, LimitError, UsageError, blaming

NO_AGENTS = object()  # for a protocol, whose stored scores need no run


@dataclass(frozen=True)
class Plan:
    """What is to be run.

    Attributes:
        envs: by label.
        records: what the store keeps of each of those.
        arenas: for each applicant, the environments that it plays, by label, made as it needs them.
        swept: the columns of the results that the sweep varies.
    """

    kind: Kind
    score: Score
    rules: Rules
    envs: dict[str, Env]
    records: list[dict[str, Any]]
    applicants: list[Applicant]
    arenas: list[dict[str, Env]]
    swept: list[str]

    def fixed_rules(self) -> dict[str, float]:
        return {name: getattr(self.rules, name) for name in self.score.fixed_rules}

    def at_most(self, tolerances: Sequence[float]) -> "Plan":
        """With a tolerance no looser than these, which the folder's other agents were graded by."""
        if self.rules.epsilon is None:
            return self
        epsilon = min([self.rules.epsilon, *tolerances])
        applicants = [replace(each, entrant=replace(each.entrant, tolerance=epsilon)) for each in self.applicants]
        return replace(self, rules=self.rules._replace(epsilon=epsilon), applicants=applicants)


def make_plan(
    tasks: Sequence[Task],
    agents: object,
    sweep: Sweep,
    runs: int,
    rules: Rules,
    score_name: str | None = None,
) -> Plan:
    """`rules` holds what the user or the folder has fixed. The rest comes from the score, environments and agents."""
    made = _Made(rules.horizon)
    # The default agents, which a sweep may be about, depend on the kind.
    first = _first_of(tasks, sweep)
    kind = made.kind(first)
    score = kind.score(score_name)
    if agents is None and not kind.scores[score]:
        raise UsageError(_who_serves(kind, score))
    named = kind.default_agents(score, made.env(first)) if agents is None else agents
    players = [] if named is NO_AGENTS else resolve_players(named)
    tasks, players, swept = apply_sweep(sweep, tasks, players, runs)
    _check_kinds(kind, [made.kind(task) for task in tasks], players, first.label)
    rules = _with_defaults(rules, score)
    horizon = rules.horizon or _common_horizon({task.label: made.env(task) for task in tasks}, score)
    by_label, records = _labelled(tasks, made, kind, score, horizon)

    offer = rules._replace(horizon=horizon)._asdict()
    coded = distinct(player.offered(offer, kind.truths) for player in players)
    trials = [_try_out(player, by_label, made, kind, score, is_named=agents is not None) for player, _ in coded]
    epsilon = rules.epsilon
    if score.grades_answers and epsilon is None:
        own = [trial.tolerance for trial in trials if trial.tolerance is not None]
        epsilon = float(min(own, default=0))
    applicants = []
    for (player, code), trial in zip(coded, trials):
        own_tolerance = (trial.tolerance or 0) if score.grades_answers else None
        applicants.append(Applicant(player, entrant_of(player, code, trial.version, epsilon), own_tolerance))
    envs = {label: made.env(task) for label, task in by_label.items()}
    rules = Rules(horizon, epsilon, rules.delta)
    return Plan(kind, score, rules, envs, records, applicants, [t.arenas for t in trials], swept)


class _Made:
    """Environments, each made once for each set of settings that agents need."""

    def __init__(self, horizon: int | None) -> None:
        self._horizon = horizon
        self._envs: dict[tuple[int, int, str, str], tuple[Task, Env]] = {}

    def env(self, task: Task, **needed: object) -> Env:
        values = [(key, id(value)) for key, value in task.naming.settings.items()]
        key = id(task.source), id(task.model), repr(values), repr(needed)
        if key not in self._envs:
            self._envs[key] = task, task.make(self._horizon, **needed)  # holding the task keeps those ids its own
        return self._envs[key][1]

    def kind(self, task: Task) -> Kind:
        env = self.env(task)
        with blaming(task.label):
            return kind_of(env)


@dataclass
class _Trial:
    arenas: dict[str, Env]
    version: int = 1
    tolerance: float | None = None


def _first_of(tasks: Sequence[Task], sweep: Sweep) -> Task:
    """The first task at the sweep's first values, without which it may not be valid."""
    free = set(tasks[0].setting_names()) - tasks[0].naming.settings.keys()
    firsts = {key.removeprefix("env."): values[0] for key, values in sweep.items()}
    return tasks[0].with_settings({key: value for key, value in firsts.items() if key in free})


def _check_kinds(kind: Kind, others: Sequence[Kind], players: Sequence[Player], env: str) -> None:
    for other in others:
        if other is not kind:
            raise UsageError(
                f"{kind.name} bandits and {other.name} bandits are scored differently: benchmark them separately"
            )
    for player in players:
        if not player.serves(kind.name):
            raise UsageError(
                f"{player.label} is for {player.kind} bandits, and {env} is a {kind.name} bandit. "
                f"Use one of {', '.join(kind.scores[kind.score()])}"
            )


def _with_defaults(rules: Rules, score: Score) -> Rules:
    given = {name: value for name, value in rules._asdict().items() if value is not None}
    for name, words in {"epsilon": "a tolerance for answers", "delta": "a chance of a wrong answer"}.items():
        if name in given and not score.grades_answers and name not in score.fixed_rules:
            raise UsageError(f"{name} is {words}, and {score.name} has none. Did you mean AGENT:{name}=?")
    return Rules(**{"horizon": None, **score.fixed_rules, **given})


def _common_horizon(envs: Mapping[str, Env], score: Score) -> int | None:
    if not score.heeds_env_horizon:
        return score.default_horizon
    labels = {own_horizon(env) or score.default_horizon: label for label, env in envs.items()}
    if len(labels) > 1:
        listed = " and ".join(f"{horizon or 'none'} for {label}" for horizon, label in labels.items())
        raise UsageError(f"the environments have different horizons, {listed}. Choose one with --horizon")
    return next(iter(labels))


def _labelled(
    tasks: Sequence[Task], made: _Made, kind: Kind, score: Score, horizon: int | None
) -> tuple[dict[str, Task], list[dict[str, Any]]]:
    """The distinct tasks and their records. Two that differ never share a label."""
    by_label: dict[str, Task] = {}
    facts_by_label: dict[str, dict[str, Any]] = {}
    records = []
    for task in tasks:
        with blaming(task.label):
            score.check(made.env(task), horizon)
            facts = facts_of(made.env(task), kind, score, horizon)
        naming = task.naming
        while facts_by_label.get(naming.label(), facts) != facts:
            naming = replace(naming, variant=naming.variant + 1)
        if naming.label() not in by_label:
            by_label[naming.label()], facts_by_label[naming.label()] = task, facts
            records.append({"label": naming.label(), "naming": naming.as_data(), **facts})
    return by_label, records


def _try_out(
    player: Player, tasks: Mapping[str, Task], made: _Made, kind: Kind, score: Score, is_named: bool
) -> _Trial:
    """Refuse bad settings and models past a limit now. Other faults are the run's, and come with its seed."""
    player.check_signature()
    trial, needed = _Trial({}), kind.env_settings(player.agent_class, player.naming.settings)
    for label, task in tasks.items():
        env = made.env(task, **needed)
        try:
            with blaming(f"{player.label} on {label}"):
                agent = player.build(env, 0)
            _check_serves(agent, player.label, kind, score)
            if score.grades_answers and (tolerance := ask(agent, "answer_tolerance")) is not None:
                trial.tolerance = real_number(f"the epsilon of {player.label}", tolerance, 0)
            trial.version = max(trial.version, np.asarray(ask(agent, "behaviour_version")).item())
        except LimitError as error:
            if is_named:
                raise
            tell(f"note: skipping {error}")
            continue
        except (CausalGymError, KeyboardInterrupt):
            raise
        except BaseException:
            pass
        trial.arenas[label] = env
    return trial


def _check_serves(agent: object, label: str, kind: Kind, score: Score) -> None:
    if missing := [name for name in score.needs_of_agents if not hasattr(agent, name)]:
        raise UsageError(
            f"{label} cannot serve the score {score.name}, since it has no {' and no '.join(missing)} attribute. "
            f"{_who_serves(kind, score)}"
        )


def _who_serves(kind: Kind, score: Score) -> str:
    if kind.scores[score]:
        return f"Use one of {', '.join(kind.scores[score])}"
    return f"No built-in agent serves {score.name} on {kind.name} bandits: name your own, or choose another --score"
