import json
import queue
import shutil
import signal
import sqlite3
import threading
from contextlib import contextmanager

import pytest
from builders import Claude, Codex, append, jsonl, put
from helpers import configure, found, views
from prefect_helpers import PATIENCE, THREADKEEP, Family, chat_about, eventually

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.acquire import walker
from threadkeep.archive.pipeline import file_events, graph, watcher
from threadkeep.archive.search import indexer


@pytest.fixture(autouse=True)
def brisk(monkeypatch):
    monkeypatch.setattr(file_events, "TICK_SECONDS", 0.1)
    monkeypatch.setattr(watcher, "RETRY_SECONDS", (0.1,))


class Watch:
    def __init__(self):
        self.passes, self.notes = queue.SimpleQueue(), []

    def note(self, message):
        self.notes.append(message)

    def progress(self, stage, done, total):
        pass

    def next_pass(self):
        return self.passes.get(timeout=PATIENCE)


@contextmanager
def watched(archive, *paths):
    watch, stop = Watch(), threading.Event()
    options = {"on_pass": watch.passes.put, "stop": stop, "observer": watch}
    thread = threading.Thread(target=archive.watch, args=paths, kwargs=options)
    thread.start()
    try:
        watch.next_pass(), watch.next_pass()  # One at its start, and one once it listens.
        yield watch
    finally:
        stop.set()
        thread.join()


def say(chat, home, words):
    line = jsonl(chat.user(words))
    append(chat.path(home), line)
    return line


def test_an_appended_line_costs_one_file_and_its_own_bytes(home, archive, monkeypatch):
    chats = [chat_about(home, f"topic {number}") for number in range(20)]
    with watched(archive) as watch:
        looked_at, real = [], walker.signature
        monkeypatch.setattr(walker, "signature", lambda path, status: looked_at.append(path) or real(path, status))
        line = say(chats[3], home, "quokka")
        summary = watch.next_pass()
        assert found(archive, "quokka") == [chats[3].id]
    assert set(looked_at) == {str(chats[3].path(home))}
    assert {s.stage: s.bytes for s in summary.stages if s.stage in ("acquire", "parse")} == {
        "acquire": len(line),
        "parse": len(line),
    }


def test_work_on_a_whole_session_waits_for_a_quiet_spell(home, archive, tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "LONG_SESSION", 10)
    monkeypatch.setattr(watcher, "QUIET_SECONDS", 1e6)
    short, long = chat_about(home, "short"), Claude()
    for turn in range(6):
        long.exchange(f"turn {turn}")
    long.save(home)
    with watched(archive) as watch:
        for chat, word in ((short, "brief"), (long, "lengthy")):
            say(chat, home, word)
            watch.next_pass()
            assert found(archive, word) == [chat.id]
        owed = archive.status().owed
        assert owed.lineage_sessions == 1 and owed.insight_sessions
        monkeypatch.setattr(watcher, "QUIET_SECONDS", 0)
        eventually(lambda: not any(dict(archive.status().owed).values()), "the debt to be paid")
    with Archive(tmp_path / "plain") as plain:
        plain.sync()
        assert views(archive, ("sessions", "session_profiles")) == views(plain, ("sessions", "session_profiles"))


def test_folders_that_appear_return_or_are_configured_are_followed(home, archive, tmp_path):
    with watched(archive):
        first = chat_about(home, "aardvark")
        eventually(lambda: found(archive, "aardvark") == [first.id])
        rollout = Codex()
        rollout.exchange("bandicoot")
        rollout.save(home)
        eventually(lambda: found(archive, "bandicoot") == [rollout.id])
        shutil.rmtree(home / ".claude")
        second = chat_about(home, "capybara")
        eventually(lambda: found(archive, "capybara") == [second.id])
        say(second, home, "dugong")
        eventually(lambda: found(archive, "dugong") == [second.id])
        third = chat_about(tmp_path / "laptop", "echidna")
        configure(archive, f"sources = [{json.dumps(str(tmp_path / 'laptop'))}]")
        eventually(lambda: found(archive, "echidna") == [third.id])


def test_it_passes_over_what_a_whole_pass_would_and_names_files_as_one_would(home, archive, tmp_path):
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "real")
    configure(archive, 'exclude = ["private"]')
    with watched(archive, tmp_path / "link"):
        chat_about(tmp_path / "real/private", "hidden")
        chat_about(tmp_path / "real/node_modules", "hidden")
        shown = chat_about(tmp_path / "real", "shown")
        eventually(lambda: found(archive, "shown") == [shown.id])
    assert not found(archive, "hidden")
    assert "acquire" not in [stage.stage for stage in archive.sync(tmp_path / "link").stages]


def test_an_editor_s_new_workspace_is_followed(home, archive, monkeypatch):
    monkeypatch.setattr(watcher, "NEW_PLACES_SECONDS", 0.0)
    chat_about(home, "first")
    request = {"requestId": "request_1", "message": {"text": "quokka"}}
    chat = {"sessionId": "new", "initialLocation": "panel", "requests": [request]}
    with watched(archive) as watch:
        folder = home / "staged/Code/User/workspaceStorage/a/chatSessions"
        folder.mkdir(parents=True)
        (folder / "new.json").write_text(json.dumps(chat), "utf-8")
        (home / "staged").rename(home / ".config")
        watch.next_pass()
        assert found(archive, "quokka") == ["new"]


def test_a_single_file_can_be_watched(home, archive):
    chat = chat_about(home, "first")
    with watched(archive, chat.path(home)):
        say(chat, home, "gecko")
        eventually(lambda: found(archive, "gecko") == [chat.id])


def test_a_failed_pass_is_reported_and_tried_again(home, archive, monkeypatch):
    chat, real, failures = chat_about(home, "first"), indexer.index_batch, [sqlite3.OperationalError("disk I/O")]

    def index_batch(generation):
        if failures:
            raise failures.pop()
        return real(generation)

    with watched(archive) as watch:
        monkeypatch.setattr(indexer, "index_batch", index_batch)
        say(chat, home, "hoopoe")
        eventually(lambda: found(archive, "hoopoe") == [chat.id])
    assert any(note.startswith("disk I/O. Trying again") for note in watch.notes)


def test_without_events_it_still_looks_from_time_to_time(home, archive, monkeypatch):
    def refuse(*_, **__):
        raise OSError("OS file watch limit reached")

    monkeypatch.setattr(file_events.watchfiles, "watch", refuse)
    chat = chat_about(home, "first")
    with watched(archive) as watch:
        say(chat, home, "impala")
        eventually(lambda: found(archive, "impala") == [chat.id])
    assert any("watch limit" in note for note in watch.notes)


def test_a_path_that_is_not_there_is_refused(archive, tmp_path):
    with pytest.raises(ThreadkeepError, match="typo"):
        archive.watch(tmp_path / "typo")


def test_the_command_ends_cleanly_when_a_service_manager_stops_it(home, archive):
    chat = chat_about(home, "first")
    put(home / ".claude/projects/notes.txt", b"Not a transcript.")
    with Family(*THREADKEEP, "sync", "--watch", "--json") as process:
        assert "1 new" in process.stderr.readline() and "Watching" in process.stderr.readline()
        say(chat, home, "jackal")
        assert "1 updated" in process.stderr.readline()
        process.send_signal(signal.SIGTERM)
        output, errors = process.communicate(timeout=PATIENCE)
    assert (process.returncode, errors, json.loads(output)["updated"]) == (0, "", 1)
    assert found(archive, "jackal") == [chat.id]
