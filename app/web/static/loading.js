// Requests, and putting what they return in place.

import { amend, parameter } from "./address.js";

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];
export const sessionId = () => $(".session")?.dataset.session;

// The tabs share the stored token, so an old link must not replace one that works.
if (parameter("token") && "authorised" in document.body.dataset) localStorage.token = parameter("token");
amend({ token: "" });

const TITLES = { 400: "That cannot be done", 401: "This page needs its token", 404: "Not found", 503: "The archive needs attention" };

export async function request(url, { method, body, signal } = {}) {
  const headers = { Authorization: `Bearer ${encodeURIComponent(localStorage.token)}`, "Content-Type": "application/json" };
  const response = await fetch(url, { method, headers, signal, body: body && JSON.stringify(body) }).catch((error) => {
    if (signal?.aborted) throw error;
    throw new Error("Start `threadkeep serve` again, and open the address that it prints.", { cause: "The server has stopped" });
  });
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({ detail: "The terminal that runs `threadkeep serve` says why." }));
  throw new Error(detail[0]?.msg ?? detail, { cause: TITLES[response.status] });
}

export function toast(text) {
  const box = $("#toast");
  box.textContent = text;
  box.className = "shown";
  clearTimeout(box.timer);
  box.timer = setTimeout(() => (box.className = ""), 1500 + 40 * text.length);
}

export const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

function failure(error) {
  const notice = $("#failure").content.cloneNode(true);
  $("h2", notice).textContent = error.cause ?? "Something went wrong";
  const coded = (text, n) => (n % 2 ? element("code", { textContent: text }) : text);
  $("p", notice).append(...error.message.split("`").map(coded));
  return notice;
}

const fetchHtml = async (url, signal) => (await request(url, { signal })).text();
const parsed = (html) => element("template", { innerHTML: html }).content;
export const part = async (url) => parsed(await fetchHtml(url));

/** Replaces what `box` holds. False if that failed, or a later call for the same box took over. */
export function fill(box, url) {
  // A browser has few connections, so none is left to what is about to be replaced.
  for (const replaced of [box, ...$$("[data-load]:not(details)", box)]) replaced.pending?.abort();
  box.pending = new AbortController();
  box.ariaBusy = "true";
  box.filling = fillUnlessAborted(box, url, box.pending.signal);
  return box.filling;
}

async function fillUnlessAborted(box, url, signal) {
  const answer = await fetchHtml(url, signal).catch((error) => error);
  // Even a box that was given up must stop being busy, or `settled` would never end.
  if (signal === box.pending.signal) box.ariaBusy = null;
  if (signal.aborted) return false;
  const loaded = typeof answer === "string";
  box.source = answer;
  box.replaceChildren(loaded ? parsed(answer) : failure(answer));
  wake(box);
  return loaded;
}

/** Brings `box` up to date, and touches nothing if it is. `around` is given the change to make. */
export async function refill(box, url, around = (change) => change()) {
  await box.filling;
  const { pending } = box;
  const html = await fetchHtml(url, pending?.signal).catch((error) => {
    if (!pending?.signal.aborted) throw error;
  });
  if (html === box.source || pending !== box.pending || pending?.signal.aborted) return;
  const focused = box.contains(document.activeElement) && document.activeElement.getAttribute("href");
  box.source = html;
  const content = parsed(html);
  // A panel that loads late shows what it had until then.
  for (const late of $$("section[data-load]", box)) {
    $$("section[data-load]", content).find((fresh) => fresh.dataset.load === late.dataset.load)?.append(...late.childNodes);
  }
  around(() => box.replaceChildren(content));
  $$("a", box).find((link) => link.getAttribute("href") === focused)?.focus({ preventScroll: true });
  wake(box);
}

/** Waits until all that is being fetched inside `box` is there. */
export async function settled(box) {
  while ($("[aria-busy]", box)) await Promise.all($$("[aria-busy]", box).map((busy) => busy.filling));
}

/** Fetches what a folded step or a late panel holds, once. */
function load(holder) {
  const box = holder.matches("details") ? $(".inside", holder) : holder;
  holder.loading ??= fill(box, holder.dataset.load).then((loaded) => loaded || (holder.loading = null));
}

/** Swaps a "more" button for what it stands for, without moving what is being read. */
export function extend(button) {
  button.extending ??= swap(button).catch((error) => {
    toast(error.message);
    button.extending = null;
  });
  return button.extending;
}

async function swap(button) {
  const content = await part(button.dataset.more);
  if (!button.isConnected) return;
  const box = button.parentElement;
  const anchor = button.matches(".earlier") && button.nextElementSibling;
  const top = anchor && anchor.getBoundingClientRect().top;
  button.replaceWith(content);
  if (anchor) $("#scroll").scrollTop += anchor.getBoundingClientRect().top - top;
  wake(box);
}

// As a data address, an image has no origin: even opened in a tab of its own, an SVG cannot reach the token.
async function showImage(image) {
  const bytes = await (await request(image.dataset.image)).blob();
  const reader = new FileReader();
  reader.onload = () => (image.src = reader.result);
  image.onerror = () => image.remove();
  reader.readAsDataURL(image.dataset.type === "image/svg+xml" ? new Blob([bytes], { type: "image/svg+xml" }) : bytes);
}

const nearing = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting || !target.isConnected) nearing.unobserve(target);
      if (isIntersecting && target.dataset.more) extend(target);
      else if (isIntersecting) showImage(target).catch(() => target.remove());
    }
  },
  { scrollMargin: "600px" },
);

/** Sets to work what has just come into `box`. Other modules do their part on the event `arrived`. */
export function wake(box) {
  document.dispatchEvent(new CustomEvent("arrived", { detail: box }));
  // Inside a subagent or a side branch, more comes only on a click, or the reader could never scroll past it.
  for (const lazy of $$("[data-more]:not(.inside *), [data-image]:not([src])", box)) nearing.observe(lazy);
  for (const holder of $$("[data-load]:not(details), details[open][data-load]", box)) load(holder);
  for (const link of $$(".prose a[href]", box)) link.target = "_blank";
}

document.addEventListener("toggle", ({ target }) => target.open && target.dataset.load && load(target), true);
