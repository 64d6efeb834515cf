"""The files that Codex keeps beside its rollouts: thread names, prompt history, imports and memories.

Each is named by itself, because the same folder holds login data.
"""

import re
from collections.abc import Iterator

import msgspec
from msgspec import Struct

from ....schemas import records as r
from ...times import from_seconds
from .. import common
from ..contract import Head, NoState, Record, Source

VERSION = 1

_NAMES_FILE = "session_index.jsonl"
_HISTORY_FILE = "history.jsonl"
_IMPORTS_FILE = "external_agent_session_imports.json"
_MEMORY_FOLDERS = ("memories", "memories_v2")
_MEMORY_FILES = ("MEMORY.md", "memory_summary.md", "raw_memories.md")
_SUMMARIES_FOLDER = "rollout_summaries"
_SUMMARISED_THREAD = re.compile(rf"thread_id: ({common.UUID.pattern})")


class ThreadName(Struct):
    id: str
    thread_name: str


class TypedPrompt(Struct):
    session_id: str
    ts: float
    text: str


class Import(Struct):
    imported_thread_id: str
    source_path: str
    imported_at: float = 0


class Ledger(Struct):
    records: list[Import]


def detect_names(head: Head) -> bool:
    return head.path.name == _NAMES_FILE and head.has("id", "thread_name")


def parse_name(record: Record, _: NoState) -> Iterator[r.Item]:
    """Read one naming of a thread. The last entry for a thread is its name."""
    entry = msgspec.json.decode(record.data, type=ThreadName)
    yield r.Session(entry.id, title=entry.thread_name, weight=1)


def detect_history(head: Head) -> bool:
    return head.path.name == _HISTORY_FILE and head.has("session_id", "ts", "text")


def parse_prompt(record: Record, _: NoState) -> Iterator[r.Item]:
    """Keep a typed prompt as a fact. As a message it would double the prompt in the thread's rollout."""
    prompt = msgspec.json.decode(record.data, type=TypedPrompt)
    key = r.scoped(prompt.session_id, common.fingerprint(prompt.ts, prompt.text))
    yield r.Fact("typed_prompt", key, {"text": prompt.text}, prompt.session_id, from_seconds(prompt.ts))


def detect_imports(head: Head) -> bool:
    return head.path.name == _IMPORTS_FILE and b"imported_thread_id" in head.data


def parse_imports(record: Record, _: NoState) -> Iterator[r.Item]:
    """Read which of another agent's transcripts each imported thread came from."""
    for entry in msgspec.json.decode(record.data, type=Ledger).records:
        thread = entry.imported_thread_id
        data = {"source_path": entry.source_path}
        yield r.Fact("codex_import", thread, data, thread, from_seconds(entry.imported_at))


def detect_memory(head: Head) -> bool:
    folder = head.path.parent
    if folder.name == _SUMMARIES_FOLDER:
        return folder.parent.name in _MEMORY_FOLDERS and head.path.suffix == ".md"
    return folder.name in _MEMORY_FOLDERS and head.path.name in _MEMORY_FILES


def parse_memory(record: Record, _: NoState) -> Iterator[r.Item]:
    text = record.data.decode().replace("\r\n", "\n")
    key = "/".join(record.path.parts[-2:])
    summarised = _SUMMARISED_THREAD.match(text)
    if summarised is None:
        yield from common.document("memory", key, record.path.name, text)
        return
    # With its key scoped by the thread, a summary is forgotten when that thread is.
    thread = summarised[1]
    yield from common.document(thread, key, record.path.name, text)
    yield r.Session(r.scoped(thread, key), agent="memory", weight=1)


NAMES = Source("codex-names", "codex", VERSION, detect_names, parse_name, side_file=True)
HISTORY = Source(
    "codex-history",
    "codex",
    VERSION,
    detect_history,
    parse_prompt,
    side_file=True,
)
IMPORTS = Source(
    "codex-imports",
    "codex",
    VERSION,
    detect_imports,
    parse_imports,
    side_file=True,
)
MEMORIES = Source(
    "codex-memory",
    "codex",
    VERSION,
    detect_memory,
    parse_memory,
    layout="text",
    beside=r"memory_summary\.md|raw_memories\.md",  # Other agents have a memories/MEMORY.md too.
)
SOURCES = (NAMES, HISTORY, IMPORTS, MEMORIES)
