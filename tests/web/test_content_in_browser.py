"""What the reader draws: chats as they looked in their tool, the dashboard's causes, and the user's additions."""

import json
from datetime import UTC, datetime

import pytest
from builders import Claude, Codex, chatgpt, claude_ai, new_id, put, text
from playwright.sync_api import expect

PATCH = "*** Begin Patch\n*** Update File: /home/dev/shop/cart.py\n@@\n-total = 0\n+total = 1\n*** End Patch"


def archived(archive, home, *chats):
    archive.sync(put(home / f"{new_id()}/conversations.json", json.dumps(chats).encode()))
    return [archive.session(chat.get("id") or chat["uuid"]).session_id for chat in chats]


def test_a_patch_sent_through_the_shell_reads_as_a_diff(archive, home, page, visit):
    made = Codex()
    made.ask("Fix the total")
    arguments = json.dumps({"command": ["bash", "-lc", f"apply_patch <<'EOF'\n{PATCH}\nEOF\n"]})
    made.add("response_item", type="function_call", name="shell", call_id="call_1", arguments=arguments)
    archive.sync(made.save(home))
    visit(f"/s/{made.id}")
    page.get_by_text("apply_patch cart.py").click()
    expect(page.locator(".diff :is(del, ins)")).to_have_text(["-total = 0", "+total = 1"])


def test_chats_show_maths_citations_plots_alternatives_and_emptiness(archive, home, page, visit):
    marker = "\ue200cite\ue202turn0search1\ue201"
    references = [{"matched_text": marker, "items": [{"url": "https://tides.example/a_(b)"}]}]
    old_marker = {"start_ix": 23, "metadata": {"url": "https://www.moon.example/"}}
    plot = {"aggregate_result": {"messages": [{"message_type": "image", "image_url": "file-service://file-a1b2c3d4"}]}}
    chat = chatgpt(
        ("old", "root", "user", "An earlier wording"),
        ("old1", "old", "assistant", "First try"),
        ("old2", "old", "assistant", "Second try"),
        ("q", "root", "user", "For $5, is $\\{x_i\\}$ finite?\n$$\ny\n- 3x\n=\n2\n$$"),
        ("a", "q", "assistant", f"Tides turn.{marker} Twice.", {"metadata": {"content_references": references}}),
        ("b", "a", "assistant", "🌙 The moon pulls them.【3†source】", {"metadata": {"citations": [old_marker]}}),
        ("c", "b", "assistant", "plt.show()", {"recipient": "python"}),
        ("d", "c", "tool", {"content_type": "execution_output", "text": "<<ImageDisplayed>>"}, {"metadata": plot}),
    )
    cited = text("Kelp grows fast. Very.") | {"citations": [{"end_index": 16, "details": {"url": "https://k.example"}}]}
    (session,) = archived(archive, home, chat)
    other, empty = archived(
        archive,
        home,
        claude_ai({"sender": "assistant", "content": [cited]}),
        claude_ai({"sender": "human", "text": ""}, {"sender": "assistant", "text": ""}),
    )
    visit(f"/s/{session}")
    expect(page.locator("math")).to_have_text(["{xi}", "y−3x=2"])
    expect(page.locator(".prompt .said")).to_contain_text("For $5, is")
    answers = ["Tides turn. tides.example Twice.", "🌙 The moon pulls them. moon.example"]
    expect(page.locator(".assistant .said")).to_have_text(answers)
    expect(page.locator(".citation").first).to_have_attribute("href", "https://tides.example/a_%28b%29")
    expect(page.locator("figure")).to_have_text("Plot · not in the source")
    (hit,) = archive.search('"Second try"')
    page.goto(f"/s/{session}?m={hit.message_id}")
    expect(page.locator(".fork .fork .said")).to_have_text(["Second try"])
    expect(page.locator(".fork .fork > summary b")).to_have_text("Alternative")
    page.goto(f"/s/{other}")
    expect(page.locator(".said")).to_have_text("Kelp grows fast. k.example Very.")
    page.goto(f"/s/{empty}")
    expect(page.locator("#scroll")).to_contain_text("This chat's messages are empty")


