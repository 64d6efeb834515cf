"""Codex's threads: who spoke, what is counted once, and what lies beside the rollouts."""

import copy
import json
from datetime import timedelta

import pytest
from builders import Codex, jsonl, new_id, put
from care.looking import holders
from helpers import found, one, rows, thread

from threadkeep.archive.ids import identity, public
from threadkeep.archive.sources.codex import parser as codex
from threadkeep.archive.sources.common import fingerprint
from threadkeep.archive.sources.contract import Record
from threadkeep.schemas import records as r

PROMPTS = "SELECT text FROM messages WHERE author = 'human' ORDER BY occurred_at"
REQUESTS = "SELECT count(*) FROM usage"


def id_at(millisecond):
    """A version 7 UUID, which tells when it was made."""
    return f"01990000-{millisecond:04x}-7{new_id()[15:]}"


def made_at(s, millisecond):
    s.id = s.records[0]["payload"]["id"] = id_at(millisecond)
    return s


def turn(s, turn_id, prompt):
    s.add("event_msg", type="task_started", turn_id=turn_id)
    s.say("user", prompt)
    s.say("assistant", "Done.")


def parsed(s, home):
    state = codex.State()
    return [codex.parse(Record(json.dumps(record).encode(), 0, s.path(home)), state) for record in s.records]


def test_requests_carry_their_cache_writes_tier_and_provider(home):
    s = Codex(model_provider="ollama", cli_version="0.150.0")
    s.exchange("One")["payload"]["info"]["last_token_usage"]["cache_write_input_tokens"] = 60
    s.add("event_msg", type="thread_settings_applied", thread_settings={"service_tier": "priority"})
    s.exchange("Two")
    s.add("event_msg", type="thread_settings_applied", thread_settings={"model_provider_id": "openai"})
    s.exchange("Three")
    items = [item for record in parsed(s, home) for item in record]
    assert [(u.input, u.cache_write, u.tier, u.provider) for u in items if type(u) is r.Usage] == [
        (40, 60, None, "ollama"),
        (100, 0, "priority", "ollama"),
        (100, 0, None, "openai"),
    ]
    assert items[0].tool_version == "0.150.0"


def test_every_record_gives_a_row_or_a_listed_reason_or_is_unknown(home):
    s = Codex()
    s.records.append(s.exchange("Go"))
    s.records.append(s.records[0])
    s.add("world_state", full=True)
    s.add("response_item", type="reasoning", summary=[], encrypted_content="x")
    s.add("event_msg", type="item_completed", item={"type": "WebSearch", "id": "ws_1"})
    s.add("event_msg", type="item_completed", item={"type": "Hologram", "id": "h"})
    s.add("event_msg", type="hologram_end", text="New words")
    records = parsed(s, home)
    assert all(records)
    items = [item for record in records for item in record]
    assert {item.kind for item in items if type(item) is r.PassedOver} <= codex.PASSED_OVER.keys()
    unknown = [item.kind for item in items if type(item) is r.Event and item.unknown]
    assert unknown == ["item_completed/Hologram", "hologram_end"]


def test_a_file_of_events_alone_gives_the_conversation(archive, home):
    s = Codex()
    for _ in range(2):
        s.add("event_msg", type="user_message", message="Go on")
        s.add("event_msg", type="agent_reasoning", text="Consider the medlar.")
        s.add("event_msg", type="exec_command_end", call_id=new_id(), command=["sh", "-c", "ls"], exit_code=0)
        s.add("event_msg", type="item_completed", item={"type": "AgentMessage", "content": [{"text": "Done."}]})
    s.save(home)
    archive.sync()
    s.exchange("Resumed")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Go on", "Done.", "Go on", "Done.", "Resumed", "Done."]
    assert rows(archive, "SELECT command FROM tool_calls") == [("ls",), ("ls",)]
    assert set(found(archive, "medlar")) == {s.id}


@pytest.mark.parametrize("more", [[], [{"image_url": "data:image/png;base64,AAAA"}]])
def test_an_event_that_comes_before_its_item_is_not_a_second_message(archive, home, more):
    s = Codex()
    s.add("event_msg", type="user_message", message="Look")
    s.say("user", "Look")["payload"]["content"] += more
    s.add("event_msg", type="agent_message", message="Seen.")
    s.say("assistant", "Seen.")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Look", "Seen."]
    assert one(archive, "SELECT count(*) FROM messages") == 2


