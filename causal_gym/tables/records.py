"""The first records of a text table. A quoted cell may hold line breaks, so a record may span lines."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple


class Record(NamedTuple):
    """`row` is the number that a spreadsheet shows, and `line` counts the lines of text above it.

    A `torn` record has a quote without a partner, in or below a record whose quote never closed.
    """

    row: int
    line: int
    separator: str
    cells: list[str]
    torn: bool


def records(lines: Sequence[str], separator: str) -> Iterator[Record]:
    """A line whose quotes do not close properly stands alone, so that a title cannot swallow the header."""
    padding = re.compile(f'" +(?={separator}|$)')  # people type it, and the strict reader refuses it
    line, row, unclosed = 0, 1, False
    while line < len(lines):
        rest = (padding.sub('"', lines[position]) for position in range(line, len(lines)))
        reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            cells, length = next(reader), reader.line_num
        except csv.Error:
            cells, length = next(csv.reader([lines[line]], delimiter=separator, skipinitialspace=True)), 1
            unclosed |= lines[line].count('"') % 2 == 1
        quotes = "".join(lines[line : line + length]).count('"')
        yield Record(row, line, separator, cells, torn=unclosed and quotes % 2 == 1)
        line, row = line + length, row + 1
