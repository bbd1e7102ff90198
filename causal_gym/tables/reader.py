"""Finding the table in a text file, which may be gzipped, or in an xlsx file."""

import csv
import gzip
import io
import itertools
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from causal_gym._common import FilePath
from causal_gym.errors import DataError, LimitError, UsageError
from causal_gym.tables.asides import Declared, without_asides
from causal_gym.tables.records import Record, records
from causal_gym.tables.table import Table, make_table
from causal_gym.tables.words import loose
from causal_gym.tables.workbooks import read_sheets

TableSource: TypeAlias = FilePath | pd.DataFrame

MAX_BYTES = 500_000_000
MAX_COLUMNS = 2000
_HEADER_SEARCH_ROWS = 50
_HEADER_SEARCH_CHARACTERS = 2_000_000
_SAMPLE_ROWS = 2000
_SEPARATORS = ",;\t"
_SPARE_COLUMNS = 4  # room for stray separators at the ends of rows


def read_table(source: TableSource, expected: Collection[str], declared: Declared | None = None) -> Table:
    """The data in a file or a data frame, whose columns may have `declared` states.

    The header is the early row that holds the most `expected` names. The caller must pass on the table's `notes`.
    """
    return without_asides(_whole_table(source, expected), expected, declared or {})


def warn_of_notes(table: Table, stacklevel: int) -> None:
    """For a caller with no answer to put them in."""
    for note in table.notes:
        warnings.warn(f"{table.name}: {note}", stacklevel=stacklevel + 1)


