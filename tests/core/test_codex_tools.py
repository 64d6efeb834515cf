"""Codex's tool calls: their commands, outcomes and edits."""

import json

import pytest
from builders import Codex, new_id
from helpers import one, rows

from threadkeep.archive.sources.codex.content import script_commands, without_header

PATCH = "*** Begin Patch\n*** Update File: pear.py\n@@\n-kind = 'sour'\n+kind = 'sweet'\n*** End Patch"
CALLS = "SELECT tool_name, command, is_error, exit_code FROM tool_calls ORDER BY occurred_at"
EDITS = "SELECT relative_path, operation, lines_added, lines_removed FROM file_edits ORDER BY 1"


def call(s, name, arguments):
    call_id = f"call_{new_id()}"
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    s.add("response_item", type="function_call", name=name, call_id=call_id, arguments=text)
    return call_id


def answer(s, call_id, output):
    s.add("response_item", type="function_call_output", call_id=call_id, output=output)


def completed(s, kind, item_id=None, /, **fields):
    s.add("event_msg", type="item_completed", item={"type": kind, "id": item_id or f"exec-{new_id()}", **fields})


def script_output(status, *texts):
    header = f"Script {status}\nWall time 0.1 seconds\nOutput:\n"
    return [{"type": "input_text", "text": text} for text in (header, *texts)]


def read(archive, home, s, paginated=False):
    if paginated:
        for ordinal, record in enumerate(s.records):
            record["ordinal"] = ordinal
    s.save(home)
    assert archive.sync().problems == 0


@pytest.fixture
def s():
    thread = Codex()
    thread.ask("Tend the orchard")
    return thread


def test_each_call_inside_a_script_is_a_call_of_its_own(archive, home, s):
    script = call(s, "exec", 'await tools.exec_command({cmd: "make"}); await tools.mcp__grove__find({})')
    completed(s, "CommandExecution", command=["/bin/sh", "-lc", "make"], exit_code=2, aggregated_output="no rule")
    completed(s, "McpToolCall", server="grove", tool="find", status="failed", error={"message": "timed out"})
    answer(s, script, script_output("completed"))
    completed(s, "CommandExecution", command=["/bin/sh", "-lc", "serve"], exit_code=0)  # It ran on in the background.
    read(archive, home, s, paginated=True)
    assert rows(archive, CALLS) == [
        ("exec", None, False, None),
        ("exec_command", "make", True, 2),
        ("mcp__grove__find", None, True, None),
        ("exec_command", "serve", False, 0),
    ]
    assert one(archive, "SELECT output_preview FROM tool_calls WHERE command = 'make'") == "no rule"


def test_a_report_on_a_direct_call_is_no_second_call(archive, home, s):
    direct = call(s, "exec_command", {"cmd": "make"})
    answer(s, direct, "Wall time: 1 seconds\nProcess running with session ID 5\nOutput:\n")
    call(s, "exec", "await other()")
    completed(s, "CommandExecution", direct, command=["sh", "-c", "make"], exit_code=1)
    read(archive, home, s, paginated=True)
    assert rows(archive, CALLS) == [("exec_command", "make", True, 1), ("exec", None, None, None)]


@pytest.mark.parametrize("migrated", [False, True])
def test_a_script_names_its_commands_where_nothing_else_does(archive, home, s, migrated):
    if migrated:
        completed(s, "UserMessage", "item-1")
    printed = json.dumps({"wall_time_seconds": 0.1, "exit_code": 3, "output": "bad"})
    answer(s, call(s, "exec", 'text(await tools.exec_command({cmd: "make"}))'), script_output("completed", printed))
    answer(s, call(s, "exec", "await tools.exec_command({cmd: 'ls'})"), script_output("completed"))
    read(archive, home, s, paginated=migrated)
    assert rows(archive, CALLS) == [("exec", "make", True, 3), ("exec", "ls", None, None)]


def test_a_script_that_fails_before_its_command_starts_names_it(archive, home, s):
    answer(s, call(s, "exec", 'await tools.exec_command({cmd: "make"})'), script_output("failed", "Script error"))
    s.say("assistant", "It was not allowed.")
    read(archive, home, s, paginated=True)
    assert rows(archive, CALLS) == [("exec", "make", True, None)]
    assert one(archive, "SELECT bool_and(on_main_path) FROM messages")


