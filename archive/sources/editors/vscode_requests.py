"""One request of a VS Code chat: the prompt, and the reply.

A reply is there in two forms. `response` has the parts that the person was shown. Once the request is over, its
result may also have the rounds with the model, which have the calls' true arguments and results.
"""

from collections.abc import Iterator
from itertools import count
from typing import Any

from ....schemas import records as r
from .. import common
from ..common import as_dict, as_list, as_name, as_text, fingerprint, from_millis, prose
from ..shapes import turns
from .chain import Chain
from .uris import path_of

Fields = dict[str, Any]

# What is read of a request that may change later.
FIELDS = ("message", "variableData", "response", "result", "modelState", "modelId", "promptTokens", "completionTokens")
# Revisions of a reply. Both forms number their messages and calls alike, so the later takes the earlier's place.
_UNDER_WAY = 1 << 16
_OVER = 2 << 16
# The editor's numbers for the state of a reply, for why a call was not confirmed, and for a piece of a prompt.
_COMPLETE = 1
_FAILED = 3
_DENIED = 0
_SKIPPED = 5
_TEXT_NODE = 2
# These are shown as calls, but are steps of another call.
_INNER_TOOLS = ("vscode_get_terminal_confirmation", "vscode_fetchWebPage_internal", "vscode_editFile_internal")
_EDITING_TOOLS = (
    "Create File",
    "Edit File",
    "copilot_applyPatch",
    "copilot_createFile",
    "copilot_insertEdit",
    "copilot_multiReplaceString",
    "copilot_replaceString",
)


def is_over(request: Fields) -> bool:
    return bool(request.get("result")) or as_dict(request.get("modelState")).get("value") in (_COMPLETE, _FAILED)


def items(session: str, request: Fields, chain: Chain, changes: int) -> Iterator[r.Item]:
    """Yield the rows of a request that has been changed so many times."""
    said = request["message"]
    text = as_dict(said).get("text") if isinstance(said, dict) else said
    at = from_millis(request.get("timestamp"))
    key = as_name(request.get("requestId")) or r.scoped(session, fingerprint(chain.last, text))
    # A button, such as "Continue", sends a prompt too.
    is_typed = not request.get("confirmation") and not request.get("isSystemInitiated")
    blocks = [*prose(text), *_attachments(request)]
    yield from chain.add(r.Message(session, key, "user", "human" if is_typed else "injected", blocks, at))

    result = as_dict(request.get("result"))
    metadata = as_dict(result.get("metadata"))
    provider, model = _model_of(request, metadata)
    parts = [as_dict(part) for part in as_list(request.get("response"))]
    revision = (_OVER if is_over(request) else _UNDER_WAY) + changes
    rounds = list(_rounds(metadata, parts)) or [_shown(parts, is_over(request))]
    ended_at = _end_of(request, at)
    numbers = count()
    for number, (blocks, results) in enumerate(rounds):
        call_keys = {}
        for block in [*blocks, *results]:
            if isinstance(block, r.ToolCall):
                call_keys[block.key] = r.scoped(key, str(next(numbers)))
            if isinstance(block, r.ToolCall | r.ToolResult):
                block.key = call_keys[block.key]
        reply = r.Message(session, f"{key}/{number}", "assistant", "assistant", blocks, model=model)
        reply.at = ended_at if number == len(rounds) - 1 else None
        reply.revision = revision
        yield from chain.link(reply)
        if results:
            yield from chain.link(
                r.Message(session, f"{reply.key}/results", "tool", "tool", results, revision=revision)
            )

    error = as_name(as_dict(result.get("errorDetails")).get("message"))
    if error:
        yield r.Event(session, "error", ended_at, error, f"{key}/error", chain.last)
    counts = as_dict(result.get("usage")) or metadata
    yield from turns.usage(
        r.Link(session, f"{key}/0", at=ended_at or at),
        input=request.get("promptTokens") or counts.get("promptTokens"),
        output=request.get("completionTokens") or counts.get("completionTokens") or counts.get("outputTokens"),
        model=model,
        provider=provider,
        final=len(rounds) == 1,  # The prompt's count is that of the last round alone.
        revision=revision,
    )


