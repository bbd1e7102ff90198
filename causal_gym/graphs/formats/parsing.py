"""The text forms of graphs: our own, dagitty's, and Graphviz's DOT.

They share a grammar. In ours a line break ends a statement, and a space belongs to a name; in the others both
only separate words. DOT adds defaults for the nodes and edges that follow, and lists such as `A, B -> C`.

dagitty's header may have `strict` and a name, and may say `graph` or `pdag`. Its strings take an escaped quote, and
join with `+`. `subgraph name { ... }` is a group, and any other word before a brace is a variable.

DOT may use all that dagitty's text has. A default holds within its braces, and an empty value undoes it. Ports such as
`A:n` are skipped, and `A -> B, C -> D` is refused as ambiguous. Outside DOT, `graph [...]`, `node [...]` and `edge
[...]` may only set looks.

Only straight double quotes enclose a name. A name may hold an apostrophe, but one that starts with it needs quotes.
"""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Collection

from causal_gym.errors import GraphError, LimitError
from causal_gym.graphs.formats.marks import Marks, check_edge, check_settings, check_variable, is_meaningful, marks_of
from causal_gym.graphs.formats.sketch import GraphText, Link, Sketch, interpret, split_states
from causal_gym.graphs.formats.tokens import QUOTES, Attribute, Form, Token, split_attributes, tokenise, unquoted

MAX_CHARACTERS = 1_000_000
MAX_EDGES = 100_000
MAX_DEPTH = 100

_NAMES = ("word", "quoted", "exact")
_KEYWORDS = ("graph", "node", "edge")
_QUOTING = '; put a name between two straight double quotes, as in "soil type"'


def parse_graph_text(text: str, named: Collection[str] = ()) -> GraphText:
    """Read edges, chains, groups in braces, marks such as `U [latent]`, and states such as `dose: low, high`."""
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"the graph's text is longer than the limit of {MAX_CHARACTERS:,} characters")
    text = unicodedata.normalize("NFC", text.removeprefix("\ufeff"))
    form, tokens = tokenise(text)
    reader = _Reader(tokens, form)
    try:
        sketch = reader.read()
    except GraphError as error:
        line = text.count("\n", 0, reader.blamed.position) + 1
        raise GraphError(f"line {line}: {error}") from None
    graph = interpret(sketch, by_labels=form == "dot", named=named)
    _check_lone_variables(graph)
    return graph


