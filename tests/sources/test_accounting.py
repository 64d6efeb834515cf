"""History that no parser knows is kept, reported, forgotten on request, and read after an upgrade."""

import dataclasses
import json
import sqlite3
from contextlib import closing

import format_fixtures as fixtures
import pytest
from builders import Claude, append, jsonl, new_id, put, zipped
from care.looking import holders
from helpers import configure, found, one, rows, threadkeep

from threadkeep import Archive
from threadkeep.archive import sources
from threadkeep.archive.parse import accounting
from threadkeep.archive.sources.contract import Source, Table
from threadkeep.schemas import records as r

MISSED = "SELECT origin, tool_version, kind, records FROM not_understood ORDER BY ALL"
NO_SESSIONS = "SELECT path FROM problems WHERE kind = 'no_sessions'"


@pytest.fixture
def session():
    talk = Claude()
    talk.exchange("weigh the parcel", version="9.1.0")
    return talk


@pytest.fixture
def hermes(home, tmp_path):
    """Run SQL on Hermes's database, in its usual place."""
    (fixtures.lay_out(tmp_path / "input", ["hermes"]) / "hermes" / ".hermes").rename(home / ".hermes")

    def run(script):
        with closing(sqlite3.connect(home / ".hermes" / "state.db")) as db:
            db.executescript(script)

    return run


def upgrade(monkeypatch, *changed):
    registry = sources.registry() | {source.name: source for source in changed}
    monkeypatch.setattr(sources, "registry", lambda: registry)


def also_reading(name, read, **changes):
    """The next version of a source, which gives each record to `read` first."""
    old = sources.registry()[name]

    def parse(record, state):
        return read(json.loads(record.data)) or old.parse(record, state)

    return dataclasses.replace(old, version=old.version + 1, parse=parse, **changes)


def said(session, key, words):
    return [r.Message(session, key, "user", "human", [r.Text(words)])]


def stored(archive):
    return {path for (path,) in rows(archive, "SELECT path FROM stored_versions()")}


def test_a_new_record_type_table_and_file_are_kept_reported_and_read_after_an_upgrade(
    archive, home, session, hermes, monkeypatch
):
    session.line("whisper", words="the quokka hid the parcel", version="9.1.0")
    transcript = session.save(home)
    aside = put(transcript.with_name("asides.log"), jsonl({"aside": "a numbat saw it all", "sessionId": session.id}))
    hermes("""
        CREATE TABLE murmurs (id INTEGER, session_id TEXT, words TEXT);
        INSERT INTO murmurs VALUES (1, '1traced_feed0000', 'the wombat took the parcel');
    """)
    assert archive.sync().not_understood == {"claude-code": 2, "hermes": 1}
    assert rows(archive, MISSED) == [
        ("claude-code", "9.1.0", "whisper", 1),
        ("claude-code", None, "file *.log", 1),
        ("hermes", None, "table murmurs", 1),
    ]
    assert archive.status().not_understood == 3 and rows(archive, "FROM problems") == []
    assert [found(archive, word) for word in ("quokka", "numbat", "wombat")] == [[], [], []]

    for path in (transcript, aside, home / ".hermes" / "state.db"):
        path.unlink()

    def whisper(line):
        return line.get("type") == "whisper" and said(line["sessionId"], line["uuid"], line["words"])

    def murmur(line):
        return line["table"] == "murmurs" and said(line["row"]["session_id"], "murmur", line["row"]["words"])

    def parse_aside(record, _):
        line = json.loads(record.data)
        return said(line["sessionId"], "aside", line["aside"])

    tables = (*sources.registry()["hermes"].tables, Table("murmurs", ("session_id",)))
    upgrade(
        monkeypatch,
        also_reading("claude-code", whisper),
        also_reading("hermes", murmur, tables=tables),
        Source("asides", "claude-code", 1, lambda head: head.has("aside"), parse_aside),
    )
    assert archive.sync().not_understood == {}
    assert found(archive, "quokka") == found(archive, "numbat") == [session.id]
    assert found(archive, "wombat") == ["1traced_feed0000"]


def test_each_command_says_what_was_not_understood(archive, home, session):
    session.save(home)
    assert b"understood" not in threadkeep("sync").stdout
    assert b"may be low" not in threadkeep("report", "cost", "--json").stdout
    session.line("tally", spent={"input_tokens": 900}, version="9.1.0")
    size = len(session.save(home).read_bytes())
    share = f"{(len(jsonl(session.records[-1])) - 1) / (size - 3):.1%}"
    (line,) = [line for line in threadkeep("sync").stdout.decode().splitlines() if "understood" in line]
    assert "1 record of claude-code" in line
    for command in ("sources", "doctor"):
        (line,) = [line for line in threadkeep(command).stdout.decode().splitlines() if "9.1.0" in line]
        assert line.split()[0] == "claude-code" and share in line
    assert b"may be low" in threadkeep("report", "cost", "--json").stdout


@pytest.mark.parametrize(
    ("fields", "is_missed"),
    [
        ({"note": "This is plainly a sentence."}, True),
        ({"text": "yes"}, True),
        ({"deep": [{"note": "小包はどこにありますか"}]}, True),
        ({"data": json.dumps({"tokens": {"input": 7}})}, True),
        ({"outputTokens": 12}, True),
        ({"outputTokens": 0, "max_tokens": 4096, "mode": "plan", "path": "/srv/my shop/a.py"}, False),
    ],
)
def test_only_token_counts_and_prose_make_an_unknown_record_not_understood(archive, home, session, fields, is_missed):
    session.records.append({"type": "novelty", "sessionId": session.id, **fields})
    session.save(home)
    assert bool(archive.sync().not_understood) == is_missed
    assert [(row.kind, row.count) for row in archive.doctor().unknown_records] == [("novelty", 1)]


@pytest.mark.parametrize(
    ("items", "kind"),
    [
        ([], "note"),
        ([r.PassedOver("unlisted")], "unlisted"),
        ([r.Link("chat", "step")], "note"),
        ([r.PassedOver("listed")], None),
        ([r.Event("chat", "known")], None),
    ],
)
def test_a_record_that_its_parser_drops_must_be_of_a_listed_kind(archive, tmp_path, monkeypatch, items, kind):
    reasons = {"listed": "It repeats another."}
    upgrade(
        monkeypatch, Source("dove", "dove", 1, lambda head: head.has("dove"), lambda *_: items, passed_over=reasons)
    )
    archive.sync(put(tmp_path / "dove.jsonl", jsonl({"dove": 1, "type": "note", "input_tokens": 5})))
    assert rows(archive, "SELECT kind FROM not_understood") == ([(kind,)] if kind else [])


def test_the_counts_are_the_same_after_any_chunking_append_or_rebuild(archive, home, session, tmp_path):
    session.records.insert(0, {"type": "prelude", "text": "before any version"})
    for number in range(12):
        session.line(f"novelty-{number % 3}", text=f"words {number}", version=f"9.{1 + number // 6}.0")
        session.exchange(f"question {number}", version=f"9.{1 + number // 6}.0")
    path = put(session.path(home), b"")
    configure(archive, "chunk_bytes = 1")
    for start in range(0, len(session.data), 2500):
        append(path, session.data[start : start + 2500])
        archive.sync()

    def counts(archive):
        return rows(archive, "FROM not_understood ORDER BY ALL"), rows(archive, "FROM record_shares ORDER BY ALL")

    with Archive(tmp_path / "at-once") as at_once:
        at_once.sync()
        assert counts(archive) == counts(at_once)
        archive.rebuild()
        assert counts(archive) == counts(at_once)
    totals = "SELECT sum(records)::INT, sum(not_understood_records)::INT, count(tool_version) FROM record_shares"
    assert one(archive, totals) == (len(session.records), 13, 2)


def test_a_rewritten_file_counts_once(archive, home, session):
    for words in ("a first draft", "a second draft"):
        put(session.path(home), session.data + jsonl({"type": "draft", "text": words}))
        archive.sync()
    assert rows(archive, MISSED) == [("claude-code", "9.1.0", "draft", 1)]


def test_unknown_records_give_a_bounded_number_of_rows_and_keep_the_chain(archive, home, session):
    for number in range(1000):
        session.line("tick", text=f"tick {number}")
    session.records += [{"type": f"kind-{number}", "text": "words"} for number in range(1000)]
    session.exchange("and the last question")
    session.save(home)
    assert archive.sync().not_understood == {"claude-code": 2000}
    assert one(archive, "SELECT count(*) FROM events") <= 2 * accounting.MOST_UNKNOWN_EVENTS + accounting.MOST_COUNTS
    assert one(archive, "SELECT count(*) FROM tk_index.record_counts") <= accounting.MOST_COUNTS + 4
    assert one(archive, "SELECT bool_and(on_main_path) FROM messages")


def test_only_files_among_transcripts_are_kept_and_never_login_data(archive, home, session, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "moved"))
    configure(archive, 'exclude = ["*.private"]')
    project = session.save(home).parent
    wanted = [project / "new.bin", home / ".gemini/tmp/a/chats/new.pb", tmp_path / "moved/sessions/new.pb"]
    unwanted = [project / name for name in ("auth.json", ".env", "settings.local.json", "a.private", "b.lock")]
    unwanted += [home / ".gemini/tmp/a/shell_history", home / ".cursor/projects/a/mcp-cache.json"]
    unwanted += [home / ".copilot/session-state/a/rewind-snapshots/b", home / ".claude/new.bin"]
    unwanted += [home / ".rival/projects/-home-dev-shop/chat.log"]
    for path in wanted:
        put(path, b"\x08\0\x12 a later format")
    for path in [*unwanted, tmp_path / "elsewhere/diary.txt"]:
        put(path, b"an invented-secret of some kind")
    (project / "linked").symlink_to(tmp_path / "elsewhere")
    archive.sync()
    archive.sync(home)
    assert stored(archive) == {str(path) for path in [session.path(home), *wanted]}
    assert stored(archive) == {file.path for file in archive.explain() if file.kept}
    assert holders(archive.root, "invented-secret") == []


def test_a_zip_of_a_home_folder_gives_its_unknown_files_too(archive, tmp_path):
    members = {".codex/sessions/new.pb": b"\0a later format", ".codex/auth.json": {"key": "invented-secret"}}
    bundle = put(tmp_path / "laptop.zip", zipped(members))
    assert archive.sync(bundle).not_understood == {"codex": 1}
    assert stored(archive) == {f"{bundle}/.codex/sessions/new.pb"}


def test_an_unknown_file_that_grows_into_a_transcript_is_read_from_its_start(archive, home, session):
    path = put(session.path(home).with_name("log.txt"), jsonl({"type": "prelude", "text": "first words"}))
    archive.sync()
    append(path, session.data)
    archive.sync()
    assert found(archive, "parcel") == [session.id]
    assert rows(archive, "SELECT source, kind FROM not_understood") == [("claude-code", "prelude")]


def test_login_data_in_new_tables_is_named_but_not_copied(archive, hermes):
    hermes("""
        CREATE TABLE "odd ""name" (value TEXT); INSERT INTO "odd ""name" VALUES ('invented-secret');
        CREATE TABLE session_share (session_id TEXT, url TEXT);
        INSERT INTO session_share VALUES ('a', 'invented-secret');
        CREATE TABLE runs (sessionId TEXT, accessToken TEXT, api_key TEXT, input_tokens INTEGER, words TEXT);
        INSERT INTO runs VALUES ('a', 'invented-secret', 'invented-secret', 5, 'kept-words');
        INSERT INTO runs VALUES (NULL, NULL, NULL, NULL, 'invented-secret');
        CREATE VIRTUAL TABLE words USING fts5 (session_id, text); INSERT INTO words VALUES ('a', 'a repeated text');
    """)
    archive.sync()
    assert holders(archive.root, "invented-secret") == [] and holders(archive.root, 'input_tokens":5,"words":"kept-')
    expected = [("gateway_tokens", 1, 15), ('odd "name', 1, 15), ("runs", 1, 15), ("session_share", 1, 16)]
    assert rows(archive, "SELECT table_name, rows, bytes FROM tables_not_copied ORDER BY ALL") == expected
    assert sorted((row.table, row.rows, row.bytes) for row in archive.doctor().tables_not_copied) == expected


def test_a_tools_database_that_no_source_fits_is_kept_and_is_a_problem(archive, home, hermes):
    hermes("ALTER TABLE messages RENAME TO turns; ALTER TABLE sessions RENAME TO sessions_v2")
    summary = archive.sync()
    assert summary.not_understood.keys() == {"hermes"} and summary.failed == []
    assert holders(archive.root, "Locate the parcel") and not holders(archive.root, "invented-secret")
    details = [detail for (detail,) in rows(archive, "SELECT detail FROM problems")]
    assert any("tables are not those that Threadkeep knows of hermes" in detail for detail in details)
    assert archive.status().problems == len(details)
    assert (
        b"tables are not those" in threadkeep("sync").stderr and b"tables are not those" in threadkeep("doctor").stdout
    )
    hermes("ALTER TABLE turns RENAME TO messages; ALTER TABLE sessions_v2 RENAME TO sessions")
    archive.sync()
    assert found(archive, '"Locate the parcel"')
    assert rows(archive, "FROM problems WHERE kind IN ('unreadable', 'no_sessions')") == []


def test_an_unchanged_database_is_read_again_when_a_source_lists_another_table(archive, hermes, monkeypatch):
    hermes("CREATE TABLE prompts (words TEXT); INSERT INTO prompts VALUES ('a bilby')")
    archive.sync()

    def prompt(line):
        return line["table"] == "prompts" and said("later", "prompt", line["row"]["words"])

    tables = (*sources.registry()["hermes"].tables, Table("prompts", ()))
    upgrade(monkeypatch, also_reading("hermes", prompt, tables=tables))
    archive.sync()
    assert found(archive, "bilby") == ["later"]


def test_a_tool_whose_history_grows_while_it_gives_no_session_is_a_problem(archive, home, session, hermes):
    project = session.save(home).parent
    put(project / "notes.txt", b"These are only some notes.")
    archive.sync()
    assert rows(archive, NO_SESSIONS) == []
    later = put(project / f"{new_id()}.v2", jsonl({"speaker": "me", "text": "in a later format"}))
    hermes("""
        CREATE TABLE turns (session_id TEXT, text TEXT);
        INSERT INTO turns VALUES ('0new', 'a new session'), ('1traced_feed0000', 'an old one');
    """)
    archive.sync()
    assert sorted(rows(archive, NO_SESSIONS)) == [(str(later),), (str(home / ".hermes" / "state.db"),)]
    assert archive.status().problems == 2


@pytest.mark.parametrize("stored_first", [True, False])
def test_forget_reaches_unknown_files_and_tables(archive, home, session, hermes, stored_first):
    other = Claude()
    other.exchange("another matter")
    other.save(home)
    project = session.save(home).parent
    archive.sync()
    put(project / session.id / "new" / f"{new_id()}.bin", b"\0dunnart")
    put(project / "headed.log", jsonl({"ref": session.id}, {"text": "dunnart"}))
    put(project / "headed.txt", f"Session {session.id}\nThe dunnart is here.".encode())
    lines = [{"sessionId": session.id}, {"text": "dunnart"}, {"sessionId": other.id, "text": "potoroo"}]
    put(project / "shared.log", jsonl(*lines))
    entries = [{"sessionId": session.id, "first": "dunnart"}, {"sessionId": other.id, "first": "quenda"}]
    put(project / "listing.json", json.dumps({"listed": entries}, indent=2).encode())
    hermes("""
        CREATE TABLE murmurs (session_id TEXT, text TEXT);
        INSERT INTO murmurs VALUES ('2undone_feed0000', 'dunnart'), ('1traced_feed0000', 'bettong');
    """)
    if stored_first:
        archive.sync()
        assert holders(archive.root, "dunnart")
    archive.forget(session.id, dry_run=False)
    archive.forget("2undone_feed0000", dry_run=False)
    archive.sync()
    assert holders(archive.root, "dunnart") == []
    assert all(holders(archive.root, word) for word in ("potoroo", "quenda", "bettong"))
    assert archive.status().not_understood == 2


def test_status_does_not_count_documents(archive, tmp_path, monkeypatch):
    items = [*sources.common.document("plan", "a", "A plan", "First this."), *said("chat", "a", "Hello")]
    upgrade(monkeypatch, Source("dove", "dove", 1, lambda head: head.has("dove"), lambda *_: items))
    archive.sync(put(tmp_path / "dove.jsonl", jsonl({"dove": 1})))
    assert [(row.origin, row.sessions, row.messages) for row in archive.status().origins] == [("dove", 1, 1)]


FEED = "feed0000-0000-4000-8000-00000000"


@pytest.mark.parametrize(
    ("fixture", "new_file", "session_id"),
    [
        ("cline", ".cline/data/sessions/{}/turns.pb", "1772355609000_bbbbb"),
        ("cline", "globalStorage/saoudrizwan.claude-dev/tasks/{}/transcript.v2", "1772355600001"),
        ("roo", "globalStorage/rooveterinaryinc.roo-cline/tasks/{}/turns.pb", f"{FEED}0730"),
        ("kilo-tasks", "globalStorage/kilocode.kilo-code/tasks/{}/turns.pb", f"{FEED}0731"),
        ("kimi-code", ".kimi-code/sessions/wd_depot_0a1b/{}/agents/main/wire.pb", f"session_{FEED}2012"),
        ("kimi-cli", ".kimi/sessions/bd25b920c4d8bb06ca270e761e072f6f/{}/wire.pb", f"{FEED}2022"),
        ("grok-build", ".grok/sessions/%2Fwork%2Fdepot/{}/updates.pb", f"{FEED}2032"),
        ("mistral-vibe", ".vibe/logs/session/session_20260301_090030_{}/messages.pb", "feed0002"),
        ("kiro", ".kiro/sessions/ab12/{}/messages.pb", f"sess_{FEED}0705"),
        ("goose", "goose/sessions/{}.pb", "20260301_090020"),
        ("openclaw", ".openclaw/agents/main/sessions/{}.pb", f"{FEED}2051"),
    ],
)
def test_a_new_kind_of_log_is_kept_counted_and_forgotten(archive, tmp_path, fixture, new_file, session_id):
    folder = fixtures.lay_out(tmp_path / "input", [fixture]) / fixture
    path = put(folder / new_file.format(session_id), b"\0dunnart")
    put(path.with_name("runtime.json"), jsonl({"apiKey": "invented-secret"}))
    assert sum(archive.sync(folder).not_understood.values()) == 1
    assert holders(archive.root, "dunnart") and holders(archive.root, "invented-secret") == []
    archive.forget(session_id, dry_run=False)
    assert holders(archive.root, "dunnart") == []


@pytest.mark.parametrize(
    ("fixture", "variable", "own", "new_file", "session_id"),
    [
        ("kimi-cli", "KIMI_SHARE_DIR", ".kimi", "sessions/bd25b920c4d8bb06ca270e761e072f6f/{}/wire.pb", f"{FEED}2022"),
        ("grok-build", "GROK_HOME", ".grok", "sessions/%2Fwork%2Fdepot/{}/updates.pb", f"{FEED}2032"),
    ],
)
def test_so_it_is_where_a_variable_has_moved_the_folder(
    archive, tmp_path, monkeypatch, fixture, variable, own, new_file, session_id
):
    moved = (fixtures.lay_out(tmp_path / "input", [fixture]) / fixture / own).rename(tmp_path / "moved")
    monkeypatch.setenv(variable, str(moved))
    put(moved / new_file.format(session_id), b"\0dunnart")
    assert sum(archive.sync().not_understood.values()) == 1
    archive.forget(session_id, dry_run=False)
    assert holders(archive.root, "dunnart") == []
