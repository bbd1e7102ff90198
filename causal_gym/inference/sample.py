"""The rows that an agent has seen, in bounded memory, so that it can test its graph on them."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from causal_gym._common import Ints, Log, distinct_rows
from causal_gym.models import Problem

_MOST_KINDS = 2**12
_MOST_TESTED = 2**14  # rows


class RowSample:
    """Counts each distinct row with what was set in it. Once a row finds no room, it takes no more of any kind."""

    def __init__(self, problem: Problem) -> None:
        self._variables = problem.variables
        self._counts: Counter[tuple[tuple[str, ...], tuple[int, ...]]] = Counter()

    def add(self, targets: tuple[str, ...], values: Sequence[int]) -> None:
        if len(self._counts) < _MOST_KINDS:
            self._counts[targets, tuple(values)] += 1

    def add_rows(self, targets: tuple[str, ...], values: Ints) -> None:
        """A log that has too many kinds of row is thinned evenly, to half of the room that is left."""
        room = (_MOST_KINDS - len(self._counts)) // 2
        if room > 0 and len(values):
            first, kinds = distinct_rows(values)
            if len(first) > room:
                values = values[:: math.ceil(len(values) / room)]
                first, kinds = distinct_rows(values)
            for row, count in zip(values[first].tolist(), np.bincount(kinds).tolist()):
                self._counts[targets, tuple(row)] += count

    def log(self) -> Log:
        """A long one is thinned in proportion."""
        step = max(1, math.ceil(self._counts.total() / _MOST_TESTED))
        groups: dict[tuple[str, ...], dict[tuple[int, ...], int]] = {}
        for (targets, row), count in self._counts.items():
            groups.setdefault(targets, {})[row] = count
        log = {}
        for targets, counts in groups.items():
            kept = np.diff(-(-np.cumsum(list(counts.values())) // step), prepend=0)
            log[targets] = np.repeat(np.array(list(counts), np.int64), kept, axis=0)
        return log

    def saved_state(self) -> dict[str, Any]:
        were_set = [[name in targets for name in self._variables] for targets, _ in self._counts]
        arrays = {"set": were_set, "rows": [row for _, row in self._counts], "counts": list(self._counts.values())}
        return {f"sample_{name}": np.array(array, np.int64) for name, array in arrays.items()}

    def restore_state(self, state: Mapping[str, Any]) -> None:
        columns = (state[f"sample_{name}"].tolist() for name in ("set", "rows", "counts"))
        for were_set, row, count in zip(*columns, strict=True):
            targets = tuple(name for name, was_set in zip(self._variables, were_set, strict=True) if was_set)
            self._counts[targets, tuple(row)] = count
