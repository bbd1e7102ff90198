"""Which experiment to run next, from a graph and a log of the experiments so far."""

import itertools
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from causal_gym._common import FilePath, real_number, whole_number
from causal_gym._output import write_figure
from causal_gym.agents import SCMAAM, SCMTS, SCMUCB, SCMHedge
from causal_gym.agents.causal.base import CausalAgent
from causal_gym.errors import GraphWarning, LimitError, UsageError, unknown
from causal_gym.graphs.interventions import iter_mis, iter_pomis
from causal_gym.graphs.sources import load_graph
from causal_gym.inference import Inference
from causal_gym.inference.contradictions import contradictions
from causal_gym.inference.pooling import Pool
from causal_gym.models import Problem, make_problem
from causal_gym.models.discrete.posing import MAX_ARMS
from causal_gym.models.discrete.problem import Intervention, State
from causal_gym.studies.plots import suggestion_figure
from causal_gym.tables.experiments import as_names, read_experiments, variable_named
from causal_gym.tables.logs import encode_log
from causal_gym.tables.rewards import RewardValues
from causal_gym.tables.states import find_state

MAX_BATCH = 1000
MAX_CANDIDATES = 1000
_AGENTS: dict[str, type[SCMHedge | CausalAgent]] = {
    "scm-hedge": SCMHedge,
    "scm-ucb": SCMUCB,
    "scm-ts": SCMTS,
    "scm-aam": SCMAAM,
}
_MAX_RULED_OUT = 50


@dataclass(frozen=True, eq=False)
class Suggestion:
    """What to try next, and what is known so far. An empty intervention means leaving the system alone.

    Attributes:
        next: the interventions to run now.
        best: the candidate with the highest estimate, or None if the log says nothing yet.
        candidates: a row each, best first: `intervention`, `trials`, `estimate`, `low` and `high`.
            The estimate is NaN where the log says nothing.
        ruled_out: sets of variables whose setting can never beat the best POMIS; the first 50, log's sets first.
        never_set: variables that are in no POMIS, so that no best intervention needs them.
        states: each variable's states. Those of the variables in `assumed` were taken from the log.
        pays: the reward of each state of the reward variable.
        warnings: where the data contradict the graph.
    """

    next: tuple[Intervention, ...]
    best: Intervention | None
    candidates: pd.DataFrame
    ruled_out: tuple[tuple[str, ...], ...]
    never_set: tuple[str, ...]
    states: Mapping[str, tuple[State, ...]]
    assumed: tuple[str, ...]
    reward: str
    pays: Mapping[str, float]
    warnings: tuple[str, ...]
    rows: int
    level: float

    def to_dict(self) -> dict[str, Any]:
        """What `causal-gym suggest --json` prints."""
        return vars(self) | {"candidates": self.candidates.to_dict("records")}

    def plot(self, path: FilePath) -> None:
        write_figure(suggestion_figure(self.candidates, self.best, self.next, self.level), path)


