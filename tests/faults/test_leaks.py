"""What must not be read is not, nothing is written where it must not be, and nothing is passed over in silence."""

import gzip
import json
import os
import sys
from datetime import UTC, datetime

import duckdb
import format_fixtures
import pytest
from builders import Claude, jsonl, put, zipped
from care.looking import holders, states
from faults.scenes import problems, talk
from helpers import configure, found, one, rows, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.app.cli.group import cli
from threadkeep.archive.analytics import extension, read_only

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
PRIVATE = ".claude/projects/-srv-client/log.jsonl"


@pytest.mark.parametrize("pattern", ["*-client*", "-srv-client", "~/.claude/projects/-srv-client", "*client/log.jsonl"])
@pytest.mark.parametrize(
    "route", ["zip", "zip of a folder", "zip in a zip", "gzip", pytest.param("link", marks=needs_links)]
)
def test_exclude_holds_by_every_route(archive, home, tmp_path, pattern, route):
    configure(archive, f"exclude = ['{pattern}']")
    data = talk("zyxquokka").data
    folder = put(tmp_path / "in/plain.jsonl", talk("plain").data).parent
    if route == "link":
        (folder / "innocent.jsonl").symlink_to(put(home / PRIVATE, data))
    elif route == "gzip":
        put(home / f"{PRIVATE}.gz", gzip.compress(data))
    else:
        bundle = zipped({PRIVATE.removeprefix(".claude/") if route == "zip of a folder" else f"me/{PRIVATE}": data})
        put(folder / "old.zip", zipped({"inner.zip": bundle}) if route == "zip in a zip" else bundle)
    assert archive.sync(folder, home).failed == []
    assert found(archive, "plain") and holders(archive.root, "zyxquokka") == []
    assert [file.path for file in archive.explain(folder, home) if file.format] == [str(folder / "plain.jsonl")]
    configure(archive, "")
    archive.sync(folder, home)
    assert found(archive, "zyxquokka")


def test_exclude_holds_for_a_file_that_is_read_with_another(archive, tmp_path):
    folder = format_fixtures.lay_out(tmp_path / "input", ["opencode"])
    part = next(folder.rglob("prt_6.json"))
    part.write_text(json.dumps(json.loads(part.read_text()) | {"text": "zyxquokka"}))
    configure(archive, "exclude = ['prt_6.json']")
    archive.sync(folder)
    assert holders(archive.root, "zyxquokka") == [] and archive.session("ses_old")


@pytest.fixture
def filled(archive, home):
    archive.sync(talk("hello").save(home))
    return archive


@pytest.mark.parametrize(
    "query",
    [
        "EXPLAIN ANALYZE COPY (SELECT 1) TO '{}'",
        "/* é */ explain (analyze, format json) COPY (SELECT 1) TO '{}'",
        "EXPLAIN ANALYSE COPY sessions TO '{}' (FORMAT parquet)",
        "ATTACH '{}' AS made",
        "SELECT 1; EXPLAIN ANALYZE COPY sessions TO '{}'",
        "FROM sqlite_query('tk_user', 'VACUUM INTO ''{}''')",
        "FROM system.main.\"Enable_Logging\" /* x */ (storage = 'file', storage_path = '{}')",
        "FROM query('FROM enable_' || 'profiling(save_location = ''{}'')')",
    ],
)
def test_no_query_writes_a_file(filled, tmp_path, query):
    with pytest.raises(ThreadkeepError, match="read-only"):
        filled.arrow(query.format(tmp_path / "made"))
    assert not (tmp_path / "made").exists()


def test_explain_still_works_and_a_barred_name_is_fine_as_text(filled):
    for query in ("EXPLAIN FROM sessions", "EXPLAIN ANALYZE (SELECT 1)", "EXPLAIN (FORMAT json) SELECT 1 AS query"):
        assert rows(filled, query)
    assert rows(filled, "SELECT 'query(' -- checkpoint()") == [("query(",)]


def test_an_extension_that_was_altered_is_refused_though_the_real_one_has_passed(filled, tmp_path):
    threadkeep("sql", "SELECT 1")
    real = extension._file()
    package = tmp_path / "packages/duckdb_extension_sqlite_scanner"
    altered = package / real.relative_to(real.parents[2])
    content = real.read_bytes()
    put(package / "__init__.py", b"")
    put(altered, content.replace(b"SQLite format 3", b"SQLite format 4"))
    path = os.pathsep.join([str(package.parent), os.environ.get("PYTHONPATH", "")])
    for _ in range(2):
        assert b"signature" in threadkeep("sql", "SELECT 1", status=1, PYTHONPATH=path).stderr
    put(altered, content)
    threadkeep("sql", "SELECT 1", PYTHONPATH=path)


def test_every_table_function_of_this_duckdb_is_known_to_read_or_is_barred():
    """A new release may add one that writes."""
    readers = ("duckdb_", "pragma_", "parquet_", "read_", "test_", "histogram", "json_each", "json_tree", "repeat")
    others = "arrow_scan arrow_scan_dumb generate_series glob icu_calendar_names pandas_scan pg_timezone_names"
    others += " python_map_function query_table range seq_scan sniff_csv sqlite_scan summary unnest which_secret"
    with duckdb.connect() as db:
        db.execute(extension.load_script())
        names = db.execute("SELECT function_name FROM duckdb_functions() WHERE function_type LIKE 'table%'").fetchall()
    assert {name for (name,) in names if not name.startswith(readers)} - set(
        others.split()
    ) == read_only.BARRED_FUNCTIONS


