"""The web API and the MCP server take every filter that `Archive` does, and give its answers."""

import json
from datetime import UTC, datetime

import anyio
import pytest
from builders import Claude, Codex
from fastapi.testclient import TestClient
from helpers import configure
from mcp import Client

from threadkeep.app.mcp.server import build
from threadkeep.app.web.server import create_app
from threadkeep.archive.transcripts.filters import Filters


@pytest.fixture
def web(archive):
    return TestClient(create_app(archive, "token"), "http://127.0.0.1", headers={"Authorization": "Bearer token"})


def test_every_filter_keeps_the_same_session_everywhere(archive, home, web):
    kept = Claude()
    other = Codex("/home/dev/blog", datetime(2026, 4, 2, tzinfo=UTC))
    kept.exchange("Feed the wombat", "The wombat is fed.")
    kept.bash("echo wombat", failed=True)
    other.exchange("Groom the wombat")
    kept.save(home.parent / "laptop")
    other.save(home)
    configure(archive, f'sources = [{{path = {json.dumps(str(home.parent / "laptop"))}, host = "laptop"}}]')
    archive.sync()
    archive.tag(kept.id, "pets")
    archive.star(kept.id)
    archive.collect("picked", kept.id)
    filters = {
        "origin": "claude-code",
        "project": "shop",
        "until": "2026-03-15",
        "model": "claude",
        "tool": "Bash",
        "session": kept.id,
        "author": "tool",
        "tag": "pets",
        "starred": True,
        "collection": "picked",
        "host": "laptop",
        "failed": True,
    }
    cases = [({name: value}, kept) for name, value in filters.items()] + [({"since": "2026-03-15"}, other)]
    assert {name for case, _ in cases for name in case} == Filters.__annotations__.keys()

    async def compare():
        async with Client(build(archive)) as client:

            async def ask(name, arguments):
                return json.loads((await client.call_tool(name, arguments)).content[0].text)

            for case, wanted in cases:
                listings = [
                    (await ask("list_sessions", case))["sessions"],
                    web.get("/api/sessions", params=case).json(),
                    web.get("/api/reports/sessions", params=case).json()["rows"],
                ]
                for found in listings:
                    assert [row["session_id"] for row in found] == [archive.session(wanted.id).session_id], case
                hits = [hit.message_id for hit in archive.search("wombat", **case)]
                assert [h["message_id"] for h in (await ask("search", case | {"query": "wombat"}))["hits"]] == hits
                assert [h["message_id"] for h in web.get("/api/search", params=case | {"q": "wombat"}).json()] == hits
                assert (await ask("report", case))["total"] == archive.report(**case).total, case

    anyio.run(compare)


def test_the_web_api_refuses_a_misspelt_filter(web):
    answer = web.get("/api/sessions?projct=shop")
    assert answer.status_code == 400 and "project" in answer.json()["detail"]
