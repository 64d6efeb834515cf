"""A session that shares nothing is taken out of the index in place, and leaves no scrap of itself."""

import random
from contextlib import contextmanager

import pytest
from builders import chatgpt, put, zipped
from care.looking import failures, holders, states, talk
from helpers import assert_same_as_rebuilt, found, sync_until

from threadkeep.archive.erasure import cleanup
from threadkeep.archive.store import generations, wal

WORD = "zyxquokka"


def save_all(archive, home, *sessions):
    for session in sessions:
        archive.sync(session.save(home))
    return generations.current(archive.root)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["", "WITHOUT ROWID"])
def test_sqlite_leaves_no_scrap_of_a_row_that_it_has_moved_between_pages(archive, home, seed, kind):
    """SQLite 3.54 fails this: it leaves old copies of rows in a page that it lays out anew."""
    generation = save_all(archive, home, talk("hello"))
    chance = random.Random(seed)
    keys = chance.sample(range(1500), 1500)
    gone = set(keys[::3])
    with generations.writing(generation) as db:
        db.execute(f"CREATE TABLE t (key INTEGER PRIMARY KEY, text) {kind}; CREATE INDEX by_text ON t (text)")
        rows = [(key, ("gone!" if key in gone else "stays") * chance.choice([2, 30, 300, 1000])) for key in keys]
        db.executemany("INSERT INTO t VALUES (?, ?)", rows)
    with generations.writing(generation) as db:
        db.execute("UPDATE t SET text = text || text WHERE key % 4 = 0")
    assert holders(archive.root, "gone!")
    with generations.writing(generation) as db:
        db.executemany("DELETE FROM t WHERE key = ?", [(key,) for key in gone])
    assert holders(archive.root, "gone!") == []


@pytest.mark.parametrize("seed", range(2))
def test_sessions_go_one_by_one_from_the_same_index_among_new_ones(archive, home, seed):
    chance = random.Random(seed)
    sessions = {}

    def add(count):
        for _ in range(count):
            word = f"{WORD}{chance.getrandbits(40):x}q"
            sessions[word] = talk(*(f"{word} menu " * chance.randint(1, 60) for _ in range(chance.randint(1, 6))))
            sessions[word].bash(f"echo {word}", word)
            sessions[word].save(home)
        archive.sync()

    add(40)
    generation = generations.current(archive.root)
    for _ in range(6):
        word = chance.choice([*sessions][-3:] + chance.sample(sorted(sessions), 3))
        archive.forget(sessions.pop(word).id, dry_run=False)
        assert holders(archive.root, word) == [] and archive.unindexed() == 0
        add(2)
    assert generations.current(archive.root) == generation and failures(archive) == []
    assert all(set(found(archive, word)) == {session.id} for word, session in sessions.items())
    scores = [hit.score for hit in archive.search("menu")]
    assert_same_as_rebuilt(archive)
    assert [hit.score for hit in archive.search("menu")] == scores


def test_no_start_of_a_word_stays_as_the_key_of_a_leaf_of_the_search_index(archive, home):
    """The words of the two sessions alternate, so many leaves start with one that goes and keep others."""
    gone = talk(" ".join(f"w{number:04}{WORD}{end}" for number in range(3000) for end in "abc"))
    kept = talk(" ".join(f"w{number:04}" for number in range(3000)))
    generation = save_all(archive, home, kept)
    archive.sync(gone.save(home))
    with generations.writing(generation, "search") as search:
        search.execute("INSERT INTO words (words) VALUES ('optimize')")
        assert any(WORD.encode() in term for (term,) in search.execute("SELECT term FROM words_idx").fetchall())
    archive.forget(gone.id, dry_run=False)
    assert holders(archive.root, WORD) == [] and found(archive, "w2999") == [kept.id]


def test_the_other_chats_of_an_export_stay_whole_while_it_is_read_again(archive, home, monkeypatch):
    uploads = {"metadata": {"attachments": [{"id": "file-Cat123xyz", "name": "cat.png"}]}}
    gone = chatgpt(("q", "root", "user", WORD))
    kept = chatgpt(("q", "root", "user", "keep me", uploads))
    archive.sync(put(home / "march.zip", zipped({"conversations.json": [gone, kept]})))
    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(cleanup, "erase_before_parsing", interrupt)
        archive.forget(gone["id"], dry_run=False)
    sync_until(archive, "parse")
    assert found(archive, WORD) == [] and found(archive, "keep") == [kept["id"]]
    assert b"keep me" in b"".join(archive.raw(kept["id"])) and len(archive.sql("FROM attachments")) == 1


def interrupt(*_):
    raise KeyboardInterrupt


def test_a_fork_is_never_missing_for_a_reader_as_its_parent_goes_from_a_copy(archive, home, monkeypatch):
    parent = talk("shared start")
    fork = parent.fork()
    fork.exchange("the fork goes on")
    save_all(archive, home, parent, fork)
    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(cleanup, "erase_before_parsing", interrupt)
        archive.forget(parent.id, dry_run=False)
    sync_until(archive, "parse")
    assert found(archive, "goes") == [fork.id]


def test_killed_between_the_two_databases_it_is_finished_by_the_next_pass(archive, home, monkeypatch):
    gone = talk(f"{WORD} menu")
    kept = talk("menu")
    save_all(archive, home, gone, kept)
    writing = generations.writing

    @contextmanager
    def interrupted_once_search_commits(generation, tier="index"):
        with writing(generation, tier) as db:
            yield db
        if tier == "search":
            interrupt()

    with monkeypatch.context() as killed, pytest.raises(KeyboardInterrupt):
        killed.setattr(generations, "writing", interrupted_once_search_commits)
        archive.forget(gone.id, dry_run=False)
    assert len(archive.sessions()) == 2 and found(archive, WORD) == []
    archive.sync()
    assert holders(archive.root, WORD) == [] and failures(archive) == []
    assert_same_as_rebuilt(archive)


def test_a_reader_that_comes_just_too_late_to_be_seen_leaves_the_rest_pending(archive, home, monkeypatch):
    gone = talk(WORD)
    generation = save_all(archive, home, gone, talk("menu"))
    monkeypatch.setattr(generations, "has_readers", lambda _: False)
    monkeypatch.setattr(wal, "_READER_GRACE_MS", 10)
    with generations.reading(generation) as reader:
        assert generations.scalar(reader, "SELECT count(*) FROM sessions") == 2
        archive.forget(gone.id, dry_run=False)
        assert generations.scalar(reader, "SELECT count(*) FROM sessions") == 2
    assert found(archive, WORD) == [] and states(archive)["forgotten"] == "warning"
    archive.sync()
    assert holders(archive.root, WORD) == [] and states(archive)["forgotten"] == "ok"


def test_its_secrets_go_and_the_others_need_no_new_scan(archive, home):
    gone = talk(f"DB_PASSWORD={WORD}9Xk2Lq7")
    kept = talk("DB_PASSWORD=wombat9Xk2Lq7pp")
    generation = save_all(archive, home, gone, kept)
    assert len(archive.secrets()) == 2
    archive.forget(gone.id, dry_run=False)
    assert holders(archive.root, WORD) == [] and b"wombat9Xk2Lq7pp" in (generation / "secrets.db").read_bytes()
    assert len(archive.secrets()) == 1
