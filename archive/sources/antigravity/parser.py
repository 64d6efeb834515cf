"""The readable logs of Antigravity's agent, with a step on each line."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec
from msgspec import Struct, field

from ....schemas import records as r
from ...times import from_iso
from .. import common
from ..common import as_count, as_dict, as_list, as_name, as_text, prose
from ..contract import Head, Record, Source
from ..places import agents

VERSION = 2

PASSED_OVER = {"empty_step": "It marks a step whose content the log does not hold."}
_HARNESS_STEPS = {"SYSTEM_MESSAGE", "EPHEMERAL_MESSAGE", "CONVERSATION_HISTORY", "CHECKPOINT", "KNOWLEDGE_ARTIFACTS"}
# Any step that follows a call is its result. These are known to be results even where the log lacks the call.
_TOOL_STEPS = {
    "ASK_QUESTION",
    "BROWSER_SUBAGENT",
    "CODE_ACTION",
    "GENERIC",
    "GREP_SEARCH",
    "LIST_DIRECTORY",
    "LIST_RESOURCES",
    "MCP_TOOL",
    "READ_URL_CONTENT",
    "RUN_COMMAND",
    "SEARCH_WEB",
    "VIEW_FILE",
}
_IS_ERROR = {"DONE": False, "ERROR": True, "CANCELED": True}
_HEADER_LENGTH = 400  # What follows is the command's own output, and may say anything.
_EXIT_CODE = re.compile(
    r"(?m)^\s*(?:The command failed with exit code:|(?:The c|C)ommand exited with code) (-?\d{1,9})"
)
_HEADER = re.compile(
    r"(?:(?:Created|Completed) At: \S+\n)*"
    r"(?:\s*The command (?:completed successfully\.|failed with exit code: -?\d+)\s*Output:)?\s*"
)
_SUCCESS = "The command completed successfully"
_REFUSALS = ("user denied permission", "skipped by the user")
_TASK_STARTED = re.compile(r"running as a background task with task id: (\S+)")
_TASK_ENDED = re.compile(r'content=Task id "(?P<task>[^"]+)" finished with result:\n')
_MODEL_CHANGE = re.compile(r"changed setting `Model Selection` from .{1,80}? to (.{1,80}?)(?: \(.{1,30}?\))?\.(?:\s|$)")
_KEY_LENGTH = 200  # A log may cut a long text short, so only its start goes into a key.
MINUTE = 60_000_000


class Call(Struct, array_like=True):
    key: str
    is_command: bool


class State(Struct):
    seen: dict[str, int] = field(default_factory=dict)
    open_calls: list[Call] = field(default_factory=list)
    tasks: dict[str, Call] = field(default_factory=dict)  # The calls that went on in the background.
    model: str | None = None
    last: str = r.ROOT


class Step(Struct):
    session: str
    key: str
    kind: str
    at: int | None
    text: str
    fields: dict[str, Any]


def _opening_words(blocks: list[r.Block]) -> str:
    text = " ".join(block.text[: _KEY_LENGTH * 4] for block in blocks if isinstance(block, r.Text))
    return " ".join(text.split())[:_KEY_LENGTH]


def key_by_words(session: str, seen: dict[str, int], role: str, blocks: list[r.Block]) -> str:
    """Make a message's key from its words. An export has no ids, and must merge with the log of the same chat."""
    return r.scoped(session, common.numbered(seen, role, _opening_words(blocks)))


