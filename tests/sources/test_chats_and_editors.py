"""Antigravity's outcomes and workspaces, Cursor's tags, and the rarer parts of chat exports."""

import json

import pytest
from builders import chatgpt, jsonl, new_id, put, zipped
from care.looking import holders
from helpers import found, one, rows, thread

from threadkeep.archive.sources.antigravity.parser import without_header

CHAT = "feed0000-0000-4000-8000-000000000002"
PROMPTS = "SELECT text FROM messages WHERE author = 'human' ORDER BY text"
TIMES = "Created At: 2026-03-01T09:00:00Z\nCompleted At: 2026-03-01T09:00:01Z\n"
FAILURE = "\n\t\tThe command failed with exit code: 3\n\t\tOutput:\n\t\tno tape"
CLI = ".gemini/antigravity-cli"


def antigravity(archive, home, *steps):
    usual = {"source": "MODEL", "status": "DONE", "created_at": "2026-03-01T09:00:00Z"}
    lines = (usual | {"step_index": index} | step for index, step in enumerate(steps))
    put(home / CLI / "brain" / CHAT / ".system_generated/logs/transcript.jsonl", jsonl(*lines))
    assert archive.sync().problems == 0


def asks(words, after=""):
    return {"type": "USER_INPUT", "source": "USER_EXPLICIT", "content": f"<USER_REQUEST>{words}</USER_REQUEST>{after}"}


def runs(command):
    return {"type": "PLANNER_RESPONSE", "tool_calls": [{"name": "run_command", "args": {"CommandLine": command}}]}


def test_antigravitys_calls_get_their_outcomes(archive, home):
    notice = f'<SYSTEM_MESSAGE>\n[Message] content=Task id "t/7" finished with result:\n{FAILURE}\n</SYSTEM_MESSAGE>'
    antigravity(
        archive,
        home,
        runs("background"),
        {
            "type": "RUN_COMMAND",
            "status": "RUNNING",
            "content": "Tool is running as a background task with task id: t/7",
        },
        runs("denied"),
        {"type": "RUN_COMMAND", "status": "ERROR", "content": "Encountered error: user denied permission for it"},
        {"type": "SYSTEM_MESSAGE", "source": "SYSTEM", "content": notice},
        runs("invalid"),
        {"type": "ERROR_MESSAGE", "source": "SYSTEM", "error": "There was a problem parsing the tool call."},
        runs("passes"),
        {"type": "VIEW_FILE", "source": "USER_EXPLICIT", "content": "The USER performed the following action"},
        {"type": "RUN_COMMAND", "content": "The command completed successfully.\nOutput:\nCommand exited with code 9"},
    )
    assert rows(archive, "SELECT command, is_error, exit_code, refused FROM tool_calls ORDER BY command") == [
        ("background", True, 3, False),
        ("denied", True, None, True),
        ("invalid", True, None, False),
        ("passes", False, 0, False),
    ]
    assert rows(archive, "FROM events WHERE is_unknown") == []
    assert without_header(TIMES + FAILURE) == "no tape"


def test_antigravitys_requests_have_the_model_that_was_chosen(archive, home):
    change = "The user changed setting `Model Selection` from None to Gemini 3.5 Flash (Medium). No need to say so."
    antigravity(archive, home, asks("Fold", change), {"type": "PLANNER_RESPONSE", "input_tokens": 5})
    assert one(archive, "SELECT model, input_tokens FROM usage") == ("gemini-3.5-flash", 5)


def test_a_conversation_of_one_prompt_has_the_workspace_in_which_it_was_typed(archive, home):
    typed = [("Fold wrenbox", 1772355599900, "/work/depot"), ("Fold wrenbox", 1772359999000, "/work/later")]
    lines = (dict(zip(("display", "timestamp", "workspace"), line, strict=True)) for line in typed)
    put(home / CLI / "history.jsonl", jsonl(*lines))
    antigravity(archive, home, asks("Fold wrenbox"))
    assert one(archive, "SELECT cwd FROM sessions") == "/work/depot"


def test_forgetting_an_antigravity_conversation_reaches_its_history_and_plans(archive, home):
    first = {"display": "Fold wrenbox", "timestamp": 1772355600100, "workspace": "/work/depot"}
    second = first | {"display": "Tape larkbox", "conversationId": CHAT}
    put(
        home / CLI / "history.jsonl", jsonl(first, second, second | {"display": "Otherbox", "conversationId": new_id()})
    )
    put(home / CLI / "brain" / CHAT / "task.md", b"Use pipitstring.")
    antigravity(archive, home, asks("Fold wrenbox"), asks("Tape larkbox"))
    archive.forget(CHAT, dry_run=False)
    assert holders(archive.root, "larkbox") == holders(archive.root, "pipitstring") == []
    assert holders(archive.root, "Otherbox")


def cursor(archive, home, *texts):
    lines = ({"role": "user", "message": {"content": [{"type": "text", "text": text}]}} for text in texts)
    archive.sync(put(home / f"agent-transcripts/{CHAT}.jsonl", jsonl(*lines)))


