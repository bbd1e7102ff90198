"""Each arm's mean as a function of the terms' chances, by variable elimination compiled to sums of products."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood.factorisation import Factor, Names
from causal_gym.inference.likelihood.terms import Likelihood
from causal_gym.models.discrete.elimination import plan_elimination

MAX_PRODUCTS = 2**25

_STEP = np.dtype([("first_value", np.int64), ("kept", np.int64), ("summed", np.int64), ("first_product", np.int64)])

_Shape = tuple[Names, Names, Names, Names]  # a step's two scopes, and what it keeps and sums


class ArmSteps(Protocol):
    """One record of `Circuit.arms`, as a kernel sees it."""

    first_step: int
    end_step: int
    first_offset: int
    first_block: int
    end_block: int


_ARM = np.dtype([(name, np.int64) for name in ArmSteps.__annotations__])


class Circuit(NamedTuple):
    """Works on a *tape*: the chances, then the reward values, then a 1, then the steps' results.

    Arms that set the same variables share their steps, and differ only in offsets into the chances.
    """

    arms: NDArray[Any]
    steps: NDArray[Any]
    products: NDArray[np.uint32]  # the two tape positions that each product multiplies
    offsets: NDArray[np.uint32]  # by arm and step, what to add to those positions
    blocks: Ints  # by arm, the blocks that its mean depends on


@functools.lru_cache(maxsize=4)
def circuit_of(likelihood: Likelihood) -> Circuit:
    return _written(likelihood, likelihood.mean_factors)


@functools.lru_cache(maxsize=4)
def outcome_circuit_of(likelihood: Likelihood) -> Circuit:
    """It sums over all that a pull shows, and not only over what bears on its reward."""
    return _written(likelihood, likelihood.outcome_factors)


@functools.lru_cache(maxsize=4)
def twins_of(likelihood: Likelihood) -> Ints | None:
    """By arm, one arm for all those whose mean is the same function of the chances. None if all differ."""
    twins, seen = np.arange(len(likelihood.problem.arms)), dict[Any, int]()
    for targets, members in likelihood.arms_by_targets.items():
        factors = tuple(likelihood.mean_factors[targets])
        read = {name for factor in factors for name in factor.scope}
        names = tuple(filter(read.__contains__, targets))
        for arm in members:
            settings = tuple(map(likelihood.problem.arms[arm].__getitem__, names))
            twins[arm] = seen.setdefault((factors, names, settings), arm)
    return twins if len(seen) < len(twins) else None


def _written(likelihood: Likelihood, factors: Mapping[Names, list[Factor]]) -> Circuit:
    writer = _Writer(likelihood)
    for targets, members in likelihood.arms_by_targets.items():
        writer.add_arms(targets, members, factors[targets])
    return writer.circuit()


class _Writer:
    """Builds a circuit, one set of variables at a time. Steps of one shape share their products."""

    def __init__(self, likelihood: Likelihood) -> None:
        self._likelihood = likelihood
        self._arms = np.zeros(len(likelihood.problem.arms), _ARM)
        self._steps: list[NDArray[Any]] = []
        self._offsets: list[NDArray[np.uint32]] = []
        self._blocks: list[Ints] = []
        self._shapes: dict[_Shape, tuple[int, int, int]] = {}  # to a step's `kept`, `summed` and `first_product`
        self._step_count = self._offset_count = self._block_count = self._product_count = self._work = 0

    def add_arms(self, targets: Names, members: list[int], factors: list[Factor]) -> None:
        likelihood, problem = self._likelihood, self._likelihood.problem
        fixed = set(targets)
        scopes = [*(factor.scope for factor in factors), (problem.reward,)]
        free = [scope if fixed.isdisjoint(scope) else tuple(v for v in scope if v not in fixed) for scope in scopes]
        plan = plan_elimination(free, likelihood.factorisation.sizes)
        self._add_work(sum(step.entries for step in plan))

        # Where each operand starts on the tape, with the variables that the arms set at 0.
        starts = [*map(likelihood.first_term.__getitem__, factors), likelihood.term_count]
        one = likelihood.term_count + len(problem.reward_values)
        first_value, steps, operands = one + 1, [], []
        for step in plan:
            right = () if step.right is None else scopes[step.right]
            kept, summed, first_product = self._products((scopes[step.left], right, step.kept, step.summed))
            steps.append((first_value, kept, summed, first_product))
            operands += [step.left, -1 if step.right is None else step.right]
            scopes.append(step.kept)
            starts.append(first_value)
            first_value += kept
        by_arm = np.tile(np.array([*starts, one], np.uint32), (len(members), 1))
        for position, factor in enumerate(factors):
            if free[position] != scopes[position]:
                by_arm[:, position] = likelihood.arm_offsets(factor, members)

        arms = self._arms
        arms["first_step"][members], arms["end_step"][members] = self._step_count, self._step_count + len(plan)
        arms["first_block"][members], arms["end_block"][members] = self._block_count, self._block_count + len(factors)
        arms["first_offset"][members] = self._offset_count + len(plan) * np.arange(len(members))
        self._steps.append(np.array(steps, _STEP))
        self._offsets.append(by_arm[:, operands].reshape(-1, 2))
        self._blocks.append(np.array([likelihood.block_of[factor] for factor in factors], np.int64))
        self._step_count += len(plan)
        self._offset_count += len(plan) * len(members)
        self._block_count += len(factors)

    def circuit(self) -> Circuit:
        products = np.zeros((self._product_count, 2), np.uint32)
        for (left, right, kept, summed), (*_, first) in self._shapes.items():
            for side, scope in enumerate((left, right)):
                grid = self._likelihood.grid(scope, kept + summed)
                products[first : first + len(grid), side] = grid
        offsets = np.ascontiguousarray(np.concatenate(self._offsets))
        return Circuit(self._arms, np.concatenate(self._steps), products, offsets, np.concatenate(self._blocks))

    def _products(self, shape: _Shape) -> tuple[int, int, int]:
        if shape not in self._shapes:
            kept, summed = map(self._likelihood.factorisation.entries, shape[2:])
            self._shapes[shape] = kept, summed, self._product_count
            self._product_count += kept * summed
        return self._shapes[shape]

    def _add_work(self, products: int) -> None:
        self._work += products
        if self._work > MAX_PRODUCTS:
            raise LimitError(
                f"the arms' means need more than the limit of {MAX_PRODUCTS:,} products. "
                "Offer arms on fewer sets of variables, merge states, or remove edges"
            )


def make_tape(likelihood: Likelihood, reward_values: Floats | None = None) -> Floats:
    """A tape for the problem's rewards, or for other values of the reward variable's states."""
    return _tape_for(circuit_of(likelihood), likelihood, reward_values)


def _tape_for(circuit: Circuit, likelihood: Likelihood, reward_values: Floats | None) -> Floats:
    tape = np.zeros((circuit.steps["first_value"] + circuit.steps["kept"]).max())
    constants = [*(likelihood.problem.reward_values if reward_values is None else reward_values), 1.0]
    tape[likelihood.term_count : likelihood.term_count + len(constants)] = constants
    return tape


def expected_counts(likelihood: Likelihood, chances: Floats, pulls: Floats) -> Floats:
    """How often these pulls of each arm would select the terms that bear on its mean."""
    circuit, tape = circuit_of(likelihood), make_tape(likelihood, np.ones(len(likelihood.problem.reward_values)))
    tape[: len(chances)] = chances
    counts = np.zeros_like(chances)
    for arm in np.flatnonzero(pulls):
        slopes = np.zeros_like(tape)
        forward(circuit, circuit.arms[arm], tape)
        backward(circuit, circuit.arms[arm], tape, slopes)
        counts += pulls[arm] * chances * slopes[: len(chances)]
    return counts


def mean_slopes(likelihood: Likelihood, chances: Floats, reward_values: Floats) -> tuple[Floats, Floats]:
    """Each arm's mean, and by arm and term, its derivative in that chance."""
    circuit, tape = circuit_of(likelihood), make_tape(likelihood, reward_values)
    tape[: len(chances)] = chances
    means, by_arm = np.empty(len(circuit.arms)), np.empty((len(circuit.arms), len(chances)))
    for number, arm in enumerate(circuit.arms):
        slopes = np.zeros_like(tape)
        means[number] = forward(circuit, arm, tape)
        backward(circuit, arm, tape, slopes)
        by_arm[number] = slopes[: len(chances)]
    return means, by_arm


