"""What each row of a log set, from a column `do` that names those variables."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from causal_gym._common import Bools, Ints
from causal_gym.errors import unknown
from causal_gym.tables.column import Column
from causal_gym.tables.marks import is_spreadsheet_error, missing_cells
from causal_gym.tables.states import find_state, number_of
from causal_gym.tables.table import Table
from causal_gym.tables.words import fold, loose

DO = "do"
NO_DO = f"the column {DO} is missing. It names the variables set in each row, as in A+B"
ROW_NAMES = re.compile(r"|rownames|unnamed: 0")


class Regimes(NamedTuple):
    """What each row set: a position in `targets`, which holds sets of variables."""

    targets: list[tuple[str, ...]]
    codes: Ints

    def rows_that_set(self, name: str) -> Bools:
        return np.array([name in targets for targets in self.targets], bool)[self.codes]

    def take(self, rows: Bools | Ints) -> "Regimes":
        return Regimes(self.targets, self.codes[rows])

    def groups(self) -> Iterator[tuple[tuple[str, ...], Ints]]:
        """Each set that has rows, with their positions."""
        ends = np.bincount(self.codes, minlength=len(self.targets)).cumsum()
        for targets, rows in zip(self.targets, np.split(np.argsort(self.codes, kind="stable"), ends[:-1])):
            if len(rows):
                yield targets, rows


def check_no_variable_is(table: Table, variables: Sequence[str], do_column: str) -> None:
    if fold(do_column) in map(fold, variables):
        raise table.origin.header_error(
            f"a variable cannot be called {do_column!r}: that column names what was set. "
            f"If every row set that variable, give --do {do_column}"
        )


def read_regimes(
    table: Table, column: Column, variables: Sequence[str], reward: str | None = None
) -> tuple[Regimes, dict[int, str]]:
    """No row may set `reward`.

    A column that is not called `do` may hold column numbers, or 0 for none. The variable of each is returned too.
    """
    texts = column.cells.texts
    # A failed formula does not say that nothing was set.
    spared = {fold(text) for text in (*variables, *filter(is_spreadsheet_error, texts))}
    blank = [is_missing and fold(text) not in spared for text, is_missing in zip(texts, missing_cells(texts))]
    spelling = {form(name): name for form in (loose, fold, str) for name in variables}
    sets: dict[tuple[str, ...], int] = {}
    numbered: dict[int, str] = {}
    codes = np.zeros(len(texts), np.int64)
    for code in column.used().tolist():
        text, names = "" if blank[code] else texts[code], set()
        for part in filter(None, map(str.strip, [text] if fold(text) in spelling else text.split("+"))):
            name = spelling.get(part) or spelling.get(fold(part)) or spelling.get(loose(part))
            if name is None and (position := find_state(part, variables)) is not None:
                name = variables[position]  # pandas turns the name 2 into 2.0 in a column with blanks
            if name is None and column.name != DO and (number := number_of(part)).is_integer():
                if number == 0:
                    continue
                name = numbered[int(number)] = _numbered(table, int(number), variables, column, column.codes == code)
            if name is None or name == reward:
                complaint = f"{unknown('variable', part, variables)}. List the variables that were set, as in A+B"
                raise column.error(column.codes == code, f"the reward {reward} cannot be set" if name else complaint)
            names.add(name)
        codes[code] = sets.setdefault(tuple(name for name in variables if name in names), len(sets))
    return Regimes(list(sets), codes[column.codes]), numbered


def _numbered(table: Table, number: int, variables: Sequence[str], column: Column, rows: Bools) -> str:
    """Columns count from 1, without those of row names, which R and pandas write first."""
    titled = [position for position, title in enumerate(table.header) if not ROW_NAMES.fullmatch(fold(title))]
    if not 1 <= number <= len(titled):
        raise column.error(rows, f"there is no column {number}: the log has {len(titled)}")
    for name in variables:
        if titled[number - 1] in table.positions(name):
            return name
    title = table.header[titled[number - 1]]
    raise column.error(rows, f"it set column {number}, {title}, which the graph lacks. Add it there")
