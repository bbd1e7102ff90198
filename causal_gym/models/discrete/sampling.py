"""Fast draws from a model under a fixed menu of interventions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError
from causal_gym.graphs import CausalGraph
from causal_gym.models.discrete.elimination import Scope, conditionals_of, plan_elimination
from causal_gym.models.discrete.mechanisms import Mechanism, NormalMechanism
from causal_gym.models.discrete.problem import FREE, Intervention, State, encode_interventions
from causal_gym.models.protocols import Sampler

# These choose the sampler, and so the trajectories: they are frozen with the environments' versions.
_MAX_LISTED_OUTCOMES = 2**10
_MAX_LISTED_ARMS = 2**8

_BITS, _CELL_BITS = 53, 41


class Drawable(Protocol):
    """What a sampler reads of a `CausalModel`."""

    @property
    def mechanisms(self) -> Mapping[str, Mechanism]: ...

    @property
    def full_graph(self) -> CausalGraph: ...

    @property
    def domains(self) -> Mapping[str, Sequence[State]]: ...

    def distributions(self, interventions: Sequence[Intervention], names: Scope) -> Floats: ...


def make_sampler(model: Drawable, menu: Sequence[Intervention]) -> Sampler:
    outcomes = math.prod(map(len, model.domains.values()))  # none with a numeric reward
    if len(menu) <= _MAX_LISTED_ARMS and 0 < outcomes <= _MAX_LISTED_OUTCOMES:
        try:
            return JointSampler(model, menu)
        except LimitError:
            pass  # few outcomes, but too much hidden structure to sum out
    return AncestralSampler(model, menu)


def _cumulative(probabilities: Floats) -> Floats:
    """Running sums that end at exactly 1, so that no draw lands on an impossible last state."""
    sums = np.cumsum(probabilities, axis=-1)
    return sums / sums[..., -1:]


class JointSampler:
    """Inverts each arm's joint distribution with one uniform number a row. For small models."""

    def __init__(self, model: Drawable, menu: Sequence[Intervention]) -> None:
        joint = model.distributions(menu, tuple(model.domains))
        self._outcomes = np.indices(joint.shape[1:]).reshape(len(model.domains), -1).T.copy()
        # A uniform number is a 53-bit integer. With the arm in the bits above, all arms share one sorted list.
        ends = np.ceil(_cumulative(joint.reshape(len(menu), -1)) * 2.0**_BITS).astype(np.int64)
        self._ends = (ends + (np.arange(len(menu))[:, None] << _BITS)).ravel()
        self._outcome_at = np.tile(np.arange(ends.shape[1], dtype=np.int16), len(menu))
        # Most cells of that range lie inside one outcome, which spares the search. The others hold -1.
        starts = np.arange(len(menu) << (_BITS - _CELL_BITS)) << _CELL_BITS
        first, last = (self._ends.searchsorted(keys, "right") for keys in (starts, starts + (2**_CELL_BITS - 1)))
        self._guide = np.where(first == last, self._outcome_at[first], -1).astype(np.int16)

    def draw(self, arms: Ints, rng: np.random.Generator) -> Ints:
        uniform = rng.random(len(arms))
        uniform *= 2.0**_BITS
        keys = uniform.astype(np.int64)
        keys |= arms << _BITS
        outcome = self._guide.take(keys >> _CELL_BITS, mode="clip")  # nothing is out of range; this mode is quickest
        (unsure,) = (outcome < 0).nonzero()
        outcome[unsure] = self._outcome_at[self._ends.searchsorted(keys[unsure], "right")]
        rows: Ints = self._outcomes.take(outcome, axis=0, mode="clip")
        return rows


class AncestralSampler:
    """Draws causes before effects, so that cost follows the number of variables.

    With a `context`, which no arm may affect, the menu is repeated for each of its values. The context's causes are
    then drawn backwards from it. With a numeric reward, rows are floats and hold it in its column.
    """

    def __init__(self, model: Drawable, menu: Sequence[Intervention], context: Scope = ()) -> None:
        self._variables, self._arms = tuple(model.domains), len(menu)
        sizes = {name: len(mechanism.states) for name, mechanism in model.mechanisms.items()}
        order, earlier = model.full_graph.topological_order(), model.full_graph.ancestors(context)
        tables = [((*model.mechanisms[name].inputs, name), model.mechanisms[name].table) for name in order]
        self._context = {name: sizes[name] for name in context}
        if causes := [(scope, table) for scope, table in tables if scope[-1] in earlier]:
            backwards = conditionals_of(causes, plan_elimination([scope for scope, _ in causes], sizes, context))
            tables = backwards + [(scope, table) for scope, table in tables if scope[-1] not in earlier]
        with np.errstate(invalid="ignore"):  # for values that never come up together
            self._tables = [(scope[-1], scope[:-1], _cumulative(table)) for scope, table in tables]
        columns = zip(self._variables, encode_interventions(menu, model.domains).T)
        self._normal = {name: each for name, each in model.mechanisms.items() if isinstance(each, NormalMechanism)}
        self._settings = {name: column for name, column in columns if (column != FREE).any()}

    def draw(self, arms: Ints, rng: np.random.Generator) -> NDArray[Any]:
        values: dict[str, NDArray[Any]] = {}
        if self._context:
            *shown, arms = np.unravel_index(arms, (*self._context.values(), self._arms))
            values.update(zip(self._context, shown))
        for (name, inputs, cumulative), uniform in zip(self._tables, rng.random((len(self._tables), len(arms), 1))):
            values[name] = (cumulative[tuple(values[cause] for cause in inputs)] > uniform).argmax(axis=1)
            if name in self._settings:
                setting = self._settings[name][arms]
                values[name] = np.where(setting == FREE, values[name], setting)
        for name, normal in self._normal.items():
            row = tuple(values[cause] for cause in normal.inputs)
            values[name] = normal.means[row] + normal.sds[row] * rng.standard_normal(len(arms))
        return np.stack([values[name] for name in self._variables], axis=1)
