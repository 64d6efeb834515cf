"""Gemini CLI sessions: one document that is rewritten, or a log of changes to replay."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso
from ..common import as_dict, as_list, as_name, as_text
from ..contract import Head, Record, Source
from ..places import agents
from . import messages
from .history import History, Step, step_of
from .messages import Fields
from .side import project_key

VERSION = 6

PASSED_OVER = {
    "bookkeeping": "It holds nothing that was said: the time of the last change, an id, folders or a list of tools.",
    "replay": "The tool wrote its history again under new ids, and the original is in the same file.",
    "tool_results": "The reply that made the calls has the same results.",
}
_SETTABLE = {
    "sessionId",
    "projectHash",
    "startTime",
    "lastUpdated",
    "messages",
    "summary",
    "memoryScratchpad",
    "directories",
    "kind",
}
_REPLAY_GAP = 1_000_000  # Microseconds. The lines of a replay are written in one loop.


class State(Struct):
    session: str = ""
    is_subagent: bool = False
    history: History = field(default_factory=History)
    cuts: int = 0  # How often something was undone.
    last_line_at: int | None = None
    # The last line, if it repeats the opening prompt. Only the next one shows whether it began a replay.
    repeated_prompt: str | None = None

    def key(self, name: str | None) -> str:
        return r.ROOT if name is None else r.scoped(self.session, name)


def claims(path: PurePosixPath) -> bool:
    return ".gemini" in path.parts and "chats" in path.parts[-3:-1] and path.suffix in (".json", ".jsonl")


def is_qwen_code(head: Head) -> bool:
    """Whether Qwen Code wrote the file. It began as a fork, and its early files have the same header."""
    listed = (message for chat in head.records for message in as_list(chat.get("messages")))
    return ".qwen" in head.path.parts or any(as_dict(message).get("type") == "qwen" for message in listed)


def detect(head: Head) -> bool:
    if is_qwen_code(head):
        return False
    return head.has("sessionId", "projectHash") or head.has("sessionId", "startTime", "lastUpdated")


def parse(record: Record, state: State) -> Iterator[r.Item]:
    line = msgspec.json.decode(record.data)
    is_header = "sessionId" in line and "id" not in line
    if is_header:
        yield _header(line, record.path, state)
    state.session = state.session or record.path.stem
    if "id" in line:
        yield from _line(line, record.offset, state)
    elif "$rewindTo" in line:
        state.history.rewind_to(as_text(line["$rewindTo"]))
        state.cuts += 1
        yield _new_end(state, None)
    elif "$set" in line:
        yield from _update(line["$set"], record.offset, state)
    elif is_header:
        yield from _title(line, state)
        listed, problems = _listed(line.get("messages", []))
        yield from problems
        for message in listed:
            yield from _written(message, step_of(message), 0, state)
    else:
        yield r.Event(state.session, as_text(line.get("type") or next(iter(line), "empty")), unknown=True)


def _header(line: Fields, path: PurePosixPath, state: State) -> r.Session:
    state.session = as_text(line["sessionId"])
    state.is_subagent = line.get("kind") == "subagent"
    parent = path.parent.name if state.is_subagent and path.parent.parent.name == "chats" else None
    return r.Session(
        state.session,
        parent=parent,
        relation="subagent" if parent else None,
        exists=True,
        started_at=from_iso(line.get("startTime")),
        cwd_of=_project_key(as_name(line.get("projectHash")), path),
    )


def _project_key(project_hash: str | None, path: PurePosixPath) -> str | None:
    """Name a session's project by its hash, which holds wherever the file is moved, or else by its folder."""
    chats = next((folder for folder in path.parents if folder.name == "chats"), None)
    # On Windows the list of projects has their paths in lower case, which hash differently.
    is_on_windows = path.parts[0].endswith(":")
    # The sandbox has a list of its own, which names each of its folders.
    is_sandboxed = "/.cache/.gemini/" in str(path)
    if chats and (is_on_windows or is_sandboxed) and chats.parent.name != project_hash:
        return project_key(chats.parent)
    return r.scoped("project", project_hash) if project_hash else None


def _title(fields: Fields, state: State) -> Iterator[r.Item]:
    summary = as_name(fields.get("summary"))
    if summary:
        revision = from_iso(fields.get("lastUpdated")) if "messages" in fields else None
        yield r.Session(state.session, summary, revision=revision)


