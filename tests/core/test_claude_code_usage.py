"""Every request that Claude Code records is counted once."""

import json
from pathlib import PurePosixPath

import pytest
from builders import SONNET, Claude, append, jsonl, put
from helpers import one, rows

from threadkeep.archive.sources.claude_code import parser as claude_code
from threadkeep.archive.sources.contract import Record
from threadkeep.schemas import records as r


def items_of(record):
    data = Record(json.dumps(record).encode(), 0, PurePosixPath("a.jsonl"))
    return list(claude_code.parse(data, claude_code.SOURCE.state()))


def delegation(with_all_lines=False):
    """A session whose progress lines repeat a subagent's calls, and that subagent."""
    parent = Claude()
    parent.user("Count the crates")
    call = parent.call("Task", {"prompt": "Count"})
    child = parent.subagent("a1b2c3d")
    child.user("Count")
    for number in range(2):
        child.assistant(f"Step {number}.", response=f"r{number}")
        child.result(child.call("Bash", {"command": f"ls {number}"}, response=f"r{number}"), "ok")
    shown = [{name: line[name] for name in ("type", "uuid", "timestamp", "message")} for line in child.records]
    for number, line in enumerate(shown):
        if "Step" not in str(line):
            data = {"type": "agent_progress", "agentId": child.agent, "message": line}
            data["normalizedMessages"] = shown[: number + 1] if with_all_lines else []
            parent.line("progress", data=data, parentToolUseID=call)
    child.assistant("Two.", response="last")
    parent.result(call, "Two.", toolUseResult={"agentId": child.agent})
    return parent, child


@pytest.mark.parametrize("with_all_lines", [False, True])
def test_a_subagent_is_read_from_its_parents_progress_lines(archive, home, with_all_lines):
    parent, child = delegation(with_all_lines)
    parent.save(home)
    archive.sync()
    info = archive.session(child.agent)
    assert info.parent_session_id == archive.session(parent.id).session_id
    assert one(archive, "SELECT count(*) FROM usage WHERE session_id = ?", info.session_id) == 2
    assert rows(archive, "SELECT command FROM tool_calls WHERE tool_name = 'Bash' ORDER BY 1") == [("ls 0",), ("ls 1",)]
    prose = [m.text for m in archive.transcript(child.agent).messages if m.text]
    assert prose == (["Count", "Step 0.", "Step 1."] if with_all_lines else ["Count"])


@pytest.mark.parametrize("order", [1, -1])
def test_a_subagent_with_its_own_file_too_counts_once_and_keeps_its_order(archive, home, order):
    parent, child = delegation()
    for each in [parent, child][::order]:
        archive.sync(each.save(home))
    assert one(archive, "SELECT count(*) FROM sessions") == 2
    assert one(archive, "SELECT count(*) FROM usage") == 4
    assert one(archive, "SELECT count(*) FROM tool_calls") == 3
    assert [m.text for m in archive.transcript(child.agent).messages if m.text] == [
        "Count",
        "Step 0.",
        "Step 1.",
        "Two.",
    ]
    assert rows(archive, "FROM messages WHERE NOT on_main_path") == []


def test_a_progress_line_with_no_new_message_still_counts_as_read(archive, home):
    parent, child = delegation()
    inner = {"type": "attachment", "uuid": "inner"}
    parent.line("progress", data={"type": "agent_progress", "agentId": child.agent, "message": inner, "totalTokens": 9})
    parent.records[-1]["parentToolUseID"] = parent.records[-3]["parentToolUseID"]
    parent.save(home)
    assert not archive.sync().not_understood


@pytest.mark.parametrize("first_lines", [0, 101])
def test_hundreds_of_replies_that_repeat_their_usage_each_get_their_largest_count(archive, home, first_lines):
    s = Claude()
    for number in range(150):
        s.assistant("Begun", response=f"r{number}", usage={"output_tokens": 1}, stop=None)
        s.assistant("Ended", response=f"r{number}", usage={"output_tokens": 100 + number})
    path = put(s.path(home), jsonl(*s.records[:first_lines]))
    archive.sync()
    append(path, jsonl(*s.records[first_lines:]))
    archive.sync()
    counts = rows(archive, "SELECT output_tokens, is_lower_bound FROM usage ORDER BY occurred_at")
    assert counts == [(100 + number, False) for number in range(150)]


def test_an_advisor_and_a_compaction_are_billed_beside_the_reply(archive, home):
    iterations = [
        {"type": "compaction", "input_tokens": 700, "output_tokens": 70},
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 800, "output_tokens": 80},
        {"type": "advisor_message", "model": "claude-opus-4-6", "input_tokens": 900, "output_tokens": 90},
        {"type": "message", "input_tokens": 10, "output_tokens": 5},
    ]
    s = Claude()
    for words in ("One line.", "Another."):
        s.assistant(words, response="r", usage={"iterations": iterations})
    s.save(home)
    archive.sync()
    assert rows(archive, "SELECT model, input_tokens, output_tokens FROM usage ORDER BY 2") == [
        (SONNET, 10, 5),
        (SONNET, 700, 70),
        ("claude-opus-4-6", 800, 80),
        ("claude-opus-4-6", 900, 90),
    ]


@pytest.mark.parametrize(
    ("reply", "usage", "wanted"),
    [
        ("01", {"speed": "standard", "service_tier": "standard"}, (None, None, None)),
        ("01", {"speed": "fast", "service_tier": "standard"}, ("fast", None, None)),
        ("bdrk_01", {"service_tier": "priority"}, ("priority", "amazon-bedrock", None)),
        ("vrtx_01", {"output_tokens_details": {"thinking_tokens": 3}}, (None, "google-vertex", 3)),
    ],
)
def test_a_request_has_its_tier_its_provider_and_its_reasoning(reply, usage, wanted):
    (request,) = [item for item in items_of(Claude().assistant("Yes.", reply, usage)) if type(item) is r.Usage]
    assert (request.tier, request.provider, request.reasoning) == wanted


def test_a_report_on_a_background_command_has_its_exit_code():
    def exit_code(report):
        message = items_of(Claude().result("call", f"<retrieval_status>success</retrieval_status>\n{report}"))[-1]
        return message.blocks[0].exit_code

    assert exit_code("<exit_code>2</exit_code>\n<output>no</output>") == 2
    assert exit_code("<output><exit_code>2</exit_code></output>") is None


def test_a_line_that_gives_no_row_says_why():
    assert items_of({"type": "last-prompt", "lastPrompt": "Go on"}) == [r.PassedOver("last-prompt")]
    assert "repeats" in claude_code.SOURCE.passed_over["last-prompt"]


def test_a_subagents_progress_does_not_part_the_calls_of_one_reply(archive, home):
    s = Claude()
    s.user("Ask two")
    first = s.call("Task", {"prompt": "One"}, response="r")
    after_first = s.last
    s.line("progress", data={"type": "agent_progress", "agentId": "a1", "message": Claude().assistant("Busy.")})
    s.last = after_first
    s.result(s.call("Task", {"prompt": "Two"}, response="r"), "Second.")
    s.last = after_first
    s.result(first, "First.")
    s.assistant("Both done.")
    s.save(home)
    archive.sync()
    assert rows(archive, "FROM messages WHERE NOT on_main_path") == []