def test_the_dashboard_leads_from_each_figure_to_its_cause(archive, home, page, visit):
    for number in range(7):
        made = Claude(f"/home/dev/project{number}", datetime(2026, 3, 1 + number, 12, tzinfo=UTC))
        made.user(f"Work of day {number + 1}")
        for _ in range(4 if number == 2 else 0):
            made.bash("pytest -k cart", "Exit code 1\nFAILED test_cart", failed=True)
        made.assistant("Done.", usage={"output_tokens": 10_000 * (7 - number)})
        made.save(home)
    archive.sync()

    visit("/dashboard?since=2026-03-01&until=2026-03-31&by=project")
    page.get_by_text("All others").click()
    expect(page.locator(".legend details a span")).to_have_text(["project5", "project6"])
    page.locator(".columns a[href*='since=2026-03-02']").click()
    cost = archive.report(since="2026-03-02", until="2026-03-02").total["cost_usd"]
    expect(page.locator(".rank")).to_have_text([f"Work of day 2 ${cost:.2f}"], use_inner_text=True)
    page.go_back()
    expect(page.locator("#chips")).to_contain_text("until: 2026-03-31")
    expect(page.locator(".legend").get_by_role("link", name="project6")).to_be_visible()

    page.locator(".rank", has_text="Bash").click()
    expect(page.locator(".cases summary code")).to_have_text(["pytest"])
    page.locator(".case").last.click()
    expect(page.locator(".call.target .output")).to_contain_text("FAILED test_cart")
    expect(page.locator(".call.target")).to_be_in_viewport()

    page.keyboard.press("d")
    page.get_by_role("link", name="Failing commands retried").click()
    page.locator(".case").first.click()
    expect(page.locator(".call.target")).to_contain_text("pytest -k cart")
    page.keyboard.press("d")
    page.get_by_role("link", name="All 7 windows").click()
    page.locator(".rank", has_text="peak").click()
    expect(page.locator(".rank .cut")).to_have_text(["Work of day 1"])
    page.goto("/dashboard?until=2020-01-01")
    expect(page.locator("#main")).to_contain_text("Nothing happened in this period")


@pytest.fixture
def session(archive, home):
    made = Claude()
    made.user("Why the heron?")
    made.bash("ls ponds")
    made.assistant("It fishes.")
    archive.sync(made.save(home))
    return archive.session(made.id).session_id


def test_a_note_on_a_message_survives_back_and_is_saved_once(session, archive, page, visit):
    visit("/")
    page.locator(".item").click()
    page.locator(".said", has_text="It fishes.").click()
    page.keyboard.type("aAsk the warden")
    page.go_back()
    expect(page.locator(".dashboard")).to_be_visible()
    page.go_forward()
    expect(page.get_by_label("Add a note", exact=True)).to_have_value("Ask the warden")
    page.get_by_role("button", name="Save the note").evaluate("button => { button.click(); button.click() }")
    expect(page.locator(".message:has-text('It fishes.') .margin-note")).to_have_text("Ask the warden")
    (note,) = archive.notes(session)
    assert archive.message(note.message_id).text == "It fishes."

    page.fill("#q", "warden")
    expect(page.locator(".hit p")).to_have_text("Ask the warden")
    page.get_by_label("Note", exact=True).fill("Thank the warden")
    page.keyboard.press("Control+Enter")
    expect(page.locator(".hit p")).to_have_text("Thank the warden")
    page.get_by_label("Add a tag").fill("needs review, birds")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Remove the tag")).to_have_count(2)
    assert sorted(archive.annotations(session).tags) == ["birds", "needs review"]
    page.get_by_label("Rename").click()
    page.get_by_label("Title").fill("Herons")
    page.keyboard.press("Enter")
    expect(page).to_have_title("Herons · Threadkeep")
    expect(page.locator(".hit b")).to_have_text("Herons")


def test_an_export_holds_what_was_chosen_and_an_old_token_locks_nobody_out(session, archive, page, visit):
    def downloaded(button):
        with page.expect_download() as download:
            page.get_by_role("button", name=button).click()
        return download.value.path().read_text("utf-8")

    page.goto("/?token=the-token-of-an-earlier-start")
    expect(page.locator("#main")).to_contain_text("each restart changes that")
    visit("/")
    expect(page.locator(".item")).to_be_visible()
    page.goto(f"/s/{session}?token=the-token-of-an-earlier-start")
    assert "ls ponds" in downloaded("Markdown")
    page.get_by_label("Tool calls").uncheck()
    without_calls = downloaded("Markdown")
    assert "ls ponds" not in without_calls and "Left out of this export: 1 tool call" in without_calls
    assert downloaded("Handoff") == archive.handoff(session).text
