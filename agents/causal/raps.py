"""RAPS (Konobeev, Etesami and Kiyavash, 2023): a randomised search for the reward's parents, and then UCB on them."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats, Ints, real_number, whole_number
from causal_gym.agents.bandit import BanditAgent
from causal_gym.errors import LimitError
from causal_gym.models import Problem


class Progress(NamedTuple):
    """The `parents` found, the variables `probed` in the search for each, and the `arms` to play now."""

    parents: list[str]
    probed: list[list[str]]
    arms: list[int]
    is_done: bool


class RAPS(BanditAgent):
    """To *probe* a variable is to set each of its values for `batch` rounds, and compare with leaving it alone.

    It probes a random candidate. If the reward's mean moves, only the candidates that moved with it stay. If not, it
    and those are dropped. The last variable that moved the reward is a parent. The search begins again, with the known
    parents held at each of their values, until it finds none or the menu lacks its arms. Then UCB1 plays the parents.

    It assumes that nothing is hidden. The paper's agent is told the true `gap` and `shift`, which fix its `batch`.

    Args:
        batch: the rounds of each arm that a test rests on.
        gap: a cause moves the reward's mean by at least this. The test asks for half as much.
        shift: the same, for the chance of some value of another variable.
    """

    state_names = ("_shown",)
    _rebuilt = ("progress",)

    def __init__(
        self, problem: Problem, *, seed: int | None = None, batch: int = 50, gap: float = 0.5, shift: float = 0.5
    ) -> None:
        super().__init__(problem, seed=seed)
        self._refuse_numeric()
        self._refuse_context()
        self.batch = whole_number("batch", batch, 1)
        self.gap, self.shift = real_number("gap", gap, 0, 2), real_number("shift", shift, 0, 2)
        self._settable = [name for name in problem.variables if any(name in each for each in problem.arms_by_targets)]
        if not all(map(self._arms_of, [[], *([name] for name in self._settable)])):
            raise LimitError('RAPS needs do() and every arm that sets one variable: use arms="all" or "up-to-2"')
        self._starts = np.cumsum([0, *problem.sizes.values()])
        self._shown = np.zeros((len(problem.arms), self._starts[-1]))  # by arm and value, in the arm's first batch
        self._turns = self.rng.random((len(self._settable) + 1, len(problem.variables)))  # by search and variable
        self.progress = self._search()

    def choose(self) -> int:
        arms, scores = self.progress.arms, np.full(len(self.pulls), -np.inf)
        pulls = self.pulls[arms]
        if self.progress.is_done and pulls.all():
            scores[arms] = self.reward_sums[arms] / pulls + np.sqrt(2 * math.log(self.rounds + 1) / pulls)
        else:
            scores[arms] = -pulls - self.pending[arms]
        return self.best_of(scores)

    def learn(self, arm: int, values: list[int], reward: float) -> None:
        if self.pulls[arm] < self.batch:
            self._shown[arm, self._starts[:-1] + np.array(values, int)] += 1
            if self.pulls[arm] + 1 == self.batch:
                self.progress = self._search()

    def restore_state(self, state: Mapping[str, Any]) -> None:
        super().restore_state(state)
        self.progress = self._search()

    def run_diagnostics(self) -> dict[str, Any]:
        parents, probed, _, is_done = self.progress
        found = {"probes": len(probed[0]), "all_probes": sum(map(len, probed)), "parents_found": " ".join(parents)}
        return super().run_diagnostics() | found | {"search_done": is_done}

    def _search(self) -> Progress:
        """From the start, as far as the finished batches take it."""
        names, parents, probed = self.problem.variables, list[str](), list[list[str]]()
        remaining = set(self._settable)
        for turns in self._turns:
            candidates, found = set(remaining), None
            probed.append([])
            for name in (names[column] for column in turns.argsort()):
                if name not in candidates or not (arms := self._arms_of([*parents, name])):
                    continue
                if unfinished := [arm for arm in self._arms_of(parents) + arms if not self._is_finished(arm)]:
                    return Progress(parents, probed, unfinished, is_done=False)
                probed[-1].append(name)
                is_cause, moved = self._probe(parents, name)
                candidates = candidates & moved - {name} if is_cause else candidates - moved - {name}
                found = (name, moved) if is_cause else found
            if found is None:
                break
            parents.append(found[0])
            remaining -= {found[0], *found[1]}
        return Progress(parents, probed, self._arms_of(parents), is_done=True)

    def _probe(self, parents: list[str], name: str) -> tuple[bool, set[str]]:
        """Whether setting it moves the reward, and the variables that it moves."""
        problem = self.problem
        arms, held = self._arms_of([*parents, name]), self._arms_of(parents)
        columns = list(map(problem.variables.index, parents))
        is_alike: Bools = (problem.arm_values[arms][:, None, columns] == problem.arm_values[held][:, columns]).all(
            axis=2
        )
        changes: Floats = (self._shown[arms] - is_alike @ self._shown[held]) / self.batch
        largest = np.maximum.reduceat(np.abs(changes).max(axis=0), self._starts[:-1])
        of_reward: Ints = np.arange(*self._starts[problem.reward_column :][:2])
        is_cause = np.abs(changes[:, of_reward] @ problem.reward_values).max() > self.gap / 2
        return bool(is_cause), {each for each, change in zip(problem.variables, largest) if change > self.shift / 2}

    def _arms_of(self, names: list[str]) -> list[int]:
        """All that set just these variables, or none if the menu lacks any."""
        arms = self.problem.arms_by_targets.get(self.problem.ordered(names), [])
        return arms if len(arms) == math.prod(len(self.problem.domains[name]) for name in names) else []

    def _is_finished(self, arm: int) -> bool:
        return bool(self._shown[arm, : self._starts[1]].sum() >= self.batch)
