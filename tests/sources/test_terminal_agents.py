"""Qwen Code, Kimi, Grok Build, Mistral Vibe, DeepSeek Harness and OpenClaw, beyond what every parser faces."""

import json
import shutil

import format_fixtures as fixtures
import pytest
import zstandard
from builders import put
from helpers import one, rows

from threadkeep.archive.sources.places import terminal_agents as places
from threadkeep.archive.sources.terminal_agents import kimi_code

# For each tool: its own folder, and the variable that moves that.
TOOLS = {
    "qwen-code": (".qwen", "QWEN_HOME"),
    "kimi-code": (".kimi-code", "KIMI_CODE_HOME"),
    "kimi-cli": (".kimi", "KIMI_SHARE_DIR"),
    "grok-build": (".grok", "GROK_HOME"),
    "mistral-vibe": (".vibe", "VIBE_HOME"),
    "deepseek-harness": (".dsh", "DSH_HOME"),
    "openclaw": (".openclaw", "OPENCLAW_STATE_DIR"),
}


def install(home, *names):
    for name in names:
        shutil.copytree(fixtures.FIXTURES / name / "input", home, dirs_exist_ok=True)


def main_sessions(archive):
    return dict(rows(archive, "SELECT origin, session_id FROM sessions WHERE title = 'Scales'"))


def test_each_tool_is_found_and_gives_its_edits_and_a_handoff(archive, home):
    install(home, *TOOLS)
    archive.sync()
    query = "SELECT origin, path, lines_added, lines_removed FROM file_edits JOIN sessions USING (session_id)"
    assert sorted(rows(archive, query)) == [(name, "/work/depot/scale.py", 1, 1) for name in sorted(TOOLS)]
    sessions = main_sessions(archive)
    assert sessions.keys() == TOOLS.keys()
    for session in sessions.values():
        brief = archive.handoff(session).text
        assert "Weigh the parcel" in brief and "scale.py" in brief and "Shake it" not in brief


def test_history_that_is_copied_or_summed_twice_counts_once(archive, home):
    install(home, *TOOLS)
    archive.sync()
    query = "SELECT origin, sum(u.output_tokens)::INT FROM usage AS u JOIN sessions USING (session_id) GROUP BY ALL"
    # Each has one request of 20. The rest are those of a thrown-away reply, another chat, a fork or a compaction.
    extra = {"qwen-code": 7 + 2, "mistral-vibe": 2 + 3, "deepseek-harness": 7}
    assert dict(rows(archive, query)) == {name: 20 + extra.get(name, 0) for name in TOOLS}
    assert one(archive, "SELECT count(*) FROM messages WHERE author = 'human' AND text LIKE 'Weigh%'") == len(TOOLS)


def test_a_tool_is_followed_to_a_folder_of_any_name(archive, home, monkeypatch):
    install(home, *TOOLS)
    for number, (folder, variable) in enumerate(TOOLS.values()):
        monkeypatch.setenv(variable, str((home / folder).rename(home / f"moved-{number}")))
    archive.sync()
    assert main_sessions(archive).keys() == TOOLS.keys()
    assert {origin for (origin,) in rows(archive, "SELECT origin FROM sessions")} == TOOLS.keys()


def test_settings_and_other_variables_move_a_folder_too(home):
    put(home / ".qwen" / "settings.json", b'{"advanced": {"runtimeOutputDir": "~/runs"}}')
    put(home / ".vibe" / "config.toml", b'[session_logging]\nsave_dir = "~/logs"')
    former = put(home / "other" / ".clawdbot" / "agents" / "work" / "sessions" / "a.jsonl", b"").parent
    assert home / "runs" / "projects" in places.qwen_code(home, {})
    assert home / "q" / "projects" in places.qwen_code(home, {"QWEN_RUNTIME_DIR": str(home / "q")})
    assert home / "logs" in places.mistral_vibe(home, {})
    assert former in places.openclaw(home, {"OPENCLAW_HOME": "~/other"})


def test_forget_leaves_no_word_of_a_session(archive, home):
    install(home, *TOOLS)
    archive.sync()
    assert b"quillwort" in fixtures.stored_bytes(archive)
    forks = [session for (session,) in rows(archive, "SELECT session_id FROM sessions WHERE relation = 'fork'")]
    for session in [*forks, *main_sessions(archive).values()]:
        archive.forget(session, dry_run=False)
    for path in [path for path in home.rglob("*") if path.is_file()]:
        path.touch()
    archive.sync()
    stored = fixtures.stored_bytes(archive)
    words = [b"quillwort", b"Scales", b"grams", b"Find the parcel", b"on the shelf", b"In pounds", b"PNG"]
    assert [word for word in words if word in stored] == []
    assert b"An old parcel" in stored


def test_only_a_subagents_report_names_a_child():
    def child(output):
        (result,) = kimi_code._result({"toolCallId": "c", "result": {"output": output}}, "s")
        return result.child

    assert child("agent_id: agent-0\nactual_subagent_type: explore\nstatus: completed") == "s\x1fagent-0"
    assert child("agent_id: a-line-of-some-file") is None


def test_a_change_to_the_settings_in_a_side_file_stores_nothing(archive, home):
    install(home, "mistral-vibe")
    archive.sync()
    before = fixtures.stored_bytes(archive)
    path = next(home.rglob("*_feed0000/meta.json"))
    meta = json.loads(path.read_bytes())
    path.write_text(json.dumps(meta | {"system_prompt": "Be brief."}))
    archive.sync()
    assert fixtures.stored_bytes(archive) == before
    path.write_text(json.dumps(meta | {"title": "Weights"}))
    archive.sync()
    assert one(archive, "SELECT title FROM sessions WHERE native_id = 'feed0000'") == "Weights"


def test_a_log_of_several_zstd_frames_is_followed_as_it_grows(archive, home):
    plain = next((fixtures.FIXTURES / "deepseek-harness").rglob("*2041/session.jsonl"))
    frames = [zstandard.compress(line) for line in plain.read_bytes().splitlines(keepends=True)]
    path = home / ".dsh" / "sessions" / "--work-depot--" / plain.parent.name / "session.jsonl.zstd"
    for count, messages in ((2, 1), (len(frames), 5)):
        put(path, b"".join(frames[:count]))
        assert archive.sync().failed == []
        assert one(archive, "SELECT count(*) FROM messages") == messages


@pytest.mark.parametrize("name", ["qwen-code", "pi"])
def test_a_transcript_outside_its_folder_is_taken_for_no_other_tool(archive, tmp_path, name):
    transcript = sorted((fixtures.FIXTURES / name / "input").rglob("*.jsonl"))[0]
    (file,) = archive.explain(put(tmp_path / "saved.jsonl", transcript.read_bytes()))
    assert file.origin == name
