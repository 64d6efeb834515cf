"""Public ids: 63-bit hashes of an origin and the provider's identity, shown as 16 hex digits."""

from collections.abc import Callable
from functools import cache
from struct import Struct
from typing import Any

SHORT_ID_LENGTH = 10
# Format 1 took these tools for the ones that they imitate. Notes and forgetting may still use those ids.
FORMER_ORIGINS = {"openclaw": "pi", "qwen-code": "claude-code", "kilo": "opencode"}
# A session can be in the history of both tools of such a pair. It is one session, so they share their ids.
_SHARED_IDS = {"cursor-editor": "cursor", "kimi-code": "kimi-cli"}
_first_64_bits = Struct(">Q").unpack_from


@cache
def _sha256() -> Any:
    from hashlib import sha256  # It loads OpenSSL, and a search only prints ids.

    return sha256


def digest63(data: bytes) -> int:
    bits: int = _first_64_bits(_sha256()(data).digest())[0]
    return bits >> 1


def _prefix(origin: str, kind: str) -> str:
    return f"{_SHARED_IDS.get(origin, origin)}\0{kind}\0"


def identity(origin: str, kind: str, key: str) -> int:
    return digest63(f"{_prefix(origin, kind)}{key}".encode())


def identifier(origin: str, kind: str) -> Callable[[str], int]:
    """Return a function that gives the `identity` of each key, in about half of that one's time."""
    begun = _sha256()(_prefix(origin, kind).encode())

    def id_of(key: str) -> int:
        digest = begun.copy()
        digest.update(f"{key}".encode())
        bits: int = _first_64_bits(digest.digest())[0]
        return bits >> 1

    return id_of


def public(number: int) -> str:
    return f"{number:016x}"


def public_or_none(number: int | None) -> str | None:
    return None if number is None else public(number)
