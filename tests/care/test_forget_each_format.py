"""In every format, forgetting any one session leaves each other session as it was."""

import shutil

import pytest
from care.looking import stored
from format_fixtures import NAMES, lay_out
from helpers import assert_same_as_rebuilt

from threadkeep import Archive


def shown(archive):
    ids = [session.session_id for session in archive.sessions(limit=1000, subagents=True)]
    return {
        session: [(m.message_id, m.on_main_path, m.text, [b.text for b in m.blocks]) for m in transcript.messages]
        for session in ids
        if (transcript := archive.transcript(session, branches=True))
    }


@pytest.mark.parametrize("name", NAMES)
def test_one_session_goes_and_the_others_stay(archive, tmp_path, name):
    archive.sync(lay_out(tmp_path / "input", [name]))
    before, problems = shown(archive), archive.status().problems
    for number, session in enumerate(before):
        copy = Archive(shutil.copytree(archive.root, tmp_path / session))
        result = copy.forget(session, dry_run=False)
        gone = {one.session_id for one in result.sessions}
        kept = {other: messages for other, messages in before.items() if other not in gone}
        assert shown(copy) == kept and result.inseparable_files == [] and copy.status().problems <= problems
        # A parent quotes what it asked of its subagent, and what that answered.
        if not archive.session(session).parent_session_id:
            own = [text for _, _, text, _ in before[session] if len(text) > 12 and repr(text)[1:-1] not in repr(kept)]
            assert [text for text in own if any(text.encode() in data for data in stored(copy).values())] == []
        if number % 3 == 0:
            assert_same_as_rebuilt(copy, apart_from=["attributes"])  # These note offsets, which blanking may move.
