"""Damaged and huge input costs one record, and bounded memory."""

import dataclasses
import gc
import gzip
import io
import json
import random
import tracemalloc
import zipfile

import pytest
import zstandard
from builders import Claude, Codex, append, chatgpt, jsonl, put, zipped
from faults.scenes import contents, fresh, originals, problems, talk, texts
from helpers import configure, found, one, rows, thread, threadkeep

from threadkeep.archive import jsontext, sources
from threadkeep.archive.acquire import containers
from threadkeep.archive.parse.keys import Keys
from threadkeep.archive.store import blobs, generations

MIB = 1 << 20


def lines_of(*prompts):
    session = Claude()
    return session, [jsonl(session.user(prompt)) for prompt in prompts]


def chat(words, **fields):
    return chatgpt(("q", "root", "user", words), **fields)


def cursor(archive):
    with generations.reading(generations.current(archive.root)) as db:
        return generations.scalar(db, "SELECT offset FROM receipts")


@pytest.fixture
def parsed(monkeypatch):
    """The sizes of the blocks that parsing has read."""
    sizes = []
    read = blobs.read_version
    monkeypatch.setattr(
        blobs, "read_version", lambda *a, **k: (sizes.append(len(block)) or block for block in read(*a, **k))
    )
    return sizes


def test_an_oversized_line_is_kept_and_reported_and_its_neighbours_land(archive, home):
    configure(archive, "max_record_bytes = 1024")
    session, lines = lines_of("x" * 2000, "one", "y" * 3 * MIB, "z" * 2000, "two")
    path = put(home / "log.jsonl", b"".join(lines))
    archive.sync(path)
    assert texts(archive) == ["one", "two"]
    assert rows(archive, "SELECT path, byte_offset, kind FROM problems ORDER BY 2") == [
        (str(path), len(b"".join(lines[:n])), "oversized_record") for n in (0, 2, 3)
    ]
    assert b"".join(archive.raw(session.id)) == path.read_bytes()
    configure(archive, "")
    archive.sync()
    assert (len(texts(archive)), problems(archive)) == (5, [])


def test_each_oversized_chat_is_reported_and_its_neighbours_land(archive, home):
    configure(archive, "max_record_bytes = 1024")
    chats = [chat("one"), chat('"}]\\' * MIB), chat("y" * 2000), chat("two")]
    data = json.dumps(chats).encode()
    archive.sync(put(home / "conversations.json", data))
    assert texts(archive) == ["one", "two"]
    assert problems(archive) == [(data.index(json.dumps(chats[n]).encode()), "oversized_record") for n in (1, 2)]


def test_an_unfinished_line_arrives_exactly_once_wherever_it_was_cut(archive, home):
    _, (first, second) = lines_of("one", 'two {"a": 1} ☕')
    path = put(home / "log.jsonl", first)
    for at in range(0, len(second), 23):
        append(path, second[at : at + 23])
        archive.sync(path)
        assert len(texts(archive)) == 1 + (at + 23 >= len(second) - 1)
    assert not problems(archive)


def test_an_unfinished_line_past_the_cap_is_not_read_again(archive, home, parsed):
    configure(archive, "max_record_bytes = 1024")
    _, (first, long, last) = lines_of("one", "x" * 13 * MIB, "two")
    path = put(home / "log.jsonl", first + long[:-1000])
    archive.sync(path)
    parsed.clear()
    append(path, long[-1000:] + last)
    archive.sync(path)
    assert 0 < sum(parsed) < 6 * MIB  # The first piece tells its encoding.
    assert (texts(archive), problems(archive)) == (["one", "two"], [(len(first), "oversized_record")])


def test_an_unfinished_line_costs_nothing_until_its_file_grows(archive, home, parsed):
    _, (first, second) = lines_of("one", "two")
    path = put(home / "log.jsonl", first + second[:50])
    archive.sync(path)
    parsed.clear()
    assert not archive.sync(path).stages and not parsed


def test_a_run_of_blank_lines_moves_the_cursor(archive, home):
    _, (first, second) = lines_of("one", "two")
    path = put(home / "log.jsonl", first + b"\r\n \n" * MIB)
    archive.sync(path)
    assert cursor(archive) == path.stat().st_size
    append(path, second)
    archive.sync(path)
    assert (texts(archive), problems(archive)) == (["one", "two"], [])


def test_an_export_is_read_however_much_blank_space_comes_first(archive, home):
    archive.sync(put(home / "conversations.json", b" \n" * MIB + json.dumps([chat("one")], indent=1).encode()))
    assert (texts(archive), problems(archive)) == (["one"], [])


