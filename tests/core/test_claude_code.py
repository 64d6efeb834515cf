import base64

import pytest
from builders import SONNET, Claude, append, jsonl, put, text
from helpers import found, one, rows, thread

TOKENS = "SELECT sum(input_tokens)::INT, sum(output_tokens)::INT FROM usage"
PROMPTS = "SELECT count(*) FROM messages WHERE author = 'human'"


def test_a_reply_over_several_lines_is_billed_once_at_its_largest_count(archive, home):
    s = Claude()
    s.user("Build it")
    s.assistant({"type": "thinking", "thinking": "A molethought."}, "r", {"output_tokens": 2}, stop=None)
    first = s.call("Bash", {"command": "make a"}, response="r", usage={"output_tokens": 90})
    second = s.call("Bash", {"command": "make b"}, response="r", usage={"output_tokens": 3})
    s.result(first, "ok")
    s.result(second, "Exit code 2\nlinker egretfault", failed=True)
    s.save(home)
    archive.sync()
    assert rows(archive, "SELECT model, output_tokens, round(cost_usd * 1e6), is_lower_bound FROM usage") == [
        (SONNET, 90, 1380, False)
    ]
    calls = rows(archive, "SELECT command, is_error, exit_code FROM tool_calls ORDER BY 1")
    assert calls == [("make a", False, None), ("make b", True, 2)]
    assert found(archive, "molethought") == found(archive, "egretfault") == [s.id]


def test_a_fork_shares_its_history_and_shows_it(archive, home):
    parent = Claude()
    parent.exchange("Common start")
    fork = parent.fork()
    parent.exchange("Parent goes on")
    fork.exchange("Fork goes on")
    fork.save(home)
    archive.sync()
    parent.save(home)
    archive.sync()
    assert one(archive, TOKENS) == (30, 15)
    assert found(archive, "common") == [parent.id]
    assert thread(archive, fork.id) == ["Common start", "Done.", "Fork goes on", "Done."]
    assert [m.inherited for m in archive.transcript(fork.id).messages] == [True, True, False, False]
    info = archive.session(fork.id)
    assert info.parent_session_id == info.logical_session_id == archive.session(parent.id).session_id


def test_a_declared_fork_owns_nothing_of_its_parent_even_with_new_line_ids(archive, home):
    parent = Claude()
    parent.exchange("Common start")
    fork = Claude(start=parent.clock)
    for record in parent.records:
        link = {"sessionId": parent.id, "messageUuid": record["uuid"]}
        fork.line(record["type"], message=record["message"], timestamp=record["timestamp"], forkedFrom=link)
    fork.exchange("Fork goes on first")
    parent.clock = fork.clock
    parent.exchange("Parent goes on later")
    parent.save(home)
    fork.save(home)
    archive.sync()
    assert found(archive, "common") == [parent.id]
    assert thread(archive, fork.id) == ["Common start", "Done.", "Fork goes on first", "Done."]


def test_subagents_in_all_three_layouts_are_sessions_of_their_own(archive, home):
    s = Claude()
    s.user("Ask three helpers")
    call = s.call("Task", {"prompt": "Inline task"})
    resume_at = s.last
    s.last = None
    s.exchange("Inline task", "Inline answer", isSidechain=True)
    s.last = resume_at
    s.result(call, "Inline answer")
    s.assistant("All done.")
    path = s.save(home)
    beside = s.subagent("a1")
    beside.exchange("Flat task")
    nested = s.subagent("a2")
    nested.exchange("Nested task")
    put(path.with_name("agent-a1.jsonl"), beside.data)
    put(nested.save(home).with_suffix(".meta.json"), b'{"agentType": "Explore", "description": "Look around"}')
    archive.sync()
    children = rows(archive, "SELECT title, agent FROM sessions WHERE relation = 'subagent' ORDER BY 1")
    assert children == [("Flat task", None), ("Inline task", None), ("Look around", "Explore")]
    assert one(archive, "SELECT count(DISTINCT logical_session_id) FROM sessions") == one(archive, PROMPTS) == 1
    assert thread(archive, s.id) == ["Ask three helpers", "All done."]
    child = archive.transcript(s.id).messages[1].blocks[0].child_session_id
    assert archive.session(child).title == "Inline task"


