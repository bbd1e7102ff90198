"""The marks that stand for a missing value. What some of them mean depends on the rest of their column."""

import re
from collections.abc import Sequence

import numpy as np

from causal_gym._common import Bools
from causal_gym.tables.decimals import is_number

UNCALCULATED = "#UNCALCULATED!"  # spelt as a spreadsheet's error, which is how it is treated
NO_DOSE = ("none", "nil")  # missing among measurements, but a label among states
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2015\u2212"
_ANYWHERE = re.compile(rf"|n/?a|nan|null|<na>|\?|#n/[abd]|#nv|[(\[<](?:null|blank|empty)[)\]>]|[{_DASHES}.\u2026]+")
# Those of Stata and SAS, MySQL, Minitab, Python and Julia, and of people. Among words they may be labels.
_AMONG_NUMBERS = re.compile(r"\.[a-z_]|\\n|\*|none|nil|missing|undefined|-nan|n\.[ad]\.?")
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
    return bool(_ANYWHERE.fullmatch(word) or _AMONG_NUMBERS.fullmatch(word)) or is_spreadsheet_error(cell)


def missing_cells(cells: Sequence[object]) -> Bools:
    """Which of a column's distinct cells are missing values."""
    words = [str(cell).strip().casefold() for cell in cells]
    marks = set(filter(_ANYWHERE.fullmatch, words))
    if any("+" in word and not word.strip(_DASHES + "+") for word in words):  # the levels of a factorial design
        marks = {mark for mark in marks if not mark or mark.strip(_DASHES)}
    doubtful = set(filter(_AMONG_NUMBERS.fullmatch, words))
    if doubtful and {is_number(cell) for cell in cells[:2000] if not is_mark(cell)} == {True}:
        marks |= doubtful
    return np.array([word in marks or is_spreadsheet_error(cell) for word, cell in zip(words, cells)], bool)
