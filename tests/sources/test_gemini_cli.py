"""Gemini CLI's log: replays under new ids, lists that replace the history, and the files beside it."""

import json
from itertools import count
from pathlib import PurePosixPath

import pytest
from builders import jsonl, put
from care.looking import holders
from helpers import configure, found, one, rows, thread

from threadkeep.archive.annotations.citations import reference
from threadkeep.archive.ids import identity, public
from threadkeep.archive.sources.contract import Record
from threadkeep.archive.sources.gemini_cli.messages import without_header
from threadkeep.archive.sources.gemini_cli.side import PromptState, parse_prompt
from threadkeep.schemas.records import Fact, ToolResult, scoped

SESSION = "feed0000-0000-4000-8000-000000000001"
CONTEXT = "<session_context>\n- **Workspace Directories:**\n  - /work/depot\n</session_context>"
SUMMARY = "<scratchpad>Notes.</scratchpad>\n<state_snapshot>Two boxes.</state_snapshot>"
RECEIPT = "Got it. Thanks for the additional context!"
SIDE = "SELECT text FROM messages WHERE NOT on_main_path AND text NOTNULL ORDER BY occurred_at"
SAID = "SELECT text FROM messages WHERE author IN ('human', 'assistant') AND text NOTNULL ORDER BY occurred_at"


class Log:
    """Writes lines as the tool's recorder does."""

    def __init__(self, has_context=True):
        self.lines = [{"sessionId": SESSION, "projectHash": "ab"}]
        self.ticks = count(1)
        self.context = [self.made("user", [{"text": CONTEXT}])] if has_context else []
        self.set(*self.context)

    def made(self, kind, content, **fields):
        tick = next(self.ticks)
        at = f"2026-03-01T09:00:00.{tick:03}Z"
        return {"id": f"m{tick}", "timestamp": at, "type": kind, "content": content, **fields}

    def write(self, *lines):
        self.lines += lines
        return list(lines)

    def exchange(self, prompt, answer, **fields):
        asked = self.made("user", [{"text": prompt}])
        tokens = {"input": 10, "output": 1}
        return self.write(asked, self.made("gemini", answer, model="gemini-2.5-pro", tokens=tokens, **fields))

    def copies(self, messages):
        contents = [m["content"] if isinstance(m["content"], list) else [{"text": m["content"]}] for m in messages]
        return [self.made(message["type"], content) for message, content in zip(messages, contents, strict=True)]

    def set(self, *messages):
        self.write({"$set": {"messages": list(messages)}})
        return list(messages)

    def mask(self, *messages):
        return self.set(*self.write(*self.copies(messages)))

    def compress(self, *kept, summary=SUMMARY):
        opening = [self.made("user", [{"text": summary}]), self.made("gemini", [{"text": RECEIPT}])]
        return self.set(*self.context, *opening, *self.copies(kept))

    def sync(self, archive, home):
        put(home / ".gemini/tmp/depot/chats/session-1.jsonl", jsonl(*self.lines))
        assert archive.sync().problems == 0


def texts(archive, query):
    return [text for (text,) in rows(archive, query)]


@pytest.mark.parametrize("has_context", [True, False])
@pytest.mark.parametrize("settings", ["", "chunk_bytes = 1"])
def test_masking_twice_repeats_nothing_and_loses_no_repeated_prompt(archive, home, has_context, settings):
    configure(archive, settings)
    log = Log(has_context)
    history = log.mask(*log.context, *log.exchange("Go", "One"), *log.exchange("Go", "Two"))
    log.mask(*history, *log.exchange("Go", "Three"))
    log.exchange("Go", "Four")
    log.sync(archive, home)
    said = ["Go", "One", "Go", "Two", "Go", "Three", "Go", "Four"]
    assert thread(archive, SESSION) == texts(archive, SAID) == said
    assert one(archive, "SELECT count(*) FROM usage") == 4


@pytest.mark.parametrize("summary", [SUMMARY, "A summary with no tags."])
def test_compression_keeps_the_whole_conversation_on_the_main_path(archive, home, summary):
    log = Log()
    log.exchange("One", "1")
    history = log.compress(*log.exchange("Two", "2"), summary=summary)
    log.mask(*history, *log.exchange("Three", "3"))
    log.compress(summary=summary)
    log.exchange("Four", "4")
    log.sync(archive, home)
    assert thread(archive, SESSION) == texts(archive, SAID) == ["One", "1", "Two", "2", "Three", "3", "Four", "4"]
    assert texts(archive, SIDE) == []
    assert rows(archive, "SELECT author FROM messages WHERE text = ?", summary) == [("injected",)] * 2


