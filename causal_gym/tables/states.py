"""Cells as states: which states a column shows, and which state a cell or a typed name means."""

import collections
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools
from causal_gym.errors import DataError, unknown
from causal_gym.models.discrete.problem import State
from causal_gym.tables.column import Codes, Column
from causal_gym.tables.decimals import readings, without_unit
from causal_gym.tables.marks import NO_DOSE
from causal_gym.tables.words import fold

MAX_SEEN_STATES = 50
_MAX_SPELLINGS = 5000  # comparing a million measurements would only delay their refusal
_BOOLEANS = {"false": 0.0, "true": 1.0}
_DIGITS = re.compile(r"[+-]?(0*)(\d+)(?:[.,](\d+))?", re.ASCII)
_PRINTED_NUMBER = re.compile(r"-?\d{1,20}(?:\.\d+)?(?:e[-+]\d+)?", re.ASCII)
_LARGEST_EXACT = 2**53
_ANSWERS = (("no", "yes"), ("n", "y"), ("false", "true"))


class Domain(NamedTuple):
    """A variable's states, and whether the user `declared` them all, and `ordered` them."""

    states: tuple[State, ...]
    declared: bool = False
    ordered: bool = False


def number_of(state: object) -> float:
    """NaN if the state is not a number. False and True are 0 and 1."""
    text = fold(str(state))
    return _BOOLEANS[text] if text in _BOOLEANS else float(readings([without_unit(str(state))[0]])[0][0])


def plain_state(text: str) -> State:
    """An integer if that is how the text is spelt, and otherwise the text."""
    return int(text) if text.isdecimal() and len(text) < 16 and text == str(int(text)) else text


def plain_number(number: float) -> State:
    return int(number) if number.is_integer() and abs(number) < _LARGEST_EXACT else number


def of_one_kind(states: Sequence[State]) -> tuple[State, ...]:
    """All as numbers, if each then prints as it did and stays apart from the others. Otherwise all as text."""
    texts = tuple(map(str, states))
    if all(isinstance(state, int) for state in states):
        return tuple(states)
    if all(map(_PRINTED_NUMBER.fullmatch, texts)):
        numbers = tuple(int(text) if text.lstrip("-").isdecimal() else float(text) for text in texts)
        if tuple(map(str, numbers)) == texts and len(set(numbers)) == len(texts):
            return numbers
    return texts


def find_state(label: object, states: Sequence[object]) -> int | None:
    """The position of the one state that `label` means, whatever its case or number format."""
    known = _positions(states)
    return known.get(str(label), known.get(_spelling(str(label)), known.get(number_of(label))))


def encode_states(column: Column, states: Sequence[object], rows: Bools, advice: str = "") -> Codes:
    """Each row's position among `states`. In `rows`, it must have one."""
    known, texts = _positions(states), column.cells.texts
    _check_digits_survive(column, states, rows)
    positions = np.array([known.get(text, known.get(_spelling(text), -1)) for text in texts], np.int32)
    if (positions[column.codes[rows]] < 0).any():
        numbers = zip(texts, column.cell_numbers.tolist())
        by_value = [known.get(_BOOLEANS.get(fold(text), number), -1) for text, number in numbers]
        positions = np.where(positions < 0, by_value, positions)
    found = positions[column.codes]
    if (wrong := rows & (found < 0)).any():
        raise column.error(wrong, unknown("state", column.text_at(wrong), states) + advice)
    return found


def read_domain(
    column: Column, declared: Sequence[str], *, amounts: bool = False, spared: Sequence[str] = NO_DOSE
) -> Domain:
    """The states that the graph has `declared`, or a categorical's levels, or else those that the log suggests.

    The `spared` marks are labels here.
    """
    if declared:
        return Domain(tuple(map(plain_state, declared)), declared=True, ordered=True)
    states = _shown_states(column, amounts, spared)
    if column.categorical and len(states) > 1:  # as `declares_states`, once spellings are joined
        return Domain(states, declared=True, ordered=column.ordered)
    return Domain(with_opposite(states))


def with_opposite(states: tuple[State, ...]) -> tuple[State, ...]:
    """A lone 0, no or False implies the other answer, spelt likewise. With no states at all, 0 and 1."""
    if len(states) != 1:
        return states or (0, 1)
    (state,) = states
    if isinstance(state, bool):
        return (False, True)
    if not isinstance(state, str):
        return (0, 1) if state in (0, 1) else states
    spell = str.upper if state.isupper() else str.title if state.istitle() else str.lower
    for answers in _ANSWERS:
        if fold(state) in answers:
            return tuple(state if answer == fold(state) else spell(answer) for answer in answers)
    return states


