"""`forget` starts from the index as it is. Nothing that lies beside that may keep the session."""

from dataclasses import replace
from unittest.mock import Mock

import pytest
from builders import jsonl, new_id, put
from care.looking import blob_files, flip, holders, talk
from format_fixtures import lay_out
from helpers import assert_same_as_rebuilt, configure, found

from threadkeep.archive import sources
from threadkeep.archive.erasure import cleanup
from threadkeep.archive.errors import DamagedError
from threadkeep.archive.pipeline import recipes
from threadkeep.archive.search import indexer


def raise_parser_version(monkeypatch):
    old = sources.registry()["claude-code"]
    registry = sources.registry() | {old.name: replace(old, version=old.version + 1)}
    monkeypatch.setattr(sources, "registry", lambda: registry)


def change_schema(monkeypatch):
    monkeypatch.setattr(recipes.generations, "schema_digest", lambda: "another")


@pytest.mark.parametrize("upgrade", [raise_parser_version, change_schema])
def test_an_index_that_is_kept_for_lost_bytes_does_not_keep_a_forgotten_session(archive, home, monkeypatch, upgrade):
    lost = talk("lastcopy")
    archive.sync(lost.save(home))
    (blob,) = blob_files(archive.root)
    secret = talk("quokkaburrow")
    archive.sync(secret.save(home))
    lost.path(home).unlink()
    flip(blob)
    upgrade(monkeypatch)
    assert archive.sync().failed
    with pytest.raises(DamagedError, match="doctor --repair"):
        archive.forget(secret.id, dry_run=False)
    assert found(archive, "quokkaburrow") and holders(archive.root, "lastcopy")
    archive.repair(give_up=True)
    archive.forget(secret.id, dry_run=False)
    assert holders(archive.root, "quokkaburrow") == []


def kill_a_forget_and_lose_bytes(archive, home, monkeypatch):
    lost = talk("lastcopy")
    archive.sync(lost.save(home))
    (blob,) = blob_files(archive.root)
    secret = talk("quokkaburrow")
    archive.sync(secret.save(home))
    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(cleanup, "erase_before_parsing", Mock(side_effect=KeyboardInterrupt))
        archive.forget(secret.id, dry_run=False)
    lost.path(home).unlink()
    flip(blob)


def test_nor_if_the_bytes_are_lost_just_after_a_forget_was_killed(archive, home, monkeypatch):
    kill_a_forget_and_lose_bytes(archive, home, monkeypatch)
    raise_parser_version(monkeypatch)
    assert archive.sync().failed
    assert holders(archive.root, "quokkaburrow") == [] and holders(archive.root, "lastcopy")


@pytest.mark.parametrize("titles_another", [False, True], ids=["file dropped", "file blanked"])
def test_a_summary_of_a_message_that_no_session_has_goes_with_its_file(archive, home, titles_another):
    secret = talk("hello")
    other = talk("buy leeks")
    secret.records.insert(0, {"type": "summary", "summary": "quokkaburrow", "leafUuid": "in-no-file"})
    other.records.insert(0, {"type": "summary", "summary": "zyzzyva", "leafUuid": "in-none-either"})
    if titles_another:
        secret.records.insert(0, {"type": "summary", "summary": "Leeks", "leafUuid": other.last})
    archive.sync(secret.save(home), other.save(home))
    archive.forget(secret.id, dry_run=False)
    assert holders(archive.root, "quokkaburrow") == []
    assert_same_as_rebuilt(archive)


def kimi_call(name, arguments):
    return {"type": "ToolCall", "payload": {"id": name, "function": {"name": "Shell", "arguments": arguments}}}


def interrupt(*_):
    raise KeyboardInterrupt


@pytest.mark.parametrize("going", ["subagent", "session"])
def test_after_an_interrupted_forget_no_parsers_state_keeps_its_words(archive, home, monkeypatch, going):
    configure(archive, "chunk_bytes = 1")
    secret = kimi_call("b", "quokkaburrow " * 4000)
    relayed = {"type": "SubagentEvent", "payload": {"task_tool_call_id": "a", "event": secret}}
    lines = [kimi_call("a", "{}"), relayed] if going == "subagent" else [secret, kimi_call("a", "{}")]
    log = jsonl(*({"timestamp": 1772355600 + number, "message": line} for number, line in enumerate(lines)))
    archive.sync(put(home / f".kimi/sessions/folder/{new_id()}/wire.jsonl", log))
    (hit,) = archive.search("quokkaburrow", exact=True)
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(cleanup, "finish", interrupt)
        archive.forget(hit.session_id, dry_run=False)
    archive.sync()
    assert len(archive.sessions()) == (going == "subagent")
    assert holders(archive.root, "quokkaburrow") == []


def test_a_former_id_outlasts_the_rows_of_a_session_that_has_it_now(archive, home, tmp_path, monkeypatch):
    archive.sync(lay_out(tmp_path / "input", ["qwen-code"]))
    namesake = talk("hello")
    native_id = archive.sessions()[0].native_id
    archive.sync(put(home / f"{native_id}.jsonl", namesake.data.replace(namesake.id.encode(), native_id.encode())))
    raise_parser_version(monkeypatch)
    archive.sync()
    assert_same_as_rebuilt(archive)


def test_a_word_at_the_end_of_the_gathered_tool_output_leaves_no_half_behind(archive, home):
    sessions = [talk("hello") for _ in range(4)]
    for number, session in enumerate(sessions):
        session.bash("ls", ". " * (indexer.TOOL_VOCABULARY_BYTES // 2 - 4 - 2 * number) + "zebraquokkawombatnumbat")
        archive.sync(session.save(home))
    archive.sync(talk("buy leeks").save(home))
    for session in sessions:
        archive.forget(session.id, dry_run=False)
    assert holders(archive.root, "zebra") == []


def test_doctor_names_a_kept_index_that_a_pass_could_not_clear(archive, home, monkeypatch):
    kill_a_forget_and_lose_bytes(archive, home, monkeypatch)
    monkeypatch.setitem(recipes.generations.SCHEMA_VERSIONS, "index", recipes.generations.SCHEMA_VERSIONS["index"] + 1)
    archive.sync()
    assert any("still holds a forgotten session" in check.detail for check in archive.doctor().checks)
    archive.repair(give_up=True)
    assert holders(archive.root, "quokkaburrow") == []
