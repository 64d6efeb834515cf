"""A forgotten session stays out of replays, damaged copies, file names and attachments, and is not written again."""

import json
import sqlite3
from contextlib import closing

import format_fixtures
import pytest
from builders import Codex, append, chatgpt, jsonl, new_id, put, zipped
from care.looking import failures, holders, states, stored, stored_json, talk
from helpers import found, one, thread

from threadkeep.archive.store import blobs

WORD = "zyxquokka"


@pytest.fixture
def forget(archive, monkeypatch):
    """Forgets a session. From then on, the test fails if the word is so much as handed to the blob store."""
    written = []

    def forget_and_watch(session):
        assert holders(archive.root, WORD)
        result = archive.forget(session, dry_run=False)
        assert holders(archive.root, WORD) == []
        add = blobs.BlobWriter.add
        monkeypatch.setattr(blobs.BlobWriter, "add", lambda self, piece: written.append(piece) or add(self, piece))
        return result

    yield forget_and_watch
    assert [piece for piece in written if WORD.encode() in piece] == []
    assert holders(archive.root, WORD) == [] and failures(archive) == []


def chat(*turns, **fields):
    """With ids as ChatGPT gives them. A turn is some words, or (id, words)."""
    nodes = []
    for number, turn in enumerate(turns):
        key, words = turn if isinstance(turn, tuple) else (new_id(), turn)
        nodes.append((key, nodes[-1][0] if nodes else "root", "assistant" if number % 2 else "user", words))
    return chatgpt(*nodes, **fields)


def prompt_file(*words):
    chunks = [{"role": "model" if number % 2 else "user", "text": text} for number, text in enumerate(words)]
    return json.dumps({"chunkedPrompt": {"chunks": chunks}}).encode()


@pytest.mark.parametrize("keeps_id", [True, False])
def test_a_later_resume_brings_back_only_its_own_turns(archive, home, forget, keeps_id):
    gone = talk(WORD)
    archive.sync(gone.save(home))
    forget(gone.id)
    gone.exchange(f"said after forget, {WORD}")
    gone.save(home)
    archive.sync()
    resumed = gone.fork()
    if keeps_id:
        resumed.records = [*gone.records, {"type": "custom-title", "customTitle": WORD, "sessionId": gone.id}]
    resumed.records.insert(0, {"type": "summary", "summary": WORD, "leafUuid": gone.last})
    resumed.exchange("go on")
    resumed.save(home)
    archive.sync()
    resumed.exchange("and on")
    archive.sync(resumed.save(home))
    archive.rebuild()
    assert thread(archive, resumed.id)[::2] == ["go on", "and on"] and len(archive.raw_versions(resumed.id)) == 1
    assert one(archive, "SELECT count(*) FROM usage") == 2


def test_a_plan_that_bears_the_forgotten_id_stays_with_the_session_that_it_opens(archive, home, forget):
    gone, doing = talk(WORD), talk("Implement the following plan:\n\n# Tidy up")
    doing.records[0]["sessionId"] = gone.id
    archive.sync(gone.save(home))
    forget(gone.id)
    archive.sync(doing.save(home))
    assert found(archive, "tidy") == [doing.id]


def test_a_title_in_another_sessions_file_goes(archive, home, forget):
    gone, kept = talk("hello"), talk("keep me")
    for kind, field in (("custom-title", "customTitle"), ("last-prompt", "lastPrompt")):
        kept.records.append({"type": kind, "sessionId": gone.id, field: WORD})
    archive.sync(gone.save(home), kept.save(home))
    forget(gone.id)
    assert archive.session(kept.id).title == "keep me"


def test_a_subagents_work_goes_from_its_parents_progress_lines(archive, home, forget):
    parent = talk("delegate it")
    helper = parent.subagent("a1b2c3d")
    helper.exchange(WORD)
    parent.line("progress", data={"type": "agent_progress", "agentId": "a1b2c3d", "message": helper.records[0]})
    parent.exchange("thanks")
    archive.sync(parent.save(home), helper.save(home))
    forget("a1b2c3d")
    assert thread(archive, parent.id)[::2] == ["delegate it", "thanks"]


def test_a_later_codex_fork_and_a_later_subagent_do_not_bring_it_back(archive, home, forget):
    gone = Codex()
    gone.exchange(f"about {WORD}")
    archive.sync(gone.save(home))
    forget(gone.id)
    fork = gone.fork()
    fork.exchange("go on")
    helper = Codex(source={"subagent": {"thread_spawn": {"parent_thread_id": gone.id}}})
    helper.exchange(WORD)
    archive.sync(fork.save(home), helper.save(home))
    assert [session.native_id for session in archive.sessions(subagents=True)] == [fork.id]
    assert thread(archive, fork.id)[::2] == ["go on"]