@pytest.mark.parametrize(
    "words",
    [
        ("sql", "SELECT 1", "--parquet", "{}/user.db"),
        ("report", "--parquet", "{}/user.db"),
        ("export", "--parquet", "{}/blobs", "--no-mask"),
        ("export", "--all", "-o", "{}/derived"),
        ("demo", "--keep", "{}/demo"),
    ],
)
def test_no_command_writes_into_the_archive_or_a_backup(filled, tmp_path, words):
    filled.backup(tmp_path / "copy")
    for folder in (filled.root, tmp_path / "copy"):
        assert b"is inside" in threadkeep(*(word.format(folder) for word in words), status=2).stderr


@needs_links
def test_a_link_does_not_lead_an_export_into_the_archive(filled, tmp_path):
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables/sessions.parquet").symlink_to(filled.root / "user.db")
    with pytest.raises(ThreadkeepError, match="inside the archive"):
        filled.export_parquet(tmp_path / "tables")


@pytest.mark.parametrize("state", ["misspelt", "unmounted"])
def test_a_configured_folder_that_is_not_there_is_named(filled, tmp_path, state):
    configure(filled, f"sources = ['{tmp_path / 'drive'}']")
    if state == "unmounted":
        path = put(tmp_path / "drive/log.jsonl", talk("there").data)
        assert filled.sync().missing == []
        path.unlink()
    assert filled.sync().missing == filled.status().missing_sources == [str(tmp_path / "drive")]
    assert states(filled)["sources"] == "warning"
    for command in ("sync", "status"):
        assert b"drive is not there" in threadkeep(command).stderr


@pytest.mark.skipif(sys.platform == "win32", reason="Windows takes no zone from TZ")
@pytest.mark.parametrize(
    ("variable", "setting"), [("EST5EDT,M3.2.0,M11.1.0", ""), ("UTC", "timezone = 'America/New_York'")]
)
def test_list_search_report_and_sql_agree_on_the_day(archive, home, variable, setting):
    session = Claude(start=datetime(2026, 3, 8, 2, tzinfo=UTC))
    session.exchange("hello")
    archive.sync(session.save(home))
    configure(archive, setting)

    def run(*words):
        return threadkeep(*words, TZ=variable).stdout.decode()

    day = ("--since", "2026-03-07", "--until", "2026-03-07")
    assert "2026-03-07 21:00" in run("list", *day) and "2026-03-07 21:00" in run("search", "hello", *day)
    assert json.loads(run("report", *day, "--json"))["rows"][0]["day"] == "2026-03-07"
    assert "2026-03-07" in run("sql", "SELECT day FROM day_rollups")


@pytest.mark.parametrize("chunk_bytes", [500, 1 << 20])
def test_problem_rows_are_bounded_and_the_rest_are_counted(archive, home, chunk_bytes):
    configure(archive, f"chunk_bytes = {chunk_bytes}")
    session = talk("hello")
    summary = archive.sync(put(session.path(home), session.data + b"{}\n" * 2000 + jsonl(session.user("after"))))
    assert summary.problems == 2000 and len(problems(archive)) == 101 and found(archive, "after")
    assert "1,900" in rows(archive, "SELECT detail FROM problems WHERE kind = 'more_problems'")[0][0]


@pytest.mark.parametrize("query", ['"' + "word " * 501 + '"', "a-" * 600, "迁" * 600, "x" * 30_000], ids=range(4))
def test_a_long_query_is_refused_however_it_is_written(filled, query):
    with pytest.raises(ThreadkeepError, match="at most"):
        filled.search(query)


def test_deep_tool_input_is_searched_shown_and_exported(archive, home):
    deep = "needle"
    for _ in range(490):
        deep = [deep]
    session = talk("hello")
    session.call("Nest", {"a": deep})
    archive.sync(session.save(home))
    assert found(archive, "needle") and b"needle" in threadkeep("show", session.id, "--json").stdout
    for form in ("markdown", "html", "jsonl"):
        assert "needle" in "".join(archive.export(session.id, format=form, tools=True))


def test_no_output_carries_a_control_character(archive, home):
    evil = "wombat \x1b]0;title\x07 \x9b2J \u202e \x08"
    session = Claude(f"/srv/{evil}")
    session.exchange(evil, evil)
    session.bash(evil, evil, failed=True)
    archive.sync(put(home / "log.jsonl", session.data))
    for words in (
        *(("export", "--all", "--tools", "--format", form) for form in ("markdown", "html", "jsonl")),
        *(("sql", "SELECT text, [text] FROM messages", *form) for form in ((), ("--csv",), ("--json",))),
        ("report", "commands", "--by", "command_line,project", "--csv"),
        ("show", session.id, "--full"),
        ("search", "wombat"),
        ("forget", session.id),
    ):
        said = threadkeep(*words).stdout.decode()
        assert "wombat" in said and set(said).isdisjoint("\x1b\x07\x9b\u202e\x08"), words


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_raw_bytes_are_made_harmless_only_for_a_terminal(archive, home, monkeypatch):
    session = talk("hello \x9b2J")
    archive.sync(session.save(home))
    assert threadkeep("raw", session.id).stdout == session.data
    reader, writer = os.openpty()
    with open(writer, "w", encoding="utf-8") as terminal, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        cli.main(["raw", session.id], standalone_mode=False)
        terminal.flush()
        shown = os.read(reader, 10_000).decode()
    os.close(reader)
    assert "hello" in shown and "\x9b" not in shown


def test_problem_rows_are_bounded_for_a_zip_too(archive, home):
    members = {f"{number}.jsonl": talk("hello").data + b"{broken\n" * 200 for number in range(30)}
    assert archive.sync(put(home / "logs.zip", zipped(members))).problems == 30 * 200
    assert one(archive, "SELECT count(*) FROM problems") == 10 * 101 + 20 * 2
