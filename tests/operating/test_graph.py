"""The graph as `sync` runs it: its order, batches that run twice, and what a failure leaves in the books."""

import asyncio
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import apsw
import httpx
import pytest
from builders import Codex, chatgpt, put, zipped
from helpers import configure, found, rows, views
from prefect_helpers import chat_about
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from threadkeep import Archive
from threadkeep.archive.pipeline import backfills, plan, run
from threadkeep.archive.pipeline.threads import on_threads
from threadkeep.archive.search import indexer
from threadkeep.archive.store import generations
from threadkeep.flows import busy_retry


@pytest.fixture
def many_batches(home, archive, monkeypatch):
    """A small history that takes several batches of each stage, and files that take several parses."""
    for number in range(3):
        chat_about(home, f"wombat {number}")
        rollout = Codex()
        for turn in range(20):
            rollout.exchange(f"task {number} {turn}")
        rollout.save(home)
    put(home / "export.zip", zipped({"conversations.json": [chatgpt(("q", "root", "user", "hello"))]}))
    configure(archive, "chunk_bytes = 2000")
    monkeypatch.setattr(plan, "MIN_BATCH_BYTES", 4000)


def sync_with(archive, home, wrap):
    """Sync, with each batch run by `wrap(stage, arguments)`. Returns each task's name and those that it waited for."""
    names = {}
    follows = {}

    @contextmanager
    def runner(count):
        with on_threads(count) as submit:

            def submit_wrapped(stage, *arguments, wait_for):
                task = submit(wrap, stage, arguments, wait_for=wait_for)
                names[task] = (stage.__name__, arguments[1])
                follows[names[task]] = {names[earlier] for earlier in wait_for}
                return task

            yield submit_wrapped

    with run.begin(archive.root, "sync", [home]) as current:
        current.run(runner)
    return follows


def test_each_batch_follows_those_whose_work_it_needs(many_batches, home, archive):
    follows = sync_with(archive, home, lambda stage, arguments: stage(*arguments))
    commits = sum(stage == "commit" for stage, _ in follows)
    assert commits > 6
    for (stage, number), before in follows.items():
        stages_before = {earlier for earlier, _ in before}
        if stage == "parse":
            assert before and stages_before <= {"acquire", "parse"}
        if stage == "commit":
            assert "parse" in stages_before and (number == 1 or ("commit", number - 1) in before)
    assert follows["search", 1] == follows["lineage", 1] == {("commit", commits)}
    assert follows["work_out_insights", 1] == {("lineage", 1)}


def test_every_batch_is_safe_to_run_twice(many_batches, home, archive, tmp_path):
    def twice(stage, arguments):
        stage(*arguments)
        return stage(*arguments)

    sync_with(archive, home, twice)
    with Archive(tmp_path / "once") as once:
        once.sync(home)
        assert views(archive) == views(once)
        assert sorted(found(archive, "wombat")) == sorted(found(once, "wombat")) != []
        stored = "SELECT count(*), sum(size) FROM tk_source.versions"
        assert rows(archive, stored) == rows(once, stored)


def test_time_spent_waiting_for_a_locked_database_is_counted(home, archive):
    chat_about(home, "first")
    archive.sync()
    chat_about(home, "second")
    search_db = generations.pointed_at(archive.root, "current") / "search.db"
    with closing(apsw.Connection(str(search_db))) as holder:
        holder.execute("BEGIN IMMEDIATE")

        def release_later(stage, arguments):
            if stage.__name__ == "search":
                threading.Timer(0.6, holder.execute, ["ROLLBACK"]).start()
            return stage(*arguments)

        sync_with(archive, home, release_later)
    (search,) = (timing for timing in archive.runs()[0].stages if timing.stage == "search")
    assert search.busy_seconds > 0.3 and found(archive, "second")


def test_a_stage_that_never_succeeds_has_a_row_and_its_error_names_the_database(home, archive, monkeypatch):
    def locked(generation):
        raise sqlite3.OperationalError("database is locked")

    chat_about(home, "first")
    monkeypatch.setattr(indexer, "index_batch", locked)
    with pytest.raises(sqlite3.OperationalError):
        archive.sync()
    (failed,) = archive.runs()
    assert failed.error.startswith("In the stage search, on search.db:")
    assert [(timing.batches, timing.failures) for timing in failed.stages if timing.stage == "search"] == [(1, 1)]


def test_every_input_that_fails_is_in_problems_with_its_reason(archive, tmp_path):
    chats = json.dumps([chatgpt(("q", "root", "user", "hello " * 200))]).encode()
    export = zipped({"conversations.json": json.loads(chats)})
    reasons = {
        put(tmp_path / "torn.zip", export[: len(export) // 2]): "ZIP",
        put(tmp_path / "page.zip", b"<!doctype html><title>Sign in</title>"): "web page",
        put(tmp_path / "conversations.json", chats[:20]): "ends early",
        put(tmp_path / "photos.zip", zipped({"cat.jpg": b"\xff\xd8\xff"})): "no file in it",
        tmp_path / "mistyped.zip": "No such file",
    }
    failed = {failure.path: failure.error for failure in archive.sync(*reasons).failed}
    listed = dict(rows(archive, "SELECT path, detail FROM problems"))
    for path, reason in reasons.items():
        assert reason in failed[str(path)] and reason in listed[str(path)]

    put(tmp_path / "page.zip", export)
    archive.sync(tmp_path / "page.zip")
    assert str(tmp_path / "page.zip") not in dict(rows(archive, "SELECT path, detail FROM problems"))


def test_exports_of_one_name_are_told_apart_by_their_folders(tmp_path):
    paths = [tmp_path / "2025/march/export.zip", tmp_path / "2026/march/export.zip", tmp_path / "2026/other.zip"]
    names = [name.replace("\\", "/") for name in backfills.short_names(paths)]
    assert names == ["2025/march/export.zip", "2026/march/export.zip", "other.zip"]


@pytest.mark.parametrize(("busy_for", "status"), [(2, 200), (99, 503)])
def test_a_request_that_finds_prefects_database_busy_is_repeated_and_logged(busy_for, status, monkeypatch, caplog):
    bodies = []

    async def start_run(request):
        bodies.append(await request.body())
        if len(bodies) <= busy_for:
            raise sqlite3.OperationalError("database is locked")
        return Response()

    # Prefect answers such an error in the same way.
    app = Starlette(
        routes=[Route("/api/run", start_run, methods=["POST"])],
        exception_handlers={Exception: lambda request, error: Response(status_code=503)},
    )

    async def post():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(busy_retry.RetryWhenBusy(app))) as client:
            return await client.post("http://127.0.0.1/api/run", content=b"now")

    monkeypatch.setattr(busy_retry, "DELAYS", (0, 0, 0))
    with ThreadPoolExecutor() as thread:  # A browser test may have left an event loop running in this one.
        assert thread.submit(asyncio.run, post()).result().status_code == status
    assert bodies == [b"now"] * min(busy_for + 1, 4)
    assert caplog.text.count("was busy for POST") == min(busy_for, 4)
