"""The reader's everyday jobs: keeping the place, following a session, and opening on what was found."""

import re
import threading

import pytest
from builders import Claude, append, jsonl
from playwright.sync_api import expect

TOP_OF = "element => Math.round(element.getBoundingClientRect().top)"
ERROR = "RuntimeError: No CUDA GPUs are available"


@pytest.fixture
def long_session(archive, home):
    """Sixty turns of four messages. Turns 5 and 50 fail, and turn 40 starts a subagent."""
    made = Claude()
    for number in range(60):
        made.user(f"Prompt {number}.")
        if number == 40:
            helper = made.subagent("a1")
            helper.exchange("Look into the locks", "The locks are fine.")
            helper.save(home)
            made.result(made.call("Task", {"description": "Locks"}), "Fine", toolUseResult={"agentId": "a1"})
        else:
            made.bash(f"make step{number}", f"Output {number}.", failed=number in (5, 50))
        made.assistant(f"Answer {number}.")
    made.save(home)
    archive.sync()
    return made


def said(page, words):
    return page.locator(".said", has_text=words)


def stands_at(element, top):
    """Wait for an element to be this many pixels down the window."""
    expect(element).to_be_in_viewport()
    assert element.evaluate(TOP_OF) == pytest.approx(top, abs=2)


def test_the_place_and_the_open_calls_survive_reload_back_and_a_copied_link(long_session, page, visit):
    visit(f"/s/{long_session.id}?end=true&q=prompt&project=shop")
    expect(said(page, "Answer 59.")).to_be_in_viewport()
    page.locator(".call", has_text="step41").locator("summary").click()
    output = page.get_by_text("Output 41.")
    output.evaluate("element => element.scrollIntoView({block: 'center'})")
    page.wait_for_timeout(300)  # The address follows the scrolling after a pause.
    top = output.evaluate(TOP_OF)
    address = page.url

    page.reload()
    stands_at(output, top)
    page.locator(".subagent").get_by_role("link", name="Open").click()
    expect(page.locator("h1")).to_have_text("Look into the locks")
    page.go_back()
    stands_at(output, top)

    page.go_forward()
    page.get_by_role("link", name="Subagent of").click()
    expect(page.locator(".call.target")).to_contain_text("Locks")
    expect(page.locator(".call.target")).to_be_in_viewport()

    page.goto(address)
    stands_at(output, top)
    expect(page.locator("#q")).to_have_value("prompt")
    expect(page.locator("#chips")).to_have_text("project: shop ×")


def test_back_undoes_a_filter_and_a_query_and_leaves_the_session_open(long_session, page, visit):
    visit(f"/s/{long_session.id}")
    page.locator(".about").get_by_role("button", name="shop").click()
    page.locator("#q").press_sequentially("step7 ", delay=150)
    expect(page.locator(".hit").first).to_contain_text("step7")
    page.go_back()
    expect(page.locator("#q")).to_have_value("")
    expect(page.locator("#chips .chip")).to_have_count(1)
    page.go_back()
    expect(page.locator("#chips .chip")).to_have_count(0)
    expect(said(page, "Prompt 0.")).to_be_in_viewport()


def test_keys_reach_every_prompt_and_error_and_the_outline_has_costs(long_session, archive, page, visit):
    visit(f"/s/{long_session.id}")
    turns = page.locator("#outline .turn")
    costs = archive.sql("SELECT cost_usd FROM turns")["cost_usd"]
    expect(turns.locator(".cost")).to_have_count(len(costs))
    expect(page.locator("#outline .failure")).to_have_text(["1 failed", "1 failed"])
    page.keyboard.type("xx")
    expect(page.locator(".call.target .output")).to_have_text("Output 50.")
    expect(page.locator(".call.target")).to_be_in_viewport()
    page.keyboard.type("n" * 12)
    expect(page.locator("#toast")).to_have_text("No later prompt")
    expect(said(page, "Prompt 59.")).to_be_focused()
    page.keyboard.type("gO")
    expect(turns.first).to_be_focused()
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(said(page, "Prompt 1.")).to_be_focused()
    page.keyboard.press("f")
    expect(page.locator("#chips")).to_contain_text("In one session")
    page.keyboard.press("Escape")
    page.keyboard.press("/")
    expect(page.locator("#chips")).to_be_empty()


def test_new_turns_and_sessions_appear_without_moving_the_page(long_session, archive, home, page, visit):
    made = long_session

    def write(add):
        written = len(made.records)
        added = add()
        append(made.path(home), jsonl(*made.records[written:]))
        return added

    visit(f"/s/{made.id}?end=true")
    expect(page.locator("#health")).to_contain_text("Nothing is keeping this archive current")
    stop = threading.Event()
    watcher = threading.Thread(target=archive.watch, kwargs={"stop": stop})
    watcher.start()
    try:
        reading = said(page, "Answer 50.")
        reading.scroll_into_view_if_needed()
        top = reading.evaluate(TOP_OF)
        call = write(lambda: made.call("Bash", {"command": "make live"}))
        outcome = page.locator(".call", has_text="make live").locator(".outcome")
        expect(outcome).to_have_text("no result")
        write(lambda: made.result(call, "It broke", failed=True))
        expect(outcome).to_have_text("failed")
        other = Claude()
        other.exchange("A new session")
        other.save(home)
        expect(page.locator("#list")).to_contain_text("A new session")
        stands_at(reading, top)
        expect(page.locator("#health")).to_contain_text("Kept current by the watcher")

        page.set_viewport_size({"width": 360, "height": 700})
        page.get_by_role("button", name="New messages").click()
        expect(outcome).to_be_in_viewport()
        write(lambda: made.exchange("One more", "Line\n" * 60 + "\nThe very end."))
        expect(page.get_by_text("The very end.")).to_be_in_viewport()
        page.locator("#scroll").evaluate("scroll => scroll.scrollBy(0, -400)")
        expect(page.locator("#follow")).to_have_attribute("aria-pressed", "false")
    finally:
        stop.set()
        watcher.join()


def current_match(page):
    """Return the text of the current match, and the start of its line, if it can be seen."""
    return page.evaluate(
        """() => {
        const [match] = CSS.highlights.get("current");
        const {left, top} = match.getClientRects()[0];
        const isSeen = document.elementFromPoint(left + 2, top + 4).contains(match.startContainer);
        const line = match.startContainer.data.slice(0, match.startOffset).split("\\n").at(-1);
        return isSeen && line + match.toString();
    }"""
    )


def test_a_hit_opens_on_the_whole_match_however_far_down_and_steps_to_the_next(archive, home, page, visit):
    made = Claude()
    made.user("Train it")
    filler = "import torch  # noqa: GPUs are available\n" * 1700
    made.bash("python train.py  # noqa", f"{filler}first {ERROR}\n{filler}second {ERROR}\n{filler}", failed=True)
    archive.sync(made.save(home))
    visit()
    page.fill("#q", ERROR)
    page.keyboard.press("Enter")
    expect(page.locator("#matches")).to_contain_text("1 of 2")
    assert current_match(page) == f"first {ERROR}"
    page.keyboard.press("m")
    expect(page).to_have_url(re.compile("match=2"))
    assert current_match(page) == f"second {ERROR}"
    page.reload()
    expect(page.locator("#matches")).to_contain_text("2 of 2")
    assert current_match(page) == f"second {ERROR}"
