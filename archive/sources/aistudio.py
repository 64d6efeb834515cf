"""Google AI Studio prompts: a file for each chat, which as a rule has no id, title or extension."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from ...schemas import records as r
from ..texts import strings_in
from ..times import from_iso
from . import common
from .common import as_dict, as_list, as_name, as_text, fingerprint, prose
from .contract import Head, NoState, Record, Source
from .shapes import gemini

VERSION = 2
# What a browser or a file manager adds to the name of a second copy.
_COPY_SUFFIX = re.compile(r"(?: ?\(\d{1,3}\)| - Copy| copy(?: \d{1,3})?)+$")

_FILES = ("inlineImage", "inlineFile", "inlineAudio", "inlineVideo")
_LINKS = ("driveDocument", "driveImage", "driveAudio", "driveVideo", "youtubeVideo")


def detect(head: Head) -> bool:
    return any(isinstance(record.get("chunkedPrompt"), dict) for record in head.records)


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    chat = msgspec.json.decode(record.data)
    file_name = record.path.name.removesuffix(".json")
    name = _plain_name(file_name)
    listed = as_list(chat["chunkedPrompt"].get("chunks"))
    chunks = [chunk for chunk in listed if isinstance(chunk, dict)]
    if len(chunks) < len(listed):
        yield r.Problem("bad_record", "A chunk is not an object.")
    opening = fingerprint(*(_identity(chunk) for chunk in chunks[:1]))  # It tells apart chats that have one name.
    session = as_name(chat.get("id")) or r.scoped(opening, name)
    former_session = as_name(chat.get("id")) or r.scoped(opening, file_name)
    if former_session != session:
        yield r.FormerKey("session", former_session, session)
    # Chunks with no time are known by the first exchange, which a renamed copy or a branch has too.
    exchange = fingerprint(*map(_identity, chunks[:2])) if len(chunks) > 1 else session
    settings = as_dict(chat.get("runSettings"))
    model = as_text(settings.get("model")).removeprefix("models/") or None
    if settings:
        yield r.Event(session, "run_settings", detail=as_text(settings))
    instruction = _words(as_dict(chat.get("systemInstruction")))
    blocks = prose(instruction)
    if blocks:
        key = r.scoped(exchange, fingerprint(instruction))
        yield r.FormerKey("message", r.scoped(former_session, fingerprint(instruction)), key)
        yield r.Message(session, key, "system", "injected", blocks, parent=r.ROOT, glued=True)
    last = r.ROOT
    keys_by_id: dict[str, str] = {}
    seen: dict[str, int] = {}
    for chunk in chunks:
        at = from_iso(chunk.get("createTime"))
        numbered = common.numbered(seen, _identity(chunk))
        key = r.scoped("" if at else exchange, numbered)
        if not at:
            yield r.FormerKey("message", r.scoped(former_session, numbered), key)
        branch_parent = as_dict(chunk.get("branchParent"))
        parent_name = _plain_name(as_text(branch_parent.get("displayName")))
        if branch_parent.get("promptId") and parent_name not in ("", name):
            yield r.Session(session, parent=r.scoped(opening, parent_name), relation="fork", revision=at)
        if chunk.get("errorMessage"):
            yield r.Event(session, "error", at, as_text(chunk["errorMessage"]))
        blocks = _blocks(chunk, key, last)
        if not blocks:
            continue
        role = as_text(chunk.get("role"))
        parent = keys_by_id.get(as_text(branch_parent.get("id")), last)
        if role == "user":
            yield r.Message(session, key, role, "human", blocks, at, parent=parent)
        else:
            yield r.Message(session, key, role, "assistant", blocks, at, model, parent)
        if as_text(chunk.get("id")):
            keys_by_id[as_text(chunk["id"])] = key
        last = key
    # Of two copies of a chat with no times, the longer is taken for the newer.
    revision = max((from_iso(chunk.get("createTime")) or len(chunks) for chunk in chunks), default=0)
    yield r.Session(
        session,
        as_name(chat.get("displayName")) or name,
        leaf=last,
        started_at=from_iso(chat.get("createTime")),
        revision=revision,
        exists=True,
    )


def _plain_name(file_name: str) -> str:
    return _COPY_SUFFIX.sub("", file_name) or file_name


def _words(chunk: dict[str, Any]) -> str:
    """Return a chunk's text. Its `parts` are the fragments of the stream, which join up to the same."""
    fragments = (as_text(as_dict(part).get("text")) for part in as_list(chunk.get("parts")))
    return as_text(chunk.get("text")) or "".join(fragments)


def _identity(chunk: dict[str, Any]) -> str:
    others = strings_in([chunk.get(name) for name in (*_FILES, *_LINKS, "executableCode", "codeExecutionResult")])
    return fingerprint(chunk.get("role"), chunk.get("createTime"), _words(chunk), *others)


def _blocks(chunk: dict[str, Any], key: str, previous_key: str) -> list[r.Block]:
    text = _words(chunk)
    blocks = gemini.said({"text": text, "thought": chunk.get("isThought")})
    for kind in (*_FILES, *_LINKS):
        file = as_dict(chunk.get(kind))
        if file:
            name = as_name(file.get("name")) or (f"{kind} {file['id']}" if file.get("id") else None)
            blocks.append(gemini.attachment(file, name))
    code = chunk.get("executableCode")
    if code:
        blocks.append(r.ToolCall(key, "code_execution", code))
    ran = as_dict(chunk.get("codeExecutionResult"))
    if ran:
        failed = ran["outcome"] not in ("OUTCOME_OK", 1) if ran.get("outcome") else None
        blocks.append(r.ToolResult(key if code else previous_key, as_text(ran.get("output")), failed))
    grounding = as_dict(chunk.get("grounding"))
    cited = strings_in([grounding.get("groundingSources"), grounding.get("groundingChunks")])
    if cited:
        blocks.append(r.Context("\n".join(cited), "citations"))
    return blocks


SOURCE = Source("aistudio", "aistudio", VERSION, detect, parse)
