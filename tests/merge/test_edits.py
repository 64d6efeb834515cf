"""Edits and deletions carry over, no text is lost, and the order of merges does not matter."""

import os
import random
import shutil
from itertools import permutations

import pytest
from builders import jsonl, put
from care.looking import run_sql
from helpers import rows
from merge.machines import Machine, note_texts, state, user_rows

from threadkeep import Archive

SEEDS = int(os.environ.get("THREADKEEP_TEST_SEEDS", "1"))  # With more than 1, all six orders are tried.


@pytest.fixture
def session(desk, laptop):
    made = desk.talk("a wombat")
    laptop.merge(desk.root)
    return made.id


def exchange(one, other):
    result = one.merge(other.root)
    other.merge(one.root)
    assert user_rows(one) == user_rows(other)
    return result


def test_edits_and_deletions_carry_over_and_an_old_backup_undoes_none(desk, laptop, session, tmp_path):
    edited = desk.note(session, "first words")
    removed = desk.note(session, "to be removed")
    desk.tag(session, "kept", "dropped")
    desk.star(session)
    desk.rename(session, "Old title")
    desk.set_price("model-a", input=1, output=2)
    desk.set_price("model-b", input=1, output=2)
    desk.save_query("mine", "wombat")
    desk.pin("pinned", "mine")
    desk.collect("picked", session)
    desk.backup(tmp_path / "old")
    exchange(laptop, desk)
    laptop.edit_note(edited.note_id, "second words")
    laptop.remove_note(removed.note_id)
    laptop.untag(session, "dropped")
    laptop.star(session, False)
    laptop.rename(session, "New title")
    laptop.set_price("model-a", input=0.5, output=2)
    laptop.unset_price("model-b")
    laptop.remove_query("mine")
    laptop.remove_collection("picked")
    assert exchange(desk, laptop).conflicts == 0 and desk.merge(tmp_path / "old").edits == 0
    marks = desk.annotations(session)
    assert (marks.tags, marks.starred, marks.title) == (["kept"], False, "New title")
    assert [(note.note_id, note.text) for note in desk.notes()] == [(edited.note_id, "second words")]
    assert [(price["model"], price["input"]) for price in desk.own_prices()] == [("model-a", 0.5)]
    assert desk.saved_queries() == [] and [(found.name, found.size) for found in desk.collections()] == [("pinned", 1)]
    assert rows(desk, "SELECT tag FROM session_tags") == [("kept",)]


def test_both_texts_are_kept_where_both_sides_changed_one(desk, laptop, session):
    note = desk.note(session, "first words").note_id
    doomed = desk.note(session, "doomed").note_id
    exchange(laptop, desk)
    for machine in (desk, laptop):
        machine.edit_note(note, f"from the {machine.name}")
        machine.rename(session, f"Title of the {machine.name}")
    desk.edit_note(doomed, "edited meanwhile")
    laptop.remove_note(doomed)
    assert exchange(desk, laptop).conflicts == 2
    lost_title = "Its title on another machine: Title of the desk"
    assert note_texts(desk) == [lost_title, "edited meanwhile", "from the desk", "from the laptop"]
    assert desk.annotations(session).title == "Title of the laptop"
    (copy,) = [found for found in laptop.notes() if found.text == "from the desk"]
    laptop.remove_note(copy.note_id)
    exchange(desk, laptop)
    assert "from the desk" not in note_texts(desk) and "from the laptop" in note_texts(desk)


def test_a_removal_wins_over_what_it_saw_though_the_other_clock_is_ahead(desk, laptop, session):
    desk.tag(session, "early")
    run_sql(desk.root / "user.db", "UPDATE edits SET edited_at = edited_at + 86400000000")
    laptop.merge(desk.root)
    laptop.untag(session, "early")
    exchange(desk, laptop)
    assert desk.annotations(session).tags == []


