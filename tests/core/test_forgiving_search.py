"""The default search finds a session from what a person remembers of it."""

import json

import pytest
from builders import Claude, Codex
from helpers import configure, threadkeep

from threadkeep.archive.search import forgiving


def talk(home, *turns):
    chat = Claude()
    for prompt in turns:
        chat.exchange(prompt)
    chat.save(home)
    return chat


def sessions(hits):
    return list(dict.fromkeys(hit.native_id for hit in hits))


@pytest.fixture
def history(home, archive):
    uploads = Claude()
    uploads.exchange("The uploader keeps retrying after a timeout", "I capped the retries in scheduleBackoffTimer.")
    uploads.bash("make check", 'error: unknown flag "--jitter" for "upload"', failed=True)
    uploads.bash("make lint", "checked max_retry_count and parseHTTPReply")
    uploads.save(home)
    chats = {
        "uploads": uploads,
        "invoices": talk(home, "Round the invoice totals", "Use the currency's own precision", "Then email them"),
        "flags": talk(home, "Is there an unknown error for the upload flag, or jitter?"),
        "camera": talk(home, "The flash of the camera is late"),
    }
    archive.sync()
    return chats


@pytest.mark.parametrize(
    ("query", "wanted", "match"),
    [
        ("uploader timeout", "uploads", "exact"),
        ("retried timeouts", "uploads", "near"),
        ("why did the uploader keep on retrying", "uploads", "near"),
        ("uploader retrying timeout forever", "uploads", "near"),
        ("BackoffTimer", "uploads", "near"),
        ("backoff timer", "uploads", "near"),
        ("backoff", "uploads", "near"),
        ("scheduleBack", "uploads", "near"),
        ("schedule_backoff", "uploads", "near"),
        ("maxRetryCount", "uploads", "near"),
        ("max_retry_cou", "uploads", "near"),
        ("http reply", "uploads", "near"),
        ("invioce totals", "invoices", "near"),
        ("precission", "invoices", "near"),
        ("invoi", "invoices", "near"),
        ("invoice currency email", "invoices", "near"),
    ],
)
def test_a_session_is_found_from_memory(history, archive, query, wanted, match):
    first = archive.search(query)[0]
    assert (first.native_id, first.match) == (history[wanted].id, match)
    assert first.highlights
    assert bool(archive.search(query, exact=True)) == (match == "exact")


@pytest.mark.parametrize(
    "query",
    [
        "kubernetes ingress",
        "how did we shard the kafka invoice",
        "flask",
        "ackoff",
        "camera tripod",
        '"retried timeouts"',
        "retried* timeout",
        "retried OR timeouts",
        "uploader NOT timeout",
        '"invioce"',
    ],
)
def test_an_absent_subject_finds_nothing_and_operators_are_never_loosened(history, archive, query):
    assert [hit.snippet for hit in archive.search(query) if hit.author != "title"] == []


def test_a_phrase_is_required_while_the_words_beside_it_are_loosened(history, archive):
    (hit,) = archive.search('"keeps retrying" timeouts')
    assert hit.match == "near" and hit.author == "human"


def test_a_correction_is_said(history, archive):
    assert archive.search("invioce totals")[0].corrections == {"invioce": "invoice"}
    assert archive.search("invoice totals")[0].corrections == {}
    done = threadkeep("search", "invioce", "--json")
    assert b"Searched for invoice" in done.stderr and json.loads(done.stdout)[0]["match"] == "near"


def test_a_pasted_error_finds_that_line_first_with_its_outcome(history, archive):
    first = archive.search('error: unknown flag "--jitter" for "upload"')[0]
    assert (first.native_id, first.author, first.outcome) == (history["uploads"].id, "tool", "failed")
    assert [hit.outcome for hit in archive.search("make", exact=True, failed=True)] == ["failed"]
    assert [hit.outcome for hit in archive.search("make lint", exact=True)] == ["succeeded"]
    assert [session.native_id for session in archive.sessions(failed=True)] == [history["uploads"].id]


def test_a_pasted_error_may_hold_the_word_not(home, archive):
    line = "IntegrityError: NOT NULL constraint failed: users.name"
    chat = talk(home, f"It says {line}")
    talk(home, "IntegrityError again, the constraint failed on users.name")
    archive.sync()
    assert sessions(archive.search(line))[0] == chat.id


