"""A tool's prompt history stands in for a session's transcript, until that comes."""

from builders import Claude, append, jsonl, put
from care.looking import failures, holders
from helpers import found, rows, thread, views


def typed(words, session, second):
    at = 1772355600000 + second * 1000
    return {"display": words, "timestamp": at, "project": "/home/dev/shop", "sessionId": session.id}


def test_a_deleted_sessions_prompts_come_back_and_give_way_to_its_transcript(archive, home):
    s = Claude()
    s.exchange("Prune the quince")
    s.exchange("And the pear")
    history = put(home / ".claude/history.jsonl", jsonl(typed("Prune the quince", s, 1), typed("And the pear", s, 3)))
    archive.sync()
    assert thread(archive, s.id) == ["Prune the quince", "And the pear"]
    assert rows(archive, "SELECT title, project, prompt_count FROM sessions") == [("Prune the quince", "shop", 2)]

    s.exchange("Then rest")
    s.save(home)
    archive.sync()
    append(history, jsonl(typed("Then rest", s, 5)))
    archive.sync()
    assert thread(archive, s.id) == ["Prune the quince", "Done.", "And the pear", "Done.", "Then rest", "Done."]
    assert found(archive, "quince") == [s.id]
    assert b"".join(archive.raw(s.id)) == s.data
    in_place = views(archive)
    archive.rebuild()
    assert views(archive) == in_place


def test_a_session_that_only_the_history_holds_can_be_forgotten(archive, home):
    gone = Claude()
    kept = Claude()
    put(home / ".claude/history.jsonl", jsonl(typed("zyxquokka", gone, 1), typed("Keep this", kept, 2)))
    archive.sync()
    archive.forget(gone.id, dry_run=False)
    assert holders(archive.root, "zyxquokka") == []
    assert thread(archive, kept.id) == ["Keep this"]
    assert failures(archive) == []


def test_the_raw_bytes_of_a_subagent_are_its_own_file_where_it_has_one(archive, home):
    parent = Claude()
    child = parent.subagent("a1b2c3d")
    parent.user("Delegate")
    parent.line("progress", data={"type": "agent_progress", "agentId": child.agent, "message": child.user("Look")})
    archive.sync(child.save(home))
    archive.sync(parent.save(home))
    assert b"".join(archive.raw(child.agent)) == child.data
