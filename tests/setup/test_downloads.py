import json
import threading
import time

import pytest
from builders import chatgpt, put, zipped
from faults.scenes import talk
from helpers import configure, found, rows

from threadkeep.archive.acquire import downloads as download_files
from threadkeep.archive.pipeline import file_events, idle
from threadkeep.archive.store import catalog, durable_db


@pytest.fixture
def downloads(archive, home):
    folder = home / "Downloads"
    folder.mkdir()
    configure(archive, f"downloads_folder = '{folder}'")
    return folder


def chats(*prompts):
    return json.dumps([chatgpt((f"m-{prompt}", "root", "user", prompt)) for prompt in prompts]).encode()


def stored(archive, folder):
    with durable_db.connect(archive.root, "source") as source:
        return sorted(version.path[len(str(folder)) + 1 :].replace("\\", "/") for version in catalog.versions(source))


def test_only_chat_exports_are_copied(archive, downloads):
    transcript = talk("someone else's work")
    put(downloads / "export.zip", zipped({"conversations.json": chats("leeks"), "stray.jsonl": transcript.data}))
    put(downloads / "unpacked/conversations.json", chats("onions"))
    put(downloads / "unpacked/stray.jsonl", transcript.data)
    put(downloads / "conversations.json", chats("carrots"))
    others = {
        f"{transcript.id}.jsonl": transcript.data,
        "file-tax_return.pdf": b"%PDF private",
        "tax.json": b'{"income": 1}',
        "tax.zip": zipped({"tax.json": {"income": 1}}),
        "tool-main.zip": zipped({"tool/.gitignore": b"x", "tool/tests/conversations.json": chats("sample")}),
        "tool/tests/conversations.json": chats("sample"),
        "other/conversations.json": b'{"tax": 1}',
        "other/file-tax.png": b"\x89PNG",
    }
    for name, data in others.items():
        put(downloads / name, data)
    summary = archive.sync()
    assert (summary.new, summary.failed) == (3, [])
    expected = ["conversations.json", "export.zip/conversations.json", "unpacked/conversations.json"]
    assert stored(archive, downloads) == expected
    assert b"tax" not in b"".join(path.read_bytes() for path in archive.root.rglob("*.json"))
    assert b"tax" not in b"".join(path.read_bytes() for path in archive.root.glob("source.db*"))
    assert archive.sync(downloads / "export.zip").new == 1


def test_a_download_is_harmless_until_it_is_whole(archive, downloads):
    whole = zipped({"conversations.json": chats("leeks")})
    plain = chats("onions", "carrots")
    put(downloads / "empty.zip", b"")
    put(downloads / "a.zip.crdownload", whole)
    put(downloads / "b.zip", whole[:-30])
    put(downloads / "conversations.json", plain[:-30])
    assert archive.sync().failed == [] and not found(archive, "leeks")
    assert idle.summary(archive.root)

    put(downloads / "b.zip", whole)
    put(downloads / "conversations.json", plain)
    assert idle.summary(archive.root) is None
    archive.sync()
    assert all(len(found(archive, word)) == 1 for word in ("leeks", "onions", "carrots"))
    assert rows(archive, "FROM problems") == []
    put(downloads / "holiday.jpg", b"no export has this ending")
    assert idle.summary(archive.root)


def test_a_download_is_opened_once(archive, downloads, monkeypatch):
    archive.sync()
    put(downloads / "tax.json", b'{"income": 1}')
    archive.sync()
    monkeypatch.setattr(download_files, "identify", lambda *_: pytest.fail("It was opened again."))
    archive.sync()


def test_the_watcher_archives_an_export_when_it_lands(archive, downloads, monkeypatch):
    monkeypatch.setattr(file_events, "TICK_SECONDS", 0.05)
    monkeypatch.setattr(file_events, "DOWNLOADS_SECONDS", 0.05)
    passes = []
    stop = threading.Event()
    watcher = threading.Thread(target=archive.watch, kwargs={"stop": stop, "on_pass": passes.append})
    watcher.start()
    try:
        wait_until(lambda: len(passes) >= 2)
        put(downloads / "stray.jsonl", talk("someone else's work").data)
        put(downloads / "a.zip.part", zipped({"conversations.json": chats("leeks")})).rename(downloads / "a.zip")
        wait_until(lambda: any(summary.new for summary in passes))
    finally:
        stop.set()
        watcher.join()
    assert stored(archive, downloads) == ["a.zip/conversations.json"]


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