@pytest.mark.parametrize(("common", "best"), [(1000, 300), (5, 300), (5, 5)], ids=["rare", "common", "much prose"])
def test_a_long_session_cannot_fill_the_page_and_no_exact_hit_is_lost(home, archive, monkeypatch, common, best):
    monkeypatch.setattr(forgiving, "COMMON", common)
    monkeypatch.setattr(forgiving, "BEST_EXACT", best)
    talk(home, *[f"wombat {number}" for number in range(30)])
    for number in range(4):
        talk(home, f"a longer prompt, number {number}, about a wombat")
    archive.sync()
    assert len(sessions(archive.search("wombat", limit=7))) == 5
    everything = archive.search("wombat", limit=100)
    assert len({hit.message_id for hit in everything}) == len(everything) == 34
    pages = [hit for offset in range(0, 40, 10) for hit in archive.search("wombat", limit=10, offset=offset)]
    assert pages == everything
    assert b"and more: add --session" in threadkeep("search", "wombat").stdout


def test_your_titles_and_tags_are_searched(history, archive):
    archive.rename(history["camera"].id, "Shutter lag")
    archive.tag(history["invoices"].id, "accounting")
    (titled,) = archive.search("shutter")
    (tagged,) = archive.search("accounting")
    assert (titled.native_id, titled.author, titled.match) == (history["camera"].id, "title", "near")
    assert tagged.native_id == history["invoices"].id and "#accounting" in tagged.snippet
    assert sessions(archive.search("shutter camera")) == [history["camera"].id]
    assert archive.search("shutter", origin="codex") == archive.search("shutter", exact=True) == []


def test_a_subagent_and_an_echo_rank_below_the_original(home, archive):
    original = Claude()
    original.exchange("Look at the build")
    original.bash("make", "linker error: the quokka symbol is missing from the table of a very long build log")
    original.save(home)
    helper = original.subagent("a1b2c3d")
    helper.exchange("Look around")
    helper.bash("make", "the quokka symbol is missing")
    helper.save(home)
    later = Claude()
    later.exchange("What was that again?")
    later.bash("threadkeep search 'the quokka symbol is missing'", "the quokka symbol is missing")
    asked = later.call("mcp__threadkeep__search", {"query": "the quokka symbol is missing"})
    later.result(asked, "the quokka symbol is missing")
    later.save(home)
    archive.sync()
    for query in ("quokka", "the quokka symbol is missing"):
        ranked = sessions(archive.search(query))
        assert (ranked[0], ranked[-1], len(ranked)) == (original.id, later.id, 3)


def test_a_host_keeps_to_that_machines_sessions(archive, tmp_path):
    chats = {host: talk(tmp_path / host, "wombat") for host in ("laptop", "desktop")}
    folders = ", ".join(f'{{path = {json.dumps(str(tmp_path / host))}, host = "{host}"}}' for host in chats)
    configure(archive, f"sources = [{folders}]")
    archive.sync()
    assert sessions(archive.search("wombat", host="laptop")) == [chats["laptop"].id]
    assert [session.native_id for session in archive.sessions(host="desktop")] == [chats["desktop"].id]
    assert [row["host"] for row in archive.report("cost", by="host", host="laptop").rows] == ["laptop"]


def test_sessions_that_a_program_ran_rank_below_a_persons(archive, home):
    scripted = Claude()
    scripted.exchange("Prune the quince", entrypoint="sdk-cli")
    taken_over = Claude()
    taken_over.exchange("Prune the quince, if there is time", entrypoint="cli")
    taken_over.exchange("Go on", entrypoint="sdk-ts")
    batch = Codex(source="exec")
    batch.exchange("Prune the quince")
    review = Codex(source={"subagent": "review"})
    review.exchange("Prune the quince")
    own = Codex(source="cli")
    own.exchange("Prune the quince, if there is time")
    for chat in (scripted, taken_over, batch, review, own):
        chat.save(home)
    archive.sync()
    hits = archive.search("quince")
    assert set(sessions(hits)[:2]) == {taken_over.id, own.id}
    assert {hit.author for hit in hits if hit.native_id in (scripted.id, batch.id)} == {"human"}


def test_a_part_of_an_identifier_may_start_inside_a_word_and_cross_an_underscore(home, archive):
    chat = talk(home, "Why does TestReadLedger_EmptyFolder fail?")
    archive.sync()
    assert sessions(archive.search("ReadLedger_Empty")) == [chat.id]
    assert archive.search("ReadLedger_Full") == []


