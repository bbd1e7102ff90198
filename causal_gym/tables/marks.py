"""The marks that stand for a missing value. What some of them mean depends on the rest of their column."""

import re
from collections.abc import Sequence

import numpy as np

from causal_gym._common import Bools
from causal_gym.tables.decimals import is_number

UNCALCULATED = "#UNCALCULATED!"  # spelt as a spreadsheet's error, which is how it is treated
_ANYWHERE = frozenset({"", "na", "n/a", "nan", "null", "<na>", ".", "?", "-", "#n/a", "#n/b", "#n/d", "#nv"})
# Those of Stata and SAS, MySQL, Minitab, Python and Julia, and of people. Among words they may be labels.
_AMONG_NUMBERS = re.compile(
    r"\.[a-z_]|\\n|\*|none|nil|missing|undefined|-nan|[(\[<](?:null|blank)[)\]>]|n\.[ad]\.?|[-.\u2010-\u2015\u2026\u2212]+"
)
_SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[^\W\d][\w/]*[!?]|#(?:ERROR|GETTING_DATA)|Err:5\d\d")


def is_spreadsheet_error(cell: object) -> bool:
    """Whether a formula failed: #DIV/0!, #REF!, #NAME? and their like, in any language."""
    if not (isinstance(cell, str) and ("#" in cell or ":" in cell)):
        return False
    text = cell.strip()
    return bool(_SPREADSHEET_ERROR.fullmatch(text)) and (text.isupper() or text.startswith("Err:"))


def is_mark(cell: object) -> bool:
    """Whether the cell would be missing among numbers."""
    word = str(cell).strip().casefold()
    return word in _ANYWHERE or bool(_AMONG_NUMBERS.fullmatch(word)) or is_spreadsheet_error(cell)


def missing_cells(cells: Sequence[object]) -> Bools:
    """Which of a column's distinct cells are missing values."""
    words = [str(cell).strip().casefold() for cell in cells]
    marks = _ANYWHERE - {"-"} if {"+", "++"}.intersection(words) else _ANYWHERE
    doubtful = set(filter(_AMONG_NUMBERS.fullmatch, words)) - _ANYWHERE
    if doubtful and {is_number(cell) for cell in cells[:2000] if not is_mark(cell)} == {True}:
        marks |= doubtful
    return np.array([word in marks or is_spreadsheet_error(cell) for word, cell in zip(words, cells)], bool)
