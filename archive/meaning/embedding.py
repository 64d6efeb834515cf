"""The embedding stage."""

from pathlib import Path
from typing import NamedTuple

from threadkeep.schemas.settings import Settings


class Embedded(NamedTuple):
    texts: int
    more: bool


def owed(root: Path, generation: Path, settings: Settings) -> int:
    return 0


def embed_batch(root: Path, generation: Path, settings: Settings) -> Embedded:
    return Embedded(0, False)
