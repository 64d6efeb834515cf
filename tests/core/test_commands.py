import json
import subprocess
import sys

import pytest
from builders import Claude, Codex, put
from helpers import configure, threadkeep


@pytest.fixture
def session(archive, home):
    chat = Claude()
    chat.exchange("Find the heronnote \x1b]0;owned\x07", "Here \x1b[2Jit is.")
    chat.save(home)
    archive.sync()
    return chat


def test_with_no_history_it_says_where_it_looked_and_points_to_the_demo(home):
    message = threadkeep("ingest").stderr.decode()
    assert str(home / ".claude" / "projects") in message and "threadkeep demo" in message


def test_the_demo_searches_and_queries_and_leaves_no_archive(archive):
    shown = threadkeep("demo").stdout.decode()
    assert "Fix the checkout deadlock" in shown and "shop-api" in shown and not archive.root.exists()


def test_the_short_id_of_a_hit_works_in_other_commands(session):
    short = threadkeep("search", "heronnote").stdout.split()[0].decode()
    assert json.loads(threadkeep("show", short, "--json").stdout)["native_id"] == session.id
    assert threadkeep("raw", short).stdout == threadkeep("raw", session.id[:8]).stdout == session.data


@pytest.mark.parametrize("words", [("list",), ("search", "heronnote"), ("show",), ("sql", "SELECT text FROM messages")])
def test_transcript_text_cannot_drive_the_terminal(session, words):
    if words == ("show",):
        words += (session.id,)
    shown = threadkeep(*words).stdout
    assert b"heronnote" in shown and b"\x1b" not in shown and b"\x07" not in shown


def test_exit_status_tells_no_hits_from_failure_from_wrong_usage(session, tmp_path):
    assert json.loads(threadkeep("search", "nosuchword", "--json").stdout) == []
    threadkeep("show", "nosuchsession", status=1)
    threadkeep("search", "x", "--since", "whenever", status=2)
    other = Claude()
    other.exchange("Still ingested")
    done = threadkeep("sync", tmp_path / "absent.zip", other.save(tmp_path), "--json", status=1)
    assert json.loads(done.stdout)["new"] == 1 and b"absent.zip" in done.stderr


def test_raw_gives_every_version(archive, home, session):
    stub = put(session.path(home), b'{"type":"custom-title","customTitle":"Plans","sessionId":"x"}\n').read_bytes()
    archive.sync()
    assert threadkeep("raw", session.id).stdout == stub
    assert threadkeep("raw", session.id, "--version", 1).stdout == session.data


def test_rebuild_needs_only_the_archives_own_bytes(archive, home, session):
    session.path(home).unlink()
    for path in archive.root.glob("derived/*/*.db*"):
        path.unlink()
    threadkeep("rebuild")
    assert len(archive.search("heronnote")) == 1


def test_tool_variables_and_settings_choose_the_folders(archive, tmp_path, monkeypatch):
    sessions = {"claude": Claude(), "codex": Codex(), "extra": Claude(), "extra/secret": Claude()}
    for folder, chat in sessions.items():
        chat.exchange(folder)
        chat.save(tmp_path / folder)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "claude/.claude"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex/.codex"))
    configure(archive, f"sources = ['{tmp_path / 'extra'}']\nexclude = ['secret']")
    archive.sync()
    assert sorted(s.title for s in archive.sessions()) == ["claude", "codex", "extra"]


def test_a_mistyped_setting_is_named(archive):
    configure(archive, "exlude = []")
    assert b"exlude" in threadkeep("sync", status=2).stderr


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["search", "x"], "prefect pydantic duckdb pyarrow polars rich"),
        (["sync", "--json"], "prefect pydantic duckdb pyarrow polars rich"),
        (["report", "--json"], "prefect pydantic pyarrow polars rich"),
        (["ingest"], "prefect pydantic duckdb pyarrow polars"),
    ],
)
def test_quick_commands_load_nothing_heavy(session, words, unwanted):
    command = [sys.executable, "-X", "importtime", "-m", "threadkeep", *words]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "apsw" in loaded and not loaded & set(unwanted.split())


def test_opening_an_archive_from_python_loads_nothing_heavy():
    script = "import sys, threadkeep; threadkeep.Archive(); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    loaded = set(done.stdout.split())
    assert "threadkeep.app.api" in loaded
    assert not loaded & {"prefect", "duckdb", "pyarrow", "polars", "rich", "threadkeep.archive.pipeline"}