def opening_key(blocks: list[r.Block], at: int) -> str:
    """Make the key by which the prompt history names a conversation that has no id yet."""
    return r.scoped("opening", common.fingerprint(at // MINUTE, _opening_words(blocks)))


def without_header(text: str) -> str:
    """Return a tool's result without the times and the verdict that come before the output."""
    return _HEADER.sub("", text, count=1) or text


def claims(path: PurePosixPath) -> bool:
    return path.match(".system_generated/logs/transcript*.jsonl")


def detect(head: Head) -> bool:
    return head.has("step_index", "source", "type", "status")


def _session_at(path: PurePosixPath) -> str:
    folder = path.parent
    if folder.parent.name == ".system_generated":
        return folder.parent.parent.name
    return r.scoped(folder.name, path.stem)


def parse(record: Record, state: State) -> Iterator[r.Item]:
    fields = msgspec.json.decode(record.data)
    session = _session_at(record.path)
    at = from_iso(fields.get("created_at"))
    key = r.scoped(session, f"{fields['step_index']}@{at}")  # After a revert, the numbers are used again.
    step = Step(session, key, as_text(fields["type"]), at, as_text(fields.get("content")), fields)
    for item in _rows(step, state):
        if isinstance(item, r.Message):
            item.parent = state.last
            item.depth = 1  # With a depth, the log's order wins over that of an export, which lacks steps.
            state.last = item.key
        yield item


def _rows(step: Step, state: State) -> Iterator[r.Item]:
    if step.kind == "USER_INPUT":
        return _prompt(step, state)
    if step.kind == "PLANNER_RESPONSE":
        return _reply(step, state)
    if step.kind == "ERROR_MESSAGE":
        return _error(step, state)
    # What the person does in the editor is logged with the same types as the agent's calls.
    is_by_agent = step.kind not in _HARNESS_STEPS and step.fields.get("source") != "USER_EXPLICIT"
    if is_by_agent and state.open_calls:
        return _result(step, state)
    return _harness_step(step, state)


def _prompt(step: Step, state: State) -> Iterator[r.Item]:
    blocks = common.inside(step.text, "USER_REQUEST") or prose(step.text)
    author: r.Author = "human" if step.fields.get("source") == "USER_EXPLICIT" else "injected"
    if state.last == r.ROOT and step.at:
        yield r.Session(step.session, cwd_of=opening_key(blocks, step.at))
    for block in blocks:
        change = _MODEL_CHANGE.search(block.text) if isinstance(block, r.Context) else None
        if change:
            state.model = _model_id(change[1])
    key = key_by_words(step.session, state.seen, "user", blocks)
    if blocks and not common.has_own_words(blocks):  # A button was pressed, as to go on with a plan.
        author = "injected"
    yield r.Message(step.session, key, "user", author, blocks, step.at)


def _model_id(label: str) -> str:
    """Turn the name in the model menu into its maker's id: "Gemini 3.5 Flash" is "gemini-3.5-flash"."""
    name = "-".join(label.lower().split())
    return name.replace(".", "-") if name.startswith("claude") else name


def _reply(step: Step, state: State) -> Iterator[r.Item]:
    fields = step.fields
    model = as_name(fields.get("model")) or state.model
    blocks = prose(step.text)
    key = key_by_words(step.session, state.seen, "assistant", blocks) if blocks else step.key
    if fields.get("thinking"):
        blocks.insert(0, r.Thinking(as_text(fields["thinking"])))
    state.open_calls = []
    for number, made in enumerate(as_list(fields.get("tool_calls"))):
        arguments = {name: _unquoted(value) for name, value in as_dict(made.get("args")).items()}
        call = common.tool_call(f"{step.key}/{number}", made.get("name"), arguments)
        call.command = as_name(arguments.get("CommandLine"))
        state.open_calls.append(Call(call.key, is_command=call.command is not None))
        blocks.append(call)
    usage = r.Usage(
        step.session,
        step.key,
        anchor=key,
        model=model,
        at=step.at,
        input=as_count(fields.get("input_tokens")),
        cache_read=as_count(fields.get("cache_read_tokens")),
        output=as_count(fields.get("output_tokens")),
    )
    is_billed = usage.input or usage.cache_read or usage.output
    if blocks:
        yield r.Message(step.session, key, "assistant", "assistant", blocks, step.at, model)
    elif is_billed:
        yield r.Link(step.session, key, state.last, step.at)
    else:
        yield r.PassedOver("empty_step")
    if is_billed:
        yield usage


def _unquoted(value: Any) -> Any:
    """Decode an argument that is JSON inside a string, as the shorter log writes them."""
    if not isinstance(value, str) or not value.startswith('"'):
        return value
    try:
        return msgspec.json.decode(value, type=str)
    except msgspec.DecodeError:
        return value


def _tool_message(step: Step, result: r.ToolResult) -> r.Message:
    return r.Message(step.session, step.key, "tool", "tool", [result], step.at, glued=True)


def _error(step: Step, state: State) -> Iterator[r.Item]:
    """Yield an error. One that stands where a result should be says that the call was never run."""
    error = as_text(step.fields.get("error")) or step.text
    yield r.Event(step.session, "error", step.at, error)
    if state.open_calls:
        yield _tool_message(step, r.ToolResult(state.open_calls.pop(0).key, error, is_error=True))


def _outcome(call: Call, text: str, is_error: bool | None) -> r.ToolResult:
    result = r.ToolResult(call.key, text, is_error)
    header = text[:_HEADER_LENGTH].partition("Output:")[0]
    result.refused = bool(is_error) and any(words in header for words in _REFUSALS)
    if call.is_command:
        failure = _EXIT_CODE.search(header)
        if failure:
            result.exit_code = int(failure[1])
        elif _SUCCESS in header:
            result.exit_code = 0
        if result.exit_code:
            result.is_error = True
    return result


def _result(step: Step, state: State) -> Iterator[r.Item]:
    call = state.open_calls.pop(0)  # Results have no ids, and come in the order of their calls.
    status = as_text(step.fields.get("status"))
    task = _TASK_STARTED.search(step.text, 0, _HEADER_LENGTH) if status == "RUNNING" else None
    if task:
        state.tasks[task[1]] = call
        common.trim(state.tasks, most=256)
    yield _tool_message(step, _outcome(call, step.text, _IS_ERROR.get(status)))


def _harness_step(step: Step, state: State) -> Iterator[r.Item]:
    blocks = prose(step.text)
    ended = _TASK_ENDED.search(step.text, 0, 2 * _HEADER_LENGTH) if step.kind == "SYSTEM_MESSAGE" else None
    call = state.tasks.pop(ended["task"], None) if ended else None
    if ended and call:
        output = step.text[ended.end() :].removesuffix("</SYSTEM_MESSAGE>")
        blocks.append(_outcome(call, output.strip(), is_error=False))
    if blocks:
        yield r.Message(step.session, step.key, step.kind.lower(), "injected", blocks, step.at, glued=True)
    if step.kind not in _HARNESS_STEPS and step.kind not in _TOOL_STEPS:
        yield r.Event(step.session, step.kind, step.at, unknown=True)
    elif not blocks:
        yield r.PassedOver("empty_step")


LOG = Source(
    "antigravity-log",
    "antigravity",
    VERSION,
    detect,
    parse,
    State,
    folders=agents.antigravity,
    claims=claims,
    passed_over=PASSED_OVER,
    without_header=without_header,
)
