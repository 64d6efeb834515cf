"""What the agents of a graph said that they did, or were told by their tools."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from ...schemas.evidence import Claim
from .shell_words import simple_commands, split_options

Row = dict[str, Any]
_SHORT_HASH = 7
_LONGEST_STATEMENT = 300
_HASH = re.compile(r"\b[0-9a-f]{7,64}\b")
_ISSUE = r"[A-Za-z][\w-]*-[a-z0-9]+(?:\.\d+)*"
_CREATED = re.compile(rf'Created issue: ({_ISSUE})(?=\s)|^\s*\{{\s*"id": "({_ISSUE})"')
# Only a sentence that opens this way: "not closed" and "once I have closed" claim nothing.
_SAID_CLOSED = re.compile(
    rf"(?:^|[.!] )[\s>*✓✅-]*(?:I(?: have|['’]ve)? )?[Cc]losed[*:]* (?:issue |bead )?[`*]*({_ISSUE})(?![\w-])", re.M
)


def of_run(references: list[Row], calls: list[Row], prose: Iterable[Row], prefixes: Container[str]) -> Iterator[Claim]:
    """Yield a run's claims, from its `session_refs`, its `tool_calls` and what its agent said.

    Words that repeat what a tool reported add no claim.
    """
    created = [ref for ref in references if ref["created"]]
    yield from map(_in_reference, created)
    commits = [ref for ref in created if ref["kind"] == "commit"]
    reported = {ref["message_id"] for ref in commits}
    by_tool = [claim for call in calls for claim in _in_call(call, reported)]
    yield from by_tool

    # These count only once the agent itself says them: the user may have named them.
    made_hashes = {ref["ref"][:_SHORT_HASH] for ref in commits}
    named = {
        ref["ref"]: ref for ref in references if not ref["created"] and ref["ref"][:_SHORT_HASH] not in made_hashes
    }
    known = {claim.statement for claim in by_tool}
    last_message = None
    for message in prose:
        last_message = message
        hashes = _HASH.findall(message["text"]) if named else []
        for commit in hashes:
            if commit in named:
                yield _in_reference(named.pop(commit) | message)
        for claim in _in_prose(message, prefixes):
            if claim.statement not in known:
                known.add(claim.statement)
                yield claim
    if last_message:
        yield in_report(last_message)


def _where(row: Row) -> Row:
    return {name: row[name] for name in ("session_id", "message_id", "occurred_at")}


def _beads(row: Row, issue: str, status: str | None) -> Claim:
    if status is None:
        statement = f"created {issue}"
    elif status == "closed":
        statement = f"closed {issue}"
    else:
        statement = f"set {issue} to {status}"
    return Claim(kind="beads", statement=statement, identifier=issue, status=status, **_where(row))


def _in_call(call: Row, reported_commits: Container[str]) -> Iterator[Claim]:
    """Yield the claims of a call that did not fail. `reported_commits` are the messages where git printed a hash."""
    for executable, *words in simple_commands(call["command"]):
        plain, options = split_options(words)
        if not plain or {"--help", "-h", "--dry-run"}.intersection(words):
            continue
        program = executable.rpartition("/")[2]
        action, *arguments = plain
        if program == "bd":
            yield from _in_beads_command(call, action, arguments, options)
        elif program == "git" and action == "commit" and call["message_id"] not in reported_commits:
            yield Claim(kind="commit", statement="ran git commit", reason="git printed no hash.", **_where(call))


def _in_beads_command(call: Row, action: str, arguments: list[str], options: dict[str, str]) -> Iterator[Claim]:
    if action in ("create", "new"):
        created = _CREATED.search(call["output_preview"] or "")
        if created:
            yield _beads(call, created[1] or created[2], None)
        else:
            yield Claim(kind="beads", statement="created an issue", reason="Its id was not seen.", **_where(call))
        return
    status = _status_set_by(action, options)
    if status:
        yield from (_beads(call, issue, status) for issue in arguments if re.fullmatch(_ISSUE, issue))


def _status_set_by(action: str, options: dict[str, str]) -> str | None:
    if action != "update":
        return {"close": "closed", "reopen": "open"}.get(action)
    claimed = "in_progress" if "--claim" in options else None
    return options.get("--status") or options.get("-s") or claimed


def _in_prose(message: Row, prefixes: Container[str]) -> Iterator[Claim]:
    """Yield the issues that a message says were closed. `prefixes` tell their ids from other hyphenated words."""
    for issue in _SAID_CLOSED.findall(message["text"]):
        if issue.rpartition("-")[0] in prefixes:
            yield _beads(message, issue, "closed")


def _in_reference(ref: Row) -> Claim:
    name = ref["ref"]
    if not ref["created"]:
        statement = f"named commit {name}"
    elif ref["kind"] == "commit":
        statement = f"made commit {name}"
    elif ref["kind"] == "pull_request":
        statement = f"opened pull request #{name}"
    else:
        statement = f"opened issue #{name}"
    return Claim(kind=ref["kind"], statement=statement, identifier=name, repository=ref["repository"], **_where(ref))


def in_report(row: Row) -> Claim:
    """Make a claim of an agent's closing words."""
    statement = " ".join(row["text"].split())
    if len(statement) > _LONGEST_STATEMENT:
        statement = statement[: _LONGEST_STATEMENT - 1] + "…"
    return Claim(kind="report", statement=statement, reason="Words alone cannot be checked.", **_where(row))