def test_a_rewind_to_a_copy_undoes_its_original(archive, home):
    log = Log()
    log.exchange("One", "1")
    history = log.compress(*log.exchange("Two", "2"), *log.exchange("Three", "3"))
    log.write({"$rewindTo": history[-2]["id"]})
    log.set(*history[1:-2])
    log.exchange("Other", "4")
    log.sync(archive, home)
    assert thread(archive, SESSION) == ["One", "1", "Two", "2", "Other", "4"]
    assert texts(archive, SIDE) == ["Three", "3"]


@pytest.mark.parametrize("dropped", [1, 2])
@pytest.mark.parametrize("goes_on", [True, False])
def test_what_a_list_drops_is_a_side_branch(archive, home, dropped, goes_on):
    log = Log()
    exchanges = [log.exchange(f"Ask {number}", f"Answer {number}") for number in range(3)]
    log.sync(archive, home)
    del exchanges[dropped]
    log.set(*log.context, *(message for exchange in exchanges for message in exchange))
    if goes_on:
        log.exchange("Ask 3", "Answer 3")
    log.sync(archive, home)
    kept = [number for number in range(4 if goes_on else 3) if number != dropped]
    assert thread(archive, SESSION) == [f"{word} {number}" for number in kept for word in ("Ask", "Answer")]
    assert texts(archive, SIDE) == [f"Ask {dropped}", f"Answer {dropped}"]


def test_a_resume_undoes_nothing_and_adds_no_thought(archive, home):
    log = Log()
    first = log.exchange("One", "1", thoughts=[{"subject": "Hm", "description": "Well."}])
    log.write(log.made("info", "Model set."))
    _, answer = log.exchange("/etc/hosts is wrong", "2")
    resumed = first[1] | {"content": [{"text": "**Hm** Well.", "thought": True}, {"text": "1"}]}
    log.set(*log.context, first[0], resumed, answer)
    log.sync(archive, home)
    assert texts(archive, SIDE) == []
    blocks = [block.kind for message in archive.transcript(SESSION).messages for block in message.blocks]
    assert blocks.count("thinking") == 1


def test_a_saved_chat_that_is_resumed_is_not_typed_again(archive, home):
    log = Log()
    log.mask(*log.context, log.made("user", "Elsewhere"), log.made("gemini", "Earlier"))
    log.exchange("Here", "Now")
    log.sync(archive, home)
    assert (thread(archive, SESSION), found(archive, "Elsewhere")) == (["Here", "Now"], [SESSION])


def test_the_id_of_a_copy_still_leads_to_its_original(archive, home):
    log = Log()
    prompt, _ = exchange = log.exchange("One", "1")
    _, copy, _ = log.mask(*log.context, *exchange)
    log.sync(archive, home)
    original, former = (public(identity("gemini-cli", "message", scoped(SESSION, m["id"]))) for m in (prompt, copy))
    assert archive.resolve_citation(archive.cite(original).citation.replace(original, former)).text == "One"


@pytest.mark.parametrize("in_list", [True, False])
def test_later_counts_replace_larger_ones(archive, home, in_list):
    log = Log()
    prompt, answer = log.exchange("One", "1")
    corrected = answer | {"tokens": {"input": 4, "output": 1}}
    log.write({"$set": {"messages": [prompt, corrected]}} if in_list else corrected)
    log.sync(archive, home)
    assert one(archive, "SELECT input_tokens FROM usage") == 4


