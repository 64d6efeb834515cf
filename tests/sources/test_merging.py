"""What one file adds to, or changes in, what another gave."""

import json
import re

import format_fixtures as fixtures
import pytest
from builders import jsonl, put, zipped
from helpers import configure, one, rows, thread
from hypothesis import given
from hypothesis import strategies as st

from threadkeep.archive.acquire.chunker import cut
from threadkeep.archive.parse import splitter


def laid_out(tmp_path, name):
    return fixtures.lay_out(tmp_path / "input", [name]) / name


def lines_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_gemini_sessions_get_their_project_when_its_list_comes_later(archive, tmp_path):
    gemini = laid_out(tmp_path, "gemini-cli") / ".gemini"
    archive.sync(gemini / "tmp")
    assert rows(archive, "SELECT DISTINCT cwd FROM sessions") == [(None,)]
    archive.sync(gemini / "projects.json")
    assert rows(archive, "SELECT DISTINCT cwd FROM sessions") == [("/work/depot",)]


def test_a_gemini_document_resumed_into_a_log_is_one_session(archive, tmp_path):
    old = next(laid_out(tmp_path, "gemini-cli").rglob("*old.json"))
    header = json.loads(old.read_text())
    messages = header.pop("messages")
    more = {"id": "more", "type": "user", "content": "Once more"}
    log = put(old.with_suffix(".jsonl"), jsonl(header, *messages, more, {"$set": {"messages": [*messages[:2], more]}}))
    archive.sync(old, log)
    assert one(archive, "SELECT count(*), count(DISTINCT session_id) FROM usage") == (2, 1)
    assert thread(archive, header["sessionId"])[-1] == "Once more"


def test_a_pi_file_migrated_to_a_tree_adds_only_what_is_new(archive, tmp_path):
    path = next(laid_out(tmp_path, "pi").rglob("*900.jsonl"))
    archive.sync(path)
    header, *entries = lines_of(path)
    entries.append(
        {"type": "message", "timestamp": "2026-03-02T00:00:00Z", "message": {"role": "user", "content": "On"}}
    )
    put(path, jsonl(header, *({**e, "id": f"n{n}", "parentId": n and f"n{n - 1}"} for n, e in enumerate(entries))))
    archive.sync(path)
    assert thread(archive, header["id"]) == ["Open the parcel", "The parcel is stuck", "On"]
    assert one(archive, "SELECT count(*), (SELECT count(*) FROM usage), bool_and(on_main_path) FROM messages") == (
        5,
        2,
        True,
    )


def test_a_rewritten_cursor_transcript_keeps_its_old_end_as_a_side_branch(archive, tmp_path):
    path = next(laid_out(tmp_path, "cursor").rglob("*1000.jsonl"))
    archive.sync(path)
    put(path, jsonl(*lines_of(path)[:2], {"role": "user", "message": {"content": [{"type": "text", "text": "stop"}]}}))
    archive.sync(path)
    assert thread(archive, path.stem) == ["Stack each parcel", "One parcel at a time", "stop"]
    assert one(archive, "SELECT count(*) FROM messages WHERE NOT on_main_path") == 2


def test_a_shard_that_the_manifest_lists_is_a_problem_until_it_comes(archive, tmp_path):
    export = laid_out(tmp_path, "chatgpt") / "2026"
    shards = ["conversations-000.json", "conversations-001.json"]
    manifest = json.dumps({"logical_files": {"conversations.json": {"files": shards}}}).encode()
    members = {"export_manifest.json": manifest, shards[0]: (export / shards[0]).read_bytes()}
    bundle = put(tmp_path / "export.zip", zipped(members))
    archive.sync(bundle)
    path, kind = one(archive, "SELECT path, kind FROM problems")
    assert (path, kind) == (f"{bundle.as_posix()}/{shards[1]}", "missing_file")
    archive.sync(put(bundle, zipped({**members, shards[1]: members[shards[0]]})))
    assert rows(archive, "FROM problems") == []


