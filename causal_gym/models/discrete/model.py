"""The true model behind an environment, and its exact interventional distributions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError, ModelError
from causal_gym.graphs import CausalGraph
from causal_gym.graphs.graph import MAX_VARIABLES
from causal_gym.models.discrete.elimination import MAX_TABLE_ENTRIES, Scope, contract, plan_elimination, slopes_of
from causal_gym.models.discrete.mechanisms import Mechanism, NormalMechanism, Span, in_units
from causal_gym.models.discrete.posing import context_names, make_problem
from causal_gym.models.discrete.problem import (
    FREE,
    Arms,
    Intervention,
    Problem,
    State,
    encode_interventions,
    group_by_targets,
    resolve_reward,
)
from causal_gym.models.discrete.sampling import AncestralSampler, make_sampler
from causal_gym.models.protocols import Sampler

MAX_MECHANISMS = 4000
MAX_WORK = 2**23  # sets of variables that arms set, times the mechanisms that each needs
_ARM_AXIS = ""  # no variable has this name
_MANY_VARIABLES = 32  # past this many that are set alone, one backward pass beats a plan for each


class _LargeGraph(CausalGraph):
    """It holds noise terms and hidden variables too, so the observed variables' limit is too tight for it."""

    _max_variables = MAX_MECHANISMS


