"""The text form of graphs: our own, and dagitty's."""

import re
import unicodedata
from dataclasses import dataclass, field

from causal_gym.errors import GraphError, LimitError

MAX_CHARACTERS = 1_000_000
MAX_EDGES = 100_000

_TOKEN = re.compile(
    r"""(?P<skip>[^\S\n]+|\#[^\n]*|//[^\n]*)
      | (?P<end>[\n;])
      | (?P<arrow><->|->|<-)
      | (?P<quoted>"[^"\n]*")
      | (?P<attributes>\[(?:[^\]"]|"[^"\n]*")*+\])
      | (?P<states>:(?:[^\n;\#"]|"[^"\n]*")*+)
      | (?P<word>(?:[\w.'%/()]|-(?=\w))++)
      | (?P<other>.)""",
    re.VERBOSE,
)
_DAGITTY_HEADER = re.compile(r"(?:\s|\#[^\n]*+|//[^\n]*+)*+(dag|pdag|mag|pag)\s*+(?:\w+\s*+)?\{", re.IGNORECASE)
_DAGITTY_SETTING = re.compile(r'\w+\s*+=\s*+"[^"\n]*"')


@dataclass
class GraphText:
    """What a graph's text declares, before it is checked for cycles."""

    variables: list[str] = field(default_factory=list)
    directed: list[tuple[str, str]] = field(default_factory=list)
    bidirected: list[tuple[str, str]] = field(default_factory=list)
    latent: list[str] = field(default_factory=list)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)


def parse_graph_text(text: str) -> GraphText:
    """Read edges, chains of edges, lone variables, `U [latent]` and `dose: low, high`."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    reader = _Reader(unicodedata.normalize("NFC", text.removeprefix("\ufeff")))
    try:
        return reader.read()
    except GraphError as error:
        line = reader.text.count("\n", 0, reader.position) + 1
        raise GraphError(f"line {line}: {error}") from None


class _Reader:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self.graph = GraphText()
        header = _DAGITTY_HEADER.match(text)
        self.dagitty = header is not None
        self.graph_type = header[1].lower() if header else "dag"
        self.position = header.end() if header else 0

    def read(self) -> GraphText:
        if self.graph_type != "dag":
            raise GraphError(f"a dagitty {self.graph_type} has edges of unknown direction; export a dag")
        closed = False
        while (kind := self._peek()[0]) != "eof":
            if kind == "end":
                self._take()
            elif closed:
                raise GraphError("there is text after the closing }")
            elif self.dagitty and self._peek()[1] == "}":
                self._take()
                closed = True
            elif self.dagitty and (setting := _DAGITTY_SETTING.match(self.text, self.position)):
                self.position = setting.end()
            else:
                self._statement()
        if self.dagitty and not closed:
            raise GraphError("the closing } is missing")
        if not self.graph.variables:
            raise GraphError("the graph has no variables; write edges such as 'X -> Y'")
        self.graph.variables = list(dict.fromkeys(self.graph.variables))
        return self.graph

    def _peek(self) -> tuple[str, str]:
        while token := _TOKEN.match(self.text, self.position):
            if token.lastgroup != "skip":
                return str(token.lastgroup), token[0]
            self.position = token.end()
        return "eof", ""

    def _take(self) -> str:
        text = self._peek()[1]
        self.position += len(text)
        return text

    def _unexpected(self, expected: str) -> GraphError:
        kind, text = self._peek()
        found = "the end of the statement" if kind in ("end", "eof") else repr(text[:40])
        return GraphError(f"expected {expected}, found {found}")

    def _name(self) -> str:
        if self._peek()[0] == "quoted" and self._peek()[1][1:-1].strip():
            name = self._take()[1:-1].strip()
        elif self._peek()[0] == "word":
            words = [self._take()]
            # In dagitty a space separates names; in our text it belongs to the name.
            while not self.dagitty and self._peek()[0] == "word":
                words.append(self._take())
            name = " ".join(words)
        else:
            raise self._unexpected("a variable's name")
        self.graph.variables.append(name)
        return name

    def _group(self) -> list[str]:
        if self._peek()[1] != "{":
            return [self._name()]
        self._take()
        names = []
        while self._peek()[1] != "}":
            if self._peek()[1] in (",", ";", "\n"):
                self._take()
            elif not self.dagitty and self._peek()[0] == "word":
                names.append(self._name())
                if " " in names[-1]:
                    raise GraphError(f"{{{names[-1]}}} is ambiguous: separate names by commas, or quote the name")
            else:
                names.append(self._name())
        self._take()
        return names

    def _statement(self) -> None:
        names = self._group()
        if self._peek()[0] == "arrow":
            self._edges(names)
        else:
            self._declarations(names)
        if not self.dagitty and self._peek()[0] not in ("end", "eof"):
            raise self._unexpected("->, <- or <->, or a new line")

    def _edges(self, left: list[str]) -> None:
        while self._peek()[0] == "arrow":
            arrow = self._take()
            right = self._group()
            edges = self.graph.bidirected if arrow == "<->" else self.graph.directed
            if len(edges) + len(left) * len(right) > MAX_EDGES:
                raise LimitError(f"the graph has more than the limit of {MAX_EDGES:,} edges")
            edges += [(b, a) if arrow == "<-" else (a, b) for a in left for b in right]
            left = right
        if self._peek()[0] == "attributes":
            self._take()

    def _declarations(self, names: list[str]) -> None:
        if self._peek()[0] == "attributes":
            marks = re.findall(r"\w+", re.sub(r'"[^"]*"', "", self._take()).lower())
            if "selected" in marks:
                raise GraphError("selection variables are not supported")
            if {"latent", "unobserved", "u"} & set(marks):
                self.graph.latent += names
        if self._peek()[0] == "states":
            listed = re.findall(r'(?:[^,"]|"[^"]*")++', self._take()[1:])
            states = tuple(state.strip().strip('"') for state in listed)
            if not states or not all(states) or len({state.casefold() for state in states}) < len(states):
                raise GraphError("states must be distinct and separated by commas, as in 'dose: low, high'")
            for name in names:
                if self.graph.states.setdefault(name, states) != states:
                    raise GraphError(f"the states of {name} are declared twice")
