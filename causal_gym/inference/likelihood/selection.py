"""Which term of each factor a row of values selects."""

from collections.abc import Mapping, Sequence

import numpy as np

from causal_gym._common import Floats, Ints
from causal_gym.inference.jit import kernel


class Selector:
    """Holds each factor's own columns and sizes once, so that its size follows the graph's and not the arms'.

    Args:
        factors: each one's scope and first term. A factor's number is its position here.
        sizes: each variable's number of states, in the order of a row.
    """

    def __init__(self, factors: Sequence[tuple[Sequence[str], int]], sizes: Mapping[str, int]) -> None:
        self.column_of = {name: column for column, name in enumerate(sizes)}
        spans: list[tuple[int, int, int]] = []
        digits: list[tuple[int, int]] = []
        for scope, first_term in factors:
            spans.append((first_term, len(digits), len(digits) + len(scope)))
            digits += [(self.column_of[name], sizes[name]) for name in scope]
        self._spans, self._digits = np.array(spans, np.int64), np.array(digits, np.int64)

    def terms(self, factors: Ints, values: Ints) -> Ints:
        """By row of `values`, the term of each of the numbered `factors`."""
        terms = []
        for first_term, start, end in self._spans[factors]:
            columns, sizes = self._digits[start:end].T
            terms.append(first_term + np.ravel_multi_index(tuple(values[:, columns].T), tuple(sizes)))
        return np.column_stack(terms)

    def count(self, factors: Ints, values: Ints, counts: Floats) -> None:
        """Add 1 to the count of each of those terms. Nothing here checks that the values are in range."""
        _count(self._spans, self._digits, factors, values, counts)


@kernel
def _count(spans: Ints, digits: Ints, factors: Ints, values: Ints, counts: Floats) -> None:
    for row in range(len(values)):
        for factor in factors:
            offset = 0
            for digit in range(spans[factor, 1], spans[factor, 2]):
                offset = offset * digits[digit, 1] + values[row, digits[digit, 0]]
            counts[spans[factor, 0] + offset] += 1
