"""Citations and notes that an earlier release made hold where a parser now reads the same bytes otherwise."""

import json
import shutil
from dataclasses import replace

import pytest
from builders import Claude, jsonl, put
from format_fixtures import lay_out
from helpers import one, rows
from sources.test_hermes import database, exchanges, typed

from threadkeep.archive import sources
from threadkeep.archive.annotations.citations import reference
from threadkeep.archive.errors import NotFoundError
from threadkeep.archive.ids import identity, public
from threadkeep.archive.sources.common import fingerprint
from threadkeep.archive.store import durable_db, tombstones
from threadkeep.schemas import records as r

AT = 1772355600_000000


def citation(origin, key, block):
    return reference(identity(origin, "message", key), block)


def test_takeouts_generated_files_and_surveys_are_still_cited(archive, tmp_path):
    entry = {"header": "Gemini Apps", "time": "2026-03-01T09:00:00Z"}
    drawing = {"title": "Prompted Draw", "imageFile": "a.png", "safeHtmlItem": [{"html": '<img src="a.png">'}]}
    survey = {"title": "Answered survey question"}
    archive.sync(put(tmp_path / "MyActivity.json", json.dumps([entry | drawing, entry | survey]).encode()))
    image = archive.resolve_citation(citation("gemini-app", fingerprint(AT, "Draw"), r.Attachment("a.png")))
    assert (image.text, image.author) == ("a.png", "assistant")
    label = citation("gemini-app", fingerprint(AT, *survey["title"].split()), r.Text(survey["title"]))
    assert archive.resolve_citation(label).text == survey["title"]
    assert one(archive, "SELECT sum(prompt_count)::INT FROM sessions") == 1


def test_a_steering_prompt_is_still_cited_with_its_wrapper(archive, home):
    wrapped = "User steering update:\n<user_input>\nMind the wasps\n</user_input>\nCarry on."
    header = {"sessionId": "s1", "projectHash": "ab", "startTime": "2026-03-01T09:00:00Z"}
    line = {"id": "m1", "timestamp": "2026-03-01T09:00:01Z", "type": "user", "content": [{"text": wrapped}]}
    put(home / ".gemini/tmp/shop/chats/session-1.jsonl", jsonl(header, line))
    archive.sync()
    cited = archive.resolve_citation(citation("gemini-cli", r.scoped("s1", "m1"), r.Text(wrapped)))
    assert (cited.text, cited.superseded) == (wrapped, True)
    assert archive.cite(cited.message_id).text == "Mind the wasps"


def test_a_queued_notice_that_was_never_delivered_is_cited_until_its_session_is_forgotten(archive, home):
    notice = "<task-notification>\n<task-id>b1</task-id>\n</task-notification>"
    s = Claude()
    s.exchange("Weigh the crates")
    queued_at = s.now()
    s.records.append({"type": "queue-operation", "operation": "enqueue", "timestamp": queued_at, "content": notice})
    archive.sync(s.save(home))
    cited = citation("claude-code", fingerprint(queued_at, notice), r.Text(notice))
    assert archive.resolve_citation(cited).text == notice
    archive.forget(s.id, dry_run=False)
    with pytest.raises(NotFoundError):
        archive.resolve_citation(cited)


def api_session(home, profile):
    folder = home / ".hermes" / ("" if profile == "default" else f"profiles/{profile}")
    database(folder, {"id": "main", "source": "api_server", "messages": exchanges("Hello", profile)})


def session_of(archive, words):
    return one(archive, "SELECT session_id FROM messages WHERE text = ?", words)


BARE = identity("hermes", "session", "main")


def test_notes_on_a_session_that_profiles_shared_follow_it_and_their_messages(archive, home):
    api_session(home, "pears")
    api_session(home, "plums")
    archive.sync()
    old_ids = "SELECT f.former FROM former_ids AS f JOIN copies AS c USING (id) JOIN prose USING (doc) WHERE text = ?"
    with durable_db.open_database(next(archive.root.rglob("index.db"))) as index:
        former = {words: index.execute(old_ids, (words,)).fetchone()[0] for words in ("pears", "plums")}
    index.close()
    with durable_db.connect(archive.root, "user") as user, durable_db.transaction(user):
        for words, message in [*former.items(), ("whole", None)]:
            user.execute("INSERT INTO notes VALUES (NULL, ?, ?, ?, 'me', 1, 1, NULL)", (BARE, message, words))
    archive.rebuild()
    places = {note.text: note.session_id for note in archive.notes()}
    pears = session_of(archive, "pears")
    plums = session_of(archive, "plums")
    assert (places["pears"], places["plums"]) == (pears, plums)
    assert places["whole"] in (pears, plums)


@pytest.mark.parametrize("gone", ["default", "pears"])
def test_forgetting_one_profiles_session_leaves_its_namesakes(archive, home, gone):
    api_session(home, "default")
    api_session(home, "pears")
    archive.sync()
    for profile in ("default", "pears"):
        archive.note(session_of(archive, profile), profile)
    archive.forget(session_of(archive, gone), dry_run=False)
    api_session(home, "plums")
    archive.sync()
    kept = {"default", "pears"} - {gone}
    assert set(typed(archive)) == {"Hello", "plums", *kept}
    assert {note.text for note in archive.notes()} == kept
    if gone == "default":
        with pytest.raises(NotFoundError):
            archive.session(public(BARE))


def test_a_session_that_was_forgotten_under_its_bare_id_stays_forgotten(archive, home):
    archive.sync()
    tombstones.mark(archive.root, [BARE])
    api_session(home, "pears")
    archive.sync()
    assert rows(archive, "FROM sessions") == []


@pytest.mark.parametrize(
    "words",
    ['<scheduled-task name="daily" file="a.md">\nWater them\n</scheduled-task>', "TaskCompleted hook feedback:\nNo"],
)
def test_what_a_scheduler_or_a_hook_wrote_is_no_prompt_and_is_still_cited(archive, home, words):
    s = Claude()
    line = s.user(words)
    s.assistant("Done.")
    archive.sync(s.save(home))
    assert one(archive, "SELECT prompt_count FROM sessions") == 0
    assert archive.resolve_citation(citation("claude-code", line["uuid"], r.Text(words))).author == "injected"


def test_a_result_is_cited_as_the_bare_outcome_or_the_prose_that_it_was(archive, home):
    s = Claude()
    line = s.bash("make", "Built it")
    archive.sync(s.save(home))
    for former in (r.ToolResult("call"), r.Text("Built it")):
        assert archive.resolve_citation(citation("claude-code", line["uuid"], former)).text == "Built it"


def test_what_was_forgotten_or_tagged_under_an_imitated_tools_name_holds(archive, home, tmp_path, monkeypatch):
    folder = lay_out(tmp_path / "input", ["openclaw"])
    with monkeypatch.context() as before:
        taken_for_pi = replace(sources.registry()["openclaw"], origin="pi", version=0)
        registry = {"openclaw": taken_for_pi}
        before.setattr(sources, "registry", lambda: registry)
        archive.sync(folder)
        gone, kept, *_ = archive.sessions()
        archive.tag(kept.session_id, "claws")
        archive.forget(gone.session_id, dry_run=False)
    archive.sync(shutil.copytree(folder, tmp_path / "again"))
    assert gone.native_id not in [session.native_id for session in archive.sessions()]
    assert [(s.origin, s.native_id) for s in archive.sessions(tag="claws")] == [("openclaw", kept.native_id)]
