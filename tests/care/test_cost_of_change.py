"""A forget, or a parser's new version, reads again only what it touches."""

import shutil
from dataclasses import replace

import pytest
from builders import chatgpt, put, zipped
from care.looking import blob_files, flip, holders, talk
from format_fixtures import lay_out
from helpers import assert_same_as_rebuilt, found

from threadkeep.archive import sources
from threadkeep.archive.parse import chunks
from threadkeep.archive.search import removal
from threadkeep.archive.sources.chatgpt import parser as chatgpt_parser


@pytest.fixture
def parsed(monkeypatch):
    """The paths that the parse stage is given."""
    paths = []
    parse = chunks.parse

    def noting(root, job):
        paths.extend(cursor.version.path for cursor in job.cursors)
        return parse(root, job)

    monkeypatch.setattr(chunks, "parse", noting)
    return paths


@pytest.mark.parametrize("few", [1000, 0], ids=["in place", "in a copy, indexed anew"])
def test_a_forget_parses_no_other_session(archive, home, parsed, monkeypatch, few):
    monkeypatch.setattr(removal, "_FEW", few)
    chats = [talk("plan the menu"), talk("the quokkaburrow menu", "zyzzyvaWord"), talk("buy leeks")]
    for chat in chats:
        chat.save(home)
    archive.sync()
    parsed.clear()
    archive.forget(chats[1].id, dry_run=False)
    assert parsed == [] and set(found(archive, "menu")) == {chats[0].id}
    assert holders(archive.root, "quokkaburrow") == holders(archive.root, "zyzzyva") == []
    talk("more leeks").save(home)
    archive.sync()
    assert_same_as_rebuilt(archive)


def test_a_parsers_new_version_reads_only_its_tool_again(archive, tmp_path, parsed, monkeypatch):
    archive.sync(lay_out(tmp_path / "input", ["pi", "codex", "chatgpt"]))
    pi = sources.registry()["pi"]

    def shouting(record, state):
        record.data = record.data.replace(b"parcel", b"crate")
        return pi.parse(record, state)

    registry = sources.registry() | {"pi": replace(pi, version=pi.version + 1, parse=shouting)}
    monkeypatch.setattr(sources, "registry", lambda: registry)
    parsed.clear()
    archive.sync()
    assert parsed and all("/pi/" in path for path in parsed)
    assert found(archive, "crate", origin="pi") and not found(archive, "parcel", origin="pi")
    assert found(archive, "parcel", origin="codex")
    assert_same_as_rebuilt(archive)


def test_next_months_export_is_parsed_only_for_its_new_chats(archive, home, monkeypatch):
    chats = [chatgpt(("q", "root", "user", f"topic{number} " * 400)) for number in range(6)]
    march = put(home / "march.zip", zipped({"conversations.json": chats[:5]}))
    april = put(home / "april.zip", zipped({"conversations.json": [chats[0], chats[5], *chats[1:5]]}))
    read = []
    parse_chat = chatgpt_parser.parse_chat
    monkeypatch.setattr(chatgpt_parser, "parse_chat", lambda data: read.append(data) or parse_chat(data))
    archive.sync(march, april)
    archive.rebuild()
    assert len(read) == 2 * len(chats)
    result = archive.forget(chats[2]["id"], dry_run=False)
    assert len(result.shared_files) == 2 and holders(archive.root, "topic2") == []
    assert len(archive.sessions()) == 5


def test_a_damaged_export_does_not_hide_the_chats_that_a_later_one_has_too(archive, home):
    chats = [chatgpt(("q", "root", "user", f"topic{number} " * 400)) for number in range(4)]
    exports = [zipped({"conversations.json": part}) for part in (chats[:1], chats[:3], [chats[3], *chats[1:3]])]
    archive.sync(put(home / "exports/0.zip", exports[0]))
    (first_chat,) = blob_files(archive.root)
    archive.sync(put(home / "exports/1.zip", exports[1]), put(home / "exports/2.zip", exports[2]))
    flip(first_chat)
    shutil.rmtree(home / "exports")
    shutil.rmtree(archive.root / "derived")
    assert archive.sync().failed
    assert [number for number in range(4) if found(archive, f"topic{number}")] == [1, 2, 3]
