"""Claude Code's `history.jsonl`: a line for each prompt that was typed. It outlives the transcripts."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Struct

from ....schemas import records as r
from .. import common
from ..contract import Head, NoState, Record, Source

VERSION = 2

_PASTE = re.compile(r"\[(?:Pasted text|\.\.\.Truncated text) #(\d+)(?: \+\d+ lines)?\.*\]")
_BARE_COMMAND = re.compile(r"(?:/[\w:-]+)?")
_PASSED_OVER = {"bare-command": "A command with no words, such as /resume, says nothing of a session."}


class Entry(Struct, gc=False, rename="camel"):
    display: str
    timestamp: Any = None
    project: str | None = None
    session_id: str | None = None
    pasted_contents: Any = None


_decode = msgspec.json.Decoder(Entry).decode


def detect(head: Head) -> bool:
    return head.path.name.startswith("history") and head.has("display", "timestamp", "project")


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    entry = _decode(record.data)
    text = _with_pastes(entry)
    at = common.from_millis(entry.timestamp)
    key = r.scoped("history", common.fingerprint(entry.session_id, entry.timestamp, entry.display))
    if _BARE_COMMAND.fullmatch(text.strip()):
        yield r.PassedOver("bare-command")
    elif entry.session_id:
        yield r.Fact("typed_prompt", key, {"text": text, "cwd": entry.project}, entry.session_id, at)
    else:
        # Older releases name no session. The prompt may well be in a transcript too, so it must not count again.
        prompts = r.scoped("prompts", entry.project or "")
        title = f"Prompts typed in {entry.project or 'an unknown folder'}"
        yield r.Session(prompts, title, entry.project, agent="prompts", relation="document", exists=True)
        yield r.Message(prompts, key, "document", "injected", [r.Text(text)], at, revision=at)
        yield common.unplaced_prompt("claude-code", key, text, entry.project, at)


def _with_pastes(entry: Entry) -> str:
    """Return the prompt with its pasted text in place. A long paste is not in the file, and keeps its placeholder."""
    pastes = common.as_dict(entry.pasted_contents)

    def pasted_text(placeholder: re.Match[str]) -> str:
        paste = common.as_dict(pastes.get(placeholder[1]))
        return common.as_name(paste.get("content")) or placeholder[0]

    return _PASTE.sub(pasted_text, entry.display)


SOURCE = Source("claude-code-history", "claude-code", VERSION, detect, parse, side_file=True, passed_over=_PASSED_OVER)
