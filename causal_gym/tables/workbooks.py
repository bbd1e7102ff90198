"""A workbook's cells as a person sees them."""

import datetime
import io
import re
import zipfile
from pathlib import Path

import pandas as pd
from python_calamine import CalamineSheet, CalamineWorkbook, SheetTypeEnum

from causal_gym.errors import LimitError
from causal_gym.tables.marks import UNCALCULATED

MAX_CELLS = 100_000_000
_ASKS_FOR_CALCULATION = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_FORMULA = re.compile(
    rb"<(?P<prefix>(?:\w+:)?)c(?P<attributes>(?: [^>]*)?)>\s*<(?P=prefix)f\b[^>]*?(?:/>|>[^<]*</(?P=prefix)f>)\s*"
    rb"(?:<(?P=prefix)v\b[^>]*?(?:/>|>(?P<result>[^<]*)</(?P=prefix)v>)\s*)?</(?P=prefix)c>"
)
_FILLED_COLUMN = re.compile(rb' r="([A-Z]+)\d+"[^>]*(?<!/)>')
_FILLED_ROW = re.compile(rb' r="[A-Z]+(\d+)"[^>]*(?<!/)>')


def read_sheets(path: Path) -> dict[str, pd.DataFrame]:
    """Each sheet's values. calamine blanks a formula that failed or has no result, so it gets those as text."""
    copy = io.BytesIO()
    with zipfile.ZipFile(path) as archive, zipfile.ZipFile(copy, "w") as marked:
        books = [name for name in archive.namelist() if name.endswith("workbook.xml")]
        is_stale = any(_ASKS_FOR_CALCULATION.search(archive.read(name)) for name in books)
        for name in archive.namelist():
            content = archive.read(name)
            if "/worksheets/" in name and name.endswith(".xml"):
                _check_extent(path, content)
                content = re.sub(rb' t="e"(?=[^<>]*>)', b' t="str"', _with_uncalculated_marked(content, is_stale))
            marked.writestr(name, content)
    copy.seek(0)
    book = CalamineWorkbook.from_filelike(copy)
    names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    return {name: pd.DataFrame(_rows(book.get_sheet_by_name(name)), dtype=object) for name in names}


def _check_extent(path: Path, sheet: bytes) -> None:
    """calamine reserves the whole rectangle of cells, and ends the process if it cannot."""
    columns = set(_FILLED_COLUMN.findall(sheet))
    width = max((sum((letter - 64) * 26**i for i, letter in enumerate(each[::-1])) for each in columns), default=0)
    if width * max(map(int, _FILLED_ROW.findall(sheet)), default=0) > MAX_CELLS:
        raise LimitError(f"{path}: a sheet spans more than the limit of {MAX_CELLS:,} cells. Look for a stray one")


def _with_uncalculated_marked(sheet: bytes, is_stale: bool) -> bytes:
    """A program that cannot calculate stores no result, or else stores 0 for all and calls the workbook stale."""

    def column(cell: re.Match[bytes]) -> bytes:
        return b"".join(re.findall(rb' r="([A-Z]+)', cell["attributes"]))

    def marked(cell: re.Match[bytes]) -> bytes:
        is_placeholder = is_stale and cell["result"] == b"0" and column(cell) not in calculated
        # A formula that gave empty text has the type of text.
        if not is_placeholder and (cell["result"] or b't="str"' in cell["attributes"]):
            return cell[0]
        place = b"".join(re.findall(rb' r="\w+"', cell["attributes"]))
        return b'<c%s t="str"><v>%s</v></c>' % (place, UNCALCULATED.encode())

    if not re.search(rb"</(?:\w+:)?f>", sheet):
        return sheet
    calculated = {column(cell) for cell in _FORMULA.finditer(sheet) if cell["result"] not in (None, b"", b"0")}
    return _FORMULA.sub(marked, sheet)


def _rows(sheet: CalamineSheet) -> list[list[object]]:
    """A cell that is merged over several rows holds for each of them. One that spans columns too is a title."""
    rows = [list(map(_value, row)) for row in sheet.to_python(skip_empty_area=False)]
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            if left == right < len(row):
                row[left] = rows[top][left]
    return rows


def _value(cell: object) -> object:
    """A date has its midnight, as in a data frame and in the states that stored benchmarks name."""
    if type(cell) is datetime.date:
        return datetime.datetime.combine(cell, datetime.time())
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell
