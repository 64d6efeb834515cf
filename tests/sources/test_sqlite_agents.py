import json
import sqlite3
from contextlib import closing

import format_fixtures as fixtures
import pytest
from care.looking import holders
from helpers import rows, thread

from threadkeep import Archive
from threadkeep.archive.acquire import tables, walker
from threadkeep.archive.sources.places import databases as places

NAMES = ["cursor-editor", "goose", "kilo-database", "kiro-database", "openclaw-database", "warp", "zed"]
CHAT = "feed0000-0000-4000-8000-00000000c001"


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("agents")
    with Archive(scratch / "archive") as archive:
        archive.sync(fixtures.lay_out(scratch / "input", NAMES))
        yield archive


def test_only_the_chats_reach_the_archive(agents):
    assert holders(agents.root, "invented-secret") == [] and holders(agents.root, "Weigh the parcel")
    named = {name for (name,) in rows(agents, "SELECT table_name FROM tables_not_copied")}
    assert named == {
        "ItemTable",
        "sync_state",
        "account",
        "auth_kv",
        "history",
        "commands",
        "auth_profile_store",
        "session_nodes",
    }


def test_edits_have_their_files_and_lines(agents):
    edits = rows(agents, "SELECT tool_name, relative_path, lines_added FROM file_edits")
    expected = {("apply_file_diffs", "ship.py", 1), ("apply_file_diffs", "ticket.txt", 1), ("edit_file", "tape.py", 1)}
    assert expected <= set(edits)


def test_each_agents_session_can_be_handed_off_and_forgotten(archive, tmp_path):
    folder = fixtures.lay_out(tmp_path / "input", NAMES)
    archive.sync(folder)
    prompts = [f"{verb} the parcel" for verb in ("Weigh", "Stamp", "Sort", "Label", "Track", "Ship", "Tape")]
    for prompt in prompts:
        ((session,),) = rows(archive, "SELECT session_id FROM messages WHERE text = ?", prompt)
        assert prompt in str(archive.handoff(session))
        archive.forget(session, dry_run=False)
    assert [prompt for prompt in prompts if holders(archive.root, prompt)] == []
    assert {session.origin for session in archive.sessions()} == {"cursor-editor", "goose", "kiro", "openclaw", "warp"}


def test_a_prompt_that_is_edited_in_cursor_leaves_a_side_branch(archive, tmp_path, monkeypatch):
    monkeypatch.setattr(walker, "SMALL_DATABASE_BYTES", 0)
    monkeypatch.setattr(tables, "_NEWEST_SESSIONS", 0)  # So that only its stamp shows the change.
    path = (
        fixtures.lay_out(tmp_path / "input", ["cursor-editor"]) / "cursor-editor/Cursor/User/globalStorage/state.vscdb"
    )
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        for revision, ids in enumerate((["z", "y", "x"], ["z", "y", "w"], ["z", "y", "w", "v"]), 2 * 10**12):
            chat = {"lastUpdatedAt": revision, "fullConversationHeadersOnly": [{"bubbleId": name} for name in ids]}
            values = {f"bubbleId:{CHAT}:{name}": {"type": 1, "text": name} for name in ids}
            values[f"composerData:{CHAT}"] = chat
            db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])
            archive.sync(path)
            assert thread(archive, CHAT) == ids


PLACES = [
    (places.cursor_editor, "darwin", {}, "Library/Application Support/Cursor/User/globalStorage/state.vscdb"),
    (places.cursor_editor, "win32", {"APPDATA": "a"}, "a/Cursor/User/globalStorage/state.vscdb"),
    (places.cursor_editor, "linux", {"XDG_CONFIG_HOME": "a"}, "a/Cursor/User/globalStorage/state.vscdb"),
    (places.goose, "darwin", {}, ".local/share/goose/sessions"),
    (places.goose, "win32", {}, "AppData/Roaming/Block/goose/data/sessions"),
    (places.goose, "linux", {"GOOSE_PATH_ROOT": "a"}, "a/data/sessions"),
    (places.kilo, "linux", {"KILO_DB": "a.db"}, "a.db"),
    (places.kiro, "darwin", {}, "Library/Application Support/kiro-cli/data.sqlite3"),
    (places.openclaw, "linux", {"OPENCLAW_STATE_DIR": "a"}, "a/agents/main/agent/openclaw-agent.sqlite"),
    (places.warp, "linux", {"XDG_STATE_HOME": "a"}, "a/warp-terminal/tui/warp.sqlite"),
    (places.warp, "win32", {}, "AppData/Local/warp/Warp/data/warp.sqlite"),
    (places.zed, "linux", {"FLATPAK_XDG_DATA_HOME": "a", "XDG_DATA_HOME": "b"}, "a/zed/threads/threads.db"),
    (places.zed, "win32", {"LOCALAPPDATA": "a"}, "a/Zed/threads/threads.db"),
]


@pytest.mark.parametrize(("find", "platform", "variables", "expected"), PLACES)
def test_each_platforms_place_and_the_variables_that_move_it(
    tmp_path, monkeypatch, find, platform, variables, expected
):
    monkeypatch.setattr(places.sys, "platform", platform)
    environment = {name: str(tmp_path / value) for name, value in variables.items()}
    assert tmp_path / expected in find(tmp_path, environment)
