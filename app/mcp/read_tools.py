"""The tools that only read. Their docstrings and signatures are what an agent sees."""

from typing import Annotated, Any, Literal

from mcp.server.mcpserver import Context
from pydantic import Field

from ...archive.errors import NotFoundError, ThreadkeepError, UsageError
from ...archive.export.context import BYTES_PER_TOKEN, LEAST_TOKENS
from ...archive.export.selection import Choices
from ...archive.export.writer import json_line
from ...archive.transcripts.filters import Author, Filters
from ..api import Archive
from . import session_pages
from .answers import MOST_BYTES, Answers, json_size, pick, plain

Limit = Annotated[int, Field(ge=1, le=100)]
Offset = Annotated[int, Field(ge=0, le=10_000_000)]
Budget = Annotated[int, Field(ge=LEAST_TOKENS, le=10_000)]
When = Annotated[str | None, Field(description="2026-03-01, or an age such as 7d")]
Origin = Annotated[
    str | None,
    Field(description="claude-code, codex, chatgpt, claude-ai, gemini-cli…"),
]

MOST_SQL_ROWS = 10_000
SQL_SECONDS = 20
_MOST_DIGEST_ITEMS = 10
_HIT_FIELDS = {
    "session_id",
    "message_id",
    "note_id",
    "origin",
    "title",
    "project",
    "author",
    "occurred_at",
    "snippet",
    "match",
    "outcome",
}
_SESSION_FIELDS = {
    "session_id",
    "origin",
    "title",
    "project",
    "branch",
    "ended_at",
    "message_count",
    "tags",
    "relation",
}


