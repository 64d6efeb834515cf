import json

import pytest
from helpers import one, rows, thread

from threadkeep.archive.sources import pi


def write(folder, session, *entries, **header):
    folder.mkdir(parents=True, exist_ok=True)
    lines = [{"type": "session", "id": session, "timestamp": "2026-03-01T09:00:00Z", "cwd": "/work", **header}]
    for number, entry in enumerate(entries, 1):
        parent = f"e{number - 1}" if number > 1 else None
        lines.append({"id": f"e{number}", "parentId": parent, "timestamp": f"2026-03-01T09:00:0{number}Z", **entry})
    path = folder / f"2026-03-01T09-00-00-000Z_{session}.jsonl"
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def message(role, content, **more):
    return {"type": "message", "message": {"role": role, "content": content, **more}}


def test_every_kind_of_usage_counts_once_in_a_session_and_its_fork(archive, tmp_path):
    used = {"input": 1, "cacheWrite": 8, "cacheWrite1h": 6}
    entries = [
        message("assistant", "Pears", model="auto", responseModel="big", provider="ollama", usage=used),
        message("toolResult", "Found", toolCallId="c", usage={"input": 2}),
        {"type": "usage", "kind": "cache_warm", "model": "small", "provider": "p", "usage": {"input": 3}},
        {"type": "compaction", "summary": "So far", "usage": {"input": 4}},
        {"type": "branch_summary", "summary": "Aside", "fromHook": True, "usage": {"input": 5}},
    ]
    original = write(tmp_path / "in", "orchard", *entries)
    write(tmp_path / "in", "copy", *entries, message("user", "More"), parentSession=f"C:\\pi\\{original.name}")
    archive.sync(tmp_path / "in")
    assert rows(archive, "SELECT input_tokens, model, cache_write_1h_tokens FROM usage ORDER BY 1") == [
        (1, "big", 6),
        (2, None, 0),
        (3, "small", 0),
        (4, "auto", 0),
        (5, None, 0),
    ]
    assert one(archive, "SELECT DISTINCT session_id FROM usage") == archive.session("copy").parent_session_id


def test_a_skills_text_is_not_the_persons_and_nested_calls_have_outcomes(archive, tmp_path):
    call = {"id": "n", "name": "bash", "arguments": {"command": "prune"}, "status": "error", "error": "No shears"}
    write(
        tmp_path / "in",
        "orchard",
        message("user", '<skill name="prune" location="/s">\nCut in winter.\n</skill>\n\nthe pears'),
        message("toolResult", "Failed", toolCallId="c", nestedCalls={"calls": [call]}),
    )
    archive.sync(tmp_path / "in")
    assert thread(archive, "orchard") == ["/skill:prune the pears"]
    assert one(archive, "SELECT command, is_error FROM tool_calls") == ("prune", True)


@pytest.mark.parametrize("where", ["variable", "settings"])
def test_a_moved_session_folder_is_read(archive, home, monkeypatch, where):
    write(home / "moved", "orchard", message("user", "Pears"))
    if where == "variable":
        monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", str(home / "moved"))
    else:
        (home / ".pi/agent").mkdir(parents=True)
        (home / ".pi/agent/settings.json").write_text('{"sessionDir": "~/moved"}')
    archive.sync()
    assert thread(archive, "orchard") == ["Pears"]


def test_a_relative_session_folder_is_not_guessed_at(home):
    assert pi.SOURCE.folders(home, {"PI_CODING_AGENT_SESSION_DIR": "."}) == [home / ".pi/agent/sessions"]