def suggest(
    log: Any,
    graph: Any,
    reward: str | int,
    *,
    batch: int = 1,
    agent: str = "scm-hedge",
    arms: str | Iterable[Mapping[Any, Any]] = "pomis",
    non_manipulable: Iterable[str | int] | int = (),
    reward_values: RewardValues | None = None,
    ignore: Iterable[str | int] | int = (),
    level: float = 0.95,
    seed: int = 0,
) -> Suggestion:
    """The decision of an agent that has seen the log's rows. The log is the only state, and is only read.

    Args:
        log: a CSV, TSV or xlsx file, or a data frame: a column per variable, and `do`. It may be empty.
        graph: a graph file, its text, or a `CausalGraph`. A line `dose: low, high` declares states.
        reward: `"Y"`, or `"Y=state"` to pay 1 for that state.
        batch: how many interventions to propose.
        agent: `"scm-hedge"`, or if the graph is known to be true, `"scm-ucb"`, `"scm-ts"` or `"scm-aam"`.
        arms: the candidates, as for the environments.
        non_manipulable: variables that cannot be set.
        reward_values: what each state of the reward pays, in [0, 1]: a mapping such as `{"low": 0, "high": 1}`, or
            a list if the states are declared, an ordered categorical, numbers, or no and yes.
        ignore: columns of the log that are not variables, such as dates and notes.
        level: of each candidate's interval, taken alone.
        seed: the agent's.
    """
    batch, level = whole_number("batch", batch, 1, MAX_BATCH), real_number("level", level, 0.5, 1, strict=True)
    if agent not in _AGENTS:
        raise UsageError(unknown("agent", agent, _AGENTS))
    drawn = load_graph(graph)
    graph = drawn.graph
    table, domains, assumed, name, pays = read_experiments(log, drawn, reward, reward_values, ignore)
    problem = make_problem(
        graph,
        name,
        domains=domains,
        reward_values=pays,
        variables=graph.variables,
        arms=_respelt(arms, domains),
        non_manipulable=[variable_named(graph, each, "non-manipulable variable") for each in as_names(non_manipulable)],
    )
    if len(problem.arms) > MAX_CANDIDATES:
        raise LimitError(
            f"there are {len(problem.arms):,} candidates, and the limit is {MAX_CANDIDATES:,}. "
            "Mark variables as non-manipulable, merge states, or choose other arms"
        )
    rows, chooser = encode_log(table, problem.domains, name), _AGENTS[agent](problem, seed=seed)
    for targets, values in rows.items():
        chooser.observe_rows(targets, values)
    with warnings.catch_warnings(action="ignore", category=GraphWarning):  # the answer's own warnings say it
        chosen = tuple(problem.arms[chooser.act()] for _ in range(batch))
    complaints = contradictions(problem, rows, chooser.inference.likelihood if chooser.inference else None)
    if isinstance(chooser, SCMHedge) and not chooser.trusts_graph:
        complaints.append(f"the next experiment is chosen without the graph, because {chooser.distrust_reason}")
    candidates = _estimates(_sharing_of(chooser), problem, level)
    candidates = candidates.assign(intervention=list(problem.arms), trials=chooser.pulls.astype(int))
    candidates = candidates.sort_values("estimate", ascending=False, kind="stable", ignore_index=True)
    ruled_out, never_set = _ruled_out(problem, rows)
    return Suggestion(
        next=chosen,
        best=candidates["intervention"][0] if candidates["estimate"].notna().any() else None,
        candidates=candidates[["intervention", "trials", "estimate", "low", "high"]],
        ruled_out=ruled_out,
        never_set=never_set,
        states=problem.domains,
        assumed=assumed,
        reward=name,
        pays=dict(zip(map(str, domains[name]), problem.reward_values)),
        warnings=tuple(complaints),
        rows=len(table),
        level=level,
    )


def _respelt(arms: Any, domains: Mapping[str, Sequence[State]]) -> Any:
    """Listed arms, spelt as the domains are. What cannot be matched is left for `make_problem` to refuse."""
    if isinstance(arms, str) or not isinstance(arms, Iterable):
        return arms

    def setting(name: object, state: object) -> tuple[str, object]:
        states = domains.get(str(name), ())
        position = find_state(state, states)
        return str(name), state if position is None else states[position]

    return (dict(itertools.starmap(setting, arm.items())) if isinstance(arm, Mapping) else arm for arm in arms)


def _sharing_of(chooser: SCMHedge | CausalAgent) -> Inference | Pool:
    sharing = (chooser.inference or chooser.pool) if isinstance(chooser, SCMHedge) else chooser.inference
    assert sharing is not None
    return sharing


def _estimates(sharing: Inference | Pool, problem: Problem, level: float) -> pd.DataFrame:
    low, high = sharing.intervals(level)
    estimates, pays = sharing.means().clip(low, high), problem.reward_values
    informed = high - low < np.ptp(pays) - 1e-3
    return pd.DataFrame({"estimate": np.where(informed, estimates, np.nan), "low": low, "high": high})


def _ruled_out(
    problem: Problem, tried: Iterable[tuple[str, ...]]
) -> tuple[tuple[tuple[str, ...], ...], tuple[str, ...]]:
    search = problem.graph, problem.reward, problem.non_manipulable
    possible = set(itertools.islice(iter_pomis(*search), MAX_ARMS + 1))
    if len(possible) > MAX_ARMS:
        return (), ()
    minimal = map(problem.graph.ordered, itertools.islice(iter_mis(*search), len(possible) + _MAX_RULED_OUT))
    settable = [targets for targets in tried if not set(targets) & set(problem.non_manipulable)]
    others = [
        names for names in dict.fromkeys([*settable, *sorted(minimal, key=len)]) if frozenset(names) not in possible
    ]
    useful = {problem.reward, *problem.non_manipulable}.union(*possible)
    return tuple(others[:_MAX_RULED_OUT]), tuple(name for name in problem.variables if name not in useful)