def _whole_table(source: TableSource, expected: Collection[str]) -> Table:
    if isinstance(source, pd.DataFrame):
        return make_table("the data frame", list(map(str, source.columns)), source)
    if not isinstance(source, str | os.PathLike):
        raise UsageError(f"a table must be a path or a pandas data frame, not {type(source).__name__}")
    path = Path(source)
    try:
        _check_size(path, path.stat().st_size)
        if path.suffix.lower() in (".xls", ".ods", ".numbers"):
            raise DataError(f"{path}: this format is not supported; save it as xlsx or CSV")
        return (_read_workbook if path.suffix.lower() in (".xlsx", ".xlsm") else _read_text)(path, expected)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None
    except UnicodeError:
        raise DataError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or as xlsx") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise LimitError(f"{path} holds more than the limit of {MAX_BYTES // 10**6} MB")


def _matches(cells: Sequence[str], expected: Collection[str]) -> tuple[int, bool]:
    return len(set(map(loose, cells)) & set(map(loose, expected))), any(cell.strip() for cell in cells)


def _read_text(path: Path, expected: Collection[str]) -> Table:
    is_packed = path.suffix.lower() == ".gz"
    if is_packed:
        with gzip.open(path) as packed:
            _check_size(path, packed.seek(MAX_BYTES + 1))
    with io.TextIOWrapper(gzip.open(path) if is_packed else open(path, "rb"), encoding="utf-8-sig") as file:
        start = file.read(_HEADER_SEARCH_CHARACTERS)
        if "\0" in start:
            raise DataError(f"{path} is not UTF-8 text: save it as 'CSV UTF-8' or as xlsx")
        if not start.strip(f"{_SEPARATORS} \n"):
            return make_table(str(path), [], pd.DataFrame())
        lines = io.StringIO(start).readlines()
        header = _find_header(path, lines, expected)
        # R's write.table quotes its header, and writes a quote within a cell as \".
        escape = "\\" if header.separator in " \t" and lines[header.line].startswith('"') and '\\"' in start else None
        if escape:
            lines = [line.replace('\\"', '""') for line in lines]

        def read(dtype: str | dict[int, str], rows: int | None = None) -> pd.DataFrame:
            file.seek(0)
            for _ in range(header.line):
                file.readline()
            names = range(len(header.cells) + _SPARE_COLUMNS)
            settings = {"na_filter": False, "skip_blank_lines": False, "skipinitialspace": True, "escapechar": escape}
            return pd.read_csv(file, sep=header.separator, names=names, dtype=dtype, nrows=rows, **settings)

        try:
            # As categories, a million repeated cells take a byte each. But pandas sorts them, which is slow for many.
            kinds = read("object", _SAMPLE_ROWS).nunique()
            cells = read({name: "category" if count < _SAMPLE_ROWS / 4 else "object" for name, count in kinds.items()})
        except pd.errors.ParserError as error:
            raise _parser_error(path, str(error), header.row) from None
    cells.index += header.row
    has_row_names = _has_row_names(header, lines, cells.iloc[1:], expected)
    titles = ["", *header.cells] if has_row_names else header.cells
    table = make_table(str(path), titles, cells.iloc[1:], header_row=header.row, separator=header.separator)
    if has_row_names and not lines[header.line].startswith('"'):
        table.notes.append("left out: the first cell of each row, as its name, since the header is one cell short")
    return table


def _has_row_names(header: Record, lines: Sequence[str], cells: pd.DataFrame, expected: Collection[str]) -> bool:
    """R's write.table starts each row with a name of its own, and gives that column no heading."""
    width = len(header.cells)
    if not (cells[width] != "").any():
        return False
    below = itertools.islice(records(lines[header.line :], header.separator), 1, _HEADER_SEARCH_ROWS)
    rows = [row for row in below if any(row.cells[1:])]
    if any(len(row.cells) != width + 1 for row in rows) or not cells[0][cells[0] != ""].is_unique:
        return False
    # A decimal comma without quotes also adds a cell, which is then all digits.
    is_quoted = all(lines[header.line + row.line].startswith('"') for row in rows)
    is_counted = all(row.cells[0].isdecimal() for row in rows) and _matches(header.cells[:1], expected)[0]
    may_be_split = all(re.search(r"(^|,)-?\d+,\d+(,|$)", ",".join(row.cells[1:])) for row in rows)
    return (
        header.separator != "," or not may_be_split or bool(is_counted or (is_quoted and rows[0].cells[0].isdecimal()))
    )


def _find_header(path: Path, lines: Sequence[str], expected: Collection[str]) -> Record:
    def first_records(separators: str) -> list[Record]:
        return [each for mark in separators for each in itertools.islice(records(lines, mark), _HEADER_SEARCH_ROWS)]

    def spaced_fit(record: Record) -> tuple[int, int]:
        return _matches(record.cells, expected)[0], -len(list(filter(None, record.cells)))

    try:
        header = max(first_records(_SEPARATORS), key=lambda record: (_matches(record.cells, expected), -record.line))
        # A title also has spaces between words, so they separate cells only where nothing else does.
        if not _matches(header.cells, expected)[0]:
            spaced = max(first_records(" "), key=spaced_fit)
            header = spaced if spaced_fit(spaced)[0] > 1 else header
    except csv.Error as error:
        raise DataError(f"{path} is not a table: {error}") from None
    if header.torn:
        raise DataError(f"{path}, row {header.row}: look for an unclosed quote in the header or above it")
    if len(header.cells) > MAX_COLUMNS:
        raise LimitError(f"{path} has more than the limit of {MAX_COLUMNS:,} columns")
    return header


def _parser_error(path: Path, message: str, header_row: int) -> DataError:
    """pandas counts records from the header: from 1 in one message, and from 0 in the other."""
    if long := re.search(r"in line (\d+), saw", message):
        return DataError(f"{path}, row {header_row + int(long[1]) - 1}: it has more cells than the header")
    if unclosed := re.search(r"starting at row (\d+)", message):
        return DataError(f"{path}, row {header_row + int(unclosed[1])}: it has an unclosed quote")
    return DataError(f"{path} is not a table: {message.strip()}. Look for an unclosed quote")


def _read_workbook(path: Path, expected: Collection[str]) -> Table:
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        sheets = read_sheets(path)
    except (LimitError, OSError):
        raise
    except Exception as error:  # the readers raise a dozen kinds for a damaged file
        raise DataError(f"{path} is not a readable xlsx workbook: {error}") from None
    options = [
        (name, number, list(map(str, row)))
        for name, sheet in sheets.items()
        for number, row in enumerate(sheet.head(_HEADER_SEARCH_ROWS).to_numpy())
    ]
    if not options:
        return make_table(str(path), [], pd.DataFrame())
    name, number, header = max(options, key=lambda option: _matches(option[2], expected))
    rivals = {other for other, _, cells in options if _matches(cells, expected) == _matches(header, expected)}
    if len(rivals) > 1 and _matches(header, expected)[0]:
        raise DataError(f"{path}: the sheets {' and '.join(sorted(rivals))} both hold such a table; keep one")
    # A heading that is merged over several rows stands in each of them.
    repeats = [later for sheet, later, cells in options if sheet == name and later > number and cells == header]
    while number + 1 in repeats:
        number += 1
    cells = sheets[name].iloc[number + 1 :]
    return make_table(str(path), header, cells.set_axis(cells.index + 1), header_row=number + 1)
