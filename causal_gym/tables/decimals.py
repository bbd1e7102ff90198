"""Numbers as people write them: with a decimal point or comma, thousands separators, and a currency or percent sign."""

import re
from collections.abc import Sequence

import numpy as np

from causal_gym._common import Floats
from causal_gym.tables.words import narrow

_NUMBER = (
    r"[+-]?(?:\d+|[1-9]\d{{0,2}}(?:[{group}'\u2019 \u00a0\u202f]\d{{3}})+{lakhs}|(?={point}\d))"
    r"(?:{point}\d*)?(?:[eE][+-]?\d+)?"
)
_WITH_POINT = re.compile(_NUMBER.format(point=r"\.", group=",", lakhs=r"|[1-9]\d?(?:,\d\d)+,\d{3}"), re.ASCII)
_WITH_COMMA = re.compile(_NUMBER.format(point=",", group=".", lakhs=""), re.ASCII)
_ONLY_WITH_POINT = re.compile(r"-?\d++\.(?:\d{4,}+|\d\d?)", re.ASCII)  # most measurements, so it is tried first
_GROUPING = "'\u2019 \u00a0\u202f"
_UNIT = (
    r"%|[A-Z]{0,3}[$£¥\u20a0-\u20c0\u0e3f\uffe1\uffe5元円]|kr\.?|zł|Kč|Ft|Rs\.?|"
    r"USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|NZD|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|ZAR|KRW|SGD|HKD|RUB|TRY"
)
_AMOUNT = re.compile(
    rf"(?P<lead>[-+(]?)\s*(?P<before>{_UNIT})?\s*(?P<inner>[-+(]?)\s*"
    rf"(?P<digits>[.,]?\d(?:[\d.,'\u2019\s]*\d)?|-)\s*(?P<close>\)?)\s*(?P<after>{_UNIT})?\s*(?P<end>\)?)"
)
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")


def without_unit(cell: object) -> tuple[object, str]:
    """An amount as a bare number, and its currency or %. So ($5) gives -5, and 5% gives 5e-2. Other cells stay."""
    if not isinstance(cell, str) or len(cell) > 50:
        return cell, ""
    if not (match := _AMOUNT.fullmatch(narrow(cell).strip().replace("\u2212", "-"))):
        return cell, ""
    lead, before, inner, digits, close, after, end = match.groups("")
    sign, unit = {"": "", "+": "", "-": "-", "()": "-"}.get(lead + inner + close + end), before + after
    if sign is None or (before and after) or not (unit or (lead + inner == "(" and digits != "-")):
        return cell, ""
    if digits == "-":  # the accounting format's zero
        return (cell, "") if unit == "%" else ("0", unit)
    if before in ("$", "£", "¥", "₹") and _THOUSANDS.fullmatch(digits):
        digits = digits.replace(",", "")
    return f"{sign}{digits}e-2" if unit == "%" else sign + digits, unit


def is_number(cell: object) -> bool:
    """Under either decimal mark."""
    return bool(np.isfinite(readings([without_unit(cell)[0]])).any())


def readings(cells: Sequence[object]) -> tuple[Floats, Floats]:
    """Each cell's value with a decimal point and with a decimal comma: NaN where it has none."""
    drop_commas = str.maketrans("", "", "," + _GROUPING)
    comma_to_point = str.maketrans(",", ".", "." + _GROUPING)
    point, comma = np.full((2, len(cells)), np.nan)
    for position, cell in enumerate(cells):
        if isinstance(cell, str) and _ONLY_WITH_POINT.fullmatch(cell):
            point[position] = float(cell)
            continue
        if isinstance(cell, int | float):
            point[position] = comma[position] = cell
            continue
        text = narrow(str(cell)).strip().replace("\u2212", "-")
        if _WITH_POINT.fullmatch(text):
            point[position] = float(text.translate(drop_commas))
        if _WITH_COMMA.fullmatch(text):
            comma[position] = float(text.translate(comma_to_point))
    return np.where(np.isinf(point), np.nan, point), np.where(np.isinf(comma), np.nan, comma)


def decimal_style(point: Floats, comma: Floats) -> str | None:
    """The decimal mark under which more cells are numbers, if there is one."""
    lead = int(np.isfinite(point).sum() - np.isfinite(comma).sum())
    if lead == 0 and (np.isfinite(point) == np.isfinite(comma)).all():
        return None
    return "point" if lead >= 0 else "comma"