def _listed(values: list[object]) -> tuple[list[Fields], list[r.Problem]]:
    listed = [value for value in values if isinstance(value, dict) and "id" in value]
    problems = [r.Problem("bad_record", "A message has no id.") for _ in range(len(values) - len(listed))]
    return listed, problems


def _new_end(state: State, at: int | None) -> r.Link:
    """Move the end of the main path, which leaves what was undone behind as a side branch."""
    key = state.key(f"rewind/{state.cuts}")
    return r.Link(state.session, key, state.key(state.history.last()), at, glued=False)


def _rows(
    message: Fields,
    offset: int,
    state: State,
    *,
    parent: str | None = None,
    revision: int | None = None,
    depth: int = 0,
    is_injected: bool = False,
) -> Iterator[r.Item]:
    role = as_text(message.get("type"))
    author: r.Author = "assistant" if role == "gemini" else "human"
    if is_injected or (state.is_subagent and role == "user"):
        author = "injected"
    key = state.key(as_text(message["id"]))
    at = from_iso(message.get("timestamp"))
    row = r.Message(state.session, key, role, author, [], at, parent=parent, revision=revision, depth=depth)
    # Counts further down the log replace those above, even with smaller ones.
    return messages.rows(message, row, usage_revision=offset)


def _written(message: Fields, step: Step, offset: int, state: State, is_injected: bool = False) -> Iterator[r.Item]:
    """Add a message to the main path. One with a known id replaces that message, even with fewer words."""
    history = state.history
    name = as_text(message["id"])
    known = history.main_path.get(name)
    parent = None if known else state.key(history.last())
    step.writes = known.writes + 1 if known else 1
    # A file that a tool read is logged as a notice, and sent to the model as a prompt.
    history.add(name, step, is_sent=message.get("type") not in messages.NOTICES or messages.has_files(message))
    # An empty line replaces nothing. Nor does a document, of whose versions the richest is shown.
    has_content = step.digest or message.get("toolCalls") or message.get("thoughts")
    revision = step.writes if offset and has_content else None
    return _rows(message, offset, state, parent=parent, revision=revision, is_injected=is_injected)


def _line(message: Fields, offset: int, state: State) -> Iterator[r.Item]:
    """Read a line that holds one message: a new one, a new version of one, or part of a replay."""
    history = state.history
    name = as_text(message["id"])
    step = step_of(message)
    follows_at_once = bool(step.at and state.last_line_at and abs(step.at - state.last_line_at) < _REPLAY_GAP)
    state.last_line_at = step.at
    repeated_prompt = state.repeated_prompt
    state.repeated_prompt = None
    if name in history.main_path or not messages.is_synthetic(message):
        history.awaited = None
        yield from _written(message, step, offset, state)
        return

    is_reply = message["type"] == "gemini"
    opening = history.opening()
    if repeated_prompt and is_reply:
        yield from _withdrawn(repeated_prompt, state)
    elif history.awaited is None and opening and step.digest and opening.digest == step.digest:
        if step.is_harness:
            history.begin_replay()
        else:
            state.repeated_prompt = name
    if history.awaited is None:
        yield from _written(message, step, offset, state)
        return

    original = history.take_original(name, step, history.awaited) if step.digest else None
    if original:
        yield r.FormerKey("message", state.key(name), state.key(original))
    if original or not step.digest:
        yield r.PassedOver("replay")
    else:  # `/chat resume` replays what was said in another session.
        yield from _written(message, step, offset, state, is_injected=is_reply or follows_at_once)


def _withdrawn(name: str, state: State) -> Iterator[r.Item]:
    """Replace with an empty message a prompt that has turned out to be the first line of a replay."""
    history = state.history
    step = history.main_path.get(name)
    if step:
        history.remove(name)
        history.begin_replay()
        history.take_original(name, step, history.awaited or [])
        yield r.Message(state.session, state.key(name), "user", "injected", [], revision=step.writes + 1)


