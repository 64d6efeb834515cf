import json

import pytest
from builders import chatgpt, claude_ai, new_id, put, text, zipped
from helpers import found, one, rows, thread

HELLO = (("q", "root", "user", "Hello"), ("a", "q", "assistant", "Hi."))


def as_json(value):
    return json.dumps(value).encode()


@pytest.mark.parametrize(
    "files",
    [
        lambda a, b: {"export.zip": zipped({"conversations.json": [a, b], "chat.html": b"<html>"})},
        lambda a, b: {"export.zip": zipped({"conversations-000.json": [a], "conversations-001.json": [b]})},
        lambda a, b: {"portal.zip": zipped({"Activity/Conversations__1.zip": zipped({"conversations.json": [a, b]})})},
        lambda a, b: {"export/conversations.json": as_json([a, b])},
        lambda a, b: {"one.json": as_json(a), "no-extension": json.dumps(b, indent=2).encode()},
    ],
)
def test_an_export_reads_the_same_in_every_container(archive, tmp_path, files):
    first = chatgpt(*HELLO)
    second = chatgpt(*HELLO)
    for name, data in files(first, second).items():
        put(tmp_path / "downloads" / name, data)
    summary = archive.sync(tmp_path / "downloads")
    assert (summary.new, summary.problems, summary.failed) == (2, 0, [])
    assert thread(archive, first["id"]) == thread(archive, second["id"]) == ["Hello", "Hi."]


def test_account_data_is_never_copied(archive, tmp_path):
    archive.sync(
        put(tmp_path / "e.zip", zipped({"conversations.json": [chatgpt(*HELLO)], "user.json": {"email": "x"}}))
    )
    assert archive.status().files == 1


