import random

from builders import Claude
from helpers import rows

from threadkeep.archive.lineage import threads


def tangled(seed):
    chance, s = random.Random(seed), Claude()
    for _ in range(60):
        if s.records and chance.random() < 0.15:
            s.last = chance.choice([*(record["uuid"] for record in s.records[-6:] * 4), "nowhere", None])
        chance.choice([s.user, s.assistant, lambda words: s.result("call", words)])("words")
    if seed % 3 == 0:
        s.records[20]["parentUuid"] = s.records[24]["uuid"]
    return s


def test_the_shortcut_for_long_sessions_finds_the_same_side_branches_as_reading_them_whole(archive, home, monkeypatch):
    monkeypatch.setattr(threads, "LONG_SESSION", 0)
    sessions = [tangled(seed) for seed in range(60)]
    for s in sessions:
        s.save(home)
    archive.sync()
    read = [m for s in sessions for m in archive.transcript(s.id, branches=True).messages]
    aside = {m.message_id for m in read if not m.on_main_path}
    assert {message for (message,) in rows(archive, "SELECT message_id FROM messages WHERE NOT on_main_path")} == aside
    assert 0 < len(aside) < len(read) / 2
