"""The archive is a function of what the files held, not of how or when they were read."""

import json
import random

import pytest
from builders import Claude, append, jsonl, put
from faults.scenes import contents, everything, fixtures, fresh, history, problems, talk, write
from helpers import one, rows, thread, views
from hypothesis import given, settings
from hypothesis import strategies as st

from threadkeep.archive.lineage import settle
from threadkeep.archive.parse.framing import Framer
from threadkeep.archive.search import indexer


def damaged(home):
    """The history, with torn, glued, blank and oversized stretches in a log and in an export."""
    files, lines = history(home), talk("one", "x" * 3000, "three", "four").data.splitlines(keepends=True)
    log = b"\xef\xbb\xbf" + lines[0] + b"\n \r\n" + b"".join(lines[1:4]) + lines[4][:90] + b"".join(lines[5:])
    chats = json.loads(files[home / "april/conversations.json"])
    export = json.dumps([chats[0], chats[1] | {"title": '"}{\\' * 900}, 7, chats[1] | {"id": "last"}, chats[1]])
    return files | {home / "log.jsonl": log, home / "cut/conversations.json": export[:-40].encode()}


CAP = "max_record_bytes = 2048\n"


@pytest.fixture
def scene(home, tmp_path):
    files, clean = damaged(home), fresh(tmp_path, CAP)
    write(files)
    clean.sync(home)
    assert sorted(kind for _, kind in problems(clean)) == [*["bad_json"] * 2, *["oversized_record"] * 2, "truncated"]
    for path in files:
        path.unlink()
    return files, clean


