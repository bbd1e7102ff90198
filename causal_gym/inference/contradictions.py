"""Tests of whether an experiment log could have come from a graph."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Ints, Log, Outcomes, distinct_rows
from causal_gym.graphs import CausalGraph
from causal_gym.inference.likelihood.factorisation import Factor, tian_factor
from causal_gym.inference.likelihood.fitter import Fitter
from causal_gym.inference.likelihood.terms import Likelihood
from causal_gym.models import Problem, make_problem

_FALSE_ALARM_RATE = 0.01
MAX_ROWS = 100_000  # longer logs are thinned evenly
_LEAST_EXPECTED = 5
_MAX_CELLS = 2**22
_MOST_COMPARED = 64  # earlier variables that each but the reward is tested against, so that time grows linearly
_BINS = 3


class Contradiction(NamedTuple):
    """`distance` is 0 if it is about the reward, 1 if it is about one of the reward's causes, and otherwise 2."""

    distance: int
    words: str

    @property
    def bears_on_reward(self) -> bool:
        return self.distance < 2

    def __str__(self) -> str:
        return f"the data contradict the graph: {self.words}"


class _Test(NamedTuple):
    p_value: float
    words: str
    tested: tuple[str, ...]  # the variables whose mechanisms are in doubt
    beside: str = ""


def contradictions(
    problem: Problem, log: Log, outcomes: Outcomes, likelihood: Likelihood | None
) -> list[Contradiction]:
    """Nearest the reward first, then clearest. Together the tests give a false alarm about 1% of the time."""
    if problem.is_numeric and log:
        problem, log = _binned(problem, log, outcomes)
    step = math.ceil(max(sum(map(len, log.values())), 1) / MAX_ROWS)
    log = {targets: values[::step] for targets, values in log.items()}
    order = problem.known_graph.topological_order()
    uses: dict[Factor, list[tuple[str, ...]]] = {}
    for name, targets in itertools.product(order, log):
        if name not in targets:
            uses.setdefault(tian_factor(problem.known_graph, order, name, targets), []).append(targets)
    confounding = _confounding_tests(likelihood, log, uses) if likelihood else ()
    tests = sorted([*_independence_tests(problem, log, uses), *_backward_tests(problem, log, uses), *confounding])
    causes = problem.known_graph.ancestors([problem.reward])

    def distance(test: _Test) -> int:
        involved = (*test.tested, test.beside)  # an association does not say which of the two is the cause
        return 0 if problem.reward in involved else 2 if causes.isdisjoint(involved) else 1

    level = _FALSE_ALARM_RATE / max(len(tests), 1)
    failed = [Contradiction(distance(test), test.words) for test in tests if test.p_value < level]
    return sorted(dict.fromkeys(failed), key=lambda found: found.distance)


