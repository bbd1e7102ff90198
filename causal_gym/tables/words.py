"""The forms in which names and labels are compared."""

import re
import unicodedata

TRUTH = dict.fromkeys(("no", "n", "false", "f", "control", "untreated"), 0) | dict.fromkeys(
    ("yes", "y", "true", "t", "treated", "treatment"), 1
)
_JOINER = re.compile(r"(?<=[^\W_])[_.-](?=[^\W_])")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}


def narrow(text: str) -> str:
    """With ASCII for the full-width letters and digits of East Asian keyboards. NFKC would also make 10² into 102."""
    return text if text.isascii() else text.translate(_FULL_WIDTH)


def fold(text: str) -> str:
    """The form in which names are compared: no letter case or width, and no stray spaces."""
    return " ".join(unicodedata.normalize("NFC", narrow(text)).casefold().split())


def loose(text: str) -> str:
    """`fold`, with a space for whatever joins two words, so that `Zip Code` is `zip_code` and R's `zip.code`."""
    return _JOINER.sub(" ", fold(text))
