"""A long session is settled from where it was left. That must give the rows of a rebuild, whatever is appended."""

import copy
import json
import random
from datetime import timedelta

import pytest
from builders import Claude, Codex, append, jsonl, new_id, put
from helpers import assert_same_as_rebuilt, one

from threadkeep.archive import sources
from threadkeep.archive.lineage import resuming
from threadkeep.archive.sources.contract import Source
from threadkeep.archive.sources.totals import running_totals
from threadkeep.schemas import records as r


@pytest.fixture
def settled_whole(monkeypatch):
    """The sessions that were gone through from their start."""
    sessions = []
    save = resuming.save

    def noting(db, session, findings):
        sessions.append(session)
        save(db, session, findings)

    monkeypatch.setattr(resuming, "LONG_SESSION", 4)
    monkeypatch.setattr(resuming, "save", noting)
    return sessions


def type_prompt(chat, home, words):
    chat.user(words)
    line = {"display": words, "sessionId": chat.id, "project": chat.cwd, "timestamp": chat.clock.timestamp() * 1000}
    (home / ".claude").mkdir(exist_ok=True)
    append(home / ".claude/history.jsonl", jsonl(line))


def plain_steps(chat, home):
    edit = {"file_path": f"{chat.cwd}/{len(chat.records) % 3}.py", "old_string": "a", "new_string": "b"}
    return [
        lambda: type_prompt(chat, home, f"Fix issue #{len(chat.records) + 1}"),
        lambda: chat.assistant("It is in commit abc1234."),
        lambda: chat.bash("git commit -m x", f"[main {len(chat.records):07x}] x"),
        lambda: chat.result(chat.call("Edit", edit), "done", failed=len(chat.records) % 2 == 0),
        lambda: chat.line("progress", data={"type": "hook_progress"}),
    ]


def odd_steps(chat, home, chance):
    def go_on_from(entry):
        chat.last = entry

    ids = [record["uuid"] for record in chat.records if "uuid" in record]
    return [
        lambda: go_on_from(chance.choice(ids)),
        lambda: go_on_from(chance.choice([None, new_id()])),
        lambda: chat.user("/clear"),
        lambda: chat.records.append(chance.choice(chat.records)),
        lambda: chat.records.append({"type": "custom-title", "customTitle": f"T{len(ids)}", "sessionId": chat.id}),
        lambda: chat.records.append({"type": "summary", "summary": f"S{len(ids)}", "leafUuid": chance.choice(ids)}),
        lambda: chat.user("late", timestamp=chat.records[0]["timestamp"]),
    ]


def pages(archive, chats):
    return [(archive.transcript(chat.id, branches=True), archive.page(chat.id)) for chat in chats]


def test_a_plain_append_does_not_go_through_the_session(archive, home, settled_whole):
    chat = Claude()
    for step in plain_steps(chat, home):
        step()
    chat.save(home)
    assert archive.sync().failed == []
    for step in plain_steps(chat, home):
        step()
        chat.save(home)
        assert archive.sync().failed == []
    assert len(settled_whole) == 1
    assert_same_as_rebuilt(archive)


@pytest.mark.parametrize("seed", range(2))
def test_any_appends_give_the_rows_of_a_rebuild(archive, home, settled_whole, monkeypatch, seed):
    chance = random.Random(seed)
    chats = [Claude() for _ in range(8)]
    for chat in chats:
        chat.exchange(chance.choice(["hi", "Plan the menu"]))
    for turn in range(10):
        if turn == 4:
            chats += [chat.fork() for chat in chats[:3]]
        for chat in chats:
            for _ in range(chance.randrange(3)):
                steps = odd_steps(chat, home, chance) if chance.random() < 0.15 else plain_steps(chat, home)
                chance.choice(steps)()
            chat.save(home)
        assert archive.sync().failed == []
    resumed = pages(archive, chats)
    monkeypatch.setattr(resuming, "LONG_SESSION", 1 << 30)
    assert_same_as_rebuilt(archive)
    assert pages(archive, chats) == resumed


def fork_with_new_ids(parent):
    fork = parent.fork()
    fork.records = copy.deepcopy(fork.records)
    for record in fork.records:
        if "turn_id" in record["payload"]:
            record["payload"]["turn_id"] = new_id()
    fork.clock += timedelta(minutes=1)
    fork.exchange("Its own")
    return fork


@pytest.mark.parametrize("late", ["parent", "fork"])
def test_history_under_new_ids_counts_once_whichever_file_is_finished_last(archive, home, settled_whole, late):
    parent = Codex()
    for prompt in ("One", "Two", "Three", "Four"):
        parent.exchange(prompt)
    fork = fork_with_new_ids(parent)
    parent.save(home)
    fork.save(home)
    unfinished = parent if late == "parent" else fork
    put(unfinished.path(home), jsonl(*unfinished.records[:17]))
    archive.sync()
    unfinished.save(home)
    archive.sync()
    assert one(archive, "SELECT count(*) FROM messages WHERE author = 'human'") == 5
    assert_same_as_rebuilt(archive)


def parse_tally(record, state):
    """A made-up agent that writes a request on a line of its own, and running totals that a copy takes along."""
    line = json.loads(record.data)
    session = record.path.stem
    if "said" in line:
        yield r.Message(session, str(line["said"]), "assistant", "assistant", [r.Text("words")], line["said"])
    elif "billed" in line:
        yield r.Usage(session, str(line["billed"]), str(line["billed"]), "model", line["billed"], input=10)
    else:
        yield from running_totals([r.Usage(session, f"{session} total", None, "model", 1, input=line["total"])])


@pytest.mark.parametrize("gains", ["parent", "copy"])
def test_a_late_request_for_a_shared_message_counts_once(archive, tmp_path, settled_whole, monkeypatch, gains):
    tally = Source("tally", "tally", 1, lambda head: head.has("said"), parse_tally)
    monkeypatch.setattr(sources, "registry", lambda: {tally.name: tally})
    shared = [{"said": number} for number in range(1, 6)]
    put(tmp_path / "tally/parent.jsonl", jsonl(*shared))
    put(tmp_path / "tally/copy.jsonl", jsonl(*shared, {"said": 6}, {"total": 25}))
    archive.sync(tmp_path / "tally")
    append(tmp_path / f"tally/{gains}.jsonl", jsonl({"billed": 5}))
    archive.sync(tmp_path / "tally")
    assert one(archive, "SELECT sum(input_tokens)::INT FROM usage") == 25
    assert_same_as_rebuilt(archive)
