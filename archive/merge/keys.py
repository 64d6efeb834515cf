"""The user's age key, which encrypts the shared folder and, if they wish, backups.

It is kept outside the archive, so no backup holds it. Its file is one that `age --identity` reads.
"""

from pathlib import Path

import pyrage
from platformdirs import user_config_path

from ..errors import ThreadkeepError, UsageError
from ..store.files import write_durably

KEY_PREFIX = "AGE-SECRET-KEY-1"
_FILE_HEADING = "# Threadkeep encrypts with the first key, and decrypts with any. Keep a copy on another device."
HOW_TO_ADD = "Give this machine the key that you saved, with `threadkeep key set`."


class KeyProblemError(ThreadkeepError):
    """The key is missing, or is not the one that a file was encrypted with."""


def key_file() -> Path:
    return user_config_path("threadkeep", appauthor=False) / "age.key"


def stored_keys() -> list[str]:
    """List this machine's keys, the one in use first."""
    if not key_file().exists():
        return []
    keys = _keys_in(key_file().read_text("utf-8", "replace"))
    if not keys or not all(map(_is_valid, keys)):
        raise KeyProblemError(f"{key_file()} is damaged. Move it away. {HOW_TO_ADD}")
    return keys


def read_key() -> str | None:
    """Return the key in use, or None if this machine has none."""
    return next(iter(stored_keys()), None)


def make_key() -> str:
    """Return the key in use. If this machine has none, a new one is made and stored."""
    return read_key() or store_key(str(pyrage.x25519.Identity.generate()))


def parse_key(text: str) -> str:
    """Return the key in `text`, which is a key or the content of a key file. It stores nothing."""
    keys = _keys_in(text)
    if not keys or not _is_valid(keys[0]):
        raise UsageError(f"That is not a key, or it is mistyped. A key is one line that starts with {KEY_PREFIX}.")
    return keys[0]


def store_key(text: str) -> str:
    """Put the key in `text` in use, and return it. Earlier keys stay, to open what they encrypted."""
    key = parse_key(text)
    keys = stored_keys()
    if keys[:1] != [key]:
        lines = [_FILE_HEADING, *dict.fromkeys([key, *keys])]
        write_durably(key_file(), [f"{line}\n".encode() for line in lines])
    return key


def _keys_in(text: str) -> list[str]:
    lines = [line.strip().upper() for line in text.splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def _is_valid(key: str) -> bool:
    try:
        pyrage.x25519.Identity.from_str(key)
    except pyrage.IdentityError:
        return False
    return True