def test_a_subagent_keeps_its_link_to_a_parent_that_never_came(archive, home):
    child = Claude().subagent("a1")
    child.exchange("Orphan")
    child.save(home)
    archive.sync()
    (info,) = archive.sessions()
    assert info.parent_session_id and info.logical_session_id == info.session_id


def test_harness_text_is_not_a_prompt_and_commands_read_as_typed(archive, home):
    s = Claude()
    s.user("Caveat: local commands follow.", isMeta=True)
    s.user("<command-name>/clear</command-name>\n<command-args></command-args>")
    s.user("<local-command-stdout>ok</local-command-stdout>")
    s.user("Summary of the earlier conversation.", isCompactSummary=True)
    s.exchange(
        [
            text("<ide_opened_file>a.py</ide_opened_file>"),
            text("Tidy the imports\n<system-reminder>x</system-reminder>"),
        ]
    )
    s.user("<task-notification>done</task-notification>\nFull transcript available at: /tmp/x")
    s.user([text("[Request interrupted by user]")])
    s.user("<bash-input>ls</bash-input>")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["/clear", "Tidy the imports", "Done.", "!ls"]
    assert archive.session(s.id).title == "Tidy the imports"


def test_text_typed_while_busy_is_one_prompt_however_it_was_recorded(archive, home):
    s = Claude()
    s.exchange("Start")
    for words, has_attachment in (("Rename the lemurflag", True), ("Then push", False)):
        for operation in ({"operation": "enqueue", "content": words}, {"operation": "remove"}):
            s.records.append({"type": "queue-operation", "sessionId": s.id, "timestamp": s.now(), **operation})
        if has_attachment:
            s.line("attachment", attachment={"type": "queued_command", "prompt": words, "commandMode": "prompt"})
        s.assistant("Yes.")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Start", "Done.", "Rename the lemurflag", "Yes.", "Then push", "Yes."]


def test_a_rewind_leaves_a_side_branch_but_parallel_results_do_not(archive, home):
    s = Claude()
    s.user("First")
    one_call = s.call("Read", {"file_path": "/a"}, response="r")
    after_first_call = s.last
    other_call = s.call("Read", {"file_path": "/b"}, response="r")
    s.result(other_call, "b")
    s.last = after_first_call
    s.result(one_call, "a")
    s.assistant("Read both.")
    rewind_to = s.line("progress", data={})["uuid"]
    s.exchange("Wrong turn", "Oops.")
    s.last = rewind_to
    s.exchange("Right turn")
    s.save(home)
    archive.sync()
    assert rows(archive, "SELECT text FROM messages WHERE NOT on_main_path ORDER BY 1") == [("Oops.",), ("Wrong turn",)]
    assert thread(archive, s.id) == ["First", "Read both.", "Right turn", "Done."]
    assert found(archive, "oops") == [s.id]


def test_compaction_and_links_to_nothing_keep_the_main_path_whole(archive, home):
    s = Claude()
    s.exchange("Before")
    s.line("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid="not-in-this-file")
    s.user("The story so far.", isCompactSummary=True)
    s.exchange("After")
    s.user("Dangling", parentUuid="nowhere")
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Before", "Done.", "After", "Done.", "Dangling"]
    assert rows(archive, "SELECT kind FROM events") == [("compact_boundary",)]


def test_spilled_output_is_searched_and_shown_as_its_call_whichever_file_comes_first(archive, home):
    s = Claude()
    s.user("List")
    s.bash("ls", f"<persisted-output>\nFull output saved to: C:\\u\\{s.id}\\tool-results\\x1.txt\n\nPreview:\nfirst")
    put(s.path(home).with_suffix("") / "tool-results/x1.txt", b"first\nand much later a wombatline")
    archive.sync()
    s.save(home)
    archive.sync()
    (hit,) = archive.search("wombatline")
    result = archive.transcript(s.id).messages[-1]
    assert hit.message_id == result.message_id and result.blocks[0].text.endswith("wombatline")
    assert b"".join(archive.raw(s.id)) == s.data


def test_a_refusal_is_an_error_with_a_column_of_its_own(archive, home):
    s = Claude()
    s.bash("rm -r /", "The user doesn't want to proceed with this tool use.", failed=True)
    s.call("Bash", {"command": "sleep 9"})
    s.save(home)
    archive.sync()
    assert rows(archive, "SELECT is_error, refused FROM tool_calls ORDER BY command") == [(True, True), (None, None)]


def test_an_image_is_kept_but_never_indexed(archive, home):
    picture = bytes(range(256)) * 4
    encoded = base64.b64encode(picture).decode()
    s = Claude()
    s.user([{"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": encoded}}, text("Why?")])
    s.bash("base64 a.png", f"before {encoded} after")
    s.save(home)
    archive.sync()
    kept = archive.attachment(one(archive, "SELECT attachment_id FROM attachments WHERE available"))
    assert (kept.data, kept.media_type) == (picture, "image/png")
    assert not archive.search(encoded[:12] + "*") and found(archive, "before after") == [s.id]


