"""The embedding stage: a vector for each passage that a person or a model wrote, made once for the same text."""

import json
import logging
import re
from collections.abc import Iterator
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ..errors import ThreadkeepError, UsageError
from ..store import caches, generations
from ..store.generations import scalar
from ..store.statements import statements

if TYPE_CHECKING:
    from ...schemas.settings import Settings

logger = logging.getLogger(__name__)
SQL = statements(__file__)
FILE = "embeddings.db"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
PASSAGE_CHARACTERS = 800
MOST_PASSAGES = 64
BATCH_TEXTS = 256
BATCH_MESSAGES = 20_000
_EXTRA_PACKAGES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+")
_BREAKS = ("\n\n", "\n", ". ", "。", " ")  # Where a passage may end, the best first.


class Embedded(NamedTuple):
    """What one batch did, and whether `more` is pending."""

    texts: int
    more: bool
    failure: str | None = None


class Choice(NamedTuple):
    """The model that the settings name."""

    key: str  # What its vectors are kept under.
    weights: Path | None  # None for a model that is chosen by name.


class _Batch(NamedTuple):
    passages: list[dict[str, int | bytes]]  # The doc, start and hash of each.
    new_texts: dict[bytes, str]  # Those with no vector yet, by their hash.
    through: int  # The last doc that it covers.
    more: bool


def chosen(root: Path, settings: "Settings") -> Choice:
    """Find the model that the settings name. Raises if there is none, or if the extra is not installed."""
    name = settings.embedding_model
    if not name:
        raise UsageError("Search by meaning is off. `threadkeep meaning on` sets embedding_model and turns it on.")
    if not all(map(find_spec, _EXTRA_PACKAGES)):
        raise UsageError("Search by meaning needs an extra: pip install 'threadkeep[semantic]'")
    folder = root / Path(name).expanduser()
    if not folder.exists() and _HUB_NAME.fullmatch(name):
        return Choice(name, None)
    for weights in (folder / "onnx" / "model.onnx", folder / "model.onnx"):
        if weights.is_file():
            return Choice(_fingerprint(weights), weights)
    raise UsageError(f"embedding_model must be a name such as owner/model, or a folder with model.onnx: {name}")


def _fingerprint(weights: Path) -> str:
    """Hash a sample of the weights, so that a model can be moved, and another in its place is noticed."""
    with weights.open("rb") as file:
        file.seek(weights.stat().st_size // 2)
        return sha256(file.read(1 << 20)).hexdigest()[:16]


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Split a text into passages that fit a small model, and give where each starts."""
    start = 0
    for _ in range(MOST_PASSAGES):
        passage = passage_at(text, start)
        if passage.strip():
            yield start, passage
        start += len(passage)
        if start >= len(text):
            return


def passage_at(text: str, start: int) -> str:
    """Return the passage that begins at `start`. It ends at a paragraph or a sentence if it can."""
    end = start + PASSAGE_CHARACTERS
    if end >= len(text):
        return text[start:]
    for mark in _BREAKS:
        position = text.rfind(mark, start + PASSAGE_CHARACTERS // 2, end)
        if position >= 0:
            return text[start : position + 1]
    return text[start:end]


def _hash(passage: str) -> bytes:
    return sha256(passage.strip().encode()).digest()[:16]


def _embedded_through(root: Path, generation: Path, key: str) -> int:
    with caches.connect(root / FILE) as db:
        return int(scalar(db, SQL["through"], {"model": key, "generation": generation.name}) or 0)


def pending(root: Path, generation: Path, settings: "Settings") -> int:
    """Count the messages that are yet to be embedded."""
    if not settings.embedding_model:
        return 0
    try:
        through = _embedded_through(root, generation, chosen(root, settings).key)
    except ThreadkeepError:
        through = 0  # The stage will say what is wrong, and the others will run.
    with generations.reading(generation) as index:
        return int(scalar(index, SQL["pending"], {"after": through}))


def embed_batch(root: Path, generation: Path, settings: "Settings") -> Embedded:
    """Embed the next few hundred passages. A model that cannot be used is reported, not raised."""
    try:
        choice = chosen(root, settings)
        batch = _next_batch(root, generation, choice.key)
        _store(root, generation, choice.key, batch, _vectors(choice, batch.new_texts))
    except ThreadkeepError as error:
        return Embedded(texts=0, more=False, failure=str(error))
    logger.debug("Embedded %d passages, through doc %d", len(batch.new_texts), batch.through)
    return Embedded(texts=len(batch.new_texts), more=batch.more)


def _next_batch(root: Path, generation: Path, key: str) -> _Batch:
    through = _embedded_through(root, generation, key)
    found: list[dict[str, int | bytes]] = []
    new_texts: dict[bytes, str] = {}
    with generations.reading(generation) as index, caches.connect(root / FILE) as db:
        for number, (doc, text) in enumerate(index.execute(SQL["prose_after"], {"after": through})):
            if len(new_texts) >= BATCH_TEXTS or number >= BATCH_MESSAGES:
                return _Batch(found, new_texts, through, more=True)
            through = doc
            for start, passage in passages(text):
                digest = _hash(passage)
                found.append({"doc": doc, "start": start, "hash": digest})
                if not scalar(db, SQL["has_vector"], {"model": key, "hash": digest}):
                    new_texts[digest] = passage.strip()
    return _Batch(found, new_texts, through, more=False)


def _vectors(choice: Choice, texts: dict[bytes, str]) -> dict[bytes, bytes]:
    """Embed the texts, and return each one's vector as it is stored, by the text's hash."""
    if not texts:
        return {}
    from . import models  # It needs the extra, and is slow to import.

    vectors = models.load(choice.key, choice.weights).embed(list(texts.values()))
    return {digest: vector.astype("<f2").tobytes() for digest, vector in zip(texts, vectors, strict=True)}


def _store(root: Path, generation: Path, key: str, batch: _Batch, vectors: dict[bytes, bytes]) -> None:
    with caches.connect(root / FILE, write=True) as db:
        _drop_walks(db, [folder.name for folder in generation.parent.iterdir()])
        rows = ({"model": key, "hash": digest, "vector": vector} for digest, vector in vectors.items())
        db.executemany(SQL["add_vector"], rows)
        walk = scalar(db, SQL["advance"], {"model": key, "generation": generation.name, "through": batch.through})
        db.executemany(SQL["add_passage"], ({"walk": walk, "model": key, **passage} for passage in batch.passages))


def _drop_walks(db: generations.Connection, kept: list[str]) -> None:
    """Drop the walks of all other generations. A walk is one model's progress through one generation."""
    db.execute(SQL["drop_walks"], {"kept": json.dumps(kept)})


def prune(root: Path, generation: Path) -> int:
    """Remove the vectors of text that `generation` does not hold, and say how many there were."""
    if not (root / FILE).exists():
        return 0
    live: set[bytes] = set()
    with generations.reading(generation) as index:
        for _, text in index.execute(SQL["prose_after"], {"after": 0}):
            live.update(_hash(passage) for _, passage in passages(text))
    with caches.connect(root / FILE, write=True) as db:
        _drop_walks(db, [generation.name])
        gone = [{"id": vector} for vector, digest in db.execute(SQL["hashes"]) if digest not in live]
        db.executemany(SQL["drop_vector"], gone)
    return len(gone)