def _model_of(request: Fields, metadata: Fields) -> tuple[str | None, str | None]:
    """Return who served the request, and the model."""
    chosen = as_text(request.get("modelId"))
    vendor, _, model = chosen.partition("/") if "/" in chosen else ("", "", chosen)
    provider = "github-copilot" if vendor == "copilot" else vendor
    return provider or None, as_name(metadata.get("resolvedModel")) or model or None


def _end_of(request: Fields, at: int | None) -> int | None:
    elapsed = common.as_count(as_dict(as_dict(request.get("result")).get("timings")).get("totalElapsed"))
    completed_at = from_millis(as_dict(request.get("modelState")).get("completedAt"))
    return completed_at or (from_millis(at / 1000 + elapsed) if at and elapsed else None)


def folder_of(request: Fields) -> str | None:
    """Return the workspace's folder, where the request names it."""
    cache_key = as_text(as_dict(as_dict(request.get("result")).get("metadata")).get("cacheKey"))
    if cache_key.startswith("file://") and cache_key.count("://") == 1:
        return path_of(cache_key)
    bases = (path_of(as_dict(part).get("baseUri")) for part in as_list(request.get("response")))
    return next(filter(None, bases), None)


def _attachments(request: Fields) -> Iterator[r.Block]:
    for variable in map(as_dict, as_list(as_dict(request.get("variableData")).get("variables"))):
        kind = variable.get("kind")
        if kind == "image":
            yield r.Attachment(as_name(variable.get("name")), as_name(variable.get("mimeType")))
        elif kind == "paste":
            yield r.Attachment(as_name(variable.get("name")), text=as_name(variable.get("code")))
        elif kind == "file":
            value = as_dict(variable.get("value"))
            yield r.Context(path_of(value.get("uri") or value) or as_text(variable.get("name")), "file")


def _rounds(metadata: Fields, parts: list[Fields]) -> Iterator[tuple[list[r.Block], list[r.Block]]]:
    """Yield the blocks of each of the model's turns, with the results of its calls."""
    outputs = as_dict(metadata.get("toolCallResults"))
    shown_calls = [part for part in parts if part.get("kind") == "toolInvocationSerialized"]
    for turn in map(as_dict, as_list(metadata.get("toolCallRounds"))):
        blocks = _thinking(as_dict(turn.get("thinking")).get("text")) + prose(turn.get("response"))
        results: list[r.Block] = []
        for listed in as_list(turn.get("toolCalls")):
            call = common.tool_call(as_text(listed.get("id")), listed.get("name"), listed.get("arguments"))
            blocks.append(call)
            shown = _take_shown(call, shown_calls)
            if shown or call.key in outputs:
                output = as_list(as_dict(outputs.get(call.key)).get("content"))
                text = "\n".join(_text_of(as_dict(part).get("value")) for part in output)
                results.append(_result(call.key, shown, text))
        if turn.get("summary"):
            blocks.append(r.Context(as_text(turn["summary"]), "summary"))
        yield blocks, results


def _take_shown(call: r.ToolCall, shown_calls: list[Fields]) -> Fields:
    """Find how a call was shown. In older versions it has another id there, and only a command can be matched."""
    for place, shown in enumerate(shown_calls):
        has_same_id = shown.get("toolCallId") == call.key.partition("__vscode-")[0]
        if has_same_id or (call.command and call.command == _command_of(shown)):
            return shown_calls.pop(place)
    return {}


def _command_of(shown: Fields) -> str | None:
    terminal = as_dict(shown.get("toolSpecificData"))
    return as_name(as_dict(terminal.get("commandLine")).get("original") or terminal.get("command"))


def _result(key: str, shown: Fields, text: str) -> r.ToolResult:
    terminal = as_dict(shown.get("toolSpecificData"))
    exit_code = as_dict(terminal.get("terminalCommandState")).get("exitCode")
    confirmed = shown.get("isConfirmed")
    result = r.ToolResult(key, text or as_text(as_dict(terminal.get("terminalCommandOutput")).get("text")))
    result.refused = confirmed is False or as_dict(confirmed).get("type") in (_DENIED, _SKIPPED)
    if type(exit_code) is int:
        result.exit_code = exit_code
        result.is_error = exit_code != 0
    has_failed = as_dict(shown.get("resultDetails")).get("isError") or text.startswith("ERROR while calling tool")
    if result.refused or has_failed:
        result.is_error = True
    return result


