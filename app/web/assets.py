"""The reader's scripts, styles and logo. Their address changes when they do, so a browser may keep them."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from fastapi import APIRouter, Response

from ...archive.errors import NotFoundError
from ...archive.transcripts.markup import highlight_css

_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_KEEP = {"Cache-Control": "max-age=31536000, immutable"}

router = APIRouter(include_in_schema=False)


@cache
def _files() -> dict[str, bytes]:
    paths = sorted((Path(__file__).parent / "static").iterdir())
    files = {path.name: path.read_bytes() for path in paths if path.suffix in _MEDIA_TYPES}
    return files | {"highlight.css": highlight_css().encode()}


@cache
def folder() -> str:
    """Return the address under which this release's files are served."""
    digest = sha256(b"".join(_files().values())).hexdigest()
    return f"/static/{digest[:12]}"


@router.get("/static/{digest}/{name}")
async def asset(digest: str, name: str) -> Response:
    if f"/static/{digest}" != folder() or name not in _files():
        raise NotFoundError("The reader has no such file. Reload the page.")
    return Response(_files()[name], media_type=_MEDIA_TYPES[Path(name).suffix], headers=_KEEP)
