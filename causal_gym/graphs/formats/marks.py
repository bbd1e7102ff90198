"""The one vocabulary of marks: what an attribute of a variable or an edge means, whichever form it comes in.

A mark is read in any letter case. `_ROLES` has the synonyms, and `_ANSWERS` the ways to say yes and no. Another tool's
key with a value such as `latent` hides a variable too, unless it is a key for text or looks other than `class` and
`group`. Layout, text, coefficients and any other key with a number other than 0 or 1 are ignored.

An edge points as Graphviz draws it. One with no arrowhead or with a circle is refused, as is `directed=false` unless
another mark gives the direction. A broken line is ignored on `<->`, on a latent variable and on the edges out of one,
and is refused elsewhere.

Our text and dagitty's refuse what dagitty would read otherwise: `hidden`, `unmeasured`, `observed=no`, `latent=false`,
`states`, `type`, `directed`, `bidirected`, a `dir` that contradicts the arrow, and any unknown mark. The other forms
ignore an unknown mark, unless it has no value or looks like a slip.
"""

import difflib
import functools
import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from causal_gym.errors import GraphError
from causal_gym.graphs.formats.tokens import QUOTES, Attribute

Marks: TypeAlias = dict[str, Attribute]  # by key, so that a later one replaces an earlier one
Role: TypeAlias = Literal["latent", "adjusted", "selected", "exposure", "outcome"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("latent", "l", "unobserved", "u", "hidden", "unmeasured", "observed", "measured"), "latent"),
    **dict.fromkeys(("adjusted", "a"), "adjusted"),
    **dict.fromkeys(("selected", "s"), "selected"),
    **dict.fromkeys(("exposure", "e", "source", "treatment"), "exposure"),
    **dict.fromkeys(("outcome", "o", "target", "reward"), "outcome"),
}
_OPPOSITES = ("observed", "measured")  # these give their role by saying no
_UNKNOWN_TO_DAGITTY = ("hidden", "unmeasured", *_OPPOSITES)
_WEIGHTY = [key for key, role in _ROLES.items() if len(key) > 1 and role not in ("exposure", "outcome")]
_KEYS = {*_ROLES, "bidirected", "directed", "dir", "arrowhead", "arrowtail", "style", "label", "name", "states"}
_HIDDEN = frozenset({"latent", "unobserved", "hidden", "unmeasured"})
_ANSWERS = {None: True, "yes": True, "true": True, "1": True, "no": False, "false": False, "0": False}

# Graphviz's layout and looks, free text, and the coefficients of a simulation.
_HARMLESS = re.compile(
    r"""\w*(color|label|tooltip|url|href) | (font|label|rank)\w* | (x|head_|tail_)?lp | (head|tail)(port|clip)
    | pos | bb | pin | shape | size | width | height | fixedsize | margin | pad | peripheries | sides | regular
    | penwidth | arrowsize | arrowtail | len | minlen | constraint | decorate | group | class | id | image
    | splines | overlap | layout | nodesep | sep | ratio | dpi | center | compound | concentrate | newrank
    | ordering | orientation | rotate | outputorder | charset | colorscheme | colour | x | y | style
    | title | name | comment | note | description | units?
    | beta | eps | weight | coef | coefficient | effect | strength | sign | mean | sd | var | variance | cost""",
    re.VERBOSE,
)


def marks_of(attributes: Iterable[Attribute]) -> Marks:
    """Those that mean something. Other tools have attributes of their own, so only a likely slip is refused."""
    marks = {}
    for attribute in attributes:
        key, value = _folded(attribute)
        if key in _KEYS:
            marks[key] = attribute
        elif value in _ANSWERS and not _is_harmless(attribute) and (value is None or _is_misspelled(key)):
            raise GraphError(f"{attribute} is not understood: write a mark such as [latent], or leave it out")
        elif key in ("class", "group") or not _HARMLESS.fullmatch(key):  # its value may be a mark: see `_kinds`
            marks[key] = attribute
    return marks


def roles(marks: Marks) -> set[Role]:
    held = {_ROLES[key] for key in marks if key in _ROLES and _answer(marks[key]) is (key not in _OPPOSITES)}
    return held | {"latent"} if _kinds(marks) & _HIDDEN else held


def hiding(marks: Marks) -> Attribute | None:
    """A variable's mark of being latent, on an edge. There a=1 or observed=12 is only a number."""
    for key, mark in marks.items():
        is_mark = mark.value is None or (len(key) > 1 and _folded(mark)[1] in (*_ANSWERS, *_HIDDEN))
        if is_mark and "latent" in roles({key: mark}):
            return mark
    return None


def dashes(marks: Marks) -> Attribute | None:
    """Drawings use broken lines for what is unobserved, so they are harmless only where a mark says so too."""
    return marks["style"] if re.search("dashed|dotted|invis", _value(marks, "style", "")) else None


