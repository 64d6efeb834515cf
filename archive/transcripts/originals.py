"""The stored bytes behind a session or an attachment."""

import base64
import re
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

from .. import jsontext, sources
from ..errors import NotFoundError
from ..parse.content import stored, text_from, up_to
from ..store import blobs, catalog, durable_db, generations
from ..store.catalog import Version
from ..store.lookup import find_session
from ..store.statements import statements
from ..texts import strings_in

SQL = statements(__file__)
_ATTACHMENT_ID = re.compile("(?P<message>[0-7][0-9a-f]{15})-(?P<key>[0-7][0-9a-f]{15})")


def versions_of(root: Path, session: str) -> list[Version]:
    """Return every stored version of the session's own files, or else of any that hold it, oldest first."""
    with generations.reading(generations.current(root)) as index, durable_db.connect(root, "source") as source:
        rows = index.execute(SQL["versions"], {"session": find_session(index, session)}).fetchall()
        side_files = {name for name, known in sources.registry().items() if known.side_file}
        own = [version for version, name, is_shared in rows if name not in side_files and not is_shared]
        chosen = own or [version for version, _, _ in rows]
        return sorted((catalog.version(source, version) for version in chosen), key=lambda v: (v.acquired_at, v.id))


def raw(root: Path, session: str, number: int | None) -> Iterator[bytes]:
    """Yield the bytes of one version of the session's file, counted from 1. None is the last."""
    versions = versions_of(root, session)
    if number is not None and not 1 <= number <= len(versions):
        raise NotFoundError(f"This session has versions 1 to {len(versions)}.")
    version = versions[-1] if number is None else versions[number - 1]
    with durable_db.connect(root, "source") as source:
        yield from blobs.read_version(root, source, version.id)


def attachment(root: Path, attachment_id: str) -> tuple[bytes, str | None, str | None]:
    """Return an attachment's bytes, name and media type."""
    ids = _ATTACHMENT_ID.fullmatch(attachment_id)
    with generations.reading(generations.current(root)) as index, durable_db.connect(root, "source") as source:
        rows = []
        if ids:
            values = {"message": int(ids["message"], 16), "key": int(ids["key"], 16)}
            rows = index.execute(SQL["attachment"], values).fetchall()
        for name, media_type, asset_version, digest, version, offset, size in rows:
            if asset_version:
                return b"".join(blobs.read_version(root, source, asset_version)), name, media_type
            content = stored(root, source, catalog.version(source, version))
            record = b"".join(up_to(text_from(content, offset), size))
            encoded = _base64_in(record, digest)
            if encoded is not None:
                return _decoded(encoded), name, media_type
    raise NotFoundError(f"The archive holds no bytes for the attachment {attachment_id!r}.")


def _base64_in(record: bytes, digest: str) -> str | None:
    """Find the string of a record that has this digest."""
    for _, part in jsontext.salvage(record):
        for text in strings_in(jsontext.loads(part) if part else None):
            encoded = text.partition(";base64,")[2] if text.startswith("data:") else text
            if sha256(encoded.encode("utf-8", "replace")).hexdigest() == digest:
                return encoded
    return None


def _decoded(encoded: str) -> bytes:
    try:
        return base64.b64decode(encoded + "==")
    except ValueError:
        raise NotFoundError("The attachment's data in the transcript is not base64.") from None
