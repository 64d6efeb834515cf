import json

import pytest
from builders import Claude, jsonl, put
from helpers import found, one, rows, threadkeep

from threadkeep import ThreadkeepError
from threadkeep.archive.annotations import label_files, queries

OUTCOME = {
    "type": "object",
    "properties": {"outcome": {"enum": ["1", "gave, up"]}, "score": {"type": "integer"}, "sure": {"type": "boolean"}},
    "required": ["outcome"],
    "additionalProperties": False,
}


def test_a_query_is_addressed_by_its_content(archive, chats):
    first = archive.save_query("one", "rounding", project="shop", session=chats[0].id[:8])
    same = archive.save_query("Two", " rounding ", session=chats[0].id, project="shop")
    moved = archive.save_query("one", "walrus")
    assert first.query_id == same.query_id != moved.query_id
    assert [hit["snippet"] for hit in archive.run_query(first.query_id[:10])] == ["The rounding was wrong."]
    assert rows(archive, "SELECT name, text FROM saved_queries ORDER BY 1") == [("one", "walrus"), ("two", "rounding")]
    archive.remove_query("two")
    with pytest.raises(ThreadkeepError, match="no saved query"):
        archive.run_query(first.query_id)


@pytest.mark.parametrize(
    "wrong", [{"sql": "SELEKT"}, {"sql": "DROP VIEW sessions"}, {"since": "soon"}, {"search": " "}]
)
def test_a_query_that_cannot_run_is_not_saved(archive, chats, wrong):
    with pytest.raises(ThreadkeepError):
        archive.save_query("bad", **wrong)
    assert archive.saved_queries() == []


def test_a_collection_stays_as_pinned_while_its_query_moves_on(home, archive, chats):
    archive.save_query("q", "rounding")
    pinned = archive.pin("then", "q")
    hits = archive.search("rounding", exact=True)
    assert [member.message_id for member in pinned.members] == [hit.message_id for hit in hits]
    later = Claude()
    later.exchange("More rounding")
    later.save(home)
    archive.sync()
    archive.rebuild()
    assert (archive.collection("then"), len(archive.run_query("q"))) == (pinned, 3)
    assert later.id not in found(archive, "rounding", collection="then")
    with pytest.raises(ThreadkeepError, match="already"):
        archive.pin("then", "q")
    assert archive.pin("then", "q", replace=True).size == 3
    archive.remove_query("q")
    assert archive.saved_query(pinned.query_id).text == "rounding"
    assert archive.uncollect("then", later.id).size == one(archive, "SELECT count(*) FROM collection_members") == 2


def test_sql_and_session_lists_can_be_pinned_and_nothing_is_cut_in_silence(archive, chats, monkeypatch):
    archive.save_query("failing", sql="SELECT session_id FROM tool_calls")
    archive.save_query("blog", project="blog")
    archive.save_query("count", sql="SELECT count(*) FROM sessions")
    assert [m.title for m in archive.pin("a", "failing").members] == ["Fix the checkout bug"]
    assert [m.title for m in archive.pin("b", "blog").members] == ["Draft a post on rounding"]
    with pytest.raises(ThreadkeepError, match="session_id column"):
        archive.pin("c", "count")
    monkeypatch.setattr(queries, "MOST_MEMBERS", 3)
    with pytest.raises(ThreadkeepError, match="at most"):
        archive.pin("c", "failing")


def test_labels_keep_their_schema_version_and_provenance(tmp_path, archive, chats):
    message = archive.search("walrus")[0].message_id
    file = put(tmp_path / "l.jsonl", jsonl({"session_id": chats[0].id, "message_id": message, "outcome": "1"}))
    stricter = OUTCOME | {"required": ["score"]}
    assert [archive.add_label_schema("outcome", s).version for s in (OUTCOME, OUTCOME, stricter)] == [1, 1, 2]
    with pytest.raises(ThreadkeepError, match="'score' is a required"):
        archive.import_labels(file, schema="outcome", labelled_by="a model")
    batch = archive.import_labels(file, schema="outcome", version=1, labelled_by="a model", method="prompt 3")
    assert archive.import_labels(file, schema="outcome", version=1, labelled_by="a model", method="prompt 3") == batch
    query = "SELECT message_id, value ->> 'outcome', schema_version, labelled_by, method, file, line FROM labels"
    assert one(archive, query) == (message, "1", 1, "a model", "prompt 3", str(file), 1)
    archive.remove_label_batch(batch.batch_id[:10])
    assert archive.labels() == archive.label_batches() == []