def test_cursors_prompts_are_dated_by_their_tags(archive, home):
    times = {
        "Sunday, Mar 1, 2026, 12:05 AM (UTC-7)": "07:05",
        "Sunday, Mar 1, 2026, 12:05\u202fPM (UTC+5:30)": "06:35",
        "Sunday, March 1, 2026, 9:00 PM (UTC)": "21:00",
        "Sunday, Mar 1, 2026, 9:00 PM": None,
        "Sunday, Feb 31, 2026, 9:00 PM (UTC)": None,
    }
    tags = [f"<timestamp>{written}</timestamp>" for written in times]
    prompts = [f"{tag}\n<user_query>{number}</user_query>" for number, tag in enumerate(tags)]
    cursor(archive, home, *prompts, f"<user_query>What is {tags[0]}?</user_query>")
    assert rows(archive, "SELECT strftime(occurred_at, '%H:%M') FROM messages ORDER BY text") == [
        (time,) for time in (*times.values(), None)
    ]


def test_what_cursor_writes_itself_is_no_prompt(archive, home):
    follow_up = "Briefly inform the user about the task result and perform any follow-up actions (if needed)."
    notice = "<system_notification>Done.</system_notification>"
    cursor(archive, home, "<user_query>Stack</user_query>", f"{notice}<user_query>{follow_up}</user_query>", notice)
    assert rows(archive, PROMPTS) == [("Stack",)]


def test_cursors_data_folder_may_be_moved_and_names_its_workspace(archive, tmp_path, monkeypatch):
    project = tmp_path / "moved/projects/work-my-depot"
    put(project / ".workspace-trusted", b'{"workspacePath": "/work/my-depot"}')
    put(project / f"agent-transcripts/{CHAT}.jsonl", jsonl({"role": "user", "message": {"content": [{"text": "Go"}]}}))
    monkeypatch.setenv("CURSOR_DATA_DIR", str(tmp_path / "moved"))
    archive.sync()
    assert one(archive, "SELECT cwd, project FROM sessions") == ("/work/my-depot", "my-depot")


def activity(title, **fields):
    usual = {"header": "Gemini Apps", "time": "2026-03-01T09:00:00Z", "activityControls": ["Gemini Apps Activity"]}
    return usual | {"title": title} | fields


def test_what_gemini_made_is_its_answer_in_both_forms_of_takeout(archive, home):
    answer = '<p><img alt="" src="made.png"></p>'
    entry = activity("Prompted Paint it", attachedFiles=["made.png", "box.png"], safeHtmlItem=[{"html": answer}])
    page = (
        '<div class="outer-cell"><div class="header-cell"><p>Gemini Apps</p></div><div class="content-cell">'
        'Prompted Paint it<br>1 generated image.<br>Attached 1 file.<br>- <a href="box.png">box.png</a><br>'
        f'Mar 1, 2026, 9:00:00 AM UTC<br>{answer}</div><div class="content-cell"></div></div>'
    )
    for path in (put(home / "a.html", page.encode()), put(home / "a.json", json.dumps([entry]).encode())):
        archive.sync(path)
        files = rows(archive, "SELECT author, name FROM attachments JOIN messages USING (message_id) ORDER BY name")
        assert (files, rows(archive, PROMPTS)) == ([("human", "box.png"), ("assistant", "made.png")], [("Paint it",)])


def test_takeouts_other_activity_is_no_prompt(archive, home):
    entries = [activity(title) for title in ("Answered survey question", "Shared a chat", "Prompted Unanswered")]
    archive.sync(put(home / "a.json", json.dumps(entries).encode()))
    assert rows(archive, PROMPTS) == [("Unanswered",)]


REPORT = {"report_message": {"id": "r", "content": {"content_type": "text", "parts": ["Paper tape holds."]}}}


@pytest.mark.parametrize(
    ("words", "metadata"),
    [
        ("{}", {"chatgpt_sdk": {"widget_state": json.dumps(REPORT)}}),
        ("{}", {"chatgpt_sdk": {"widget_state": "{", "tool_response_metadata": {"venus_widget_state": REPORT}}}),
        (f"The latest state of the widget is: {json.dumps(REPORT)}", {}),
    ],
)
def test_a_deep_research_report_is_an_answer_once(archive, home, words, metadata):
    carriers = [(name, parent, "tool", words, {"metadata": metadata}) for name, parent in (("t", "q"), ("u", "t"))]
    chat = chatgpt(("q", "root", "user", "Research tape"), *carriers, ("z", "u", "user", "Thanks"))
    archive.sync(put(home / "conversations.json", json.dumps([chat]).encode()))
    assert thread(archive, chat["id"]) == ["Research tape", "Paper tape holds.", "Thanks"]


def test_claude_ai_projects_and_memories_are_searched_but_its_account_is_not(archive, home):
    account = {"uuid": new_id(), "full_name": "Wrenname"}
    file = {"uuid": new_id(), "filename": "rates.md", "content": "pipitrate"}
    project = {"uuid": new_id(), "name": "Depot", "prompt_template": "larkrule", "creator": account, "docs": [file]}
    members = {
        "projects/one.json": project,
        "memories.json": [{"account_uuid": account["uuid"], "conversations_memory": "finchhabit"}],
        "users.json": [account],
    }
    archive.sync(put(home / "export.zip", zipped(members)))
    assert [len(found(archive, word)) for word in ("pipitrate", "larkrule", "finchhabit", "Wrenname")] == [1, 1, 1, 0]
    assert archive.status().files == 2