class ReadTools:
    """Each public method is a tool."""

    def __init__(self, archive: Archive, keeps_receipts: bool) -> None:
        self._archive = archive
        self._keeps_receipts = keeps_receipts

    def _answers(self) -> Answers:
        """Call this after reading, so that the masker knows the secrets in all that was read."""
        return Answers(self._archive.masker())

    def _pending_notice(self, by: str) -> dict[str, str]:
        """Say if some messages were not searched, or an agent would take a missing hit for proof."""
        unindexed = 0 if by == "meaning" else self._archive.unindexed()
        unembedded = 0 if by == "words" else self._archive.unembedded()
        pending = max(unindexed, unembedded)
        if not pending:
            return {}
        return {"incomplete": f"Messages not searched yet: {pending}. `threadkeep sync` catches up."}

    def search(
        self,
        query: str,
        by: Literal["words", "meaning", "both"] = "words",
        field: Literal["prose", "thinking", "tool"] | None = None,
        author: Author | None = None,
        project: str | None = None,
        origin: Origin = None,
        since: When = None,
        until: When = None,
        tag: str | None = None,
        model: str | None = None,
        tool: str | None = None,
        session: str | None = None,
        starred: bool = False,
        collection: str | None = None,
        host: str | None = None,
        failed: bool = False,
        exact: bool = False,
        limit: Limit = 10,
        offset: Offset = 0,
    ) -> str:
        """Find messages in past sessions: prompts, answers, thinking, tool input and output, and notes.
        Takes keywords, a question, part of an identifier or an error line; no hits means that it never came up.
        exact needs every word as typed. "a phrase", prefix*, OR and NOT work. by=meaning and by=both need the user
        to have set a model. To see a hit in context, call read_session with around=its message_id."""
        hits = self._archive.masked_search(
            query,
            by=by,
            field=field,
            limit=limit + 1,
            offset=offset,
            author=author,
            project=project,
            origin=origin,
            since=since,
            until=until,
            tag=tag,
            model=model,
            tool=tool,
            session=session,
            starred=starred,
            collection=collection,
            host=host,
            failed=failed,
            exact=exact,
        )
        notices = self._pending_notice(by)
        if hits and hits[0].corrections:
            notices["corrected"] = ", ".join(f"{typed} to {meant}" for typed, meant in hits[0].corrections.items())
        shown = (pick(hit, _HIT_FIELDS) for hit in hits)
        return self._answers().page("hits", shown, offset, limit, notices)

    def list_sessions(
        self,
        project: str | None = None,
        origin: Origin = None,
        since: When = None,
        until: When = None,
        tag: str | None = None,
        model: str | None = None,
        tool: str | None = None,
        session: str | None = None,
        author: Author | None = None,
        starred: bool = False,
        collection: str | None = None,
        host: str | None = None,
        failed: bool = False,
        subagents: bool = False,
        limit: Limit = 20,
        offset: Offset = 0,
    ) -> str:
        """List sessions, the most recently active first."""
        sessions = self._archive.sessions(
            limit=limit + 1,
            offset=offset,
            subagents=subagents,
            project=project,
            origin=origin,
            since=since,
            until=until,
            tag=tag,
            model=model,
            tool=tool,
            session=session,
            author=author,
            starred=starred,
            collection=collection,
            host=host,
            failed=failed,
        )
        shown = (pick(found, _SESSION_FIELDS) for found in sessions)
        return self._answers().page("sessions", shown, offset, limit)

    def read_session(
        self,
        session: str,
        around: Annotated[str | None, Field(description="A message_id to centre on")] = None,
        tools: Annotated[bool, Field(description="Include tool input and output")] = False,
        thinking: bool = False,
        injected: Annotated[bool, Field(description="Include harness text")] = False,
        branches: Annotated[
            bool,
            Field(description="Include edited-away and rewound messages"),
        ] = False,
        limit: Limit | None = None,
        offset: Offset | None = None,
        from_turn: Annotated[int, Field(ge=1, description="The outline's next_turn")] = 1,
    ) -> str:
        """Given only `session` (its id, the provider's own, or a prefix), gives an outline of its turns. Pass a
        turn's offset to read its messages, or `around` for a window. Long texts are cut: read_message has the rest."""
        wanted = Choices(thinking=thinking, tools=tools, injected=injected, branches=branches)
        length = limit or session_pages.PAGE_LENGTH
        if around:
            return session_pages.window(self._archive, session, wanted, around, length)
        if offset is None and limit is None and wanted == Choices():
            return session_pages.outline_page(self._archive, session, from_turn)
        return session_pages.message_page(self._archive, session, wanted, offset or 0, length)

    def handoff(self, session: str, tokens: Annotated[int, Field(ge=1, le=MOST_BYTES // 4)] = 2000) -> str:
        """A cited brief for going on with a session's work: goal, instructions, decisions, files changed, commits,
        what still fails, and the last exchange."""
        return json_line(self._archive.handoff(session, tokens=tokens).model_dump())

    def read_message(
        self,
        message: Annotated[str, Field(description="A message_id, or a citation (tk:…)")],
        offset: Annotated[int, Field(ge=0, description="In characters")] = 0,
    ) -> str:
        """Read one message whole, with a citation for each of its blocks, or the block that a citation names."""
        archive = self._archive
        blocks = [archive.resolve_citation(message)] if "tk:" in message else archive.citations(message)
        if not blocks:
            raise NotFoundError("This message has no content.")
        masker = self._answers().masker
        text = "\n\n".join(f"[{block.kind} {block.citation}]\n{masker.text(block.text)}" for block in blocks)
        part = text[offset : offset + MOST_BYTES]
        while json_size(part) > MOST_BYTES - 500:
            part = part[: len(part) * 3 // 4]
        end = offset + len(part)
        about = pick(blocks[0], {"session_id", "message_id", "author", "occurred_at"})
        next_offset = end if end < len(text) else None
        return json_line(about | {"text": part, "next_offset": next_offset})

    def describe_session(self, session: str) -> str:
        """A session's summary, times, counts, tokens, cost, tags and notes, and how to resume it."""
        about = plain(self._archive.profile(session)) | {"notes": self._archive.notes(session)}
        try:
            shown = {"command", "url", "transcript_gone", "gone_advice"}
            about["resume"] = pick(self._archive.resume(session), shown)
        except ThreadkeepError as reason:
            about["resume"] = str(reason)
        return json_line(self._answers().one(about))

    def session_tree(self, session: str, limit: Limit = 50, offset: Offset = 0) -> str:
        """A session's root with all its forks, resumes and subagents, and what each cost."""
        about = plain(self._archive.tree(session))
        nodes = about.pop("nodes")
        return self._answers().page("nodes", nodes[offset:], offset, limit, about)

    def report(
        self,
        name: Literal[
            "cost",
            "sessions",
            "cache",
            "tools",
            "mcp",
            "commands",
            "files",
            "activity",
            "turns",
            "limits",
            "waste",
            "commits",
            "pull_requests",
            "skills",
            "subagents",
        ] = "cost",
        by: str | None = None,
        project: str | None = None,
        origin: Origin = None,
        since: When = None,
        until: When = None,
        tag: str | None = None,
        model: str | None = None,
        tool: str | None = None,
        session: str | None = None,
        author: Author | None = None,
        starred: bool = False,
        collection: str | None = None,
        host: str | None = None,
        failed: bool = False,
        timezone: str | None = None,
        limit: Limit = 50,
        offset: Offset = 0,
    ) -> str:
        """Figures on cost, failures, edits, the plan's windows (limits) or money spent for nothing (waste).
        `by` is one or more of day, week, month, weekday, hour, project, branch, origin, tag, session, and where the
        report has them model, tool, server, command, call, file, cause, case: "day,model".
        An unknown cost is null, not 0."""
        report = self._archive.report(
            name,
            by=by,
            timezone=timezone,
            project=project,
            origin=origin,
            since=since,
            until=until,
            tag=tag,
            model=model,
            tool=tool,
            session=session,
            author=author,
            starred=starred,
            collection=collection,
            host=host,
            failed=failed,
        )
        ordered = report.rows[::-1] if name == "limits" else report.rows  # The current window is on the first page.
        rows = ([row[column] for column in report.columns] for row in ordered[offset:])
        about = pick(report, {"timezone", "columns", "total", "caveats"})
        about["row_count"] = len(report.rows)
        return self._answers().page("rows", rows, offset, limit, about)

    def digest(self, project: str | None = None, since: When = None, until: When = None, offset: Offset = 0) -> str:
        """The last 7 days by project: top sessions, commits, cost, and what went wrong."""
        about = self._archive.digest(project=project, since=since, until=until).model_dump(exclude={"days"})
        projects = about.pop("projects")[offset:]
        for found in projects:
            for name in ("sessions", "made"):
                found[f"{name}_count"] = len(found[name])
                found[name] = found[name][:_MOST_DIGEST_ITEMS]
        return self._answers().page("projects", projects, offset, _MOST_DIGEST_ITEMS, about)

    def file_history(self, path: str, limit: Limit = 20, offset: Offset = 0) -> str:
        """The sessions that edited a file, or the files in a folder, latest first. Give a whole path or its end."""
        edits = self._archive.blame(path)
        return self._answers().page("edits", edits[offset:], offset, limit, {"total": len(edits)})

    def sql(
        self,
        query: str,
        limit: Limit = 50,
        offset: Annotated[int, Field(ge=0, le=MOST_SQL_ROWS)] = 0,
    ) -> str:
        """Run one read-only DuckDB SELECT over the views: sessions, messages, tool_calls, usage and more.
        SHOW TABLES lists them and DESCRIBE usage gives columns. Each message, call and request appears once.
        Times are UTC. Use ORDER BY when paging."""
        table = self._archive.arrow(
            query,
            confined=True,
            max_rows=offset + limit + 1,
            timeout=SQL_SECONDS,
        )
        try:
            columns = [column.to_pylist() for column in table.slice(offset).columns]
        except (ValueError, OverflowError) as error:
            raise UsageError(f"A value cannot be shown ({error}). Cast it to VARCHAR.") from None
        rows = zip(*columns, strict=True)
        return self._answers().page("rows", rows, offset, limit, {"columns": table.column_names})

    def fix(self, error: str, project: str | None = None, limit: Limit = 3) -> str:
        """Where this error was met before, whatever its paths and numbers, and what was edited and run until the same
        command passed. Fixed ones come first. Give the error's own line."""
        fixes = self._archive.fix(error, limit=limit, mask=self._archive.masker().text, project=project)
        return json_line(self._answers().one({"fixes": fixes} | self._pending_notice("words")))

    def context_pack(
        self,
        topic: str,
        context: Context[Any, Any],
        budget_tokens: Budget = 3000,
        project: str | None = None,
        origin: Origin = None,
        since: When = None,
        until: When = None,
        tag: str | None = None,
    ) -> str:
        """What past sessions hold on a topic, and how it ended, as cited excerpts within a token budget.
        Start here before work that may have been done or discussed before."""
        filters = Filters(project=project, origin=origin, since=since, until=until, tag=tag)
        notice = self._pending_notice("words")
        notice_tokens = json_size(notice) // BYTES_PER_TOKEN + 1 if notice else 0
        room = max(budget_tokens - notice_tokens, LEAST_TOKENS)
        pack = self._archive.context_pack(topic, budget_tokens=room, **filters)
        if self._keeps_receipts:
            self._archive.record_context_receipt(
                topic,
                [excerpt.citation for excerpt in pack.excerpts if excerpt.citation],
                budget_tokens=budget_tokens,
                used_tokens=pack.used_tokens,
                left_out=pack.left_out.excerpts,
                client=client_name(context),
            )
        return json_line(pack.model_dump(mode="json", exclude_none=True) | notice)


def client_name(context: Context[Any, Any]) -> str:
    """Return the name that the agent gave when it connected, on one short line."""
    greeting = context.session.client_params
    if not greeting:
        return "unnamed"
    return " ".join(greeting.client_info.name.split())[:60]
