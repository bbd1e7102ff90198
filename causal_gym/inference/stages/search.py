"""The best values for some variables under a function that takes many rows at once, by mutating the best so far."""

from collections.abc import Callable

import numpy as np

from causal_gym._common import Floats

_FIRST, _BROOD, _PARENTS = 48, 32, 4
_SMALLEST_STEP = 0.002  # of a range


class Search:
    """It begins with random rows and the `starts`. `ends` has a row for the least values, and one for the most."""

    def __init__(
        self, function: Callable[[Floats], Floats], ends: Floats, starts: Floats, rng: np.random.Generator
    ) -> None:
        self._function, self._ends, self._rng = function, ends, rng
        size = ends.shape[1]
        shares = rng.uniform(-0.05, 1.05, (_FIRST * size or 1, size))  # the best is often at an end
        self._rows, self._scores = starts[:0], np.zeros(0)
        self._keep_best(np.vstack([starts, ends[0] + shares * (ends[1] - ends[0])]))

    @property
    def best(self) -> Floats:
        return np.asarray(self._rows[0])

    @property
    def score(self) -> float:
        return float(self._scores[0])

    def refined(self, effort: int = 1) -> "Search":
        """A child has steps of one size, from a whole range to very little, in one or a few of the variables."""
        rng, size = self._rng, self._ends.shape[1]
        for _ in range(2 * size * effort):
            parents = self._rows[np.minimum(*rng.integers(len(self._rows), size=(2, _BROOD)))]
            is_moved = (rng.random((_BROOD, size)) < 1 / size) | np.eye(size, dtype=bool)[np.arange(_BROOD) % size]
            steps = _SMALLEST_STEP ** rng.random((_BROOD, 1)) * rng.standard_normal((_BROOD, size))
            self._keep_best(parents + is_moved * steps * (self._ends[1] - self._ends[0]))
        return self

    def _keep_best(self, rows: Floats) -> None:
        rows = rows.clip(*self._ends)
        rows, scores = np.vstack([self._rows, rows]), np.append(self._scores, self._function(rows))
        order = np.argsort(-scores, kind="stable")[:_PARENTS]
        self._rows, self._scores = rows[order], scores[order]