def test_a_record_that_trips_a_detector_costs_nothing_else(archive, home, monkeypatch):
    def detect(head):
        return any(record["type"] in {"never"} for record in head.records)

    registry = sources.registry()
    monkeypatch.setitem(registry, "chatgpt", dataclasses.replace(registry["chatgpt"], detect=detect))
    archive.sync(put(home / "log.jsonl", jsonl({"type": []}) + talk("one").data))
    assert texts(archive) == ["one", "About one."]


def test_whole_records_behind_a_torn_one_are_recovered_wherever_it_tore(archive, home, monkeypatch):
    monkeypatch.setattr("threadkeep.archive.pipeline.plan.MAX_PROBLEM_ROWS", 10_000)
    session, log, expected = Claude(), [], []
    torn = jsonl(session.assistant('lost "words": [')).rstrip()
    for cut in range(1, len(torn)):
        expected += [f"a{cut}", f"b{cut}"]
        log += [torn[:cut], jsonl(session.user(f"a{cut}")).rstrip(), jsonl(session.user(f"b{cut}"))]
    archive.sync(put(home / "log.jsonl", b"".join(log).rstrip()))
    assert texts(archive) == expected
    assert [kind for _, kind in problems(archive)] == ["bad_json"] * (len(torn) - 1)
    assert one(archive, "SELECT count(*) FROM events") == 0  # Nothing from inside a torn record passed for one.


def test_a_record_being_written_behind_a_torn_one_is_waited_for(archive, home):
    _, (first, torn, glued) = lines_of("one", "lost", "two")
    cut = glued.index(b"}") + 1
    path = put(home / "log.jsonl", first + torn[:5] + glued[:cut])
    archive.sync(path)
    append(path, glued[cut:])
    archive.sync(path)
    assert (texts(archive), problems(archive)) == (["one", "two"], [(len(first), "bad_json")])


def test_a_record_is_recovered_behind_a_long_torn_string_full_of_quotes(archive, home):
    _, (first, torn, glued) = lines_of("one", 'say "this" {"and": [' * 100_000, "two")
    archive.sync(put(home / "log.jsonl", first + torn[:-300] + b"\n" + torn[:-300] + glued))
    assert (texts(archive), [kind for _, kind in problems(archive)]) == (["one", "two"], ["bad_json"] * 2)


def test_the_nuls_that_a_crash_leaves_cost_no_record(archive, home):
    _, (first, second) = lines_of("one", "two")
    archive.sync(put(home / "log.jsonl", first + bytes(5000) + second + bytes(100)))
    assert (texts(archive), problems(archive)) == (["one", "two"], [])


@pytest.mark.parametrize("depth", [jsontext.MAX_DEPTH - 10, 1_000_000])
def test_deep_json_lands_or_is_refused_and_never_stops_a_reader(depth, archive, home):
    session = talk("before")
    session.call("Deep", {"input": "NEST"})
    session.exchange("after")
    archive.sync(put(home / "log.jsonl", session.data.replace(b'"NEST"', b"[" * depth + b'"kernel"' + b"]" * depth)))
    is_read = depth < jsontext.MAX_DEPTH
    assert [kind for _, kind in problems(archive)] == ([] if is_read else ["too_deep"])
    assert bool(found(archive, "kernel")) == is_read
    assert b"after" in threadkeep("show", session.id, "--json").stdout


def test_a_chat_that_is_too_deep_costs_only_itself(archive, home):
    data = json.dumps([chat("one"), chat("lost", title="NEST"), chat("two")]).encode()
    archive.sync(put(home / "conversations.json", data.replace(b'"NEST"', b'{"a":' * 50_000 + b"1" + b"}" * 50_000)))
    assert (texts(archive), [kind for _, kind in problems(archive)]) == (["one", "two"], ["too_deep"])


def test_an_odd_value_in_a_parsers_state_does_not_stop_later_appends(archive, home):
    session = Codex()
    session.exchange("one")
    session.spend(prompt=1 << 70)
    path = session.save(home)
    archive.sync(path)
    session.exchange("two")
    archive.sync(put(path, session.data))
    assert thread(archive, session.id) == ["one", "Done.", "two", "Done."]