@pytest.mark.parametrize("password", ["ZqvLmXwRtkPbnHg", "purplemonkeydish"])
def test_a_correction_does_not_spell_out_a_masked_password(home, archive, password):
    talk(home, f"Connect to postgres://shop:{password}@db.internal/shop for the invoice")
    archive.sync()
    hits = archive.masked_search(password[:6] + password[7:])
    assert hits
    assert password.lower() not in repr(hits).lower()
    assert archive.masked_search("invioce")[0].corrections == {"invioce": "invoice"}


def test_words_that_are_only_scattered_over_long_tool_output_are_no_hit(home, archive):
    chat = Claude()
    chat.exchange("Read the manual")
    chat.bash("cat a.txt", (" and so on" * 100).join(["Oak cart wheels", " the total", " rounded", " shopping"]))
    chat.bash("cat b.txt", "Kettles are kept well away from the stoves, and far from all the ladles.")
    chat.save(home)
    archive.sync()
    assert archive.search("shopping wheel total rounded") == []
    assert sessions(archive.search("oak cart wheel total")) == [chat.id]
    assert sessions(archive.search("kettle stove ladle")) == [chat.id]


FILLER = " and so on" * 120


@pytest.fixture
def long_session(home, archive):
    chat = Claude()
    chat.exchange("Ship the release", f"The binary is built.{FILLER} The tree is clean.{FILLER}")
    chat.exchange("And the keys?", f"Their rotation is done.{FILLER * 2}")
    chat.bash("cat notes.txt", FILLER.join(["priority", " queue", " implementation"]))
    for number in range(60):
        chat.exchange(f"Step {number}", "Done.")
    chat.exchange("The signing step hangs on the notary", "The notary was down, so signing waited.")
    chat.save(home)
    archive.sync()
    return chat


def test_everyday_words_that_a_long_session_has_here_and_there_are_no_subject(long_session, archive):
    assert archive.search("binary tree rotation") == []
    assert archive.context_pack("binary tree rotation").excerpts == []
    for query in ("why didn't signing get past the notary", "when I complained that signing took ages at the notary"):
        assert sessions(archive.search(query)) == [long_session.id]


def test_exact_words_that_lie_far_apart_are_listed_with_a_warning_and_make_no_context(long_session, archive):
    query = "priority queue implementation"
    assert [hit.match for hit in archive.search(query)] == ["exact"]
    assert b"far apart" in threadkeep("search", query).stderr
    assert archive.context_pack(query).excerpts == []
    assert archive.context_pack("signing notary").excerpts


def test_a_typo_that_the_archive_holds_too_is_corrected_and_still_found_first(home, archive):
    slip = talk(home, "Hello", "Is the recieve queue up?")
    meant = talk(home, "We receive twice", "Receive once", "Now receive works", "Log what we receive")
    talk(home, "The trail is cold", "A trail again", "Which trail?", "It is a trial")
    archive.sync()
    hits = archive.search("recieve")
    assert (sessions(hits), hits[0].corrections) == ([slip.id, meant.id], {"recieve": "receive"})
    assert archive.search("trail")[0].corrections == archive.search("receive")[0].corrections == {}


@pytest.mark.parametrize(("typed", "meant"), [("gesse", "geese"), ("fiel", "file"), ("docummentaton", "documentation")])
def test_kinds_of_slip(home, archive, typed, meant):
    talk(home, "Add a field about geese to the documentation file")
    archive.sync()
    assert archive.search(typed)[0].corrections == {typed: meant}


def test_a_title_that_no_message_repeats_is_searched(home, archive):
    chat = Claude()
    chat.exchange("Hello")
    chat.records.append({"type": "custom-title", "customTitle": "Łódź 数据库 migrations", "sessionId": chat.id})
    chat.save(home)
    archive.sync()
    for query in ("lodz", "数据", "migr*", "lodz migrations", "absent OR lodz"):
        assert [hit.author for hit in archive.search(query)] == ["title"]
    assert archive.search("lodz NOT migrations") == archive.search('"migrations lodz"') == []
    chat.records.append({"type": "custom-title", "customTitle": "Ledger", "sessionId": chat.id})
    chat.save(home)
    archive.sync()
    assert (archive.search("lodz"), sessions(archive.search("ledger"))) == ([], [chat.id])


def test_a_misspelt_word_is_found_when_it_is_common_and_only_in_tool_text(home, archive, monkeypatch):
    monkeypatch.setattr(forgiving, "COMMON", 5)
    chat = Claude()
    chat.exchange("Build it")
    for number in range(8):
        chat.bash("make", f"symbol {number} is undefined")
    chat.save(home)
    archive.sync()
    assert sessions(archive.search("undefnied")) == [chat.id]
