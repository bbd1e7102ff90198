"""The rows that an agent has seen, in bounded memory, so that it can test its graph on them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from causal_gym._common import Floats, Ints, Log, Outcomes, distinct_rows
from causal_gym._state import State
from causal_gym.models import Problem

_MOST_KINDS = 2**12
_MOST_TESTED = 2**14  # rows


class RowSample:
    """Counts each distinct row with what was set in it. Once a row finds no room, it takes no more of any kind."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        # By what was set, the values, and a numeric reward or else 0.
        self._counts: Counter[tuple[tuple[str, ...], tuple[int, ...], float]] = Counter()

    def add(self, targets: tuple[str, ...], values: Sequence[int], reward: float) -> None:
        if len(self._counts) < _MOST_KINDS:
            self._counts[targets, tuple(values), reward if self._problem.is_numeric else 0.0] += 1

    def add_rows(self, targets: tuple[str, ...], values: Ints, rewards: Floats) -> None:
        """A log that has too many kinds of row is thinned evenly, to half of the room that is left."""
        room = (_MOST_KINDS - len(self._counts)) // 2
        if room <= 0 or not len(values):
            return
        rewards = rewards if self._problem.is_numeric else np.zeros(len(values))
        if self._problem.is_numeric or len(distinct_rows(values)[0]) > room:
            step = math.ceil(len(values) / room)
            values, rewards = values[::step], rewards[::step]
        first, kinds = distinct_rows(np.column_stack([values, np.unique(rewards, return_inverse=True)[1]]))
        for row, reward, count in zip(values[first].tolist(), rewards[first].tolist(), np.bincount(kinds).tolist()):
            self._counts[targets, tuple(row), reward] += count

    def joined_with(self, log: Log, outcomes: Outcomes) -> tuple[Log, Outcomes]:
        """Its rows, thinned in proportion if they are many, and then those. Only a numeric reward's are meant."""
        log, outcomes, step = dict(log), dict(outcomes), max(1, math.ceil(self._counts.total() / _MOST_TESTED))
        groups: dict[tuple[str, ...], list[tuple[tuple[int, ...], float, int]]] = {}
        for (targets, row, reward), count in sorted(self._counts.items()):
            groups.setdefault(targets, []).append((row, reward, count))
        for targets, group in groups.items():
            rows, rewards, counts = map(np.array, zip(*group))
            kept = np.diff(-(-np.cumsum(counts) // step), prepend=0)
            log[targets] = np.vstack([np.repeat(rows, kept, axis=0), log.get(targets, rows[:0])])
            outcomes[targets] = np.append(np.repeat(rewards, kept), outcomes.get(targets, []))
        return log, outcomes

    def saved_state(self) -> State:
        kinds = sorted(self._counts)
        arrays = {
            "set": [[name in targets for name in self._problem.variables] for targets, _, _ in kinds],
            "rows": [row for _, row, _ in kinds],
            "counts": [self._counts[kind] for kind in kinds],
        }
        state = {f"sample_{name}": np.array(array, np.int64) for name, array in arrays.items()}
        return state | ({"sample_rewards": np.array([kind[2] for kind in kinds])} if self._problem.is_numeric else {})

    def restore_state(self, state: Mapping[str, Any]) -> None:
        sets, rows, counts = (state[f"sample_{name}"].tolist() for name in ("set", "rows", "counts"))
        rewards = state["sample_rewards"].tolist() if self._problem.is_numeric else [0.0] * len(rows)
        for were_set, row, reward, count in zip(sets, rows, rewards, counts, strict=True):
            targets = tuple(name for name, was_set in zip(self._problem.variables, were_set, strict=True) if was_set)
            self._counts[targets, tuple(row), reward] = count
