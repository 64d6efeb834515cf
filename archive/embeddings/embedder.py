"""The embedding stage: a vector for each passage that a person or a model wrote, made once for the same text."""

import json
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

SQL = statements(__file__)
FILE = "embeddings.db"
DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"
PASSAGE_CHARACTERS, MOST_PASSAGES = 800, 64
BATCH_TEXTS, BATCH_MESSAGES = 256, 20_000


class Embedded(NamedTuple):
    texts: int
    more: bool
    failure: str | None = None


class Choice(NamedTuple):
    key: str  # What its vectors are kept under.
    weights: Path | None  # None for a model that is chosen by name.


def chosen(root: Path, settings: "Settings") -> Choice:
    name = settings.embedding_model
    if not name:
        raise UsageError(
            f'Search by meaning is off. Put embedding_model = "Xenova/all-MiniLM-L6-v2" in {root / "settings.toml"}, '
            "then run `threadkeep sync`."
        )
    if not all(map(find_spec, ("huggingface_hub", "numpy", "onnxruntime", "tokenizers"))):
        raise UsageError("Search by meaning needs an extra: pip install 'threadkeep[semantic]'")
    folder = root / Path(name).expanduser()
    if not folder.exists() and re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return Choice(name, None)
    for weights in (folder / "onnx" / "model.onnx", folder / "model.onnx"):
        if weights.is_file():
            # Known by a sample of its weights, so that it can be moved, and another in its place is noticed.
            with weights.open("rb") as file:
                file.seek(weights.stat().st_size // 2)
                return Choice(sha256(file.read(1 << 20)).hexdigest()[:16], weights)
    raise UsageError(f"embedding_model must be a name such as owner/model, or a folder with model.onnx: {name}")


def passages(text: str) -> Iterator[tuple[int, str]]:
    """Stretches that fit a small model, with where each starts. They end at a paragraph or a sentence if they can."""
    start = 0
    for _ in range(MOST_PASSAGES):
        passage = passage_at(text, start)
        if passage.strip():
            yield start, passage
        if (start := start + len(passage)) >= len(text):
            return


def passage_at(text: str, start: int) -> str:
    end = start + PASSAGE_CHARACTERS
    if end < len(text):
        breaks = (text.rfind(mark, start + PASSAGE_CHARACTERS // 2, end) for mark in ("\n\n", "\n", ". ", "。", " "))
        end = next((at + 1 for at in breaks if at >= 0), end)
    return text[start:end]


def _hash(passage: str) -> bytes:
    return sha256(passage.strip().encode()).digest()[:16]


def _through(root: Path, generation: Path, key: str) -> int:
    with caches.connect(root / FILE) as db:
        return int(scalar(db, SQL["through"], (key, generation.name)) or 0)


def pending(root: Path, generation: Path, settings: "Settings") -> int:
    """How many messages are yet to be embedded."""
    if not settings.embedding_model:
        return 0
    try:
        through = _through(root, generation, chosen(root, settings).key)
    except ThreadkeepError:
        through = 0  # The stage will say what is wrong, and the others will run.
    with generations.reading(generation) as index:
        return int(scalar(index, SQL["owed"], (through,)))


def embed_batch(root: Path, generation: Path, settings: "Settings") -> Embedded:
    try:
        return _embed_batch(root, generation, chosen(root, settings))
    except ThreadkeepError as error:
        return Embedded(0, False, str(error))


def _embed_batch(root: Path, generation: Path, choice: Choice) -> Embedded:
    through, more = _through(root, generation, choice.key), False
    places: list[tuple[int, int, bytes]] = []
    new: dict[bytes, str] = {}
    with generations.reading(generation) as index, caches.connect(root / FILE) as db:
        for number, (doc, text) in enumerate(index.execute(SQL["prose_after"], (through,))):
            if more := len(new) >= BATCH_TEXTS or number >= BATCH_MESSAGES:
                break
            through = doc
            for start, passage in passages(text):
                places.append((doc, start, digest := _hash(passage)))
                if not scalar(db, SQL["has_vector"], (choice.key, digest)):
                    new[digest] = passage.strip()
    vectors = []
    if new:
        from . import models

        vectors = [vector.astype("<f2").tobytes() for vector in models.load(*choice).embed(list(new.values()))]
    with caches.connect(root / FILE, write=True) as db:
        _drop_walks(db, [folder.name for folder in generation.parent.iterdir()])
        db.executemany(SQL["add_vector"], ((choice.key, *row) for row in zip(new, vectors, strict=True)))
        walk = scalar(db, SQL["advance"], (choice.key, generation.name, through))
        db.executemany(SQL["add_passage"], ((walk, doc, start, choice.key, digest) for doc, start, digest in places))
    return Embedded(len(new), more)


def _drop_walks(db: generations.Connection, kept: list[str]) -> None:
    db.execute(SQL["drop_walks"], {"kept": json.dumps(kept)})


def prune(root: Path, generation: Path) -> int:
    """Remove the vectors of text that `generation` does not hold, and say how many there were."""
    if not (root / FILE).exists():
        return 0
    with generations.reading(generation) as index:
        live = {_hash(part) for _, text in index.execute(SQL["prose_after"], (0,)) for _, part in passages(text)}
    with caches.connect(root / FILE, write=True) as db:
        _drop_walks(db, [generation.name])
        gone = [(vector,) for vector, digest in db.execute(SQL["hashes"]) if digest not in live]
        db.executemany(SQL["drop_vector"], gone)
    return len(gone)