def _text_of(value: Any) -> str:
    """Return the text of a result, which may be a tree of the pieces of a prompt."""
    if not isinstance(value, dict):
        return as_text(value)
    pieces: list[str] = []
    pending = [value.get("node")]
    while pending:
        node = as_dict(pending.pop())
        if node.get("type") == _TEXT_NODE:
            if node.get("lineBreakBefore") and pieces and not pieces[-1].endswith("\n"):
                pieces.append("\n")
            pieces.append(as_text(node.get("text")))
        pending += reversed(as_list(node.get("children")))
    return "".join(pieces)


def _thinking(value: Any) -> list[r.Block]:
    text = "".join(map(as_text, value)) if isinstance(value, list) else as_text(value)
    return [r.Thinking(text)] if text.strip() else []


def _shown(parts: list[Fields], is_over: bool) -> tuple[list[r.Block], list[r.Block]]:
    """Read a reply from the parts that were shown. Outcomes wait until it is over, since the rounds may yet come."""
    blocks: list[r.Block] = []
    results: list[r.Block] = []
    editing: list[r.ToolCall] = []
    words = ""
    for place, part in enumerate(parts):
        kind = part.get("kind")
        found: list[r.Block] = []
        if kind in (None, "markdownContent", "markdownVuln"):
            words += as_text(part.get("value") or as_dict(part.get("content")).get("value"))
        elif kind == "inlineReference":
            words += f"`{_name_of(part)}`"
        elif kind == "thinking":
            found = _thinking(part.get("value"))
        elif kind == "toolInvocationSerialized" and _is_call_of_model(part):
            call = _shown_call(str(place), part)
            found = [call]
            if call.name in _EDITING_TOOLS:
                editing.append(call)
            if is_over:
                results.append(_result(call.key, part, ""))
        elif kind == "textEditGroup" and is_over:
            found = _edit(str(place), part, editing)
        if found:
            blocks += prose(words.strip()) + found
            words = ""
    return blocks + prose(words.strip()), results


def _name_of(reference: Fields) -> str:
    target = as_dict(reference.get("inlineReference"))
    path = path_of(target.get("uri") or target) or ""
    return as_text(reference.get("name") or target.get("name")) or path.rpartition("/")[2]


def _is_call_of_model(shown: Fields) -> bool:
    is_from_subagent = shown.get("subAgentInvocationId") or shown.get("fromSubAgent")
    return not is_from_subagent and shown.get("toolId") not in _INNER_TOOLS


def _shown_call(key: str, shown: Fields) -> r.ToolCall:
    """Make a call of how it was shown, which is a description in place of its arguments."""
    message = shown.get("invocationMessage")
    uris = as_dict(as_dict(message).get("uris")) or as_dict(as_dict(shown.get("pastTenseMessage")).get("uris"))
    files = [path_of(uri) for uri in uris if not uri.startswith("http")]
    description = as_dict(message).get("value") or message
    path = files[0] if len(files) == 1 else None
    return r.ToolCall(key, as_text(shown.get("toolId")), description, _command_of(shown), path)


def _edit(key: str, group: Fields, editing: list[r.ToolCall]) -> list[r.Block]:
    """Give the edits to one file to the call in `editing` that made them, or else return a call of their own.

    They have the new text and its place, but not the old text.
    """
    path = path_of(group.get("uri"))
    edits = [as_dict(edit) for batch in as_list(group.get("edits")) for edit in as_list(batch)]
    arguments = {"path": path, "code": "\n".join(as_text(edit.get("text")) for edit in edits)}
    for call in reversed(editing):
        if call.path in (None, path):
            call.path = path
            call.input = arguments
            editing.remove(call)
            return []
    return [r.ToolCall(key, "edit_file", arguments, path=path)]
