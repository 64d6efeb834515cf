// Keeping the page current while the archive grows, and following the end of a session.

import { showTitle } from "./additions.js";
import { amend, parameter } from "./address.js";
import { updateList } from "./finder.js";
import { $, $$, part, refill, request, sessionId, settled, wake } from "./loading.js";
import { messages, steadily } from "./place.js";

const POLL_MS = 600;
const PANELS_MS = 4000; // Figures and charts cost a query each, so they follow less closely.
const REST_PER_WORK = 5; // So that an open dashboard does not keep a core busy.
const RECHECKED = 60; // How many of the last messages may still change, as a call does when its result comes.
const NEAR_END = 48; // Pixels.

const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const distanceToEnd = (scroll) => scroll.scrollHeight - scroll.clientHeight - scroll.scrollTop;
let panelsAreStale = false;

/** Asks whether the archive has changed, for as long as the page is open. `redraw` draws the address anew. */
export async function watchArchive(redraw) {
  let seen = document.body.dataset.pulse;
  updatePanels();
  for (;;) {
    await pause(POLL_MS);
    if (document.hidden) continue;
    try {
      const pulse = await (await request("/parts/pulse")).text();
      if (pulse === seen) continue;
      // The server is back, or another tab was given its token.
      if ($("#main > [role=alert]")) await redraw();
      await Promise.all([updateList(), updateThread(redraw)]);
      panelsAreStale = true;
      seen = pulse;
    } catch (error) {
      seen = null;
      showLostContact(error);
      await pause(POLL_MS);
    }
  }
}

function showLostContact(error) {
  const health = $("#health");
  health.source = null;
  health.replaceChildren($("#lost").content.cloneNode(true));
  $("p", health).textContent = `${error.cause ?? "Something went wrong"}. ${error.message.replaceAll("`", "")}`;
}

async function updatePanels() {
  await refill($("#health"), "/parts/health").catch(() => {});
  for (;;) {
    await pause(POLL_MS);
    if (!panelsAreStale) continue;
    panelsAreStale = false;
    const started = performance.now();
    // The poll reports a failure, and tries again.
    await Promise.allSettled($$("[data-live]").map((box) => refill(box, box.dataset.live)));
    await settled($("#main"));
    await pause(Math.max(PANELS_MS, (performance.now() - started) * REST_PER_WORK));
  }
}

/** Adds the open session's new messages, and replaces those that have changed. */
async function updateThread(redraw) {
  const thread = $("#scroll > .thread");
  if (!thread) return;
  await thread.filling;
  const { pending } = thread;
  const lacksEnd = $(":scope > .later", thread);
  const hasStart = !$(":scope > .earlier", thread);
  const anchor = messages().at(-RECHECKED) ?? (hasStart ? null : messages()[0]);
  const offset = anchor?.dataset.offset ?? 0;
  const fresh = await part(`/parts/sessions/${sessionId()}/tail?offset=${offset}&limit=${lacksEnd ? 1 : 500}`);
  if (!thread.isConnected || pending !== thread.pending) return;
  const facts = fresh.lastElementChild;
  facts.remove();
  showTitle(facts.dataset.title);
  const hasGrown = $("#total").textContent !== facts.dataset.total;
  $("#total").textContent = facts.dataset.total;
  if (!lacksEnd) {
    // Without the anchor, the session was rewound past it.
    if (anchor && fresh.firstElementChild?.dataset.id !== anchor.dataset.id) return redraw();
    steadily(() => merge(thread, anchor, [...fresh.children].slice(anchor ? 1 : 0)));
    wake(thread);
  }
  if (hasGrown && distanceToEnd($("#scroll")) > NEAR_END) $("#follow").classList.add("news");
}

/** Makes `rows` what follows `anchor`, or with no anchor all of the thread. A row that is the same stays as it is. */
function merge(thread, anchor, rows) {
  const children = [...thread.children];
  const old = new Map(children.slice(children.indexOf(anchor) + 1).map((row) => [row.dataset.id, row]));
  let previous = anchor;
  for (const row of rows) {
    const shown = old.get(row.dataset.id);
    old.delete(row.dataset.id);
    if (shown && shown.dataset.state === row.dataset.state) {
      previous = shown;
      continue;
    }
    if (shown) replaceRow(shown, row);
    else if (previous) previous.after(row);
    else thread.prepend(row);
    previous = row;
  }
  for (const gone of old.values()) gone.remove();
}

/** The new row keeps the old one's height until what was open in it has been fetched again. */
function replaceRow(shown, row) {
  row.style.minHeight = `${shown.offsetHeight}px`;
  shown.replaceWith(row);
  setTimeout(() => settled(row).then(() => (row.style.minHeight = "")));
}

const growth = new ResizeObserver(() => parameter("follow") && $("#scroll")?.scrollTo(0, $("#scroll").scrollHeight));

/** Stays at the end of the session if the address says so. */
export function showFollowing() {
  const isFollowing = Boolean(parameter("follow"));
  $("#follow").ariaPressed = isFollowing;
  growth.disconnect();
  if (isFollowing) growth.observe($("#scroll > .thread"));
}

export function stopFollowing() {
  amend({ follow: "" });
  showFollowing();
}

function noteScroll({ target: scroll }) {
  if (scroll.id !== "scroll") return;
  const isAtEnd = distanceToEnd(scroll) <= NEAR_END;
  if (isAtEnd) $("#follow").classList.remove("news");
  else if (parameter("follow") && scroll.scrollTop < scroll.lastTop && !$("[aria-busy]", scroll)) stopFollowing();
  scroll.lastTop = scroll.scrollTop;
}

document.addEventListener("scroll", noteScroll, true);
// The outline comes first without its costs, which take a query.
document.addEventListener("arrived", ({ detail: box }) => {
  if (box.id !== "outline" || box.isPriced) return;
  box.isPriced = true;
  refill(box, box.dataset.live).catch(() => {});
});
