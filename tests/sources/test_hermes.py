import json
import sqlite3
from contextlib import closing

import pytest
from helpers import one, rows, thread

START = 1772355600
DAY = 86400


def database(folder, *sessions):
    """Each session is its row's values, with its `messages` as (role, content)."""
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "state.db")) as db, db:
        db.execute("CREATE TABLE sessions (id, source, model, started_at, input_tokens, parent_session_id, end_reason)")
        db.execute("CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content, timestamp)")
        for number, session in enumerate(sessions):
            at = START + 100 * number
            row = {"source": "cli", "tokens": 0, "parent": None, "end": None, "at": at} | session
            db.execute("INSERT INTO sessions VALUES (:id, :source, 'gpt-5', :at, :tokens, :parent, :end)", row)
            for second, said in enumerate(session.get("messages", ())):
                db.execute("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?)", (row["id"], *said, at + second))


def exchanges(*prompts):
    return [said for words in prompts for said in (("user", words), ("assistant", f"Did {words}"))]


def typed(archive):
    return [text for (text,) in rows(archive, "SELECT text FROM messages WHERE author = 'human' ORDER BY occurred_at")]


@pytest.mark.parametrize("shared", ["api-00aa", "main"])
def test_profiles_that_share_an_id_have_a_session_each(archive, home, shared):
    for profile, tokens in (("pears", 10), ("plums", 7)):
        session = {"id": shared, "source": "api_server", "tokens": tokens, "messages": exchanges("Hello", profile)}
        database(home / ".hermes/profiles" / profile, session)
    archive.sync()
    assert rows(archive, "SELECT native_id, prompt_count FROM sessions") == [(shared, 2), (shared, 2)]
    assert one(archive, "SELECT sum(input_tokens)::INT FROM usage") == 17
    archive.forget(one(archive, "SELECT session_id FROM messages WHERE text = 'pears'"), dry_run=False)
    archive.rebuild()
    assert typed(archive) == ["Hello", "plums"]
    assert one(archive, "SELECT sum(input_tokens)::INT FROM usage") == 7


def test_the_turns_that_a_compaction_carries_into_a_new_session_count_once(archive, home):
    carried = [*exchanges("one"), ("assistant", "[CONTEXT COMPACTION] two was done"), *exchanges("three")]
    database(
        home / ".hermes",
        {"id": "first", "end": "compression", "messages": exchanges("one", "two", "three")},
        {"id": "second", "parent": "first", "messages": [*carried, *exchanges("two")]},
    )
    archive.sync()
    assert typed(archive) == ["one", "two", "three", "two"]
    assert thread(archive, "second")[-4:] == ["three", "Did three", "two", "Did two"]


def test_only_what_the_person_typed_is_theirs(archive, home):
    steer = "\n\n[OUT-OF-BAND USER MESSAGE — from the user]\nMind the wasps\n[/OUT-OF-BAND USER MESSAGE]"
    skill = (
        '[IMPORTANT: The user has invoked the "prune" skill.]\n\nCut in winter.\n\n'
        "The user has provided the following instruction alongside the skill invocation: the pears"
    )
    messages = [
        ("user", "[Note: model was just switched from a to b.]\n\nPick them"),
        ("tool", json.dumps({"error": 'BLOCKED: denied by user. Reason given by the user: "Too high". Stop.'})),
        ("tool", json.dumps({"output": "ok"}) + steer),
        ("user", "[IMPORTANT: Background process p1 completed]"),
        ("user", skill),
    ]
    database(
        home / ".hermes",
        {"id": "chat", "messages": messages},
        {"id": "cron_1", "source": "cron", "messages": exchanges("Water them")},
    )
    archive.sync()
    assert typed(archive) == ["Pick them", "Too high", "Mind the wasps", "/prune the pears"]


@pytest.mark.parametrize(
    ("days", "is_whole", "expected"),
    [([0, 1, 1], True, [(1, 10), (2, 20)]), ([0, 1], True, [(1, 20), (2, 10)]), ([2], False, [(1, 20), (3, 10)])],
)
def test_a_trace_dates_the_databases_total_and_a_partial_one_takes_nothing_from_it(
    archive, tmp_path, days, is_whole, expected
):
    database(tmp_path / "in", {"id": "chat", "tokens": 30})
    lines = [{"kind": "mark", "name": "turn", "data": {"user_message": "Go", "is_first_turn": is_whole}}]
    for day in days:
        timestamp = (START + day * DAY) * 1_000_000
        lines.append(
            {"kind": "scope", "category": "llm", "timestamp": timestamp, "data": {"usage": {"input_tokens": 10}}}
        )
    shared = {"atof_version": "0.1", "uuid": "u", "metadata": {"session_id": "chat", "model": "gpt-5"}}
    (tmp_path / "in/trace.jsonl").write_text("".join(json.dumps(shared | line) + "\n" for line in lines))
    archive.sync(tmp_path / "in")
    assert rows(archive, "SELECT day(occurred_at), sum(input_tokens) FROM usage GROUP BY 1 ORDER BY 1") == expected


def test_the_usual_folder_on_windows_is_read(archive, home, monkeypatch):
    monkeypatch.setenv("LOCALAPPDATA", str(home / "Local"))
    database(home / "Local/hermes", {"id": "chat", "messages": exchanges("one")})
    archive.sync()
    assert typed(archive) == ["one"]