def test_titles_rank_custom_over_summary_over_prompt_and_a_summary_follows_its_leaf(archive, home):
    first = Claude()
    second = Claude()
    leaf = first.exchange("First prompt")["uuid"]
    second.records.append({"type": "summary", "summary": "About the first", "leafUuid": leaf})
    second.exchange("Second prompt")
    path = first.save(home)
    archive.sync()
    second.save(home)
    archive.sync()
    assert [archive.session(s.id).title for s in (first, second)] == ["About the first", "Second prompt"]
    append(path, jsonl({"type": "custom-title", "customTitle": "Mine", "sessionId": first.id}))
    assert archive.sync().updated == 1 and archive.session(first.id).title == "Mine"


def test_a_session_is_named_by_its_file_and_filed_under_its_first_folder(archive, home):
    s = Claude("C:\\Users\\dev\\my-web_app")
    s.exchange("Carried over", sessionId="another-session")
    s.exchange("Elsewhere", cwd="C:\\Users\\dev\\my-web_app\\src")
    s.save(home)
    archive.sync()
    assert rows(archive, "SELECT native_id, project, prompt_count FROM sessions") == [(s.id, "my-web_app", 2)]


def test_synthetic_replies_are_not_billed_and_unknown_records_are_counted(archive, home):
    s = Claude()
    s.user("Hello")
    s.model = "<synthetic>"
    s.assistant("API Error: overloaded")
    s.records.append({"type": "invented-later", "x": [1]})
    s.save(home)
    assert archive.sync().problems == 0
    assert rows(archive, "FROM usage") == [] and thread(archive, s.id) == ["Hello"]
    assert rows(archive, "SELECT kind FROM events WHERE is_unknown") == [("invented-later",)]


@pytest.mark.parametrize("agent", ["a1", "a2", "a3", "a4"])
def test_a_forks_replay_of_a_delegation_still_leads_to_the_subagent(archive, home, agent):
    s = Claude()
    s.result(s.call("Task", {"prompt": "Look"}), "Done", toolUseResult={"agentId": agent})
    child = s.subagent(agent)
    fork = s.fork()
    child.exchange("Look")
    for each in (s, fork, child):
        each.save(home)
        archive.sync()
    assert archive.transcript(fork.id).messages[0].blocks[0].child_session_id == archive.session(agent).session_id


def test_lines_that_name_each_other_as_parent_hide_nothing_before_them(archive, home):
    s = Claude()
    s.exchange("Before")
    s.exchange("Tangled")
    s.records[2]["parentUuid"] = s.last
    s.save(home)
    archive.sync()
    assert thread(archive, s.id) == ["Before", "Done.", "Tangled", "Done."]


def test_a_reply_written_before_its_prompt_is_on_the_main_path(archive, home):
    s = Claude()
    s.exchange("First")
    s.exchange("Second", "Early.")
    s.records[2:] = s.records[:1:-1]
    s.save(home)
    archive.sync()
    assert rows(archive, "FROM messages WHERE NOT on_main_path") == [] and "Early." in thread(archive, s.id)


def test_a_preview_starts_after_the_harnesss_header(archive, home):
    s = Claude()
    s.bash("a", "Exit code 2\nno such file", failed=True)
    s.bash("b", "<tool_use_error>Read it first.</tool_use_error>", failed=True)
    s.bash("c", "<persisted-output>\nFull output saved to: /tmp/x.txt\n\nPreview (first 2KB):\nfirst line")
    s.bash("d", "<retrieval_status>success</retrieval_status>\n\n<output>\nbuilt")
    s.save(home)
    archive.sync()
    previews = rows(archive, "SELECT output_preview FROM tool_calls ORDER BY command")
    assert previews == [("no such file",), ("Read it first.",), ("first line",), ("built",)]
