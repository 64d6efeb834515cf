"""Amp's threads: one document each, in a dialect of Anthropic's shape."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

import msgspec

from ....schemas import records as r
from ...times import from_iso
from ..common import as_dict, as_list, as_name, as_text, fingerprint, from_millis, prose
from ..contract import Head, NoState, Record, Source
from ..places import editors
from ..shapes import anthropic, turns
from .chain import Chain
from .uris import path_of

VERSION = 1

_FAILED = {"done": False, "error": True, "cancelled": True, "rejected-by-user": True}


def claims(path: PurePosixPath) -> bool:
    return path.match("amp/threads/T-*.json")


def detect(head: Head) -> bool:
    return any(
        as_text(thread.get("id")).startswith("T-") and "created" in thread and isinstance(thread.get("messages"), list)
        for thread in head.records[:1]
    )


def parse(record: Record, _: NoState) -> Iterator[r.Item]:
    thread = msgspec.json.decode(record.data)
    session = as_text(thread["id"])
    facts = _facts(session, thread)
    chain = Chain()
    turn = session
    for place, said in enumerate(thread["messages"]):
        role = as_text(said["role"])
        counts = as_dict(said.get("usage"))
        sent_at = from_millis(as_dict(said.get("meta")).get("sentAt"))
        blocks = [block for part in as_list(said.get("content")) for block in _blocks(as_dict(part))]
        if role == "user" and not turns.results_in(blocks):
            # An edited prompt takes the old one's number, and a fork copies both number and time.
            turn = fingerprint(sent_at or turn, said.get("content"))
        author = "injected" if role == "user" and facts.relation == "subagent" else turns.author_of(role)
        key = r.scoped(turn, as_text(said.get("messageId", place)))
        at = sent_at or from_iso(counts.get("timestamp"))
        message = r.Message(session, key, role, author, blocks, at, as_name(counts.get("model")))
        yield from chain.add(message)
        yield from turns.usage(
            message,
            input=counts.get("inputTokens"),
            output=counts.get("outputTokens"),
            cache_read=counts.get("cacheReadInputTokens"),
            cache_write=counts.get("cacheCreationInputTokens"),
        )
    yield facts
    yield chain.end(session)


def _facts(session: str, thread: dict[str, Any]) -> r.Session:
    start = as_dict(as_dict(thread.get("env")).get("initial"))
    tree = as_dict(next(iter(as_list(start.get("trees"))), None))
    repository = as_dict(tree.get("repository"))
    facts = r.Session(
        session,
        title=as_name(thread.get("title")),
        cwd=path_of(tree.get("uri")),
        branch=as_name(as_text(repository.get("ref")).removeprefix("refs/heads/")),
        repository_url=as_name(repository.get("url")),
        started_at=from_millis(thread.get("created")),
        tool_version=as_name(as_dict(start.get("platform")).get("clientVersion")),
    )
    if thread.get("mainThreadID"):
        facts.parent = as_name(thread["mainThreadID"])
        facts.relation = "subagent"
    elif thread.get("originThreadID"):
        facts.parent = as_name(thread["originThreadID"])
        facts.relation = "fork"
    return facts


def _blocks(part: dict[str, Any]) -> list[r.Block]:
    if part.get("type") == "tool_result":
        return [_result(as_text(part.get("toolUseID")), as_dict(part.get("run")))]
    if part.get("type") == "summary":
        return prose(as_dict(part.get("summary")).get("summary") or part.get("summary"))
    if part.get("type") == "image":
        source = as_dict(part.get("source"))
        part = part | {"source": {"media_type": source.get("mediaType")} | source}
    return anthropic.blocks([part])


def _result(call: str, run: dict[str, Any]) -> r.ToolResult:
    status = as_text(run.get("status"))
    output = run.get("result") or as_dict(run.get("error")).get("message") or run.get("reason")
    fields = as_dict(output)
    text = next((fields[name] for name in ("output", "content", "diff") if name in fields), output)
    result = r.ToolResult(call, as_text(text), _FAILED.get(status), refused=status == "rejected-by-user")
    if type(fields.get("exitCode")) is int:
        result.exit_code = fields["exitCode"]
        result.is_error = result.is_error or result.exit_code != 0
    return result


SOURCE = Source("amp", "amp", VERSION, detect, parse, folders=editors.amp, claims=claims)
