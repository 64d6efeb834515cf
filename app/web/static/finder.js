// The side bar: search as you type, filters, and the list.

import { carried, changed, filters, parameter } from "./address.js";
import { $, $$, element, fill, refill, sessionId } from "./loading.js";
import { keepPlace } from "./place.js";

const list = $("#list");
const panel = $("#filters");
const TYPING_PAUSE_MS = 110;
let typing;
let listed = null; // The query and the filters that the list shows.

/** Shows the list that the address asks for. */
export async function showList() {
  const wanted = String(carried());
  if (wanted !== listed || list.source instanceof Error) {
    listed = wanted;
    clearTimeout(typing);
    if ($("#q").value !== (parameter("q") ?? "")) $("#q").value = parameter("q") ?? "";
    showFilters();
    if (await fill(list, `/parts/list?${wanted}`)) list.scrollTop = 0;
  }
  await list.filling;
  markCurrent();
}

/** Brings the list up to date. Unless it is at its top, what is in view stays there. */
export async function updateList() {
  const limit = Math.min(Math.max($$(".item", list).length, 50), 1000);
  await refill(list, `/parts/list?${listed}&limit=${limit}`, (change) => {
    const seen = list.scrollTop && $$(".item", list).find((item) => item.offsetTop > list.offsetTop + list.scrollTop);
    const top = seen?.offsetTop - list.scrollTop;
    change();
    const same = seen && $$(".item", list).find((item) => item.href === seen.href);
    if (same) list.scrollTop = same.offsetTop - top;
  });
  markCurrent();
}

/** Each change is a step that Back undoes. An empty value clears a filter. */
export function setFilters(values) {
  keepPlace();
  history.pushState(null, "", changed(values));
  document.dispatchEvent(new Event("filtered"));
  return showList();
}

export const clearFilters = () => setFilters(Object.fromEntries([...filters().keys()].map((name) => [name, ""])));

/** A query is one step for Back, however many keys it took. */
function takeQuery() {
  clearTimeout(typing);
  if ($("#q").value !== (parameter("q") ?? "")) {
    const url = changed({ q: $("#q").value, match: "" });
    if (history.state?.isTyped) history.replaceState(history.state, "", url);
    else history.pushState({ isTyped: true }, "", url);
  }
  return showList();
}

function showFilters() {
  for (const control of $$("[name]", panel)) control.value = parameter(control.name) ?? "";
  const chips = [...filters()].map(([name, value]) => {
    const label = { session: "In one session", starred: "Starred" }[name] ?? `${name}: ${value}`;
    const onclick = () => setFilters({ [name]: "" });
    return element("button", { type: "button", className: "chip", title: "Remove this filter", textContent: `${label}  ×`, onclick });
  });
  $("#chips").replaceChildren(...chips);
  $("#q").placeholder = parameter("session") ? "Search this session" : "Search everything";
}

export async function toggleFilters(button) {
  panel.hidden = !panel.hidden;
  button.ariaExpanded = !panel.hidden;
  if (!panel.hidden && (await fill(panel, "/parts/filters"))) showFilters();
}

export function markCurrent() {
  const message = parameter("m");
  for (const item of $$(".item", list)) {
    const isCurrent = item.dataset.session === sessionId() && (item.dataset.message ?? message) === message;
    item.ariaCurrent = isCurrent ? "page" : null;
  }
}

export function openNeighbour(step) {
  const items = $$(".item", list);
  const next = items[items.findIndex((item) => item.ariaCurrent) + step];
  next?.scrollIntoView({ block: "nearest" });
  next?.click();
}

$("#q").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(takeQuery, TYPING_PAUSE_MS);
});
panel.addEventListener("change", ({ target }) => setFilters({ [target.name]: target.value }));
$("#find").addEventListener("submit", async (event) => {
  event.preventDefault();
  await takeQuery();
  $(".item", list)?.click();
});
