import json
import os
import threading
import time
import tomllib

import pytest
from builders import Codex, put
from click.testing import CliRunner
from faults.scenes import talk
from helpers import configure

from threadkeep import Archive
from threadkeep.app.cli.group import cli
from threadkeep.archive import times
from threadkeep.archive.admin import first_setup, mcp_registration, retention
from threadkeep.archive.config import load_settings
from threadkeep.archive.errors import UsageError
from threadkeep.archive.merge import keys
from threadkeep.archive.store import encryption, keepers, last_pass

DAY = 86_400


def setup(*options, answers=None, status=0):
    done = CliRunner().invoke(cli, ["setup", "--json", *map(str, options)], input=answers, catch_exceptions=False)
    assert done.exit_code == status, done.output
    report = json.loads(done.stdout[done.stdout.index("{") :])
    return {step["name"]: step["outcome"] for step in report["steps"]}


def snapshot(*folders):
    paths = [path for folder in folders for path in folder.rglob("*")]
    return {path: path.stat().st_mtime_ns for path in paths}


@pytest.fixture
def machine(home, manager):
    talk("plan the menu").save(home)
    session = Codex()
    session.exchange("buy leeks")
    session.save(home)
    (home / "Downloads").mkdir()
    return home


def test_one_command_sets_all_up_and_a_second_changes_nothing(archive, machine, manager, tmp_path):
    options = ("--backup-folder", tmp_path / "backup", "--encrypt-backup", "--shared-folder", tmp_path / "shared")
    before = snapshot(tmp_path)
    planned = setup("--dry-run", *options)
    assert set(planned.values()) == {"planned"} and snapshot(tmp_path) == before and not manager.changes

    done = setup("--yes", *options)
    assert {done[name] for name in planned} == {"done"}
    assert manager.loaded == {"watch", "up"} and archive.search("leeks") and archive.status().last_backup
    assert load_settings(archive.root).downloads_folder == machine / "Downloads"

    outside = (machine, tmp_path / "backup", tmp_path / "shared")
    before = snapshot(*outside)
    manager.changes.clear()
    assert set(setup("--yes", *options).values()) == {"unchanged"}
    assert snapshot(*outside) == before and not manager.changes


@pytest.mark.parametrize("answers", ["", "n\n\n\nn\nn\nn\n"], ids=["no answer", "no"])
def test_without_a_yes_nothing_outside_the_archive_changes(archive, machine, manager, answers):
    before = snapshot(machine)
    steps = setup(answers=answers)
    assert steps.pop("ingest") == "done" and set(steps.values()) == {"skipped"}
    assert snapshot(machine) == before and not manager.changes


def test_a_step_that_fails_leaves_the_others_done(archive, machine, manager):
    broken = put(machine / ".claude.json", b'{"projects": {} // mine')
    steps = setup("--yes", status=1)
    assert (steps["mcp: claude-code"], steps["mcp: codex"], steps["service: watch"]) == ("failed", "done", "done")
    assert broken.read_bytes() == b'{"projects": {} // mine'


def test_with_no_service_manager_only_a_service_that_was_asked_for_fails(archive, machine, manager):
    manager.is_there = False
    assert setup("--yes")["service: watch"] == "skipped"
    assert setup("--yes", "--service", status=1)["service: watch"] == "failed"


def test_sharing_starts_only_once_the_key_is_saved(archive, home, tmp_path):
    options = ("--shared-folder", tmp_path / "shared", "--no-service")
    assert setup(*options, answers="\nwrong\n", status=1)["shared folder"] == "failed"
    assert load_settings(archive.root).shared_folder is None
    assert setup(*options, answers=f"{keys.read_key()[-6:].lower()}\n")["shared folder"] == "done"


CODEX_CONFIGS = [
    "",
    '# mine\nmodel = "x"  # keep\n\n[mcp_servers.other]\ncommand = "a"\n\n[tui]\ntheme = "b"\n',
    'model = "x"\r\n[mcp_servers]\r\nother = { command = "a" }\r\n',
    'mcp_servers = { other = { command = "a" } }\n',
    '[mcp_servers.a]\ncommand = "a"\n[tui]\nx = 1\n[mcp_servers.b]\ncommand = "b"',
]


def client(name):
    return next(client for client in mcp_registration.known_clients() if client.name == name)


@pytest.mark.parametrize("text", CODEX_CONFIGS)
def test_registering_keeps_all_else_in_a_toml_file(archive, text):
    codex = client("codex")
    put(codex.file, text.encode())
    assert mcp_registration.register(archive.root, codex) and not mcp_registration.register(archive.root, codex)
    written = codex.file.read_bytes().decode()
    assert tomllib.loads(written)["mcp_servers"]["threadkeep"]["args"][-2:] == [str(archive.root), "mcp"]
    assert ("# keep" in written, "\r\n" in written) == ("# keep" in text, "\r\n" in text)
    assert mcp_registration.unregister(codex)
    assert tomllib.loads(codex.file.read_text()) == tomllib.loads(text)


