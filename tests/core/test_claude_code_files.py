"""Where Claude Code's files are, and what lies beside its transcripts."""

import json

import pytest
from builders import Claude, append, jsonl, new_id, put
from care.looking import failures, holders
from helpers import found, one, rows, thread


def typed(words, session, **fields):
    return {"display": words, "timestamp": 1772355600000, "project": "/home/dev/shop", "sessionId": session, **fields}


def test_the_desktop_apps_sessions_are_found_on_each_platform_and_have_its_titles(archive, home, monkeypatch):
    for variable in ("XDG_CONFIG_HOME", "APPDATA", "LOCALAPPDATA"):
        monkeypatch.delenv(variable, raising=False)
    roots = [
        "Library/Application Support",
        ".config",
        "AppData/Roaming",
        "AppData/Local/Packages/Claude_abc123/LocalCache/Roaming",
    ]
    for root in roots:
        s = Claude()
        s.exchange("Sort the invoices")
        sandbox = home / root / "Claude/local-agent-mode-sessions/account/team/local_1"
        s.save(sandbox)
        put(sandbox.with_suffix(".json"), jsonl({"sessionId": "local_1", "cliSessionId": s.id, "title": root}))
        put(sandbox / ".claude/.credentials.json", b'{"accessToken": "zyxsecret"}')
    archive.sync()
    assert sorted(info.title for info in archive.sessions()) == sorted(roots)
    assert holders(archive.root, "zyxsecret") == []


def test_another_tools_files_are_not_taken_for_claude_codes(archive, home):
    s = Claude()
    s.exchange("Hello")
    put(home / f".iflow/projects/-shop/{s.id}.jsonl", s.data)
    envelope = {"uuid": new_id(), "parentUuid": None, "sessionId": new_id(), "isSidechain": True}
    qwen = jsonl(
        envelope | {"type": "system", "systemPayload": {}},
        envelope | {"type": "user", "message": {"role": "user", "parts": [{"text": "Hello"}]}},
    )
    project = home / "qwen/projects/-shop"
    put(project / f"chats/{new_id()}.jsonl", qwen)
    put(project / f"subagents/{new_id()}/agent-1.jsonl", qwen)
    put(project / f"subagents/{new_id()}/agent-1.meta.json", b'{"description": "Look"}')
    put(project / "memory/MEMORY.md", b"# Notes")
    put(home / "shop/docs/plans/add-logging-support.md", b"# Logging")
    assert [file.path for file in archive.explain(home) if (file.format or "").startswith("claude")] == []


def test_plans_and_memories_are_searched(archive, home):
    files = {
        "plans/calm-wandering-otter.md": "ploverplan",
        "projects/-shop/memory/MEMORY.md": "shopmemory",
        "projects/-depot/memory/MEMORY.md": "depotmemory",
        "agent-memory/reviewer/MEMORY.md": "agentmemory",
        "CLAUDE.md": "usermemory",
    }
    for name, word in files.items():
        put(home / ".claude" / name, f"# Notes\n\n{word}".encode())
    assert archive.sync().problems == 0
    assert len({hit.session_id for word in files.values() for hit in archive.search(word)}) == len(files)


@pytest.mark.parametrize("name", ["custom-title.json", "sessions-index.json"])
def test_a_title_beside_the_transcript_names_the_session_and_is_forgotten_with_it(archive, home, name):
    s = Claude()
    s.exchange("Hello")
    other = Claude()
    other.exchange("Goodbye")
    other.save(home)
    folder = s.save(home).parent
    if name == "custom-title.json":
        put(folder / s.id / name, b'{"customTitle": "zyxtitle"}')
    else:
        entries = [{"sessionId": s.id, "summary": "zyxtitle"}, {"sessionId": other.id, "summary": "Goodbye"}]
        put(folder / name, json.dumps({"version": 1, "entries": entries}).encode())
    archive.sync()
    assert archive.session(s.id).title == "zyxtitle"
    archive.forget(s.id, dry_run=False)
    assert holders(archive.root, "zyxtitle") == []


def test_the_prompt_history_repeats_no_transcript_and_forget_reaches_it(archive, home):
    s = Claude()
    s.exchange("Feed the zyxquokka")
    history = put(home / ".claude/history.jsonl", jsonl(typed("Feed the zyxquokka", s.id), typed("zyxkept", new_id())))
    archive.sync(s.save(home))
    archive.sync()
    assert thread(archive, s.id) == ["Feed the zyxquokka", "Done."]
    assert found(archive, "zyxquokka") == [s.id]
    assert b"".join(archive.raw(s.id)) == s.data

    archive.forget(s.id, dry_run=False)
    assert holders(archive.root, "zyxquokka") == []
    append(history, jsonl(typed("The zyxquokka again", s.id)))
    archive.sync()
    assert holders(archive.root, "zyxquokka") == []
    assert holders(archive.root, "zyxkept")
    assert failures(archive) == []


def test_a_prompt_of_no_session_is_searched_with_its_pasted_text(archive, home):
    pastes = {"1": {"id": 1, "type": "text", "content": "heronerror"}}
    put(home / ".claude/history.jsonl", jsonl(typed("Why [Pasted text #1 +2 lines]?", None, pastedContents=pastes)))
    archive.sync()
    assert len(archive.search("heronerror")) == 1
    assert one(archive, "SELECT count(*) FROM messages WHERE author = 'human'") == 0
    assert rows(archive, "FROM problems") == []
