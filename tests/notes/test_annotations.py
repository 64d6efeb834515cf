import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from builders import Claude, chatgpt, put
from helpers import found, one, rows, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.archive.annotations.purge import purge
from threadkeep.archive.store import durable_db, generations, lock


def test_everything_added_outlasts_growth_and_a_rebuild_and_leaves_the_hash_alone(home, archive, chats):
    first = chats[0]
    hashes = rows(archive, "SELECT content_hash FROM sessions ORDER BY 1")
    archive.tag(first.id, "Release")
    archive.star(first.id)
    archive.rename(first.id, "Rounding")
    archive.correct(first.id, summary="Mine.")
    archive.note(first.id, "Ask about banker's rounding")
    before = archive.annotations(first.id)
    archive.rebuild()
    assert rows(archive, "SELECT content_hash FROM sessions ORDER BY 1") == hashes
    first.exchange("Thanks")
    first.save(home)
    archive.sync()
    assert archive.annotations(first.id) == before
    assert (before.tags, before.starred, before.title, before.summary) == (["release"], True, "Rounding", "Mine.")


def test_a_tag_is_one_tag_however_it_is_typed(archive, chats):
    first, second = chats
    archive.tag(first.id, "Café  Talk", " cafe\u0301 talk ")
    archive.tag(second.id, "CAFÉ TALK", "other")
    assert [(t.tag, t.sessions) for t in archive.tags()] == [("café talk", 2), ("other", 1)]
    assert archive.untag(second.id, "Café talk", "absent").tags == ["other"]
    assert rows(archive, "SELECT tag, source FROM session_tags ORDER BY 1") == [
        ("café talk", "user"),
        ("other", "user"),
    ]


@pytest.mark.parametrize("bad", ["", "  ", "x" * 101, "a\x1b[2J", "a\0", "\udcff"])
def test_one_bad_tag_refuses_them_all(archive, chats, bad):
    with pytest.raises(ThreadkeepError, match="tag"):
        archive.tag(chats[0].id, "good", bad)
    assert archive.tags() == []


def test_a_new_title_shows_everywhere_until_it_is_reset(archive, chats):
    first = chats[0]

    def titles():
        listed = next(s for s in archive.sessions() if s.native_id == first.id)
        in_sql = one(archive, "SELECT title FROM sessions WHERE native_id = ?", first.id)
        return {listed.title, archive.search("walrus")[0].title, archive.transcript(first.id).title, in_sql}

    archive.rename(first.id, "Money\nmaths")
    assert titles() == {"Money maths"}
    archive.rename(first.id, None)
    assert titles() == {"Fix the checkout bug"}


def test_corrections_win_over_the_heuristics(archive, chats):
    first = chats[0]
    kept, dropped, *rest = archive.annotations(first.id).suggested_tags
    profile = "SELECT tags, suggested_tags, summary FROM session_profiles WHERE project = 'shop'"
    original = one(archive, profile)
    after = archive.correct(first.id, accept=kept, reject=dropped, summary="It was rounding.")
    assert (after.tags, after.suggested_tags, after.rejected_tags) == ([kept], rest, [dropped])
    assert one(archive, profile) == ([kept], rest, "It was rounding.")
    assert (len(archive.sessions(tag=kept)), archive.sessions(tag=dropped)) == (1, [])
    with pytest.raises(ThreadkeepError, match="not suggested"):
        archive.correct(first.id, reject="tpyo")
    archive.correct(first.id, reset=True)
    assert one(archive, profile) == original


def test_a_reset_keeps_a_tag_that_was_also_set_by_hand(archive, chats):
    first = chats[0]
    suggested = archive.annotations(first.id).suggested_tags[0]
    archive.tag(first.id, suggested)
    archive.correct(first.id, accept=suggested)
    assert archive.correct(first.id, reset=True).tags == [suggested]


@pytest.mark.parametrize(
    ("query", "is_found"),
    [
        ("zazolc", True),
        ("ŁÓDŹ", True),
        ("c++", True),
        ("in++", False),
        ("数据", True),
        ('"in lodz"', True),
        ('"lodz in"', False),
        ("rewri*", True),
        ("absent OR rewrite", True),
        ("rewrite NOT lodz", False),
        ("src/a.py", True),
        ("rewrite absent", False),
    ],
)
def test_notes_are_searched_in_the_same_language(archive, chats, query, is_found):
    archive.note(chats[1].id, "Zażółć: rewrite src/a.py in C++ in Łódź, 用数据库")
    assert found(archive, query) == [chats[1].id] * is_found


def test_notes_come_first_page_with_messages_and_follow_edits(archive, chats):
    first, second = chats
    message = archive.search("walrus")[0].message_id
    note = archive.note(first.id, "rounding again", message=message[:10])
    hits = archive.search("rounding")
    assert [(h.author, h.note_id, h.message_id) for h in hits[:1]] == [("note", note.note_id, message)]
    assert [archive.search("rounding", limit=1, offset=n)[0] for n in range(3)] == hits
    assert found(archive, "rounding", author="note") == [first.id]
    assert found(archive, "again", project="blog") == found(archive, "again", field="tool") == []
    assert [s.native_id for s in archive.sessions(author="note")] == [first.id]
    archive.edit_note(note.note_id[:10], "narwhal")
    assert (found(archive, "again"), found(archive, "narwhal")) == ([], [first.id])
    archive.remove_note(note.note_id)
    assert found(archive, "narwhal") == archive.notes() == []
    with pytest.raises(ThreadkeepError, match="of this session"):
        archive.note(second.id, "misplaced", message=message)


