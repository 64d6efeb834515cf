"""Cursor's agent transcripts: prompts, replies and tool calls, with no ids, times, results or usage."""

from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

import msgspec
from msgspec import Struct

from ...schemas import records as r
from . import common
from .common import as_dict, as_name, as_text, fingerprint, prose
from .contract import Head, Record, Source

VERSION = 1


class State(Struct):
    session: str = ""
    last: str = r.ROOT


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    return [home / ".cursor" / "projects"]


def claims(path: PurePosixPath) -> bool:
    return "agent-transcripts" in path.parts and (
        path.suffix == ".jsonl" or (path.suffix == ".txt" and ".cursor" in path.parts)
    )


def detect(head: Head) -> bool:
    return any(
        line.keys() == {"role", "message"} and isinstance(as_dict(line["message"]).get("content"), list)
        for line in head.records[:2]
    )


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line, path = msgspec.json.decode(record.data), record.path
    is_subagent = path.parent.name == "subagents"
    if not state.session:
        # A file that was renamed no longer has a name of its own, so its first line tells it from its namesakes.
        state.session = path.stem if common.UUID.fullmatch(path.stem) else r.scoped(fingerprint(line), path.stem)
        if is_subagent:
            yield r.Session(state.session, parent=path.parent.parent.name, relation="subagent")
    if "role" not in line:
        kind = as_text(line["type"])
        yield r.Event(state.session, kind, detail=as_name(line.get("status")), unknown=kind != "turn_ended")
        return
    role, content = as_text(line["role"]), line["message"]["content"]
    key = r.scoped(state.session, fingerprint(state.last, role, content))
    blocks: list[r.Block] = []
    for part in content if isinstance(content, list) else [{"text": content}]:
        text = as_text(part.get("text"))
        if part.get("type") == "tool_use":
            blocks.append(common.tool_call(f"{key}/{len(blocks)}", part.get("name"), part.get("input")))
        elif part.get("type") == "thinking":
            blocks.append(r.Thinking(as_text(part.get("thinking")) or text))
        elif role == "user":
            blocks += common.inside(text, "user_query") or prose(text)
        else:  # Cursor writes this mark where it leaves out the model's reasoning.
            blocks += prose(text.removesuffix("[REDACTED]").rstrip())
    author: r.Author = (
        "assistant" if role == "assistant" else "human" if role == "user" and not is_subagent else "injected"
    )
    parent, state.last = state.last, key
    yield r.Message(state.session, key, role, author, blocks, parent=parent)
    # Without times, only the file's own order can say that a rewritten end is the newer one.
    yield r.Session(state.session, leaf=key)


SOURCE = Source("cursor", "cursor", VERSION, detect, parse, State, folders=folders, claims=claims)
