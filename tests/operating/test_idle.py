"""A sync with nothing to do is answered from a stamp. Whatever could give it work must break that stamp."""

import json
import shutil

import pytest
from faults.scenes import talk
from helpers import configure, threadkeep

from threadkeep.archive.pipeline import idle
from threadkeep.archive.store import generations


def test_it_says_what_a_whole_pass_says(archive, home):
    talk("plan the menu").save(home)
    archive.sync()
    quick = idle.summary(archive.root)
    whole = archive.sync()
    assert (quick.unchanged, quick.files, quick.looked_in) == (1, whole.files, whole.looked_in)
    assert json.loads(threadkeep("sync", "--json").stdout)["unchanged"] == 1


def test_reading_the_archive_keeps_the_stamp(archive, home):
    talk("plan the menu").save(home)
    archive.sync()
    assert archive.search("menu") and archive.sessions()
    assert idle.summary(archive.root)


CHANGES = {
    "a new file": lambda archive, home, path: talk("buy leeks").save(home),
    "an edit of the same size": lambda archive, home, path: path.write_text(path.read_text().replace("menu", "meal")),
    "a setting": lambda archive, home, path: configure(archive, "max_record_bytes = 4096"),
    "a deleted index": lambda archive, home, path: shutil.rmtree(generations.current(archive.root)),
    "a damaged index": lambda archive, home, path: generations.mark_corrupt(generations.current(archive.root)),
    "a tag": lambda archive, home, path: archive.tag(archive.sessions()[0].session_id, "food"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_any_change_breaks_the_stamp(archive, home, change):
    path = talk("plan the menu").save(home)
    archive.sync()
    assert idle.summary(archive.root)
    CHANGES[change](archive, home, path)
    assert idle.summary(archive.root) is None


def test_a_pass_that_had_something_to_report_is_not_skipped(archive, home):
    talk("plan the menu").save(home)
    configure(archive, f"sources = ['{home / 'unplugged'}']")
    archive.sync()
    assert idle.summary(archive.root) is None
