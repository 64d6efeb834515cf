"""Two machines, from `setup` to one history, as their user would go about it."""

import json
import shutil

from builders import Claude, Codex
from click.testing import CliRunner
from helpers import rows
from merge.machines import at_home, note_texts

from threadkeep import Archive
from threadkeep.app.cli.group import cli

COSTS = "SELECT session_id, sum(cost_usd) FROM usage GROUP BY ALL ORDER BY ALL"


def run(home, *words, input=None):
    with at_home(home):
        done = CliRunner().invoke(cli, list(map(str, words)), input=input, catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_two_homes_come_to_one_history_and_one_revives_what_the_other_deleted(tmp_path, monkeypatch):
    monkeypatch.delenv("THREADKEEP_ARCHIVE")
    desk = tmp_path / "desk"
    laptop = tmp_path / "laptop"
    chat = Claude()
    chat.exchange("plan the menu")
    helper = chat.subagent("a1")
    helper.exchange("list the leeks")
    rollout = Codex()
    rollout.exchange("buy leeks")
    for transcript, home in ((chat, desk), (helper, desk), (rollout, laptop)):
        transcript.save(home)
    setup = ("setup", "--yes", "--no-service", "--no-mcp", "--json", "--shared-folder", tmp_path / "shared")
    reports = [run(desk, *setup), run(laptop, *setup, "--key", "-", input=run(desk, "key", "show"))]
    run(desk, "note", chat.id, "from the desk")
    run(laptop, "note", rollout.id, "from the laptop")
    shutil.rmtree(desk / ".claude")
    for home in (desk, laptop, desk):
        run(home, "merge")

    one, other = (Archive(json.loads(report)["archive"]) for report in reports)
    with one, other:
        assert one.root != other.root and one.sessions() == other.sessions()
        assert {session.native_id for session in one.sessions()} >= {chat.id, rollout.id}
        costs = rows(one, COSTS)
        assert costs == rows(other, COSTS) and len(costs) == 3 and all(cost > 0 for _, cost in costs)
        assert note_texts(one) == note_texts(other) == ["from the desk", "from the laptop"]

        assert f"claude --resume {chat.id}" in run(laptop, "revive", chat.id)
        assert (chat.path(laptop).read_bytes(), helper.path(laptop).read_bytes()) == (chat.data, helper.data)
        chat.exchange("and a dessert")
        chat.save(laptop)
        run(laptop, "sync")
        for home in (laptop, desk):
            run(home, "merge")
        assert one.sessions() == other.sessions() and one.search("dessert")
        assert rows(one, "SELECT count(*) FROM usage") == [(4,)]
