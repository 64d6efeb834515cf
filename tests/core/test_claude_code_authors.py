"""What the person typed is theirs, once. What Claude Code wrote never is."""

import pytest
from builders import Claude, append, jsonl, text
from helpers import one, rows, thread, threadkeep

REFUSED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "
NOTICE = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>\nRead the output file."
TASK = '{"task_id":"a1","description":"Look","task_type":"local_agent"}'


def prompts(archive):
    return [
        words for (words,) in rows(archive, "SELECT text FROM messages WHERE author = 'human' ORDER BY occurred_at")
    ]


def play(session, *steps):
    """Each step is the kind of a line, and then its words if it has any."""
    for step in steps:
        kind, _, words = step.partition(" ")
        if kind == "user":
            session.user(words)
        elif kind == "reply":
            session.assistant("Yes.")
        elif kind == "call":
            session.bash("ls")
        elif kind == "attach":
            session.line("attachment", attachment={"type": "queued_command", "prompt": words, "commandMode": "prompt"})
        else:
            line = {"type": "queue-operation", "operation": kind, "sessionId": session.id, "timestamp": session.now()}
            session.records.append(line | {"content": words} if words else line)


QUEUES = {
    "behind a notice": ([f"enqueue {NOTICE}", "enqueue A", "remove", "reply"], ["A"]),
    "behind a task": ([f"enqueue {TASK}", "enqueue A", "remove", "reply", "remove", "reply"], ["A"]),
    "a task alone": ([f"enqueue {TASK}", "remove", "reply"], []),
    "JSON of one's own": (['enqueue {"a": 1}', "remove", "reply"], ['{"a": 1}']),
    "attached late": (["enqueue A", "remove", "call", "attach A", "reply"], ["A"]),
    "attached after prose": (["enqueue A", "remove", "reply", "call", "attach A", "reply"], ["A"]),
    "attached early": (["enqueue A", "enqueue B", "attach A", "remove", "remove", "reply"], ["A", "B"]),
    "removed by name": (["enqueue A", "enqueue B", "remove B", "reply", "dequeue", "user A"], ["B", "A"]),
    "typed twice": (["enqueue A", "remove", "attach A", "reply", "enqueue A", "remove", "reply"], ["A", "A"]),
    "taken back": (["enqueue A", "popOne A", "enqueue B", "remove", "reply"], ["B"]),
    "joined": (["enqueue A", "enqueue B", "dequeue", "dequeue", "user A\nB", "remove", "reply"], ["A\nB"]),
    "after a notice's turn": (
        [f"enqueue {NOTICE}", "enqueue A", "dequeue", f"user {NOTICE}", "reply", "remove", "reply"],
        ["A"],
    ),
    "before the next prompt": (["enqueue A", "remove", "user B", "reply"], ["A", "B"]),
}


def test_queued_text_is_one_prompt_in_every_order_of_lines(archive, home):
    wanted = {}
    for name, (steps, typed) in QUEUES.items():
        for version in ("2.1.39", "2.1.300"):
            s = Claude()
            s.exchange("Start")
            play(s, *steps)
            s.records = [record | {"version": version} if "uuid" in record else record for record in s.records]
            s.save(home)
            wanted[name, version, s.id] = ["Start", *typed]
    archive.sync()
    assert {
        case: [m.text for m in archive.transcript(case[-1]).messages if m.author == "human"] for case in wanted
    } == wanted
    assert rows(archive, "FROM messages WHERE NOT on_main_path") == []


def test_a_queued_prompt_counts_once_when_its_attachment_comes_in_a_later_pass(archive, home):
    s = Claude()
    s.exchange("Start")
    play(s, "enqueue A", "remove", "call")
    path = s.save(home)
    archive.sync()
    play(s, "attach A")
    append(path, jsonl(s.records[-1]))
    archive.sync()
    assert prompts(archive) == ["Start", "A"]