def test_labels_keep_their_own_schema_where_both_sides_used_one_name(desk, laptop, session, tmp_path):
    whole_id = desk.session(session).session_id
    for machine, kind, value in ((desk, "string", "good"), (laptop, "integer", 5)):
        machine.add_label_schema("grade", {"properties": {"grade": {"type": kind}}})
        file = put(tmp_path / f"{kind}.jsonl", jsonl({"session_id": whole_id, "grade": value}))
        batch = machine.import_labels(file, schema="grade", labelled_by="me")
    exchange(desk, laptop)
    kinds = {schema.version: schema.definition["properties"]["grade"]["type"] for schema in desk.label_schemas()}
    assert {label.value["grade"]: kinds[label.schema_version] for label in desk.labels()} == {
        "good": "string",
        5: "integer",
    }
    desk.remove_label_batch(batch.batch_id)
    exchange(laptop, desk)
    assert [label.value for label in laptop.labels()] == [{"grade": "good"}]


def act(machine, own, dice):
    """Do one thing that a user might."""
    session = dice.choice(sorted(found.native_id for found in machine.sessions()))
    notes = [note.note_id for note in machine.notes()]
    word = f"word{dice.randrange(10**6)}"
    actions = [
        lambda: own.append(machine.talk(word)),
        lambda: machine.talk(word, session=dice.choice(own)),
        lambda: machine.note(session, word),
        lambda: machine.tag(session, dice.choice("ab")),
        lambda: machine.untag(session, dice.choice("ab")),
        lambda: machine.star(session, dice.random() < 0.5),
        lambda: machine.rename(session, dice.choice([word, word, None])),
        lambda: machine.set_price("model", input=dice.randrange(9), output=1),
        lambda: machine.unset_price("model"),
        lambda: machine.collect("picked", session),
    ]
    if notes:
        actions += 3 * [lambda: machine.edit_note(dice.choice(notes), word)]
        actions.append(lambda: machine.remove_note(dice.choice(notes)))
    if machine.collections():
        actions += [lambda: machine.uncollect("picked", session), lambda: machine.remove_collection("picked")]
    dice.choice(actions)()


@pytest.mark.parametrize("seed", range(1, 1 + SEEDS))
def test_three_archives_converge_in_any_order(tmp_path, seed):
    dice = random.Random(seed)
    machines = [Machine(tmp_path, name) for name in "abc"]
    own = {machine: [machine.talk(f"hello from {machine.name}")] for machine in machines}
    machines[0].note(own[machines[0]][0].id, "known to all")
    doomed = machines[0].talk("to be forgotten")
    for machine in machines[1:]:
        machine.merge(machines[0].root)
    dice.choice(machines).forget(doomed.id, dry_run=False)
    for _ in range(60):
        machine, other = dice.sample(machines, 2)
        if dice.random() < 0.08:
            machine.merge(other.root)
        else:
            act(machine, own[machine], dice)
    outcomes = []
    orders = list(permutations(machines))
    for number, (first, *rest) in enumerate(orders if SEEDS > 1 else orders[::2]):
        copy = Archive(shutil.copytree(first.root, tmp_path / f"order-{number}"))
        for other in rest:
            copy.merge(other.root, forget=True)
        outcomes.append(state(copy))
    for outcome in outcomes:
        for part, rows_there in outcome.items():
            assert rows_there == outcomes[0][part]
    assert len(outcomes[0]["sessions"]) == sum(map(len, own.values()))
    again = copy.merge(tmp_path / "order-0")
    assert (again.files, again.edits, again.awaiting_yes) == (0, 0, [])


def test_a_memory_that_differs_shows_the_later_text_on_both_machines(desk, laptop):
    for machine in (desk, laptop):
        put(machine.home / ".claude/projects/-shop/memory/MEMORY.md", f"# Notes of the {machine.name}".encode())
        machine.sync(machine.home)
    desk.merge(laptop.root)
    laptop.merge(desk.root)
    for machine in (desk, laptop):
        assert rows(machine, "SELECT title, text FROM documents") == [("Notes of the laptop", "# Notes of the laptop")]