@dataclass(frozen=True, eq=False)
class CausalModel:
    """A discrete structural causal model with a reward. Build one with `make_model` or `load_model`.

    Noise terms and hidden variables have mechanisms like any other, and are listed in `hidden`.
    `graph` is the latent projection onto the rest, so what they share becomes a bidirected edge.
    """

    mechanisms: Mapping[str, Mechanism] = field(repr=False)
    reward: str
    reward_values: Sequence[float] | None = None
    hidden: tuple[str, ...] = ()
    non_manipulable: tuple[str, ...] = ()
    context: tuple[str, ...] = ()
    graph: CausalGraph = field(init=False)
    full_graph: CausalGraph = field(init=False, repr=False)

    def __post_init__(self) -> None:
        edges = [(cause, name) for name, mechanism in self.mechanisms.items() for cause in mechanism.inputs]
        graph_class = CausalGraph if len(self.mechanisms) <= MAX_VARIABLES else _LargeGraph
        full_graph = graph_class(self.mechanisms, edges)
        hidden = full_graph.ordered(self.hidden)
        states = {name: mechanism.states for name, mechanism in self.mechanisms.items()}
        reward, values = resolve_reward(self.reward, states, self.reward_values)
        for name in states:
            if not states[name] and name != reward:
                raise ModelError(f"{name} has `means`, which only the reward may have. The reward is {reward}")
        if reward in hidden:
            raise ModelError(f"the reward {reward} must be observed, not hidden or noise")
        checked = {
            "reward": reward,
            "reward_values": values,
            "hidden": hidden,
            "non_manipulable": tuple(v for v in full_graph.ordered(self.non_manipulable) if v not in hidden),
            "full_graph": full_graph,
            "graph": full_graph.project_out(hidden),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "context", context_names(self.graph, self.context))

    @property
    def variables(self) -> tuple[str, ...]:
        """The observed variables."""
        return self.graph.variables

    @property
    def domains(self) -> dict[str, tuple[State, ...]]:
        return {name: self.mechanisms[name].states for name in self.variables}

    @property
    def span(self) -> Span | None:
        """None unless the reward is numeric."""
        mechanism = self.mechanisms[self.reward]
        return Span.of(mechanism.means) if isinstance(mechanism, NormalMechanism) else None

    def configured(
        self, *, reward: str | None = None, hidden: Iterable[str] = (), non_manipulable: Iterable[str] = ()
    ) -> CausalModel:
        """A copy with another reward, or with more variables hidden or non-manipulable."""
        newly_hidden = self.full_graph.ordered(hidden)
        return replace(
            self,
            reward=self.reward if reward is None else reward,
            reward_values=self.reward_values if reward in (None, self.reward) else None,
            hidden=self.hidden + newly_hidden,
            non_manipulable=self.non_manipulable + self.full_graph.ordered(non_manipulable),
            context=tuple(name for name in self.context if name not in newly_hidden),
        )

    def reordered(self, variables: Sequence[str]) -> CausalModel:
        """A copy whose observed variables come in this order."""
        return replace(self, mechanisms={name: self.mechanisms[name] for name in (*self.hidden, *variables)})

    def problem(self, arms: Arms = "pomis", context: Iterable[str] | None = None) -> Problem:
        """What an agent may know of this model. `context` takes the place of the model's own."""
        return make_problem(
            self.graph,
            self.reward,
            domains=self.domains,
            reward_values=self.reward_values,
            arms=arms,
            non_manipulable=self.non_manipulable,
            context=self.context if context is None else context,
            numeric=not self.reward_values,
        )

    def sampler(self, menu: Sequence[Intervention]) -> Sampler:
        return make_sampler(self, menu)

    def sampler_by_context(self, problem: Problem) -> Sampler:
        """Its menu has each arm in each context."""
        return AncestralSampler(self, problem.arms, problem.context)

    def distribution(self, intervention: Intervention | None = None, variables: Iterable[str] | None = None) -> Floats:
        """The exact joint distribution under an intervention, with an axis per variable (by default, all).

        A numeric reward has no axis.
        """
        domains = self.domains
        names = tuple(filter(domains.get, domains) if variables is None else variables)
        if self.reward in names and not self.reward_values:
            raise ModelError(f"the reward {self.reward} is a number, so it has no table of chances: use `means`")
        if len(self.graph.ordered(names)) != len(names):
            raise ModelError(f"a variable is listed twice in {', '.join(names)}")
        joint: Floats = self.distributions([intervention or {}], names)[0]
        return joint

    def means(self, interventions: Sequence[Intervention]) -> Floats:
        """The exact mean reward of each intervention."""
        values = np.asarray(self.reward_values or (0, 1), float)  # of a numeric reward's coin
        means = self._atomic_means(encode_interventions(interventions, self.domains), values)
        (rest,) = np.isnan(means).nonzero()
        if len(rest):
            laws = self.distributions([interventions[position] for position in rest.tolist()], (self.reward,))
            means[rest] = laws @ values
        return in_units(means, self.span)

    def distributions(self, interventions: Sequence[Intervention], names: Scope) -> Floats:
        """The joint distribution of `names` under each intervention, which is the first axis.

        A numeric reward stands for its coin: see `Span`.
        """
        encoded = encode_interventions(interventions, self.domains)
        sizes = {name: mechanism.table.shape[-1] for name, mechanism in self.mechanisms.items()} | {_ARM_AXIS: 1}
        keep = (_ARM_AXIS, *names)
        parts: dict[int, Floats] = {}
        groups, needed = group_by_targets(encoded, self.variables), len(self.full_graph.ancestors(names))
        if len(groups) * needed > MAX_WORK:
            raise LimitError(
                f"the arms set {len(groups):,} sets of variables, and {needed:,} mechanisms bear on each. Their "
                f"product is past the limit of {MAX_WORK:,}: offer fewer arms, or arms that set one variable each"
            )
        for targets, rows in groups.items():
            steps = plan_elimination([s for s, _ in self._factors(targets, encoded[rows[:1]], names)], sizes, keep)
            widest = max(step.entries for step in steps)
            chunk = max(1, MAX_TABLE_ENTRIES // widest)
            for start in range(0, len(rows), chunk):
                some = rows[start : start + chunk]
                parts |= dict(zip(some, contract(self._factors(targets, encoded[some], names), steps, keep)))
        return np.array([parts[row] for row in range(len(encoded))]).reshape(-1, *(sizes[v] for v in names))

    def _atomic_means(self, encoded: Ints, values: Floats) -> Floats:
        """The means of interventions on one variable, where there are many. NaN for those that it leaves.

        The mean is linear in each table, so do(X=x) pays the sum of its slopes in X's entries for x (Darwiche, 2003).
        """
        means = np.full(len(encoded), np.nan)
        (atomic,) = ((encoded != FREE).sum(axis=1) == 1).nonzero()
        columns = encoded[atomic].argmax(axis=1)
        if len(set(columns)) <= _MANY_VARIABLES:
            return means
        names = self.full_graph.ordered(self.full_graph.ancestors([self.reward]))
        factors = [((*self.mechanisms[name].inputs, name), self.mechanisms[name].table) for name in names]
        factors.append(((self.reward,), values))
        sizes = {name: self.mechanisms[name].table.shape[-1] for name in names}
        try:
            steps = plan_elimination([scope for scope, _ in factors], sizes)
        except LimitError:
            return means  # each intervention may cut the graph down to a width that fits
        if sum(step.entries for step in steps) > 8 * MAX_TABLE_ENTRIES:
            return means  # the backward pass keeps every table
        *slopes, law = slopes_of(factors, steps)
        by_state = {name: slope.reshape(-1, sizes[name]).sum(axis=0) for name, slope in zip(names, slopes)}
        for position, column in zip(atomic, columns):
            name = self.variables[column]
            means[position] = by_state[name][encoded[position, column]] if name in by_state else law @ values
        return means

    def _factors(self, targets: Scope, encoded: Ints, names: Scope) -> list[tuple[Scope, Floats]]:
        """The tables that bear on `names`, with the axes of `targets` replaced by one axis over arms."""
        values = dict(zip(self.variables, encoded.T))
        factors: list[tuple[Scope, Floats]] = [((_ARM_AXIS,), np.ones(len(encoded)))]
        for name in self.full_graph.ordered(self.full_graph.ancestors(names, cut=targets)):
            mechanism = self.mechanisms[name]
            if name not in targets:
                scope, table = (*mechanism.inputs, name), mechanism.table
                if fixed := [axis for axis, cause in enumerate(scope) if cause in targets]:
                    table = np.moveaxis(table, fixed, range(len(fixed)))[tuple(values[scope[i]] for i in fixed)]
                    scope = (_ARM_AXIS, *(cause for cause in scope if cause not in targets))
                factors.append((scope, table))
            elif name in names:
                certain = values[name][:, None] == np.arange(len(mechanism.states))
                factors.append(((_ARM_AXIS, name), certain.astype(float)))
        return factors
