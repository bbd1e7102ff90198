"""Array types, argument checks and file reading that every layer uses."""

import math
import numbers
import operator
import os
import zlib
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from causal_gym.errors import DataError, LimitError, UsageError

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]
FilePath: TypeAlias = str | os.PathLike[str]
Log: TypeAlias = dict[tuple[str, ...], Any]  # for each set of variables that was set, rows of domain positions
Outcomes: TypeAlias = dict[tuple[str, ...], Floats]  # for each such set, what each of its rows paid


def whole_number(name: str, value: Any, least: int, most: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or not least <= int(value) <= most:
        span = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise UsageError(f"{name} must be a whole number {span}, not {value!r}")
    return int(value)


def real_number(name: str, value: Any, least: float, most: float = math.inf, *, strict: bool = False) -> float:
    """Check a finite number against its range, which excludes its ends if `strict`."""
    number = float(value) if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan
    if not math.isfinite(number) or not (least < number < most if strict else least <= number <= most):
        span = f"above {least:g}" if strict else f"of at least {least:g}"
        if most < math.inf:
            span += f" and {'below' if strict else 'at most'} {most:g}"
        raise UsageError(f"{name} must be a number {span}, not {value!r}")
    return number


def action_index(action: Any, count: int) -> int:
    try:
        index = operator.index(action)
    except TypeError:
        index = -1
    if not 0 <= index < count:
        raise UsageError(f"action {action!r} is outside the action space: use an integer from 0 to {count - 1}")
    return index


def distinct_rows(values: NDArray[Any]) -> tuple[Ints, Ints]:
    """For rows of small whole numbers: where each distinct row first stands, and which of them each row is."""
    keys, span = np.zeros(len(values), np.int64), 1
    for column in values.T:
        size = int(column.max(initial=0)) + 1
        if span * size > 2**62:
            keys, span = np.unique(keys, return_inverse=True)[1], len(values)
        keys, span = keys * size + column, span * size
    _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
    return first, kinds


def tally(settings: Ints, values: Ints, rewards: Floats) -> tuple[Floats, Floats]:
    """For each row of `settings`, how many rows of `values` equal it, and the sum of their rewards."""
    kinds = distinct_rows(np.vstack([settings, values]))[1]
    wanted, seen = kinds[: len(settings)], kinds[len(settings) :]
    rows, sums = (np.bincount(seen, weights, kinds.max() + 1)[wanted].astype(float) for weights in (None, rewards))
    return rows, sums


def read_text(path: FilePath, max_characters: int, opener: Any = open) -> str:
    try:
        with opener(path, "rt", encoding="utf-8-sig") as file:
            text: str = file.read(max_characters + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text: save it as UTF-8") from None
    if len(text) > max_characters:
        raise LimitError(f"{path} is longer than the limit of {max_characters:,} characters")
    return text