def exposures(likelihood: Likelihood, chances: Floats) -> Floats:
    """By arm and term: the chance that a pull selects the term, over the term's own chance."""
    circuit = outcome_circuit_of(likelihood)
    tape = _tape_for(circuit, likelihood, np.ones(len(likelihood.problem.reward_values)))
    tape[: len(chances)] = chances
    by_arm = np.empty((len(circuit.arms), len(chances)))
    _relative_slopes(circuit, tape, np.empty_like(tape), by_arm)
    return by_arm


@kernel
def _relative_slopes(circuit: Circuit, tape: Floats, slopes: Floats, by_arm: Floats) -> None:
    for arm in range(len(by_arm)):
        for term in range(by_arm.shape[1]):
            slopes[term] = 0.0
        # The total is above 1 where a variable that is not modelled has been summed over.
        total = forward(circuit, circuit.arms[arm], tape)
        backward(circuit, circuit.arms[arm], tape, slopes)
        for term in range(by_arm.shape[1]):
            by_arm[arm, term] = slopes[term] / total


@kernel
def all_means(circuit: Circuit, chances: Floats, tape: Floats, means: Floats) -> None:
    for term in range(len(chances)):
        tape[term] = chances[term]
    for arm in range(len(means)):
        means[arm] = forward(circuit, circuit.arms[arm], tape)


@kernel
def forward(circuit: Circuit, arm: ArmSteps, tape: Floats) -> float:
    """The arm's mean under the chances on the tape."""
    total = 0.0
    for position in range(arm.end_step - arm.first_step):
        step = circuit.steps[arm.first_step + position]
        left = tape[circuit.offsets[arm.first_offset + position, 0] :]
        right = tape[circuit.offsets[arm.first_offset + position, 1] :]
        products = circuit.products[step.first_product :]
        for value in range(step.kept):
            total = 0.0
            for product in range(value * step.summed, (value + 1) * step.summed):
                total += left[products[product, 0]] * right[products[product, 1]]
            tape[step.first_value + value] = total
    return total


@kernel
def backward(circuit: Circuit, arm: ArmSteps, tape: Floats, slopes: Floats) -> None:
    """After `forward`, add the mean's derivative in each chance to `slopes`, which is as long as the tape."""
    last = circuit.steps[arm.end_step - 1].first_value
    for value in range(circuit.steps[arm.first_step].first_value, last):
        slopes[value] = 0.0
    slopes[last] = 1.0
    for position in range(arm.end_step - arm.first_step - 1, -1, -1):
        step = circuit.steps[arm.first_step + position]
        left_start = circuit.offsets[arm.first_offset + position, 0]
        right_start = circuit.offsets[arm.first_offset + position, 1]
        products = circuit.products[step.first_product :]
        for value in range(step.kept):
            slope = slopes[step.first_value + value]
            for product in range(value * step.summed, (value + 1) * step.summed):
                left, right = left_start + products[product, 0], right_start + products[product, 1]
                slopes[left] += slope * tape[right]
                slopes[right] += slope * tape[left]
