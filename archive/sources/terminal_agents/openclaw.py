"""OpenClaw's plain files: Pi's sessions, with what a gateway to chat apps adds to them."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from .. import common, pi
from ..common import as_dict, as_name, as_text, prose
from ..contract import Head, NoState, Record, Source
from ..places import terminal_agents
from ..shapes import turns

Fields = dict[str, Any]

VERSION = 1
# What the gateway puts before a prompt: blocks about the sender and the chat, its own news, and the time.
_PREAMBLE = re.compile(
    r"(?:\s*+(?:[^\n]{1,120}\n```json\n(?:(?!```)[^\n]*+\n)*+```\n|System(?: \(untrusted\))?: \[[^\n]*+\n"
    r"|\[\w{3} \d{4}-\d\d-\d\d \d\d:\d\d[^\]\n]*\] ))++"
)
_PREAMBLE_MARKS = ("(untrusted", "⟦openclaw:ctx⟧")
_HARNESS_PROMPTS = (
    "Read HEARTBEAT.md",
    "[OpenClaw heartbeat poll]",
    "[cron:",
    "[Subagent Context]",
    "A new session was started via /new or /reset",
    "Pre-compaction memory flush",
)
_GATEWAY_MODELS = ("delivery-mirror", "gateway-injected")


class State(pi.State):
    last_words: str = ""  # A digest of the last reply's prose.


def claims(path: PurePosixPath) -> bool:
    return path.match(".openclaw/agents/*/sessions/*.jsonl") and common.UUID.fullmatch(path.stem) is not None


def detect(head: Head) -> bool:
    return pi.has_header(head) and pi.is_in_openclaw(head.path)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    return parse_entry(msgspec.json.decode(record.data), record.path.name, state)


def parse_entry(line: Fields, file_name: str, state: State) -> Iterator[r.Item]:
    body = as_dict(line.get("message"))
    is_from_gateway = body.get("model") in _GATEWAY_MODELS
    if is_from_gateway:  # No model wrote it, and the one in use stays so.
        line = line | {"message": body | {"role": "delivery", "usage": None}}
    for item in pi.parse_entry(line, file_name, state):
        if isinstance(item, r.Usage) and item.cost_source:
            item.cost_source = "openclaw:estimated"
        if not isinstance(item, r.Message):
            yield item
        elif is_from_gateway and _digest(item) == state.last_words:  # The reply again, as it was sent to the chat.
            yield r.Link(item.session, item.key, item.parent, item.at)
            yield r.PassedOver("delivery")
        else:
            _adjust(item, body, state)
            yield item


def _digest(message: r.Message) -> str:
    return common.fingerprint(*(block.text.strip() for block in message.blocks if isinstance(block, r.Text)))


def _adjust(message: r.Message, body: Fields, state: State) -> None:
    if message.author == "assistant":
        state.last_words = _digest(message)
    for result in turns.results_in(message.blocks)[:1]:  # Any others are of calls that this one made.
        turns.set_exit_code(result, as_dict(body.get("details")).get("exitCode"))
    if message.author != "human":
        return
    blocks = [part for block in message.blocks for part in _without_preamble(block)]
    is_harness = any(isinstance(block, r.Text) and block.text.startswith(_HARNESS_PROMPTS) for block in blocks)
    is_relayed = as_dict(body.get("provenance")).get("kind") in ("inter_session", "internal_system")
    if is_harness or is_relayed or not common.has_own_words(blocks):
        message.author = "injected"
    else:
        message.blocks = blocks


def _without_preamble(block: r.Block) -> list[r.Block]:
    if not isinstance(block, r.Text):
        return [block]
    preamble = _PREAMBLE.match(block.text)
    if preamble is None:
        return [block]
    if "```json" in preamble[0] and not any(mark in preamble[0] for mark in _PREAMBLE_MARKS):
        return [block]  # The person pasted it.
    return [*prose(block.text[preamble.end() :].strip()), r.Context(preamble[0].strip())]


def detect_index(head: Head) -> bool:
    if not head.path.match("agents/*/sessions/sessions.json"):
        return False
    return any("sessionId" in as_dict(entry) for index in head.records for entry in index.values())


def index_excerpt(index: Fields) -> list[Fields]:
    """Return a record for each session. The rest of the index has routes, phone numbers and the skills' settings."""
    records = []
    for entry in map(as_dict, index.values()):
        spawner = as_dict(index.get(as_text(entry.get("spawnedBy"))))
        kept = {"sessionId": entry.get("sessionId"), "label": entry.get("label")}
        kept["parentSessionId"] = spawner.get("sessionId") or entry.get("parentSessionId")
        if kept["sessionId"]:
            records.append({"session": kept})
    return records


def parse_index(record: Record, _: NoState) -> Iterator[r.Item]:
    for entry in msgspec.json.decode(record.data).values():
        parent = as_name(entry.get("parentSessionId"))
        relation: r.Relation | None = "subagent" if parent else None
        yield r.Session(as_text(entry["sessionId"]), as_name(entry.get("label")), parent=parent, relation=relation)


PASSED_OVER = {"delivery": "It repeats the reply before it, as that was sent to a chat app."}
SOURCES = (
    Source(
        "openclaw",
        "openclaw",
        VERSION,
        detect,
        parse,
        State,
        folders=terminal_agents.openclaw,
        claims=claims,
        passed_over=PASSED_OVER,
    ),
    Source("openclaw-index", "openclaw", VERSION, detect_index, parse_index, side_file=True, excerpt=index_excerpt),
)
