"""What a ChatGPT export holds beside its chats: the list of its shards, and Codex cloud tasks."""

from collections.abc import Iterator

import msgspec

from ...schemas import records as r
from ..texts import strings_in
from .chatgpt import ASSET_KEYS
from .common import as_dict, as_list, as_name, as_text, prose
from .contract import Head, NoState, Record, Source

VERSION = 1


def detect_manifest(head: Head) -> bool:
    return any("conversations.json" in as_dict(record.get("logical_files")) for record in head.records)


def parse_manifest(record: Record, _: NoState) -> Iterator[r.Item]:
    """The `problems` view lists each expected file that the archive lacks."""
    for name in msgspec.json.decode(record.data)["logical_files"]["conversations.json"]["files"]:
        yield r.Fact("expected_file", str(record.path.parent / name), {}, revision=0)


def detect_tasks(head: Head) -> bool:
    turns = (as_dict(turn) for task in head.records if "id" in task for turn in as_list(task.get("turns")))
    return any("role" in turn and ("input_items" in turn or "output_items" in turn) for turn in turns)


def parse_task(record: Record, _: NoState) -> Iterator[r.Item]:
    task = msgspec.json.decode(record.data)
    session = as_text(task["id"])
    for number, turn in enumerate(task["turns"]):
        role, blocks = as_text(turn.get("role")), list[r.Block]()
        for item in map(as_dict, as_list(turn.get("input_items" if role == "user" else "output_items"))):
            if item.get("type") in (None, "message"):
                parts = as_list(item.get("content")) or [item.get("content") or item.get("text")]
                blocks += prose("".join(strings_in([p.get("text") if isinstance(p, dict) else p for p in parts])))
            else:
                blocks.append(r.Context("\n".join(strings_in({**item, "type": None})), as_text(item["type"])))
        key = r.scoped(session, as_text(turn.get("id") or number))
        yield r.Message(session, key, role, "human" if role == "user" else "assistant", blocks)
    yield r.Session(session, as_name(task.get("title")), agent="codex-cloud", exists=True)


MANIFEST = Source(
    "chatgpt-manifest", "chatgpt", VERSION, detect_manifest, parse_manifest, side_file=True, asset_keys=ASSET_KEYS
)
TASKS = Source("chatgpt-codex-tasks", "chatgpt", VERSION, detect_tasks, parse_task)