def test_takeout_times_are_read_in_their_zone_and_left_unknown_where_it_is_ambiguous(archive, tmp_path):
    times = {
        "Mar 1, 2026, 12:30:00\u202fAM PST": "08:30",
        "1 Mar 2026, 15:00:00 GMT+05:30": "09:30",
        "01.03.2026, 11:30:00 MEZ": "10:30",
        "2026/03/01 20:30:00 JST": "11:30",
        "2026. 3. 1. 오후 9:30:00 KST": "12:30",
        "1 mar 2026, 7:30:00 a.\xa0m. GMT-6": "13:30",
        "10 de mai. de 2026, 11:30:00 BRT": "14:30",
        "1 Mar 2026, 10:00:00 IST": None,
        "01/03/2026, 10:00:00 CET": None,
        "1 мар. 2026 г., 10:00:00 МСК": None,
    }
    entries = (
        f'<div class="outer-cell"><div class="header-cell"><p>Gemini</p></div><div class="content-cell">Prompted\xa0{n}'
        f'<br>{written}<br><p>Yes</p></div><div class="content-cell">https://gemini.google.com/app/ab</div></div>'
        for n, written in enumerate(times)
    )
    page = f"<html><style>{'a{margin:0}' * 13_000}</style>{''.join(entries)}</html>"
    archive.sync(put(tmp_path / "renamed.html", page.encode()))
    query = "SELECT strftime(occurred_at, '%H:%M') FROM messages WHERE author = 'human' ORDER BY text::INT"
    assert [time for (time,) in rows(archive, query)] == list(times.values())
    assert thread(archive, "ab")[::2] == [str(n) for n in reversed(range(len(times)))]


def test_a_grok_export_is_limited_by_its_largest_chat_and_not_by_its_size(archive, tmp_path):
    configure(archive, "max_record_bytes = 4096")
    texts = [f"question {n} \ud83d" for n in range(100)] + ["long " * 2000, "last"]
    chats = [
        {"responses": [{"sender": "human", "message": text}], "conversation": {"id": str(n)}}
        for n, text in enumerate(texts)
    ]
    assert archive.sync(put(tmp_path / "grok.json", json.dumps({"conversations": chats}).encode())).new == 101
    assert rows(archive, "SELECT kind FROM problems") == [("oversized_record",)]


@given(st.lists(st.sampled_from([b"<a>", b"<", b"a>", b"x" * 300])), st.integers(1, 400), st.integers(1, 2000))
def test_marked_records_do_not_depend_on_how_the_bytes_arrive(parts, size, cap):
    data = b"".join(parts)
    blocks = [data[at : at + size] for at in range(0, len(data), size)]
    wanted = [record if len(record) <= cap else "oversized_record" for record in re.findall(rb"<a>(?:(?!<a>).)*", data)]
    found = [getattr(record, "kind", record) for _, _, record in splitter.frames(blocks, 0, b"<a>", cap) if record]
    assert found == wanted
    assert b"".join(cut(blocks, "lines", b"<a>")) == data


@pytest.mark.parametrize("name", ["claude-code-workflow", "beads"])
def test_facts_are_not_conversations(archive, tmp_path, name):
    folder = laid_out(tmp_path, name)
    files = [file.path for file in archive.explain(folder) if file.format != "claude-code"]
    assert len(files) == 2 and archive.sync(*files).new == 0


@pytest.mark.parametrize("line_end", [b"  \n", b"\r"])
def test_markdown_gives_the_same_messages_however_its_lines_end(archive, tmp_path, line_end):
    path = laid_out(tmp_path, "antigravity") / "Folding.md"
    archive.sync(put(path, path.read_bytes().replace(b"\n", line_end)))
    authors = [m.author for m in archive.transcript(one(archive, "SELECT session_id FROM sessions")).messages]
    assert authors == ["human", "tool", "assistant", "human", "tool"]


def test_token_counts_saved_as_text_still_count(archive, tmp_path):
    path = next(laid_out(tmp_path, "pi").rglob("*900.jsonl"))
    archive.sync(put(path, path.read_bytes().replace(b'"output":20', b'"output":"20"')))
    assert rows(archive, "SELECT output_tokens FROM usage") == [(20,), (20,)]