def _shown_states(column: Column, amounts: bool, spared: Sequence[str]) -> tuple[State, ...]:
    """Sorted, unless the column is ordered. Numbers are labels, so 1.10 may not be 1.1, unless they are `amounts`."""
    codes = np.flatnonzero(~column.gaps) if column.categorical else column.used(~column.missing(spared))
    if len(codes) > _MAX_SPELLINGS:
        raise _too_many(column, codes, len(codes))
    if not (amounts or column.categorical):
        check_spellings(column)
    cells, texts = [column.cells[code] for code in codes], [column.cells.texts[code] for code in codes]
    labels = _labels(cells, texts, column.cell_numbers[codes].tolist(), amounts)
    spellings = {fold(str(label)): label for label in (labels if column.ordered else sorted(labels, key=_preference))}
    states = list(spellings.values())
    if len(states) > MAX_SEEN_STATES:
        raise _too_many(column, codes, len(states))
    return tuple(states if column.ordered else sorted(states, key=natural_order))


def natural_order(state: object) -> tuple[float, str]:
    """Numbers by their value, then words by the alphabet."""
    value = float(readings([state])[0][0])
    return math.inf if math.isnan(value) else value, fold(str(state))


def check_spellings(column: Column) -> None:
    """Refuse 1.1 beside 1.10, and 01 beside 1: they may be one amount or two labels."""
    name, texts, numbers = column.name, column.cells.texts, column.cell_numbers
    first: dict[float, str] = {}
    for code in column.used(np.isfinite(numbers)[column.codes]):
        text, number = texts[code], numbers[code]
        other = first.setdefault(number, text)
        if other != text and _padding(other, number) != _padding(text, number):
            complaint = (
                f"{text!r} and {other!r} are the same number, but may be two states. Write them alike, or declare "
                f"the states in the graph: '{name}: {other}, {text}, ...' keeps them apart, and '{name}: {other}, ...' "
                "joins them"
            )
            raise column.error(column.codes == code, complaint)


def _preference(label: State) -> tuple[bool, str]:
    """Of a state's spellings, the last in this order is shown."""
    return str(label).isascii(), str(label)


def _too_many(column: Column, codes: Codes, count: int) -> DataError:
    complaint = f"it has {count:,} values, and the limit is {MAX_SEEN_STATES}. Group them into a few states"
    if column.categorical:
        return column.origin.header_error(f"column {column.name}: {complaint}")
    return column.error(column.codes == codes[MAX_SEEN_STATES], complaint)


def _padding(text: str, number: float) -> tuple[int, int, str]:
    """What a label can tell apart and a float cannot. The .0 of a whole number is only ever formatting."""
    digits = _DIGITS.fullmatch(text)
    zeros, whole, decimals = digits.groups("") if digits else ("", "", "")
    trailing = 0 if number.is_integer() else len(decimals) - len(decimals.rstrip("0"))
    return len(zeros), trailing, whole if abs(number) >= _LARGEST_EXACT else ""


def _labels(cells: Sequence[object], texts: Sequence[str], numbers: Sequence[float], amounts: bool) -> list[State]:
    """What to call each cell. A number gets its shortest form, unless its digits look meant."""
    if all(isinstance(cell, bool) for cell in cells):
        return list(map(bool, cells))
    if not amounts:  # 10% and $5 are better names than 0.1 and 5
        numbers = [number if without_unit(text)[0] == text else math.nan for text, number in zip(texts, numbers)]
    has_words = any(map(math.isnan, numbers))
    paddings = collections.defaultdict(set)
    for text, number in zip(texts, numbers):
        paddings[number].add(_padding(text, number))
    # A spreadsheet's format gives every cell as many decimals. Versions such as 1.9 and 1.10 differ.
    uneven = len({len(text.partition(".")[2]) for text in texts if "." in text}) > 1

    labels: list[State] = []
    for cell, text, number in zip(cells, texts, numbers):
        padded = "." in text and text.endswith("0") and not number.is_integer()
        if math.isnan(number) or (isinstance(cell, bool) and has_words):
            labels.append(text)
        elif not amounts and (len(paddings[number]) > 1 or (uneven and padded)):
            labels.append(plain_state(text))
        else:
            labels.append(int(number) if number.is_integer() else repr(number))
    return labels


def _spelling(text: str) -> str:
    """A date is the same with or without midnight."""
    return fold(text).removesuffix(" 00:00:00")


def _positions(states: Sequence[object]) -> dict[object, int]:
    """The states by spelling, by folded spelling, and by value where no two share it."""
    labels, numbers = list(map(str, states)), list(map(number_of, states))
    times = collections.Counter(numbers)
    known: dict[object, int] = {number: position for position, number in enumerate(numbers) if times[number] == 1}
    for keys in (map(_spelling, labels), labels):
        known |= {key: position for position, key in enumerate(keys)}
    return known


def _check_digits_survive(column: Column, states: Sequence[object], rows: Bools) -> None:
    """A cell that is stored as the number 1.1 may have been typed as 1.10, unless the column has that as text."""
    numbers = readings(list(map(str, states)))[0]
    twins = [number for number, times in collections.Counter(numbers.tolist()).items() if times > 1]
    for number in twins:
        as_text = readings([cell for cell in column.cells if isinstance(cell, str)])[0]
        as_number = np.array([cell == number for cell in column.cells], bool)[column.codes] & rows
        if as_number.any() and number not in as_text:
            choices = " or ".join(str(state) for state, value in zip(states, numbers) if value == number)
            complaint = f"it is stored as a number, which may be the state {choices}. Store the column as text"
            raise column.error(as_number, complaint)