def test_the_words_of_a_refusal_are_a_prompt_and_a_fork_does_not_repeat_them(archive, home):
    s = Claude()
    s.user("Tidy up")
    said = f"{REFUSED}To tell you how to proceed, the user said:\n"
    s.bash("rm a", f"{said}Keep it.\n\nIt is mine.\n\nNote: The user's next message may contain a correction.", True)
    s.bash("rm b", "Permission for this tool use was denied. The user said:\nNor that.", True)
    s.bash("rm c", f"{said}The user wants to clarify these questions.", True)
    s.bash("cat log", f"{said}Only a file says so.")
    s.assistant("Kept.")
    s.save(home)
    s.fork().save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Tidy up", "Keep it.\n\nIt is mine.", "Nor that.", "Kept."]
    assert len(prompts(archive)) == one(archive, "SELECT count(*) FROM tool_calls WHERE refused") == 3


def test_a_typed_answer_is_a_prompt_and_a_picked_one_is_not(archive, home):
    s = Claude()
    options = [{"label": "Red, dark"}, {"label": "Blue"}]
    for answer, several in [
        ("Blue", False),
        ("Red, dark, Blue", True),
        ("Blue, but pale", False),
        ("Blue, Teal", True),
    ]:
        outcome = {"questions": [{"question": "Colour?", "options": options, "multiSelect": several}]}
        s.result(s.call("AskUserQuestion", {}), "Answered.", toolUseResult=outcome | {"answers": {"Colour?": answer}})
    s.save(home)
    archive.sync()
    assert prompts(archive) == ["Blue, but pale", "Teal"]


def test_what_a_scheduler_a_hook_or_another_agent_wrote_is_no_prompt(archive, home):
    s = Claude()
    s.user("Implement the following plan of mine")
    s.user("Check the build", scheduledTaskId="t1")
    s.user("Go on", promptSource="system")
    s.user("Operation stopped by hook: not now")
    s.user("<agent-notification>done</agent-notification>\nRead the output file.")
    s.user([{"type": "tool_result", "tool_use_id": s.call("ToolSearch", {}), "content": "x"}, text("Tool loaded.")])
    for mark in ({"isMeta": True}, {"origin": {"kind": "peer"}}):
        s.line("attachment", attachment={"type": "queued_command", "prompt": "Hello", **mark})
    s.save(home)
    archive.sync()
    assert prompts(archive) == ["Implement the following plan of mine"]


@pytest.mark.parametrize(
    ("plan", "title"), [("```sh\n# not this\n```\n# Add alerts\n## Steps", "Add alerts"), ("## Context\nx", "Be brief")]
)
def test_an_approved_plan_names_its_session_and_only_the_feedback_is_typed(archive, home, plan, title):
    s = Claude()
    s.exchange(f"Implement the following plan:\n\n{plan}\n\nUser feedback on this plan: Be brief")
    path = s.save(home)
    archive.sync()
    assert archive.session(s.id).title == title
    assert prompts(archive) == ["Be brief"]
    append(path, jsonl({"type": "ai-title", "aiTitle": "Its own", "sessionId": s.id}))
    archive.sync()
    assert archive.session(s.id).title == "Its own"


def test_an_approved_plan_is_shown_and_exported_whole(archive, home):
    s = Claude()
    s.exchange(f"Implement the following plan:\n\n# Add alerts\n\n{'Read the sensor. ' * 20}\n\nThen ring the bell.")
    s.save(home)
    archive.sync()
    for command in ("show", "export"):
        assert b"Then ring the bell." in threadkeep(command, s.id, "--archive", archive.root).stdout


@pytest.mark.parametrize(
    "opening", ["Stop hook feedback:\n", "PreToolUse:Bash hook feedback:\n", "PostToolUse hook blocking error: "]
)
def test_what_any_hook_says_is_no_prompt(archive, home, opening):
    s = Claude()
    s.exchange("Why is the hook feedback: so terse?")
    s.exchange(f"{opening}Run the linter first.")
    s.save(home)
    archive.sync()
    assert [m.author for m in archive.transcript(s.id).messages if m.role == "user"] == ["human", "injected"]