def _binned(problem: Problem, log: Log, outcomes: Outcomes) -> tuple[Problem, Log]:
    """A numeric reward is tested in bins. Conditioning on bins would break true independences, so it comes last.

    Its effects are therefore dropped, except that one which was set becomes a lone variable: its setting, or none.
    """
    names, reward, sizes = problem.variables, problem.reward, problem.sizes
    effects = problem.known_graph.descendants([reward])
    settings = [name for name in names if name in effects and any(name in targets for targets in log)]
    others = [name for name in names if name not in effects]
    domains = {name: range(sizes[name] + 1) for name in settings}
    domains |= {name: range(sizes[name]) for name in others} | {reward: range(_BINS)}
    kept = problem.known_graph.subgraph([*others, reward])
    graph = CausalGraph(domains, kept.directed, kept.bidirected)
    ordered, parts = np.sort(np.concatenate(list(outcomes.values()))), dict[tuple[str, ...], list[Ints]]()
    for targets, values in log.items():
        middle_ranks = (ordered.searchsorted(outcomes[targets]) + ordered.searchsorted(outcomes[targets], "right")) / 2
        shown = [(values[:, names.index(name)] + 1) * (name in targets) for name in settings]
        bins = (_BINS * middle_ranks // len(ordered)).astype(np.int16)
        rows = np.column_stack([*shown, values[:, list(map(names.index, others))], bins])
        parts.setdefault((*settings, *filter(others.__contains__, targets)), []).append(rows)
    binned = make_problem(graph, reward, domains=domains, reward_values=[0.0] * _BINS, arms=[{}])
    return binned, {targets: np.concatenate(rows) for targets, rows in parts.items()}


def _cells(problem: Problem, values: Any, names: tuple[str, ...]) -> Ints:
    return distinct_rows(values[:, [problem.variables.index(name) for name in names]])[1]


def _independence_tests(problem: Problem, log: Log, uses: dict[Factor, list[tuple[str, ...]]]) -> Iterator[_Test]:
    """Given its factor's inputs, a variable depends on no other earlier one, nor on what was set."""
    variables, order = problem.variables, problem.known_graph.topological_order()
    for factor, target_sets in uses.items():
        (name,), values = factor.free, np.concatenate([log[targets] for targets in target_sets])
        strata, own = _cells(problem, values, factor.given), values[:, variables.index(name)]
        given = f" given {', '.join(factor.given)}" if factor.given else ""
        earlier = order[: order.index(name)]
        for other in earlier if name == problem.reward else earlier[-_MOST_COMPARED:]:
            if other not in factor.given:
                words = f"{name} and {other} are associated{given}, so an edge or a confounder may be missing"
                yield _Test(_independence(strata, own, values[:, variables.index(other)]), words, (name,), other)
        regime = np.repeat(np.arange(len(target_sets)), [len(log[targets]) for targets in target_sets])
        words = f"{name}{given} changes with what was set, so an edge or a confounder may be missing"
        yield _Test(_independence(strata, own, regime), words, (name,))


def _backward_tests(problem: Problem, log: Log, uses: dict[Factor, list[tuple[str, ...]]]) -> Iterator[_Test]:
    variables, order = problem.variables, problem.known_graph.topological_order()
    for factor, target_sets in uses.items():
        (name,) = factor.free
        for later in set(order[order.index(name) :]).intersection(itertools.chain(*target_sets)):
            values = np.concatenate([log[targets] for targets in target_sets if later in targets])
            own, setting = values[:, variables.index(name)], values[:, variables.index(later)]
            words = f"{name} changes with the value that {later} was set to, so an edge may be missing or reversed"
            yield _Test(_independence(_cells(problem, values, factor.given), own, setting), words, (name,))


def _independence(strata: Ints, first: Any, second: Any) -> float:
    """Pearson's test summed over strata, without the rows and columns that are too sparse for it."""
    shape = tuple(int(codes.max()) + 1 for codes in (strata, first, second))
    if math.prod(shape) > _MAX_CELLS:
        return 1.0
    counts = np.bincount((strata * shape[1] + first) * shape[2] + second, minlength=math.prod(shape)).reshape(shape)
    least = np.sqrt(_LEAST_EXPECTED * counts.sum(axis=(1, 2), keepdims=True))
    # A rare value of one variable is kept if the other's rarest value is common enough to make up for it.
    for axis, other in ((2, 1), (1, 2)):
        margin, across = counts.sum(axis=axis, keepdims=True), counts.sum(axis=other, keepdims=True)
        rarest = np.where(across > 0, across, np.inf).min(axis=axis, keepdims=True)
        counts = counts * ((margin >= least) | (margin * np.minimum(rarest, 1e18) >= least**2))
    rows, columns = counts.sum(axis=2, keepdims=True), counts.sum(axis=1, keepdims=True)
    expected = rows * columns / np.maximum(rows.sum(axis=1, keepdims=True), 1)
    freedom = (np.maximum((rows > 0).sum(axis=1) - 1, 0) * np.maximum((columns > 0).sum(axis=2) - 1, 0)).sum()
    statistic = ((counts - expected)[expected > 0] ** 2 / expected[expected > 0]).sum()
    return _chi_squared_tail(freedom, statistic)


def _confounding_tests(likelihood: Likelihood, log: Log, uses: dict[Factor, list[tuple[str, ...]]]) -> Iterator[_Test]:
    """Response types against free tables, which tests inequalities such as the instrumental one.

    The ratio is compared with a chi-squared on all the tables' parameters, which is conservative.
    """
    counts = sum((likelihood.count(*group) for group in log.items()), np.zeros(likelihood.term_count))
    chances = Fitter(likelihood, 1e-4).refit(counts)
    for component in likelihood.factorisation.components:
        factors = [factor for factor in uses if factor.free[0] in component.variables]
        if component.form != "types" or not all(set(f.district) <= set(component.variables) for f in factors):
            continue
        block = likelihood.layout.blocks[likelihood.block_of[likelihood.factorisation.joint(component.variables)]]
        inside = np.zeros_like(counts)
        inside[block["first_term"] : block["end_term"]] = 1
        gain, freedom = -likelihood.log_likelihood(counts * inside, chances), 0
        for factor in factors:
            values = np.concatenate([log[targets] for targets in uses[factor]])
            cells = np.bincount(_cells(likelihood.problem, values, factor.scope))
            strata = np.bincount(_cells(likelihood.problem, values, factor.given))
            gain += float(cells @ np.log(cells) - strata @ np.log(strata))
            freedom += len(strata) * (likelihood.factorisation.entries(factor.free) - 1)
        words = f"no hidden cause of {', '.join(component.variables)} explains them, so an edge may be missing"
        yield _Test(_chi_squared_tail(freedom, 2 * max(gain, 0)), words, component.variables)


def _chi_squared_tail(freedom: float, statistic: float) -> float:
    from scipy.special import chdtrc  # slow to import

    return float(chdtrc(freedom, statistic)) if freedom else 1.0
