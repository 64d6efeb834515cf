// The place on a page, kept in the address: `at` is a message and the pixels past its top, and `open` is what is unfolded.

import { amend, changed, parameter } from "./address.js";
import { $, $$, extend, fill, settled } from "./loading.js";

const EVERY_CALL = "calls";
const LONGEST_OPEN = 1000; // Keys. A server refuses a much longer address.
const PAUSE_MS = 100;
const SELDOM_MS = 400; // Browsers limit how often the address may change.

/** The keys of what is unfolded. While every call is, a key with a minus is a call that was folded again. */
let unfolded = new Set();
let isKept = false;
let timer;
let keptAt = 0;

const topOf = (node) => node.getBoundingClientRect().top - $("#scroll").getBoundingClientRect().top;
export const messages = () => $$("#scroll > .thread > .message");
// While the end is followed, that is the place.
const place = () => (!parameter("follow") && parameter("at")?.split("_")) || [];
export const placeId = () => place()[0];

/** The message at the top of the view. */
export const topMessage = () => messages().findLast((message) => topOf(message) <= 1) ?? messages()[0];

/** Call it before a page is drawn for a new address, whose place the old page must not overwrite. */
export function readPlace() {
  clearTimeout(timer);
  isKept = false;
  unfolded = new Set(parameter("open")?.split("_"));
}

/** Scrolls to the address's place, if it has one, and from then on keeps the place. */
export async function restorePlace() {
  const address = location.href;
  const [id, past] = place();
  // The dashboard's late cards are waited for only if the place may be among them, as it can be used meanwhile.
  if ($("#scroll") || history.state?.scrolled) await settled($("#scroll") ?? $("#main"));
  const message = messages().find((one) => one.dataset.id === id);
  if (message) await scrollTo(message, Number(past) || 0);
  else if (location.href === address) $("#main").scrollTop = history.state?.scrolled ?? 0;
  isKept = !$("#main").ariaBusy;
  document.dispatchEvent(new Event("moved"));
}

async function scrollTo(message, past) {
  const scroll = $("#scroll");
  const later = $("#scroll > .thread > .later");
  const lacksRoom = topOf(message) + past + scroll.scrollTop > scroll.scrollHeight - scroll.clientHeight;
  if (later && lacksRoom) await extend(later).then(() => settled(scroll));
  if (message.isConnected) scroll.scrollTop += topOf(message) + past;
}

export function keepPlace() {
  clearTimeout(timer);
  if (!isKept || !$("#main").checkVisibility()) return;
  keptAt = performance.now();
  const message = topMessage();
  const open = [...unfolded].slice(-LONGEST_OPEN).join("_");
  if (message) amend({ at: `${message.dataset.id}_${Math.round(-topOf(message))}`, open });
  else history.replaceState({ ...history.state, scrolled: $("#main").scrollTop }, "", changed({ open }));
  document.dispatchEvent(new Event("moved"));
}

function keepSoon() {
  clearTimeout(timer);
  timer = setTimeout(keepPlace, performance.now() - keptAt > SELDOM_MS ? 0 : PAUSE_MS);
}

/** Makes a change to the transcript without moving what is being read. */
export function steadily(change) {
  const message = topMessage();
  const top = message && topOf(message);
  change();
  const same = messages().find((one) => one.dataset.id === message?.dataset.id);
  if (same) $("#scroll").scrollTop += topOf(same) - top;
}

/** Replaces a shortened text with the whole of it. */
export function showWhole(button) {
  unfolded.add(button.dataset.key);
  keepSoon();
  return fill(button.closest(".inside, .said"), button.dataset.url);
}

export function toggleCalls() {
  const calls = $$(".call");
  const open = calls.some((call) => !call.open);
  for (const call of calls) unfolded.delete(`-${call.dataset.key}`);
  if (open) unfolded.add(EVERY_CALL);
  else unfolded.delete(EVERY_CALL);
  for (const call of calls) call.open = open;
}

const opensWithCalls = (details) => unfolded.has(EVERY_CALL) && details.matches(".call");

function noteToggle({ target }) {
  const { key } = target.dataset;
  if (!key || !target.isConnected) return;
  unfolded.delete(key);
  unfolded.delete(`-${key}`);
  if (target.open !== opensWithCalls(target)) unfolded.add(target.open ? key : `-${key}`);
  keepSoon();
}

function unfoldArrivals({ detail: box }) {
  for (const foldable of $$("[data-key]:not([data-arrived])", box)) {
    const { key } = foldable.dataset;
    foldable.dataset.arrived = "";
    if (!unfolded.has(key) && !(opensWithCalls(foldable) && !unfolded.has(`-${key}`))) continue;
    if (foldable.matches("details")) foldable.open = true;
    else showWhole(foldable);
  }
}

document.addEventListener("toggle", noteToggle, true);
document.addEventListener("arrived", unfoldArrivals);
document.addEventListener("scroll", ({ target }) => ["scroll", "main"].includes(target.id) && keepSoon(), true);