def test_only_what_was_typed_is_the_persons(archive, home):
    log = Log()
    result = {"functionResponse": {"id": "c", "response": {"output": "ok"}}}
    shell = (
        "I ran the following shell command:\n```sh\necho \\`id\\`\n```\n\n"
        "This produced the following result:\n```\nme\n```"
    )
    contents = [
        [{"text": "Here is the user's editor context as a JSON object. This is for your information only.\n{}"}],
        [{"text": "System: Potential loop detected. Details: none."}],
        [result, {"inlineData": {"mimeType": "image/png", "data": "AAAA"}}],
        [{"text": "User steering update:\n<user_input>\nUse tape\n</user_input>\nInternal instruction."}, result],
        [{"text": shell}],
    ]
    log.write(*(log.made("user", content) for content in contents))
    log.write(log.made("gemini", [{"text": "[The previous response was interrupted before it completed.]"}]))
    log.sync(archive, home)
    assert rows(archive, "SELECT text FROM messages WHERE author IN ('human', 'assistant')") == [("Use tape",)]
    assert one(archive, "SELECT command, output_preview FROM tool_calls") == ("echo `id`", "me")
    assert one(archive, "SELECT cwd FROM sessions") == "/work/depot"


def test_calls_that_ran_together_keep_their_own_results(archive, home):
    log = Log()
    outputs = {"a": "Output: fine", "b": "Output: no\nExit Code: 2"}
    results = [{"functionResponse": {"id": name, "response": {"output": text}}} for name, text in outputs.items()]
    calls = [
        {"id": name, "name": "run_shell_command", "args": {"command": name}, "status": "success", "result": results}
        for name in outputs
    ]
    log.exchange("Run both", "", toolCalls=calls)
    log.sync(archive, home)
    outcomes = rows(archive, "SELECT command, is_error, exit_code FROM tool_calls ORDER BY command")
    assert outcomes == [("a", False, None), ("b", True, 2)]
    result = archive.search("fine", author="tool")[0].message_id
    joined = "\n".join(outputs.values())
    assert archive.resolve_citation(reference(int(result, 16), ToolResult("", joined))).text == joined


@pytest.mark.parametrize("header", ["Output: ", "Command: a\nb\nDirectory: (root)\nOutput: "])
def test_a_commands_output_is_found_after_its_header(header):
    assert without_header(header + "9\nOutput: again") == "9\nOutput: again"


def test_long_output_and_plans_are_searched_and_forgotten_with_their_session(archive, home):
    project = home / ".gemini/tmp/depot"
    spill = put(project / f"tool-outputs/session-{SESSION}/shell_1.txt", b"start pipitmiddle end")
    put(project / SESSION / "plans/plan.md", b"# Packing\n\nUse wrenstring.")
    typed = {"sessionId": SESSION, "messageId": 0, "timestamp": "2026-03-01T09:00:00Z", "message": "Run larkword"}
    put(project / "logs.json", json.dumps([typed]).encode())
    output = f"Output too large. Showing first 5 and last 3 characters. For full output see: {spill}\nstart"
    result = [{"functionResponse": {"response": {"output": output}}}]
    log = Log()
    log.exchange("Run larkword", "", toolCalls=[{"id": "c", "name": "shell", "status": "success", "result": result}])
    log.sync(archive, home)
    assert found(archive, "pipitmiddle") == found(archive, "larkword") == [SESSION]
    assert len(found(archive, "wrenstring")) == 1
    archive.forget(SESSION, dry_run=False)
    assert found(archive, "pipitmiddle OR wrenstring OR larkword") == []
    assert [holders(archive.root, word) for word in ("pipitmiddle", "wrenstring", "larkword")] == [[], [], []]


def test_the_prompt_history_is_believed_only_until_the_session_changes():
    state = PromptState()
    items = []
    for text in ("/etc/hosts is wrong", "/model", "Two", "/clear", "Of another session"):
        entry = json.dumps({"sessionId": SESSION, "timestamp": "2026-03-01T09:00:00Z", "message": text})
        items += parse_prompt(Record(entry.encode(), 0, PurePosixPath("logs.json")), state)
    typed = [item for item in items if isinstance(item, Fact) and item.kind == "typed_prompt"]
    assert [item.data["text"] for item in typed] == ["/etc/hosts is wrong", "Two"]


def test_the_sandboxs_projects_do_not_mix_with_the_usual_ones(archive, home):
    for folder, cwd in ((".gemini", "/home/depot"), (".cache/.gemini", "/work/depot")):
        put(home / folder / "projects.json", json.dumps({"projects": {cwd: "depot"}}).encode())
    log = Log(has_context=False)
    log.exchange("One", "1")
    put(home / ".cache/.gemini/tmp/depot/chats/session-1.jsonl", jsonl(*log.lines))
    archive.sync()
    assert one(archive, "SELECT cwd FROM sessions") == "/work/depot"
