"""A table's columns by name, as labels or as numbers, with messages that point at a cell."""

import copy
import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError, nearest
from causal_gym.tables.decimals import decimal_style, is_number, narrow, readings, without_unit
from causal_gym.tables.marks import UNCALCULATED, missing_cells

TRUTH = dict.fromkeys(("no", "n", "false", "f", "control", "untreated"), 0) | dict.fromkeys(
    ("yes", "y", "true", "t", "treated", "treatment"), 1
)
_NUMPY_WHOLE = (np.bool_, np.integer)
_JOINER = re.compile(r"(?<=[^\W_])[_.-](?=[^\W_])")


def fold(text: str) -> str:
    """The form in which names are compared: no letter case or width, and no stray spaces."""
    return " ".join(unicodedata.normalize("NFC", narrow(text)).casefold().split())


def loose(text: str) -> str:
    """`fold`, with a space for whatever joins two words, so that `Zip Code` is `zip_code` and R's `zip.code`."""
    return _JOINER.sub(" ", fold(text))


def alike(name: str, known: Iterable[str]) -> list[str]:
    """The closest spellings of a name: its own, or else those that `fold` joins, or else those that `loose` does."""
    known = list(known)
    for form in (str, fold, loose):
        meant = form(name)
        if found := [other for other in known if form(other) == meant]:
            break
    return found


class Column(NamedTuple):
    """A column as its distinct cells, and each row's position among them.

    The cells of a data frame's `categorical` are its levels, used or not, in their order.
    """

    codes: Any
    cells: list[Any]
    categorical: bool = False
    ordered: bool = False

    @property
    def texts(self) -> list[str]:
        return [" ".join(unicodedata.normalize("NFC", str(cell)).split()) for cell in self.cells]

    def text_at(self, rows: Bools) -> str:
        """The text in the first row that the mask `rows` selects."""
        return self.texts[int(self.codes[np.argmax(rows)])]

    def used(self, rows: Bools) -> Any:
        """The positions of the cells in the rows that the mask selects."""
        return np.flatnonzero(np.bincount(self.codes[rows]))

    def gaps(self) -> Bools:
        """A mask of the cells that are blank, or that hold a mark such as NA and are not a categorical's level."""
        if self.categorical:
            return np.array([not text for text in self.texts], bool)
        return missing_cells(self.cells)

    def without(self, rows: Bools) -> "Column":
        """Without these rows, and without the cells that only they had."""
        kept = np.ones(len(self.cells), bool)
        kept[self.codes[rows]] = False
        kept[self.codes[~rows]] = True
        codes = (kept.cumsum(dtype=np.int32) - 1)[self.codes[~rows]]
        return self._replace(codes=codes, cells=list(itertools.compress(self.cells, kept)))


