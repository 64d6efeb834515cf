"""The content of one ChatGPT message, as blocks."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import msgspec

from ...schemas import records as r
from ..texts import strings_in
from .common import as_dict, as_list, as_name, as_text, json_or_text

_MARKER = re.compile("\ue200([^\ue200\ue201]*)\ue201|[\ue200-\ue206]|【\\d+(?::\\d+)?†[^】]{0,200}】")
_ENTITY_NAME = re.compile(r'\[\s*"[^"]*"\s*,\s*"((?:[^"\\]|\\.)*)"')
_TEXT_FIELDS = (
    "user_profile",
    "user_instructions",
    "model_set_context",
    "title",
    "url",
    "text",
    "result",
    "summary",
    "output_str",
)


def _visible(marker: re.Match[str]) -> str:
    kind, *fields = (marker[1] or "").split("\ue202")
    if kind.endswith("entity") and fields and (name := _ENTITY_NAME.match(fields[0])):
        with suppress(ValueError):
            return msgspec.json.decode(f'"{name[1]}"', type=str)
        return name[1]
    return fields[0] if kind == "url" and fields else ""


def without_markers(text: str) -> str:
    """Citations are marked with private-use characters. Names and link labels inside them are part of the sentence."""
    if text.isascii() or not ("\ue200" in text or "\ue203" in text or "†" in text):
        return text
    return _MARKER.sub(_visible, text)


def blocks_of(content: dict[str, Any], metadata: dict[str, Any]) -> list[r.Block]:
    kind = content.get("content_type")
    blocks: list[r.Block] = []
    if "parts" in content:
        for part in content["parts"] or ():
            blocks += _part(part)
        if kind in ("thoughts", "reasoning_recap"):
            blocks = [r.Thinking(joined(blocks))]
    elif kind == "thoughts":
        texts = (strings_in([thought.get("summary"), thought.get("content")]) for thought in content["thoughts"])
        blocks += [r.Thinking("\n".join(text)) for text in texts if text]
    elif kind == "reasoning_recap":
        blocks.append(r.Thinking(as_text(content.get("content"))))
    else:
        known = strings_in([content.get(name) for name in _TEXT_FIELDS])
        others = {name: value for name, value in content.items() if name not in ("content_type", "language")}
        if text := "\n".join(known or strings_in(others)):
            blocks.append(r.Text(without_markers(text)))
    if len(metadata) > ("model_slug" in metadata):
        _add_metadata(blocks, metadata)
    return blocks


def _part(part: Any) -> Iterator[r.Block]:
    if isinstance(part, str):
        if part:
            yield r.Text(without_markers(part))
    elif isinstance(part, dict):
        if text := part.get("text"):
            yield r.Text(as_text(text))
        holder = as_dict(part.get("audio_asset_pointer")) or part
        if pointer := holder.get("asset_pointer"):
            audio = f"audio/{holder['format']}" if holder.get("format") else None
            yield r.Attachment(media_type=audio, asset=pointer.rpartition("://")[2])


def _add_metadata(blocks: list[r.Block], metadata: dict[str, Any]) -> None:
    pointed = {block.asset: block for block in blocks if isinstance(block, r.Attachment)}
    for upload in map(as_dict, as_list(metadata.get("attachments"))):
        block = pointed.get(upload.get("id")) or r.Attachment(asset=as_name(upload.get("id")))
        block.name = as_name(upload.get("name"))
        block.media_type = as_name(upload.get("mime_type") or upload.get("mimeType"))
        if upload.get("id") not in pointed:
            blocks.append(block)
    for document in map(as_dict, as_list(as_dict(metadata.get("canvas")).get("user_created_textdocs"))):
        blocks.append(r.Attachment(as_name(document.get("title")), text=as_text(document.get("content"))))
    if not blocks and (profile := strings_in(metadata.get("user_context_message_data"))):
        blocks.append(r.Text("\n".join(profile)))
    if cited := dict.fromkeys(_cited(metadata)):
        blocks.append(r.Context("\n".join(cited), "citations"))


def _cited(metadata: dict[str, Any]) -> Iterator[str]:
    found = [as_dict(citation).get("metadata") for citation in as_list(metadata.get("citations"))]
    for reference in map(as_dict, as_list(metadata.get("content_references"))):
        found += [reference, *as_list(reference.get("items")), *as_list(reference.get("sources"))]
    for source in map(as_dict, found):
        if source.get("url"):
            yield " ".join(strings_in([source.get("title"), source["url"]]))


def tool_input(blocks: list[r.Block]) -> Any:
    """Canvas and most other tools take JSON, written as the message's text."""
    return json_or_text(joined(blocks))


def joined(blocks: list[r.Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, r.Text))
