"""Titles, projects and documents."""

import dataclasses
import json

import pytest
from builders import Claude, put
from helpers import one, rows, views

from threadkeep.archive import sources
from threadkeep.archive.sources import common

REQUEST = "Add a picking rota."


def title_after(archive, home, *prompts):
    chat = Claude()
    for prompt in prompts:
        chat.exchange(prompt)
    archive.sync(chat.save(home))
    return archive.session(chat.id).title


@pytest.mark.parametrize(
    ("prompts", "title"),
    [
        (["/clear", "/model opus", "<bash-input>git fetch</bash-input>", "/review", REQUEST], REQUEST),
        (["Hi!", "2", "yes, go on", "[Image #1]", REQUEST], REQUEST),
        (["/clear", "/check-todos", "8"], "/check-todos"),
        (["/review 158", REQUEST], "/review 158"),
        (["/srv/app.log", REQUEST], "/srv/app.log"),
        (["修复", REQUEST], "修复"),
        (["/clear"], "/clear"),
    ],
)
def test_the_title_is_the_first_prompt_that_says_what_the_session_is_about(archive, home, prompts, title):
    assert title_after(archive, home, *prompts) == title


def test_a_title_leaves_out_the_wrapper_of_pasted_text(archive, home):
    prompt = '<pasted_content id="1">\nrow 4 differs\n</pasted_content id="1">\nWhy?'
    title = title_after(archive, home, prompt)
    assert "Why?" in title and "pasted_content" not in title


@pytest.mark.parametrize("parent_first", [True, False])
def test_a_subagent_has_its_parents_project_whichever_arrives_first(archive, home, parent_first):
    parent = Claude("/srv/orchard")
    parent.exchange("Count the pears")
    child = parent.subagent("a1")
    child.cwd = "/srv/orchard/rows/north"
    child.exchange("Count this row")
    for chat in (parent, child) if parent_first else (child, parent):
        archive.sync(chat.save(home))
    assert rows(archive, "SELECT cwd, project FROM sessions ORDER BY cwd") == [
        ("/srv/orchard", "orchard"),
        ("/srv/orchard/rows/north", "orchard"),
    ]


@pytest.fixture
def plans(monkeypatch):
    """Makes a Claude Code line with a `plan` give a document."""
    registry = sources.registry()
    source = registry["claude-code"]

    def parse(record, *others):
        line = json.loads(bytes(record.data))
        if "plan" in line:
            return common.document("plan", "rota", "The rota", line["plan"], "/srv/orchard")
        return source.parse(record, *others)

    monkeypatch.setitem(registry, "claude-code", dataclasses.replace(source, parse=parse))


def test_a_document_is_searched_and_shown_but_counted_nowhere(archive, home, plans):
    counted = ("sessions", "messages", "session_messages", "session_profiles", "session_tree", "day_rollups", "threads")
    chat = Claude()
    chat.exchange("Plan the harvest", version="2.1.7")
    archive.sync(chat.save(home))
    before = views(archive, counted)
    assert one(archive, "SELECT tool_version FROM sessions") == "2.1.7"

    for text in ("Quinces first.", "Damsons first.", "Medlars first."):
        put(chat.path(home), chat.data + json.dumps({"plan": text}).encode() + b"\n")
        assert archive.sync().new == 0
        document, *described = one(archive, "SELECT document_id, kind, title, project, text FROM documents")
        assert described == ["plan", "The rota", "orchard", text]
        assert [message.text for message in archive.transcript(document).messages] == [text]

    assert one(archive, "SELECT versions FROM documents") == 3
    assert [hit.session_id for hit in archive.search("quinces")] == [document]
    assert views(archive, counted) == before
    assert archive.report("activity").total["message_count"] == 2
    assert archive.report().total["missing_usage_sessions"] == 0
