"""Beliefs that average over causal graphs, with a told graph as their prior, or with none."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, Log, distinct_rows
from causal_gym._luck import LUCK
from causal_gym._state import State
from causal_gym.errors import LimitError
from causal_gym.inference.averaging.evidence import Counted
from causal_gym.inference.averaging.families import MAX_CELLS, MAX_VARIABLES, FamilyPrior, is_mate, is_parent
from causal_gym.inference.averaging.links import Links
from causal_gym.inference.averaging.means import MAX_BITS, ArmMeans, widths
from causal_gym.inference.averaging.posterior import Posterior
from causal_gym.inference.beliefs.base import Beliefs
from causal_gym.inference.beliefs.own import OwnRewards
from causal_gym.inference.contests.base import Contest, Question
from causal_gym.inference.contests.by_draws import SIMPLER, DrawnContest
from causal_gym.inference.kl import log_bayes_factors
from causal_gym.models import Problem
from causal_gym.models.discrete.problem import FREE

DOUBT = 0.25
_WIDENED = 0.1  # of the drawn families, unless it is cautious
_STALE = 0.12  # the graphs are weighed again once this share of the pulls are new
_CONTRADICTED = 5.0  # the log Bayes factor from which an arm is an exception to a model
_FOR_MEANS = 32  # draws
_WEIGHING, _SAMPLING, _RESAMPLING = range(3)


class Averaged(Beliefs):
    """`means`, `bounds` and `contest` go by the rows as of the last weighing of the graphs. Asking changes nothing.

    Args:
        doubt: the prior chance that a variable's family is not as `problem.graph` tells.
        seed: of all draws but those of `draw`.
        is_cautious: whether every drawn family is `widened`, as certificates and intervals need.
        earlier: variables that are known to depend on none of the others.
    """

    is_slow = True
    state_names = ("pull_count=_pulls", "_seen", "_unseen", "times_left_alone")

    def __init__(
        self, problem: Problem, doubt: float, seed: int, *, is_cautious: bool, earlier: Collection[str] = ()
    ) -> None:
        super().__init__(problem)
        check_reach(problem)
        self._sizes, self._seed = np.array(list(problem.sizes.values())), seed
        self._goes_by_own = not earlier  # arms may have been tried on different days, and then raw means mislead
        self._widened = (1 if is_cautious else _WIDENED) * (doubt > 0 or problem.graph is None)
        self._prior = FamilyPrior(self._sizes.tolist(), problem.graph, doubt, [*map(problem.variables.index, earlier)])
        self._arm_means, self._left_alone = ArmMeans(problem), problem.arm_values == FREE
        self.set_counts = (~self._left_alone).sum(axis=1)
        # A row's code for a variable is twice its value, plus 1 if it was left alone.
        self._codes, self._counts = np.zeros((0, len(self._sizes)), np.int32), np.zeros(0)
        self._new: list[Ints] = []
        # Each arm's pulls and the sum of their rewards, up to the last weighing and since.
        self._pulls, self._seen, self._unseen = 0, np.zeros((2, len(problem.arms))), np.zeros((2, len(problem.arms)))
        self.times_left_alone = np.zeros(len(self._sizes))  # by variable
        self._contests: dict[Any, Contest] = {}

    def add_pull(self, arm: int, values: Sequence[int], reward: float) -> None:
        self._new.append(2 * np.array(values, np.int32) + self._left_alone[arm])
        self._pulls += 1
        self.times_left_alone += self._left_alone[arm]
        self._unseen[:, arm] += 1, reward
        if len(self._new) > _STALE * self._pulls:
            self._take_in([])

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        self.add_log({targets: values})

    def add_log(self, log: Log) -> None:
        own, variables = OwnRewards(self.problem), self.problem.variables
        for targets, values in log.items():
            own.add_rows(targets, values, self.problem.rewards(values))
        self._unseen += [own.rows, own.sums]
        self._take_in([2 * values.astype(np.int32) + ~np.isin(variables, targets) for targets, values in log.items()])

    def draw(self, rng: np.random.Generator) -> Floats:
        """The graph is from the last weighing, and all else from all rows."""
        return _with_exceptions(self._by_graph(_counted(*self._with_new([])), rng), self._seen + self._unseen, rng)

    def means(self) -> Floats:
        return np.asarray(self._sample.mean(axis=0))

    def bounds(self, radii: Floats, awaited: Floats) -> Floats:
        means, variances = self.means(), self._sample.var(axis=0)
        narrowed = variances / (1 + 4 * variances * (awaited + self._unseen[0]))
        return np.asarray((means + np.sign(radii) * np.sqrt(2 * np.abs(radii) * narrowed)).clip(0, 1))

    def cautious_means(self) -> Floats:
        return np.asarray(self.means() - LUCK * self._sample.std(axis=0) - SIMPLER * self.set_counts)

    def contest(self, question: Question, pulls: Floats) -> Contest:
        key = question.epsilon, question.arms.start
        if key not in self._contests:
            rng, facts = self._rng(_SAMPLING), (self.problem.arm_costs, self.set_counts, self._unseen[0])
            self._contests[key] = DrawnContest(question, lambda: self._drawn(rng), *facts)
        return self._contests[key]

    def catch_up(self, question: Question, rows: int) -> Floats | None:
        return None

    def sample(self, count: int, room: int = 0) -> Floats:
        """By draw and arm, the means of so many models. `room` is as for `ArmMeans.draw`."""
        rng = self._rng(_SAMPLING)
        return np.array([self._drawn(rng, room) for _ in range(count)])

    def misfits(self, room: int = 0) -> dict[int, float]:
        """The arms whose own rewards contradict the graphs, worst first, each with the mean that the graphs give."""
        rng = self._rng(_SAMPLING)
        means = np.mean([self._by_graph(self._weighed, rng, room) for _ in range(_FOR_MEANS)], axis=0)
        surprises = log_bayes_factors(self._seen[1], self._seen[0], means)
        return {int(arm): float(means[arm]) for arm in np.argsort(-surprises) if surprises[arm] > _CONTRADICTED}

    def links(self, resamples: int = 0) -> Links:
        """By all rows. A link that they cannot bear on, such as an edge into a variable that was always set, gets 0.

        A posterior is too sure of real data, which no model fits exactly. So with `resamples`, it is averaged over that
        many resamples of the rows (Huggins and Miller, 2023).
        """
        rng, rows = self._rng(_RESAMPLING), _counted(*self._with_new([]))
        imagined = Posterior(self._prior, rows, rng).best_imagined()
        weights = [rng.poisson(rows.counts).astype(float) for _ in range(resamples)] or [rows.counts]
        posteriors = (Posterior(self._prior, rows._replace(counts=each), rng, imagined=imagined) for each in weights)
        was_alone = rows.left_alone.any(axis=1)
        parents, mates, both = np.mean(list(map(_by_pair, posteriors)), axis=0) * was_alone
        return Links(self.problem.variables, parents, mates * was_alone[:, None], both * was_alone[:, None])

    @property
    def distinct_rows(self) -> int:
        return len(self._counts)

    def saved_state(self) -> State:
        new = np.array(self._new, np.int32).reshape(-1, len(self._sizes))
        return super().saved_state() | {"row_codes": self._codes, "row_counts": self._counts, "new_codes": new}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        codes, counts, new = state["row_codes"], state["row_counts"], state["new_codes"]
        for each in (codes, new):  # the kernels check no index
            if each.shape[1:] != self._sizes.shape or ((each < 0) | (each >= 2 * self._sizes)).any():
                raise ValueError("its rows do not fit the agent")
        if counts.shape != codes.shape[:1] or not (counts > 0).all():
            raise ValueError("its counts do not fit its rows")
        self._codes, self._counts, self._new = codes.astype(np.int32), counts.astype(float), list(new.astype(np.int32))
        self._forget()
        super().restore_state(state)

    @cached_property
    def _posterior(self) -> Posterior:
        return Posterior(self._prior, self._weighed, self._rng(_WEIGHING))

    @cached_property
    def _weighed(self) -> Counted:
        return _counted(self._codes, self._counts)

    @cached_property
    def _sample(self) -> Floats:
        return self.sample(_FOR_MEANS)

    def _drawn(self, rng: np.random.Generator, room: int = 0) -> Floats:
        return _with_exceptions(self._by_graph(self._weighed, rng, room), self._seen, rng)

    def _by_graph(self, rows: Counted, rng: np.random.Generator, room: int = 0) -> Floats:
        order, roles = self._posterior.draw(rng, self.problem.reward_column)
        return self._arm_means.draw(order, self._prior.widened(order, roles, self._widened, rng), rows, rng, room)

    def _rng(self, use: int) -> np.random.Generator:
        return np.random.default_rng([self._seed, int(self._counts.sum()), use])

    def _with_new(self, more: list[Any]) -> tuple[Any, Floats]:
        codes = np.concatenate([self._codes, np.array(self._new, np.int32).reshape(-1, len(self._sizes)), *more])
        return codes, np.append(self._counts, np.ones(len(codes) - len(self._counts)))

    def _take_in(self, more: list[Any]) -> None:
        codes, counts = self._with_new(more)
        first, kinds = distinct_rows(codes)
        self._codes, self._counts, self._new = codes[first], np.bincount(kinds, counts, len(first)).astype(float), []
        if self._goes_by_own:
            self._seen += self._unseen
        self._unseen[:], self.times_left_alone = 0, self._counts @ (self._codes & 1)
        self._forget()

    def _forget(self) -> None:
        self._contests.clear()
        for name in ("_posterior", "_weighed", "_sample"):
            vars(self).pop(name, None)


def check_reach(problem: Problem) -> None:
    """Refuse a problem whose graph cannot be learnt."""
    sizes = np.array(list(problem.sizes.values()))
    if problem.is_numeric:
        raise LimitError(
            f"graphs are learnt over discrete variables, and {problem.reward} can be any number. Use scm-hedge with a "
            "graph, or blind-ucb, top-two or gaussian-ts without one"
        )
    if len(sizes) > MAX_VARIABLES:
        raise LimitError(
            f"graphs are learnt over at most {MAX_VARIABLES} variables, and there are {len(sizes):,}. Leave some out"
        )
    if widths(sizes).sum() > MAX_BITS or 2 * np.sort(sizes)[-2:].prod() > MAX_CELLS:
        raise LimitError(
            f"the variables have too many states to learn a graph: one value of each may take {MAX_BITS} bits in all, "
            f"and two variables may have {MAX_CELLS // 2:,} joint values. Merge states, or leave variables out"
        )


def _with_exceptions(means: Floats, tallies: Floats, rng: np.random.Generator) -> Floats:
    """An arm whose own rewards contradict the model goes by those. Real systems have feedback, which no graph has."""
    (tried,) = tallies[0].nonzero()
    arms = tried[log_bayes_factors(tallies[1, tried], tallies[0, tried], means[tried]) > _CONTRADICTED]
    if len(arms):
        pulls, sums = tallies[:, arms]
        means[arms] = rng.beta(sums + 0.5, pulls - sums + 0.5)
    return means


def _counted(codes: Any, counts: Floats) -> Counted:
    by_variable = np.ascontiguousarray(codes.T)
    return Counted(by_variable >> 1, by_variable & 1, counts)


def _by_pair(posterior: Posterior) -> list[Floats]:
    parents, mates = is_parent(posterior.families.roles), is_mate(posterior.families.roles)
    return list(map(posterior.by_pair, (parents, mates, parents & mates)))
