"""What a ChatGPT export holds beside its chats: the list of its shards, and Codex cloud tasks."""

from collections.abc import Iterator
from typing import Any

import msgspec

from ....schemas import records as r
from ...texts import strings_in
from ..common import as_dict, as_list, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from .parser import ASSET_KEYS

VERSION = 1


def detect_manifest(head: Head) -> bool:
    return any("conversations.json" in as_dict(record.get("logical_files")) for record in head.records)


def parse_manifest(record: Record, _: NoState) -> Iterator[r.Item]:
    """Note each shard, so that the `problems` view can list those that the archive lacks."""
    for name in msgspec.json.decode(record.data)["logical_files"]["conversations.json"]["files"]:
        yield r.Fact("expected_file", str(record.path.parent / name), {}, revision=0)


def detect_tasks(head: Head) -> bool:
    turns = (as_dict(turn) for task in head.records if "id" in task for turn in as_list(task.get("turns")))
    return any("role" in turn and ("input_items" in turn or "output_items" in turn) for turn in turns)


def parse_task(record: Record, _: NoState) -> Iterator[r.Item]:
    task = msgspec.json.decode(record.data)
    session = as_text(task["id"])
    for number, turn in enumerate(task["turns"]):
        role = as_text(turn.get("role"))
        items = as_list(turn.get("input_items" if role == "user" else "output_items"))
        blocks = [block for item in items for block in _blocks(as_dict(item))]
        key = r.scoped(session, as_text(turn.get("id") or number))
        yield r.Message(session, key, role, "human" if role == "user" else "assistant", blocks)
    yield r.Session(session, as_name(task.get("title")), agent="codex-cloud", exists=True)


def _blocks(item: dict[str, Any]) -> list[r.Block]:
    if item.get("type") not in (None, "message"):
        texts = strings_in([value for name, value in item.items() if name != "type"])
        return [r.Context("\n".join(texts), as_text(item["type"]))]
    parts = as_list(item.get("content")) or [item.get("content") or item.get("text")]
    texts = strings_in([part.get("text") if isinstance(part, dict) else part for part in parts])
    return prose("".join(texts))


MANIFEST = Source(
    "chatgpt-manifest", "chatgpt", VERSION, detect_manifest, parse_manifest, side_file=True, asset_keys=ASSET_KEYS
)
TASKS = Source("chatgpt-codex-tasks", "chatgpt", VERSION, detect_tasks, parse_task)