@pytest.mark.parametrize("size", [1, 700, 5000])
def test_any_chunk_size_gives_the_same_archive(size, scene, home, tmp_path, monkeypatch):
    files, clean = scene
    monkeypatch.setattr(settle, "BATCH_MESSAGES", size // 10 + 1)
    monkeypatch.setattr(indexer, "BATCH_BYTES", size * 2 + 100)
    write(files)
    archive = fresh(tmp_path, f"{CAP}chunk_bytes = {size}")
    archive.sync(home)
    assert everything(archive) == everything(clean)


@pytest.mark.parametrize("seed", range(6))
def test_any_split_of_appends_gives_the_same_archive(seed, scene, home, tmp_path):
    (files, clean), chance, archive = scene, random.Random(seed), fresh(tmp_path, CAP)
    cuts = {}
    for path, data in files.items():
        # A cut just after a brace is the one most likely to pass for the end of a record.
        braces = [at + 1 for at, byte in enumerate(data) if byte == ord("}")] or [1]
        cuts[put(path, b"")] = sorted([0, *chance.sample(range(len(data)), 3), *chance.choices(braces, k=3), len(data)])
    for step in range(7):
        for path, data in files.items():
            append(path, data[cuts[path][step] : cuts[path][step + 1]])
        archive.sync(home)
    assert everything(archive) == everything(clean)


@pytest.mark.parametrize("seed", range(8))
def test_any_order_and_batching_of_files_gives_the_same_archive(seed, scene, tmp_path):
    (files, clean), chance, archive = scene, random.Random(seed), fresh(tmp_path, CAP)
    write(files)
    paths = chance.sample(list(files), len(files))
    while paths:
        archive.sync(*(paths.pop() for _ in range(min(chance.randint(1, 3), len(paths)))))
    assert everything(archive) == everything(clean)


@pytest.mark.parametrize("seed", range(6))
def test_poorer_copies_change_no_transcript_in_whatever_order_they_come(seed, home, tmp_path):
    """Each log is overwritten by its start, its end, a version with a hole in it, and the whole."""
    files, chance, clean, archive = history(home), random.Random(seed), fresh(tmp_path), fresh(tmp_path)
    write(files)
    clean.sync(home)
    forms = {}
    for path, data in files.items():
        if ".claude" in path.parts:
            lines = data.splitlines(keepends=True)
            low, high = sorted(chance.sample(range(len(lines) + 1), 2))
            forms[path] = chance.sample([lines[:low], lines[high:], lines[:low] + lines[high:], lines], 4)
    for step in range(4):
        write({path: b"".join(form[step]) for path, form in forms.items()})
        archive.sync(home)
    merged = contents(archive)
    assert merged["shown"] == contents(clean)["shown"]
    archive.rebuild()
    assert contents(archive) == merged


@pytest.mark.parametrize("seed", range(3))
def test_every_format_gives_the_same_archive_in_any_order_chunk_size_and_split(seed, home, tmp_path):
    files, chance = fixtures(home), random.Random(seed)
    clean, archive = fresh(tmp_path), fresh(tmp_path, f"chunk_bytes = {1 + 300 * seed}")
    write(files)
    clean.sync(home)
    for share in (0.3, 0.6, 1):
        logs = {path: data for path, data in files.items() if path.suffix == ".jsonl"}
        write({path: data[: int(len(data) * (share + chance.random() * 0.3))] for path, data in logs.items()})
        archive.sync(*chance.sample(list(files), int(len(files) * share)))
    assert everything(archive) == everything(clean)


def test_a_replay_and_a_rebuild_change_nothing(scene, home):
    files, archive = scene
    before, seen = everything(archive), views(archive)
    write(files)
    summary = archive.sync(home)
    assert (summary.new, summary.updated) == (0, 0)
    assert everything(archive) == before
    archive.rebuild()
    assert everything(archive) == before
    write({home / "again" / path.relative_to(home): data for path, data in files.items()})
    summary = archive.sync(home)
    assert (summary.new, summary.updated) == (0, 0)
    assert contents(archive).items() <= before.items()
    assert views(archive) == seen


def test_ids_do_not_depend_on_paths_or_on_what_else_is_there(home, tmp_path):
    session, alone, crowded = talk("the same words"), fresh(tmp_path), fresh(tmp_path)
    alone.sync(put(tmp_path / "renamed.jsonl", session.data))
    write(history(home))
    crowded.sync(home)
    crowded.sync(session.save(home))
    first, second = (archive.transcript(session.id) for archive in (alone, crowded))
    assert first.session_id == second.session_id
    assert [m.message_id for m in first.messages] == [m.message_id for m in second.messages]


def test_the_content_hash_ignores_normal_form_and_links_but_not_words(home, tmp_path):
    session, hashes = talk("café"), []
    linked = jsonl(*(r | {"forkedFrom": {"sessionId": "another"}} for r in session.records))
    for data in (session.data, session.data.replace("é".encode(), "e\u0301".encode()), linked, session.data[:-1]):
        archive = fresh(tmp_path)
        archive.sync(put(session.path(home), data if data.endswith(b"\n") else data.replace(b"About", b"Aside")))
        with archive:
            hashes.append(one(archive, "SELECT content_hash FROM sessions"))
    assert hashes[0] == hashes[1] == hashes[2] != hashes[3]


def test_what_a_fork_replays_is_stored_once_under_its_ancestor(archive, home):
    parent = talk("shared")
    parent.bash("ls")
    fork = parent.fork()
    fork.exchange("its own")
    archive.sync(fork.save(home))
    archive.sync(parent.save(home))
    owned = "SELECT native_id, count(*) FROM {} JOIN sessions USING (session_id) GROUP BY 1"
    assert dict(rows(archive, owned.format("messages"))) == {parent.id: 4, fork.id: 2}
    assert dict(rows(archive, owned.format("usage"))) == {parent.id: 2, fork.id: 1}
    assert dict(rows(archive, owned.format("tool_calls"))) == {parent.id: 1}
    assert thread(archive, fork.id) == ["shared", "About shared.", "its own", "Done."]


def test_a_shortened_file_keeps_its_order_when_times_do_not_tell(archive, home):
    session = talk("one", "two", "three")
    session.records = [record | {"timestamp": "2026-03-01T09:00:00Z"} for record in session.records]
    archive.sync(path := session.save(home))
    before = thread(archive, session.id)
    archive.sync(put(path, jsonl(*session.records[4:])))
    assert thread(archive, session.id) == before


def test_a_file_that_loses_its_start_keeps_its_title(archive, home):
    session = Claude()
    session.user("Caveat: local commands follow.", isMeta=True)
    session.exchange("the real start")
    session.exchange("a later prompt")
    archive.sync(path := session.save(home))
    archive.sync(put(path, jsonl(*session.records[3:])))
    assert archive.session(session.id).title == "the real start"


def test_sessions_that_name_each_other_as_parent_get_none_and_a_problem(archive, home):
    first, second, third, own = sessions = [talk(word) for word in ("first", "second", "third", "own")]
    for child, parent in ((first, second), (second, first), (third, second), (own, own)):
        child.records[0]["forkedFrom"] = {"sessionId": parent.id}
    for session in sessions:
        archive.sync(session.save(home))
    roots = "SELECT s.title, r.title AS root FROM sessions s JOIN sessions r ON r.session_id = s.logical_session_id"
    assert dict(rows(archive, roots)) == {"first": "first", "second": "second", "third": "second", "own": "own"}
    assert rows(archive, "SELECT kind FROM problems") == [("lineage_cycle",)] * 3


def test_messages_that_name_each_other_as_parent_are_all_shown(archive, home):
    session = talk("one", "two")
    session.records[0]["parentUuid"] = session.records[2]["uuid"]
    session.records[3]["parentUuid"] = session.records[3]["uuid"]
    archive.sync(session.save(home))
    assert thread(archive, session.id) == ["one", "About one.", "two", "About two."]


_values = st.recursive(
    st.text('a"\\{}[]\n,é', max_size=30) | st.integers() | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=3),
    max_leaves=8,
)


@settings(max_examples=150)
@given(st.lists(_values, max_size=5), st.sampled_from(["lines", "array", "indented"]), st.integers(1, 40))
def test_a_framer_stopped_at_any_byte_and_resumed_gives_each_record_once(values, shape, step):
    records, cap = [{"id": number, "value": value} for number, value in enumerate(values)], 70
    written = [json.dumps(record, indent=1 if shape == "indented" else None).encode() for record in records]
    data = b"[" + b", ".join(written) + b"]" if shape == "array" else b"\n".join(written)
    framer, offset, got = Framer(cap), 0, []
    for size in range(step, len(data) + step, step):
        blocks = [data[at : min(at + 7, size)] for at in range(offset, size, 7)]
        frames = framer.lines(blocks, offset) if shape == "lines" else framer.values(blocks, offset, False, bool)
        for _, offset, frame in frames:  # noqa: B007
            got += [json.loads(frame) if isinstance(frame, bytes) else frame.kind] if frame else []
    expected = [
        record if len(text) <= cap else "oversized_record" for record, text in zip(records, written, strict=True)
    ]
    assert [each for each in got if each != "truncated"] == expected
