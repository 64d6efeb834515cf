"""The Archive class. Each method hands its work to the library.

Most methods import what they need when they are called: the result models, Arrow and Prefect
would each slow the start of every program that only searches.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self, TypeVar, Unpack

from ...archive.admin import own_prices
from ...archive.admin.index_access import current_generation, open_index
from ...archive.admin.upgrade import open_root, with_index
from ...archive.errors import NotFoundError
from ...archive.ids import public
from ...archive.search import indexer, ranker
from ...archive.search.fields import Field
from ...archive.store import prices
from ...archive.store.files import outside_archive
from ...archive.store.generations import Connection
from ...archive.store.lookup import find_message, find_session
from ...archive.times import EPOCH, MICROSECOND
from ...archive.transcripts import reader
from ...archive.transcripts.filters import Filters, Moment
from ...archive.transcripts.sessions import list_sessions, session_info, starting_message
from ...schemas.results import (
    AttachmentFile,
    Hit,
    RawVersion,
    SessionInfo,
    Status,
    Summary,
    Transcript,
)

if TYPE_CHECKING:
    from threading import Event

    import polars as pl
    import pyarrow as pa

    from ...archive.analytics.sql_process import Parameters, SqlChild
    from ...archive.analytics.turn_costs import TurnCost
    from ...archive.export.exporter import Contents, Format, Hider
    from ...archive.export.masker import Masker
    from ...archive.export.secrets import KnownSecrets
    from ...archive.pipeline.run import Observer
    from ...schemas import admin
    from ...schemas.annotations import (
        Annotations,
        Citation,
        Collection,
        CollectionInfo,
        Label,
        LabelBatch,
        LabelSchema,
        Note,
        SavedQuery,
        TagCount,
    )
    from ...schemas.answers import Blame, Profile, Report, Resume, Tree
    from ...schemas.digest import Digest
    from ...schemas.evidence import Evidence
    from ...schemas.export import ContextPack, Handoff, SecretsInSession, SimilarSession
    from ...schemas.memory import Fix
    from ...schemas.operations import BackfilledFile, PrefectServer, Run
    from ...schemas.setup import Revived
    from ...schemas.sources import Explanation, SourceInfo
    from ...schemas.tallies import Tally
    from ...schemas.transcripts import Facets, FailedCall, Page, Prompt, SessionOutline, TurnLandmark, WholeMessage

T = TypeVar("T")
StrPath = str | os.PathLike[str]


class Archive:
    """The archive in `folder`; by default `THREADKEEP_ARCHIVE`, else the platform's user data
    folder.

    It holds no database open between calls, so it is safe to share between threads and to keep
    through a rebuild.
    """

    def __init__(self, folder: StrPath | None = None) -> None:
        self.root = open_root(folder)

    def __repr__(self) -> str:
        return f"Archive({str(self.root)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stop the SQL process, if one was started. It also ends with this one."""
        if "_sql_process" in vars(self):
            self._sql_process.close()

    # Filling the archive

    def ingest(self, *paths: StrPath, observer: "Observer | None" = None) -> Summary:
        """Run the `ingest` flow over files, ZIPs and folders; with none, over the usual and
        configured folders.
        """
        from ...flows import launch

        tally = launch.apart(launch.ingest, self.root, _as_paths(paths), observer)
        return Summary(**vars(tally))

    def sync(self, *paths: StrPath, observer: "Observer | None" = None) -> Summary:
        """The same stages as `ingest`, without Prefect."""
        from ...archive.pipeline import run

        return Summary(**vars(run.sync(self.root, _as_paths(paths), observer)))

    def backfill(self, *paths: StrPath, observer: "Observer | None" = None) -> "list[BackfilledFile]":
        """Run the `backfill` flow over these exports, and every ZIP in these folders. A bad one
        fails alone.
        """
        from ...flows import launch

        return launch.apart(launch.backfill, self.root, _as_paths(paths), observer)

    def watch(
        self,
        *paths: StrPath,
        on_pass: "Callable[[Tally], None] | None" = None,
        stop: "Event | None" = None,
        observer: "Observer | None" = None,
    ) -> None:
        """Sync, and then archive each change as it is written, until `stop` is set."""
        from ...archive.admin import sharing
        from ...archive.pipeline.watcher import Watcher

        exchange = None if paths else sharing.Schedule(self.root, observer).exchange_if_due
        Watcher(self.root, _as_paths(paths), on_pass, observer, stop, between_passes=exchange).run()

    def rebuild(self, *, observer: "Observer | None" = None) -> Summary:
        """Build the derived tiers anew from the archive's own raw bytes."""
        from ...archive.pipeline import run

        return Summary(**vars(run.rebuild(self.root, observer)))

    def sources(self) -> "list[SourceInfo]":
        """Each tool, the folders looked in, what they hold now, and how many of its sessions the
        archive has.
        """
        from ...archive.acquire import dry_run

        session_counts = {held.origin: held.sessions for held in self.status().origins}
        return dry_run.survey(self.root, session_counts)

    def explain(self, *paths: StrPath) -> "list[Explanation]":
        """What `ingest` would take each file for, or why it would pass it over. Nothing is stored."""
        from ...archive.acquire import dry_run

        return list(dry_run.explain(self.root, _as_paths(paths)))

    def status(self, *, mend: bool = True) -> Status:
        """What the archive holds, and the work that is pending. Without `mend`, a lost index is an
        error.
        """
        from ...archive import status

        if mend:
            with suppress(NotFoundError):  # An archive that does not exist yet is an empty one.
                with_index(self.root)
        return status.status(self.root)

    def runs(self, limit: int = 20) -> "list[Run]":
        """The latest passes that had work to do, newest first, with their stage timings."""
        from ...archive.store import history
        from ...schemas.operations import Run

        return [Run(**run) for run in history.runs(self.root, limit)]

    def prefect_server(self) -> "PrefectServer | None":
        """Where `threadkeep up` listens, if it is running."""
        from ...flows import server

        return server.running(self.root)

    # Searching

    def search(
        self,
        query: str,
        *,
        limit: int = 20,
        offset: int = 0,
        field: Field | None = None,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """Hits, grouped by session. `exact` needs every word as typed; `field` keeps to one kind of
        text.
        """
        found = ranker.find(with_index(self.root), query, limit, offset, field, filters, exact=exact)
        return [Hit(**hit) for hit in found.hits]

    def semantic_search(
        self,
        query: str,
        *,
        hybrid: bool = False,
        limit: int = 20,
        offset: int = 0,
        mask: Callable[[str], str] = str,
        **filters: Unpack[Filters],
    ) -> "list[Hit]":
        """Prompts and answers nearest in meaning. `hybrid` fuses them with the hits of `search`."""
        from ...archive.admin import retrieval

        return retrieval.semantic_search(self.root, query, hybrid, limit, offset, mask, filters)

    def masked_search(
        self,
        query: str,
        *,
        by: Literal["words", "meaning", "both"] = "words",
        limit: int = 20,
        offset: int = 0,
        field: Field | None = None,
        exact: bool = False,
        **filters: Unpack[Filters],
    ) -> list[Hit]:
        """As `search` or `semantic_search`, with each text masked before its snippet is cut."""
        from ...archive.admin import retrieval

        return retrieval.masked_search(
            self.root,
            self.masker(),
            query,
            filters,
            limit=limit,
            offset=offset,
            by=by,
            field=field,
            exact=exact,
        )

    def similar(
        self,
        to: str,
        *,
        limit: int = 10,
        **filters: Unpack[Filters],
    ) -> "list[SimilarSession]":
        """The sessions nearest in meaning to this one, other than its own forks and subagents."""
        from ...archive.admin import retrieval

        return retrieval.similar_sessions(self.root, to, limit, filters)

    def sessions_matching(self, query: str, **filters: Unpack[Filters]) -> list[str]:
        """The id of every session with an exact hit, in the order of their best hits."""
        from ...archive.export import exporter

        with open_index(self.root, search=True) as db:
            return exporter.sessions_matching(self.root, db, query, filters)

    def context_pack(
        self,
        topic: str,
        *,
        budget_tokens: int = 4000,
        **filters: Unpack[Filters],
    ) -> "ContextPack":
        """The excerpts that bear most on a topic and fit the budget, each with a citation, and what
        was left out.
        """
        from ...archive.admin import context_packs

        return context_packs.context_pack(self.root, self.masker, topic, budget_tokens, filters)

    def fix(
        self,
        error: str,
        *,
        limit: int = 5,
        mask: Callable[[str], str] = str,
        **filters: Unpack[Filters],
    ) -> "list[Fix]":
        """Where an error was met before, whatever its paths and numbers, and what was done until
        the command passed.
        """
        from ...archive.search.fixes import find_fixes

        with open_index(self.root, search=True) as db:
            return find_fixes(db, error, limit, filters, mask)

    def unindexed(self) -> int:
        """How many messages `search` does not cover yet."""
        with open_index(self.root, search=True) as db:
            return indexer.pending(db)

    def unembedded(self) -> int:
        """How many messages search by meaning does not cover yet. 0 when no model is set."""
        from ...archive.admin import retrieval

        return retrieval.unembedded(self.root)

    # Reading

    def sessions(
        self,
        *,
        limit: int = 50,
        offset: int = 0,
        subagents: bool = False,
        **filters: Unpack[Filters],
    ) -> list[SessionInfo]:
        """Sessions, the most recently active first."""
        with self._index() as db:
            return list_sessions(db, limit, offset, subagents, filters)

    def session(self, session: str) -> SessionInfo:
        """One session, by its id, the provider's id, or an unambiguous prefix of either."""
        with self._index() as db:
            return session_info(db, find_session(db, session))

    def transcript(
        self,
        session: str,
        *,
        offset: int = 0,
        limit: int | None = None,
        around: str | None = None,
        branches: bool = False,
    ) -> Transcript:
        """The main path, inherited history first. `around` centres the window on a message id."""
        with self._index() as db:
            return reader.transcript(db, find_session(db, session), offset, limit, around, branches)

    def page(
        self,
        session: str,
        *,
        offset: int = 0,
        limit: int = 100,
        around: str | None = None,
        branch: str | None = None,
    ) -> "Page":
        """A window of the main path or of one side `branch`, with the branches that fork off it.

        A negative `offset` counts from the end.
        """
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.page(db, find_session(db, session), offset, limit, around, branch)

    def message(self, message_id: str) -> "WholeMessage":
        """One message, with the results of its tool calls."""
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.whole_message(db, message_id)

    def prompts(self, session: str, *, limit: int = 200) -> "list[Prompt]":
        """The start of each human prompt on the main path; an even sample, if there are more than
        `limit`.
        """
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.prompts(db, find_session(db, session), limit)

    def outline(self, session: str, *, width: int = 200, mask: bool = False) -> "SessionOutline":
        """Each turn in brief: its prompt and last answer, cut to `width`, and its calls, failures
        and files.
        """
        from ...archive.transcripts import overview

        hide = self.masker().text if mask else None
        with self._index() as db:
            found = overview.session_outline(db, find_session(db, session), width, hide)
        return self.mask(found) if mask else found

    def landmarks(self, session: str) -> "list[TurnLandmark]":
        """Where each turn starts on the main path, and where its calls failed."""
        from ...archive.transcripts.landmarks import landmarks

        with self._index() as db:
            return landmarks(db, find_session(db, session))

    def starting_message(self, session: str) -> str | None:
        """The id of the message whose tool call started this subagent, if that is known."""
        with self._index() as db:
            return starting_message(db, find_session(db, session))

    def errors(self, session: str, *, branches: bool = False) -> "list[FailedCall]":
        """The session's tool calls that failed or were refused, in order, each with its error."""
        from ...archive.transcripts import overview

        with self._index() as db:
            return overview.failed_calls(db, find_session(db, session), branches)

    def handoff(self, session: str, *, tokens: int = 2000, mask: bool = True) -> "Handoff":
        """A brief from which another agent can go on with the work, within `tokens` of four bytes
        each.
        """
        from ...archive.export.handoff import handoff

        hide = self.masker().text if mask else None
        with self._index() as db:
            return handoff(db, find_session(db, session), tokens, hide)

    def facets(self) -> "Facets":
        """The origins, projects, models and tools that the archive holds."""
        from ...archive.transcripts import pagination

        with self._index() as db:
            return pagination.facets(db)

    def raw(self, session: str, version: int | None = None) -> Iterator[bytes]:
        """The session's source file, in blocks: the last version acquired, or the one with this
        number.
        """
        from ...archive.transcripts import originals

        return originals.raw(with_index(self.root), session, version)

    def raw_versions(self, session: str) -> list[RawVersion]:
        """The versions that `raw` can give, oldest first."""
        from ...archive.transcripts import originals

        versions = originals.versions_of(with_index(self.root), session)
        return [
            RawVersion(
                number=number,
                path=version.path,
                size=version.size,
                acquired_at=EPOCH + version.acquired_at * MICROSECOND,
            )
            for number, version in enumerate(versions, 1)
        ]

    def attachment(self, attachment_id: str) -> AttachmentFile:
        """The bytes of an image or a file that a transcript names."""
        from ...archive.transcripts import originals

        data, name, media_type = originals.attachment(with_index(self.root), attachment_id)
        return AttachmentFile(data=data, name=name, media_type=media_type)

    # SQL, reports and prices

    def sql(self, query: str, parameters: "Parameters" = None) -> "pl.DataFrame":
        """Run read-only DuckDB SQL over the views, and return a Polars frame."""
        import polars as pl

        return pl.DataFrame(self.arrow(query, parameters))

    def arrow(
        self,
        query: str,
        parameters: "Parameters" = None,
        *,
        confined: bool = False,
        max_rows: int | None = None,
        timeout: float | None = None,
    ) -> "pa.Table":
        """As `sql`, but an Arrow table. A `confined` query can read no other file and load no
        extension.
        """
        return self._sql.query(
            query,
            parameters,
            confined=confined,
            max_rows=max_rows,
            timeout=timeout,
        )

    def report(
        self,
        name: str = "cost",
        *,
        by: str | Sequence[str] | None = None,
        timezone: str | None = None,
        limit: int | None = None,
        **filters: Unpack[Filters],
    ) -> "Report":
        """Make a report: cost, sessions, turns, limits, waste, commits, pull_requests, skills, subagents, cache,
        tools, mcp, commands, files or activity.

        `by` is one or more of day, week, month, weekday, hour, project, branch, origin, host, tag, session and
        logical_session, and the report's own groups, such as model or tool. `limit` keeps the top rows, or the
        latest days, weeks, months or windows.
        """
        (report,) = self.reports([(name, by, limit)], timezone=timezone, **filters)
        return report

    def reports(
        self,
        requests: Sequence[tuple[str, str | Sequence[str] | None, int | None]],
        *,
        timezone: str | None = None,
        **filters: Unpack[Filters],
    ) -> "list[Report]":
        """Several reports under the same filters, faster than one by one. Each request is
        `(name, by, limit)`.
        """
        from ...archive.analytics.reports import Request, reports
        from ...schemas.answers import Report

        found = self._sql.call(
            reports,
            [Request(*request) for request in requests],
            timezone,
            filters,
        )
        return [Report(**fields) for fields in found]

    def digest(self, *, timezone: str | None = None, **filters: Unpack[Filters]) -> "Digest":
        """What was worked on and committed, what it cost and what went wrong: by default, in the last seven days."""
        from ...archive.analytics.digest import digest
        from ...schemas.digest import Digest

        return Digest(**self._sql.call(digest, timezone, filters))

    def profile(self, session: str) -> "Profile":
        """A session's times, counts, cost, suggested tags and summary."""
        from ...archive.analytics import answers

        return answers.profile(self._sql.rows, public(self._session_number(session)))

    def turn_costs(self, session: str) -> "list[TurnCost]":
        """What each of a session's turns cost, with its subagents."""
        from ...archive.analytics.turn_costs import turn_costs

        return self._sql.call(turn_costs, self._session_number(session))

    def tree(self, session: str) -> "Tree":
        """The session's root with all its forks, resumes and subagents, and what each cost."""
        from ...archive.analytics import answers

        return answers.tree(self._sql.rows, public(self._session_number(session)))

    def blame(self, path: StrPath) -> "list[Blame]":
        """The sessions that edited a file, or the files in a folder, latest first."""
        from ...archive.analytics import answers

        return answers.blame(self._sql.rows, os.fspath(path))

    def resume(self, session: str) -> "Resume":
        """How to go on with a session in its own tool. For a subagent, that is the session above
        it.
        """
        from ...archive.analytics import answers

        with self._index() as db:
            return answers.resume(db, find_session(db, session))

    def revive(self, session: str, *, cwd: StrPath | None = None, dry_run: bool = False) -> "Revived":
        """Put a session's files back where its tool looks. `cwd` names the project's folder here."""
        from ...archive.admin.revive import revive

        return revive(self.root, session, None if cwd is None else Path(cwd), dry_run)

    def evidence(
        self,
        session: str,
        *,
        repository: StrPath | None = None,
        save: bool = False,
    ) -> "Evidence":
        """A session's runs, calls and claims, set against git and Beads. Nothing is written unless
        you `save`.

        `repository` is where to look, in place of the folders that the session names.
        """
        from ...archive.evidence import graph, saved_graphs

        folder = None if repository is None else _existing_folder(repository)
        with self._index() as db:
            found = graph.build(db, self._sql.rows, graph.find_subject(db, session), folder)
        return saved_graphs.save(self.root, found) if save else found

    def saved_evidence(self, session: str) -> "Evidence":
        """The graph that was last saved for a session, with the verdicts that it had then."""
        from ...archive.evidence import graph, saved_graphs

        with self._index() as db:
            return saved_graphs.load(self.root, graph.find_subject(db, session))

    def set_price(
        self,
        model: str,
        *,
        input: float,
        output: float,
        cache_read: float | None = None,
        cache_write: float | None = None,
        cache_write_1h: float | None = None,
        since: Moment | None = None,
    ) -> None:
        """Price a model yourself, in US dollars per million tokens. Cache lanes default to the
        input price.
        """
        own_prices.set_price(
            self.root,
            model,
            input=input,
            output=output,
            cache_read=cache_read,
            cache_write=cache_write,
            cache_write_1h=cache_write_1h,
            since=since,
        )

    def unset_price(self, model: str) -> bool:
        """Go back to the built-in price. False if you had set none."""
        return bool(prices.unset_price(self.root, model))

    def own_prices(self) -> list[dict[str, Any]]:
        """The prices that you have set."""
        return own_prices.list_prices(self.root)

    # Tags, notes and citations

    def annotations(self, session: str) -> "Annotations":
        """Everything that you added to a session, and the suggested tags that await your verdict."""
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.annotations_of(self.root, db, session)

    def tag(self, session: str, *tags: str) -> "Annotations":
        """Add tags. They are kept in lower case."""
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.tag(self.root, db, session, tags)

    def untag(self, session: str, *tags: str) -> "Annotations":
        """Take tags away. One that the session lacks is passed over."""
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.untag(self.root, db, session, tags)

    def tags(self) -> "list[TagCount]":
        """Your tags, the most used first."""
        from ...archive.annotations import session_marks

        return session_marks.tag_counts(self.root)

    def star(self, session: str, starred: bool = True) -> "Annotations":
        """Star a session, or with False take its star away."""
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.star(self.root, db, session, starred)

    def rename(self, session: str, title: str | None) -> "Annotations":
        """Give a session your own title. None goes back to the original."""
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.rename(self.root, db, session, title)

    def correct(
        self,
        session: str,
        *,
        accept: str | Iterable[str] = (),
        reject: str | Iterable[str] = (),
        summary: str | None = None,
        reset: bool = False,
    ) -> "Annotations":
        """Accept or reject suggested tags, or replace the summary. `reset` first drops your earlier
        corrections.
        """
        from ...archive.annotations import session_marks

        with self._index() as db:
            return session_marks.correct(
                self.root,
                db,
                session,
                accept=accept,
                reject=reject,
                summary=summary,
                reset=reset,
            )

    def note(
        self,
        session: str,
        text: str,
        *,
        message: str | None = None,
        written_by: str = "user",
    ) -> "Note":
        """Add a note to a session, or to one of its messages. Search finds it at once."""
        from ...archive.annotations import notes

        with self._index() as db:
            session_number = find_session(db, session)
            message_number = None if message is None else find_message(db, message, session_number)
        return notes.add(self.root, session_number, message_number, text, written_by)

    def notes(self, session: str | None = None) -> "list[Note]":
        """The notes of one session or of all, oldest first."""
        from ...archive.annotations import notes

        session_number = None if session is None else self._session_number(session)
        return notes.notes_of(self.root, session_number)

    def edit_note(self, note_id: str, text: str) -> "Note":
        """Replace a note's text. An unambiguous prefix of its id will do."""
        from ...archive.annotations import notes

        return notes.edit(self.root, note_id, text)

    def remove_note(self, note_id: str) -> "Note":
        """Delete a note, and return it."""
        from ...archive.annotations import notes

        return notes.remove(self.root, note_id)

    def cite(self, message: str, block: int | None = None) -> "Citation":
        """A lasting reference to `blocks[block]` of a message; by default its first prose. Nothing
        is written.
        """
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.cite(db, find_message(db, message), block)

    def citations(self, message: str) -> "list[Citation]":
        """A citation for each block of a message."""
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.citations_of(db, find_message(db, message))

    def resolve_citation(self, citation: str) -> "Citation":
        """The cited block, with the text that it had when it was cited."""
        from ...archive.annotations import citations

        with self._index() as db:
            return citations.resolve(db, citation)

    def record_context_receipt(
        self,
        topic: str,
        citations: Iterable[str],
        *,
        budget_tokens: int,
        used_tokens: int,
        left_out: int = 0,
        client: str | None = None,
    ) -> str:
        """Record that a context pack was delivered, for the `context_receipts` view. Returns the
        receipt's id.
        """
        from ...archive.annotations.citations import record_receipt, resolve

        with self._index() as db:
            cited = [resolve(db, citation) for citation in citations]
        return record_receipt(self.root, topic, cited, client, budget_tokens, used_tokens, left_out)

    # Saved queries and collections

    def save_query(
        self,
        name: str,
        search: str | None = None,
        *,
        sql: str | None = None,
        field: Field | None = None,
        **filters: Unpack[Filters],
    ) -> "SavedQuery":
        """Save a search, a SQL query, or with neither the sessions that pass the filters. It is
        tried first.
        """
        from ...archive.admin import saved_queries

        return saved_queries.save(self.root, self._sql_rows, name, search, sql, field, filters)

    def saved_queries(self) -> "list[SavedQuery]":
        """The queries that have a name."""
        from ...archive.annotations import queries

        return queries.saved(self.root)

    def saved_query(self, query: str) -> "SavedQuery":
        """One query, by its name or its id."""
        from ...archive.annotations import queries

        return queries.find(self.root, query)

    def remove_query(self, query: str) -> "SavedQuery":
        """Remove a saved query. Collections that were pinned from it stay."""
        from ...archive.annotations import queries

        return queries.remove(self.root, query)

    def run_query(self, query: str, *, limit: int = 50) -> list[dict[str, Any]]:
        """A saved query's rows as of now: hits, sessions, or the rows of its SQL."""
        from ...archive.admin import saved_queries

        return saved_queries.run(self.root, self._sql_rows, query, limit)

    def pin(
        self,
        name: str,
        query: str,
        *,
        limit: int | None = None,
        replace: bool = False,
    ) -> "Collection":
        """Keep a saved query's present results, or the first `limit` of them, as a collection."""
        from ...archive.admin import saved_queries

        saved_queries.pin(self.root, self._sql_rows, name, query, limit, replace)
        return self.collection(name)

    def collect(self, name: str, *sessions: str) -> "Collection":
        """Add sessions to a collection, which is made if need be."""
        from ...archive.annotations import queries

        with self._index() as db:
            queries.add(self.root, name, [find_session(db, session) for session in sessions])
        return self.collection(name)

    def uncollect(self, name: str, *sessions: str) -> "Collection":
        """Take sessions, and their messages, out of a collection."""
        from ...archive.annotations import queries

        with self._index() as db:
            queries.take_out(self.root, name, [find_session(db, session) for session in sessions])
        return self.collection(name)

    def collections(self) -> "list[CollectionInfo]":
        """Every collection, without its members."""
        from ...archive.annotations import queries

        return queries.collections(self.root)

    def collection(self, name: str) -> "Collection":
        """One collection, with its members in the order in which they were pinned."""
        from ...archive.annotations import queries

        with self._index() as db:
            return queries.collection(self.root, db, name)

    def remove_collection(self, name: str) -> "CollectionInfo":
        """Remove a collection. Its sessions stay in the archive."""
        from ...archive.annotations import queries

        return queries.drop(self.root, name)

    # Imported labels

    def add_label_schema(self, name: str, definition: dict[str, Any] | StrPath) -> "LabelSchema":
        """Store a JSON Schema, or the one in a file. If it differs from the latest, it is the next
        version.
        """
        from ...archive.annotations import labels

        source = definition if isinstance(definition, dict) else Path(definition)
        return labels.add_schema(self.root, name, source)

    def label_schemas(self) -> "list[LabelSchema]":
        """Every version of every label schema."""
        from ...archive.annotations import labels

        return labels.schemas(self.root)

    def import_labels(
        self,
        file: StrPath,
        *,
        schema: str,
        labelled_by: str,
        version: int | None = None,
        method: str | None = None,
    ) -> "LabelBatch":
        """Import a file of labels whole, if every row passes the schema: by default, its latest
        version.
        """
        from ...archive.annotations import labels

        with self._index() as db:
            return labels.import_batch(
                self.root,
                db,
                Path(file),
                schema,
                version,
                labelled_by,
                method,
            )

    def label_batches(self) -> "list[LabelBatch]":
        """Every imported batch, with where it came from."""
        from ...archive.annotations import labels

        return labels.batches(self.root)

    def remove_label_batch(self, batch_id: str) -> "LabelBatch":
        """Remove a batch and its labels."""
        from ...archive.annotations import labels

        return labels.remove_batch(self.root, batch_id)

    def labels(self, session: str | None = None, *, schema: str | None = None) -> "list[Label]":
        """The labels of one session or of all, in the order in which they were imported."""
        from ...archive.annotations import labels

        with self._index() as db:
            session_number = None if session is None else find_session(db, session)
        return labels.labels(self.root, session_number, schema)

    # Masking and exports

    def mask(self, value: T) -> T:
        """A copy of a text, a result, or a list or mapping of them, with its secrets replaced."""
        return self.masker().value(value)

    def masker(self) -> "Masker":
        """A masker, for masking many things. It knows the secrets that the archive holds now."""
        with_index(self.root)
        return self._known_secrets.masker()

    def secrets(self, **filters: Unpack[Filters]) -> "list[SecretsInSession]":
        """The sessions that hold keys, tokens or passwords. The secrets themselves are not given."""
        from ...archive.export.secrets import sessions_with_secrets

        return self.mask(sessions_with_secrets(current_generation(self.root), filters))

    def export(
        self,
        sessions: str | Iterable[str],
        *,
        format: "Format" = "markdown",
        mask: bool = True,
        anonymise: bool = False,
        **contents: "Unpack[Contents]",
    ) -> Iterator[str]:
        """One document of these sessions, in pieces. `anonymise` hides home paths, user names and
        addresses.
        """
        from ...archive.export import exporter, writer

        hide = self._hider(mask, anonymise)
        selections = exporter.select_sessions(self._index, sessions, hide, contents)
        return writer.document(format, selections, self.attachment)

    def export_files(
        self,
        sessions: str | Iterable[str],
        to: StrPath,
        *,
        format: "Format | None" = None,
        mask: bool = True,
        anonymise: bool = False,
        **contents: "Unpack[Contents]",
    ) -> list[Path]:
        """Write one file if `to` ends in .md, .html or .jsonl; else a folder, with a file for each
        session.
        """
        from ...archive.export import exporter, writer

        target = outside_archive(self.root, Path(to))
        hide = self._hider(mask, anonymise)
        selections = exporter.select_sessions(self._index, sessions, hide, contents)
        return writer.write(target, format, selections, self.attachment)

    def export_tables(
        self,
        folder: StrPath,
        *,
        mask: bool = True,
        anonymise: bool = False,
    ) -> list[Path]:
        """As `export_parquet`, with secrets masked."""
        from ...archive.admin import masked_views

        target = outside_archive(self.root, Path(folder))
        hide = self._hider(mask, anonymise)
        if hide is None:
            return self.export_parquet(target)
        return masked_views.export_views(self.root, self._sql, target, hide)

    def export_parquet(self, folder: StrPath) -> list[Path]:
        """Write each view to `folder` as VIEW.parquet, and return the files."""
        from ...archive.analytics import parquet

        return self._sql.call(parquet.export_views, Path(folder).expanduser().absolute())

    # Backups, checks and forgetting

    def backup(
        self,
        folder: StrPath,
        *,
        force: bool = False,
        encrypt: bool = False,
        observer: "Observer | None" = None,
    ) -> "admin.BackupMade":
        """Copy the durable tiers, the settings and the blobs that `folder` lacks.

        `force` starts anew where an earlier backup has gone, and lets a poorer user.db follow a
        richer one. `encrypt` starts an encrypted backup, which then stays so.
        """
        from ...archive.backup import create

        note = observer.note if observer else None
        return create.backup(self.root, Path(folder), note, force, encrypt)

    @staticmethod
    def verify_backup(folder: StrPath, *, scratch: StrPath | None = None) -> "admin.Receipt":
        """Restore a backup into a temporary folder, check all of it, and sign a receipt. Raises if
        it is unsound.
        """
        from ...archive.backup.restore import verify

        return verify(Path(folder), Path(scratch) if scratch else None)

    def restore(self, folder: StrPath, *, observer: "Observer | None" = None) -> "admin.Restored":
        """Make this archive, which must not exist yet, from a backup. With `damaged` blobs,
        `repair` comes next.
        """
        from ...archive.admin.restore import restore

        return restore(self.root, Path(folder), observer)

    def merge(
        self, folder: StrPath | None = None, *, forget: bool = False, observer: "Observer | None" = None
    ) -> "admin.Merged":
        """Add another archive or its backup, which is only read. With no folder, exchange through `shared_folder`.

        With `forget`, the sessions that the other side forgot are removed here too. There is no undo.
        """
        from ...archive.admin import merge, sharing

        if folder is None:
            return sharing.exchange(self.root, forget, observer)
        result = merge.merge(self.root, Path(folder), forget, observer)
        if result.forgotten:
            sharing.after_forget(self.root, observer)
        return result

    def doctor(self) -> "admin.Checkup":
        """Check every tier and blob. Nothing is changed."""
        from ...archive.admin import doctor

        return doctor.examine(self.root)

    def repair(
        self,
        *paths: StrPath,
        give_up: bool = False,
        observer: "Observer | None" = None,
    ) -> "admin.Healed":
        """Mend blobs from source files, backups and `paths`, and rebuild a damaged index.

        `give_up` puts blank lines in place of bytes that are found nowhere.
        """
        from ...archive.admin import doctor

        copies = [Path(path).expanduser() for path in paths]
        return doctor.repair(self.root, copies, give_up, observer)

    @staticmethod
    def compare_checkups(before: StrPath, after: StrPath) -> "list[admin.Difference]":
        """What differs between two files written by `doctor --json`."""
        from ...archive.admin import doctor

        return doctor.compare(Path(before), Path(after))

    def gc(self, *, observer: "Observer | None" = None) -> "admin.Collected":
        """Mend damaged blobs, and remove the bytes that nothing refers to."""
        from ...archive.admin import gc

        return gc.collect(self.root, observer)

    def forget(
        self,
        session: str,
        *,
        dry_run: bool = True,
        observer: "Observer | None" = None,
    ) -> "admin.Forgetting":
        """Say what removing a session and its subagents would do; with `dry_run=False`, do it.
        There is no undo.
        """
        from ...archive.admin import sharing
        from ...archive.admin.forget import forget

        result = forget(self.root, session, dry_run, observer)
        if result.done:
            sharing.after_forget(self.root, observer)
        return result

    # What the methods share

    def _index(self) -> AbstractContextManager[Connection]:
        return open_index(self.root)

    def _session_number(self, session: str) -> int:
        with self._index() as db:
            return find_session(db, session)

    @property
    def _sql(self) -> "SqlChild":
        # If there is no archive, the SQL process says so itself, once it has checked the request.
        with suppress(NotFoundError):
            with_index(self.root)
        return self._sql_process

    @cached_property
    def _sql_process(self) -> "SqlChild":
        from ...archive.analytics.sql_process import SqlChild

        return SqlChild(self.root)

    def _sql_rows(self, query: str, limit: int) -> list[dict[str, Any]]:
        return list(self.arrow(query, max_rows=limit).to_pylist())

    @cached_property
    def _known_secrets(self) -> "KnownSecrets":
        from ...archive.export.secrets import KnownSecrets

        return KnownSecrets(self.root)

    def _hider(self, mask: bool, anonymise: bool) -> "Hider | None":
        from ...archive.export import exporter

        masker = self.masker() if mask else None
        return exporter.make_hider(self._index, masker, anonymise)


def _as_paths(paths: Iterable[StrPath]) -> list[Path]:
    return [Path(path) for path in paths]


def _existing_folder(path: StrPath) -> Path:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise NotFoundError(f"{folder} is not a folder.")
    return folder
