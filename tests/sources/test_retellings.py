"""A session that is recorded in several forms counts once, and is forgotten in all of them."""

import json
import sqlite3
from contextlib import closing

import pytest
from builders import jsonl, put
from care.looking import holders
from helpers import found, one, rows, thread

from threadkeep.archive.analytics.answers import resume_command

ID = "feed0000-0000-4000-8000-000000001800"
PROMPTS = ["Weigh the quillwort.", "Go on.", "Go on."]


def cursor_text(home):
    turn = "user:\n<user_query>\n{}\n</user_query>\n\nassistant:\nText.\n[Tool call] Shell\n  command: ls\n\n"
    return put(home / f".cursor/projects/p/agent-transcripts/{ID}.txt", "".join(map(turn.format, PROMPTS)).encode())


def cursor_lines(home):
    reply = [{"type": "text", "text": "Lines."}, {"type": "tool_use", "name": "Shell", "input": {"command": "ls"}}]
    lines = []
    for prompt in PROMPTS:
        query = [{"type": "text", "text": f"<user_query>\n{prompt}\n</user_query>"}]
        lines += [{"role": "user", "message": {"content": query}}, {"role": "assistant", "message": {"content": reply}}]
    return put(home / f".cursor/projects/p/agent-transcripts/{ID}/{ID}.jsonl", jsonl(*lines))


def cursor_editor(home, prompts=PROMPTS):
    bubbles = []
    for prompt in prompts:
        bubbles += [{"type": 1, "text": prompt}, {"type": 2, "text": "Editor.", "toolFormerData": {"name": "shell"}}]
    values = {f"bubbleId:{ID}:{number}": bubble for number, bubble in enumerate(bubbles)}
    values[f"composerData:{ID}"] = {"fullConversationHeadersOnly": [{"bubbleId": str(n)} for n in range(len(bubbles))]}
    path = put(home / ".config/Cursor/User/globalStorage/state.vscdb", b"")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("CREATE TABLE cursorDiskKV (key TEXT UNIQUE, value BLOB)")
        db.executemany("INSERT INTO cursorDiskKV VALUES (?, ?)", [(k, json.dumps(v)) for k, v in values.items()])
    return path


def exchanges(reply):
    call = {"id": "c", "function": {"name": "Shell", "arguments": "{}"}}
    for prompt in PROMPTS:
        yield {"role": "user", "content": prompt}
        yield {"role": "assistant", "content": reply, "tool_calls": [call], "toolCalls": [call]}


def kimi_import(home):
    lines = [{"type": "context.append_message", "message": message} for message in exchanges("Import.")]
    start = {"type": "metadata", "protocol_version": "1.0", "created_at": 1772355600000}
    return put(home / f".kimi-code/sessions/wd_p/ses_{ID}/agents/main/wire.jsonl", jsonl(start, *lines))


def kimi_context(home):
    return put(home / f".kimi/sessions/p/{ID}/context.jsonl", jsonl({"role": "_checkpoint"}, *exchanges("Context.")))


def kimi_wire(home):
    said = []
    for prompt in PROMPTS:
        said.append({"type": "TurnBegin", "payload": {"user_input": prompt}})
        said.append({"type": "ContentPart", "payload": {"type": "text", "text": "Wire."}})
        said.append({"type": "ToolCall", "payload": {"id": "c", "function": {"name": "Shell", "arguments": "{}"}}})
    lines = [{"timestamp": 1772355600 + number, "message": message} for number, message in enumerate(said)]
    return put(home / f".kimi/sessions/p/{ID}/wire.jsonl", jsonl(*lines))


# The poorest comes first.
CURSOR = {cursor_text: "Text.", cursor_lines: "Lines.", cursor_editor: "Editor."}
KIMI = {kimi_import: "Import.", kimi_context: "Context.", kimi_wire: "Wire."}


@pytest.mark.parametrize("forms", [CURSOR, KIMI], ids=["cursor", "kimi"])
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1)])
def test_the_richest_form_is_shown_and_all_are_forgotten(archive, home, forms, order):
    for count, rank in enumerate(order, 1):
        list(forms)[rank](home)
        archive.sync()
        reply = list(forms.values())[max(order[:count])]
        assert thread(archive, ID) == [text for prompt in PROMPTS for text in (prompt, reply)]
        assert rows(archive, "SELECT prompt_count FROM sessions") == [(3,)]
        assert one(archive, "SELECT count(*) FROM tool_calls") == 3
        assert len(found(archive, "quillwort")) == 1
    assert holders(archive.root, "quillwort")
    archive.forget(ID, dry_run=False)
    assert not holders(archive.root, "quillwort")
    archive.rebuild()
    archive.sync()
    assert one(archive, "SELECT count(*) FROM sessions") == 0


def test_a_citation_of_a_poorer_form_still_resolves(archive, home):
    cursor_lines(home)
    archive.sync()
    cited = archive.cite(one(archive, "SELECT min(message_id) FROM messages WHERE text = 'Lines.'"))
    cursor_editor(home)
    archive.sync()
    assert archive.resolve_citation(cited.citation).text == "Lines."


def test_a_turn_that_only_the_poorer_form_has_stays(archive, home):
    cursor_lines(home)
    cursor_editor(home, PROMPTS[:2])
    archive.sync()
    assert rows(archive, "SELECT origin, prompt_count FROM sessions") == [("cursor-editor", 3)]
    assert one(archive, "SELECT count(*) FROM messages WHERE text = 'Lines.'") == 1


def test_a_session_goes_on_in_kimi_code_after_its_import(archive, home):
    kimi_wire(home)
    later = {"type": "context.append_message", "message": {"role": "user", "content": "More."}, "time": 1772355700000}
    log = kimi_import(home)
    put(log, log.read_bytes() + jsonl(later))
    archive.sync()
    assert thread(archive, ID) == [*(text for prompt in PROMPTS for text in (prompt, "Wire.")), "More."]
    assert (
        resume_command(*rows(archive, "SELECT origin, native_id, cwd FROM sessions")[0]) == f"kimi --session ses_{ID}"
    )