def test_a_regenerated_answer_is_a_searchable_side_branch(archive, tmp_path):
    chat = chatgpt(*HELLO, ("later", "q", "assistant", "A pipitdraft."), current="a")
    archive.sync(put(tmp_path / "c.json", as_json([chat])))
    assert thread(archive, chat["id"]) == ["Hello", "Hi."]
    assert rows(archive, "SELECT text FROM messages WHERE NOT on_main_path") == [("A pipitdraft.",)]
    assert found(archive, "pipitdraft") == [chat["id"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_newer_export_that_holds_less_removes_nothing(archive, tmp_path, order):
    full = chatgpt(
        HELLO[0],
        ("c", "q", "assistant", {"content_type": "code", "text": "2 + 2"}, {"recipient": "python"}),
        ("t", "c", "tool", {"content_type": "execution_output", "text": "shrewtotal"}),
        ("a", "t", "assistant", "Hi."),
    )
    slim = chatgpt(*HELLO, ("r", "a", "user", "Thanks"), id=full["id"], updated=1782355700, title="Renamed")
    for number, chat in enumerate([full, slim][::order]):
        archive.sync(put(tmp_path / f"{number}.zip", zipped({"conversations.json": [chat]})))
    transcript = archive.transcript(full["id"])
    assert [m.blocks[0].kind for m in transcript.messages] == ["text", "tool_call", "tool_result", "text", "text"]
    assert transcript.title == "Renamed"
    assert one(archive, "SELECT tool_name, output_preview FROM tool_calls") == ("python", "shrewtotal")


def test_both_copies_of_a_message_stay_searchable_and_the_richer_is_shown(archive, tmp_path):
    whole = chatgpt(HELLO[0], ("a", "q", "assistant", "The whole of a long answer."))
    cut = chatgpt(HELLO[0], ("a", "q", "assistant", "The wh stub"), id=whole["id"], updated=1782355700)
    archive.sync(put(tmp_path / "1.json", as_json([whole])), put(tmp_path / "2.json", as_json([cut])))
    assert thread(archive, whole["id"])[1] == "The whole of a long answer."
    assert len(archive.search("stub")) == len(archive.search("the")) == 1


def test_next_months_export_stores_only_the_chats_that_changed(archive, tmp_path):
    chats = [chatgpt(("q", "root", "user", " ".join(new_id() for _ in range(200)))) for _ in range(60)]

    def blob_bytes():
        return sum(path.stat().st_size for path in archive.root.glob("blobs/*/*"))

    archive.sync(put(tmp_path / "1.zip", zipped({"conversations.json": chats})))
    before = blob_bytes()
    summary = archive.sync(put(tmp_path / "2.zip", zipped({"conversations.json": [chatgpt(*HELLO), *chats]})))
    assert (summary.new, summary.updated, summary.unchanged) == (1, 0, 60)
    assert blob_bytes() < before * 1.1


def test_voice_instructions_citations_and_one_bad_chat(archive, tmp_path):
    voice = {"content_type": "multimodal_text", "parts": [{"content_type": "audio_transcription", "text": "Where?"}]}
    cited = {"metadata": {"content_references": [{"items": [{"title": "Atlas", "url": "https://example.org/tern"}]}]}}
    answer = 'Near \ue200entity\ue202["city","Skuaport",0]\ue201 today.\ue200cite\ue202turn0\ue201【7†source】'
    chat = chatgpt(
        ("p", "root", "user", {"content_type": "user_editable_context", "user_profile": "A baker."}),
        ("q", "p", "user", voice),
        ("a", "q", "assistant", answer, cited),
    )
    path = put(
        tmp_path / "e.zip", zipped({"conversations.json": [{"id": "x", "title": None, "mapping": {"x": 7}}, chat]})
    )
    archive.sync(path)
    assert thread(archive, chat["id"]) == ["Where?", "Near Skuaport today."]
    assert found(archive, "example.org/tern") == found(archive, "baker") == [chat["id"]]
    assert one(archive, "SELECT path, byte_offset FROM problems") == (f"{path}/conversations.json", 1)


def test_attachments_are_kept_or_marked_unavailable(archive, tmp_path):
    pointer = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-Abc123xyz"}
    uploads = [{"id": "file-Abc123xyz", "name": "cat.png"}, {"id": "file-Gone456xy", "name": "lost.pdf"}]
    content = {"content_type": "multimodal_text", "parts": [pointer, ""]}
    chat = chatgpt(("q", "root", "user", content, {"metadata": {"attachments": uploads}}))
    archive.sync(put(tmp_path / "e.zip", zipped({"conversations.json": [chat], "file-Abc123xyz-cat.png": b"\x89PNG"})))
    assert rows(archive, "SELECT name, available FROM attachments ORDER BY 1") == [
        ("cat.png", True),
        ("lost.pdf", False),
    ]
    assert archive.attachment(one(archive, "SELECT attachment_id FROM attachments WHERE available")).data == b"\x89PNG"


def test_a_canvas_document_is_searchable(archive, tmp_path):
    document = json.dumps({"name": "Plan", "type": "document", "content": "First\nthe ibisplan"})
    chat = chatgpt(HELLO[0], ("c", "q", "assistant", document, {"recipient": "canmore.create_textdoc"}))
    archive.sync(put(tmp_path / "c.json", as_json(chat)))
    assert found(archive, '"first the ibisplan"', tool="canmore.create_textdoc") == [chat["id"]]


def test_claude_ai_blocks_pastes_and_artifacts(archive, tmp_path):
    paste = {"file_name": "paste.txt", "extracted_content": "a civetclause"}
    blocks = [
        {"type": "thinking", "thinking": "a jerboathought"},
        {"type": "tool_use", "id": None, "name": "artifacts", "input": {"content": "a newtartifact"}},
        {"type": "tool_result", "tool_use_id": None, "name": "artifacts", "is_error": True, "content": [text("no")]},
        text("Here."),
    ]
    new = claude_ai(
        {"sender": "human", "text": "", "content": [text("Read this")], "attachments": [paste]},
        {"sender": "assistant", "text": "This block is not supported", "content": blocks},
    )
    inline = 'See. <antThinking>Hm.</antThinking><antArtifact identifier="a" title="T">an oldartifact</antArtifact>'
    old = claude_ai({"sender": "assistant", "text": inline}, {"sender": "human", "text": "Make it"})
    archive.sync(put(tmp_path / "e.zip", zipped({"conversations.json": [new, old, claude_ai(name="")]})))
    assert thread(archive, new["uuid"]) == ["Read this", "Here."] and thread(archive, old["uuid"]) == [
        "Make it",
        "See.",
    ]
    assert all(found(archive, word) for word in ("civetclause", "jerboathought", "newtartifact", "oldartifact"))
    assert rows(archive, "SELECT is_error FROM tool_calls ORDER BY 1") == [(True,), (None,)]
    assert len(archive.sessions()) == 3


def test_claude_ai_edits_are_side_branches(archive, tmp_path):
    def turn(name, parent, sender, second):
        when = f"2026-03-01T09:00:0{second}Z"
        return {"uuid": name, "parent_message_uuid": parent, "sender": sender, "text": name, "created_at": when}

    top = "00000000-0000-4000-8000-000000000000"
    turns = [turn("q2", top, "human", 3), turn("a2", "q2", "assistant", 4), turn("q1", top, "human", 1)]
    chat = claude_ai(*turns, turn("a1", "q1", "assistant", 2))
    archive.sync(put(tmp_path / "c.json", as_json([chat])))
    assert thread(archive, chat["uuid"]) == ["q2", "a2"]
    assert one(archive, "SELECT count(*) FROM messages WHERE NOT on_main_path") == 2
