"""A document shows the text that it had last."""

import json

from builders import put
from helpers import one


def latest(archive):
    session, title = one(archive, "SELECT document_id, title FROM documents")
    return title, [message.text for message in archive.transcript(session).messages]


def test_a_plan_that_goes_back_to_an_earlier_text_shows_that(archive, home):
    for title in ("Pears", "Quinces and plums", "Pears"):
        put(home / ".claude/plans/calm-wandering-otter.md", f"# {title}".encode())
        archive.sync()
        assert latest(archive) == (title, [f"# {title}"])
    archive.rebuild()
    assert latest(archive) == ("Pears", ["# Pears"])


def test_a_dated_text_is_the_latest_whatever_the_order_of_the_exports(archive, tmp_path):
    for day, words in ((1, "Pears"), (3, "Pears"), (2, "Plums")):
        project = {"uuid": "p1", "name": words, "docs": [], "prompt_template": words}
        project["updated_at"] = f"2026-03-0{day}T09:00:00Z"
        archive.sync(put(tmp_path / f"{day}/projects.json", json.dumps([project]).encode()))
    assert latest(archive) == ("Pears", ["Pears"])
