"""What happens to a source file removes nothing, and how it was saved changes nothing."""

import codecs
import gzip
import json
import os
import shutil
import socket
import stat
import sys

import pytest
import zstandard
from builders import Claude, append, jsonl, put
from faults.scenes import contents, fresh, history, originals, problems, talk, texts, write
from helpers import configure, found, one, rows, thread, threadkeep

from threadkeep.archive.acquire import walker

SAID = ["first", "About first.", "second", "About second."]


def compress(suffix, function):
    return lambda path, data: (path.with_name(path.name + suffix).write_bytes(function(data)), path.unlink())


FATES = {
    "deleted": lambda path, data: path.unlink(),
    "emptied": lambda path, data: path.write_bytes(b""),
    "cut short": lambda path, data: path.write_bytes(data[:500]),
    "replaced by a stub": lambda path, data: path.write_bytes(jsonl({"type": "last-prompt", "sessionId": path.stem})),
    "zeroed": lambda path, data: path.write_bytes(bytes(len(data))),
    "moved": lambda path, data: path.parent.rename(path.parent.with_name("elsewhere")),
    "copied": lambda path, data: shutil.copytree(path.parent, path.parent.with_name("twin")),
    "zstd": compress(".zst", zstandard.compress),
    "gzip": compress(".gz", gzip.compress),
}


@pytest.mark.parametrize("fate", FATES)
def test_a_session_outlives_its_file(fate, archive, home):
    session = talk("first", "second")
    path = session.save(home)
    archive.sync(path)
    before = contents(archive)
    FATES[fate](path, session.data)
    assert not archive.sync().failed
    assert contents(archive) == before
    archive.rebuild()
    assert contents(archive) == before
    assert b"".join(archive.raw(session.id, 1)) == session.data


