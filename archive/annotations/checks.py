"""What the user types, made fit to store."""

import re
from unicodedata import normalize

from ..errors import UsageError

LONGEST_NAME = 100
LONGEST_TITLE = 500
LONGEST_TEXT = 100_000


def clean_text(text: str, what: str, longest: int = LONGEST_TEXT) -> str:
    """Check and trim a text. `what` names it in an error."""
    if len(text) > longest:
        raise UsageError(f"A {what} can have {longest:,} characters at most, and this has {len(text):,}.")
    if re.search("[\0\ud800-\udfff]", text):
        raise UsageError(f"The {what} is not UTF-8 text.")
    text = text.replace("\r\n", "\n").strip()
    if not text:
        raise UsageError(f"A {what} cannot be empty.")
    return text


def clean_line(text: str, what: str, longest: int = LONGEST_TITLE) -> str:
    return " ".join(clean_text(text, what, longest).split())


def clean_name(name: str, what: str) -> str:
    """Normalise a name, so that case, spacing and Unicode form never make two names differ."""
    name = normalize("NFC", clean_line(name, what, LONGEST_NAME).lower())
    if re.search("[\0-\x1f\x7f-\x9f]", name):
        raise UsageError(f"A {what} cannot hold control characters.")
    return name


def clean_tag(tag: str) -> str:
    return clean_name(tag, "tag")
