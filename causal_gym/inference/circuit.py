"""Each arm's mean as a function of the terms' chances, by variable elimination compiled to sums of products."""

import functools
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from causal_gym._common import Floats, Ints
from causal_gym.errors import LimitError
from causal_gym.inference.jit import kernel
from causal_gym.inference.likelihood import Likelihood
from causal_gym.models.discrete.elimination import plan_elimination

MAX_PRODUCTS = 2**25

_STEP = np.dtype([("first_value", np.int64), ("kept", np.int64), ("summed", np.int64), ("first_product", np.int64)])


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
    problem, entries = likelihood.problem, likelihood.factorisation.entries
    plans, product_count = {}, 0
    for targets, factors in likelihood.mean_factors.items():
        scopes = [tuple(name for name in factor.scope if name not in targets) for factor in factors]
        plans[targets] = plan_elimination([*scopes, (problem.reward,)], problem.sizes)
        product_count += sum(entries(step.kept + step.summed) for step in plans[targets])
        if product_count > MAX_PRODUCTS:
            raise LimitError(
                f"the arms' means need more than the limit of {MAX_PRODUCTS:,} products. "
                "Offer arms on fewer sets of variables, merge states, or remove edges"
            )

    arms = np.zeros(len(problem.arms), _ARM)
    products = np.zeros((product_count, 2), np.uint32)
    steps: list[tuple[int, int, int, int]] = []
    offsets = []
    blocks: list[int] = []
    one = likelihood.term_count + len(problem.reward_values)
    first_product = first_offset = 0
    for targets, members in likelihood.arms_by_targets.items():
        factors, plan = likelihood.mean_factors[targets], plans[targets]
        # Each operand's scope, and where it starts on the tape for each arm.
        operands: list[tuple[tuple[str, ...], Any]] = [(f.scope, likelihood.arm_offsets(f, members)) for f in factors]
        operands.append(((problem.reward,), likelihood.term_count))
        starts = np.zeros((len(members), len(plan), 2), np.uint32)
        arms["first_step"][members], arms["first_block"][members] = len(steps), len(blocks)
        first_value = one + 1
        for position, step in enumerate(plan):
            kept, summed = entries(step.kept), entries(step.summed)
            for side, operand in enumerate((step.left, step.right)):
                scope, starts[:, position, side] = ((), one) if operand is None else operands[operand]
                grid = likelihood.grid(scope, step.kept + step.summed)
                products[first_product : first_product + kept * summed, side] = grid
            steps.append((first_value, kept, summed, first_product))
            operands.append((step.kept, first_value))
            first_value += kept
            first_product += kept * summed
        blocks += [likelihood.block_of[factor] for factor in factors]
        arms["end_step"][members], arms["end_block"][members] = len(steps), len(blocks)
        arms["first_offset"][members] = first_offset + len(plan) * np.arange(len(members))
        offsets.append(starts.reshape(-1, 2))
        first_offset += len(offsets[-1])
    return Circuit(arms, np.array(steps, _STEP), products, np.concatenate(offsets), np.array(blocks, np.int64))


def make_tape(likelihood: Likelihood, reward_values: Floats | None = None) -> Floats:
    """A tape for the problem's rewards, or for other values of the reward variable's states."""
    steps = circuit_of(likelihood).steps
    tape = np.zeros((steps["first_value"] + steps["kept"]).max())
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