def test_a_rewrite_at_the_same_size_and_time_keeps_both_texts_and_shows_the_later(archive, home):
    session = talk("use postgres")
    path = session.save(home)
    archive.sync(path)
    before = path.stat()
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        path.write_bytes(session.data.replace(b"postgres", b"dynamodb"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    for run in (archive.sync, archive.rebuild):
        run()
        assert thread(archive, session.id) == ["use dynamodb", "About use dynamodb."]
        assert found(archive, "postgres") == found(archive, "dynamodb") == [session.id] * 2


def test_a_later_poorer_copy_of_a_message_does_not_replace_it(archive, home):
    session = talk("the long and careful prompt")
    path = session.save(home)
    archive.sync(path)
    archive.sync(put(path, session.data.replace(b"the long and careful prompt", b"[removed]")))
    assert thread(archive, session.id)[0] == "the long and careful prompt"


def test_a_copy_from_another_machine_adds_only_what_it_has_more(archive, home, tmp_path):
    session = talk("first")
    session.save(home)
    session.exchange("second", "About second.")
    session.save(tmp_path / "laptop")
    configure(archive, f"sources = [{{path = {json.dumps(str(tmp_path / 'laptop'))}, host = 'laptop'}}]")
    archive.sync()
    assert texts(archive) == SAID
    assert one(archive, "SELECT count(DISTINCT host) FROM session_files") == 2


def test_a_large_file_changed_in_its_middle_as_it_grew_is_caught_at_once(archive, home):
    session = talk("x" * 1_500_000, "middle", "y" * 2_500_000)
    path = session.save(home)
    archive.sync(path)
    session.exchange("appended")
    archive.sync(put(path, session.data.replace(b"middle", b"centre")))
    assert found(archive, "middle") and found(archive, "centre")


@pytest.mark.parametrize(
    "cwd",
    ["shop__worktrees/fix", ".cursor/worktrees/shop/a1", ".codex/worktrees/a1/shop/src", ".claude-worktrees/shop/a1"],
)
def test_a_worktree_that_is_gone_still_counts_for_its_repository(cwd, archive, home):
    session = Claude(f"/nowhere/{cwd}")
    session.exchange("hello")
    archive.sync(session.save(home))
    assert archive.session(session.id).project == "shop"


def indented(data):
    values = [json.loads(data)] if data.startswith(b"[") else map(json.loads, data.splitlines())
    return "\n".join(json.dumps(value, indent="\t") for value in values).encode()


FORMS = {
    "UTF-8 with a BOM": lambda data: codecs.BOM_UTF8 + data,
    "UTF-16": lambda data: data.decode().encode("utf-16"),
    "UTF-16 BE with no BOM": lambda data: data.decode().encode("utf-16-be"),
    "UTF-32": lambda data: data.decode().encode("utf-32"),
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "CR": lambda data: data.replace(b"\n", b"\r"),
    "no last newline": bytes.rstrip,
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "indented": indented,
    "indented, CR": lambda data: indented(data).replace(b"\n", b"\r"),
    "indented by PowerShell": lambda data: indented(data).decode().replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress,
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_reads_the_same_however_it_was_saved(form, home, tmp_path):
    files = {path: data for path, data in history(home).items() if path.suffix != ".zip"}
    clean, archive = fresh(tmp_path), fresh(tmp_path, "chunk_bytes = 2000")
    write(files)
    clean.sync(home)
    write({path: FORMS[form](data) for path, data in files.items()})
    archive.sync(home)
    expected, got = contents(clean), contents(archive)
    # An event with no id of its own is known by its bytes.
    assert len(got.pop("events")) == len(expected.pop("events"))
    assert (got, problems(archive)) == (expected, [])


@pytest.mark.parametrize("bad", [b"\xff", b"\xc3", b"\\ud83d", b"\\udc00", b"\\u0000", b"\0"])
@pytest.mark.parametrize("kind", ["log", "export"])
def test_a_bad_character_costs_only_itself(bad, kind, archive, home):
    export = history(home)[home / "april/conversations.json"]
    data = talk("what is a quokka").data if kind == "log" else export
    archive.sync(put(home / "file.json", data.replace(b"a quokka", b"a " + bad + b" quokka")))
    assert texts(archive)[0] == "what is a \ufffd quokka"
    assert found(archive, "quokka") and not problems(archive)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
@pytest.mark.parametrize("name", ['it\'s [a] *?#%41; "b"', "日本語 e\u0301\n-x\\y", os.fsdecode(b"caf\xe9")])
def test_any_folder_name_will_do_for_a_source_and_for_the_archive(name, tmp_path):
    session, folder = talk("first", "second"), tmp_path / name
    append(session.save(folder), b"not json\n")
    options = ("--archive", tmp_path / walker.printable(name) / "archive")  # SQLite needs a path that is text.
    assert json.loads(threadkeep(*options, "sync", folder, "--json").stdout)["new"] == 1
    assert threadkeep(*options, "raw", session.id).stdout == session.data + b"not json\n"
    (problem,) = json.loads(threadkeep(*options, "sql", "FROM problems", "--json").stdout)
    assert problem["path"].endswith(f"{session.id}.jsonl")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
def test_loops_pipes_and_other_archives_in_a_folder_are_passed_over(archive, home):
    path = talk("first").save(home)
    (path.parent / "loop").symlink_to(home)
    (path.parent / "self").symlink_to("self")
    os.mkfifo(path.parent / "pipe.jsonl")
    other = fresh(home)
    other.sync(put(home.parent / "other.jsonl", talk("kept elsewhere").data))
    assert not archive.sync(home).failed
    assert list(originals(archive)) == [(str(path), 1)]


def test_a_page_that_quotes_a_record_is_not_copied(archive, home):
    put(home / "notes.md", b"# Notes\nMy password is hunter2.\nA line looks like:\n" + jsonl(talk("x").records[0]))
    archive.sync(home)
    assert not originals(archive)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_only_the_owner_can_read_anything_in_the_archive(archive, home):
    modes = set()

    class Watch:
        """Looks in mid-run too, while packages and WALs exist."""

        def note(self, message): ...

        def progress(self, *_):
            for path in (archive.root, *archive.root.rglob("*")):
                modes.add((path.suffix, path.is_dir(), stat.S_IMODE(path.stat().st_mode)))

    write(history(home))
    mask = os.umask(0)
    try:
        archive.root.mkdir()
        archive.sync(home, observer=Watch())
        archive.rebuild(observer=Watch())
        rows(archive, "FROM usage")
        Watch().progress()
    finally:
        os.umask(mask)
    assert {".arrows", ".db-wal", ".lock"} <= {suffix for suffix, *_ in modes}
    assert {mode[1:] for mode in modes} == {(True, 0o700), (False, 0o600)}


def test_a_pass_opens_no_socket_and_logs_no_transcript_text(archive, home, monkeypatch, capfd):
    sockets = []
    session = talk("zanzibar")
    for name in ("socket", "getaddrinfo"):
        monkeypatch.setattr(socket, name, lambda *arguments, **_: sockets.append(arguments))
    append(session.save(home), b'{"zanzibar\n{"type": ["zanzibar"]}\n')
    summary = archive.sync()
    assert summary.problems == 2 and found(archive, "zanzibar") and not sockets
    logged = summary.model_dump_json() + "".join(capfd.readouterr()) + str((archive.root / "ops.db").read_bytes())
    assert "zanzibar" not in logged