class _Reader:
    def __init__(self, tokens: list[Token], form: Form) -> None:
        self.tokens = tokens + tokens[-1:] * 2  # so that we can look ahead at the end
        self.form = form
        self.is_dot = form == "dot"
        self.index = 0
        self.blamed = tokens[0]
        self.depth = 0
        self.edge_counts: Counter[bool] = Counter()  # by whether they are bidirected
        self.sketch = Sketch()
        self.defaults: dict[str, Marks] = {"node": {}, "edge": {}}
        self.named = self._keywords_as_names()

    def _keywords_as_names(self) -> set[str]:
        """`node [...]` sets defaults, unless some other statement has a variable of that name."""
        named = set()
        for before, token, after in zip([self.tokens[-1], *self.tokens], self.tokens, self.tokens[1:]):
            word = token.text if self.is_dot else token.text.strip('"')
            if word.lower() in _KEYWORDS and (before.kind == "arrow" or after.kind != "attributes"):
                is_part = self.form == "own" and "word" in (before.kind, after.kind)
                if not is_part and before.text.lower() not in ("=", "subgraph"):
                    named.add(word)
        return named

    def read(self) -> Sketch:
        if self.form != "own":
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
        return self.sketch

    def _peek(self, ahead: int = 0) -> Token:
        return self.tokens[self.index + ahead]

    def _take(self) -> Token:
        self.blamed = self._peek()
        self.index += 1
        return self.blamed

    def _unexpected(self, expected: str) -> GraphError:
        token = self.blamed = self._peek()
        found = "the end of the statement" if token.kind in ("end", "eof") else repr(token.text[:40])
        is_symbol = token.kind == "other" and token.text not in "[]<>-"
        hint = "" if not is_symbol else _QUOTING if token.text in QUOTES else "; a name with such a symbol needs quotes"
        return GraphError(f"expected {expected}, found {found}{hint}")

    def _statement(self) -> list[str]:
        """Read one statement, and return the variables in it."""
        if self.form != "own" and self._peek().kind in _NAMES and self._peek(1).text == "=":
            self._setting()
            return []
        word = self._peek().text
        keyword = word.lower() if self.is_dot else word
        is_only_marked = self._peek(1).kind == "attributes" and self._peek(2).kind != "states"
        if keyword in _KEYWORDS and is_only_marked and word not in self.named:
            self._take()
            self._defaults(keyword, self._attributes())
            return []
        names = self._operand()
        if self._peek().kind in ("arrow", "undirected"):
            return self._edges(names)
        if attributes := self._attributes():
            if not self.is_dot:
                check_variable(attributes)
            marks = marks_of(attributes)
            for name in names:
                self.sketch.nodes[name] |= marks
        if self._peek().kind == "states":
            self._states(names)
        return names

    def _setting(self) -> None:
        key = unquoted(self._take().text, self.form)
        self._take()
        if self._peek().kind not in _NAMES:
            raise self._unexpected(f"a value for {key[:40]}")
        self._defaults("graph", [Attribute(key, self._string())])

    def _defaults(self, keyword: str, attributes: list[Attribute]) -> None:
        if self.is_dot and keyword != "graph":
            # A new dictionary, so that the enclosing braces keep theirs.
            self.defaults = self.defaults | {keyword: self.defaults[keyword] | marks_of(attributes)}
        else:
            check_settings(attributes, is_dot=self.is_dot)

    def _operand(self) -> list[str]:
        # Only this keyword gives braces a name. dagitty reads any other word before a brace as a variable.
        if self.form != "own" and self._peek().text.lower() == "subgraph":
            if self._peek(1).text == "{":
                self.index += 1
            elif self._peek(1).kind in _NAMES and self._peek(2).text == "{":
                self.index += 2
        if self._peek().text == "{":
            return self._braces()
        follows_arrow = self.blamed.kind == "arrow"
        names = [self._name()]
        while self.is_dot and self._peek().text == "," and self._peek(1).kind in _NAMES:
            self._take()
            names.append(self._name())
        if len(names) > 1 and follows_arrow and self._peek().kind == "arrow":
            raise GraphError("a comma between two arrows is ambiguous: end an edge with ';', or put a group in braces")
        return names

    def _braces(self) -> list[str]:
        self._take()
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise LimitError(f"the graph's braces are nested past the limit of {MAX_DEPTH} levels")
        # At the top of dagitty's text, `A, B -> C` is one edge or two depending on the program that reads it.
        takes_commas = self.depth > 1 or self.form == "own"
        outer_defaults = self.defaults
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
        self.defaults = outer_defaults
        return list(dict.fromkeys(names))

    def _string(self) -> str:
        """A word may hold an apostrophe, as X' does. One at its start opens a quote that we would split."""
        text = self._take().text
        if text.startswith("'"):
            raise GraphError(f"{text[:40]} starts with a single quote{_QUOTING}")
        return unquoted(text, self.form)

    def _name(self) -> str:
        kind, text, _ = self._peek()
        if kind == "word":
            words = [self._string()]
            while self.form == "own" and self._peek().kind == "word":
                words.append(self._take().text)
            name = " ".join(words)
            if self.depth and len(words) > 1:
                raise GraphError(f"{{{name[:80]}}} is ambiguous: separate names by commas, or quote the name")
        elif kind == "quoted" and unquoted(text, self.form).strip():
            name = self._string().strip()
        elif kind == "exact":
            try:
                name = json.loads(self._take().text[1:])
            except ValueError:
                raise GraphError(f"{text[:80]} is not $ and a JSON string") from None
        else:
            raise self._unexpected("a variable's name")
        if name not in self.sketch.nodes:
            self.sketch.nodes[name] = dict(self.defaults["node"])
        return name

    def _attributes(self) -> list[Attribute]:
        attributes = []
        while self._peek().kind == "attributes":
            attributes += split_attributes(self._take().text, self.form)
        return attributes

    def _edges(self, left: list[str]) -> list[str]:
        names, chain = list(left), []
        while self._peek().kind in ("arrow", "undirected"):
            kind, arrow, _ = self._take()
            if kind == "undirected":
                raise GraphError(f"{arrow} is an edge of unknown direction: write ->, <- or, for a hidden cause, <->")
            right = self._operand()
            self.edge_counts[arrow == "<->"] += len(left) * len(right)
            if self.edge_counts[arrow == "<->"] > MAX_EDGES:
                raise LimitError(f"the graph has more than the limit of {MAX_EDGES:,} edges")
            chain.append((left, arrow, right))
            names += right
            left = right
        marks = self.defaults["edge"]
        if attributes := self._attributes():
            for arrow in sorted({arrow for _, arrow, _ in chain}):
                if arrow != "->" or not self.is_dot:
                    check_edge(attributes, arrow)
            marks = marks | marks_of(attributes)
        self.sketch.links += [Link(tails, arrow, heads, marks) for tails, arrow, heads in chain]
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
        states = split_states(text)
        for name in names:
            if self.sketch.states.setdefault(name, states) != states:
                raise GraphError(f"the states of {name} are declared twice")


def _check_lone_variables(graph: GraphText) -> None:
    """A mark that missed its variable leaves a lone one beside it, and the real one observed."""
    linked = {name for edge in graph.directed + graph.bidirected for name in edge}
    twins = {name.casefold(): name for name in linked - set(graph.latent)}
    for name in [name for name in graph.variables if name not in linked]:
        bare = re.sub(r" ?\((?:latent|unobserved|hidden)\)$", "", name.casefold())
        if bare in twins and (name in graph.latent or bare != name.casefold()):
            raise GraphError(f"{name} has no edges. To hide {twins[bare]}, write '{twins[bare]} [latent]'")
