"""An answer that is empty, cut short or incomplete says why."""

import json

import anyio
import click
import pytest
from builders import Claude
from fastapi.testclient import TestClient
from helpers import sync_until, threadkeep
from mcp import Client

from threadkeep.app.cli.group import cli
from threadkeep.app.mcp.server import build
from threadkeep.app.web.server import create_app


@pytest.fixture
def history(archive, home):
    for prompt in ("Push with --force", "Feed the wombat"):
        chat = Claude()
        chat.exchange(prompt)
        chat.save(home)
    archive.sync()


def answers_about(archive, word):
    async def ask_as_agent():
        async with Client(build(archive)) as client:
            hits = await client.call_tool("search", {"query": word})
            pack = await client.call_tool("context_pack", {"topic": word, "budget_tokens": 500})
        assert not hits.is_error and not pack.is_error
        return ["incomplete" in json.loads(answer.content[0].text) for answer in (hits, pack)]

    web = TestClient(create_app(archive, "token"), "http://127.0.0.1", headers={"Authorization": "Bearer token"})
    commands = (["search", word], ["query", "run", "saved"], ["export", "--search", word])
    return {
        *anyio.run(ask_as_agent),
        "Not searched yet" in web.get("/parts/list", params={"q": word}).text,
        *(b"Indexing is still pending" in threadkeep(*words).stderr for words in commands),
    }


def test_every_search_says_when_indexing_is_owed(archive, history, home):
    late = Claude()
    late.exchange("Groom the wombat")
    late.save(home)

    sync_until(archive, "search")
    archive.save_query("saved", "wombat")
    assert answers_about(archive, "wombat") == {True}
    archive.sync()
    assert answers_about(archive, "wombat") == {False}


@pytest.mark.parametrize("words", [["list"], ["report"], ["search", "wombat"]])
def test_a_misspelt_origin_gets_the_real_ones(history, words):
    done = threadkeep(*words, "--origin", "claude")
    assert done.stdout == b"" and b"The archive holds: claude-code." in done.stderr


def test_a_misspelt_command_project_tag_or_table_gets_the_right_name(history, archive):
    (project,) = archive.facets().projects
    assert f"Did you mean {project!r}?" in threadkeep("list", "--project", f"{project}s").stderr.decode()
    archive.tag(archive.sessions()[0].session_id, "billing")
    assert b"Did you mean 'billing'?" in threadkeep("list", "--tag", "biling").stderr
    assert b"Did you mean 'search'?" in threadkeep("serch", "wombat", status=2).stderr
    for given, meant in (("session", "sessions"), ("sesions", "sessions"), ("notes", "session_notes")):
        assert f'Did you mean "{meant}"?' in threadkeep("sql", f"FROM {given}", status=2).stderr.decode()


def test_a_message_id_given_for_a_session_says_how_to_read_it(history, archive):
    hit, *_ = archive.search("wombat")
    advice = threadkeep("show", hit.message_id, status=1).stderr.decode()
    assert b"wombat" in threadkeep(*advice.partition("threadkeep ")[2].split()).stdout


def test_a_misspelt_option_is_pointed_out_but_a_flag_can_be_searched_for(history):
    assert b"the option --project?" in threadkeep("search", "wombat", "--projct", "shop").stderr
    done = threadkeep("search", "--force")
    assert b"Push with" in done.stdout and done.stderr == b""


def test_a_list_says_when_it_is_cut_short(history):
    assert [b"There are more" in threadkeep("list", "--limit", n).stderr for n in (1, 2)] == [True, False]


def test_a_file_that_cannot_be_written_is_named_plainly(history, tmp_path):
    (tmp_path / "file").touch()
    said = threadkeep("export", "--all", "-o", tmp_path / "file/all.md", status=1).stderr.decode()
    assert str(tmp_path / "file") in said and "Errno" not in said


def test_no_help_line_is_cut_off():
    context = click.Context(cli, terminal_width=60)
    groups = [cli, *(cli.get_command(context, name) for name in cli.list_commands(context))]
    listings = [group.get_help(context).partition("Commands:")[2] for group in groups]
    assert sum(map(bool, listings)) > 4 and not any("..." in listing for listing in listings)
