"""The markers of citations in ChatGPT's answers. Most are written with private-use characters."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ..citation_markers import Marker
from ..common import as_dict, as_list, as_text

_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue200-\ue206]|【\\d+(?::\\d+)?†[^】]{0,200}】")
_ENTITY_NAME = re.compile(r'\[\s*"[^"]*"\s*,\s*"((?:[^"\\]|\\.)*)"')
_MARKDOWN_LINK = re.compile(r"(?<!!)\[[^\[\]]*\]\((https?://[^\s)]+)\)")
_WITHOUT_MARKER = ("sources_footnote", "followup_a")

Fields = dict[str, Any]


def _visible(marker: re.Match[str]) -> str:
    """Return the part of a marker that belongs to the sentence: an entity's name or a link's label."""
    kind, *fields = (marker[1] or "").split("\ue202")
    if not fields:
        return ""
    if kind == "url":
        return fields[0]
    name = _ENTITY_NAME.match(fields[0]) if kind.endswith("entity") else None
    if not name:
        return ""
    try:
        return msgspec.json.decode(f'"{name[1]}"', type=str)
    except ValueError:
        return name[1]


def _has_markers(text: str) -> bool:
    return not text.isascii() and ("\ue200" in text or "\ue203" in text or "†" in text)


def without_markers(text: str) -> str:
    return _MARKER.sub(_visible, text) if _has_markers(text) else text


def markers_in(text: str, block: int, metadata: Fields) -> Iterator[Marker]:
    """Yield each source that a text cites, at its marker's place in `without_markers(text)`."""
    if not _has_markers(text):
        return
    found = list(_MARKER.finditer(text))
    urls = _urls_by_marker(text, found, metadata)
    removed = 0
    for marker in found:
        removed += len(marker[0]) - len(_visible(marker))
        for url in urls.get(marker[0], ()):
            yield Marker(block, marker.end() - removed, url)


def _urls_by_marker(text: str, found: list[re.Match[str]], metadata: Fields) -> dict[str, list[str]]:
    """Map the text of each marker to the addresses that it stands for."""
    urls = {}
    for citation in map(as_dict, as_list(metadata.get("citations"))):
        start = citation.get("start_ix")
        # Its index may count UTF-16 units, and then the marker starts a little earlier.
        marker = _MARKER.search(text, start - _surplus_units(text, start)) if isinstance(start, int) else None
        if marker:
            urls[marker[0]] = list(urls_in(as_dict(citation.get("metadata"))))
    references = map(as_dict, as_list(metadata.get("content_references")))
    placed = [reference for reference in references if reference.get("type") not in _WITHOUT_MARKER]
    names = [as_text(reference.get("matched_text")) for reference in placed]
    if not any(names):  # A slim export does not name the markers. Only if the counts agree is their order sure.
        names = [marker[0] for marker in found if len(marker[0]) > 1]
    if len(names) == len(placed):
        for name, reference in zip(names, placed, strict=True):
            linked = list(urls_in(reference)) or _MARKDOWN_LINK.findall(as_text(reference.get("alt")))
            urls[name] = linked or urls.get(name, [])
    return urls


def _surplus_units(text: str, end: int) -> int:
    """Count the characters before `end` that take two units in UTF-16."""
    before = text[:end]
    return len(before.encode("utf-16-le", "surrogatepass")) // 2 - len(before)


def sources_in(reference: Fields) -> Iterator[Fields]:
    """Yield the web pages that a reference names."""
    for source in map(as_dict, [reference, *as_list(reference.get("items")), *as_list(reference.get("sources"))]):
        if source.get("url"):
            yield source


def urls_in(reference: Fields) -> Iterator[str]:
    return (as_text(source["url"]) for source in sources_in(reference))
