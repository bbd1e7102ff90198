"""One column, which works out its labels, numbers, missing cells and kind when they are first asked for."""

import itertools
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from causal_gym._common import Bools, Floats
from causal_gym.errors import DataError
from causal_gym.tables.decimals import decimal_style, is_number, readings, without_unit
from causal_gym.tables.marks import UNCALCULATED, missing_cells
from causal_gym.tables.words import fold

Codes: TypeAlias = NDArray[np.int32 | np.int64]

_HALFWAY = 1000**0.5  # between one and a thousand, as a ratio


class Cells(list[object]):
    """A column's distinct cells. There may be a million, so a table and any part of it share what is read from them."""

    @cached_property
    def texts(self) -> list[str]:
        return [" ".join(unicodedata.normalize("NFC", str(cell)).split()) for cell in self]

    @cached_property
    def marks(self) -> Bools:
        return missing_cells(self)

    @cached_property
    def amounts(self) -> tuple[Floats, Floats, list[str]]:
        """Each cell's value with a decimal point and with a decimal comma, and its currency or %."""
        bare, units = list(self), [""] * len(self)
        for code, cell in enumerate(self):
            if isinstance(cell, str) and cell.strip("0123456789.,-"):
                bare[code], units[code] = without_unit(cell)
        return *readings(bare), units


@dataclass(frozen=True, eq=False)
class Origin:
    """What a column knows of its table. `rows` are the row numbers that a user sees."""

    name: str
    rows: pd.Index
    header_row: int = 0
    separator: str = ""
    cells: Sequence[Cells] = ()

    @cached_property
    def style(self) -> str | None:
        """The decimal mark, if the columns that show one agree on it."""
        samples = ([without_unit(cell)[0] for cell in cells[:2000]] for cells in self.cells)
        styles = {decimal_style(*readings(sample)) for sample in samples} - {None}
        return styles.pop() if len(styles) == 1 else None

    def header_error(self, complaint: str) -> DataError:
        place = f"{self.name}, row {self.header_row}" if self.header_row else self.name
        return DataError(f"{place}: {complaint}")


