import json
import os
import re
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
from builders import Claude
from helpers import one, rows, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.archive.analytics import engine
from threadkeep.archive.errors import UsageError

ENDLESS = "SELECT sum(hash(i)) FROM range(1_000_000_000_000) AS t(i)"


@pytest.fixture
def filled(archive, home):
    chat = Claude()
    chat.user("=1+1 fix the rounding")
    chat.bash("pytest", "1 failed", failed=True)
    chat.result(chat.call("Edit", {"file_path": "cart.py", "old_string": "a", "new_string": "b"}), "ok")
    chat.bash("git commit -am Round", "[main 1a2b3c4] Round")
    helper = chat.subagent("a1")
    helper.exchange("Look")
    chat.result(chat.call("Task", {}), "Found", toolUseResult={"agentId": "a1"})
    chat.model = "home-grown-7b"
    chat.assistant("Done.")
    chat.save(home), helper.save(home)
    archive.sync()
    return archive


def test_each_query_in_the_manual_finds_something(filled):
    manual = (Path(__file__).parents[2] / "docs/sql.md").read_text("utf-8")
    _, _, others = manual.partition("## Other useful queries")  # test_spending.py has those before.
    queries = re.findall(r"```sql\n(.*?)```", others, re.S)
    assert len(queries) >= 12
    for query in queries:
        assert rows(filled, query), query


def test_the_command_prints_each_format(filled, tmp_path):
    query = "SELECT text, occurred_at, -1 AS n, NULL AS n FROM messages WHERE author = 'human'"
    assert json.loads(threadkeep("sql", query, "--json").stdout) == [
        {"text": "=1+1 fix the rounding", "occurred_at": "2026-03-01T09:00:01Z", "n": -1, "n_1": None}
    ]
    printed = threadkeep("sql", "--csv", input=b"\xef\xbb\xbf" + query.encode()).stdout
    assert printed.splitlines()[1] == b"'=1+1 fix the rounding,2026-03-01 09:00:01,-1,"
    assert b"\x1b" not in threadkeep("sql", "SELECT chr(27) || ']0;title'").stdout
    threadkeep("sql", "PIVOT messages ON author USING count(*) GROUP BY role", "--parquet", tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet").num_rows == 2
    assert b"Cannot write" in threadkeep("sql", query, "--parquet", tmp_path / "no/out", status=1).stderr
    assert b"read-only" in threadkeep("sql", "CREATE TABLE t AS SELECT 'pivot'", status=2).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_prompt_takes_several_lines_and_survives_a_mistake(filled):
    keyboard, terminal = os.openpty()
    with open(keyboard, "wb", 0) as keys, open(terminal) as stdin:
        keys.write(b"SELEKT;\nSELECT 'a;\nb' AS word,\n6 * 7; -- done\n.tables\n.quit\n")
        done = subprocess.run([sys.executable, "-m", "threadkeep", "sql"], stdin=stdin, capture_output=True, timeout=60)
    assert done.returncode == 0 and done.stderr.count(b"Parser Error") == 1
    assert re.search(rb"a; b +42", done.stdout) and b"session_profiles" in done.stdout


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_ctrl_c_stops_a_running_query(filled):
    start = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); "
    start += "import threadkeep.app.cli as c; c.main()"
    with subprocess.Popen([sys.executable, "-c", start, "sql", ENDLESS], stderr=subprocess.PIPE) as command:
        try:
            while psutil.Process(command.pid).cpu_times().user < 1:
                assert command.poll() is None
                time.sleep(0.05)
            command.send_signal(signal.SIGINT)
            assert b"Traceback" not in command.communicate(timeout=60)[1]
        finally:
            command.kill()


def test_text_that_is_not_unicode_is_only_text(filled):
    assert one(filled, "SELECT '\ud800', ?", "\udcff") == ("?", "?")
    assert filled.report(model="\udcff").rows == filled.blame("\udcff\0") == []


def test_the_init_script_gives_another_duckdb_the_views(filled):
    code = "import duckdb, sys; print(duckdb.execute(sys.stdin.read() + 'SELECT count(*) FROM day_rollups').fetchall())"
    script = threadkeep("sql", "--init").stdout
    assert subprocess.run([sys.executable, "-c", code], input=script, capture_output=True).stdout.strip() == b"[(1,)]"