def drawn_arrow(marks: Marks) -> str:
    """`->`, `<-` or `<->`, as Graphviz would draw the edge."""
    is_bidirected = ("bidirected" in marks and _answer(marks["bidirected"])) or "bidirected" in _kinds(marks)
    is_undirected = "directed" in marks and _answer(marks["directed"]) is False
    direction = "both" if is_bidirected else _value(marks, "dir", "none" if is_undirected else "forward")
    tail = _value(marks, "arrowtail", "normal") if direction in ("both", "back") else "none"
    head = _value(marks, "arrowhead", "normal") if direction in ("both", "forward") else "none"
    if tail == head == "none" or "dot" in f"{tail} {head}":
        raise GraphError("its direction is unknown: point it one way, or give it dir=both for a hidden cause")
    return "->" if tail == "none" else "<-" if head == "none" else "<->"


def check_variable(attributes: Iterable[Attribute]) -> None:
    """Our text and dagitty's take only what is known to be harmless, or what dagitty reads as we do."""
    for attribute in attributes:
        key, value = _folded(attribute)
        if key in _ROLES and key not in _UNKNOWN_TO_DAGITTY:
            # dagitty sets the mark whatever its value, which is the opposite of what latent=false says.
            if not _ANSWERS.get(value):
                raise GraphError(f"{attribute} is ambiguous: write [{_ROLES[key]}], or leave the mark out")
        elif not (_is_harmless(attribute) or (key in _OPPOSITES and _ANSWERS.get(value))):
            raise GraphError(
                f"{attribute} is not understood: write [latent] if the variable is unobserved, or leave the mark out"
            )


def check_edge(attributes: Iterable[Attribute], arrow: str) -> None:
    """Where the arrow itself gives the direction, no mark may give another."""
    for attribute in attributes:
        key, value = _folded(attribute)
        if key in ("dir", "arrowhead"):
            if key == "dir":
                agrees = value == ("both" if arrow == "<->" else "forward")
            else:
                agrees = value not in ("none", "dot", "odot")
            if not agrees:
                raise GraphError(f"{attribute} changes the edge's direction: write it with ->, <- or <-> alone")
        elif key in _ROLES:
            raise GraphError(
                f"{attribute} would mark the edge, not a variable: "
                "give the variable a statement of its own, as in 'U [latent]'"
            )
        elif not _is_harmless(attribute):
            raise GraphError(f"{attribute} on an edge is not understood: leave it out, or make it a label")


def check_settings(attributes: Iterable[Attribute], *, is_dot: bool) -> None:
    """Settings of the whole graph may only change its looks."""
    for attribute in attributes:
        key = _folded(attribute)[0]
        if key in ("dir", "arrowhead") and not is_dot:
            check_edge([attribute], "->")
        elif key in _WEIGHTY or (not is_dot and (dashes({key: attribute}) or not _is_harmless(attribute))):
            raise GraphError(
                f"{attribute} is not understood as a setting for the whole graph: "
                "mark each variable, as in 'U [latent]', or leave it out"
            )


def is_meaningful(word: str) -> bool:
    """Whether it is a mark in full, which a state's name is unlikely to hold."""
    return len(word) > 1 and word.lower() in _ROLES


def is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?", text))


@functools.lru_cache  # the same few keys come on every edge
def _is_misspelled(key: str) -> bool:
    return bool(difflib.get_close_matches(key, [*_WEIGHTY, "bidirected"], cutoff=0.8))


def _folded(attribute: Attribute) -> tuple[str, str | None]:
    return attribute.key.strip().lower(), attribute.value and attribute.value.strip().strip(QUOTES).lower()


def _kinds(marks: Marks) -> set[str | None]:
    """The values under other tools' keys, as in `type=latent`."""
    return {_folded(mark)[1] for key, mark in marks.items() if key not in _KEYS}


def _value(marks: Marks, key: str, default: str) -> str:
    """In DOT an empty value puts the default back."""
    return (key in marks and _folded(marks[key])[1]) or default


def _answer(attribute: Attribute) -> bool | None:
    """None if it says nothing. A key such as `target` or `a` has other uses too."""
    key, value = _folded(attribute)
    if value and value not in _ANSWERS and key in (*_WEIGHTY, "bidirected"):
        raise GraphError(f"{attribute} must be yes or no")
    return _ANSWERS.get(value)


def _is_harmless(attribute: Attribute) -> bool:
    key, value = _folded(attribute)
    if key in _ROLES:
        return False
    if value is None:
        return is_number(key) or key in ("+", "-", "style")
    # Under a key that we do not know, 0 and 1 may well mean no and yes.
    return bool(_HARMLESS.fullmatch(key)) or (is_number(value) and value not in ("0", "1"))
