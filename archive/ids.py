"""Public ids: 63-bit hashes of an origin and the provider's identity, shown as 16 hex digits."""

from hashlib import sha256

SHORT_ID_LENGTH = 10


def digest63(data: bytes) -> int:
    return int.from_bytes(sha256(data).digest()[:8]) >> 1


def identity(origin: str, kind: str, key: str) -> int:
    return digest63(f"{origin}\0{kind}\0{key}".encode())


def public(number: int) -> str:
    return f"{number:016x}"


def public_or_none(number: int | None) -> str | None:
    return None if number is None else public(number)
