import json

import pytest
import zstandard
from builders import Codex, jsonl, new_id, put
from helpers import found, one, rows, thread

TOKENS = "SELECT sum(input_tokens)::INT, sum(cache_read_tokens)::INT, sum(output_tokens)::INT FROM usage"


def test_repeated_counts_are_billed_once_and_repeated_words_are_kept(archive, home):
    s = Codex()
    s.records.append(s.exchange("Go on"))
    s.add("event_msg", type="token_count", info=None)
    s.exchange("Go on")
    s.save(home)
    archive.sync()
    assert one(archive, TOKENS) == (200, 1800, 40)
    assert thread(archive, s.id) == ["Go on", "Done.", "Go on", "Done."]


def test_a_usage_record_and_its_token_count_are_one_request(archive, home):
    s = Codex()
    s.ask("Go")
    s.add(
        "token_usage_record",
        response_id="resp_1",
        usage={"input_tokens": 1000, "cached_input_tokens": 900, "output_tokens": 20},
    )
    s.spend()
    s.exchange("Again")
    s.save(home)
    archive.sync()
    assert one(archive, TOKENS) == (200, 1800, 40)


@pytest.mark.parametrize("turn_ids", [True, False])
def test_forks_of_forks_are_matched_to_their_ancestors_in_any_order(archive, home, turn_ids):
    parent = Codex()
    parent.exchange("Common start")
    fork = parent.fork()
    fork.exchange("Fork goes on")
    grandchild = fork.fork()
    grandchild.exchange("And on")
    parent.exchange("Parent goes on")
    for s in (grandchild, fork, parent):
        for record in () if turn_ids else s.records:
            record["payload"].pop("turn_id", None)
        s.save(home)
        archive.sync()
    assert one(archive, TOKENS) == (400, 3600, 80)
    assert thread(archive, grandchild.id)[::2] == ["Common start", "Fork goes on", "And on"]
    assert found(archive, "common") == [parent.id] and found(archive, "fork") == [fork.id]
    assert one(archive, "SELECT hour(occurred_at) FROM messages WHERE text = 'Common start'") == 9


def test_a_fork_that_asks_the_same_again_is_a_second_request(archive, home):
    parent = Codex()
    parent.exchange("Start")
    fork = parent.fork()
    for s in (parent, fork):
        s.exchange("Try")
        s.save(home)
    archive.sync()
    assert one(archive, TOKENS) == (300, 2700, 60) and len(found(archive, "try")) == 2


def test_a_spawned_thread_is_a_subagent_whose_prompts_are_injected(archive, home):
    parent = Codex()
    child = Codex(source={"subagent": {"thread_spawn": {"parent_thread_id": parent.id}}}, session_id=parent.id)
    parent.exchange("Delegate"), child.exchange("Survey the code")
    parent.save(home), child.save(home)
    archive.sync()
    info = archive.session(child.id)
    assert (info.relation, info.prompt_count, info.title) == ("subagent", 0, "Survey the code")
    assert info.parent_session_id == archive.session(parent.id).session_id


def test_an_archived_and_compressed_thread_is_the_same_session(archive, home):
    s = Codex()
    s.exchange("First")
    path = s.save(home)
    archive.sync()
    path.unlink()
    s.exchange("Second")
    put(home / ".codex/archived_sessions" / f"{path.name}.zst", zstandard.compress(s.data))
    assert archive.sync().updated == 1
    assert one(archive, TOKENS) == (200, 1800, 40) and b"".join(archive.raw(s.id)) == s.data


def test_outcomes_come_from_the_harness_and_never_from_the_output(archive, home):
    s = Codex()
    s.say("developer", "Sandbox rules.")
    s.say("user", "<environment_context>x</environment_context>")
    s.say("user", "<invented_later>x</invented_later>")
    s.ask("# Context from my IDE setup:\n\n## Open tabs: a.py\n\n## My request for Codex:\nRun the build")
    s.run("a", json.dumps({"output": "no", "metadata": {"exit_code": 2}}))
    s.run("b", "Exit code: 0\nWall time: 1 seconds\nOutput:\nProcess exited with code 9")
    s.run("c", "Chunk ID: 1a\nWall time: 9.0 seconds\nProcess running with session ID 7\nOutput:\nExit code: 1")
    s.run("d", "failed in sandbox: denied")
    s.add("response_item", type="custom_tool_call", name="exec", call_id="c5", input="run('e')")
    s.add("event_msg", type="item_completed", item={"type": "CommandExecution", "id": "other", "exit_code": 3})
    s.add("response_item", type="custom_tool_call_output", call_id="c5", output=[{"type": "input_text", "text": "x"}])
    s.save(home)
    archive.sync()
    outcomes = rows(archive, "SELECT is_error, exit_code FROM tool_calls ORDER BY occurred_at")
    assert outcomes == [(True, 2), (False, 0), (None, None), (True, None), (None, None), (True, 3)]
    assert thread(archive, s.id) == ["Run the build"]


@pytest.mark.parametrize(
    "prompt", ["# AGENTS.md is out of date", "<div>Why is this red?</div>", "<image> tags are gone"]
)
def test_a_prompt_that_resembles_harness_text_is_still_the_humans(archive, home, prompt):
    s = Codex()
    s.ask(prompt)
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == [prompt]


def test_a_rollback_leaves_a_side_branch(archive, home):
    s = Codex()
    s.exchange("Keep"), s.exchange("Drop", "Dropped.")
    s.add("event_msg", type="thread_rolled_back", num_turns=1)
    s.exchange("Instead")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Keep", "Done.", "Instead", "Done."]
    assert one(archive, TOKENS)[2] == 60 and found(archive, "dropped") == [s.id]


def paginated(s, *prompts, first_ordinal=0):
    for prompt in prompts:
        s.add("event_msg", type="task_started", turn_id=new_id())
        s.exchange(prompt)
        s.add("event_msg", type="task_complete")
    for ordinal, record in enumerate(s.records, first_ordinal):
        record["ordinal"] = ordinal
    return s


def test_history_kept_in_another_file_is_composed_on_reading(archive, home):
    parent = paginated(Codex(), "One", "Two")
    base = {"thread_id": parent.id, "end_ordinal_exclusive": 8}
    fork = paginated(Codex(forked_from_id=parent.id, history_base=base), "Forked", first_ordinal=8)
    revert = Codex(history_base=base, start=parent.clock)
    revert.records[0]["payload"]["id"] = parent.id
    paginated(revert, "Reverted", first_ordinal=8)
    path = parent.save(home)
    fork.save(home), put(path.with_stem(f"{path.stem}_{revert.id}"), revert.data)
    archive.sync()
    assert thread(archive, fork.id)[::2] == ["One", "Forked"]
    assert thread(archive, parent.id)[::2] == ["One", "Reverted"]


def test_the_first_generation_has_no_envelope(archive, home):
    session = new_id()
    put(
        home / f".codex/sessions/rollout-2025-08-01T09-00-00-{session}.jsonl",
        jsonl(
            {"id": session, "timestamp": "2025-08-01T09:00:00.000Z", "instructions": None},
            {"record_type": "state"},
            {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Old prompt"}]},
            {
                "type": "function_call",
                "name": "shell",
                "call_id": "c1",
                "arguments": '{"command":["bash","-lc","ls -l"]}',
            },
        ),
    )
    assert archive.sync().problems == 0
    assert one(archive, "SELECT command, occurred_at FROM tool_calls") == ("ls -l", None)
    assert one(archive, "SELECT title, year(started_at) FROM sessions") == ("Old prompt", 2025)
