import json
import sqlite3
from contextlib import closing

import pytest
from helpers import found, one, rows, thread

SESSION = "feed0000-0000-4000-8000-00000000c0b1"
TOTALS = "SELECT sum(input_tokens)::INT, sum(output_tokens)::INT FROM usage"


def time(day, second):
    return f"2026-03-{day:02}T09:00:{second:02}.000Z"


def start(release="1.0.66"):
    data = {"sessionId": SESSION, "copilotVersion": release, "startTime": time(1, 0), "selectedModel": "gpt-5"}
    return "session.start", data


def prompt(words, **more):
    return "user.message", {"content": words, **more}


def reply(output, **more):
    return "assistant.message", {"content": "Done", "model": "gpt-5", "outputTokens": output, **more}


def shutdown(fresh, output):
    return "session.shutdown", {"modelMetrics": {"gpt-5": {"usage": {"inputTokens": fresh, "outputTokens": output}}}}


RESUME = "session.resume", {}
LINK = "session.journal_link", {"sessionId": SESSION, "previousFile": "events.1.jsonl"}
COMPACTION = (
    "session.compaction_complete",
    {"summaryContent": "Quinces so far", "compactionTokensUsed": {"inputTokens": 70, "outputTokens": 7}},
)


def write(home, day, *events, name="events.jsonl"):
    folder = home / ".copilot/session-state" / SESSION
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / name, "a") as file:
        for second, (kind, data, *more) in enumerate(events):
            line = {"type": kind, "data": data, "id": f"{day}-{second}", "timestamp": time(day, second)}
            print(json.dumps(line | dict(*more)), file=file)
    return folder


def store(home, *requests):
    with closing(sqlite3.connect(home / ".copilot/session-store.db")) as db, db:
        db.execute("CREATE TABLE sessions (id, cwd, created_at)")
        db.execute("INSERT INTO sessions VALUES (?, '/work', ?)", (SESSION, time(1, 0)))
        db.execute(
            "CREATE TABLE assistant_usage_events"
            " (id INTEGER PRIMARY KEY, session_id, model, input_tokens, output_tokens, created_at)"
        )
        for day, fresh, output in requests:
            row = (SESSION, fresh, output, time(day, 1))
            db.execute("INSERT INTO assistant_usage_events VALUES (NULL, ?, 'gpt-5', ?, ?, ?)", row)


def by_day(archive):
    return rows(archive, "SELECT day(occurred_at), input_tokens, output_tokens FROM usage ORDER BY ALL")


@pytest.mark.parametrize("release", ["1.0.66", "1.0.102"])
@pytest.mark.parametrize("has_output", [True, False])
def test_the_stores_requests_replace_the_journals_totals(archive, home, release, has_output):
    write(home, 1, start(release), prompt("One"), reply(10 if has_output else None), COMPACTION)
    write(home, 2, prompt("Two"), reply(20 if has_output else None), shutdown(300, 30))
    archive.sync()
    assert found(archive, "quinces") == [SESSION]
    store(home, (1, 100, 10), (1, 70, 7), (2, 200, 20))
    archive.sync()
    assert by_day(archive) == [(1, 70, 7), (1, 100, 10), (2, 200, 20)]


@pytest.mark.parametrize("release", ["1.0.66", "1.0.102"])
def test_a_compaction_adds_to_the_totals_and_a_run_may_count_on(archive, home, release):
    first = start(release), reply(10), COMPACTION
    write(home, 1, *first, shutdown(100, 10), RESUME, reply(20), shutdown(300, 30))
    archive.sync()
    assert one(archive, TOTALS) == (370, 37)


def test_a_run_from_before_the_store_keeps_its_totals(archive, home):
    write(home, 1, start(), reply(10), shutdown(100, 10))
    write(home, 2, RESUME, reply(20), reply(30), shutdown(600, 60))
    store(home, (2, 200, 20), (2, 300, 30))
    archive.sync()
    assert by_day(archive) == [(1, 100, 10), (2, 200, 20), (2, 300, 30)]


def test_output_is_dated_by_request_without_a_store(archive, home):
    write(home, 1, start(), reply(10, apiCallId="a"), reply(10, apiCallId="a", chunkIndex=1))
    write(home, 2, reply(20), shutdown(300, 30))
    archive.sync()
    assert by_day(archive) == [(1, 300, 10), (2, 0, 20)]
    assert one(archive, "SELECT count(*) FROM usage WHERE is_lower_bound") == 0


def test_a_journal_that_is_rotated_after_it_was_archived_counts_once(archive, home):
    folder = write(home, 1, start("1.0.102"), prompt("One"), reply(10), shutdown(100, 10), RESUME, reply(5))
    archive.sync()
    (folder / "events.jsonl").rename(folder / "events.1.jsonl")
    again = (*prompt("One"), {"checkpoint": True, "id": "1-1", "timestamp": time(1, 1)})
    write(home, 2, (*RESUME, {"checkpoint": True}), prompt("Two"), reply(20), name="events.2.jsonl")
    write(home, 3, LINK, again, prompt("Three"), reply(30), shutdown(900, 65))
    archive.sync()
    assert one(archive, TOTALS) == (900, 65)
    assert [words for words in thread(archive, SESSION) if words != "Done"] == ["One", "Two", "Three"]


def test_only_what_the_person_typed_is_theirs_and_only_once(archive, home):
    error = {"code": "rejected", "message": "The user rejected this tool call. User feedback: Use the ladder"}
    write(
        home,
        1,
        start(),
        prompt("Pick them"),
        reply(1, toolRequests=[{"toolCallId": "c", "name": "bash", "arguments": {"command": "shake"}}]),
        ("permission.completed", {"toolCallId": "c", "result": {"feedback": "Use the ladder"}}),
        ("tool.execution_complete", {"toolCallId": "c", "success": False, "error": error}),
        prompt("Go on", isAutopilotContinuation=True),
        ("subagent.started", {"toolCallId": "t", "agentName": "explore"}, {"agentId": "helper"}),
        (*prompt("Find a ladder"), {"agentId": "helper"}),
    )
    archive.sync()
    typed = rows(archive, "SELECT text FROM messages WHERE author = 'human' ORDER BY occurred_at")
    assert typed == [("Pick them",), ("Use the ladder",)]
    assert archive.session("helper").parent_session_id == archive.session(SESSION).session_id
    assert found(archive, '"find a ladder"') == ["helper"]


def test_a_renamed_session_has_its_new_name_and_forget_reaches_its_plan(archive, home):
    folder = write(home, 1, start(), prompt("One"))
    (folder / "plan.md").write_text("# Medlars\n")
    for day, name in ((1, "zebra"), (2, "no")):
        (folder / "workspace.yaml").write_text(f"id: {SESSION}\nname: {name}\nupdated_at: {time(day, 0)}\n")
        archive.sync()
        assert archive.session(SESSION).title == name
    assert archive.search("medlars")
    archive.forget(SESSION, dry_run=False)
    archive.sync()
    assert not archive.search("medlars")