def test_a_migrated_rollout_is_the_same_history(archive, home):
    s = Codex()
    for prompt in ("One", "Two"):
        s.say("user", prompt)
        s.add("event_msg", type="user_message", message=prompt)
        s.say("assistant", "Done.")
        s.spend()
    s.save(home)
    archive.sync()
    for ordinal, record in enumerate(s.records):
        record["ordinal"] = ordinal
        if record["payload"].get("type") == "user_message":
            record["payload"] = {"type": "task_started", "turn_id": f"rollout-{ordinal}"}
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["One", "Done.", "Two", "Done."]
    assert one(archive, "SELECT count(*) FROM messages") == 4
    assert one(archive, REQUESTS) == 2
    former = {item.former for record in parsed(s, home) for item in record if type(item) is r.FormerKey}
    assert f"{r.scoped(s.id, 'rollout-2')}/{fingerprint('assistant', 'Done.')}/1" in former


def test_a_replay_under_new_turn_ids_is_counted_once(archive, home):
    parent = made_at(Codex(), 1)
    turn(parent, id_at(2), "Start")
    parent.spend()
    fork = made_at(parent.fork(), 10)
    fork.records = copy.deepcopy(fork.records)
    fork.records[2]["payload"]["turn_id"] = id_at(11)
    turn(fork, id_at(12), "Go on")
    fork.spend()
    parent.save(home)
    fork.save(home)
    archive.sync()
    assert rows(archive, PROMPTS) == [("Start",), ("Go on",)]
    assert one(archive, REQUESTS) == 2


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_replay_under_ids_that_tell_nothing_is_known_by_its_content(archive, home, order):
    parent = Codex()
    parent.exchange("Start")
    fork = parent.fork()
    fork.records = copy.deepcopy(fork.records)
    fork.records[2]["payload"]["turn_id"] = new_id()
    fork.clock += timedelta(minutes=1)
    fork.exchange("Start")  # Typed again, and so a prompt of its own.
    for place in order:
        (parent, fork)[place].save(home)
        archive.sync()
    assert rows(archive, PROMPTS) == [("Start",)] * 2
    assert one(archive, REQUESTS) == 2


def test_a_fork_that_starts_inside_a_turn_takes_its_id_from_the_items(archive, home):
    parent = Codex()
    turn_id = new_id()
    turn(parent, turn_id, "Start")
    for record in parent.records[2:]:
        record["payload"]["internal_chat_message_metadata_passthrough"] = {"turn_id": turn_id}
    parent.spend()
    fork = parent.fork()
    del fork.records[1:3]
    parent.save(home)
    fork.save(home)
    archive.sync()
    assert rows(archive, PROMPTS) == [("Start",)]
    assert one(archive, REQUESTS) == 1


def test_a_subagents_replay_without_the_usage_records_is_not_billed(archive, home):
    parent = made_at(Codex(), 1)
    turn(parent, id_at(2), "Start")
    parent.add("token_usage_record", response_id="resp_1", usage={"input_tokens": 1000, "output_tokens": 20})
    parent.spend()
    child = made_at(parent.fork(parent_thread_id=parent.id), 10)
    child.records = [record for record in child.records if record["type"] != "token_usage_record"]
    turn(child, id_at(10), "Count")
    child.spend()
    parent.save(home)
    child.save(home)
    archive.sync()
    assert one(archive, "SELECT count(*), count(DISTINCT session_id) FROM usage") == (2, 2)


def test_imports_are_kept_but_are_nobodys_prompts_and_no_forks_of_each_other(archive, home):
    threads = [Codex(), Codex()]
    for s in threads:
        turn(s, "external-import-turn-1", "Graft the quince")
        s.exchange("Typed in Codex")
        s.save(home)
    archive.sync()
    assert rows(archive, PROMPTS) == [("Typed in Codex",)] * 2
    assert sorted(found(archive, "quince")) == sorted(s.id for s in threads)
    assert one(archive, "SELECT count(parent_session_id) FROM sessions") == 0


def test_a_citation_of_an_imported_message_from_before_its_key_changed_resolves(archive, home):
    s = Codex()
    turn(s, "external-import-turn-1", "Graft")
    s.save(home)
    archive.sync()
    message = one(archive, "SELECT message_id FROM messages WHERE text = 'Graft'")
    former = public(identity("codex", "message", f"external-import-turn-1/{fingerprint('user', 'Graft')}/1"))
    assert former != message
    assert archive.resolve_citation(archive.cite(message).citation.replace(message, former)).text == "Graft"


