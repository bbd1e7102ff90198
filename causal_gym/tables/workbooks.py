"""A workbook's cells as a person sees them."""

import re
import zipfile
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

import pandas as pd

UNCALCULATED = "#UNCALCULATED!"  # spelt as a spreadsheet's error, which is how it is treated
# Merged cells, or a formula that has no value. Only the slow reader shows either.
_NEEDS_CARE = re.compile(rb"mergeCell |</(?:\w+:)?f>(?!<(?:\w+:)?v>[^<])")


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Each sheet's values. pandas' own reader would blank errors such as #REF!, which a CSV file keeps."""
    import openpyxl  # type: ignore[import-untyped]  # slow to import

    with zipfile.ZipFile(path) as archive:
        careful = any(_NEEDS_CARE.search(archive.read(name)) for name in archive.namelist() if "/worksheets/" in name)
    formulas = openpyxl.load_workbook(path, keep_links=False) if careful else None
    sheets = {}
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs record a wrong size
            rows = _careful_rows(sheet, formulas[sheet.title]) if formulas else sheet.iter_rows(values_only=True)
            sheets[sheet.title] = pd.DataFrame(map(_without_blank_end, rows), dtype=object)
    return sheets


def _careful_rows(values: Any, formulas: Any) -> list[list[Any]]:
    """A cell that is merged over several rows holds for each of them."""
    rows = [[_value(cell, formulas) for cell in row] for row in values.iter_rows()]
    for merged in formulas.merged_cells.ranges:
        column, spanned = merged.min_col - 1, rows[merged.min_row - 1 : merged.max_row]
        # One that spans columns too is a title.
        if spanned and column < len(spanned[0]) and merged.min_col == merged.max_col:
            for row in spanned[1:]:
                row += [None] * (column + 1 - len(row))
                row[column] = spanned[0][column]
    return rows


def _value(cell: Any, formulas: Any) -> Any:
    # A formula that gave empty text has the type of text, and one that was never calculated has not.
    is_unset = cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")
    return UNCALCULATED if is_unset and formulas[cell.coordinate].data_type == "f" else cell.value


def _without_blank_end(row: Sequence[Any]) -> list[Any]:
    """A row that is coloured to the sheet's edge has thousands of blank cells."""
    cells = list(row)
    while cells and cells[-1] is None:
        cells.pop()
    return cells
