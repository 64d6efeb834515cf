"""Claude Code's `assistant` lines. A reply has a line for each of its blocks, and each line repeats the usage."""

from ....schemas import records as r
from .. import common
from .lines import Body, Line, Part, State, Step, Tokens, body_of, parts_of, remember
from .prompts import message, result_blocks

_CALL_TYPES = ("tool_use", "server_tool_use", "mcp_tool_use")
_NOT_SHELLS = ("SlashCommand", "Skill", "str_replace_based_edit_tool")  # Their `command` is no shell command.
_NOTICES = ("fallback", "container_upload", "mcp_tool_listing")
_BILLED_APART = ("advisor_message", "compaction")
_PROVIDERS = {"msg_bdrk_": "amazon-bedrock", "msg_vrtx_": "google-vertex", "gen-": "openrouter"}
_CLIENT_MODEL = "<synthetic>"  # The client made the reply, such as an API error. No model wrote or billed it.


def reply_items(line: Line, step: Step, state: State) -> list[r.Item]:
    body = body_of(line)
    blocks: list[r.Block] = []
    items: list[r.Item] = []
    for part in parts_of(body.content):
        if part.type == "text":
            blocks.append(r.Text(part.text))
        elif part.type in _CALL_TYPES:
            blocks.append(_tool_call(part, step))
            if part.name == "Task" and not line.is_sidechain:
                prompt = common.as_dict(part.input).get("prompt")
                remember(state.tasks, common.fingerprint(prompt), part.id)
        elif part.type == "thinking":
            if part.thinking:
                blocks.append(r.Thinking(part.thinking))
        elif part.type.endswith("tool_result"):
            blocks += result_blocks(part, line, step.session)
        elif part.type == "compaction":
            blocks.append(r.Context(common.as_text(part.content), "compaction"))
        elif part.type != "redacted_thinking":
            items.append(r.Event(step.session, f"block:{part.type}", step.at, unknown=part.type not in _NOTICES))

    response = body.id or line.request_id
    continues_reply = response is not None and response == state.response
    state.response = response
    if body.model == _CLIENT_MODEL:
        items.append(message(step, "assistant", "injected", blocks, glued=True))
        return items
    items.append(message(step, "assistant", "assistant", blocks, continues_reply, body.model))
    billed = (body.usage, body.stop_reason)
    is_repeated = continues_reply and billed == state.billed
    state.billed = billed
    if body.usage and not is_repeated:
        key = response or step.key
        request = _usage(body.usage, body, step, key)
        if line.effort:
            request.effort = common.as_name(line.effort)
        items.append(request)
        if body.usage.iterations:
            items += _side_requests(body.usage.iterations, body, step, key)
    return items


def _tool_call(part: Part, step: Step) -> r.ToolCall:
    command = None if part.name in _NOT_SHELLS else common.command_in(part.input)
    return r.ToolCall(part.id or step.key, part.name, part.input, command, common.path_in(part.input))


def _side_requests(iterations: list[Tokens], body: Body, step: Step, reply_key: str) -> list[r.Usage]:
    """Return the requests that the server made beside the reply. The reply's own counts leave them out."""
    extra = [tokens for tokens in iterations if tokens.type in _BILLED_APART]
    return [
        _usage(tokens, body, step, r.scoped(reply_key, f"{tokens.type}/{number}"))
        for number, tokens in enumerate(extra)
    ]


def _tier(tokens: Tokens) -> str | None:
    for tier in (tokens.speed, tokens.service_tier):
        if tier and tier != "standard":
            return tier.lower()
    return None


def _provider(reply_id: str) -> str | None:
    """Return who served a reply, where the start of its id shows it."""
    for prefix, provider in _PROVIDERS.items():
        if reply_id.startswith(prefix):
            return provider
    return None


def _usage(tokens: Tokens, body: Body, step: Step, key: str) -> r.Usage:
    written = tokens.cache_creation_input_tokens or 0
    written_for_an_hour = tokens.cache_creation.ephemeral_1h_input_tokens if tokens.cache_creation else 0
    # An advisor is another model. If the file does not name it, it is unknown.
    model = tokens.model if tokens.type == "advisor_message" else tokens.model or body.model
    return r.Usage(
        session=step.session,
        key=key,
        anchor=step.key,
        model=model,
        at=step.at,
        input=tokens.input_tokens or 0,
        cache_read=tokens.cache_read_input_tokens or 0,
        cache_write=written,
        cache_write_1h=min(written_for_an_hour or 0, written),
        output=tokens.output_tokens or 0,
        reasoning=tokens.output_tokens_details.thinking_tokens if tokens.output_tokens_details else None,
        final=body.stop_reason is not None or tokens.type in _BILLED_APART,
        tier=_tier(tokens),
        provider=_provider(body.id or ""),
    )
