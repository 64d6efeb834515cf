import base64
import json
from pathlib import Path

import pytest
from builders import Claude, chatgpt, put, text
from playwright.sync_api import expect

from threadkeep import data

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
HOSTILE = "\"'></textarea></title><img src=x onerror=window.ran=1><script>window.ran=1</script>{{7*7}}"


@pytest.fixture
def demo(archive):
    """The id of the demo history's richest session."""
    archive.sync(Path(data.__file__).parent / "history")
    return next(s.session_id for s in archive.sessions() if s.title == "Fix the checkout deadlock")


def image(media_type, encoded):
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": encoded}}


def clipboard(page):
    expect(page.locator("#toast.shown")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def test_the_token_is_needed_once_and_leaves_the_address(page, visit, site):
    page.goto("/")
    expect(page.locator("#main")).to_contain_text("This page needs its token")
    visit()
    expect(page.locator("#main")).to_contain_text("Your archive is empty")
    assert page.url == f"{site}/" and not page.context.cookies()
    page.reload()
    expect(page.locator("#main")).to_contain_text("Your archive is empty")


def test_typing_finds_tool_output_and_enter_opens_it_at_the_hit(demo, page, visit):
    visit()
    expect(page.locator(".item").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("ShareLo")
    expect(page.locator(".hit mark")).to_have_text(["ShareLock"])
    page.keyboard.press("Enter")
    expect(page.locator(".call.target .output")).to_contain_text("waits for ShareLock")
    expect(page.locator(".call.target .outcome")).to_have_text("exit 1")
    page.fill("#q", "nosuchword")
    expect(page.locator("#list")).to_contain_text("Nothing matches")
    page.goto("/s/zzz")
    expect(page.locator("#main")).to_contain_text("No session has an id")


def test_filters_narrow_the_list_and_the_dashboard_alike(demo, archive, page, visit):
    visit()
    expect(page.locator(".totals dd").first).to_have_text(f"${archive.report().total['cost_usd']:.2f}")
    expect(page.locator(".run")).to_have_count(1)
    page.get_by_role("button", name="Filters").click()
    page.get_by_label("Project").select_option("infra")
    expect(page.locator(".item b")).to_have_text([s.title for s in archive.sessions(project="infra")])
    cost = f"${archive.report(project='infra').total['cost_usd']:.2f}"
    expect(page.locator(".totals dd").first).to_have_text(cost)
    page.get_by_role("link", name="Project", exact=True).click()
    expect(page.locator(".columns + .legend li")).to_have_text([f"infra{cost}"])
    page.locator(".columns a[href]").first.hover()
    expect(page.locator("#tip")).to_contain_text("infra: $")


def test_a_transcript_shows_its_figures_diffs_code_and_subagent(demo, archive, page, visit):
    visit(f"/s/{demo}")
    cost = f"${archive.profile(demo).inclusive_cost_usd:.2f}"
    expect(page.locator(".figures")).to_contain_text(f"{cost} with 1 subagent")
    expect(page.locator(".figures b").first).to_have_text("claude-opus-4-6")
    page.locator(".figures .command").click()
    expect(page.locator(".figures")).to_contain_text("Claude Code no longer has this transcript")
    assert clipboard(page) == archive.resume(demo).revive_command
    expect(page.locator(".prose .tk").first).to_have_text("for")
    page.locator(".call", has_text="Edit").locator("summary").click()
    expect(page.locator(".diff del")).to_have_text("- for item in basket.items:")
    page.locator(".call:has-text('Task') + .subagent b").click()
    expect(page.locator(".subagent .assistant").last).to_contain_text("locks in basket order")
    with page.expect_download() as download:
        page.get_by_role("button", name="Markdown").click()
    assert download.value.suggested_filename == f"{demo}.md" and "lock order" in download.value.path().read_text()


def test_the_keyboard_moves_opens_links_and_switches_the_theme(demo, page, visit):
    visit(f"/s/{demo}")
    expect(page.locator("#scroll")).to_be_focused()
    page.keyboard.type("jjjjo")
    expect(page.locator(".call[open] .output")).to_contain_text("DeadlockDetected")
    page.keyboard.type("ny")
    page.goto(clipboard(page))
    expect(page.locator(".target")).to_have_text("Commit it.")
    expect(page.locator(".target")).to_be_in_viewport()
    expect(page.locator(".item[aria-current]")).to_be_visible()
    page.keyboard.type("t[")
    expect(page.locator("body")).to_have_css("background-color", "rgb(23, 25, 26)")
    expect(page.locator(".divider")).to_have_text(["Inherited history", "This session starts here"])
    page.go_back()
    expect(page.locator("h1")).to_have_text("Fix the checkout deadlock")


def test_tags_notes_stars_and_titles_are_saved(demo, archive, page, visit):
    visit(f"/s/{demo}")
    page.get_by_label("Add a note", exact=True).fill("A draft")
    page.get_by_label("Add a tag").fill("locks, c++")
    page.keyboard.press("Enter")
    page.get_by_label("Remove the tag c++").click()
    expect(page.get_by_label("Remove the tag")).to_have_count(1)
    page.get_by_role("button", name="Save the note").click()
    page.get_by_label("Note", exact=True).fill("Edited")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_label("Note", exact=True)).to_have_text("Edited")
    page.get_by_label("Star", exact=True).click()
    page.get_by_label("Rename").click()
    page.get_by_label("Title").fill("Lock order")
    page.keyboard.press("Enter")
    expect(page.locator(".item.starred b")).to_have_text("Lock order")
    saved = archive.annotations(demo)
    assert (saved.tags, [note.text for note in saved.notes], saved.starred) == (["locks"], ["Edited"], True)
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.get_by_label("Note", exact=True)).to_have_count(0)
    assert not archive.notes(demo)


