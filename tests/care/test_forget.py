"""`forget` removes every byte of one session, and no byte of any other."""

import json
import shutil
from itertools import count

import pytest
import zstandard
from builders import Claude, Codex, append, chatgpt, jsonl, new_id, put, zipped
from care.looking import failures, holders, states, stored, stored_json, talk
from faults.test_crashes import killed_at
from helpers import configure, found, thread, threadkeep

from threadkeep import Archive, ThreadkeepError
from threadkeep.archive.erasure import spans

WORD = "zyxquokka"


def chat(words, **fields):
    return chatgpt(("q", "root", "user", words), ("a", "q", "assistant", "Noted."), **fields)


def forget(archive, session):
    assert holders(archive.root, WORD)
    result = archive.forget(session, dry_run=False)
    assert holders(archive.root, WORD) == [] and found(archive, WORD) == []
    return result


def listed(archive):
    return {session.native_id for session in archive.sessions(subagents=True)}


def test_a_dry_run_names_what_would_go_and_removes_nothing(archive, home, tmp_path):
    parent = talk("shared start")
    fork = parent.fork()
    fork.exchange("the fork goes on")
    parent.exchange(WORD)
    path, _ = parent.save(home), fork.save(home)
    archive.sync()
    archive.backup(tmp_path / "copy")
    before = stored(archive)
    for options in ((), ("--yes", "--dry-run")):
        said = threadkeep("forget", parent.id, *options).stdout.decode()
    assert "Nothing was removed" in said and str(path) in said and str(tmp_path / "copy") in said
    assert "keep them" in said and "the fork goes on  (2 messages)" in said
    assert stored(archive) == before and found(archive, WORD) == [parent.id]
    assert json.loads(threadkeep("forget", parent.id, "--yes", "--json").stdout)["removed_files"] == [str(path)]
    assert holders(archive.root, WORD) == [] and path.exists()
    assert thread(archive, fork.id)[::2] == ["shared start", "the fork goes on"]
    archive.backup(tmp_path / "copy")
    assert holders(tmp_path / "copy", WORD) == []


def test_every_version_side_file_subagent_title_and_note_goes(archive, home):
    gone, kept = talk(f"first {WORD}"), talk("keep me")
    gone.bash("ls", f"<persisted-output>\nFull output saved to: /u/{gone.id}/tool-results/x1.txt\n\nPreview:\nfirst")
    gone.records.append({"type": "last-prompt", "lastPrompt": WORD})
    gone.records.append({"type": "queue-operation", "operation": "enqueue", "content": WORD, "sessionId": gone.id})
    kept.records.append({"type": "summary", "summary": f"About {WORD}", "leafUuid": gone.last})
    helper = gone.subagent("a1")
    helper.exchange(f"look for {WORD}")
    folder = gone.path(home).with_suffix("")
    put(folder / "tool-results/x1.txt", f"long {WORD}".encode())
    put(folder / "tool-results/shot.png", b"\x89PNG" + WORD.encode())
    put(folder / "subagents/agent-a1.meta.json", json.dumps({"description": WORD}).encode())
    gone.save(home), kept.save(home), helper.save(home)
    archive.sync()
    put(gone.path(home), jsonl(*gone.records[1:]) + f'{{"torn": "{WORD}'.encode())
    archive.sync()
    archive.note(gone.id, f"my note on {WORD}")
    archive.note(kept.id, "my other note")
    result = forget(archive, gone.id)
    assert [session.native_id for session in result.sessions] == [gone.id, "a1"]
    assert listed(archive) == {kept.id} and holders(archive.root, "my other note")
    assert stored(archive)[str(kept.path(home))].startswith(jsonl(*kept.records[:-1]))
    assert failures(archive) == [] and states(archive)["forgotten"] == "ok"
    with pytest.raises(ThreadkeepError, match="No session"):
        archive.transcript(gone.id)


@pytest.mark.parametrize("builder", [Claude, Codex])
def test_it_does_not_come_back_from_the_same_a_grown_a_moved_or_a_compressed_file(archive, home, tmp_path, builder):
    gone = builder()
    gone.exchange(WORD)
    path = gone.save(home)
    archive.sync()
    forget(archive, gone.id)
    archive.sync()
    assert archive.sync().stages == []
    gone.exchange(f"more {WORD}")
    if builder is Claude:  # The parser carries queued text in its saved state.
        gone.records.append({"type": "queue-operation", "operation": "enqueue", "content": f"{WORD} " * 5000})
    gone.save(home)
    archive.sync(home)
    archive.sync(put(tmp_path / "moved" / path.name, gone.data))
    archive.sync(put(tmp_path / f"{path.name}.zst", zstandard.compress(gone.data)))
    archive.sync(put(tmp_path / "all.zip", zipped({path.name: gone.data})))
    assert holders(archive.root, WORD) == [] and stored(archive) == {}
    archive.rebuild()
    assert listed(archive) == set() and archive.status().problems == 0


