"""What the agents of a graph said that they did, or were told by their tools."""

import re
from collections.abc import Container, Iterable, Iterator
from typing import Any

from ...schemas.evidence import Claim

Row = dict[str, Any]
_ISSUE = r"[A-Za-z][\w-]*-[a-z0-9]+(?:\.\d+)*"
_HEREDOC = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n(?:.*?^\s*\1$|.*)", re.S | re.M)
_WORD = re.compile(r"""(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s;&|()'"\\])+|[;&|()\n]""", re.S)
_BEFORE_A_PROGRAM = re.compile(r"\w+=.*|then|do|else|time|env|command|\{", re.S)
# Before the action, only these options take a value. After it, all but the switches do, so no value is read as an id.
_TAKE_A_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--db", "--actor"}
_SWITCHES = {"--json", "--force", "-f", "--quiet", "-q", "--no-daemon", "--allow-stale", "--claim", "--suggest-next"}
_CREATED = re.compile(rf'Created issue: ({_ISSUE})(?=\s)|^\s*\{{\s*"id": "({_ISSUE})"')
# Only a sentence that opens this way: "not closed" and "once I have closed" claim nothing.
_SAID_CLOSED = re.compile(
    rf"(?:^|[.!] )[\s>*✓✅-]*(?:I(?: have|['’]ve)? )?[Cc]losed[*:]* (?:issue |bead )?[`*]*({_ISSUE})(?![\w-])", re.M
)


def of_run(references: list[Row], calls: list[Row], prose: Iterable[Row], prefixes: Container[str]) -> Iterator[Claim]:
    """From a run's `session_refs` and `tool_calls`, and what its agent said. A repeat in words adds nothing."""
    yield from (_in_reference(ref) for ref in references if ref["created"])
    made = [ref for ref in references if ref["created"] and ref["kind"] == "commit"]
    made_hashes, reported = {ref["ref"][:7] for ref in made}, {ref["message_id"] for ref in made}
    by_tool = [claim for call in calls for claim in _in_call(call, reported)]
    yield from by_tool
    # These count only once the agent itself says them: the user may have named them.
    named = {ref["ref"]: ref for ref in references if not ref["created"] and ref["ref"][:7] not in made_hashes}
    known, message = {claim.statement for claim in by_tool}, None
    for message in prose:
        for word in re.findall(r"\b[0-9a-f]{7,64}\b", message["text"]) if named else ():
            if word in named:
                yield _in_reference(named.pop(word) | message)
        for claim in _in_prose(message, prefixes):
            if claim.statement not in known:
                known.add(claim.statement)
                yield claim
    if message:
        yield in_report(message)


def _commands(script: str) -> Iterator[list[str]]:
    """The simple commands of a shell script. Quoted text and here-documents are never commands."""
    words: list[str] = []
    in_comment = False
    for word in [*_WORD.findall(_HEREDOC.sub(r"\2", script).replace("\\\n", " ")), "\n"]:
        in_comment = word != "\n" and (in_comment or word.startswith("#"))
        if in_comment:
            continue
        if word in ";&|()\n":
            if words:
                yield words
            words = []
        elif words or not _BEFORE_A_PROGRAM.fullmatch(word):
            words.append(word.strip("'\""))


def _split_options(words: list[str]) -> tuple[list[str], dict[str, str]]:
    plain, options, rest = list[str](), {}, iter(words)
    for word in rest:
        if word.startswith("-"):
            name, equals, value = word.partition("=")
            takes_next = not equals and (name not in _SWITCHES if plain else name in _TAKE_A_VALUE)
            options[name] = next(rest, "") if takes_next else value.strip("'\"")
        else:
            plain.append(word)
    return plain, options


def _where(row: Row) -> Row:
    return {name: row[name] for name in ("session_id", "message_id", "occurred_at")}


def _beads(row: Row, issue: str, status: str | None) -> Claim:
    statement = {None: f"created {issue}", "closed": f"closed {issue}"}.get(status, f"set {issue} to {status}")
    return Claim(kind="beads", statement=statement, identifier=issue, status=status, **_where(row))


def _in_call(call: Row, reported_commits: Container[str]) -> Iterator[Claim]:
    """`call` did not fail. `reported_commits` are the messages for which git printed a new commit's hash."""
    for program, *words in _commands(call["command"]):
        plain, options = _split_options(words)
        if not plain or {"--help", "-h", "--dry-run"} & {*words}:
            continue
        program, action = program.rpartition("/")[2], plain[0]
        if (program, action) == ("git", "commit") and call["message_id"] not in reported_commits:
            yield Claim(kind="commit", statement="ran git commit", reason="git printed no hash.", **_where(call))
        elif program == "bd" and action in ("create", "new"):
            created = _CREATED.search(call["output_preview"] or "")
            unnamed = Claim(kind="beads", statement="created an issue", reason="Its id was not seen.", **_where(call))
            yield _beads(call, created[1] or created[2], None) if created else unnamed
        elif program == "bd":
            updated = options.get("--status") or options.get("-s") or ("in_progress" if "--claim" in options else None)
            if status := {"close": "closed", "reopen": "open", "update": updated}.get(action):
                yield from (_beads(call, issue, status) for issue in plain[1:] if re.fullmatch(_ISSUE, issue))


def _in_prose(message: Row, prefixes: Container[str]) -> Iterator[Claim]:
    """`prefixes` start the ids of the ledger's issues. They tell an id from any other hyphenated word."""
    for issue in _SAID_CLOSED.findall(message["text"]):
        if issue.rpartition("-")[0] in prefixes:
            yield _beads(message, issue, "closed")


def _in_reference(ref: Row) -> Claim:
    name = ref["ref"]
    made = {"commit": f"made commit {name}", "pull_request": f"opened pull request #{name}"}
    statement = made.get(ref["kind"], f"opened issue #{name}") if ref["created"] else f"named commit {name}"
    return Claim(kind=ref["kind"], statement=statement, identifier=name, repository=ref["repository"], **_where(ref))


def in_report(row: Row) -> Claim:
    said = " ".join(row["text"].split())
    statement = said if len(said) <= 300 else f"{said[:299]}…"
    return Claim(kind="report", statement=statement, reason="Words alone cannot be checked.", **_where(row))