@pytest.mark.parametrize(
    ("script", "commands"),
    [
        (r'tools.exec_command({"workdir": "/a", "cmd": "echo \"\u00e9\"\n\\n"})', 'echo "é"\n\\n'),
        ("tools.exec_command({cmd: `a`}); tools.shell_command({ command: 'b', x: 1 })", "a\nb"),
        ('tools.exec_command({cmd: "rm " + name})', None),
        ('tools.exec_command({cmd: "apply_patch <<EOF"})', None),
    ],
)
def test_commands_are_read_from_string_literals_only(script, commands):
    assert script_commands(script) == commands


def test_only_the_edits_that_a_script_made_are_listed(archive, home, s):
    made = {
        "/home/dev/shop/new.py": {"type": "add", "content": "a\nb\n"},
        "/home/dev/shop/old.py": {
            "type": "update",
            "unified_diff": "@@ -1 +1 @@\n-a\n+b\n\n\nMoved to: /home/dev/shop/moved.py",
            "move_path": "/home/dev/shop/moved.py",
        },
    }
    script = call(s, "exec", "await edit()")
    completed(s, "FileChange", changes=made, status="completed")
    for status in ("failed", "declined"):
        completed(s, "FileChange", changes={"/home/dev/shop/no.py": {"type": "delete"}}, status=status)
    answer(s, script, script_output("completed"))
    read(archive, home, s, paginated=True)
    assert rows(archive, EDITS) == [
        ("moved.py", "edit", 1, 1),
        ("new.py", "write", 2, None),
        ("old.py", "delete", 0, None),
    ]
    assert one(archive, "SELECT count_if(is_error)::INT, count_if(refused)::INT FROM tool_calls") == (2, 1)


def test_a_background_process_gets_the_exit_code_that_a_poll_sees(archive, home, s):
    running = "Chunk ID: 1\nWall time: 1 seconds\nProcess running with session ID {}\nOutput:\n"
    s.run("slow", running.format(7))
    s.run("endless", running.format(8))
    answer(s, call(s, "write_stdin", {"session_id": 7}), running.format(7))
    answer(s, call(s, "write_stdin", {"session_id": 8}), "write_stdin failed: stdin is closed")
    answer(s, call(s, "write_stdin", {"session_id": 7}), "Wall time: 1 s\nProcess exited with code 4\nOutput:\nlate")
    answer(s, call(s, "exec", "await long()"), script_output("running with cell ID 7"))
    answer(s, call(s, "wait", {"cell_id": "7"}), script_output("failed", "Script error"))
    read(archive, home, s)
    started = [row for row in rows(archive, CALLS) if row[0].startswith("exec")]
    assert started == [
        ("exec_command", "slow", True, 4),
        ("exec_command", "endless", None, None),
        ("exec", None, True, None),
    ]
    assert one(archive, "SELECT output_preview FROM tool_calls WHERE command = 'slow'") == "late"


def test_failures_and_refusals_are_read_from_their_envelopes(archive, home, s):
    outputs = [
        ("shell", "error: Failed to find expected lines", (True, False)),
        ("lookup", "error: is the word that you asked for", (None, False)),
        ("shell_command", "Wall time: 3.0 seconds\naborted by user", (True, True)),
        ("exec_command", 'exec_command failed for `rm a`: Rejected(\\"rejected by user\\")', (True, True)),
        ("view_image", "unable to locate image at `a.png`", (True, False)),
        ("apply_patch", "Success. Updated the following files:\nM a", (False, False)),
    ]
    for tool, output, _ in outputs:
        answer(s, call(s, tool, {}), output)
    read(archive, home, s)
    found = rows(archive, "SELECT is_error, refused FROM tool_calls ORDER BY occurred_at")
    assert found == [outcome for _, _, outcome in outputs]