def _update(fields: Fields, offset: int, state: State) -> Iterator[r.Item]:
    unknown = sorted(fields.keys() - _SETTABLE)
    for name in unknown:
        yield r.Event(state.session, f"$set.{name}", unknown=True)
    yield from _title(fields, state)
    if "messages" in fields:
        listed, problems = _listed(fields["messages"])
        yield from problems
        yield from _new_list(listed, offset, state)
    elif not unknown and not fields.get("summary"):
        yield r.PassedOver("bookkeeping")


def _summary_ids(listed: list[Fields], history: History) -> set[str]:
    """Find the new summary in a compressed history, and the reply to it that the tool made up."""
    for message, reply in pairwise([*listed, {}]):
        name = as_text(message["id"])
        if name in history.main_path or name in history.originals or message.get("type") != "user":
            continue
        has_reply = reply.get("type") == "gemini" and messages.is_synthetic(reply)
        has_receipt = has_reply and messages.words_of(reply) == messages.SUMMARY_RECEIPT
        if has_receipt or messages.is_summary(messages.words_of(message)):
            return {name, as_text(reply["id"])} if has_reply else {name}
    return set()


def _without_copies(
    by_id: dict[str, Fields], unknown: list[str], summary: set[str], history: History
) -> dict[str, Step]:
    """Return those of a list's unknown messages that are new. The history notes the originals of the others."""
    named = {history.originals.get(name, name) for name in by_id}
    candidates = [name for name in history.context if name not in named]
    new_steps = {}
    for name in reversed(unknown):  # A compression keeps the end of the history.
        step = step_of(by_id[name])
        may_be_copy = name not in summary and messages.is_synthetic(by_id[name])
        # A copy without words is a call or a result, which the reply that made the call has too.
        is_copy = may_be_copy and (not step.digest or history.take_original(name, step, candidates))
        if not is_copy:
            new_steps[name] = step
    return new_steps


def _new_list(listed: list[Fields], offset: int, state: State) -> Iterator[r.Item]:
    """Read a list that replaces the model's history, after a compression, a masking, a resume or an abort."""
    history = state.history
    history.awaited = None
    state.repeated_prompt = None
    summary = _summary_ids(listed, history)
    by_id = {as_text(message["id"]): message for message in listed}
    unknown = [name for name in by_id if name not in history.main_path and name not in history.originals]
    new_steps = _without_copies(by_id, unknown, summary, history)
    for name in unknown:
        if name in history.originals:
            yield r.FormerKey("message", state.key(name), state.key(history.originals[name]))
    names = [history.originals.get(name, name) for name in by_id]

    steps_before = list(history.main_path.values())
    is_cut = False
    if not summary:  # What a summary stands for was not undone.
        moved = history.undo_unlisted(set(names), has_copies=names != list(by_id))
        is_cut = len(history.main_path) < len(steps_before)
        if is_cut:
            state.cuts += 1
            yield from _relinked(moved, state)

    for name, message in by_id.items():
        if name in new_steps:
            step = new_steps[name]
            step.is_harness = step.is_harness or name in summary
            parent = state.key(history.last())
            history.add(name, step, is_sent=True)
            # The depth lets this parent win, should the message have been undone with another one.
            yield from _rows(message, offset, state, parent=parent, depth=state.cuts, is_injected=name in summary)
        elif name in history.main_path:  # With no revision, this does not replace what a line gave, but for its counts.
            yield from _rows(message, offset, state, is_injected=history.main_path[name].is_harness)
    history.context = dict.fromkeys(name for name in names if name in history.main_path)
    if is_cut:  # The time sorts the new end after all that was undone.
        yield _new_end(state, max(step.at or 0 for step in steps_before) or None)
    elif history.main_path.keys().isdisjoint(by_id):
        yield r.PassedOver("replay")


def _relinked(moved: list[str], state: State) -> Iterator[r.Item]:
    """Give messages their new parents. These copies are empty, so they change no text, and the deeper copy wins."""
    main_path = state.history.main_path
    parents = {name: parent for parent, name in pairwise([None, *main_path])}
    for name in moved:
        parent = state.key(parents[name])
        at = main_path[name].at
        yield r.Message(state.session, state.key(name), "user", "injected", [], at, parent=parent, depth=state.cuts)


SOURCE = Source(
    "gemini-cli",
    "gemini-cli",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.gemini_cli,
    claims=claims,
    passed_over=PASSED_OVER,
    revisions_replace=True,
    without_header=messages.without_header,
)
