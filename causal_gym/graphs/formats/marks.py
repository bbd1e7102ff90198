"""What the attributes in square brackets mean. One that is not known to be harmless is refused."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from causal_gym.errors import GraphError
from causal_gym.graphs.formats.tokens import Attribute

Role: TypeAlias = Literal["latent", "adjusted", "exposure", "outcome"]

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("latent", "l", "unobserved", "u"), "latent"),
    **dict.fromkeys(("adjusted", "a"), "adjusted"),
    **dict.fromkeys(("exposure", "e", "source", "treatment"), "exposure"),
    **dict.fromkeys(("outcome", "o", "target", "reward"), "outcome"),
}
_SELECTED = ("selected", "s")
_VISIBILITY = ("observed", "measured", "hidden", "unmeasured")
_YES = (None, "true", "yes", "1")

# Graphviz's layout and looks, free text, and the coefficients of a simulation.
_HARMLESS = re.compile(
    r"""\w*(color|label|tooltip|url|href) | (font|label|rank)\w* | (x|head_|tail_)?lp | (head|tail)(port|clip)
    | pos | bb | pin | shape | size | width | height | fixedsize | margin | pad | peripheries | sides | regular
    | penwidth | arrowsize | arrowtail | len | minlen | constraint | decorate | group | class | id | image
    | splines | overlap | layout | nodesep | sep | ratio | dpi | center | compound | concentrate | newrank
    | ordering | orientation | rotate | outputorder | charset | colorscheme | colour | x | y
    | title | name | comment | note | description | units?
    | beta | eps | weight | coef | coefficient | effect | strength | sign | mean | sd | var | variance | cost""",
    re.VERBOSE,
)


def variable_roles(attributes: Iterable[Attribute]) -> list[Role]:
    roles = []
    for attribute in attributes:
        key, value = _folded(attribute)
        if key in _SELECTED:
            raise GraphError(f"{attribute} marks a selection variable, and selection variables are not supported")
        if key in _ROLES:
            # dagitty sets the mark whatever its value, which is the opposite of what latent=false says.
            if value not in _YES:
                raise GraphError(f"{attribute} is ambiguous: write [{_ROLES[key]}], or leave the mark out")
            roles.append(_ROLES[key])
        elif key in ("observed", "measured") and value in _YES:
            continue
        elif key in _VISIBILITY or (key != "style" and not _is_harmless(attribute)):
            raise GraphError(
                f"{attribute} is not understood: write [latent] if the variable is unobserved, or leave the mark out"
            )
    return roles


def check_edge_attributes(attributes: Iterable[Attribute], arrow: str) -> None:
    for attribute in attributes:
        key, value = _folded(attribute)
        if key in ("dir", "arrowhead"):
            if key == "dir":
                agrees = value == ("both" if arrow == "<->" else "forward")
            else:
                agrees = value not in ("none", "dot", "odot")
            if not agrees:
                raise GraphError(f"{attribute} changes the edge's direction: write it with ->, <- or <-> alone")
        elif key in (*_ROLES, *_SELECTED, *_VISIBILITY):
            raise GraphError(
                f"{attribute} would mark the edge, not a variable: "
                "give the variable a statement of its own, as in 'U [latent]'"
            )
        elif key != "style" and not _is_harmless(attribute):
            raise GraphError(f"{attribute} on an edge is not understood: leave it out, or make it a label")


def check_defaults(attributes: Iterable[Attribute]) -> None:
    """Settings of the whole graph, or of all its variables or edges, may only change its looks."""
    for attribute in attributes:
        key = _folded(attribute)[0]
        if key in ("dir", "arrowhead"):
            check_edge_attributes([attribute], "->")
        elif is_dashed(attribute) or (key != "style" and not _is_harmless(attribute)):
            raise GraphError(
                f"{attribute} is not understood as a setting for the whole graph: "
                "mark each variable, as in 'U [latent]', or leave it out"
            )


def is_dashed(attribute: Attribute) -> bool:
    """Drawings use broken lines for what is unobserved, so they are harmless only where the text says so too."""
    key, value = _folded(attribute)
    return key == "style" and bool(re.search("dashed|dotted|invis", value or ""))


def is_meaningful(word: str) -> bool:
    """Whether it is a mark in full, which a state's name is unlikely to hold."""
    return len(word) > 1 and word.lower() in (*_ROLES, *_SELECTED, *_VISIBILITY)


def _folded(attribute: Attribute) -> tuple[str, str | None]:
    return attribute.key.strip().lower(), attribute.value and attribute.value.strip().lower()


def _is_harmless(attribute: Attribute) -> bool:
    key, value = _folded(attribute)
    if key in (*_ROLES, *_SELECTED, *_VISIBILITY):
        return False
    if value is None:
        return _is_number(key) or key in ("+", "-")
    # Under a key that we do not know, 0 and 1 may well mean no and yes.
    return bool(_HARMLESS.fullmatch(key)) or (_is_number(value) and value not in ("0", "1"))


def _is_number(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?(\d++\.?\d*+|\.\d++)(e[-+]?\d++)?", text))
