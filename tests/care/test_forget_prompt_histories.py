"""Lines of a prompt history that name no session go with it, or else `forget` names their file."""

import json

from builders import Claude, jsonl, new_id, put
from care.looking import failures, holders, stored
from helpers import found

START = 1772355600


def claude_history(home, *lines):
    entries = [{"display": words, "timestamp": (START + at) * 1000, "project": "/home/dev/shop"} for words, at in lines]
    return put(home / ".claude/history.jsonl", jsonl(*entries))


def chat(home, prompt):
    session = Claude()
    session.exchange(prompt)
    session.save(home)
    return session


def test_claude_codes_old_lines_go_with_their_session(archive, home):
    gone = chat(home, "Feed the zyxquokka")
    chat(home, "Keep this")
    history = claude_history(home, ("Feed the zyxquokka", 1), ("Keep this", 1), ("Long deleted", 9000))
    archive.sync()
    result = archive.forget(gone.id, dry_run=False)
    assert (result.shared_files, result.doubtful_files, result.inseparable_files) == ([str(history)], [], [])
    archive.sync()
    assert holders(archive.root, "zyxquokka") == []
    assert b"Keep this" in stored(archive)[str(history)]
    assert len(found(archive, "deleted")) == 1
    assert failures(archive) == []


def test_a_line_that_may_be_another_sessions_stays_and_its_file_is_named(archive, home):
    gone = chat(home, "Go on")
    chat(home, "Go on")
    history = claude_history(home, ("Go on", 1))
    archive.sync()
    assert archive.forget(gone.id, dry_run=False).doubtful_files == [str(history)]
    assert b"Go on" in stored(archive)[str(history)]


def test_a_line_of_the_sessions_time_in_other_words_has_its_file_named(archive, home):
    gone = chat(home, "Read this long paste")
    history = claude_history(home, ("Read [Pasted text #1 +90 lines]", 1))
    archive.sync()
    assert archive.forget(gone.id).doubtful_files == [str(history)]


def test_antigravitys_first_prompt_goes_with_its_conversation(archive, home):
    gone = new_id()
    folder = home / ".gemini/antigravity-cli"
    step = {"step_index": 0, "source": "USER_EXPLICIT", "type": "USER_INPUT", "status": "DONE"}
    step |= {"created_at": "2026-03-01T09:00:03Z", "content": "<USER_REQUEST>\nFeed the zyxquokka\n</USER_REQUEST>"}
    put(folder / f"brain/{gone}/.system_generated/logs/transcript.jsonl", jsonl(step))
    first = {"display": "Feed the zyxquokka", "timestamp": START * 1000, "workspace": "/work/depot"}
    other = first | {"display": "Keep this", "timestamp": (START + 900) * 1000}
    history = put(folder / "history.jsonl", jsonl(first, other))
    archive.sync()
    assert archive.forget(gone, dry_run=False).doubtful_files == []
    assert holders(archive.root, "zyxquokka") == []
    assert b"Keep this" in stored(archive)[str(history)]


def test_gemini_clis_prompts_after_clear_go_with_the_session_that_they_were_typed_in(archive, home):
    earlier = new_id()
    gone = new_id()
    folder = home / ".gemini/tmp/shop"
    lines = [("Keep this", "09:00:00"), ("/clear", "09:05:00"), ("Feed the zyxquokka", "09:06:00")]
    entries = [
        {"sessionId": earlier, "messageId": number, "type": "user", "message": words, "timestamp": f"2026-03-01T{at}Z"}
        for number, (words, at) in enumerate(lines)
    ]
    logs = put(folder / "logs.json", json.dumps(entries, indent=1).encode())
    at = entries[-1]["timestamp"]
    prompt = {"id": "m1", "timestamp": at, "type": "user", "content": "Feed the zyxquokka"}
    put(folder / "chats/session-2.jsonl", jsonl({"sessionId": gone, "projectHash": "ab", "startTime": at}, prompt))
    archive.sync()
    archive.forget(gone, dry_run=False)
    assert holders(archive.root, "zyxquokka") == []
    assert [entry["message"] for entry in json.loads(stored(archive)[str(logs)])] == ["Keep this", "/clear"]


def test_old_lines_that_arrive_after_a_forget_are_not_stored(archive, home):
    gone = chat(home, "Feed the zyxquokka")
    chat(home, "Keep this")
    archive.sync()
    archive.forget(gone.id, dry_run=False)
    history = claude_history(home, ("Feed the zyxquokka", 1), ("Keep this", 1))
    archive.sync()
    assert holders(archive.root, "zyxquokka") == []
    assert b"Keep this" in stored(archive)[str(history)]
