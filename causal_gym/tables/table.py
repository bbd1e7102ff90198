"""A table's columns, found by name."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from causal_gym._common import Bools
from causal_gym.errors import DataError, nearest
from causal_gym.tables.column import Cells, Column, Origin
from causal_gym.tables.words import fold, loose


def alike(name: str, known: Iterable[str]) -> list[str]:
    """The closest spellings of a name: its own, or else those that `fold` joins, or else those that `loose` does."""
    known = list(known)
    for form in (str, fold, loose):
        meant = form(name)
        if found := [other for other in known if form(other) == meant]:
            break
    return found


class Table:
    """`filled` is by column and row. `notes` say what was left out or assumed, and are shared with any part.

    So are `doubts`, which quote the rows that may have been taken wrongly for data, or for something else.
    """

    def __init__(
        self, origin: Origin, columns: Sequence[Column], filled: Bools, notes: list[str], doubts: list[str]
    ) -> None:
        self.origin = replace(origin, cells=[column.cells for column in columns])
        self.columns = [replace(column, origin=self.origin) for column in columns]
        self.header = [column.name for column in columns]
        self.name, self.rows, self.filled, self.notes = origin.name, origin.rows, filled, notes
        self.doubts = doubts
        self._named: dict[str, Column] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def quote(self, rows: Bools) -> str:
        """The first of these rows, by its number and its cells, and how many more there are."""
        cells = ", ".join(filter(None, (column.text_at(rows) for column in self.columns)))
        more = f" and {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
        return f"row {self.rows[int(rows.argmax())]} ({cells[:60]!r}){more}"

    def positions(self, name: str) -> list[int]:
        titles = alike(name, self.header)
        return [position for position, title in enumerate(self.header) if title in titles]

    def spare_titles(self, names: Iterable[str]) -> list[str]:
        """The headings that are none of these names."""
        claimed = {position for name in names for position in self.positions(name)}
        return [title for position, title in enumerate(self.header) if title and position not in claimed]

    def column(self, name: str) -> Column:
        """The one column whose heading is `alike`. Its messages call it `name`."""
        if name in self._named:
            return self._named[name]
        positions = self.positions(name)
        if not positions:
            titles = [title for title in self.header if title]
            close = nearest(name, titles)
            hint = f"the nearest is {close!r}" if close else f"the header has {', '.join(titles[:16])[:200] or 'none'}"
            raise self.origin.header_error(f"the column {name} is missing; {hint}")
        if len(positions) > 1:
            raise self.origin.header_error(f"the column {name} appears {len(positions)} times")
        return self._named.setdefault(name, replace(self.columns[positions[0]], name=name))

    def column_so_far(self, name: str) -> Column:
        """`column`, for a log, which needs no header until it has rows."""
        if len(self) or self.positions(name):
            return self.column(name)
        return Column(name, self.origin, np.zeros(0, np.int32), Cells())

    def take(self, rows: Bools) -> "Table":
        """The rows that the mask selects, under their old numbers."""
        if rows.all():
            return self
        return self._part(rows, [replace(column, codes=column.codes[rows]) for column in self.columns])

    def without(self, rows: Bools) -> "Table":
        """As if these rows had never been there, so that they say nothing of what their columns hold."""
        return self._part(~rows, [column.without(rows) for column in self.columns])

    def advice_on_marks(self, gaps: Mapping[str, Bools]) -> str:
        """That of the first of these columns which has any."""
        return next(filter(None, (self.column(name).advice_on_marks(rows) for name, rows in gaps.items())), "")

    def _part(self, rows: Bools, columns: Sequence[Column]) -> "Table":
        return Table(replace(self.origin, rows=self.rows[rows]), columns, self.filled[:, rows], self.notes, self.doubts)


def make_table(
    name: str, header: Sequence[str], cells: pd.DataFrame, header_row: int = 0, separator: str = ""
) -> Table:
    """`cells` is indexed by the row numbers that a user sees. Blank rows are left out."""
    origin = Origin(name, cells.index, header_row, separator)
    titles = [" ".join(title.split()) for title in header] + [""] * (cells.shape[1] - len(header))
    columns = [_column(title, origin, cells.iloc[:, position]) for position, title in enumerate(titles)]
    filled = np.zeros((len(columns), len(cells)), bool)
    for position, column in enumerate(columns):
        filled[position] = np.array([str(cell).strip() != "" for cell in column.cells], bool)[column.codes]
        if position >= len(header) and filled[position].any():
            raise DataError(
                f"{name}, row {cells.index[filled[position].argmax()]}: it has more cells than the header. "
                "A cell that holds the separator, such as a decimal comma, needs quotes"
            )
    return Table(origin, columns[: len(header)], filled[: len(header)], [], []).take(filled.sum(axis=0) > 0)


def _column(name: str, origin: Origin, series: pd.Series) -> Column:
    # Text is read into categoricals only to save memory. Those of a user's data frame declare something.
    categorical = not origin.separator and isinstance(series.dtype, pd.CategoricalDtype)
    codes, distinct = (series.cat.codes.to_numpy(), series.cat.categories) if categorical else pd.factorize(series)
    codes = codes.astype(np.int32)
    cells = Cells(cell.item() if isinstance(cell, (np.bool_, np.integer)) else cell for cell in distinct.tolist())
    if (codes < 0).any():
        codes[codes < 0] = len(cells)
        cells.append("")
    return Column(name, origin, codes, cells, categorical, categorical and series.cat.ordered)
