"""Whether one name is another with a slip of the hand."""

import re

from causal_gym.tables.table import fold

_LEAST_LETTERS = 4  # shorter words, such as II and III or PKA and PKC, are often a letter apart on purpose
_LEFTOVERS = re.compile(r"</?[a-z]+>|&nbsp;|\x1b\[[\d;]*m|(?<=\w)[.,;]$")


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