def test_a_link_opens_the_side_branch_that_holds_its_message(archive, home, page, visit):
    chat = chatgpt(("q", "root", "user", "Why?"), ("x", "q", "assistant", "Discarded"), ("a", "q", "assistant", "Kept"))
    archive.sync(put(home / "conversations.json", json.dumps([chat]).encode()))
    (hit,) = archive.search("Discarded")
    visit(f"/s/{hit.session_id}")
    expect(page.locator(".said")).to_have_text(["Why?", "Kept"])
    page.goto(f"/s/{hit.session_id}?m={hit.message_id}")
    expect(page.locator(".said")).to_have_text(["Why?", "Discarded", "Kept"])
    expect(page.locator(".fork .target")).to_be_focused()
    page.goto(f"/s/{hit.session_id}?m={hit.message_id}&q=Discarded")
    expect(page.locator("#matches span")).to_have_text("1 of 1")
    page.locator("#scroll").dispatch_event("scroll")
    page.wait_for_url(lambda url: "at=" in url and "open=" in url)
    page.reload()
    expect(page.locator(".fork .target")).to_have_text("Discarded")
    expect(page.locator("#matches span")).to_have_text("1 of 1")


def test_a_long_session_comes_in_windows_with_no_gap_or_repeat(archive, home, page, visit):
    made = Claude()
    slow = made.call("Bash", {"command": "sleep"})
    for number in range(400):
        made.user(f"Step {number}")
    made.result(slow, "lateoutput " + "x" * 70_000 + " theend")
    archive.sync(made.save(home))
    (hit,) = archive.search('"Step 200"')
    visit(f"/s/{hit.session_id}?m={hit.message_id}")
    expect(page.locator(".target")).to_be_in_viewport()
    expect(page.locator(".said")).to_have_count(120)
    for edge, clicks in (("earlier", 2), ("later", 2)):
        for _ in range(clicks):
            button = page.locator(f".more.{edge}").element_handle()
            button.dispatch_event("click")
            button.wait_for_element_state("hidden")
    expect(page.locator(".said")).to_have_text([f"Step {number}" for number in range(400)])
    expect(page.locator(".target")).to_be_in_viewport()
    page.goto(f"/s/{hit.session_id}?m={archive.search('lateoutput')[0].message_id}")
    page.locator(".call.target").get_by_role("button", name="Show all").click()
    expect(page.locator(".call.target .output")).to_contain_text("theend")
    page.keyboard.press("G")
    expect(page.locator(".said", has_text="Step 399")).to_be_in_viewport()


def test_hostile_text_stays_text_on_every_page(archive, home, page, visit):
    made = Claude(f"/home/dev/{HOSTILE.replace('/', '')}")
    made.model = HOSTILE
    svg = b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="top.ran=1"/>'
    made.user(
        [text(f"heron {HOSTILE}"), image("image/png", PIXEL), image("image/svg+xml", base64.b64encode(svg).decode())]
    )
    made.assistant({"type": "thinking", "thinking": HOSTILE})
    made.result(made.call(HOSTILE, {HOSTILE: HOSTILE, "old_string": HOSTILE, "new_string": ""}), HOSTILE, failed=True)
    made.assistant(
        f"![p](https://a.example/p.png) [j](javascript:window.ran=1) [r](/api/status)\n```{HOSTILE}\n{HOSTILE}"
    )
    archive.sync(put(home / "session.jsonl", made.data))
    archive.note(made.id, HOSTILE)
    archive.set_price(HOSTILE, input=1, output=1)

    def is_inert():
        expect(page.locator("[aria-busy]")).to_have_count(0)
        return page.evaluate("!window.ran && !document.querySelector('body script, [onerror], img[src=x]')")

    visit()
    expect(page.locator(".columns + .legend")).to_contain_text(HOSTILE)
    page.get_by_role("button", name="Filters").click()
    expect(page.get_by_label("Model", exact=False).first).to_contain_text(HOSTILE)
    page.fill("#q", "heron")
    expect(page.locator(".hit p")).to_contain_text("<img src=x")
    assert is_inert()
    page.locator(".hit").click()
    page.locator(".thinking summary").click()
    page.keyboard.press("e")
    for place in ("h1", ".prompt", ".thinking .prose", ".call .output", ".call del", ".note >> nth=0", ".prose pre"):
        expect(page.locator(place)).to_contain_text(HOSTILE)
    for picture, width in zip(page.locator("figure img").all(), (1, 9), strict=True):
        expect(picture).to_have_js_property("naturalWidth", width)
    assert [link.get_attribute("href") for link in page.locator(".prose [href]").all()] == ["https://a.example/p.png"]
    assert is_inert()


def test_a_narrow_screen_shows_one_pane_at_a_time_and_nothing_overflows(demo, page, visit):
    overflow = (
        "Math.max(...[...document.querySelectorAll('html, #main, #scroll')].map(e => e.scrollWidth - e.clientWidth))"
    )
    page.set_viewport_size({"width": 360, "height": 700})
    visit()
    page.get_by_role("link", name="Fix the checkout deadlock").click()
    expect(page.locator(".figures .command")).to_be_visible()
    expect(page.locator("#list")).to_be_hidden()
    assert page.evaluate(overflow) == 0
    page.get_by_label("Outline, tags and notes").click()
    expect(page.get_by_label("Add a note", exact=True)).to_be_in_viewport()
    page.get_by_label("Dashboard").click()
    expect(page.locator(".columns")).to_be_visible()
    assert page.evaluate(overflow) == 0
