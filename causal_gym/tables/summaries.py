"""Totals, means and other rows that sum up the data. Their labels may be treatments', so their numbers decide."""

import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError
from causal_gym.tables.column import Codes, Column
from causal_gym.tables.decimals import is_number
from causal_gym.tables.marks import is_mark
from causal_gym.tables.table import Table
from causal_gym.tables.words import fold

_STATISTIC = (
    r"(?:(?:grand|overall|sub)[ -]?)?(?:totals?|sums?|means?|averages?)|avg|median|sd|st(?:d|andard)?\.? ?dev\w*|std|"
    r"totaa?l[ei]?|totaux|summe|gesamt\w*|mittelwert|somme|moyenne|suma|promedio|итого|合计|合計|总计|総計|平均"
)
_SUMMARY = re.compile(rf"\W*(?:(?P<before>.+?) )??(?P<word>{_STATISTIC})\b\W*(?:(?:of|for) )?(?P<after>.*)")
_HINT = re.compile(_STATISTIC)
_LESSER = frozenset({"all", "overall", "count", "n", "min", "max", "minimum", "maximum", "se", "sem", "variance"})
_SAMPLE = 200
_ENOUGH_ROWS = 5  # to tell that a last row is their sum, with no label to go by


class Summaries(NamedTuple):
    """The rows that show `sums` of others, those that are `likely` summaries, and those that are `possible`."""

    sums: Bools
    likely: Bools
    possible: Bools


class _Label(NamedTuple):
    """A label with a word such as Total. A plain one says no more, and a lesser one is a common name too, as Max is."""

    rows: Bools
    is_plain: bool = False
    is_lesser: bool = False
    names_a_group: bool = False


def find_summaries(table: Table, used: Sequence[int], spared: Collection[str]) -> Summaries:
    """`used` are the positions of the variables' columns. A `spared` label is never a summary's."""
    labels = list(_worded_labels(table, used, spared))
    columns = [table.columns[position] for position in used]
    rare = [(column, rows) for column in columns if (rows := _rare_labels(column, spared)).any()]
    sums, likely, possible, suspects, lone, last = np.zeros((6, len(table)), bool)
    last[-1] = True
    is_last_new = all(column.codes[-1] not in column.codes[:-1] for column in columns)
    numbers = list(_numbers(table, used)) if labels or rare or is_last_new else []

    for label in labels:
        suspects |= label.rows
        lone |= label.rows & (label.rows.sum() == 1 and (label.is_plain or label.is_lesser))
    closing = np.logical_and.accumulate(suspects[::-1])[::-1]
    is_series = sum(label.names_a_group for label in labels) > 1  # as in "Mean A" and "Mean B"
    for rows, is_plain, is_lesser, names_a_group in labels:
        for values in numbers:
            if not (values[rows] % 1).any() and np.isin(values[rows], values[~suspects]).all():
                continue  # whole numbers that the data have too, such as zeros, fit by chance
            is_sum, is_mean = _fits(values, rows, suspects, least=2 if rows.sum() == 1 else 1)
            sums |= rows & is_sum[rows].all()
            if is_plain or is_lesser or is_series:  # a new treatment's first row is often near the mean
                likely |= rows & (is_sum | is_mean)[rows].all()
            possible |= rows & (is_sum[rows].mean() >= 0.5)
        if rows.sum() == 1:
            likely |= rows & closing & is_plain
            possible |= rows & (is_plain or names_a_group)
    likely |= closing & lone & ((likely | sums) & closing).any()

    for column, rows in rare:
        for values in numbers:
            fitting = _rare_sums(column, rows, values, suspects, likely | sums)
            # Small counts add up by chance, so one of the sums must be far beyond the data.
            largest = np.nanmax(np.abs(values[~rows & ~suspects]), initial=0)
            sums |= fitting & (np.abs(values[fitting]) > 2 * largest).any()
            possible |= fitting

    # A closing sum may have no label, or one that a treatment has too.
    closers = [_fits(values, last, last)[0][-1] and values[-1] not in values[:-1] for values in numbers]
    sums[-1] |= any(closers) if suspects[-1] else len(table) > _ENOUGH_ROWS and sum(closers) == len(used)
    return Summaries(sums, likely & ~sums, possible & ~likely & ~sums)


def lone_at_edges(column: Column) -> Bools:
    """The first and last rows that have a word to themselves, if most rows share theirs."""
    spellings = np.unique([fold(text) for text in column.cells.texts], return_inverse=True)[1]
    lone = _words_among(column, np.bincount(spellings[column.codes], minlength=len(spellings))[spellings] == 1, ())
    edges: Bools = np.logical_and.accumulate(lone) | np.logical_and.accumulate(lone[::-1])[::-1]
    return edges if 2 * lone.sum() < len(lone) else np.zeros_like(lone)


