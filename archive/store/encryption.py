"""Encrypting files in the age format, with the user's key.

The key is kept outside the archive, so no backup holds it. Its file is one that `age --identity` reads.
"""

from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

import pyrage
from platformdirs import user_config_path

from ..errors import DamagedError, ThreadkeepError

MAGIC = b"age-encryption.org/v1\n"
HOW_TO_ADD = "Give this machine the key that you saved, with `threadkeep key set`."
_IF_LOST = "Without that key, nothing can open it."


class KeyProblemError(ThreadkeepError):
    """The key is missing, or is not the one that a file was encrypted with."""


def key_file() -> Path:
    return user_config_path("threadkeep", appauthor=False) / "age.key"


def keys_in(text: str) -> list[str]:
    """List the lines of a key file that are not comments."""
    lines = [line.strip().upper() for line in text.splitlines()]
    return [line for line in lines if line and not line.startswith("#")]


def is_key(text: str) -> bool:
    try:
        pyrage.x25519.Identity.from_str(text)
    except pyrage.IdentityError:
        return False
    return True


def new_key() -> str:
    return str(pyrage.x25519.Identity.generate())


def stored_keys() -> list[str]:
    """List this machine's keys, the one in use first."""
    if not key_file().exists():
        return []
    keys = keys_in(key_file().read_text("utf-8-sig", "replace"))
    if not keys or not all(map(is_key, keys)):
        raise KeyProblemError(f"{key_file()} is damaged. Move it away. {HOW_TO_ADD}")
    return keys


def key_in_use() -> str:
    """Return the key that new files are encrypted with. Raises if there is none."""
    for key in stored_keys():
        return key
    raise KeyProblemError(
        f"This machine has no encryption key: there is no {key_file()}. If you have saved one, give it with "
        "`threadkeep key set`. To make your first, run `threadkeep key new`."
    )


def key_id(key: str) -> str:
    """Name a key in a way that gives nothing of it away."""
    return sha256(key.encode()).hexdigest()[:16]


def key_with_id(wanted: str, what: object) -> str:
    """Return the stored key that `what` was encrypted with."""
    for key in stored_keys():
        if key_id(key) == wanted:
            return key
    raise _no_key_for(what)


def encrypt(parts: Iterable[bytes], key: str) -> bytes:
    recipient = pyrage.x25519.Identity.from_str(key).to_public()
    encrypted: bytes = pyrage.encrypt(b"".join(parts), [recipient])
    return encrypted


def decrypt(data: bytes, what: object, keys: list[str] | None = None) -> bytes:
    """Decrypt with any of the keys: by default, the stored ones. `what` names the data in an error."""
    identities = [pyrage.x25519.Identity.from_str(key) for key in keys or stored_keys()]
    if not identities:
        raise _no_key_for(what)
    try:
        plain: bytes = pyrage.decrypt(data, identities)
    except (pyrage.DecryptError, OSError) as error:
        if "no matching keys" in str(error).lower():
            raise _no_key_for(what) from None
        raise DamagedError(f"{what} is cut short or corrupt.") from None
    return plain


def _no_key_for(what: object) -> KeyProblemError:
    if key_file().exists():
        fault = f"{what} was encrypted with another key than this machine's ({key_file()})."
    else:
        fault = f"{what} is encrypted, and this machine has no key: there is no {key_file()}."
    return KeyProblemError(f"{fault} {HOW_TO_ADD} {_IF_LOST}")
