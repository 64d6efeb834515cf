"""Telling where one file ends and the next starts among a blob's pieces, by how acquire cuts files."""

import re
from collections.abc import Iterable, Iterator

from ...schemas.settings import MIB
from ..parse.heads import identify

_EVEN_CUT = 128 << 10  # A log or a document is cut at multiples of this, and only its last piece is shorter.
_RECORD_CAP = 256 * MIB
_FURTHER_ELEMENTS = re.compile(rb"\s*,\s*\{")
_FIRST_ELEMENTS = re.compile(rb"\s*\[\s*\{")
_ARRAY_END = re.compile(rb"\s*\]\s*")


def split_into_files(pieces: Iterable[bytes]) -> Iterator[list[bytes]]:
    """Group the pieces by the file that they came from. Elements whose array began elsewhere get their own."""
    file: list[bytes] = []
    is_marked = False
    for piece in pieces:
        if file and _continues(file, piece, is_marked):
            file.append(piece)
            continue
        if file:
            yield file
        if _FURTHER_ELEMENTS.match(piece):
            piece = piece.replace(b",", b"[", 1)
        file = [piece]
        is_marked = _layout_of(piece) == "marked"
    if file:
        yield file


def forms_of(piece: bytes) -> list[bytes]:
    """List the forms in which the piece may be stored, as `split_into_files` can turn a comma into a bracket."""
    if _FIRST_ELEMENTS.match(piece):
        return [piece, piece.replace(b"[", b",", 1)]
    if _FURTHER_ELEMENTS.match(piece):
        return [piece, piece.replace(b",", b"[", 1)]
    return [piece]


def _continues(file: list[bytes], piece: bytes, is_marked: bool) -> bool:
    last = file[-1]
    if len(last) % _EVEN_CUT == 0:
        return True
    # `forget` can leave blanks in place of the first elements.
    is_array = next((part.lstrip()[:1] for part in file if not part.isspace()), b"") == b"["
    if is_array and not last.rstrip().endswith(b"]"):
        return bool(_FURTHER_ELEMENTS.match(piece) or _ARRAY_END.fullmatch(piece) or piece.isspace())
    if is_marked:
        return _layout_of(piece) is None and not piece.lstrip().startswith((b"{", b"[", b","))
    return False


def _layout_of(piece: bytes) -> str | None:
    source, _ = identify("", [piece], _RECORD_CAP)
    return source.layout if source else None
