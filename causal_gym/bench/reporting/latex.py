"""`summary.tex`: mean ± standard error, as a table that compiles alone or goes into a paper with \\input."""

import math
import unicodedata
from collections.abc import Sequence

import pandas as pd

from causal_gym.bench.naming import short_labels
from causal_gym.bench.scoring.base import Score

# \begin{document} makes \@nodocument mean \relax, which tells the two uses apart.
_OPENING = r"""\expandafter\ifx\csname @nodocument\endcsname\relax\def\summaryend{}\else
\documentclass{article}\pagestyle{empty}
\def\summaryend{\egroup\paperwidth=\dimexpr\wd0+2in\relax\paperheight=\dimexpr\ht0+\dp0+2in\relax
\ifdefined\pdfpagewidth\pdfpagewidth=\paperwidth\pdfpageheight=\paperheight\fi\shipout\box0\end{document}}
\begin{document}\setbox0=\hbox\bgroup\fi"""
_SPECIAL = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r'\texttt{"}',
    "[": "{[}",  # after \\, a bracket or a star would be read as an option
    "*": "{*}",
    "†": r"\dag{}",
    "°": r"$^\circ$",
}
_ACCENTS = {"\u0300": "`", "\u0301": "'", "\u0302": "^", "\u0303": "~", "\u0308": '"', "\u030a": "r", "\u0327": "c"}


def summary_table(summary: pd.DataFrame, aggregate: pd.DataFrame, score: Score, footnotes: Sequence[str] = ()) -> str:
    """The longer of the two lists, environments or agents, runs down the page. Each environment's best is bold."""
    cells = pd.DataFrame("", index=summary["env"].unique(), columns=summary["agent"].unique())
    style = score.shown.style
    for row in summary.to_dict("records"):
        mean, error = row[f"{score.measure}_mean"], row[f"{score.measure}_se"]
        text = _number(mean, style) + ("" if math.isnan(error) else rf" \pm {_number(error, style)}")
        cells.loc[row["env"], row["agent"]] = rf"$\mathbf{{{text}}}$" if row["difference"] == 0 else f"${text}$"
    cells = cells.rename(index=short_labels(cells.index))
    if len(aggregate):
        ratios = {row["agent"]: _ratio(row) for row in aggregate.to_dict("records")}
        cells.loc["overall ratio"] = [ratios.get(agent, "") for agent in cells.columns]
        footnotes = [*footnotes, f"overall ratio: geometric mean over {aggregate['baseline'].iloc[0]} (95% interval)"]
    if len(cells.columns) >= len(cells):
        cells = cells.T
    lines = [" & ".join([escaped(str(name)), *row]) + r" \\" for name, row in cells.iterrows()]
    return "\n".join(
        [
            f"% {score.shown.title.capitalize()}: mean and standard error. Compile this file, or \\input it.",
            _OPENING,
            rf"\begin{{tabular}}{{l{'r' * len(cells.columns)}}}",
            r"\hline",
            " & ".join(["", *map(escaped, cells.columns)]) + r" \\",
            r"\hline",
            *lines,
            r"\hline",
            *(rf"\multicolumn{{{len(cells.columns) + 1}}}{{l}}{{\small {escaped(note)}}} \\" for note in footnotes),
            r"\end{tabular}\summaryend",
            "",
        ]
    )


def escaped(text: str) -> str:
    """Text that stays text. A character that plain LaTeX cannot set becomes its code point."""
    return "".join(map(_escaped_character, unicodedata.normalize("NFC", text)))


def _escaped_character(character: str) -> str:
    if " " <= character <= "~" or character in _SPECIAL:
        return _SPECIAL.get(character, character)
    letter, *marks = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{letter}}}"
    return f"(U+{ord(character):04X})"


def _number(value: float, style: str) -> str:
    return format(value, style).replace(",", "{,}")


def _ratio(row: dict[str, float]) -> str:
    interval = f" ({row['ratio_low']:.2f} to {row['ratio_high']:.2f})" if row["ratio_low"] < row["ratio_high"] else ""
    return f"{row['ratio']:.2f}{interval}"
