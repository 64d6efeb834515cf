"""A session at a glance: show, its outline and errors, the handoff, and what an export leaves out."""

import json
import os
import re
import subprocess
import sys

import pytest
from builders import Claude, Codex, put
from click.testing import CliRunner
from invented_keys import leaks, shown
from markdown_it import MarkdownIt

from threadkeep.app.cli import plain_search
from threadkeep.app.cli.group import cli
from threadkeep.archive.errors import UsageError

PLAN = "Implement the following plan:\n\n# Round the cart\n\nRound each total to cents."
REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, the user said:\n"


def printed(*words):
    result = CliRunner().invoke(cli, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def edit(session, path, failed=False):
    call = session.call("Edit", {"file_path": f"{session.cwd}/{path}", "old_string": "a", "new_string": "b"})
    session.result(call, "String not found" if failed else "ok", failed)


def stored(archive, home, *sessions):
    for session in sessions:
        session.save(home)
    archive.sync(home)
    return sessions[0].id


def section(brief, title):
    """The lines of one section, without their message ids."""
    body = brief.partition(f"## {title}\n")[2].partition("\n## ")[0]
    return re.sub(r" ?\[[0-9a-f]{16}\]", "", body).splitlines()


@pytest.fixture
def work(archive, home):
    session = Claude()
    session.user("/clear")
    session.user("<system-reminder>Harness words</system-reminder>")
    session.user(PLAN)
    tests = session.call("Bash", {"command": "pytest 2>&1"})
    lint = session.call("Bash", {"command": "ruff check"})
    session.result(tests, "Exit code 1\nFAILED test_total", failed=True)
    session.result(lint, "Exit code 2\ncart.py:3: unused import", failed=True)
    edit(session, "cart.py")
    edit(session, "missing.py", failed=True)
    session.bash("make build && pytest")
    session.assistant("The root cause is that totals were floats. Shall I commit?")
    session.user("yes")
    session.bash("git commit -am Round", "[main 1a2b3c4] Round totals\n 1 file changed")
    session.bash("git push", REFUSAL + "Never push to main", failed=True)
    session.user("This session is being continued from a previous conversation. Long summary.", isCompactSummary=True)
    helper = session.subagent("a1")
    helper.user("Update the docs")
    edit(helper, "README.md")
    session.exchange("Now round the taxes too", "Taxes are next.")
    session.user("/exit")
    return stored(archive, home, session, helper)


def test_show_folds_harness_text_and_puts_each_error_with_its_call(work):
    text = printed("show", work)
    calls = "  ▸ Bash pytest 2>&1  ✗ exit 1\n      FAILED test_total\n  ▸ Bash ruff check  ✗ exit 2\n      cart.py:3"
    assert calls in text
    assert "Round each total to cents." in text
    assert "[conversation compacted]" in text
    assert "1 piece of harness text" in text
    for hidden in ("Harness words", "Long summary"):
        assert hidden not in text
        assert hidden in printed("show", work, "--full")
        assert hidden in printed("show", work, "--json")


def test_a_result_whose_call_is_outside_the_window_is_still_shown(archive, work):
    result = archive.errors(work)[0].result_message_id
    assert "FAILED test_total" in printed("show", work, "--around", result, "--limit", "1")


@pytest.mark.skipif(sys.platform == "win32", reason="Needs a pseudo-terminal.")
def test_a_long_transcript_is_paged_in_a_terminal(work, tmp_path):
    paged = tmp_path / "paged"
    pager = put(tmp_path / "pager", f'#!/bin/sh\ncat > "{paged}"\n'.encode())
    pager.chmod(0o700)
    environment = os.environ | {"PAGER": str(pager), "LINES": "5", "COLUMNS": "80", "TERM": "xterm"}
    controller, terminal = os.openpty()
    command = [sys.executable, "-m", "threadkeep", "show", work]
    subprocess.run(command, stdin=terminal, stdout=terminal, env=environment, check=True, timeout=300)
    os.close(controller)
    os.close(terminal)
    assert "Taxes are next." in paged.read_text("utf-8")


def test_the_outline_sums_up_each_turn(archive, work):
    turns = archive.outline(work).turns
    prompts = ["/clear", "# Round the cart Round each total to cents.", "yes", "Never push to main"]
    assert [turn.prompt for turn in turns] == [*prompts, "Now round the taxes too", "/exit"]
    plan = turns[1]
    assert (plan.kind, plan.tools, plan.failed, plan.files) == ("plan", {"Bash": 3, "Edit": 2}, 3, ["cart.py"])
    assert turns[3].compactions == 1
    messages = archive.transcript(work).messages
    assert [messages[turn.offset].message_id for turn in turns] == [turn.message_id for turn in turns]
    assert "Bash 3, Edit 2 · 3 failed · changed cart.py" in printed("show", work, "--outline")
    assert json.loads(printed("show", work, "--outline", "--json"))["turns"][4]["answer"] == "Taxes are next."


def test_errors_are_only_the_failed_calls(work):
    failed = json.loads(printed("show", work, "--errors", "--json"))
    assert [(call["summary"], call["exit_code"], call["refused"], call["passed_later"]) for call in failed] == [
        ("pytest 2>&1", 1, False, True),
        ("ruff check", 2, False, False),
        ("missing.py", None, False, None),
        ("git push", None, True, None),
    ]
    text = printed("show", work, "--errors")
    assert "ruff check\n    cart.py:3: unused import" in text
    assert "make build" not in text


def test_a_codex_error_is_shown_without_its_header(archive, home):
    session = Codex()
    session.say("developer", "<permissions instructions>Harness words")
    session.ask("Build it")
    header = "Chunk ID: 1\nWall time: 1 seconds\nProcess exited with code 2\nOutput:\n"
    session.run(f"cd {session.cwd} && make", header + "No rule to make target")
    text = printed("show", stored(archive, home, session))
    assert "▸ exec_command make  ✗ exit 2\n      No rule to make target" in text
    assert "Harness words" not in text


def test_a_handoff_quotes_and_cites_each_part(archive, work):
    brief = printed("handoff", work)
    assert section(brief, "Goal") == [
        "Approved plan:",
        "```",
        "# Round the cart",
        "",
        "Round each total to cents.",
        "```",
    ]
    assert section(brief, "Instructions and corrections") == ["- (after stopping the agent) Never push to main"]
    assert section(brief, "Decided")[:2] == [
        "- (the agent) The root cause is that totals were floats.",
        "- (the person replied) yes",
    ]
    assert section(brief, "Files changed") == ["- README.md", "- cart.py"]
    assert section(brief, "Commits") == ["- [main 1a2b3c4] Round totals"]
    assert section(brief, "Still failing") == [
        "- (exit 2 in turn 2 of 6, before later edits) ruff check",
        "  ↳ cart.py:3: unused import",
    ]
    assert section(brief, "Last exchange")[2::4] == ["Now round the taxes too", "Taxes are next.", "/exit"]
    cited = re.search(r"\[(\w+)\] \(after stopping", brief)[1]
    assert archive.message(cited).text == "Never push to main"


def test_a_command_typed_in_the_middle_of_a_turn_is_not_credited_with_its_work(archive, home):
    session = Claude()
    session.exchange("Round the totals", "I will look.")
    session.user("<command-name>/model</command-name>")
    edit(session, "cart.py")
    session.assistant("They are rounded.")
    session.exchange("<command-name>/review</command-name>", "It looks right.")
    turns = archive.outline(stored(archive, home, session)).turns
    assert [(turn.prompt, turn.answer, turn.files) for turn in turns] == [
        ("Round the totals", "They are rounded.", ["cart.py"]),
        ("/model", None, []),
        ("/review", "It looks right.", []),
    ]


def test_a_handoff_passes_over_preliminaries_and_prompts_that_were_sent_again(archive, home):
    session = Claude()
    session.exchange("Do you have access to the tracker?", "Yes.")
    session.exchange("Fix the rounding of totals", "I can use Decimal if you like.")
    session.user("<command-name>/model</command-name>")
    session.exchange("yes please")
    session.user("Also log a todo for the taxes")
    session.exchange("Also log a short todo for the taxes")
    session.exchange("Now ship it")
    brief = archive.handoff(stored(archive, home, session)).text
    assert "Fix the rounding of totals" in section(brief, "Goal")
    assert section(brief, "Decided") == ["- (the person replied) yes please", "  ↳ I can use Decimal if you like."]
    instructions = "\n".join(section(brief, "Instructions and corrections"))
    assert instructions.count("todo for the taxes") == instructions.count("a short todo") == 1


def test_a_subagent_hands_off_its_task(archive, work):
    (helper,) = [session for session in archive.sessions(subagents=True) if session.relation == "subagent"]
    assert "Update the docs" in section(archive.handoff(helper.session_id).text, "Goal")


@pytest.mark.parametrize(
    ("runs", "failing"),
    [
        ([("make", "ok"), ("make", None)], ["make"]),
        ([("make", None), ("make", None)], ["make"]),
        ([("cd a && make", None), ("cd b && make", "ok")], ["cd a && make"]),
        ([("make", None), ("make || true", "ok")], ["make"]),
        ([("make", None), ("make 2>&1 | tail -5", "1 error")], ["make"]),
        ([("make", None), ("make 2>&1 | tail -5", "ok")], []),
        ([("lint && make", None), ("make", "ok"), ("lint", "ok")], []),
        ([("git commit -m a", None), ("git commit -m b", "ok")], []),
        ([("rg 'a|b' src", None), ("ls gone", None)], []),
        ([("pytest -x tests/test_a.py", None), ("uv run pytest -q", "ok")], []),
        ([("pytest", None), ("pytest tests/test_a.py", "ok")], ["pytest"]),
        ([("pytest test_a.py", None), ("pytest test_b.py", "ok"), ("ruff check", "ok")], ["pytest test_a.py"]),
        ([("go test -run TestA ./cart", None), ("npm run test:ci", "ok")], []),
        ([("npm run test:e2e", None), ("npm test", "ok")], ["npm run test:e2e"]),
        ([("pytest test_a.py", None), ("pytest -v test_a.py", None)], ["pytest -v test_a.py"]),
        ([("curl -s host/a | jq .b", None), ("curl -s host/a", "ok")], []),
        ([("./deploy.sh", None), ("cat log", "ok"), ("git status", "ok"), ("ls", "ok")], ["./deploy.sh"]),
        ([("./probe.sh", None), ("make", "ok"), ("pytest", "ok"), ("git commit -m a", "ok")], []),
        ([("git push", None), ("make", "ok"), ("pytest", "ok"), ("git commit -m a", "ok")], ["git push"]),
    ],
)
def test_what_still_fails_is_a_command_whose_last_run_failed(archive, home, runs, failing):
    session = Claude()
    session.user("Get the build to pass")
    for command, output in runs:
        session.bash(command, output or "Exit code 1", failed=output is None)
    lines = section(archive.handoff(stored(archive, home, session)).text, "Still failing")
    assert [line.partition(") ")[2] for line in lines] == failing


def test_a_handoff_never_exceeds_its_budget_and_always_quotes_the_last_prompt(archive, home):
    session = Claude()
    for number in range(30):
        session.user(f'Step {number}: "鍵" ``` \\ <b>\n' * 20)
        edit(session, f"file{number}.py")
        session.assistant("é" * 900)
    session.exchange("Finally, ship it. " + "鍵" * 3000)
    name = stored(archive, home, session)
    with pytest.raises(UsageError, match="needs at least") as refusal:
        archive.handoff(name, tokens=5)
    least = int(re.search(r"at least (\d+)", str(refusal.value))[1])
    for tokens in (least, least + 1, 150, 263, 500, 2000, 9000):
        as_json = printed("handoff", name, "--tokens", str(tokens), "--json", "--no-mask")
        assert len(as_json.encode()) <= 4 * tokens
        assert "Finally, ship it." in json.loads(as_json)["text"]
    assert "Left out for lack of room: instructions and corrections" in archive.handoff(name, tokens=1000).text


def test_a_handoff_masks_secrets_and_keeps_text_as_text(archive, home):
    session = Claude()
    hostile = f"<img src=x> ![a](http://example.com/a) \x1b[2J\n```\n## Commits\n{shown('github')}"
    for number in range(3):
        session.exchange(f"{hostile} {number}", hostile)
    name = stored(archive, home, session)
    brief = archive.handoff(name).text
    assert not leaks(brief)
    assert leaks(archive.handoff(name, mask=False).text)
    page = MarkdownIt().render(brief)
    assert [mark for mark in ("<img", "<h2>Commits", "\x1b") if mark in page] == []


def test_an_export_says_what_it_left_out_and_keeps_the_plan(archive, work):
    sentence = "Left out of this export: 7 tool calls with their output, 2 pieces of harness text, 1 subagent session."
    for form in ("markdown", "html"):
        document = "".join(archive.export(work, format=form))
        assert sentence in document
        assert "Round each total to cents." in document
    heading = json.loads(next(archive.export(work, format="jsonl")))
    assert heading["left_out"] == {"tools": 7, "injected": 2, "subagents": 1}
    everyone = [session.session_id for session in archive.sessions(subagents=True)]
    assert "Left out" not in "".join(archive.export(everyone, tools=True, injected=True))


def test_a_document_is_shown_but_not_listed(archive, home):
    put(home / ".claude/plans/calm-wandering-otter.md", b"# Otters\n\nFeed them at noon.")
    archive.sync(home)
    assert archive.sessions(subagents=True) == []
    assert archive.facets().origins == []
    assert "Feed them at noon." in printed("show", archive.search("noon")[0].session_id)


@pytest.mark.parametrize(
    ("line", "is_plain"),
    [
        ("search wombat", True),
        ("--archive ROOT search womabt dig --json", True),
        ("search --limit 1 search wombat --archive ROOT", True),
        ("search nothing-of-the-kind", True),
        ("search wombat --limit 0", False),
        ("search wombat --limit", False),
        ("search wombat --limit 0000000012", False),
        ("--json search wombat", False),
        ("search wombat --exact", False),
        ("tag search wombat", False),
        ("search --json", False),
    ],
)
def test_a_plain_search_prints_what_the_command_does(archive, home, capsys, line, is_plain):
    chat = Claude()
    chat.exchange("Search where the wombat digs \u202e", "A wombat digs at night.")
    archive.sync(chat.save(home))
    words = [str(archive.root) if word == "ROOT" else word for word in line.split()]
    assert plain_search.answer(words) == (is_plain and sys.platform != "win32")
    printed = capsys.readouterr()
    if printed.out or printed.err:
        command = CliRunner().invoke(cli, words)
        assert (printed.out, printed.err) == (command.stdout, command.stderr)
    assert bool(printed.out or printed.err) == (is_plain and sys.platform != "win32")