_FILLED = {
    "records": lambda size: lines_of(*(f"{n} {'word ' * 10_000}" for n in range(size // 50_000)))[0].data,
    "one line": lambda size: lines_of("one", "x" * size, "two")[0].data,
    "blank lines": lambda size: ((b" " * 30 + b"\r\n") * (size // 32)).join(lines_of("one", "two")[1]),
    "spaces": lambda size: (b" " * size).join(lines_of("one", "two")[1]),
    "chats": lambda size: zipped({"conversations.json": [chat("word " * 10_000) for _ in range(size // 50_000)]}),
}


@pytest.mark.parametrize("filling", _FILLED)
def test_memory_does_not_grow_with_the_file(filling, home, tmp_path, monkeypatch):
    monkeypatch.setattr("threadkeep.archive.pipeline.pools.PROCESSES_ABOVE", 1 << 40)
    monkeypatch.setattr("threadkeep.archive.search.indexer.BATCH_BYTES", MIB)
    monkeypatch.setattr("threadkeep.archive.acquire.chunker._LOG_PIECE", MIB)
    fresh(tmp_path).sync(talk("load every module").save(home))
    peaks = []
    for size in (6 * MIB, 24 * MIB):
        archive, path = fresh(tmp_path, f"max_record_bytes = {MIB}\nchunk_bytes = {MIB}"), home / "big.jsonl"
        put(path, _FILLED[filling](size))
        tracemalloc.start()
        archive.sync(path)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert len(texts(archive)) >= 2
    assert peaks[1] < peaks[0] + 4 * MIB


def nested(levels):
    data = zipped({"conversations.json": [chat("innermost")]})
    for _ in range(levels - 1):
        data = zipped({"part.zip": data})
    return data


def test_zips_nest_up_to_the_limit(archive, home):
    assert not archive.sync(put(home / "fine.zip", nested(containers.MAX_ZIP_NESTING))).failed
    (failure,) = archive.sync(put(home / "deep.zip", nested(containers.MAX_ZIP_NESTING + 1))).failed
    assert "nested more than 4 deep" in failure.error
    assert texts(archive) == ["innermost"]


@pytest.mark.parametrize("pack", [lambda data: zipped({"log.jsonl": data}), gzip.compress, zstandard.compress])
def test_a_file_that_expands_past_the_limit_is_refused(pack, archive, home, monkeypatch):
    monkeypatch.setattr(containers, "ALWAYS_ALLOWED_BYTES", MIB)
    (failure,) = archive.sync(put(home / "bomb", pack(talk("one").data + b"\n" * 8 * MIB))).failed
    assert "expands to more than" in failure.error
    assert not originals(archive)


def stored(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as bundle:
        for name, data in members:
            bundle.writestr(name, data)
    return buffer.getvalue()


@pytest.mark.parametrize("kept", [0.0, 0.001, 0.3, 0.7, 0.999])
def test_a_half_downloaded_zip_is_an_error_and_is_picked_up_when_whole(kept, archive, home):
    data = stored([("part.zip", nested(1)), ("conversations.json", json.dumps([chat("outer " * 99)]))])
    path = put(home / "export.zip", data[: int(len(data) * kept)])
    (failure,) = archive.sync(home).failed
    assert (failure.path, "half-downloaded" in failure.error) == (str(path), True)
    assert not archive.sync(put(path, data)).failed
    assert len(texts(archive)) == 2 and archive.status().problems == 0


def test_a_damaged_member_does_not_hide_the_others(archive, home):
    path = put(home / "export.zip", zipped({"a.zip": nested(1)[:-30], "conversations.json": [chat("kept")]}))
    assert [failure.path for failure in archive.sync(path).failed] == [f"{path}/a.zip"]
    assert texts(archive) == ["kept"]


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_are_all_read_whatever_their_names_and_none_is_unpacked(archive, home, tmp_path):
    names = ["log.jsonl", "log.jsonl", "../../escaped.jsonl", str(tmp_path / "escaped.jsonl")]
    path = put(home / "logs.zip", stored((name, talk(f"n{n}").data) for n, name in enumerate(names)))
    assert archive.sync(path).new == len({path for path, _ in originals(archive)}) == 4
    assert not list(tmp_path.rglob("escaped*"))


def test_no_damage_to_a_zip_stops_the_run_or_changes_a_chat(archive, home):
    data, chance = zipped({"é/conversations.json": [chat("kept")], "part.zip": nested(1)}), random.Random(1)
    archive.sync(put(home / "whole.zip", data))
    before = contents(archive)
    for at in range(4, len(data), 2):
        put(home / f"{at}.zip", data[:at] + bytes([data[at] ^ chance.choice((1, 128, 255))]) + data[at + 1 :])
    assert archive.sync(home).failed
    assert contents(archive) == before


def test_what_a_chunk_needed_is_freed_without_waiting_for_a_collection(archive, home):
    configure(archive, "chunk_bytes = 2000")
    session = Claude()
    for turn in range(30):
        session.exchange(f"turn {turn}")
    session.save(home)
    gc.collect()
    gc.disable()
    try:
        assert archive.sync().new == 1
        assert [kept for kept in gc.get_objects() if type(kept) is Keys] == []
    finally:
        gc.enable()
