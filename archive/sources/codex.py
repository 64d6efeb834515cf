"""Codex CLI rollouts, in all three generations.

Most items have no id, and a fork replays its parent's with new times. So an item is known by its turn,
its content, and how often that content has come up in the turn.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ...schemas import records as r
from ..times import from_iso
from . import codex_content, common
from .codex_lines import Counts, Info, Line, Payload, rise
from .common import as_dict, as_text, fingerprint
from .contract import Head, Record, Source

VERSION = 1

_ENVELOPES = {"session_meta", "turn_context", "response_item", "event_msg", "compacted", "token_usage_record"}
_QUIET = {"world_state", "inter_agent_communication_metadata", "ghost_snapshot"}
# Copies of response items, which are stored from there.
_ECHOES = {"user_message", "agent_message", "agent_reasoning", "agent_reasoning_raw_content", "context_compacted"}
_EVENT_KINDS = re.compile(
    r"task_|turn_|thread_|collab_|sub_agent|guardian_|dynamic_tool|undo_|\w+_(end|begin|call|mode)$|error$"
)
_GLOBAL_ID_LENGTH = 20  # Shorter ids are counters, which other threads use too.
_REMEMBERED = 1024


class State(Struct):
    thread: str = ""
    rollout: str = ""
    scope: str = ""  # The oldest thread whose history this file replays.
    is_fork: bool = False
    is_subagent: bool = False
    own_from: int = 0  # A subagent inherits the records before this ordinal.
    model: str | None = None
    turn_id: str | None = None
    turn: str = ""
    seen: dict[str, int] = field(default_factory=dict)
    last: str | None = None
    next_parent: str | None = None
    before_prompts: list[str] = field(default_factory=list)
    answered: bool = False
    doubted: tuple[str, str | None] | None = None  # A user's item that only looks like the harness's, and its parent.
    total: Counts | None = None
    recorded: Counts | None = None  # A usage record whose token_count has yet to come.
    outcomes: dict[str, tuple[bool, int | None]] = field(default_factory=dict)
    open_calls: list[str] = field(default_factory=list)


_decode = msgspec.json.Decoder(Line, strict=False).decode
_decode_bare = msgspec.json.Decoder(Payload).decode


def folders(home: Path, environment: Mapping[str, str]) -> list[Path]:
    codex = common.tool_home(environment, "CODEX_HOME", home / ".codex")
    return [codex / "sessions", codex / "archived_sessions"]


def claims(path: PurePosixPath) -> bool:
    return path.match("rollout-*.jsonl") and bool(common.UUID.search(path.name))


def detect(head: Head) -> bool:
    enveloped = any("payload" in line and str(line.get("type")) in _ENVELOPES for line in head.records)
    return enveloped or head.has("id", "timestamp", "instructions")


def parse(record: Record, state: State) -> list[r.Item]:
    try:
        line = _decode(record.data)
    except msgspec.ValidationError:
        line, problems = common.without_misfits(record.data, Line)
        return [*problems, *_Reader(record, line, state).items()]
    if line.type == "event_msg" and line.payload and line.payload.type in _ECHOES and not state.doubted:
        return []
    return list(_Reader(record, line, state).items())


class _Reader:
    def __init__(self, record: Record, line: Line, state: State) -> None:
        self.record, self.line, self.state = record, line, state

    @property
    def at(self) -> int | None:
        return from_iso(self.line.timestamp)

    def whole(self) -> dict[str, Any]:
        fields: dict[str, Any] = msgspec.json.decode(self.record.data)
        return fields["payload"] if self.line.payload else fields

    def items(self) -> Iterator[r.Item]:
        kind, payload, state = self.line.type, self.line.payload, self.state
        if kind == "session_meta" or (kind is None and "id" in self.whole()):
            yield from self._header(self.whole())
            return
        if not state.thread:  # The header is lost, but the file's name has the id too.
            named = common.UUID.search(self.record.path.name)
            state.thread = state.scope = state.rollout = named[0] if named else self.record.path.stem
        if kind is None or kind in _QUIET:
            return
        if payload is None:
            yield from self._item(_decode_bare(self.record.data))
        elif kind == "response_item":
            yield from self._item(payload)
        elif kind == "event_msg":
            yield from self._event(payload)
        elif kind == "turn_context":
            state.model = payload.model or state.model
            if self.line.ordinal is not None and payload.turn_id != state.turn_id:
                yield from self._edge(self.line.ordinal)
            self._begin_turn(payload.turn_id)
        elif kind == "token_usage_record":
            fields = self.whole()
            state.recorded = msgspec.convert(fields["usage"], Counts, strict=False)
            yield from self._usage(fields.get("response_id") or fingerprint(state.turn, state.recorded), state.recorded)
        elif kind == "compacted" and (summary := self.whole().get("message")):
            yield self._message(self._key("compacted", summary), "user", "injected", [r.Text(summary)])
        else:
            yield r.Event(state.thread, kind, self.at, unknown=kind != "compacted")

    def _header(self, meta: dict[str, Any]) -> Iterator[r.Item]:
        state, thread = self.state, msgspec.convert(meta["id"], str)
        forked_from = meta.get("forked_from_id")
        if state.thread:  # A fork replays its ancestors' headers before their history.
            if state.last is None and thread != state.thread:
                state.scope, state.is_fork = forked_from or thread, True
                yield r.Session(state.thread, parent=thread, relation="fork", weight=-1, revision=-self.record.offset)
            return
        rollouts = common.UUID.findall(self.record.path.name)
        state.thread, state.scope = thread, forked_from or thread
        state.rollout = rollouts[1] if len(rollouts) > 1 else thread
        subagent = as_dict(meta.get("source")).get("subagent")
        spawn = as_dict(as_dict(subagent).get("thread_spawn"))
        spawned_from = meta.get("parent_thread_id") or spawn.get("parent_thread_id")
        state.is_subagent, state.is_fork = bool(subagent or spawned_from), bool(forked_from)
        state.own_from = meta.get("subagent_history_start_ordinal") or 0
        git, base = as_dict(meta.get("git")), as_dict(meta.get("history_base"))
        base_key = _cut(base.get("thread_id"), base.get("end_ordinal_exclusive")) if base else None
        parent = spawned_from or forked_from
        if base and not parent and state.rollout == thread != base.get("thread_id"):
            parent = base.get("thread_id")
        state.next_parent = base_key  # In a reverted thread, this is where the new file takes over.
        yield r.Session(
            thread,
            cwd=meta.get("cwd"),
            branch=git.get("branch"),
            repository_url=git.get("repository_url"),
            agent=spawn.get("agent_role") or meta.get("agent_role") or (None if as_dict(subagent) else subagent),
            parent=parent,
            relation=("subagent" if spawned_from else "fork") if parent else None,
            base=base_key if parent and state.rollout == thread else None,
            started_at=from_iso(meta.get("timestamp")),
            revision=-(self.at or 0),
            exists=True,
        )

    def _begin_turn(self, turn_id: str | None) -> None:
        if turn_id and turn_id != self.state.turn_id:
            self.state.turn_id, self.state.turn, self.state.seen = turn_id, self._global(turn_id), {}

    def _global(self, provider_id: str) -> str:
        return provider_id if len(provider_id) >= _GLOBAL_ID_LENGTH else r.scoped(self.state.scope, provider_id)

    def _key(self, *content: object) -> str:
        seen, digest = self.state.seen, fingerprint(*content)
        seen[digest] = count = seen.get(digest, 0) + 1
        if len(seen) > _REMEMBERED:
            self.state.turn, self.state.seen = fingerprint(self.state.turn, digest), {}
        return f"{self.state.turn or self.state.scope}/{digest}/{count}"

    def _follow(self, key: str) -> str | None:
        """Makes `key` the last entry, and gives its parent."""
        state = self.state
        parent, state.last, state.next_parent = state.next_parent or state.last, key, None
        return parent

    def _message(self, key: str, role: str, author: r.Author, blocks: list[r.Block]) -> r.Message:
        state = self.state
        state.answered = state.answered or author == "assistant"
        model = state.model if author == "assistant" else None
        return r.Message(state.thread, key, role, author, blocks, self.at, model, self._follow(key))

    def _item(self, item: Payload) -> Iterator[r.Item]:
        kind, state = item.type, self.state
        if kind in ("message", "agent_message"):
            yield from self._words(item)
        elif kind == "reasoning":
            parts = [*common.as_list(item.summary), *common.as_list(item.content)]
            if text := "\n\n".join(filter(None, (part.get("text") for part in parts))):
                yield self._message(self._key(kind, text), "assistant", "assistant", [r.Thinking(text)])
        elif kind.endswith("_call"):
            arguments = item.arguments or item.input or item.action or self.whole().get("revised_prompt")
            key = self._global(item.call_id) if item.call_id else self._key(kind, arguments)
            name = item.name or kind.removesuffix("_call")
            if str(item.namespace).startswith("mcp__"):
                name = f"{item.namespace.rstrip('_')}__{name}"
            blocks: list[r.Block] = [codex_content.tool_call(key, name, arguments)]
            if kind == "image_generation_call":
                blocks.append(r.Attachment(media_type="image/png", data=self.whole().get("result")))
            state.open_calls = [*state.open_calls[-31:], item.call_id or ""]
            yield self._message(f"call/{key}", "assistant", "assistant", blocks)
        elif kind.endswith("_output"):
            output = self.whole().get("tools") if kind == "tool_search_output" else item.output
            key = self._global(item.call_id) if item.call_id else self._key(kind, output)
            blocks = codex_content.tool_result(key, output)
            result = blocks[0]
            if (outcome := state.outcomes.pop(item.call_id or "", None)) and isinstance(result, r.ToolResult):
                result.is_error, result.exit_code = (
                    outcome if result.is_error is None else (result.is_error, result.exit_code)
                )
            if item.call_id in state.open_calls:
                state.open_calls.remove(item.call_id)
            yield self._message(f"output/{key}", "tool", "tool", blocks)
        elif kind not in _QUIET:
            yield r.Event(state.thread, kind, self.at, unknown=kind != "compaction")

    def _words(self, item: Payload) -> Iterator[r.Item]:
        state = self.state
        kinds = common.as_list(as_dict(item.internal_chat_message_metadata_passthrough).get("content_item_kinds"))
        blocks = codex_content.message_blocks(item.content, kinds, item.role == "user")
        content = [getattr(block, "text", None) or getattr(block, "data", None) for block in blocks]
        author: r.Author = "assistant" if item.role == "assistant" else "injected"
        if item.role == "user" and common.has_own_words(blocks):
            if not state.turn_id:
                state.turn, state.seen = fingerprint(state.turn or state.scope, *content), {}
            state.before_prompts = [*state.before_prompts[-63:], state.next_parent or state.last or r.ROOT]
            inherited = (self.line.ordinal or 0) < state.own_from
            author = "injected" if state.is_subagent and not inherited else "human"
        elif author == "injected":
            blocks = common.as_injected(blocks)
        message = self._message(self._key(item.role, *content), item.role or "agent", author, blocks)
        if (
            author == "injected"
            and item.role == "user"
            and not state.is_subagent
            and codex_content.may_be_typed(blocks)
        ):
            state.doubted = (message.key, message.parent)
        yield message

    def _usage(self, key: str, counts: Counts) -> Iterator[r.Item]:
        state, at = self.state, self.at
        prompt, cached = counts.input_tokens or 0, counts.cached_input_tokens or 0
        if (prompt or counts.output_tokens) and (self.line.ordinal or 0) >= state.own_from:
            yield r.Link(state.thread, key, self._follow(key), at)
            yield r.Usage(
                state.thread,
                key,
                key,
                state.model,
                at,
                max(prompt - cached, 0),
                cached,
                output=counts.output_tokens or 0,
                reasoning=counts.reasoning_output_tokens,
            )

    def _token_count(self, info: Info) -> Iterator[r.Item]:
        state, total = self.state, info.total_token_usage or info.last_token_usage
        if total is None or total == state.total:
            return
        counts = info.last_token_usage or rise(total, state.total or Counts())
        state.total, recorded, state.recorded = total, state.recorded, None
        # A fork that replays nothing still opens with its parent's last count.
        if (recorded is None or recorded.input_tokens != counts.input_tokens) and (state.answered or not state.is_fork):
            lanes = f"{total.input_tokens}/{total.cached_input_tokens}/{total.output_tokens}"
            yield from self._usage(f"{state.turn or state.scope}/{lanes}", counts)

    def _event(self, event: Payload) -> Iterator[r.Item]:
        kind, state, ordinal = event.type, self.state, self.line.ordinal
        if kind == "token_count":
            yield from self._token_count(event.info) if event.info else ()
            return
        if kind in _ECHOES:
            yield from self._echo(kind)
            return
        fields = self.whole()
        if kind == "item_completed":
            self._note_script_outcome(as_dict(fields.get("item")))
            return
        if kind in ("task_started", "turn_started"):
            self._begin_turn(event.turn_id)
        elif kind == "thread_name_updated":
            yield r.Session(state.thread, title=fields.get("thread_name"))
        elif kind == "thread_rolled_back" and (turns := min(fields.get("num_turns") or 0, len(state.before_prompts))):
            state.next_parent = None
            key, parent = self._key(kind, turns), state.before_prompts[-turns]
            del state.before_prompts[-turns:]
            self._follow(key)
            yield r.Link(state.thread, key, parent, self.at, glued=False)
        elif event.call_id and (outcome := codex_content.outcome_of(fields)):
            yield from self._late_outcome(event.call_id, outcome)
        if ordinal is not None and kind in ("task_started", "turn_started", "task_complete", "turn_complete"):
            yield from self._edge(ordinal + kind.endswith("complete"))
        detail = fields.get("reason") or fields.get("message") or fields.get("new_thread_id")
        yield r.Event(state.thread, kind, self.at, as_text(detail) or None, unknown=not _EVENT_KINDS.match(kind))

    def _edge(self, ordinal: int) -> Iterator[r.Item]:
        """A fork or a revert names the ordinal that it starts from, which is at the edge of a turn."""
        if (key := _cut(self.state.rollout, ordinal)) != self.state.last:
            yield r.Link(self.state.thread, key, self._follow(key), self.at, glued=False)

    def _echo(self, kind: str) -> Iterator[r.Item]:
        """Only real input is echoed, so this settles who wrote the item before it."""
        state = self.state
        doubted, state.doubted = state.doubted, None
        if doubted and kind == "user_message":
            (key, parent), text = doubted, as_text(self.whole().get("message"))
            if key == state.last and fingerprint("user", text) in key:
                state.before_prompts = [*state.before_prompts[-63:], parent or r.ROOT]
                yield r.Message(state.thread, key, "user", "human", [r.Text(text)], self.at, None, parent)

    def _late_outcome(self, call_id: str, outcome: tuple[bool, int | None]) -> Iterator[r.Item]:
        state = self.state
        if call_id in state.open_calls:
            state.outcomes = {call: state.outcomes[call] for call in state.open_calls if call in state.outcomes}
            state.outcomes[call_id] = outcome
        else:  # The output is written already: a process that ran on in the background.
            key = self._global(call_id)
            yield self._message(f"outcome/{key}", "tool", "tool", [r.ToolResult(key, "", *outcome)])

    def _note_script_outcome(self, item: dict[str, Any]) -> None:
        """The commands that a script ran report their exit codes under ids of their own, before its output."""
        state, code = self.state, item.get("exit_code")
        if item.get("type") == "CommandExecution" and isinstance(code, int) and state.open_calls:
            call = item["id"] if item.get("id") in state.open_calls else state.open_calls[-1]
            if not state.outcomes.get(call, (False, None))[0]:
                state.outcomes[call] = (code != 0, code)


def _cut(rollout: object, ordinal: object) -> str:
    return f"{rollout}@{ordinal}"


SOURCE = Source("codex", "codex", VERSION, detect, parse, State, folders=folders, claims=claims)
SOURCES = (SOURCE,)