def test_edits_wait_for_no_pipeline_and_lose_nothing_to_each_other(archive, chats):
    with (
        lock.pipeline_lock(archive.root),
        generations.writing(generations.current(archive.root)),
        ThreadPoolExecutor(4) as pool,
    ):
        list(pool.map(lambda n: archive.note(chats[0].id, f"heron {n}"), range(12)))
        assert len(archive.search("heron")) == 12


def test_a_citation_resolves_after_a_rebuild_and_a_change_of_owner(home, archive):
    parent = Claude()
    parent.exchange("Why?", "Because of the leap second.")
    fork = parent.fork()
    fork.exchange("And then?")
    fork.save(home)
    archive.sync()
    cited = archive.cite(archive.search("leap")[0].message_id)
    parent.save(home)
    archive.sync()
    archive.rebuild()
    again = archive.resolve_citation(cited.citation)
    assert (again.text, again.session_id) == ("Because of the leap second.", archive.session(parent.id).session_id)
    assert again.session_id != cited.session_id


def test_a_citation_keeps_the_words_that_it_cited(tmp_path, archive):
    def export(name, answer):
        chat = chatgpt(("q", "root", "user", "Capital?"), ("a", "q", "assistant", answer), id="chat")
        archive.sync(put(tmp_path / name / "conversations.json", json.dumps([chat]).encode()))

    export("old", "Bonn")
    cited = archive.cite(archive.search("bonn")[0].message_id)
    export("new", "Berlin, these days")
    old = archive.resolve_citation(cited.citation)
    assert (old.text, old.superseded) == ("Bonn", True)
    assert archive.cite(cited.message_id).text == "Berlin, these days"
    for wrong, why in [(cited.citation[:-12] + "0" * 12, "no copy"), ("tk:1", "not a citation")]:
        with pytest.raises(ThreadkeepError, match=why):
            archive.resolve_citation(wrong)


def test_a_purge_leaves_no_byte_of_one_session_and_all_of_another(tmp_path, archive, chats):
    first, second = chats
    number = int(archive.session(first.id).session_id, 16)
    archive.note(second.id, "keep me")
    with durable_db.connect(archive.root, "user") as reader:  # It keeps the log from being removed.
        archive.edit_note(archive.note(first.id, "zebra one " * 3000).note_id, "zebra two")
        archive.tag(first.id, "zebra")
        archive.star(first.id)
        archive.rename(first.id, "zebra")
        archive.correct(first.id, summary="zebra")
        archive.collect("picked", first.id, second.id)
        archive.add_label_schema("any", {"type": "object"})
        labels = put(tmp_path / "l.jsonl", json.dumps({"session_id": first.id, "why": "zebra"}).encode())
        archive.import_labels(labels, schema="any", labelled_by="a model")
        citation = archive.cite(archive.search("walrus")[0].message_id).citation
        archive.record_context_receipt("zebra", [citation], budget_tokens=90, used_tokens=9)
        assert one(archive, "SELECT topic, citations FROM context_receipts") == ("zebra", [citation])
        archive.evidence(first.id, save=True)
        purge(archive.root, [number])
        assert reader.execute("SELECT count(*) FROM notes").fetchone() == (1,)
        assert (archive.root / "user.db-wal").stat().st_size == 0
    stored = (archive.root / "user.db").read_bytes()
    assert not any(trace in stored for trace in (b"zebra", b"checkout", number.to_bytes(8), citation.encode()))
    assert (archive.notes()[0].text, archive.collection("picked").size) == ("keep me", 1)


def test_the_commands(archive, chats):
    first = chats[0]

    def ask(*words, **options):
        return json.loads(threadkeep(*words, "--json", **options).stdout)

    assert ask("tag", first.id[:8], "a", "b")["tags"] == ["a", "b"]
    assert ask("tag", first.id, "a", "--remove")["tags"] == ["b"]
    assert b"starred" in threadkeep("star", first.id).stdout
    assert ask("rename", first.id, "New", "name")["title"] == "New name"
    assert ask("correct", first.id, "--summary", "Short.")["summary"] == "Short."
    note = ask("note", first.id, "-", input="\ufeffline one\r\nheron \x1b]0;x\x07\r\n".encode())
    assert note["text"] == "line one\nheron \x1b]0;x\x07"
    assert b"\x1b" not in threadkeep("note").stdout
    assert b"UTF-8" in threadkeep("note", first.id, "-", input="é".encode("utf-16"), status=2).stderr
    (hit,) = ask("search", "heron", "--tag", "B", "--starred")
    assert hit["note_id"] == note["note_id"]
    (cited,) = ask("cite", hit["message_id"][:10])
    assert threadkeep("cite", cited["citation"]).stdout.endswith(b"Fix the checkout bug\n")
