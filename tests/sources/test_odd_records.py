"""Records with a field missing, null or of another type, and the rarer things that each tool writes."""

import json

import pytest
from builders import Claude, Codex, chatgpt, claude_ai, jsonl, new_id, put, text
from helpers import one, rows, thread

PROMPTS = "SELECT text FROM messages WHERE author = 'human' ORDER BY text"
TOKENS = "SELECT sum(input_tokens)::INT, sum(output_tokens)::INT FROM usage"
HELLO = (("q", "root", "user", "Hello"), ("a", "q", "assistant", "Hi."))


def export(archive, home, *chats):
    return archive.sync(put(home / "conversations.json", json.dumps(chats).encode()))


def gemini(archive, home, *lines):
    archive.sync(put(home / "session.jsonl", jsonl({"sessionId": "s1", "projectHash": "ab"}, *lines)))


def test_a_misshapen_field_costs_only_itself(archive, home):
    claude = Claude()
    codex = Codex()
    claude.exchange("One", "Kept")["message"]["usage"] = "none"
    claude.assistant(text("Also kept") | {"id": None, "name": None}, usage={"input_tokens": "10"})
    codex.ask("Two")
    codex.say("assistant", "Kept")["payload"]["model"] = {"name": "x"}
    claude.save(home)
    codex.save(home)
    assert archive.sync().problems == 2
    assert (thread(archive, claude.id), thread(archive, codex.id)) == (["One", "Kept", "Also kept"], ["Two", "Kept"])
    assert one(archive, TOKENS) == (10, 5)


@pytest.mark.parametrize("count", ["12", "12.0", " 12", 12.0])
def test_counts_saved_as_text_or_floats_still_count(archive, home, count):
    gemini(archive, home, {"id": "1", "type": "gemini", "content": "Hi", "tokens": {"input": count, "output": 1}})
    assert one(archive, TOKENS) == (12, 1)


def test_a_subagent_is_known_by_its_folder_alone(archive, home):
    parent = Claude()
    parent.exchange("Ask")
    child = parent.subagent("a1")
    child.exchange("Survey")
    for record in child.records:
        del record["isSidechain"], record["agentId"], record["sessionId"]
    parent.save(home)
    child.save(home)
    archive.sync()
    assert one(archive, "SELECT count(*), count(DISTINCT logical_session_id) FROM sessions") == (2, 1)
    assert rows(archive, PROMPTS) == [("Ask",)]


def test_lines_with_no_parent_links_are_one_thread(archive, home):
    chat = Claude()
    chat.exchange("One", parentUuid=None)
    chat.exchange("Two", parentUuid=None)
    chat.save(home)
    archive.sync()
    assert thread(archive, chat.id) == ["One", "Done.", "Two", "Done."]


def test_neither_indented_harness_text_nor_a_queue_entry_adds_a_prompt(archive, home):
    chat = Claude()
    chat.user("\n[Request interrupted by user]")
    chat.user("\n<task-notification>x</task-notification> Read it.")
    chat.records += [{"type": "queue-operation", "operation": step, "content": "Go"} for step in ("enqueue", "remove")]
    chat.exchange("Go")
    chat.save(home)
    archive.sync()
    assert rows(archive, PROMPTS) == [("Go",)]


def test_a_codex_prompt_that_looks_like_the_harness_is_known_by_its_echo(archive, home):
    chat = Codex()
    chat.say("user", "# AGENTS.md for the shop")
    chat.say("user", "<new_notice>Hi</new_notice>")
    chat.exchange("<my_task>Go</my_task>")
    chat.exchange("# AGENTS.md is stale")
    chat.save(home)
    archive.sync()
    assert thread(archive, chat.id) == ["<my_task>Go</my_task>", "Done.", "# AGENTS.md is stale", "Done."]


def test_a_codex_fork_is_cut_at_its_turn_without_task_events(archive, home):
    parent = Codex()
    parent.exchange("One")
    base = {"thread_id": parent.id, "end_ordinal_exclusive": len(parent.records)}
    parent.exchange("Two")
    parent.records = [record | {"ordinal": number} for number, record in enumerate(parent.records)]
    fork = Codex(start=parent.clock, forked_from_id=parent.id, history_base=base)
    fork.exchange("Forked")
    parent.save(home)
    fork.save(home)
    archive.sync()
    assert thread(archive, fork.id)[::2] == ["One", "Forked"]


def test_a_gemini_message_is_replaced_even_by_a_shorter_one(archive, home):
    gemini(archive, home, *({"id": "1", "type": "gemini", "content": words} for words in ("A long draft", "Short")))
    assert thread(archive, "s1") == ["Short"]


def test_misshapen_chatgpt_content_and_stray_values_cost_only_themselves(archive, home):
    bad = ("b", "a", "assistant", {"content_type": "thoughts", "thoughts": 7})
    chat = chatgpt(*HELLO, bad, ("c", "b", "assistant", '\ue200entity\ue202["city","Caf\\u00e9"]\ue201'))
    assert export(archive, home, 7, {"id": chat["id"], "mapping": chat["mapping"]}).problems == 2
    assert thread(archive, chat["id"]) == ["Hello", "Hi.", "Café"]


def test_a_claude_ai_first_message_may_have_a_null_parent(archive, home):
    steps = [("1", None, "human"), ("2", "1", "assistant"), ("3", None, "human"), ("4", "3", "assistant")]
    chat = claude_ai(*({"uuid": n, "parent_message_uuid": up, "sender": who, "text": n} for n, up, who in steps))
    export(archive, home, chat)
    assert thread(archive, chat["uuid"]) == ["3", "4"]


@pytest.mark.parametrize("forgotten", [0, 1])
def test_a_chatgpt_branch_inherits_what_it_copied(archive, home, forgotten):
    q = new_id()
    a = new_id()
    original = new_id()
    ask = (q, "root", "user", "Hello")
    reply = (a, q, "assistant", "Hi.")
    marked = (*reply, {"metadata": {"branching_from_conversation_id": original}})
    chats = [
        chatgpt(ask, reply, ("z", a, "user", "Original", {"create_time": 1772359999}), id=original),
        chatgpt(ask, marked, ("z", a, "user", "Branch")),
    ]
    export(archive, home, *chats)
    assert rows(archive, PROMPTS) == [("Branch",), ("Hello",), ("Original",)]
    assert archive.session(chats[1]["id"]).parent_session_id == archive.session(original).session_id
    kept = chats[1 - forgotten]["id"]
    before = thread(archive, kept)
    assert archive.forget(chats[forgotten]["id"], dry_run=False).inseparable_files == []
    assert thread(archive, kept) == before and before[:2] == ["Hello", "Hi."]
    assert len(rows(archive, PROMPTS)) == 2
