from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest
from builders import Claude, Codex, jsonl, put
from helpers import found

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive import times
from threadkeep.archive.search import exact
from threadkeep.archive.transcripts.filters import moment


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """An archive in which every message says "otter", and a name for each session."""
    home = tmp_path_factory.mktemp("home")
    shop = Claude("/home/dev/Caf\u0065\u0301", datetime(2026, 3, 1, 12, tzinfo=UTC))
    shop.user("otter prompt")
    shop.assistant({"type": "thinking", "thinking": "otter thought"})
    shop.bash("echo otter", "otter output")
    helper = shop.subagent("a1")
    helper.exchange("otter errand", "otter report")
    shop.assistant("otter answer")
    fork = shop.fork()
    fork.clock, fork.model = datetime(2026, 3, 10, 12, tzinfo=UTC), "claude-opus-4-1"
    fork.exchange("otter again", "otter reply")
    codex = Codex("/home/dev/blog", datetime(2026, 3, 20, 12, tzinfo=UTC))
    codex.exchange("otter codex", "otter done")
    for transcript in (shop, helper, fork, codex):
        transcript.save(home)
    with Archive(tmp_path_factory.mktemp("archive")) as archive:
        archive.sync(home)
        archive.tag(shop.id, "release")
        archive.tag("a1", "errand")
        archive.star(fork.id)
        archive.collect("picked", codex.id)
        yield archive, {"shop": shop.id, "helper": "a1", "fork": fork.id, "codex": codex.id}


SHOP = "prompt thought echo output answer"


@pytest.mark.parametrize(
    ("filters", "words", "sessions"),
    [
        ({"origin": "Codex"}, "codex done", "codex"),
        ({"project": "CAFÉ"}, f"{SHOP} errand report again reply", "shop fork"),
        ({"project": "caf"}, "", ""),
        ({"since": "2026-03-05", "until": date(2026, 3, 15)}, "again reply", "fork"),
        ({"since": "2026-03-15T00:00Z", "until": "9999-12-31"}, "codex done", "codex"),
        ({"since": "1d"}, "", ""),
        ({"author": "human"}, "prompt again codex", "shop fork codex"),
        ({"author": "tool"}, "output", "shop"),
        ({"tool": "bash"}, "echo output", "shop"),
        ({"model": "OPUS"}, "reply", "fork"),
        ({"model": "%"}, "", ""),
        ({"session": "shop"}, f"{SHOP} errand report", "shop fork"),
        ({"session": "fork"}, f"{SHOP} again reply", "shop fork"),
        ({"tag": "Release"}, f"{SHOP} errand report", "shop"),
        ({"tag": "errand"}, "errand report", "helper"),
        ({"tag": "unused"}, "", ""),
        ({"starred": True, "author": "human"}, "prompt again", "fork"),
        ({"starred": False, "origin": "codex"}, "codex done", "codex"),
        ({"collection": "picked"}, "codex done", "codex"),
        ({"origin": "\udcff' OR 1 --"}, "", ""),
    ],
)
def test_a_filter_lets_through_just_what_it_names(mixed, filters, words, sessions):
    archive, ids = mixed
    filters = {name: ids[value] if name == "session" else value for name, value in filters.items()}
    hits = archive.search("otter", **filters)
    assert sorted(hit.snippet.replace("otter", "").strip() for hit in hits) == sorted(words.split())
    assert {s.native_id for s in archive.sessions(**filters)} == {ids[name] for name in sessions.split()}


@pytest.mark.parametrize(("field", "count"), [("thinking", 1), ("tool", 2), ("prose", 8)])
def test_a_field_keeps_to_its_kind_of_text(mixed, field, count):
    assert len(mixed[0].search("otter", field=field)) == count


@pytest.mark.parametrize(
    "wrong",
    [{"since": "March"}, {"author": "me"}, {"colour": "red"}, {"limit": -1}, {"collection": "no"}, {"session": "zz"}],
)
def test_a_wrong_filter_is_refused(mixed, wrong):
    with pytest.raises(ThreadkeepError):
        mixed[0].search("otter", **wrong)
    with pytest.raises(ThreadkeepError):
        mixed[0].sessions(**wrong)


def test_a_day_ends_at_its_own_midnight_when_the_clocks_change():
    zone = ZoneInfo("Europe/Warsaw")
    start, end = moment("2026-03-29", zone=zone), moment("2026-03-29", end_of_day=True, zone=zone)
    assert (start, end + 1 - start) == (times.from_iso("2026-03-28T23:00Z"), 23 * 3_600_000_000)


def test_output_in_a_side_file_is_filtered_as_its_message(home, archive):
    chat = Claude()
    side = chat.path(home).with_suffix("") / "tool-results" / "big.txt"
    chat.user("Go")
    chat.bash("make", f"<persisted-output>\nOutput too large (1MB). Full output saved to: {side}\n</persisted-output>")
    put(side, b"deep in the log: pangolin")
    chat.save(home)
    archive.sync()
    for filters in ({}, {"since": "2026-02-01"}, {"tool": "Bash"}, {"author": "tool"}, {"session": chat.id}):
        assert found(archive, "pangolin", **filters) == [chat.id]
    assert "pangolin" in archive.cite(archive.search("pangolin")[0].message_id).text


@pytest.mark.parametrize("filters", [{}, {"author": "human"}])
def test_ties_and_limits_owe_nothing_to_the_order_of_ingest(tmp_path, monkeypatch, filters):
    monkeypatch.setattr(exact, "SPARE_ROWS", 2)
    files = []
    for number in range(4):
        chat = Claude()  # All start at one time, so both scores and times tie.
        for words in ("tie", "tie", "tie", "tie tie tie", "tie and more words"):
            chat.user(words)
        files.append(put(tmp_path / f"{number}.jsonl", jsonl(*chat.records)))
    orders = []
    for name, arrival in (("forth", files), ("back", files[::-1])):
        archive = Archive(tmp_path / name)
        for file in arrival:
            archive.sync(file)
        whole = archive.search("tie", limit=100, **filters)
        assert len(whole) == 20
        assert all(archive.search("tie", limit=limit, **filters) == whole[:limit] for limit in range(21))
        assert [archive.search("tie", limit=1, offset=n, **filters)[0] for n in range(20)] == whole
        orders.append((whole, archive.sessions()))
    assert orders[0] == orders[1]