def test_what_a_scheduler_or_another_agent_wrote_is_not_the_humans(archive, home):
    s = Codex()
    s.ask("<heartbeat>\n  <automation_id>a</automation_id>\n</heartbeat>")
    s.ask("Automation: Nightly check\nAutomation ID: nightly\n\nLook for frost.")
    s.ask("<subagent_notification>done</subagent_notification>")
    s.say("user", "Warning: The maximum number of unified exec processes you can keep open is 60")
    s.add("inter_agent_communication", author="/root/a", recipient="/root", content="Nine damsons.")
    s.ask("Automation: should we have it?")
    s.add("realtime_item", type="transcript_segment", id="1", role="user", text="Said aloud")
    s.add("response_item", type="function_call", name="request_user_input", call_id="q", arguments="{}")
    reply = {"answers": {"tree": {"answers": ["Other", "user_note: Typed reply"]}}}
    s.add("response_item", type="function_call_output", call_id="q", output=json.dumps(reply))
    s.say("user", "<my_words>Tagged</my_words>")
    typed = {"type": "UserMessage", "content": [{"type": "text", "text": "<my_words>Tagged</my_words>"}]}
    s.add("event_msg", type="item_completed", item=typed)
    s.save(home)
    archive.sync()
    prompts = ["Automation: should we have it?", "Said aloud", "Typed reply", "<my_words>Tagged</my_words>"]
    assert thread(archive, s.id) == prompts
    assert found(archive, "damsons") == [s.id]


def test_an_approved_plan_opens_and_names_its_session(archive, home):
    s = Codex()
    s.ask("A previous agent produced the plan below to do the task. Implement it.\n\n# Net the cherries\n\n- Buy nets")
    s.save(home)
    archive.sync()
    assert one(archive, "SELECT title, prompt_count FROM sessions") == ("Net the cherries", 1)


def test_the_working_folder_comes_from_the_context_where_the_header_has_none(archive, home):
    s = Codex()
    del s.records[0]["payload"]["cwd"]
    s.say("user", "<environment_context>\n  <cwd>/srv/r&amp;d</cwd>\n</environment_context>")
    s.save(home)
    archive.sync()
    assert one(archive, "SELECT cwd FROM sessions") == "/srv/r&d"


def test_the_last_name_in_the_index_is_the_title(archive, home):
    s = Codex()
    s.exchange("Start")
    s.save(home)
    names = [{"id": s.id, "thread_name": "Zebra"}, {"id": new_id(), "thread_name": "No rollout"}]
    for name in ("Yew", "Ash"):
        names.append({"id": s.id, "thread_name": name})
        put(home / ".codex/session_index.jsonl", jsonl(*names))
        archive.sync()
        assert rows(archive, "SELECT title FROM sessions") == [(name,)]
    assert b"".join(archive.raw(s.id)) == s.data


def test_memories_are_searched_and_login_data_is_not_read(archive, home):
    put(home / ".codex/memories/memory_summary.md", b"Prefers greengages.")
    put(home / ".codex/memories/rollout_summaries/one.md", b"Pruned the bullace.")
    put(home / ".codex/auth.json", b'{"id": "a", "timestamp": "b", "instructions": "c"}')
    archive.sync()
    assert len(archive.search("greengages")) == len(archive.search("bullace")) == 1
    assert not any("auth" in file.path for file in archive.explain())


def test_forgetting_a_thread_reaches_its_name_its_typed_prompts_and_its_summary(archive, home):
    gone = Codex()
    kept = Codex()
    for s, word in ((gone, "zyxloquat"), (kept, "persimmon")):
        s.exchange(f"Plant the {word}")
        s.save(home)
        put(home / f".codex/memories/rollout_summaries/{s.id}.md", f"thread_id: {s.id}\n\nA {word}.".encode())
    put(home / ".codex/memories/memory_summary.md", b"Likes trees.")
    words = {gone.id: "zyxloquat", kept.id: "persimmon"}
    put(home / ".codex/session_index.jsonl", jsonl(*({"id": key, "thread_name": words[key]} for key in words)))
    put(home / ".codex/history.jsonl", jsonl(*({"session_id": key, "ts": 9, "text": words[key]} for key in words)))
    archive.sync()
    archive.forget(gone.id, dry_run=False)
    archive.sync()
    assert holders(archive.root, "zyxloquat") == []
    assert archive.session(kept.id).title == "persimmon"


def test_a_fork_keeps_its_history_when_its_parent_is_forgotten(archive, home):
    parent = made_at(Codex(), 1)
    turn(parent, id_at(2), "Start")
    fork = made_at(parent.fork(), 10)
    turn(fork, id_at(11), "Go on")
    turn(parent, id_at(12), "About zyxloquat")
    parent.save(home)
    fork.save(home)
    archive.sync()
    archive.forget(parent.id, dry_run=False)
    archive.rebuild()
    assert thread(archive, fork.id)[::2] == ["Start", "Go on"]
    assert holders(archive.root, "zyxloquat") == []
