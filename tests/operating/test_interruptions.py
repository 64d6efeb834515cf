"""What Ctrl-C stops and what it leaves pending, and errors on their way out of a batch."""

import signal
import sqlite3
import sys
import threading
import time
from concurrent.futures import Future
from contextlib import closing

import apsw
import pytest
from helpers import found
from prefect_helpers import chat_about

from threadkeep.archive.acquire import copier
from threadkeep.archive.errors import location
from threadkeep.archive.insights import stage as insights
from threadkeep.archive.pipeline import backfills, retry_policy
from threadkeep.archive.search import indexer
from threadkeep.archive.store import generations
from threadkeep.archive.workers import Worker

needs_signals = pytest.mark.skipif(sys.platform == "win32", reason="It signals one thread.")


def press_ctrl_c():
    while not main_thread_is_waiting():
        time.sleep(0.01)
    time.sleep(0.3)  # Python misses a signal that comes just as a thread begins to wait.
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def main_thread_is_waiting():
    frame = sys._current_frames()[threading.main_thread().ident]
    return frame.f_back.f_code in (Future.result.__code__, threading.Event.wait.__code__)


def seconds_until_interrupted(archive):
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    began = time.monotonic()
    try:
        with pytest.raises(KeyboardInterrupt):
            archive.sync()
    finally:
        signal.signal(signal.SIGINT, handler)
    return time.monotonic() - began


@needs_signals
def test_ctrl_c_ends_a_small_pass_that_waits_for_a_locked_database(home, archive, monkeypatch):
    chat_about(home, "first")
    archive.sync()
    chat_about(home, "second")
    index_batch = indexer.index_batch

    def interrupted(*arguments):
        press_ctrl_c()
        return index_batch(*arguments)

    search_db = generations.current(archive.root) / "search.db"
    with closing(apsw.Connection(str(search_db))) as holder, monkeypatch.context() as patch:
        holder.execute("BEGIN IMMEDIATE")
        patch.setattr(indexer, "index_batch", interrupted)
        assert seconds_until_interrupted(archive) < 30
    assert archive.runs()[0].error == "Interrupted."
    archive.sync()
    assert found(archive, "second")


@needs_signals
def test_ctrl_c_ends_a_small_pass_that_waits_for_a_hung_drive(home, archive, monkeypatch):
    chat_about(home, "first")
    answered = threading.Event()

    def hang(*_):
        press_ctrl_c()
        answered.wait()

    with monkeypatch.context() as patch:
        patch.setattr(copier._Copier, "look_at_all", hang)
        assert seconds_until_interrupted(archive) < 30
    answered.set()
    assert archive.sync().new == 1


def test_a_tag_follows_a_changed_id_though_the_pass_was_interrupted(home, archive, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    chat = chat_about(home, "first")
    archive.sync()
    archive.tag(chat.id, "kept")
    chat_about(home, "second")
    with closing(sqlite3.connect(archive.root / "user.db")) as user, user:
        (session,) = user.execute("SELECT session FROM tags").fetchone()
        user.execute("UPDATE tags SET session = 7")
    with generations.writing(generations.current(archive.root)) as index:
        index.execute("INSERT INTO former_ids (former, id) VALUES (7, ?)", (session,))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(insights, "converge", interrupt)
        archive.sync()
    archive.sync()
    assert archive.annotations(chat.id).tags == ["kept"]


def test_a_bug_in_a_worker_is_located_where_it_was_raised():
    with closing(Worker()) as worker, pytest.raises(AttributeError) as raised:
        worker.call(backfills.exports_in, [None])
    assert location(raised.value).startswith("AttributeError at backfills.py:")


def test_an_sqlite_error_that_quotes_a_row_is_neither_retried_nor_shown_to_prefect():
    from threadkeep.tasks.failures import RedactedError, redacting

    with closing(sqlite3.connect(":memory:")) as db, pytest.raises(RedactedError) as raised, redacting():
        db.execute("SELECT 'wombat' || CAST(x'ff' AS TEXT) AS text").fetchall()
    assert "wombat" in str(raised.value.original)
    assert not retry_policy.should_retry(raised.value.original)
    assert "wombat" not in str(raised.value)
