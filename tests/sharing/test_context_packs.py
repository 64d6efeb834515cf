from builders import Claude


def told(pack):
    return [(excerpt.role, excerpt.text) for excerpt in pack.excerpts]


def diagnosed():
    session = Claude()
    session.exchange("Why are invoices rounded wrongly?", "The sum uses floats. " + "Here is why. " * 200)
    session.user("Yes, do that")
    change = {"file_path": "/home/dev/shop/money.py", "old_string": "float(x)", "new_string": "Decimal(x)"}
    session.result(session.call("Edit", change), "Updated.")
    session.assistant("It now uses Decimal.")
    session.exchange("Still failing for yen", "Yen has no cents, so the fixture was wrong. All pass.")
    session.exchange("Write a haiku on autumn", "Leaves fall.")
    return session


def test_a_pack_carries_the_fix_and_the_last_word_but_not_the_next_matter(archive, home):
    diagnosed().save(home)
    archive.sync()
    match, outcome, summary, edit, diagnosis = told(archive.context_pack("what was wrong with invoice rounding"))
    assert match == ("match", "Why are invoices rounded wrongly?")
    assert outcome == ("outcome", "Yen has no cents, so the fixture was wrong. All pass.")
    assert summary == ("fix", "It now uses Decimal.")
    assert edit[0] == "fix" and "Decimal(x)" in edit[1]
    assert diagnosis[0] == "answer" and diagnosis[1].startswith("The sum uses floats.")
    assert outcome in told(archive.context_pack("invoices", budget_tokens=500))


def test_a_later_return_to_the_topic_is_its_last_word(archive, home):
    session = diagnosed()
    session.exchange("Round invoices on the server instead", "Moved it there.")
    session.save(home)
    archive.sync()
    assert ("outcome", "Moved it there.") in told(archive.context_pack("invoices rounded"))


def test_a_file_that_mentions_the_topic_does_not_make_its_turns_answer_the_outcome(archive, home):
    session = Claude()
    session.user("Tidy the folder")
    session.bash("cat notes.md", "Undo has a keyboard shortcut.")
    session.assistant("The folder is tidy.")
    session.user("Build it")
    session.bash("make", "linker: quokka symbol is undefined")
    session.assistant("A library was left out.")
    session.save(home)
    archive.sync()
    assert told(archive.context_pack("keyboard shortcut")) == [("match", "Undo has a keyboard shortcut.")]
    assert ("outcome", "A library was left out.") in told(archive.context_pack("quokka symbol"))


def test_a_topic_that_was_never_discussed_gets_nothing_and_says_so(archive, home):
    topic = "why is the kafka consumer failing to rebalance"
    session = diagnosed()
    session.result(session.call("mcp__threadkeep__context_pack", {"topic": topic}), "{}")
    session.save(home)
    archive.sync()
    pack = archive.context_pack(topic)
    assert pack.excerpts == [] and "nothing" in pack.notice
    assert archive.context_pack("invoices").notice is None
