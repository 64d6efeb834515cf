"""`forget` starts from a copy of the index. Nothing that lies beside that may keep the session."""

from dataclasses import replace

import pytest
from care.looking import blob_files, flip, holders, talk
from helpers import assert_same_as_rebuilt, found

from threadkeep.archive import sources
from threadkeep.archive.errors import DamagedError
from threadkeep.archive.pipeline import recipes


def raise_parser_version(monkeypatch):
    old = sources.registry()["claude-code"]
    registry = sources.registry() | {old.name: replace(old, version=old.version + 1)}
    monkeypatch.setattr(sources, "registry", lambda: registry)


def change_schema(monkeypatch):
    monkeypatch.setattr(recipes.generations, "schema_digest", lambda: "another")


@pytest.mark.parametrize("upgrade", [raise_parser_version, change_schema])
def test_an_index_that_is_kept_for_lost_bytes_does_not_keep_a_forgotten_session(archive, home, monkeypatch, upgrade):
    lost = talk("lastcopy")
    archive.sync(lost.save(home))
    (blob,) = blob_files(archive.root)
    secret = talk("quokkaburrow")
    archive.sync(secret.save(home))
    lost.path(home).unlink()
    flip(blob)
    upgrade(monkeypatch)
    assert archive.sync().failed
    with pytest.raises(DamagedError, match="doctor --repair"):
        archive.forget(secret.id, dry_run=False)
    assert found(archive, "quokkaburrow") and holders(archive.root, "lastcopy")
    archive.repair(give_up=True)
    archive.forget(secret.id, dry_run=False)
    assert holders(archive.root, "quokkaburrow") == []


@pytest.mark.parametrize("titles_another", [False, True], ids=["file dropped", "file blanked"])
def test_a_summary_of_a_message_that_no_session_has_goes_with_its_file(archive, home, titles_another):
    secret = talk("hello")
    other = talk("buy leeks")
    secret.records.insert(0, {"type": "summary", "summary": "quokkaburrow", "leafUuid": "in-no-file"})
    other.records.insert(0, {"type": "summary", "summary": "zyzzyva", "leafUuid": "in-none-either"})
    if titles_another:
        secret.records.insert(0, {"type": "summary", "summary": "Leeks", "leafUuid": other.last})
    archive.sync(secret.save(home), other.save(home))
    archive.forget(secret.id, dry_run=False)
    assert holders(archive.root, "quokkaburrow") == []
    assert_same_as_rebuilt(archive)
