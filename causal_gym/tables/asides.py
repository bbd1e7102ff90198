"""Rows that are not data: more rows of the header, totals and notes."""

import contextlib
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError
from causal_gym.tables.column import Column
from causal_gym.tables.decimals import is_number
from causal_gym.tables.marks import is_mark
from causal_gym.tables.table import Table
from causal_gym.tables.words import fold, loose

_STATISTIC = (
    r"(?:(?:grand|overall|sub)[ -]?)?(?:totals?|sums?|means?|averages?)|avg|median|sd|st(?:d|andard)?\.? ?dev\w*|std|"
    r"totaa?l[ei]?|totaux|summe|gesamt\w*|mittelwert|somme|moyenne|suma|promedio|итого|合计|合計|总计|総計|平均"
)
_SUMMARY = re.compile(rf"\W*(?:(?P<before>.+?) )??(?P<word>{_STATISTIC})\b\W*(?:(?:of|for) )?(?P<after>.*)")
_HINT = re.compile(_STATISTIC)
_LESSER = frozenset({"all", "overall", "count", "n", "min", "max", "minimum", "maximum", "se", "sem", "variance"})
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
        ("a total or another summary", partial(_summaries, used=used, spared=spared)),
    ]
    for kind, find in finders:
        if used and len(table) and (rows := find(table)).any():
            cells = ", ".join(filter(None, (column.text_at(rows) for column in table.columns)))
            more = f" and {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
            table.notes.append(
                f"left out: row {table.rows[int(rows.argmax())]} ({cells[:60]!r}){more}, as {kind}. "
                "If it is data, declare its states in the graph"
            )
            table = table.without(rows)
    return table


def _repeated_headers(table: Table) -> Bools:
    """Labels may be spelt as the headings are, so one of the headings must be a word that no other row has."""
    titled = [(loose(column.name), column) for column in table.columns if column.name]
    rows = np.ones(len(table), bool)
    for title, column in sorted(titled, key=lambda pair: len(pair[1].cells)):
        codes = [code for code in column.used(rows) if loose(str(column.cells[code])).lstrip("\ufeff") == title]
        rows &= np.isin(column.codes, codes)
    is_odd = (not is_number(title) and _occurs_only_in(column, rows) for title, column in titled)
    return rows & (rows.any() and any(is_odd))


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


def _summaries(table: Table, used: Sequence[int], spared: Collection[str]) -> Bools:
    """A label such as Total may be a treatment's. It is not if its rows add up the others, or it closes the table."""
    labels = list(_summary_labels(table, used, spared))
    found, last = np.zeros(len(table), bool), np.arange(len(table)) == len(table) - 1
    suspects = np.any([found, *(rows for rows, _, _ in labels)], axis=0)
    closing = np.logical_and.accumulate(suspects[::-1])[::-1]
    is_last_new = all(_occurs_only_in(table.columns[position], last) for position in used)
    if not labels and not is_last_new:
        return found
    numbers = []
    for position in used:
        with contextlib.suppress(DataError):  # a column that is needed has its error later
            column = table.column(table.header[position])
            numbers.append(column.cell_numbers[column.codes])
    for rows, is_plain, is_certain in labels:
        is_closing = is_plain and rows.sum() == 1 and closing[rows].all()
        if is_certain or is_closing or any(_adds_up(values, rows, suspects) for values in numbers):
            found |= rows
    found |= closing & (found & closing).any() & np.any([found, *(r for r, _, _ in labels if r.sum() == 1)], axis=0)
    # A closing sum may have no label, or one that a treatment has too.
    sums = [_adds_up(values, last, last, means=False) for values in numbers]
    found[-1] |= any(sums) if suspects[-1] else len(table) > _EDGE_ROWS and sum(sums) == len(used)
    for rows, is_plain, _ in labels:
        if is_plain and rows.sum() == 1 and not found[rows].any():
            table.notes.append(f"row {table.rows[int(rows.argmax())]} is labelled as a summary, but is read as data")
    return found


def _summary_labels(table: Table, used: Sequence[int], spared: Collection[str]) -> Iterator[tuple[Bools, bool, bool]]:
    """Each label that may name a summary: its rows, whether it says so plainly, and whether it can be nothing else."""
    lacks_a_cell = table.filled[list(used)].sum(axis=0) < len(used)
    for position, column in enumerate(table.columns):
        words = {
            code: fold(cell)
            for code, cell in enumerate(column.cells)
            if isinstance(cell, str) and (" " in cell or not cell[-1:].isdigit())  # not a million numbers or ids
            if _HINT.search(cell.lower()) or cell.lower().strip() in _LESSER
        }
        # Free text may use such words in any number of rows. Summaries come last.
        known = {fold(str(cell)) for cell in column.cells[:_SAMPLE]} if words else set()
        for word in list(dict.fromkeys(words.values()))[-_SAMPLE:]:
            match = _SUMMARY.fullmatch(word[:_SAMPLE])
            if word in spared or not (match or word in _LESSER):
                continue
            rows = np.isin(column.codes, [code for code, other in words.items() if other == word])
            if not match or column.categorical or not (position in used or lacks_a_cell[rows].all()):
                yield rows, False, False
                continue
            rest = f"{match['before'] or ''} {match['after']}".strip()
            is_plain = not rest or rest in known or rest.endswith(")")
            is_of_group = rest in known and bool(rest) and rows.sum() == 1  # as in "A Total"
            yield rows, is_plain, is_of_group or (not rest and match["word"].startswith(("sub", "grand")))


def _adds_up(values: Floats, rows: Bools, suspects: Bools, *, means: bool = True) -> bool:
    """Whether each row shows the sum or mean of the data: of all, of all above it, or since the last suspect."""
    is_data, shown = np.isfinite(values) & ~suspects, values[rows]
    if not rows.any() or np.isin(shown, values[is_data]).all():  # as zeros do, by chance
        return False
    running = np.cumsum([np.where(is_data, values, 0), is_data], axis=1)
    previous = np.r_[0, np.maximum.accumulate(np.where(suspects, np.arange(len(values)), 0))[:-1]][rows]
    before = np.where(suspects[previous], running[:, previous], 0)
    rounding = np.select([shown.round(digits) == shown for digits in range(7)], 0.51 / 10 ** np.arange(7), 1e-6)
    fits = np.zeros(len(shown), bool)
    for total, count in (running[:, -1:], running[:, rows], running[:, rows] - before):
        is_mean = means & (np.abs(shown * count - total) <= rounding * count)
        fits |= (count > 1) & (is_mean | (np.abs(shown - total) <= 1e-3 * np.abs(total)))
    return bool(fits.all())