def test_every_view_is_described_and_exported_even_without_run_history(filled, tmp_path):
    assert one(filled, "SELECT count(*) FROM tk_ops.runs") == 1
    (filled.root / "ops.db").write_bytes(b"not a database" * 100)
    assert one(filled, "SELECT count(*) FROM tk_ops.runs") == 0
    (filled.root / "ops.db").unlink()
    files = filled.export_parquet(tmp_path / "it's here")
    assert sorted(path.stem for path in files) == [name for (name,) in rows(filled, "SHOW TABLES")]
    assert all(engine.view_descriptions().values())
    assert pq.read_table(tmp_path / "it's here/sessions.parquet").num_rows == 2
    assert sys.platform == "win32" or {path.stat().st_mode & 0o077 for path in files} == {0}


def test_a_confined_query_reads_the_views_and_nothing_else(filled, tmp_path):
    text, database = tmp_path / "private.csv", tmp_path / "private.db"
    text.write_text("a\n1\n")
    with closing(sqlite3.connect(database)) as db:
        db.execute("CREATE TABLE t (a)")
    assert one(filled, f"FROM '{text}'") == 1
    for query in (
        f"FROM '{text}'",
        f"FROM read_text('{text}')",
        f"SELECT (SELECT count(*) FROM glob('{tmp_path}/*'))",
        f'WITH "{text}" AS (FROM "{text}") FROM "{text}"',
        f"DESCRIBE FROM sqlite_scan('{database}', 't')",
        f"ATTACH '{database}' AS other (TYPE sqlite)",
        f"LOAD '{tmp_path}/none.duckdb_extension'",
        f"EXPLAIN ANALYZE COPY sessions TO '{tmp_path}/leak.csv'",
        "FROM sqlite_query('tk_source', 'SELECT * FROM files')",
        "FROM query('FROM tk_source.files')",
        "FROM tk_source.files",
        "WITH files AS (SELECT 1) FROM TK_SOURCE.main.files",
        "WITH duckdb_databases AS (FROM duckdb_databases) FROM duckdb_databases",
        "FROM stored_versions()",
        "SHOW ALL TABLES",
        "SELECT current_setting('allowed_paths')",
        "SELECT 1; SELECT 2",
    ):
        with pytest.raises(UsageError, match=r"Only the views|read-only here|Give one SELECT"):
            filled.arrow(query, confined=True)
    allowed = "WITH mine AS (FROM session_profiles) SELECT count(*) AS n FROM mine, range(2), Day_Rollups"
    assert filled.arrow(allowed, confined=True).to_pylist() == [{"n": 4}]
    assert filled.arrow("DESCRIBE usage", confined=True).num_rows > 8


def test_a_confined_query_is_bounded_and_the_next_one_works(filled):
    assert filled.arrow("FROM range(1_000_000_000_000)", confined=True).num_rows == 10_000
    with pytest.raises(ThreadkeepError, match="over 32 MiB"):
        filled.arrow("SELECT repeat('x', 40_000_000)", confined=True)
    with pytest.raises(ThreadkeepError, match=r"(?i)memory"):
        filled.arrow("SELECT max(repeat(i::VARCHAR, 1_000_000)) FROM range(1000, 1500) AS t(i)", confined=True)
    with pytest.raises(ThreadkeepError, match=r"more than 0\.5 seconds"):
        filled.arrow(ENDLESS, confined=True, timeout=0.5)
    assert one(filled, "SELECT 1") == 1


def test_the_child_ends_when_its_parent_is_killed_in_mid_query(filled):
    code = (
        f"from threadkeep import Archive; a = Archive(); a.arrow('SELECT 1'); print(flush=True); a.arrow({ENDLESS!r})"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (child,) = psutil.Process(parent.pid).children()
        idle = child.cpu_times().user
        while child.cpu_times().user < idle + 0.3:
            time.sleep(0.05)
        parent.kill()

    def has_ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    deadline = time.monotonic() + 30
    while not has_ended():
        if time.monotonic() > deadline:
            child.kill()
            pytest.fail("The child outlived its parent.")
        time.sleep(0.05)


@pytest.mark.parametrize("hint", ["", "NOT MATERIALIZED"])
def test_a_query_may_read_its_own_cte_twice(filled, hint):
    query = f"WITH found AS {hint} (SELECT origin FROM sessions) FROM found UNION ALL FROM found LIMIT 3"
    assert rows(filled, query) == [("claude-code",)] * 3
    assert filled.arrow(query, confined=True).num_rows == 3
