"""The syntax of the Bayesian Interchange Format (BIF): variables, and probability blocks as they are written."""

import re
from dataclasses import dataclass, field

from causal_gym.errors import LimitError, ModelError
from causal_gym.graphs.graph import MAX_VARIABLES

_COMMENT = r"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_STRING = r'"[^"\n]*+"'
_GAP = re.compile(rf"(?:\s++|{_COMMENT})*+")
_HASH_COMMENT = re.compile(r"\#[^\n]*+")  # only between statements, as a state may be called #1
_STRING_OR_COMMENT = re.compile(f"({_STRING})|{_COMMENT}")
_KEYWORD = re.compile(r"[A-Za-z]++|\S")
_NUMBER = re.compile(r"[-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?(?![\w.+-])")
_SEMICOLON, _COMMA = re.compile(";"), re.compile(",")
_COUNT = re.compile(r"\d{1,9}")

# Names and states are free text, such as `>=7.5` or `very low`, so only their place in the grammar ends them.
_HEADING = re.compile(rf"(?:{_STRING}|{_COMMENT}|[^{{}};])*+")
_STATES = re.compile(rf"(?:{_STRING}|{_COMMENT}|[^{{}}])*+")
_ROW_LABEL = re.compile(rf"(?:{_STRING}|{_COMMENT}|[^(){{}}]|\(|\)(?=\s*+[,)]))*+")
# A property that lacks its semicolon must not swallow the next line's row, which `default` would then fill.
_NEXT_STATEMENT = r"\n[ \t]*+(?:type\s++discrete|(?:table|default|\([^\n]*?\))[ \t]*+[\d.])"
_PROPERTY = re.compile(
    rf"""(?: (?<=[\s=])"[^"]*+" | \{{[^{{}};]*+\}} | \}}(?=[^\n;{{]{{0,80}}+;) | (?!{_NEXT_STATEMENT})[^;}}] )*+""",
    re.VERBOSE,
)


@dataclass
class Entry:
    kind: str  # "table", "default" or "row"
    label: str
    numbers: list[float]
    line: int


@dataclass
class Block:
    heading: str
    line: int
    entries: list[Entry] = field(default_factory=list)


def read_blocks(text: str) -> tuple[dict[str, tuple[str, ...]], list[Block]]:
    """Each variable's states, and the probability blocks."""
    reader = _Reader(text)
    reader.read()
    return reader.states, reader.blocks


def split_names(text: str, expected: int | None = None) -> list[str]:
    """Names between commas or, where there is no comma and more than one name may be meant, between spaces."""
    if expected == 1 or "," in re.sub(_STRING, "", text):
        parts = re.findall(rf"(?:{_STRING}|[^,])++", text)
    else:
        parts = re.findall(rf'{_STRING}|[^\s"]++', text)
    return [name for name in map(unquoted, parts) if name]


def unquoted(text: str) -> str:
    return text.replace('"', " ").strip()


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.line = 1
        self.states: dict[str, tuple[str, ...]] = {}
        self.blocks: list[Block] = []

    def read(self) -> None:
        self._take(_GAP)
        while self._has_statement():
            keyword = self._keyword("network", "variable", "probability")
            line, heading = self.line, self._free_text(_HEADING)
            self._keyword("{")
            if keyword == "network":
                self._next_statement()
            elif keyword == "variable":
                self._variable(unquoted(heading), line)
            else:
                self._probability(Block(heading, line))
            if len(self.states) > MAX_VARIABLES:
                raise LimitError(f"the network is past the limit of {MAX_VARIABLES:,} variables")

    def _take(self, pattern: re.Pattern[str]) -> str:
        """What the pattern matches here, if anything. The spaces and comments after it are passed too."""
        match = pattern.match(self.text, self.position)
        if match is None:
            return ""
        end = (_GAP.match(self.text, match.end()) or match).end()
        self.line += self.text.count("\n", self.position, end)
        self.position = end
        return match[0]

    def _free_text(self, pattern: re.Pattern[str]) -> str:
        return _STRING_OR_COMMENT.sub(lambda match: match[1] or "", self._take(pattern)).strip()

    def _unexpected(self, expected: str) -> ModelError:
        rest = self.text[self.position : self.position + 40].partition("\n")[0]
        found = repr(rest) if rest else "the end of the file"
        return ModelError(f"not a valid BIF file: line {self.line}: expected {expected}, found {found}")

    def _keyword(self, *allowed: str) -> str:
        match = _KEYWORD.match(self.text, self.position)
        if match is None or match[0] not in allowed:
            raise self._unexpected(" or ".join(map(repr, allowed)))
        return self._take(_KEYWORD)

    def _has_statement(self) -> bool:
        while self._take(_SEMICOLON) or self._take(_HASH_COMMENT):
            pass
        return self.position < len(self.text)

    def _next_statement(self, *allowed: str) -> str | None:
        """The keyword of the block's next statement that is not a property, or None at its end."""
        while self._has_statement():
            keyword = self._keyword(*allowed, "property", "}")
            if keyword != "property":
                return None if keyword == "}" else keyword
            self._take(_PROPERTY)
        raise self._unexpected("'}'")

    def _variable(self, name: str, line: int) -> None:
        declarations = []
        while self._next_statement("type"):
            declarations.append(self._states(name))
        if not name or len(declarations) != 1:
            raise ModelError(f"line {line}: a variable needs a name and one 'type discrete [ 2 ] {{ no, yes }};'")
        if name in self.states:
            raise ModelError(f"line {line}: the variable {name} is declared twice")
        self.states[name] = declarations[0]

    def _states(self, name: str) -> tuple[str, ...]:
        line = self.line
        self._keyword("discrete")
        self._keyword("[")
        if not (count := self._take(_COUNT)):
            raise self._unexpected("the number of states")
        self._keyword("]")
        self._keyword("{")
        states = split_names(self._free_text(_STATES), int(count))
        self._keyword("}")
        if not states or len(states) != int(count):
            raise ModelError(f"line {line}: {name} declares {count} states and lists {len(states)}")
        if len(set(states)) < len(states):
            raise ModelError(f"line {line}: {name} lists a state twice")
        return tuple(states)

    def _probability(self, block: Block) -> None:
        self.blocks.append(block)
        while keyword := self._next_statement("table", "default", "("):
            entry = Entry("row" if keyword == "(" else keyword, "", [], self.line)
            if keyword == "(":
                entry.label = self._free_text(_ROW_LABEL)
                self._keyword(")")
            while number := self._take(_NUMBER):
                entry.numbers.append(float(number))
                self._take(_COMMA)
            if not entry.numbers:
                raise self._unexpected("a probability")
            block.entries.append(entry)
