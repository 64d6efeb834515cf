"""The content of one ChatGPT message, as blocks."""

from collections.abc import Iterator
from typing import Any

from ....schemas import records as r
from ...texts import strings_in
from .. import citation_markers
from ..common import as_dict, as_list, as_name, as_text, json_or_text
from .markers import markers_in, sources_in, without_markers

_PLOT_NOTICE = "<<ImageDisplayed>>"
_WIDGET_NOTICE = "The latest state of the widget is:"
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
        text = "\n".join(known or strings_in(others))
        if text:
            blocks.append(r.Text(without_markers(text)))
    if not metadata.keys() <= {"model_slug"}:  # Most messages have nothing else, and this saves time.
        _add_metadata(blocks, metadata)
    if kind == "execution_output":
        blocks += _plots(blocks, metadata)
    elif metadata.get("content_references") or metadata.get("citations"):
        blocks += citation_markers.as_blocks(_markers(blocks, content, metadata))
    return blocks


def _markers(
    blocks: list[r.Block], content: dict[str, Any], metadata: dict[str, Any]
) -> Iterator[citation_markers.Marker]:
    """Find the markers that were taken out of each text block."""
    written = {without_markers(part): part for part in as_list(content.get("parts")) if isinstance(part, str)}
    for number, block in enumerate(blocks):
        if isinstance(block, r.Text) and block.text in written:
            yield from markers_in(written[block.text], number, metadata)


def _plots(blocks: list[r.Block], metadata: dict[str, Any]) -> list[r.Block]:
    """Make an attachment of each image that the code interpreter drew, even if the export does not name its file."""
    outputs = map(as_dict, as_list(as_dict(metadata.get("aggregate_result")).get("messages")))
    pointers = [as_text(output.get("image_url")) for output in outputs if output.get("message_type") == "image"]
    attached = {block.asset for block in blocks if isinstance(block, r.Attachment)}
    if not pointers and not attached:
        return [r.Attachment("Plot") for _ in range(joined(blocks).count(_PLOT_NOTICE))]
    assets = [pointer.rpartition("://")[2] or None for pointer in pointers]
    return [r.Attachment("Plot", "image/png", asset=asset) for asset in assets if asset not in attached]


def _part(part: Any) -> Iterator[r.Block]:
    if isinstance(part, str):
        if part:
            yield r.Text(without_markers(part))
    elif isinstance(part, dict):
        if part.get("text"):
            yield r.Text(as_text(part["text"]))
        holder = as_dict(part.get("audio_asset_pointer")) or part
        pointer = holder.get("asset_pointer")
        if pointer:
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
    profile = None if blocks else strings_in(metadata.get("user_context_message_data"))
    if profile:
        blocks.append(r.Text("\n".join(profile)))
    cited = dict.fromkeys(_cited(metadata))
    if cited:
        blocks.append(r.Context("\n".join(cited), "citations"))


def _cited(metadata: dict[str, Any]) -> Iterator[str]:
    references = [as_dict(citation).get("metadata") for citation in as_list(metadata.get("citations"))]
    references += as_list(metadata.get("content_references"))
    for reference in map(as_dict, references):
        for source in sources_in(reference):
            yield " ".join(strings_in([source.get("title"), source["url"]]))


def research_report(content: dict[str, Any], metadata: dict[str, Any]) -> dict[str, Any] | None:
    """Find the report of a Deep Research. It is a whole message, kept in the state of the widget that shows it."""
    states = []
    if "chatgpt_sdk" in metadata or "venus_widget_state" in metadata:
        sdk = as_dict(metadata.get("chatgpt_sdk"))
        response = as_dict(json_or_text(sdk.get("tool_response_metadata")))
        states = [sdk.get("widget_state"), response.get("venus_widget_state"), metadata.get("venus_widget_state")]
    for part in content.get("parts") or ():
        if isinstance(part, str) and part.startswith(_WIDGET_NOTICE):
            states.append(part.removeprefix(_WIDGET_NOTICE))
    for state in states:
        report = as_dict(as_dict(json_or_text(state)).get("report_message"))
        if report:
            return report
    return None


def tool_input(blocks: list[r.Block]) -> Any:
    """Read a call's input. Canvas and most other tools take JSON, written as the message's text."""
    return json_or_text(joined(blocks))


def joined(blocks: list[r.Block]) -> str:
    return "\n".join(block.text for block in blocks if isinstance(block, r.Text))