def test_a_subagent_that_turns_up_later_goes_too(archive, home):
    gone = talk(WORD)
    gone.save(home)
    archive.sync()
    forget(archive, gone.id)
    late = gone.subagent("late")
    late.exchange(WORD)
    late.save(home)
    put(gone.path(home).with_suffix("") / "tool-results/shot.png", WORD.encode())
    archive.sync()
    assert holders(archive.root, WORD) == [] and listed(archive) == set()


@pytest.mark.parametrize("place", [0, 1, 2])
@pytest.mark.parametrize(("indent", "encoding"), [(None, "utf-8"), (2, "utf-8-sig"), (1, "utf-16"), (1, "utf-16-be")])
def test_an_export_loses_one_chat_and_is_still_json(archive, tmp_path, place, indent, encoding):
    kept, gone = [chat("café ☕ 🦘 " * 300), chat("second")], chat(f"é {WORD}", title=WORD)
    chats = [*kept[:place], gone, *kept[place:]]
    path = put(tmp_path / "conversations.json", json.dumps(chats, indent=indent, ensure_ascii=False).encode(encoding))
    archive.sync(path)
    assert forget(archive, gone["id"]).shared_files == [str(path)]
    assert stored_json(archive, path) == kept and listed(archive) == {one["id"] for one in kept}
    assert archive.status().problems == 0


def test_next_months_export_brings_back_neither_the_chat_nor_its_files(archive, tmp_path):
    def with_files(words, *names):
        uploads = [{"id": f"file-{name}123xyz", "name": "cat.png"} for name in names]
        return chatgpt(("q", "root", "user", words, {"metadata": {"attachments": uploads}}))

    gone, kept, new = with_files(WORD, "Own", "Both"), with_files("keep me", "Both"), chat("april")
    files = {f"file-Own123xyz-{WORD}.png": WORD.encode(), "file-Both123xyz-cat.png": b"a shared picture"}
    archive.sync(put(tmp_path / "march.zip", zipped({"conversations.json": [gone, kept]} | files)))
    forget(archive, gone["id"])
    archive.sync(put(tmp_path / "april.zip", zipped({"conversations.json": [new, gone, kept]} | files)))
    assert holders(archive.root, WORD) == [] and b"a shared picture" in stored(archive).values()
    assert stored_json(archive, tmp_path / "april.zip/conversations.json") == [new, kept]
    archive.forget(kept["id"], dry_run=False)
    assert holders(archive.root, "a shared picture") == [] and listed(archive) == {new["id"]}


def test_a_chat_that_could_not_be_read_is_not_taken_for_the_forgotten_one(archive, tmp_path):
    configure(archive, "max_record_bytes = 2000")
    gone, large = chat(WORD), chat("too long to parse " * 200)
    archive.sync(path := put(tmp_path / "conversations.json", json.dumps([gone, large]).encode()))
    forget(archive, gone["id"])
    assert stored_json(archive, path) == [large]


def test_a_shared_log_that_grows_stays_one_version(archive, tmp_path):
    kept, gone = talk("keep me"), talk(WORD)
    gone.records.append({"type": "last-prompt", "lastPrompt": WORD, "sessionId": gone.id})
    path = put(tmp_path / "log.jsonl", gone.data + kept.data)
    archive.sync(path)
    forget(archive, gone.id)
    for session, words in ((gone, WORD), (kept, "and me")):
        session.exchange(words)
        append(path, jsonl(*session.records[-2:]))
    archive.sync(path)
    assert holders(archive.root, WORD) == [] and thread(archive, kept.id)[::2] == ["keep me", "and me"]
    assert len(archive.raw_versions(kept.id)) == 1
    assert [json.loads(line) for line in b"".join(archive.raw(kept.id)).splitlines() if line.strip()] == kept.records


def test_a_fork_keeps_the_side_file_of_a_call_that_it_inherits(archive, home):
    parent = talk("list it")
    parent.bash("ls", f"<persisted-output>\nFull output saved to: /u/{parent.id}/tool-results/x1.txt\n\nPreview:\na")
    put(parent.path(home).with_suffix("") / "tool-results/x1.txt", b"a\nand much later a wombatline")
    fork = parent.fork()
    fork.exchange("go on")
    parent.exchange(WORD)
    parent.save(home), fork.save(home)
    archive.sync()
    forget(archive, parent.id)
    assert found(archive, "wombatline") == [fork.id]
    archive.forget(fork.id, dry_run=False)
    assert stored(archive) == {}


