"""The words of a graph's text, and how to spell a name so that it is read back exactly."""

import html
import json
import re
import unicodedata
from typing import Literal, NamedTuple, TypeAlias

from causal_gym.errors import GraphError

Form: TypeAlias = Literal["own", "dagitty", "dot"]

QUOTES = "\"'`\u00b4\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb\u2039\u203a"

_COMMENT = r"\#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/"
_GAP = rf"(?:[\s;]|{_COMMENT})*+"
_WORD = r"(?:(?!/\*)[\w.'%/()]|-(?=\.?\w))++"
_OWN_STRING = r'"[^"\n]*+"'
_DAGITTY_PIECE = r'"(?:\\"|\\[\r\n]++|[^"\n])*+"'
_DAGITTY_STRING = rf"{_DAGITTY_PIECE}(?:{_GAP}\+{_GAP}{_DAGITTY_PIECE})*+"
_DOT_PIECE = r'"(?:\\(?s:.)|[^"\\])*+"'
_DOT_STRING = rf"(?:{_DOT_PIECE}(?:{_GAP}\+{_GAP}{_DOT_PIECE})*+|<(?!-)(?:[^<>]|<[^<>]*+>)*+>)"
_DOT_WORD = _WORD.replace(r"(?!/\*)", "(?!/[*/])")
# DOT's `A:north` says where an edge meets a node. A list to the end of the statement is states, as in our own form.
_PORT = (
    rf"(?::\s*+(?:{_DOT_WORD}|{_DOT_STRING})\s*?){{1,2}}+"
    r"(?!(?:(?!->)[^\n;{}\[,/\#]){0,200}+,(?:(?!->)[^\n;{}]){0,2000}+(?!->|[{}]))"
)


def _item_pattern(string: str, bare: str, gap: str) -> str:
    return rf"({string}|{bare})(?:{gap}={gap}({string}|{bare}))?"


_DOT_BARE = r'(?:://|(?!/[*/])[^\s,;="\]])++'
_DOT_ITEM = _COMMENT + "|" + _item_pattern(_DOT_STRING, _DOT_BARE, r"(?:\s|//[^\n]*+|/\*(?s:.*?)\*/)*+")
_ITEMS = {
    "own": re.compile(_item_pattern(_OWN_STRING, r'[^\s,;="]++', r"[\s;]*+")),
    "dagitty": re.compile(_item_pattern(_DAGITTY_STRING, r'[^\s,;="]++', r"[\s;]*+")),
    "dot": re.compile(_DOT_ITEM),
}

# The lookaheads leave to our own form a lone `magnesium` or `graph` on one line, with `{A, B} -> Y` on the next.
_HEADER = re.compile(
    rf"""{_GAP} (?:strict{_GAP})? (?P<type>(?P<dot>digraph)|graph|dag|pdag|mag|pag) (?!\w++[^\S\n]*+[;\n]) {_GAP}
    (?:(?:{_WORD}|{_DAGITTY_STRING}){_GAP})?
    (?=\{{) (?(dot)|(?!\{{(?:[^{{}}"\#]|{_OWN_STRING})*+\}}[^\S\n]*+(?:->|<-|\[|:)))""",
    re.VERBOSE | re.IGNORECASE,
)


def _token_pattern(skip: str, string: str, undirected: str = "", word: str = _WORD, items: str = "") -> re.Pattern[str]:
    # A string that touches a word comes of an unclosed quote, and falls to `other`.
    items = items or rf'[^\]"]|{string}'
    return re.compile(
        rf"""(?P<skip>{skip}|{_COMMENT})
        | (?P<end>[\n;])
        | (?P<undirected>@->|<-@|--@|@-@|@--|--(?!>){undirected})
        | (?P<arrow><->|->|<-)
        | (?P<quoted>(?<!\w){string}(?!\w))
        | (?P<exact>\$"(?:\\.|[^"\\\n])*+")
        | (?P<attributes>\[(?>{items})*+\])
        | (?P<states>:(?:(?!\s//)[^\n;\#"]|{_OWN_STRING})*+)
        | (?P<word>{word})
        | (?P<symbol>[{{}},=])
        | (?P<other>.)""",
        re.VERBOSE,
    )


