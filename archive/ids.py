"""Public ids: 63-bit hashes of an origin and the provider's identity, shown as 16 hex digits."""

from hashlib import sha256
from struct import Struct

SHORT_ID_LENGTH = 10
_first_64_bits = Struct(">Q").unpack_from


def digest63(data: bytes) -> int:
    bits: int = _first_64_bits(sha256(data).digest())[0]
    return bits >> 1


def identity(origin: str, kind: str, key: str) -> int:
    return digest63(f"{origin}\0{kind}\0{key}".encode())


def public(number: int) -> str:
    return f"{number:016x}"


def public_or_none(number: int | None) -> str | None:
    return None if number is None else public(number)