def _numbers(table: Table, used: Sequence[int]) -> Iterator[Floats]:
    for position in used:
        with contextlib.suppress(DataError):  # a column that is needed has its error later
            column = table.column(table.header[position])
            yield column.cell_numbers[column.codes]


def _words_among(column: Column, cells: Bools, spared: Collection[str]) -> Bools:
    """The rows of those of these cells that are words. There are none among measurements or ids, which are many."""
    codes = np.flatnonzero(cells) if cells.sum() <= _SAMPLE and not column.categorical else ()
    texts = {code: fold(cell) for code in codes if isinstance(cell := column.cells[code], str)}
    words = [code for code, text in texts.items() if not (is_number(text) or is_mark(text) or text in spared)]
    return np.isin(column.codes, words)


def _rare_labels(column: Column, spared: Collection[str]) -> Bools:
    """The rows of each label that comes once, or only ever straight after several rows of another."""
    codes = column.codes
    ends_a_run = np.zeros(len(codes), bool)
    ends_a_run[2:] = (codes[:-2] == codes[1:-1]) & (codes[1:-1] != codes[2:])
    counts, ends = (np.bincount(each, minlength=len(column.cells)) for each in (codes, codes[ends_a_run]))
    rows = _words_among(column, (counts == 1) | (counts == ends), spared)
    return rows & (not rows.all())


def _rare_sums(column: Column, rows: Bools, values: Floats, suspects: Bools, known: Bools) -> Bools:
    """The rare labels whose every row is a sum. The other rare ones may be summaries too, or new treatments."""
    fitting = _fits(values, rows, rows | suspects, groups=column.codes)[0]
    fitting |= _fits(values, rows, fitting | known, groups=column.codes)[0]
    is_new = ~np.isin(values, values[~rows & ~suspects])
    return np.isin(column.codes, np.setdiff1d(column.codes[fitting & is_new], column.codes[rows & ~fitting]))


def _worded_labels(table: Table, used: Sequence[int], spared: Collection[str]) -> Iterator[_Label]:
    lacks_a_cell = table.filled[list(used)].sum(axis=0) < len(used)
    for position, column in enumerate(table.columns):
        words = {
            code: fold(cell)
            for code, cell in enumerate(column.cells)
            if isinstance(cell, str) and (" " in cell or not cell[-1:].isdigit())  # not a million numbers or ids
            if _HINT.search(cell.lower()) or cell.lower().strip() in _LESSER
        }
        # Free text may use such words in any number of rows. Summaries come last.
        known = {fold(str(cell)) for cell in column.cells[:_SAMPLE]} - {""} if words else set()
        for word in list(dict.fromkeys(words.values()))[-_SAMPLE:]:
            match = _SUMMARY.fullmatch(word[:_SAMPLE])
            if word in spared or not (match or word in _LESSER):
                continue
            rows = np.isin(column.codes, [code for code, other in words.items() if other == word])
            if not match or column.categorical or not (position in used or lacks_a_cell[rows].all()):
                yield _Label(rows, is_lesser=True)
                continue
            rest = f"{match['before'] or ''} {match['after']}".strip()
            is_plain = not match["before"] and (not rest or rest.endswith(")"))
            yield _Label(rows, is_plain=is_plain, names_a_group=rest in known)


def _fits(
    values: Floats, rows: Bools, asides: Bools, least: int = 2, groups: Codes | None = None
) -> tuple[Bools, Bools]:
    """Which of the rows show the sum, and which the mean, of at least `least` others that are no `asides`.

    Those are all the others, or all above, or those since the last aside, or the run of one of the `groups` above.
    """
    is_data, places = np.isfinite(values) & ~asides, np.flatnonzero(rows)
    own = np.array([np.where(is_data, values, 0), is_data])
    above = np.pad(own.cumsum(axis=1), ((0, 0), (1, 0)))
    spans = [above[:, -1:] - own[:, places], above[:, places]]
    for is_start in [asides] if groups is None else [asides, np.diff(groups, prepend=-1) != 0]:
        starts = np.r_[0, np.maximum.accumulate(np.where(is_start, np.arange(len(values)), 0))]
        spans.append(above[:, places] - above[:, starts[places]])
    shown = values[places]
    rounding = np.select([shown.round(digits) == shown for digits in range(7)], 0.51 / 10 ** np.arange(7), 1e-6)
    is_sum, is_mean = np.zeros((2, len(values)), bool)
    for total, count in spans:
        is_sum[places] |= (count >= least) & (np.abs(shown - total) <= 1e-3 * np.abs(total))
        is_mean[places] |= (count > 1) & (np.abs(shown * count - total) <= rounding * count)
    return is_sum, is_mean
