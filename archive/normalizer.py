"""The one form in which text is indexed and queries are asked.

SQLite's tokenizer folds case and common Latin accents. This does the rest, and leaves most text untouched.
"""

import re
from functools import cache
from unicodedata import category, normalize

VERSION = 2

# Private-use characters count as letters, so these stand for symbols that change a word's meaning.
PLUS_PLUS = "\ue000"
SHARP = "\ue001"
_SYMBOL = "\ue002"
_ASCII = bytes(range(128))
_BASE64_ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
_BASE64_MASK = bytes(byte in _BASE64_ALPHABET for byte in range(256))
_SHORTEST_BASE64 = b"\1" * 60
_LONGEST_WORD = 400
_FEW_SYMBOLS = 8
_UPPER = _BASE64_ALPHABET[:26]
_SHARP = re.compile(r"#(?<=[A-Za-z]#)(?<!\w\w#)(?!\w)")
_AFTER_LETTER = re.compile(rb"#(?<=[A-Za-z]#)")
_AFTER_WORD = re.compile(rb"\+\+(?<=[\w\x80-\xff]\+\+)")
_ARROW = "→".encode()  # Claude Code puts it on every line of a file that it reads. It is indexed as it is.
_UNDECOMPOSED = str.maketrans({"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "ı": "i", "ŧ": "t", "æ": "ae", "œ": "oe"})
# Scripts written without spaces: each character is a token, and a word is a phrase of them.
_UNSPACED = (
    ("\u0e00", "\u0eff"),
    ("\u1100", "\u11ff"),
    ("\u3005", "\u3007"),
    ("\u3040", "\u31ff"),
    ("\u3400", "\u9fff"),
    ("\uac00", "\ud7ff"),
    ("\U00020000", "\U0003ffff"),
)
_ACCENT = "[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\ufe00-\ufe0f\u00ad\u200c\u200d]"
_NOT_ASCII = re.compile(r"[^\0-\x7f]+")
_PLUS_PLUS = re.compile(r"\+\+(?<=\w\+\+)")
_TOKEN = r"(?:[^\W_]|[\ue000-\ue002])+"  # It is slow to compile, and most queries do without it.
SEPARATORS_TO_SPACES = bytes(byte if bytes([byte]).isalnum() else ord(" ") for byte in range(256))


@cache
def fold(character: str) -> str:
    """Return what one non-ASCII character is indexed as."""
    plain = re.sub(_ACCENT, "", normalize("NFKD", normalize("NFKD", character).casefold())).translate(_UNDECOMPOSED)
    if category(character) == "So" and ord(character) >= 0x2600:  # Emoji and marks such as ✓.
        return f" {_SYMBOL}{ord(character):x} "
    if category(character) == "Co":
        return " "
    # Marks that are left are letters in their scripts, though the tokenizer would split words at them.
    folded = "".join(f"{_SYMBOL}{ord(c):x}" if category(c)[0] == "M" else c for c in normalize("NFC", plain))
    is_unspaced = any(first <= letter <= last for letter in plain for first, last in _UNSPACED)
    return f" {folded} " if is_unspaced else folded


def searchable(text: str) -> str:
    """Return the text as it is indexed."""
    return searchable_bytes(text.encode()).decode()


def tokens_of(text: str) -> tuple[str, ...]:
    """Return the words of a text as they are indexed, in lower case."""
    data = searchable_bytes(text.encode("utf-8", "replace"))
    if data.isascii():
        return tuple(data.translate(SEPARATORS_TO_SPACES).decode().lower().split())
    return tuple(re.findall(_TOKEN, data.decode().lower()))


def searchable_bytes(data: bytes) -> bytes:
    """Return UTF-8 text as it is indexed. Most tests here are several times quicker on bytes."""
    if len(data) >= len(_SHORTEST_BASE64):
        mask = data.translate(_BASE64_MASK)
        if mask.find(_SHORTEST_BASE64) >= 0:
            data = _without_base64(data, mask)
    if not data.isascii():
        data = _folded(data)
    first_plus = data.find(b"+")  # One byte is found many times faster than two.
    if first_plus >= 0 and _AFTER_WORD.search(data, max(first_plus - 1, 0), data.rfind(b"+") + 1):
        data = _PLUS_PLUS.sub(f" {PLUS_PLUS} ", data.decode()).encode()
    if data.find(b"#") >= 0 and _AFTER_LETTER.search(data):
        data = _SHARP.sub(f" {SHARP} ", data.decode()).encode()
    return data


def _folded(data: bytes) -> bytes:
    others = data.translate(None, _ASCII)
    if others == _ARROW * (len(others) // len(_ARROW)):
        return data
    not_ascii = set(others.replace(_ARROW, b"").decode())
    changing = [character for character in not_ascii if fold(character) != character]
    if len(changing) > _FEW_SYMBOLS or not all(category(character)[0] in "SP" for character in changing):
        return _NOT_ASCII.sub(lambda run: "".join(map(fold, run[0])), normalize("NFC", data.decode())).encode()
    for symbol in changing:  # The usual case, such as a check mark in a long log.
        data = data.replace(symbol.encode(), fold(symbol).encode())
    return data


def _without_base64(data: bytes, mask: bytes) -> bytes:
    """Leave out each run of base64. `mask` has a 1 for each byte that could be part of one."""
    kept = []
    position = 0
    while (start := mask.find(_SHORTEST_BASE64, position)) >= 0:
        end = mask.find(0, start)
        if end < 0:
            end = len(mask)
        kept.append(data[position:start] + b" " if _is_base64(data[start:end]) else data[position:end])
        position = end
    return b"".join([*kept, data[position:]])


def _is_base64(run: bytes) -> bool:
    """Paths, hashes and camelCase names have few capitals; base64 is two fifths capitals."""
    capitals = len(run) - len(run.translate(None, _UPPER))
    return len(run) > _LONGEST_WORD or (capitals * 4 > len(run) and not run.isupper())