@dataclass(frozen=True, eq=False)
class Column:
    """`codes` are the rows' positions among `cells`. A `categorical`'s cells are its levels, used or not, in order."""

    name: str
    origin: Origin
    codes: Codes
    cells: Cells
    categorical: bool = False
    ordered: bool = False

    def error(self, rows: Bools, complaint: str) -> DataError:
        """An error at the first row that the mask selects."""
        row = self.origin.rows[int(np.argmax(rows))]
        return DataError(f"{self.origin.name}, row {row}, column {self.name}: {complaint}")

    def text_at(self, rows: Bools) -> str:
        """The text in the first row that the mask selects."""
        return self.cells.texts[int(self.codes[np.argmax(rows)])]

    def used(self, rows: Bools | slice = slice(None)) -> Codes:
        """The positions of the cells in these rows."""
        return np.flatnonzero(np.bincount(self.codes[rows]))

    def without(self, rows: Bools) -> "Column":
        """Without these rows, and without the cells that only they had."""
        kept = np.ones(len(self.cells), bool)
        kept[self.codes[rows]] = False
        kept[self.codes[~rows]] = True
        codes = (kept.cumsum(dtype=np.int32) - 1)[self.codes[~rows]]
        return replace(self, codes=codes, cells=Cells(itertools.compress(self.cells, kept)))

    @cached_property
    def gaps(self) -> Bools:
        """By cell, whether it is blank, or holds a mark such as NA and is not a categorical's level."""
        return np.array([not text for text in self.cells.texts], bool) if self.categorical else self.cells.marks

    def missing(self, states: Sequence[object] = ()) -> Bools:
        """By row, whether it has no value. A mark that is one of the `states` is a value."""
        gaps, spared = self.gaps.copy(), {fold(str(state)) for state in states}
        gaps[gaps] = [fold(str(cell)) not in spared for cell in itertools.compress(self.cells, gaps)]
        return gaps[self.codes]

    def advice_on_marks(self, rows: Bools) -> str:
        """A sentence to end a message on these missing cells, if any of them holds a mark."""
        marks = [mark for code in self.used(rows) if (mark := str(self.cells[code]).strip())]
        if not marks:
            return ""
        if UNCALCULATED in marks:
            return f". {self.name} has formulas that were never calculated: recalculate and save it in a spreadsheet"
        keep = f"declare the states in the graph: '{self.name}: \"{marks[0]}\", ...'"
        return f". {marks[0]!r} in {self.name} counts as missing. If it is a label, {keep}"

    @cached_property
    def kind(self) -> Literal["words", "binary", "numbers"]:
        """What the rows hold: mostly words, or else no number but 0 and 1, or else other numbers."""
        is_numeric = np.isfinite(self.cell_numbers)[self.codes[~self.missing()]]
        if 2 * is_numeric.sum() < len(is_numeric):
            return "words"
        return "binary" if np.isin(self.distinct_numbers, (0, 1)).all() else "numbers"

    @property
    def declares_states(self) -> bool:
        """A single level is what astype("category") makes of a log that has shown one state so far."""
        return self.categorical and int((~self.gaps).sum()) > 1

    @cached_property
    def cell_numbers(self) -> Floats:
        """By cell, its value, or NaN where it is not a number."""
        point, comma, units = self.cells.amounts
        self._check_one_unit(units, np.abs(np.fmax(point, comma)) > 0)
        style = decimal_style(point, comma)
        torn = np.isfinite(point + comma) & (point != comma)
        if style is None and torn.any():
            style = self._torn_style(torn)
        return comma if style == "comma" else point

    @cached_property
    def distinct_numbers(self) -> Floats:
        numbers = self.cell_numbers[self.used()]
        return np.unique(numbers[np.isfinite(numbers)])

    def numbers(self) -> Floats:
        """By row, its value, or NaN where it is missing. Any other text is an error."""
        values = self.cell_numbers[self.codes]
        if (wrong := np.isnan(values) & ~self.missing()).any():
            text = self.text_at(wrong)
            why = "has another decimal mark than the rest of its column" if is_number(text) else "is not a number"
            raise self.error(wrong, f"{text[:40]!r} {why}")
        return values

    def _check_one_unit(self, units: Sequence[str], is_amount: Bools) -> None:
        """A bare number may share a column's currency, but 5 among percentages may be 5% or 500%."""
        if not any(units):
            return
        firsts: dict[str, int] = {}
        for code in self.used(is_amount[self.codes]).tolist():
            firsts.setdefault(units[code], code)
        codes = [code for unit, code in firsts.items() if unit or "%" in firsts]
        if len(codes) > 1:
            first, second = (self.cells[code] for code in codes[:2])
            complaint = f"{second!r} and {first!r} differ in currency or unit. Convert them to one, or declare states"
            raise self.error(self.codes == codes[1], complaint)

    def _torn_style(self, torn: Bools) -> str:
        """For a column whose only marks are in cells like 1.234 or 1,234, which may be near one or a thousand."""
        point, comma, units = self.cells.amounts
        text, style, continental = self.cells.texts[int(torn.argmax())], self.origin.style, self.origin.separator == ";"
        as_decimal, as_thousands = (
            ("point", "comma") if abs(point[torn][0]) < abs(comma[torn][0]) else ("comma", "point")
        )
        is_money = any(unit not in ("", "%") for unit in units)
        # Money, and numbers that a workbook stores as such, tell by their size which reading fits them.
        is_sure = np.array([is_money or not isinstance(cell, str) for cell in self.cells]) & ~torn & (np.abs(point) > 0)
        small = np.median(np.fmin(np.abs(point), np.abs(comma))[torn])
        are_large = is_sure.any() and np.median(np.abs(point[is_sure])) > _HALFWAY * small
        if is_money and are_large:
            style = as_thousands
        elif is_money and not style and not continental and not text.lstrip("+-( ")[0].isdigit():
            style = "point"  # as in USD 1,112
        elif style == "comma" and as_decimal == "point" and not continental:
            style = None  # one stray "1,2" in a column of notes must not turn every 1.234 into a thousand
        elif not style and (as_decimal == "comma") == continental:
            style = as_decimal
        if style and not (style == as_decimal and (is_money or are_large)):
            return style
        advice = "Remove thousands separators, or write one more decimal"
        raise self.error(torn[self.codes], f"{text!r} could hold a decimal mark or a thousands separator. {advice}")
