import json

import anyio
import pytest
from builders import Claude, Codex
from helpers import threadkeep
from mcp import Client

from threadkeep import ThreadkeepError
from threadkeep.app.mcp.server import build

ERROR = "src/cart/total.ts:41:7 - error TS2322: Type 'string' is not assignable to type 'Price'."


def edit(session, name, new="parsePrice(raw)"):
    arguments = {"file_path": f"/home/dev/shop/{name}", "old_string": "raw", "new_string": new}
    session.result(session.call("Edit", arguments), "The file has been updated.")


def failing(output=ERROR, command="npm run build"):
    session = Claude()
    session.user("Get the build working")
    session.bash(command, f"Exit code 2\n{output}", failed=True)
    return session


def stored(archive, home, *sessions):
    for session in sessions:
        session.save(home)
    archive.sync()


def test_a_fix_gives_what_was_edited_and_run_until_the_same_command_passed(archive, home):
    session = failing()
    session.bash("cat src/cart/total.ts")
    edit(session, "src/cart/total.ts")
    session.bash("npm install prices")
    session.bash("cd /home/dev/shop && npm run build 2>&1 | tail -5", "built")
    edit(session, "README.md")
    stored(archive, home, session)
    (fix,) = archive.fix(ERROR)
    assert (fix.outcome, fix.command, fix.error) == ("fixed", "npm run build", ERROR)
    assert [step.text for step in fix.steps] == ["src/cart/total.ts", "npm install prices"]
    assert "+parsePrice(raw)" in fix.steps[0].diff
    order = [message.message_id for message in archive.transcript(session.id).messages]
    named = [fix.message_id, *(step.message_id for step in fix.steps), fix.passed_message_id]
    assert sorted(named, key=order.index) == named
    piped = threadkeep("fix", "-", "--json", input=f"Exit code 1\n{ERROR}\n".encode())
    assert [found["session_id"] for found in json.loads(piped.stdout)] == [fix.session_id]
    assert b"+parsePrice(raw)" in threadkeep("fix", ERROR).stdout


@pytest.mark.parametrize(
    ("met", "asked", "other"),
    [
        (
            ERROR,
            'C:\\app\\x.tsx:9:1 - error TS2322: Type "string" is not assignable to type `Price`',
            ERROR.replace("TS2322", "TS2345"),
        ),
        ("fatal: bad object 3fa9c01d77", "fatal: bad object deadbeef12", "fatal: bad revision 3fa9c01d77"),
        ("\x1b[31mTimeout\x1b[0m after 3000ms on port 80", "Timeout after 15ms on port 9", "Timeout after lunch"),
        ("--- FAIL: TestCart/empty (0.01s)", "--- FAIL: TestCart/empty (2.50s)", "--- FAIL: TestLogin/empty (0.01s)"),
        (
            "Traceback (most recent call last):\n  File \"a.py\", line 1\nImportError: No module named 'yaml'",
            "Traceback (most recent call last):\n  File \"/b.py\", line 7\nImportError: No module named 'yaml'",
            "Traceback (most recent call last):\n  File \"a.py\", line 1\nImportError: No module named 'toml'",
        ),
    ],
)
def test_paths_numbers_hashes_and_quoting_do_not_matter_but_words_do(archive, home, met, asked, other):
    stored(archive, home, failing(met))
    assert len(archive.fix(asked)) == 1
    assert archive.fix(other) == []


def test_fixed_errors_come_first_and_a_pipe_does_not_make_a_pass(archive, home):
    fixed, flaky, piped = failing(), failing(), failing()
    edit(fixed, "a.ts")
    fixed.bash("npm run build")
    flaky.bash("npm run build")
    edit(piped, "a.ts")
    piped.bash("npm run build | tail", "b.ts:1:1 - error TS1005: ';' expected.")
    piped.bash("npm run docs")
    stored(archive, home, piped, flaky, fixed)
    outcomes = [(fix.native_id, fix.outcome) for fix in archive.fix(ERROR)]
    assert outcomes == [(fixed.id, "fixed"), (flaky.id, "passed"), (piped.id, "unknown")]


def test_echoes_and_files_that_were_read_do_not_count_but_a_pasted_error_does(archive, home):
    echo = Claude()
    echo.bash(f'threadkeep fix "{ERROR}"', ERROR)
    echo.result(echo.call("mcp__threadkeep__fix", {"error": ERROR}), ERROR, failed=True)
    echo.bash("cat notes.md", ERROR)
    echo.result(echo.call("Read", {"file_path": "notes.md"}), ERROR)
    pasted = Claude()
    pasted.user(f"CI says:\n{ERROR}")
    edit(pasted, "a.ts")
    pasted.user("Now the docs")
    edit(pasted, "README.md")
    stored(archive, home, echo, pasted)
    (fix,) = archive.fix(ERROR)
    assert (fix.native_id, fix.command, [step.text for step in fix.steps]) == (pasted.id, None, ["a.ts"])


def test_other_work_is_no_remedy_for_an_error_that_was_not_seen_to_pass(archive, home):
    session = Claude()
    session.user("Build it")
    session.bash("npm run build", ERROR, failed=True)
    edit(session, "tsconfig.json")
    session.user("Now the docs")
    edit(session, "README.md")
    stored(archive, home, session)
    (fix,) = archive.fix(ERROR)
    assert (fix.outcome, [step.text for step in fix.steps]) == ("unknown", ["tsconfig.json"])


def test_codex_runs_count_and_every_text_goes_through_the_mask(archive, home):
    session = Codex()
    session.ask("Build it")
    session.run(
        "make hunter",
        "Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nld: cannot find library hunter",
    )
    session.run("apt install hunter", "Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n")
    session.run("make hunter", "Chunk ID: a1\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\n")
    stored(archive, home, session)
    (fix,) = archive.fix("cannot find library", mask=lambda text: text.replace("hunter", "*"))
    assert fix.outcome == "fixed" and "hunter" not in fix.model_dump_json()
    assert archive.fix("/a/b.c 12 ???") == archive.fix("lone \ud800") == []
    with pytest.raises(ThreadkeepError, match="error's text"):
        archive.fix(" ")


def test_the_mcp_tool_masks_secrets(archive, home):
    address = "postgres://shop:Zq8vT3mKx91Lp@db.internal/shop"
    session = failing(f"error: connection refused by {address}", f"psql {address}")
    edit(session, "db.ts", address)
    session.bash(f"psql {address}")
    stored(archive, home, session)

    async def ask():
        async with Client(build(archive)) as client:
            return await client.call_tool("fix", {"error": "error: connection refused"})

    answer = anyio.run(ask).content[0].text
    assert json.loads(answer)["fixes"][0]["outcome"] == "fixed"
    assert "[masked" in answer and "Zq8vT3" not in answer
