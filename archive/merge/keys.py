"""Making, storing and reading the user's key, which encrypts the shared folder and, if they wish, backups."""

from ..errors import UsageError
from ..store import encryption
from ..store.encryption import KeyProblemError as KeyProblemError
from ..store.encryption import key_file as key_file
from ..store.encryption import stored_keys
from ..store.files import write_durably

KEY_PREFIX = "AGE-SECRET-KEY-1"
_FILE_HEADING = "# Threadkeep encrypts with the first key, and decrypts with any. Keep a copy on another device."


def read_key() -> str | None:
    """Return the key in use, or None if this machine has none."""
    return next(iter(stored_keys()), None)


def make_key() -> str:
    """Return the key in use. If this machine has none, a new one is made and stored."""
    return read_key() or store_key(encryption.new_key())


def parse_key(text: str) -> str:
    """Return the key in `text`, which is a key or the content of a key file. It stores nothing."""
    keys = encryption.keys_in(text)
    if not keys or not all(map(encryption.is_key, keys)):
        raise UsageError(f"That is not a key, or it is mistyped. A key is one line that starts with {KEY_PREFIX}.")
    return keys[0]


def store_key(text: str) -> str:
    """Put the key in `text` in use, and return it. Earlier keys stay, to open what they encrypted."""
    key = parse_key(text)
    before = stored_keys()
    after = list(dict.fromkeys([*encryption.keys_in(text), *before]))
    if after != before:
        write_durably(key_file(), [f"{line}\n".encode() for line in [_FILE_HEADING, *after]])
    return key
