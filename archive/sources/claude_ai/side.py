"""The projects and memories in a Claude.ai export, as documents. Who made them is not read."""

from collections.abc import Iterator

import msgspec

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_dict, as_list, as_name, as_text, fingerprint
from ..contract import Head, NoState, Record, Source

VERSION = 2

_MEMORY_FIELDS = ("conversations_memory", "project_memories", "memory_files")


def _document(kind: str, key: str, title: str, text: object, at: int | None) -> list[r.Item]:
    words = as_text(text)
    return common.document(kind, key, title, words, at=at) if words.strip() else []


def detect_projects(head: Head) -> bool:
    return head.has("uuid", "name", "docs", "prompt_template") or head.has("uuid", "name", "docs", "is_starter_project")


def parse_project(record: Record, _: NoState) -> list[r.Item]:
    project = msgspec.json.decode(record.data)
    key = as_text(project["uuid"])
    name = as_name(project.get("name")) or "Project"
    changed_at = from_iso(project.get("updated_at")) or from_iso(project.get("created_at"))
    about = "\n\n".join(filter(None, map(as_name, (project.get("description"), project.get("prompt_template")))))
    items = _document("project", key, name, about, changed_at)
    for file in map(as_dict, as_list(project.get("docs"))):
        file_name = as_name(file.get("filename")) or "Untitled"
        file_key = as_name(file.get("uuid")) or fingerprint(key, file_name)
        added_at = from_iso(file.get("created_at"))
        items += _document("project_file", file_key, f"{name}: {file_name}", file.get("content"), added_at)
    return items or [r.PassedOver("empty")]


def detect_memories(head: Head) -> bool:
    return any(head.has("account_uuid", name) for name in _MEMORY_FIELDS)


def parse_memories(record: Record, _: NoState) -> Iterator[r.Item]:
    memories = msgspec.json.decode(record.data)
    account = memories["account_uuid"]  # It tells the memories of two accounts apart, and is kept only in a hash.
    items = _document("memory", fingerprint(account), "Memory", memories.get("conversations_memory"), None)
    for project, text in as_dict(memories.get("project_memories")).items():
        items += _document("memory", fingerprint(account, project), f"Memory of project {project}", text, None)
    for file in map(as_dict, as_list(memories.get("memory_files"))):
        path = as_name(file.get("path")) or "Memory"
        changed_at = from_iso(file.get("updated_at"))
        items += _document("memory", fingerprint(account, "file", path), path, file.get("content"), changed_at)
    yield from items or [r.PassedOver("empty")]


_PASSED_OVER = {"empty": "The project or the memory has no text."}
SOURCES = (
    Source("claude-ai-projects", "claude-ai", VERSION, detect_projects, parse_project, passed_over=_PASSED_OVER),
    Source("claude-ai-memories", "claude-ai", VERSION, detect_memories, parse_memories, passed_over=_PASSED_OVER),
)