class Table:
    """`cells` is indexed by the row numbers that a user sees. Blank rows are left out.

    Its categoricals declare something only if it is `typed`, as a user's data frame is. `notes` say what was left
    out or assumed in reading it.
    """

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        cells: pd.DataFrame,
        *,
        header_row: int = 0,
        separator: str = "",
        typed: bool = False,
    ) -> None:
        self.name = name
        self.header = [" ".join(title.split()) for title in header]
        self._header_place = f"{name}, row {header_row}" if header_row else name
        self._separator = separator
        self.notes: list[str] = []
        # By name. A column of measurements has a million distinct cells.
        self._numbers: dict[str, Floats] = {}
        self._gaps: dict[str, Any] = {}
        columns = [_distinct(cells.iloc[:, position], typed) for position in range(cells.shape[1])]
        filled = [
            np.array([str(cell).strip() != "" for cell in column.cells], bool)[column.codes] for column in columns
        ]
        kept = np.any(filled, axis=0) if filled else np.zeros(len(cells), bool)
        for position, has_value in enumerate(filled):
            if position >= len(header) and has_value.any():
                raise DataError(
                    f"{name}, row {cells.index[has_value.argmax()]}: it has more cells than the header. "
                    "A cell that holds the separator, such as a decimal comma, needs quotes"
                )
        self.rows = cells.index[kept]
        self.filled = np.array(filled, bool).reshape(len(filled), len(cells))[:, kept]  # by column and row
        self.columns = [column._replace(codes=column.codes[kept]) for column in columns[: len(header)]]

    def __len__(self) -> int:
        return len(self.rows)

    def positions(self, name: str) -> list[int]:
        titles = [name] if name in self.header else alike(name, self.header)
        return [position for position, title in enumerate(self.header) if title in titles]

    def take(self, rows: Bools) -> "Table":
        """The rows that the mask selects, under their old numbers."""
        if rows.all():
            return self
        taken = copy.copy(self)
        taken.rows, taken.filled = self.rows[rows], self.filled[:, rows]
        taken.columns = [column._replace(codes=column.codes[rows]) for column in self.columns]
        return taken

    def without(self, rows: Bools) -> "Table":
        """As if these rows had never been there, so that they say nothing of what their columns hold."""
        rest = copy.copy(self)
        rest.rows, rest.filled, rest._numbers, rest._gaps = self.rows[~rows], self.filled[:, ~rows], {}, {}
        rest.columns = [column.without(rows) for column in self.columns]
        vars(rest).pop("_table_style", None)
        return rest

    def column(self, name: str) -> Column:
        positions = self.positions(name)
        if not positions:
            titles = [title for title in self.header if title]
            close = nearest(name, titles)
            hint = f"the nearest is {close!r}" if close else f"the header has {', '.join(titles[:16])[:200] or 'none'}"
            raise self.header_error(f"the column {name} is missing; {hint}")
        if len(positions) > 1:
            raise self.header_error(f"the column {name} appears {len(positions)} times")
        return self.columns[positions[0]]

    def header_error(self, complaint: str) -> DataError:
        return DataError(f"{self._header_place}: {complaint}")

    def cell_error(self, name: str, rows: Bools, complaint: str) -> DataError:
        """An error at the first row that the mask `rows` selects."""
        return DataError(f"{self.name}, row {self.rows[int(np.argmax(rows))]}, column {name}: {complaint}")

    def missing(self, name: str, states: Sequence[object] = ()) -> Any:
        """A mask of the rows that have no value. A mark that is one of the `states` is a value."""
        column = self.column(name)
        if name not in self._gaps:
            self._gaps[name] = column.gaps()
        gaps, spared = self._gaps[name].copy(), {fold(str(state)) for state in states}
        gaps[gaps] = [fold(str(cell)) not in spared for cell in itertools.compress(column.cells, gaps)]
        return gaps[column.codes]

    def advice_on_marks(self, gaps: Mapping[str, Bools]) -> str:
        """A sentence to end a message on these missing cells, if any of them holds a mark."""
        for name, rows in gaps.items():
            column = self.column(name)
            marks = [mark for code in column.used(rows) if (mark := str(column.cells[code]).strip())]
            if UNCALCULATED in marks:
                return f". {name} has formulas that were never calculated: recalculate and save it in a spreadsheet"
            if marks:
                keep = f"declare the states in the graph: '{name}: \"{marks[0]}\", ...'"
                return f". {marks[0]!r} in {name} counts as missing. If it is a label, {keep}"
        return ""

    def distinct_numbers(self, name: str) -> Floats:
        """The value of each distinct cell, or NaN where it is not a number."""
        if name in self._numbers:
            return self._numbers[name]
        column = self.column(name)
        bare, units = list(column.cells), [""] * len(column.cells)
        for code, cell in enumerate(column.cells):
            if isinstance(cell, str) and cell.strip("0123456789.,-"):
                bare[code], units[code] = without_unit(cell)
        point, comma = readings(bare)
        self._check_one_unit(name, units, np.abs(np.fmax(point, comma)) > 0)
        style = decimal_style(point, comma)
        torn = np.isfinite(point + comma) & (point != comma)
        if style is None and torn.any():
            style = self._borrowed_style(name, column, torn)
        return self._numbers.setdefault(name, comma if style == "comma" else point)

    def numbers(self, name: str) -> Floats:
        """The column as numbers, with NaN where a cell is missing. Any other text is an error."""
        column = self.column(name)
        values: Floats = self.distinct_numbers(name)[column.codes]
        if (wrong := np.isnan(values) & ~self.missing(name)).any():
            text = column.text_at(wrong)
            why = "has another decimal mark than the rest of its column" if is_number(text) else "is not a number"
            raise self.cell_error(name, wrong, f"{text[:40]!r} {why}")
        return values

    def _check_one_unit(self, name: str, units: Sequence[str], is_amount: Bools) -> None:
        """A bare number may share a column's currency, but 5 among percentages may be 5% or 500%."""
        if not any(units):
            return
        column, firsts = self.column(name), dict[str, int]()
        for code in column.used(is_amount[column.codes]).tolist():
            firsts.setdefault(units[code], code)
        codes = [code for unit, code in firsts.items() if unit or "%" in firsts]
        if len(codes) > 1:
            first, second = (column.cells[code] for code in codes[:2])
            complaint = f"{second!r} and {first!r} differ in currency or unit. Convert them to one, or declare states"
            raise self.cell_error(name, column.codes == codes[1], complaint)

    @cached_property
    def _table_style(self) -> str | None:
        samples = ([without_unit(cell)[0] for cell in column.cells[:2000]] for column in self.columns)
        styles = {decimal_style(*readings(cells)) for cells in samples} - {None}
        return styles.pop() if len(styles) == 1 else None

    def _borrowed_style(self, name: str, column: Column, torn: Any) -> str:
        """For a column of cells like 1.234 or 1,234: the other columns' style, or else the separator's custom."""
        text, continental = column.texts[int(torn.argmax())], self._separator == ";"
        # One stray "1,2" in a column of notes must not turn every 1.234 into a thousand.
        doubtful = self._table_style == "comma" and "." in text and not continental
        if self._table_style and not doubtful:
            return self._table_style
        if ("," in text) == continental and not doubtful:
            return "comma" if continental else "point"
        raise self.cell_error(
            name,
            torn[column.codes],
            f"{text!r} could hold a decimal mark or a thousands separator. "
            "Remove thousands separators, or write one more decimal",
        )


def _distinct(series: pd.Series, typed: bool) -> Column:
    categorical = typed and isinstance(series.dtype, pd.CategoricalDtype)
    codes, cells = (series.cat.codes.to_numpy(), series.cat.categories) if categorical else pd.factorize(series)
    codes = codes.astype(np.int32)
    listed = [cell.item() if isinstance(cell, _NUMPY_WHOLE) else cell for cell in cells.tolist()]
    if (codes < 0).any():
        codes[codes < 0] = len(listed)
        listed.append("")
    return Column(codes, listed, categorical, categorical and series.cat.ordered)