def by_reference(*prompts, parent=None, cut=0):
    """A Codex thread whose file holds none of its parent's history. A turn takes seven records."""
    base = (
        {"forked_from_id": parent.id, "history_base": {"thread_id": parent.id, "end_ordinal_exclusive": cut}}
        if parent
        else {}
    )
    session = Codex(**base, **({"start": parent.clock} if parent else {}))
    for prompt in prompts:
        session.add("event_msg", type="task_started", turn_id=new_id())
        session.exchange(prompt)
        session.add("event_msg", type="task_complete")
    for ordinal, record in enumerate(session.records, cut):
        record["ordinal"] = ordinal
    return session


def test_forks_that_only_point_at_their_history_keep_it(archive, home):
    first = by_reference("one")
    gone = by_reference("two", "three", WORD, parent=first, cut=8)
    early, late = by_reference("early", parent=gone, cut=16), by_reference("late", parent=gone, cut=23)
    for session in (first, gone, early, late):
        session.save(home)
    archive.sync()
    before = [thread(archive, session.id) for session in (first, early, late)]
    assert [words[::2] for words in before] == [["one"], ["one", "two", "early"], ["one", "two", "three", "late"]]
    inherited = {fork.native_id: fork.messages for fork in forget(archive, gone.id).forks}
    assert inherited == {early.id: 2, late.id: 4}
    shutil.rmtree(home / ".codex")
    archive.rebuild()
    assert [thread(archive, session.id) for session in (first, early, late)] == before
    assert listed(archive) == {first.id, early.id, late.id} and len(found(archive, "two")) == 1
    archive.forget(late.id, dry_run=False)
    assert holders(archive.root, '"three"') == [] and thread(archive, early.id) == before[1]


def test_killed_at_any_write_it_is_either_not_begun_or_finished_by_the_next_pass(archive, home, tmp_path):
    gone, kept = chat(WORD), chat("keep me")
    archive.sync(put(tmp_path / "conversations.json", json.dumps([gone, kept]).encode()))
    archive.note(gone["id"], WORD)
    outcomes = set()
    for boundary in count(0, 2):
        copy = Archive(shutil.copytree(archive.root, tmp_path / f"copy-{boundary}"))
        if not killed_at(boundary, lambda copy=copy: copy.forget(gone["id"], dry_run=False)):
            break
        copy.gc() if boundary % 4 else copy.sync()
        outcomes.add(began := gone["id"] not in listed(copy))
        assert bool(holders(copy.root, WORD)) != began, boundary
        assert stored_json(copy, tmp_path / "conversations.json") == ([kept] if began else [gone, kept])
    assert outcomes == {False, True}


def test_a_document_read_at_marks_keeps_all_that_is_around_the_chat(archive, tmp_path):
    def grok(words):
        return {"conversation": {"id": new_id()}, "responses": [{"response": {"sender": "human", "message": words}}]}

    first, kept, last = grok(f"{WORD} " * 60_000), grok("keep me"), grok("the last")
    export = {"conversations": [first, kept, last], "projects": [{"name": "mine"}]}
    archive.sync(path := put(tmp_path / "prod-grok-backend.json", json.dumps(export).encode()))
    forget(archive, first["conversation"]["id"])
    archive.forget(last["conversation"]["id"], dry_run=False)
    assert stored_json(archive, path) == export | {"conversations": [kept]} and len(found(archive, "keep")) == 1


def test_records_that_another_session_cannot_be_read_without_stay_and_are_named(archive, tmp_path, monkeypatch):
    gone, kept = chat(WORD), chat("keep me")
    archive.sync(path := put(tmp_path / "conversations.json", json.dumps([gone, kept]).encode()))
    monkeypatch.setattr(spans, "with_commas", lambda elements: [(elements[0].start, elements[-1].end - 50)])
    assert archive.forget(gone["id"], dry_run=False).inseparable_files == [str(path)]
    assert stored_json(archive, path) == [gone, kept] and listed(archive) == {kept["id"]}
    assert states(archive)["forgotten"] == "warning"


def test_a_subagent_is_cut_out_of_the_one_record_that_holds_its_parent_too(archive, tmp_path):
    def steps(words):
        return {"agent": {"name": "sorter"}, "steps": [{"step_id": 1, "source": "user", "message": words}]}

    parent, gone, kept = new_id(), new_id(), new_id()
    helpers = [{"session_id": parent, "trajectory_id": id, **steps(words)} for id, words in ((gone, WORD), (kept, "b"))]
    run = {"schema_version": "ATIF-v1.8", "session_id": parent, **steps(f"ask {gone}")}
    archive.sync(path := put(tmp_path / "run.json", json.dumps(run | {"subagent_trajectories": helpers}).encode()))
    forget(archive, archive.search(WORD)[0].session_id)
    assert stored_json(archive, path) == run | {"subagent_trajectories": helpers[1:]}
