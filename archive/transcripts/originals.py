"""The stored bytes behind a session or an attachment."""

import base64
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from .. import jsontext, sources
from ..errors import NotFoundError
from ..parse.content import stored, text_from
from ..store import blobs, catalog, durable_db, generations
from ..store.catalog import Version
from ..store.lookup import find_session
from ..store.statements import statements
from ..texts import strings_in

SQL = statements(__file__)


def versions_of(root: Path, session: str) -> list[Version]:
    """Return every stored version of the session's own files, or else of any that hold it, oldest first."""
    with generations.reading(generations.current(root)) as index, durable_db.connect(root, "source") as source:
        rows = index.execute(SQL["versions"], (find_session(index, session),)).fetchall()
        side_files = {name for name, known in sources.registry().items() if known.side_file}
        own = [version for version, name, is_shared in rows if name not in side_files and not is_shared]
        chosen = own or [version for version, _, _ in rows]
        return sorted((catalog.version(source, version) for version in chosen), key=lambda v: (v.acquired_at, v.id))


def raw(root: Path, session: str, number: int | None) -> Iterator[bytes]:
    versions = versions_of(root, session)
    if number is not None and not 1 <= number <= len(versions):
        raise NotFoundError(f"This session has versions 1 to {len(versions)}.")
    with durable_db.connect(root, "source") as source:
        yield from blobs.read_version(root, source, versions[-1 if number is None else number - 1].id)


def attachment(root: Path, attachment_id: str) -> tuple[bytes, str | None, str | None]:
    """Its bytes, name and media type."""
    ids = re.fullmatch("([0-7][0-9a-f]{15})-([0-7][0-9a-f]{15})", attachment_id)
    with generations.reading(generations.current(root)) as index, durable_db.connect(root, "source") as source:
        rows = index.execute(SQL["attachment"], (int(ids[1], 16), int(ids[2], 16))).fetchall() if ids else []
        for name, media_type, asset_version, digest, version, offset, size in rows:
            if asset_version:
                return b"".join(blobs.read_version(root, source, asset_version)), name, media_type
            record = bytearray()
            for block in text_from(stored(root, source, catalog.version(source, version)), offset):
                record += block[: size - len(record)]
                if len(record) >= size:
                    break
            for _, part in jsontext.salvage(bytes(record)):
                for text in strings_in(jsontext.loads(part) if part else None):
                    encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
                    if sha256(encoded.encode("utf-8", "replace")).hexdigest() == digest:
                        return _decoded(encoded), name, media_type
    raise NotFoundError(f"The archive holds no bytes for the attachment {attachment_id!r}.")


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded + "==")
    except ValueError:
        raise NotFoundError("The attachment's data in the transcript is not base64.") from None
