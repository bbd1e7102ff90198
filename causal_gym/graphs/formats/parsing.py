"""The text form of graphs: our own, and dagitty's.

They share a grammar. In ours a line break ends a statement, and a space belongs to a name; in dagitty's both
only separate words.
"""

import json
import re
import unicodedata
from dataclasses import dataclass, field

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs.formats.marks import (
    check_defaults,
    check_edge_attributes,
    is_dashed,
    is_meaningful,
    variable_roles,
)
from causal_gym.graphs.formats.tokens import Attribute, Token, split_attributes, tokenise, unquoted

MAX_CHARACTERS = 1_000_000
MAX_EDGES = 100_000
MAX_DEPTH = 100

_NAMES = ("word", "quoted", "exact")
_DEFAULTS = ("graph", "node", "edge")


@dataclass
class GraphText:
    """What a graph's text declares, before it is checked for cycles. Every adjustment set must hold `adjusted`."""

    variables: list[str] = field(default_factory=list)
    directed: list[tuple[str, str]] = field(default_factory=list)
    bidirected: list[tuple[str, str]] = field(default_factory=list)
    latent: list[str] = field(default_factory=list)
    states: dict[str, tuple[str, ...]] = field(default_factory=dict)
    adjusted: list[str] = field(default_factory=list)
    exposures: list[str] = field(default_factory=list)
    outcomes: list[str] = field(default_factory=list)