def test_a_later_branch_of_a_chat_keeps_only_what_it_adds(archive, tmp_path, forget):
    opening = [(new_id(), WORD), (new_id(), f"On {WORD}.")]
    gone, branch = chat(*opening), chat(*opening, "go on", "Gladly.")
    archive.sync(put(tmp_path / "march.json", json.dumps([gone]).encode()))
    forget(gone["id"])
    archive.sync(path := put(tmp_path / "april.json", json.dumps([branch, gone]).encode()))
    assert thread(archive, branch["id"]) == ["go on", "Gladly."] and len(stored_json(archive, path)) == 1


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("cut", ["in its messages", "after its title", "in the middle"])
def test_a_damaged_copy_loses_it_too(archive, tmp_path, forget, later, cut):
    kept, gone = chat("keep me"), chat(WORD, "Noted.", title=f"On {WORD}")
    gone = {"title": gone["title"], "mapping": gone["mapping"]} | gone
    text = json.dumps([kept, gone])
    damaged = {
        "in its messages": text[: text.rindex('"id"')],
        "after its title": text[: text.rindex('"mapping"')],
        "in the middle": json.dumps([gone, kept]).replace('"parts"', "parts", 1),
    }[cut]
    archive.sync(put(tmp_path / "whole.json", text.encode()))
    path = put(tmp_path / "conversations.json", damaged.encode())
    if not later:
        archive.sync(path)
    assert forget(gone["id"]).inseparable_files == []
    archive.sync(path)
    assert len(archive.raw_versions(kept["id"])) == 2


def test_an_unfinished_line_that_proves_to_be_another_sessions_is_not_lost(archive, tmp_path, forget):
    gone, kept = talk(WORD), talk("keep me")
    kept.exchange(f"what was {gone.id} about", "No idea.")
    data = gone.data + kept.data
    cut = data.index(b" about")
    archive.sync(path := put(tmp_path / "log.jsonl", data[:cut]))
    forget(gone.id)
    append(path, data[cut:])
    archive.sync(path)
    assert thread(archive, kept.id)[2] == f"what was {gone.id} about"


def test_a_forgotten_title_costs_a_chat_that_was_still_downloading_nothing(archive, tmp_path):
    gone = chat("hello", title="Tax return")
    archive.sync(put(tmp_path / "march.json", json.dumps([gone]).encode()))
    archive.forget(gone["id"], dry_run=False)
    kept = chat("Tax return", "Gladly.", title="Tax return")
    data = json.dumps([chat("other"), kept]).encode()
    archive.sync(path := put(tmp_path / "april.json", data[:-40]))
    append(path, data[-40:])
    archive.sync(path)
    assert thread(archive, kept["id"]) == ["Tax return", "Gladly."] and stored(archive)[str(path)] == data


@pytest.mark.parametrize("words", ["why does {} fail", "{}"])
def test_a_cut_chat_that_only_mentions_it_is_kept_and_named(archive, home, tmp_path, forget, words):
    gone = talk(WORD)
    whole = json.dumps([chat("other"), chat(words.format(gone.id), "No idea.")]).encode()
    data = whole[:-40]
    archive.sync(gone.save(home), path := put(tmp_path / "conversations.json", data))
    assert forget(gone.id).inseparable_files == [str(path)]
    archive.gc()
    assert stored(archive)[str(path)] == data and states(archive)["forgotten"] == "warning"
    append(path, whole[-40:])
    archive.sync(path)
    archive.gc()
    assert states(archive)["forgotten"] == "ok"


def test_a_renamed_copy_of_a_cursor_transcript_does_not_bring_it_back(archive, home, tmp_path, forget):
    def transcript(*texts):
        roles = ["user", "assistant"] * len(texts)
        contents = [{"content": [{"type": "text", "text": text}]} for text in texts]
        return jsonl(*({"role": role, "message": content} for role, content in zip(roles, contents, strict=False)))

    gone, kept = new_id(), new_id()
    folder = home / ".cursor/projects/shop/agent-transcripts"
    archive.sync(put(folder / f"{gone}.jsonl", transcript("hi", "Hello.", WORD, "Noted.")))
    forget(gone)
    put(folder / f"{gone} (1).jsonl", transcript("hi", "Hello.", WORD, "Noted.", "more"))
    put(folder / "older copy.jsonl", transcript("hi", "Hello.", WORD))
    put(folder / f"{kept}.jsonl", transcript("hi", "Hello.", "keep me"))
    archive.sync()
    assert [session.native_id for session in archive.sessions()] == [kept]
    assert thread(archive, kept) == ["hi", "Hello.", "keep me"]


