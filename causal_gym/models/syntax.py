"""Reading an equation as a tree. Each kind of model walks that tree itself, so no equation is ever run as Python."""

import ast
import keyword
import re
import warnings
from collections.abc import Collection

from causal_gym.errors import LimitError, ModelError, unknown

MAX_LENGTH = 2000
MAX_DEPTH = 100


def parse_equation(
    equation: str, known: Collection[str], functions: Collection[str], allowed: str
) -> tuple[ast.expr, tuple[str, ...]]:
    """Its tree, and the `known` names in it. `allowed` says in words what an equation may hold.

    In the tree those names are v0, v1, ..., so that they may hold spaces or be Python keywords in backticks.
    """
    if len(equation) > MAX_LENGTH:
        raise LimitError(f"the equation is longer than the limit of {MAX_LENGTH:,} characters")
    spaced = sorted((name for name in known if " " in name and name in equation), key=len, reverse=True)
    pattern = "|".join([r"`[^`]*`", *(rf"(?<!\w){re.escape(name)}(?!\w)" for name in spaced), r"\b[^\W\d]\w*"])
    inputs: dict[str, str] = {}

    def rename(match: re.Match[str]) -> str:
        word, name = match[0], match[0].strip("`")
        is_call = equation[match.end() :].lstrip().startswith("(")
        if word in ("and", "or", "not", "if", "else") or (is_call and word in functions):
            return word
        if name in known:
            return f" {inputs.setdefault(name, f'v{len(inputs)}')} "
        if is_call or keyword.iskeyword(word):
            raise ModelError(f"{word!r} is not allowed in an equation; use {allowed}")
        if re.match(r"\s*=(?!=)", equation[match.end() :]):
            raise ModelError(f"write a function's numbers in order, with no name such as {word}=")
        raise ModelError(unknown("name", name, known))

    if stray := re.search(r"""[#'"\\]""", re.sub(pattern, "", equation)):
        raise ModelError(f"{stray[0]!r} is not allowed in an equation; use {allowed}")
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(" ".join(re.sub(pattern, rename, equation).split()), mode="eval").body, tuple(inputs)
    except ModelError:
        raise
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise ModelError(f"cannot read the equation {equation[:80]!r}; use {allowed}") from None