_TOKENS = {
    # Our names may hold spaces, so the circle of `A o-> B` would otherwise join the name beside it.
    "own": _token_pattern(r"[^\S\n]+", _OWN_STRING, r'|(?<=[\w"][ ])o-[>o](?=[ ])|<-o(?=[ ][\w"])'),
    "dagitty": _token_pattern(r"[\s;]+", _DAGITTY_STRING),
    "dot": _token_pattern(rf"[\s;]+|{_PORT}", _DOT_STRING, word=_DOT_WORD, items=rf"[\s,;=]|{_DOT_ITEM}"),
}


class Token(NamedTuple):
    kind: str
    text: str
    position: int


class Attribute(NamedTuple):
    key: str
    value: str | None

    def __str__(self) -> str:
        return f"[{self.key[:40]}]" if self.value is None else f"[{self.key[:40]}={self.value[:40]}]"


def tokenise(text: str) -> tuple[Form, list[Token]]:
    """The form that the header announces, and the tokens that follow it."""
    masked = _with_marks_as_letters(text)
    header = _HEADER.match(masked)
    graph_type = header["type"].lower() if header else None
    if graph_type in ("mag", "pag"):
        raise GraphError(f"a dagitty {graph_type} has edges of unknown direction or directness; export a dag")
    form: Form = "own" if not header else "dot" if header["dot"] else "dagitty"
    tokens = []
    for match in _TOKENS[form].finditer(masked, header.end() if header else 0):
        if match.lastgroup != "skip":
            tokens.append(Token(str(match.lastgroup), text[match.start() : match.end()], match.start()))
        if match.lastgroup == "other":  # always an error, and scanning on past unclosed brackets is quadratic
            break
    return form, [*tokens, Token("eof", "", len(text))]


def unquoted(text: str, form: Form) -> str:
    """What a word or a string stands for. Our own strings have no escapes, and do not join with `+`."""
    if form == "dot" and text.startswith("<") and text.endswith(">"):
        return html.unescape(re.sub("<[^<>]*+>", "", text[1:-1]))
    if not text.startswith('"'):
        return text
    if form == "own":
        return text[1:-1]
    pieces = re.findall(f"{_COMMENT}|({_DOT_PIECE if form == 'dot' else _DAGITTY_PIECE})", text)
    return "".join(re.sub(r'\\[\r\n]+|\\(?=")', "", piece[1:-1]) for piece in pieces)


def split_attributes(text: str, form: Form) -> list[Attribute]:
    """The items of `[latent, pos="1,2"]`."""
    attributes = []
    for key, value in _ITEMS[form].findall(text[1:-1]):
        if value.startswith(tuple(QUOTES[1:])):
            value = value.strip(QUOTES)
        if key:  # and not a comment
            attributes.append(Attribute(unquoted(key, form), unquoted(value, form) if value else None))
    return attributes


def spelled(name: str) -> str:
    """The plainest spelling in our own form that is read as exactly this name."""
    if not name or name != unicodedata.normalize("NFC", name).strip() or '"' in name or "\n" in name:
        return f"${json.dumps(name, ensure_ascii=not _survives_normalising(name))}"
    if name.isidentifier() and re.fullmatch(_WORD, _with_marks_as_letters(name)):
        return name
    return f'"{name}"'


def _survives_normalising(name: str) -> bool:
    # A combining mark can fuse with the letter of an escape such as \n, so the escaped text is what counts.
    return unicodedata.is_normalized("NFC", json.dumps(name, ensure_ascii=False))


def _with_marks_as_letters(text: str) -> str:
    """Python's `\\w` leaves out the vowel signs and joiners that many scripts need inside a word."""
    marks = [letter for letter in set(text) if unicodedata.category(letter)[0] == "M" or letter in "\u200c\u200d"]
    return text.translate(dict.fromkeys(map(ord, marks), "_"))
