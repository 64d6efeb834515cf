"""Making, storing and reading the user's key, which encrypts the shared folder and, if they wish, backups."""

from contextlib import suppress
from pathlib import Path

from ..errors import DamagedError, UsageError
from ..store import encryption
from ..store.encryption import KeyProblemError as KeyProblemError
from ..store.encryption import key_file as key_file
from ..store.encryption import stored_keys as stored_keys
from ..store.files import write_durably
from . import folders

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


def is_locked_against(folder: Path, keys: list[str]) -> bool:
    """Whether machines have published to this shared folder, and none of these keys opens what they wrote."""
    parts = folders.parts_in(folder)
    if not keys:
        return bool(parts)
    is_locked = False
    for path in (path for part in parts for path in folders.catalog_files(part)):
        with suppress(DamagedError, FileNotFoundError):  # It has not arrived whole, so it tells nothing.
            try:
                encryption.decrypt(path.read_bytes(), path, keys)
                return False
            except KeyProblemError:
                is_locked = True
    return is_locked


def check_fits(folder: Path, text: str) -> None:
    """Raise if the key in `text` is not that of this shared folder. It stores nothing."""
    if is_locked_against(folder, encryption.keys_in(text)):
        raise UsageError(
            f"That key does not open {folder}, so it was not stored. "
            "The right one is what `threadkeep key show` prints on a machine that writes there."
        )
