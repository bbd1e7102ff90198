"""Writing files so that a failure never leaves half of one, and users' text stays text."""

import functools
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from causal_gym._common import FilePath
from causal_gym._terminal import tell
from causal_gym.errors import UsageError

PICTURE_TYPES = (".png", ".svg", ".pdf")
FIGURE_DPI = 120
_MISSING_GLYPH = "Glyph .* missing from|Matplotlib currently does not support"


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path, and move it over `path` once it is written."""
    scratch = Path(path).with_name(f".{os.getpid()}.{Path(path).name}")
    try:
        yield scratch
        scratch.replace(path)
    except OSError as error:
        raise UsageError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if os.path.lexists(scratch):
            scratch.unlink()


def write_csv(table: Any, path: FilePath) -> None:
    """A spreadsheet would run text that starts like a formula, so such a cell or heading gets an apostrophe."""

    def defused(cell: Any) -> Any:
        if not isinstance(cell, str):
            return cell
        text = re.sub(r"\r\n?", "\n", cell)  # Python may leave a carriage return unquoted, where it starts a row
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

    table = table.copy()
    for name in table.select_dtypes(exclude=["number", "bool"]):
        table[name] = table[name].map(defused)
    with replacing(path) as scratch:
        table.rename(columns=defused).to_csv(scratch, index=False)


def write_figure(figure: Any, path: FilePath) -> None:
    if Path(path).suffix.lower() not in PICTURE_TYPES:
        raise UsageError(f"cannot draw to {path}: end its name with one of {', '.join(PICTURE_TYPES)}")
    import matplotlib  # slow to import

    # Publishers refuse the Type 3 fonts that Matplotlib embeds by default.
    with replacing(path) as scratch, rendering(), matplotlib.rc_context({"pdf.fonttype": 42}):
        figure.savefig(scratch, dpi=FIGURE_DPI)


@contextmanager
def rendering() -> Iterator[None]:
    """Around the drawing of a figure: one note takes the place of Matplotlib's warning for each missing glyph."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", _MISSING_GLYPH)
        yield
    for warning in caught:
        if re.match(_MISSING_GLYPH, str(warning.message)):
            _note_missing_glyphs()
        else:
            warnings.warn_explicit(warning.message, warning.category, warning.filename, warning.lineno)


@functools.cache
def _note_missing_glyphs() -> None:
    tell(
        "note: the plots' font lacks some characters of your names, and draws boxes for them. "
        "Name a font that has them as font.family in your matplotlibrc"
    )
