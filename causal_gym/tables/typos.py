"""Names and labels that are others with a slip of the hand."""

import collections
import re
from collections.abc import Iterator

import numpy as np

from causal_gym._common import Bools
from causal_gym.tables.column import Column
from causal_gym.tables.words import fold

_RARE_ROWS, _RARE_SHARE, _COMMONER = 2, 0.01, 3
_MAX_CELLS, _MAX_LABELS = 600, 100  # a column with more is refused later, for having too many states
_LEAST_LETTERS = 4  # shorter words, such as II and III or PKA and PKC, are often a letter apart on purpose
_LEFTOVERS = re.compile(r"</?[a-z]+>|&nbsp;|\x1b\[[\d;]*m|(?<=\w)[.,;]$")


def misspelt_rows(column: Column) -> Iterator[tuple[Bools, str]]:
    """The rows of each rare label that is one slip away from a common one, and a warning about them."""
    if column.categorical or len(column.cells) > _MAX_CELLS:
        return
    labels, is_word = list(map(fold, column.cells.texts)), np.isnan(column.cell_numbers) & ~column.gaps
    counts = collections.Counter[str]()
    for code, rows in enumerate(np.bincount(column.codes, minlength=len(labels)).tolist()):
        if is_word[code]:
            counts[labels[code]] += rows
    if len(counts) > _MAX_LABELS:
        return
    for label, rows in counts.items():
        near = {other: many for other, many in counts.items() if rows and other != label and is_typo(label, other)}
        meant = [
            other for other in near if rows <= min(near[other] / _COMMONER, max(_RARE_ROWS, _RARE_SHARE * near[other]))
        ]
        # One that is a slip from several others is more likely the next of a series.
        if meant and sum(many > _RARE_ROWS for many in near.values()) <= 1:
            here = np.array([each == label for each in labels])[column.codes]
            complaint = (
                f"{column.text_at(here)!r} looks like a misspelling of {column.cells.texts[labels.index(meant[0])]!r}, "
                f"and is left out. Correct it, or declare the states in the graph: '{column.name}: ..., ...'"
            )
            yield here, str(column.error(here, complaint))


def is_typo(text: str, meant: str) -> bool:
    """They differ only in spaces, punctuation or markup, or by one slip within a word, past its first letter."""
    if text != meant and _LEFTOVERS.sub("", text).strip() == meant:
        return True
    words, known = (re.findall(r"[^\W_]+", fold(each)) for each in (text, meant))
    if re.search(r"\d", text + meant) and re.findall(r"\d+", text) != re.findall(r"\d+", meant):
        return False
    if "".join(words) == "".join(known):
        return len("".join(words)) >= _LEAST_LETTERS - 1 and not re.search(r"[-+<>=]( |$|\d)", text + " " + meant)
    different = [pair for pair in zip(words, known) if pair[0] != pair[1]]
    return len(words) == len(known) and len(different) == 1 and _is_one_slip(*different[0])


def _is_one_slip(first: str, second: str) -> bool:
    """A letter added, dropped or changed, or two swapped."""
    short, long = sorted((first, second), key=len)
    place = next((i for i, (a, b) in enumerate(zip(short, long)) if a != b), len(short))
    if place == 0:
        return False
    is_swap = short[place : place + 2] == long[place : place + 2][::-1] and short[place + 2 :] == long[place + 2 :]
    is_edit = long[place + 1 :] == short[place + (len(short) == len(long)) :]
    return is_swap or (is_edit and len(long) >= _LEAST_LETTERS)