def test_registering_keeps_all_else_in_a_json_file(archive, home):
    claude = client("claude-code")
    before = {"history": ["café \ud83d"], "big": 2**70, "mcpServers": {"other": {"command": "a"}}}
    claude.file.symlink_to(put(home / "dotfiles/claude.json", json.dumps(before).encode()))
    mcp_registration.register(archive.root, claude)
    after = json.loads(claude.file.read_bytes())
    assert after["mcpServers"].pop("threadkeep")["type"] == "stdio" and after == before and claude.file.is_symlink()

    put(claude.file, b'{"mcpServers": {"threadkeep": {"command": "threadkeep", "args": ["mcp"]}}}')
    assert not mcp_registration.register(archive.root, claude) and not mcp_registration.unregister(claude)
    for odd in (b'{"a": 1, "a": 2}', b"[]", b'{"mcpServers": []}', b'{"a": 1e999}', b"\xff"):
        with pytest.raises(UsageError, match="nothing was changed"):
            mcp_registration.register(archive.root, claude._replace(file=put(home / "odd.json", odd)))


def test_retention_names_the_file_that_sets_it(home, tmp_path, monkeypatch):
    monkeypatch.setattr(retention, "_system_folder", lambda *_: tmp_path / "system")
    own = put(home / ".claude/settings.json", b'{"model": "opus"}')
    assert "30 days (its default)" in retention.describe("claude-code")
    put(own, b'{"cleanupPeriodDays": 90}')
    assert f"90 days, by cleanupPeriodDays in {own}" in retention.describe("claude-code")
    managed = put(tmp_path / "system/managed-settings.json", b'{"cleanupPeriodDays": 7}')
    assert f"7 days, by cleanupPeriodDays in {managed}" in retention.describe("claude-code")


def age_last_pass(archive, days):
    then = time.time() - days * DAY
    os.utime(archive.root / last_pass.FILE, (then, then))


def test_status_warns_of_a_stale_pass_and_backup(archive, home, tmp_path, monkeypatch):
    talk("plan the menu").save(home)
    archive.sync()
    assert archive.status().warnings == [] and archive.status().last_backup is None
    age_last_pass(archive, 5)
    archive.sync(Codex().save(tmp_path / "export"))
    configure(archive, f"backup_folder = '{tmp_path / 'backup'}'")
    stale, never = archive.status().warnings
    assert "5 days ago" in stale and "no backup has been made" in never
    archive.sync()
    archive.backup(tmp_path / "backup")
    assert archive.status().warnings == []
    later = times.now() + 12 * DAY * 10**6
    monkeypatch.setattr(times, "now", lambda: later)
    assert "The last backup was 12 days ago" in archive.status().warnings[1]


def test_an_idle_watcher_does_not_look_stale(archive, home):
    talk("plan the menu").save(home)
    stop = threading.Event()
    watcher = threading.Thread(target=archive.watch, kwargs={"stop": stop})
    watcher.start()
    try:
        deadline = time.monotonic() + 60
        while not keepers.is_watched(archive.root) and time.monotonic() < deadline:
            time.sleep(0.02)
        age_last_pass(archive, 5)
        status = archive.status()
        assert (status.kept_by, status.warnings) == ("watcher", [])
    finally:
        stop.set()
        watcher.join()
    (archive.root / "watcher.current").touch()  # As one that was killed leaves it.
    assert not archive.status().is_watched


def test_a_second_machine_needs_the_key_of_the_first(archive, machine, tmp_path, monkeypatch):
    options = ("--yes", "--shared-folder", tmp_path / "shared")
    setup(*options)
    saved = keys.key_file()
    for name in ("HOME", "USERPROFILE", "THREADKEEP_ARCHIVE"):
        monkeypatch.setenv(name, str(tmp_path / f"second-{name.replace('USERPROFILE', 'HOME')}"))
    assert setup(*options, status=1)["shared folder"] == "failed" and keys.read_key() is None
    wrong = encryption.new_key()
    with pytest.raises(UsageError, match="does not open"):
        setup(*options, "--key", wrong)
    assert keys.read_key() is None and load_settings(Archive().root).shared_folder is None

    keys.make_key()  # As for an encrypted backup.
    asked = setup(*options[1:], "--no-service", answers=f"{wrong}\n{saved}\n")
    assert asked["exchange"] == "done" and wrong not in keys.stored_keys()
    assert Archive().search("leeks")


def test_a_backup_that_is_asked_about_can_be_encrypted(archive, home, tmp_path):
    answers = f"\n{tmp_path / 'backup'}\ny\n{keys.make_key()[-6:]}\n"
    assert setup("--no-service", answers=answers)["backup"] == "done"
    assert first_setup.has_backup_in(tmp_path / "backup", encrypted=True)