def test_a_file_named_for_the_chat_leaves_no_name_and_no_copy_brings_it_back(archive, tmp_path, forget):
    data = prompt_file("a question", "an answer")
    put(tmp_path / f"drive/My {WORD}", data)
    put(tmp_path / f"drive/My {WORD} (1)", data)
    put(tmp_path / f"drive/My {WORD} (2)", data[:20])
    archive.sync(tmp_path / "drive")
    (session,) = archive.sessions()
    forget(session.session_id)
    put(tmp_path / f"drive/Renamed {WORD}", data)
    put(tmp_path / f"drive/My {WORD} (3).json", prompt_file("a question", "an answer", WORD))
    assert archive.sync(tmp_path / "drive").failed == [] and archive.sessions() == []


def test_past_runs_and_the_working_folder_lose_its_names(archive, tmp_path, forget):
    (tmp_path / WORD / ".git").mkdir(parents=True)
    gone = talk("hello")
    gone.records = [record | {"cwd": str(tmp_path / WORD)} for record in gone.records]
    archive.sync(path := put(tmp_path / f"{WORD}.jsonl", gone.data))
    (archive.root / "prefect").mkdir()
    with closing(sqlite3.connect(archive.root / "prefect/prefect.db")) as db, db:
        db.execute("CREATE TABLE flow_run (parameters JSON)")
        db.execute("INSERT INTO flow_run VALUES (?)", (json.dumps({"paths": [str(path)]}),))
    forget(gone.id)


def test_every_attachment_goes_however_it_is_named_and_whenever_it_comes(archive, tmp_path, forget):
    def with_files(*names, **fields):
        plots = {"aggregate_result": {"messages": [{"image_url": f"file-service://file-{name}"} for name in names]}}
        return chatgpt(("q", "root", "user", "plot it", {"metadata": plots}), **fields)

    def export(month, chats, names):
        files = {f"file-{name}-{WORD}.png": WORD.encode() for name in names}
        listed = {"logical_files": {"conversations.json": {"files": ["conversations.json"]}}}
        listed["export_files"] = [{"path": name} for name in files]
        members = files | {"export_manifest.json": json.dumps(listed).encode(), "conversations.json": chats}
        archive.sync(put(tmp_path / f"{month}.zip", zipped(members)))

    gone, kept = with_files("First12345"), chat("keep me")
    export("march", [gone, kept], ["First12345"])
    forget(gone["id"])
    export("april", [with_files("First12345", "Second12345", id=gone["id"]), kept], ["First12345", "Second12345"])
    assert archive.status().problems == 0


def test_a_live_database_is_stored_without_it(archive, home, tmp_path, forget):
    (format_fixtures.lay_out(tmp_path / "input", ["hermes"]) / "hermes/.hermes").rename(home / ".hermes")

    def say(session, words):
        add = "INSERT INTO messages (session_id, role, timestamp, content) VALUES (?, 'user', 1772355900, ?)"
        with closing(sqlite3.connect(home / ".hermes/state.db")) as db, db:
            db.execute(add, (session, words))
        archive.sync()

    say("gone_12345678", WORD)
    forget("gone_12345678")
    say("gone_12345678", f"more {WORD}")
    say("kept_12345678", "keep me")
    assert found(archive, '"keep me"') == ["kept_12345678"]


def test_sessions_that_give_its_id_in_their_own_words_are_named(archive, home, forget):
    gone = talk(WORD)
    other = talk(f"what happened in {gone.id}?")
    archive.sync(gone.save(home), other.save(home))
    assert [session.native_id for session in forget(gone.id).mentioned_in] == [other.id]


def test_a_replay_in_utf16_is_blanked_in_the_right_place(archive, tmp_path, forget):
    gone = talk(f"é {WORD}")
    archive.sync(put(tmp_path / "gone.jsonl", gone.data))
    forget(gone.id)
    fork = gone.fork()
    fork.exchange("café ☕")
    archive.sync(put(tmp_path / "fork.jsonl", jsonl(*fork.records).decode().encode("utf-16")))
    assert thread(archive, fork.id)[::2] == ["café ☕"]