def parse_graph_text(text: str) -> GraphText:
    """Read edges, chains, groups in braces, marks such as `U [latent]`, and states such as `dose: low, high`."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    graph_type, tokens = tokenise(text)
    if graph_type in ("mag", "pag"):
        raise GraphError(f"a dagitty {graph_type} has edges of unknown direction or directness; export a dag")
    reader = _Reader(tokens, dagitty=graph_type is not None)
    try:
        return reader.read()
    except GraphError as error:
        line = text.count("\n", 0, reader.blamed.position) + 1
        raise GraphError(f"line {line}: {error}") from None


class _Reader:
    def __init__(self, tokens: list[Token], dagitty: bool) -> None:
        self.tokens = tokens
        self.dagitty = dagitty
        self.index = 0
        self.blamed = tokens[0]
        self.depth = 0
        self.graph = GraphText()
        # Marks wait for the end of the text: only then is it known what is latent, and whether `node` is a variable.
        self.marked: list[tuple[Token, list[str], list[Attribute]]] = []
        self.dashed: list[tuple[Token, list[str], Attribute]] = []
        self.maybe_defaults: list[str] = []

    def read(self) -> GraphText:
        if self.dagitty:
            self._braces()
            if self._peek().kind != "eof":
                self.blamed = self._peek()
                raise GraphError("there is text after the closing }")
        while self._peek().kind != "eof":
            if self._peek().kind == "end":
                self._take()
                continue
            self._statement()
            if self._peek().kind not in ("end", "eof"):
                raise self._unexpected("->, <- or <->, or a new line")
        self._apply_marks()
        self._check_lone_variables()
        if not self.graph.variables:
            raise GraphError("the graph has no variables; write edges such as 'X -> Y'")
        return self.graph

    def _peek(self, ahead: int = 0) -> Token:
        return self.tokens[min(self.index + ahead, len(self.tokens) - 1)]

    def _take(self) -> Token:
        self.blamed = self._peek()
        self.index += 1
        return self.blamed

    def _unexpected(self, expected: str) -> GraphError:
        token = self.blamed = self._peek()
        found = "the end of the statement" if token.kind in ("end", "eof") else repr(token.text[:40])
        is_symbol = token.kind == "other" and token.text not in '"[]<>-'
        hint = "; a name with such a symbol needs quotes" if is_symbol else ""
        return GraphError(f"expected {expected}, found {found}{hint}")

    def _statement(self) -> list[str]:
        """Read one statement, and return the variables in it."""
        if self.dagitty and self._peek().kind in _NAMES and self._peek(1).text == "=":
            self._setting()
            return []
        is_group = self._peek().text == "{"
        names = self._operand()
        if self._peek().kind in ("arrow", "undirected"):
            return self._edges(names)
        if self._peek().kind == "attributes":
            self.marked.append((self._peek(), names, self._attributes()))
            if not is_group and names and names[0] in _DEFAULTS and self._peek().kind != "states":
                self.maybe_defaults += names
                return []
        if self._peek().kind == "states":
            self._states(names)
        return names

    def _setting(self) -> None:
        key = unquoted(self._take().text, self.dagitty)
        self._take()
        if self._peek().kind not in _NAMES:
            raise self._unexpected(f"a value for {key[:40]}")
        check_defaults([Attribute(key, unquoted(self._take().text, self.dagitty))])

    def _operand(self) -> list[str]:
        # Only this keyword gives braces a name. dagitty reads any other word before a brace as a variable.
        if self.dagitty and self._peek().text.lower() == "subgraph":
            if self._peek(1).text == "{":
                self.index += 1
            elif self._peek(1).kind in _NAMES and self._peek(2).text == "{":
                self.index += 2
        return self._braces() if self._peek().text == "{" else [self._name()]

    def _braces(self) -> list[str]:
        self._take()
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitError(f"the graph's braces are nested past the limit of {MAX_DEPTH} levels")
        # At the top of a file, `A, B -> C` is one edge or two depending on the program that reads it.
        takes_commas = self.depth > 1 or not self.dagitty
        names: list[str] = []
        while self._peek().text != "}":
            if self._peek().kind == "eof":
                self.blamed = self._peek()
                raise GraphError("the closing } is missing")
            if self._peek().kind == "end" or (takes_commas and self._peek().text == ","):
                self._take()
            else:
                names += self._statement()
        self._take()
        self.depth -= 1
        return list(dict.fromkeys(names))

    def _name(self) -> str:
        kind, text, _ = self._peek()
        if kind == "word":
            words = [self._take().text]
            while not self.dagitty and self._peek().kind == "word":
                words.append(self._take().text)
            name = " ".join(words)
            if self.depth and len(words) > 1:
                raise GraphError(f"{{{name[:80]}}} is ambiguous: separate names by commas, or quote the name")
        elif kind == "quoted" and unquoted(text, self.dagitty).strip():
            name = unquoted(self._take().text, self.dagitty).strip()
        elif kind == "exact":
            try:
                name = json.loads(self._take().text[1:])
            except ValueError:
                raise GraphError(f"{text[:80]} is not $ and a JSON string") from None
        else:
            raise self._unexpected("a variable's name")
        self.graph.variables.append(name)
        return name

    def _attributes(self) -> list[Attribute]:
        attributes = []
        while self._peek().kind == "attributes":
            attributes += split_attributes(self._take().text, self.dagitty)
        return attributes

    def _edges(self, left: list[str]) -> list[str]:
        names, causes, arrows = list(left), [], set()
        while self._peek().kind in ("arrow", "undirected"):
            kind, arrow, _ = self._take()
            if kind == "undirected":
                raise GraphError(f"{arrow} is an edge of unknown direction: write ->, <- or, for a hidden cause, <->")
            right = self._operand()
            edges = self.graph.bidirected if arrow == "<->" else self.graph.directed
            if len(edges) + len(left) * len(right) > MAX_EDGES:
                raise LimitError(f"the graph has more than the limit of {MAX_EDGES:,} edges")
            edges += [(b, a) if arrow == "<-" else (a, b) for a in left for b in right]
            causes += {"->": left, "<-": right, "<->": []}[arrow]
            arrows.add(arrow)
            names += right
            left = right
        attributes = self._attributes()
        for arrow in sorted(arrows):
            check_edge_attributes(attributes, arrow)
        if dashes := next(filter(is_dashed, attributes), None):
            self.dashed.append((self.blamed, causes, dashes))
        return names

    def _states(self, names: list[str]) -> None:
        text = self._take().text[1:]
        bare = re.sub(r'"[^"]*"', '""', text)
        # `<-5` and `I->II` can be states, but not the only one.
        arrow = re.search(r"\s(?:<->|->|<-)\s" if "," in bare else "->|<-", bare)
        marks = re.search(r"\[([^][]*+)\]\s*+$", bare)
        if arrow or (marks and any(map(is_meaningful, re.findall(r"\w+", marks[1])))):
            raise GraphError(
                f"the states {text.strip()[:80]!r} hold an edge or a mark: "
                "give that a statement of its own, or put the state in quotes"
            )
        states = tuple(state.strip().strip('"') for state in re.findall(r'(?:[^,"]|"[^"]*")++', text))
        if not states or not all(states) or len({state.casefold() for state in states}) < len(states):
            raise GraphError("states must be distinct and separated by commas, as in 'dose: low, high'")
        for name in names:
            if self.graph.states.setdefault(name, states) != states:
                raise GraphError(f"the states of {name} are declared twice")

    def _apply_marks(self) -> None:
        graph = self.graph
        # `node [...]` sets defaults, unless some other statement has a variable of that name.
        keywords = {word for word in _DEFAULTS if graph.variables.count(word) == self.maybe_defaults.count(word)}
        graph.variables = [name for name in dict.fromkeys(graph.variables) if name not in keywords]
        holders: dict[str, dict[str, None]] = {"latent": {}, "adjusted": {}, "exposure": {}, "outcome": {}}
        for token, names, attributes in self.marked:
            self.blamed = token
            if keywords.intersection(names):
                check_defaults(attributes)
                continue
            for role in set(variable_roles(attributes)):
                holders[role] |= dict.fromkeys(names)
            for name in names:
                if name in holders["latent"] and name in holders["adjusted"]:
                    raise GraphError(f"{name} is both [latent] and [adjusted], but adjusting needs it observed")
            if dashes := next(filter(is_dashed, attributes), None):
                self.dashed.append((token, names, dashes))
        for token, names, dashes in self.dashed:
            if not all(name in holders["latent"] for name in names):
                self.blamed = token
                raise GraphError(
                    f"{dashes} may mean that something is unobserved: write 'U [latent]' for a hidden variable "
                    "or 'A <-> B' for a hidden cause, or leave the style out"
                )
        graph.latent, graph.adjusted = list(holders["latent"]), list(holders["adjusted"])
        graph.exposures, graph.outcomes = list(holders["exposure"]), list(holders["outcome"])

    def _check_lone_variables(self) -> None:
        """A mark that missed its variable leaves a lone one beside it, and the real one observed."""
        linked = {name for edge in self.graph.directed + self.graph.bidirected for name in edge}
        twins = {name.casefold(): name for name in linked - set(self.graph.latent)}
        for name in [name for name in self.graph.variables if name not in linked]:
            bare = re.sub(r" ?\((?:latent|unobserved|hidden)\)$", "", name.casefold())
            if bare in twins and (name in self.graph.latent or bare != name.casefold()):
                raise GraphError(f"{name} has no edges. To hide {twins[bare]}, write '{twins[bare]} [latent]'")