@pytest.mark.parametrize(
    ("text", "output"),
    [
        ("Exit code: 1\nWall time: 2 seconds\nTotal output lines: 9\nOutput:\nOutput:\nx", "Output:\nx"),
        ("Script completed\nWall time 0.1 seconds\nOutput:\n\nx", "x"),
        ("Wall time: 3 seconds\naborted by user", "Wall time: 3 seconds\naborted by user"),
    ],
)
def test_the_header_is_told_from_the_output(text, output):
    assert without_header(text) == output


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        (["apply_patch", PATCH], ["pear.py"]),
        (["bash", "-lc", f"applypatch << 'END'\n{PATCH}\nEND"], ["pear.py"]),
        (["bash", "-lc", f"set -e\ncd 'row 4' && apply_patch <<END\n{PATCH}\nEND"], ["row 4/pear.py"]),
        (f"apply_patch <<A\n{PATCH}\nA\ncd b; apply_patch <<A\n{PATCH}\nA", ["b/pear.py", "pear.py"]),
        (f"cat > howto.md <<A\napply_patch <<B\n{PATCH}\nB\nA", []),
        ("grep '*** Begin Patch' log", []),
    ],
)
def test_a_patch_in_a_shell_command_is_an_edit_only_if_it_is_applied(archive, home, s, command, paths):
    call(s, "shell", {"command": command})
    read(archive, home, s)
    found = rows(archive, "SELECT relative_path, diff FROM file_edits ORDER BY 1")
    assert found == [(path, "@@\n-kind = 'sour'\n+kind = 'sweet'") for path in paths]


def test_the_edit_tools_of_other_agents_are_recognised(archive, home, s):
    call(s, "Delete", {"path": "a.py"})
    call(s, "editor", {"path": "b.py", "old_text": "x", "new_text": "y\nz"})
    call(s, "StrReplaceFile", {"path": "c.py", "edit": {"old": "x", "new": "y"}})
    replacements = [{"filePath": path, "oldString": "x", "newString": "y"} for path in ("d.py", "e.py", "d.py")]
    call(s, "multi_replace_string_in_file", {"replacements": replacements})
    call(s, "text_editor", {"command": "view", "path": "f.py"})
    read(archive, home, s)
    assert rows(archive, EDITS) == [
        ("a.py", "delete", 0, None),
        ("b.py", "edit", 2, 1),
        ("c.py", "edit", 1, 1),
        ("d.py", "edit", 2, 2),
        ("e.py", "edit", 1, 1),
    ]


def test_a_file_in_the_home_folder_is_not_placed_in_the_project(archive, home, s):
    call(s, "write", {"path": "~/.profile", "content": "x"})
    read(archive, home, s)
    assert rows(archive, "SELECT path, relative_path FROM file_edits") == [("~/.profile", None)]


@pytest.mark.parametrize("reported_late", [False, True])
def test_a_spawn_is_joined_to_its_child_by_the_activity_event(archive, home, s, reported_late):
    child = Codex(parent_thread_id=s.id)
    child.exchange("Count")
    child.save(home)
    spawn = call(s, "spawn_agent", {"task_name": "count"})
    s.add("event_msg", type="sub_agent_activity", event_id=spawn, kind="started", agent_thread_id=child.id)
    answer(s, spawn, '{"task_name": "/root/count"}')
    if reported_late:
        s.records.append(s.records.pop(-2))
    read(archive, home, s)
    assert rows(archive, "SELECT status, child_title FROM delegations") == [("resolved", "Count")]


def test_a_command_that_the_user_ran_is_one_call(archive, home, s):
    completed(s, "CommandExecution", new_id(), command=["sh", "-c", "ls x"], source="user_shell", exit_code=2)
    result = "<result>\nExit code: 2\nDuration: 0.1 seconds\nOutput:\nno x\n</result>"
    s.say("user", f"<user_shell_command>\n<command>\nls x\n</command>\n{result}\n</user_shell_command>")
    read(archive, home, s, paginated=True)
    assert rows(archive, "SELECT command, exit_code, output_preview FROM tool_calls") == [("ls x", 2, "no x")]


def test_a_preview_starts_with_the_output_and_the_transcript_keeps_the_header(archive, home, s):
    output = "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 1\nOutput:\nno such tree"
    s.run("find", output)
    read(archive, home, s)
    preview, message = one(archive, "SELECT output_preview, result_message_id FROM tool_calls")
    assert preview == "no such tree"
    assert archive.cite(message).text == output
