import json
import os
import re
from pathlib import Path

import format_fixtures as fixtures
import pytest
from builders import put, zipped
from helpers import configure, rows, threadkeep

DOCS = Path(__file__).parents[2] / "docs"


def test_explain_says_what_each_file_is_or_why_not_and_stores_nothing(archive, tmp_path):
    folder = fixtures.lay_out(tmp_path / "input", ["claude-ai"]) / "claude-ai"
    members = {name: (folder / name).read_bytes() for name in ("conversations.json", "users.json")}
    bundle = put(tmp_path / "export.zip", zipped({**members, "\x1b[2Jempty.json": b"[]"}))
    printed = threadkeep("ingest", "--explain", bundle, tmp_path / "absent").stdout.decode()
    assert "conversations.json\n  claude-ai: Known by its content." in printed
    assert "has the keys {uuid, email_address}" in printed and "example.com" not in printed
    assert "It is empty." in printed and "\x1b" not in printed and "absent\n  passed over: It cannot be read" in printed
    assert not archive.root.exists()


def test_a_claude_ai_manifest_is_not_kept_and_asks_for_its_zips(archive):
    manifest = fixtures.FIXTURES / "claude-ai" / "input" / "manifest-1.json"
    (failure,) = archive.sync(manifest).failed
    assert "Download the ZIPs" in failure.error and failure.error == archive.explain(manifest)[0].reason
    assert archive.status().files == 0


def test_every_tools_usual_folder_is_read_and_listed(archive, home, tmp_path):
    folder = fixtures.lay_out(tmp_path / "input")
    for name, place in {
        "gemini-cli/.gemini": ".gemini",
        "hermes/.hermes": ".hermes",
        "pi/.pi": ".pi",
        "cursor/.cursor": ".cursor",
        "copilot-cli": ".copilot",
        "claude-code": ".claude",
        "codex": ".codex",
        "antigravity/brain": ".gemini/antigravity-cli/brain",
        "opencode/opencode": ".local/share/opencode",
    }.items():
        (home / place).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).rename(home / place)
    configure(archive, f"sources = [{json.dumps(str(folder / 'grok'))}]")
    before = {tool.origin: (sum(place.files for place in tool.folders), tool.sessions) for tool in archive.sources()}
    assert (before["pi"], before["chatgpt"], before[None]) == ((2, 0), (0, 0), (1, 0))
    archive.sync()
    assert {tool.origin: tool.sessions for tool in archive.sources() if tool.sessions} == {
        "antigravity": 1,
        "claude-code": 6,
        "codex": 4,
        "copilot-cli": 1,
        "cursor": 2,
        "gemini-cli": 3,
        "grok": 2,
        "hermes": 4,
        "opencode": 3,
        "pi": 2,
    }
    assert re.search(r"\npi +2 +~.\.pi.agent.sessions +2 files", threadkeep("sources").stdout.decode())


@pytest.fixture
def example(tmp_path, home):
    """The package in the docs, installed in a folder of its own."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", (DOCS / "adding-a-source.md").read_text("utf-8"), re.S))
    entry_points = blocks["toml"].replace("project.entry-points.", "").replace('"', "")
    put(tmp_path / "site" / "pigeon-1.dist-info" / "METADATA", b"Name: pigeon\nVersion: 1\n")
    put(tmp_path / "site" / "pigeon-1.dist-info" / "entry_points.txt", entry_points.encode())
    put(home / ".pigeon" / "logs" / "a.log", blocks["json"].encode())
    return put(tmp_path / "site" / "threadkeep_pigeon.py", blocks["python"].encode())


def search_path(module):
    return os.pathsep.join(filter(None, [str(module.parent), os.environ.get("PYTHONPATH")]))


def test_the_source_in_the_docs_works_through_its_entry_point(example, archive):
    threadkeep("sync", PYTHONPATH=search_path(example))
    messages = json.loads(threadkeep("show", "c1", "--json").stdout)["messages"]
    said = [(m["author"], m["text"]) for m in messages if m["text"]]
    assert said == [("human", "Which way is home?"), ("assistant", "North.")]
    assert rows(archive, "SELECT command, is_error FROM tool_calls") == [("compass", False)]
    assert rows(archive, "SELECT input_tokens, cache_read_tokens, output_tokens FROM usage") == [(30, 70, 9)]
    assert len(example.read_text().splitlines()) < 60


def test_a_source_that_cannot_be_loaded_is_named(example):
    example.write_text("import nothing_of_the_kind")
    assert b"threadkeep_pigeon:SOURCE" in threadkeep("sync", status=1, PYTHONPATH=search_path(example)).stderr


def test_the_table_in_the_docs_has_every_origin(archive):
    table = (DOCS / "sources.md").read_text("utf-8")
    assert [t.origin for t in archive.sources() if f"`{t.origin}`" not in table] == []
