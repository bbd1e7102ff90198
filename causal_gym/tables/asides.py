"""Rows that are not data: more rows of the header, totals and notes."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

import numpy as np

from causal_gym._common import Bools
from causal_gym.tables.column import Column
from causal_gym.tables.decimals import is_number
from causal_gym.tables.marks import is_mark
from causal_gym.tables.summaries import find_summaries
from causal_gym.tables.table import Table
from causal_gym.tables.words import fold, loose

_NOTE = re.compile(r"\W.|.*: |(?:notes?|sources?|end)\b", re.IGNORECASE)
_EDGE_ROWS = 5  # how far from the header, or from the end, a row of words is looked for
_ENOUGH_ROWS = 10  # to tell that a label does not recur
_SAMPLE = 200

Declared = Mapping[str, Sequence[object]]


def without_asides(table: Table, expected: Collection[str], declared: Declared) -> Table:
    """The table's data, with a note for each kind of row that is left out. A `declared` state marks no such row."""
    used = sorted({position for name in expected for position in table.positions(name)})
    spared = {fold(str(label)) for states in (expected, *declared.values()) for label in states}
    states = {fold(str(state)) for each in declared.values() for state in each}
    finders: list[tuple[str, Callable[[Table], Bools]]] = [
        ("a repeat of the header", _repeated_headers),
        ("a note", partial(_lone_texts, states=states)),
        ("more of the header", partial(_wordy_edge, used=used, states=states, at_top=True)),
        ("a note", partial(_wordy_edge, used=used, states=states, at_top=False)),
    ]
    for kind, find in finders:
        if used and len(table) and (rows := find(table)).any():
            _note_left_out(table, rows, kind, is_certain=find is _repeated_headers)
            table = table.without(rows)
    if not (used and len(table)):
        return table
    sums, likely, possible = find_summaries(table, used, spared)
    if sums.any():
        _note_left_out(table, sums, "a total", is_certain=True)
    if likely.any():
        _note_left_out(table, likely, "a total or another summary", is_certain=False)
    if possible.any():
        table.notes.append(f"read as data, though it may be a summary: {table.quote(possible)}")
        table.doubts.append(table.quote(possible))
    return table.without(sums | likely) if (sums | likely).any() else table


def _note_left_out(table: Table, rows: Bools, kind: str, *, is_certain: bool) -> None:
    table.notes.append(f"left out: {table.quote(rows)}, as {kind}. If it is data, declare its states in the graph")
    if not is_certain:
        table.doubts.append(table.quote(rows))


def _repeated_headers(table: Table) -> Bools:
    """Labels may be spelt as the headings are, so one of the headings must be a word that no other row has."""
    titled = [(loose(column.name), column) for column in table.columns if column.name]
    rows = np.ones(len(table), bool)
    for title, column in sorted(titled, key=lambda pair: len(pair[1].cells)):
        codes = [code for code in column.used(rows) if loose(str(column.cells[code])).lstrip("\ufeff") == title]
        rows &= np.isin(column.codes, codes)
    is_odd = (not is_number(title) and _occurs_only_in(column, rows) for title, column in titled)
    return _with_units(table, rows) if rows.any() and any(is_odd) else np.zeros(len(table), bool)


def _with_units(table: Table, headers: Bools) -> Bools:
    """And the rows under them that have no number, and among numbers a word that comes at most once for a header."""
    rows = headers.copy()
    for row in np.flatnonzero(headers) + 1:
        while row < len(table) and not any(is_number(each.cells[each.codes[row]]) for each in table.columns):
            worded = [each for each in table.columns if not is_mark(each.cells[each.codes[row]])]
            rare = [each for each in worded if (each.codes == each.codes[row]).sum() <= headers.sum() + 1]
            if not any(_is_mostly_numbers(each, ~rows) for each in rare):
                break
            rows[row] = True
            row += 1
    return rows


def _is_mostly_numbers(column: Column, rows: Bools) -> bool:
    codes = column.codes[rows][:_SAMPLE]
    return 2 * sum(is_number(column.cells[code]) for code in codes) > len(codes)


def _occurs_only_in(column: Column, rows: Bools) -> bool:
    return not np.isin(column.codes[~rows], column.codes[rows]).any()


def _lone_texts(table: Table, states: Collection[str]) -> Bools:
    """Text that is alone in its row and unlike its column's labels. One like them is a trial that has no result yet."""
    alone, rows = table.filled.sum(axis=0) == 1, np.zeros(len(table), bool)
    for column, has_value in zip(table.columns, table.filled):
        if column.categorical or not (alone & has_value).any() or alone.all():
            continue
        usual = column.used(~alone)
        labels = [str(column.cells[code]) for code in usual[:_SAMPLE] if not is_number(column.cells[code])]
        words, letters = (max(map(len, each), default=0) for each in (map(str.split, labels), labels))
        notes = [
            code
            for code in np.setdiff1d(column.used(alone & has_value), usual)
            if not (is_mark(text := str(column.cells[code])) or is_number(text) or fold(text) in states)
            and (_NOTE.match(text) or len(text.split()) > words or len(text) > 2 * letters)
        ]
        rows |= np.isin(column.codes, notes)
    return rows


def _wordy_edge(table: Table, used: Sequence[int], states: Collection[str], *, at_top: bool) -> Bools:
    """Units or questions under the header, or a footnote that has separators: the first or last rows of one-off words.

    Such a row has a word where the others have numbers. At the top, it is enough that all its cells are one-offs.
    """
    edge = range(min(len(table), _EDGE_ROWS))
    rows, found = np.zeros((2, len(table)), bool)
    for row in edge if at_top else [-1 - row for row in edge]:
        rows[row] = True
        cells = {position: column.cells[column.codes[row]] for position, column in enumerate(table.columns)}
        words = {position: str(cell) for position, cell in cells.items() if not is_mark(cell)}
        for position in words.keys() & used:
            column, text = table.columns[position], words[position]
            is_known = column.categorical or fold(text) in states or is_number(cells[position])
            if is_known or (column.codes == column.codes[row]).sum() > 1:
                return found
        is_export = any(text.startswith('{"ImportId"') for text in words.values())  # as Qualtrics writes
        is_one_off = at_top and len(used) > 1 and words.keys() >= set(used) and len(table) > _ENOUGH_ROWS
        others = [table.columns[position] for position in words if not is_number(cells[position])]
        if is_export or any(_holds_numbers(each, ~rows) or (is_one_off and _recurs(each, ~rows)) for each in others):
            found = rows.copy()
    return found


def _holds_numbers(column: Column, rows: Bools) -> bool:
    cells = [column.cells[code] for code in column.codes[rows][:_SAMPLE]]
    return {is_number(cell) for cell in cells if not is_mark(cell)} == {True}


def _recurs(column: Column, rows: Bools) -> bool:
    """Whether these rows repeat each of their labels, and the other rows have none of them."""
    return 1 not in np.bincount(column.codes[rows]) and _occurs_only_in(column, ~rows)