def test_every_way_of_saving_labels_gives_the_same(tmp_path, archive, chats):
    values = [{"outcome": "1", "score": 3, "sure": True}, {"outcome": "gave, up"}]
    labels = [{"session_id": chat.id, **value} for chat, value in zip(chats, values, strict=True)]
    sheet = f'session_id,outcome, score,sure,\r\n{chats[0].id},1,3,TRUE,\r\n{chats[1].id},"gave, up",,,\r\n,,,,\r\n'
    forms = [jsonl(*labels), b"\xef\xbb\xbf" + jsonl(*labels).replace(b"\n", b"\r\n\r\n")]
    forms += [json.dumps(labels, indent=2).encode(), sheet.encode("utf-8-sig")]
    archive.add_label_schema("outcome", put(tmp_path / "schema.json", json.dumps(OUTCOME).encode("utf-8-sig")))
    for data in forms:
        archive.import_labels(put(tmp_path / "labels", data), schema="outcome", labelled_by="a model")
    assert [label.value for label in archive.labels()] == values * len(forms)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('GOOD{"session_id": "ID", "outcome": "2"}', "line 2: outcome"),
        ('GOOD{"session_id": "SHORT", "outcome": "1"}', "line 2: No session has the id"),
        ('GOOD{"session_id": "ID", "message_id": "7fff", "outcome": "1"}', "line 2: No message"),
        ('GOOD{"outcome": "1"}', "line 2: It needs a session_id"),
        ('GOOD{"session_id": "ID", "score": NaN}', "line 2"),
        ("session_id;outcome\nID;1", "commas"),
        ("session_id,outcome\nID,1,extra", "no name"),
        ("session_id,outcome,score\nID,1,many", "not of type 'integer'"),
        ("GOOD\udce9", "not UTF-8"),
        ("GOOD" * 40, "limit"),
        ("", "no labels"),
    ],
)
def test_a_bad_batch_names_its_fault_and_imports_nothing(tmp_path, archive, chats, monkeypatch, data, cause):
    monkeypatch.setattr(label_files, "MOST_BYTES", 1000)
    archive.add_label_schema("outcome", OUTCOME)
    data = data.replace("GOOD", '{"session_id": "ID", "outcome": "1"}\n')
    data = data.replace("ID", chats[0].id).replace("SHORT", chats[0].id[:8]).encode("utf-8", "surrogateescape")
    with pytest.raises(ThreadkeepError, match=cause):
        archive.import_labels(put(tmp_path / "labels", data), schema="outcome", labelled_by="a model")
    assert archive.labels() == archive.label_batches() == []


def test_a_schema_must_check_something_and_reads_no_other_file(tmp_path, archive, chats):
    for wrong in ({"type": "thing"}, {"outcome": "string"}, {"$schema": []}):
        with pytest.raises(ThreadkeepError, match=r"(?i)schema"):
            archive.add_label_schema("wrong", wrong)
    archive.add_label_schema("linked", {"$ref": put(tmp_path / "other.json", b"{}").as_uri()})
    file = put(tmp_path / "l.jsonl", jsonl({"session_id": chats[0].id}))
    with pytest.raises(ThreadkeepError, match="inside the schema"):
        archive.import_labels(file, schema="linked", labelled_by="a model")


def test_the_commands(tmp_path, archive, chats):
    def printed(*words):
        return threadkeep(*words).stdout.decode()

    printed("query", "save", "q", "rounding", "--author", "human", "--archive", archive.root)
    assert "rounding --author human" in printed("query", "list")
    assert "Draft a post" in printed("query", "run", "q")
    assert printed("collection", "pin", "c", "q") == "c has 1 member.\n"
    assert printed("collection", "add", "c", chats[0].id) == "c has 2 members.\n"
    assert "checkout" in printed("collection", "show", "c")
    printed("labels", "schema", "outcome", put(tmp_path / "s.json", json.dumps(OUTCOME).encode()))
    file = put(tmp_path / "l.csv", f"session_id,outcome\n{chats[0].id},1\n".encode())
    assert "1 label of outcome version 1" in printed("labels", "import", file, "--schema", "outcome", "--by", "me")
    assert '{"outcome": "1"}' in printed("labels", "list", chats[0].id)
