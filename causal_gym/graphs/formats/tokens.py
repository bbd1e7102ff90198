"""The words of a graph's text, and how to spell a name so that it is read back exactly."""

import json
import re
import unicodedata
from typing import NamedTuple

_COMMENT = r"\#[^\n]*+|//[^\n]*+|/\*(?s:.*?)\*/"
_GAP = rf"(?:[\s;]|{_COMMENT})*+"
_WORD = r"(?:(?!/\*)[\w.'%/()]|-(?=\.?\w))++"
_OWN_STRING = r'"[^"\n]*+"'
_DAGITTY_PIECE = r'"(?:\\"|\\[\r\n]++|[^"\n])*+"'
_DAGITTY_STRING = rf"{_DAGITTY_PIECE}(?:{_GAP}\+{_GAP}{_DAGITTY_PIECE})*+"

# The lookaheads leave to our own form a lone `magnesium` or `graph` on one line, with `{A, B} -> Y` on the next.
_HEADER = re.compile(
    rf"""{_GAP} (?:strict{_GAP})? (?P<type>digraph|graph|dag|pdag|mag|pag) (?!\w++[^\S\n]*+[;\n]) {_GAP}
    (?:(?:{_WORD}|{_DAGITTY_STRING}){_GAP})?
    (?=\{{) (?!\{{(?:[^{{}}"\#]|{_OWN_STRING})*+\}}[^\S\n]*+(?:->|<-|\[|:))""",
    re.VERBOSE | re.IGNORECASE,
)


def _token_pattern(skip: str, string: str, undirected: str) -> re.Pattern[str]:
    return re.compile(
        rf"""(?P<skip>{skip}|{_COMMENT})
        | (?P<end>[\n;])
        | (?P<undirected>@->|<-@|--@|@-@|@--|--(?!>){undirected})
        | (?P<arrow><->|->|<-)
        | (?P<quoted>{string})
        | (?P<exact>\$"(?:\\.|[^"\\\n])*+")
        | (?P<attributes>\[(?:[^\]"]|{string})*+\])
        | (?P<states>:(?:(?!\s//)[^\n;\#"]|{_OWN_STRING})*+)
        | (?P<word>{_WORD})
        | (?P<symbol>[{{}},=])
        | (?P<other>.)""",
        re.VERBOSE,
    )


# Our names may hold spaces, so the circle of `A o-> B` would otherwise join the name beside it.
_OWN_TOKEN = _token_pattern(r"[^\S\n]+", _OWN_STRING, r'|(?<=[\w"][ ])o-[>o](?=[ ])|<-o(?=[ ][\w"])')
_DAGITTY_TOKEN = _token_pattern(r"[\s;]+", _DAGITTY_STRING, "")


class Token(NamedTuple):
    kind: str
    text: str
    position: int


class Attribute(NamedTuple):
    key: str
    value: str | None

    def __str__(self) -> str:
        return f"[{self.key[:40]}]" if self.value is None else f"[{self.key[:40]}={self.value[:40]}]"


def tokenise(text: str) -> tuple[str | None, list[Token]]:
    """The graph type in dagitty's header, or None for our own form, and the tokens that follow it."""
    masked = _with_marks_as_letters(text)
    header = _HEADER.match(masked)
    pattern, start = (_DAGITTY_TOKEN, header.end()) if header else (_OWN_TOKEN, 0)
    tokens = []
    for match in pattern.finditer(masked, start):
        if match.lastgroup != "skip":
            tokens.append(Token(str(match.lastgroup), text[match.start() : match.end()], match.start()))
        if match.lastgroup == "other":  # always an error, and scanning on past unclosed brackets is quadratic
            break
    return header["type"].lower() if header else None, [*tokens, Token("eof", "", len(text))]


def unquoted(text: str, dagitty: bool) -> str:
    """What a word or a string stands for. Only dagitty's strings have escapes, and join with `+`."""
    if not text.startswith('"'):
        return text
    if not dagitty:
        return text[1:-1]
    pieces = [piece[1:-1] for piece in re.findall(f"{_COMMENT}|({_DAGITTY_PIECE})", text)]
    return "".join(re.sub(r'\\[\r\n]+|\\(?=")', "", piece) for piece in pieces)


def split_attributes(text: str, dagitty: bool) -> list[Attribute]:
    """The items of `[latent, pos="1,2"]`."""
    atom = rf"""{_DAGITTY_STRING if dagitty else _OWN_STRING}|[^\s,;="]++"""
    items = re.findall(rf"({atom})(?:[\s;]*+=[\s;]*+({atom}))?", text[1:-1])
    return [Attribute(unquoted(key, dagitty), unquoted(value, dagitty) if value else None) for key, value in items]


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
