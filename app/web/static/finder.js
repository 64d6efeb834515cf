// The side bar: search as you type, filters, and the list.

import { $, $$, fill } from "./loading.js";

const list = $("#list");
const panel = $("#filters");
const filters = new URLSearchParams(sessionStorage.filters);
let typing;

export const filtersNow = () => new URLSearchParams(filters);

export async function refreshList() {
  clearTimeout(typing);
  sessionStorage.filters = filters;
  sessionStorage.q = $("#q").value;
  showFilters();
  await fill(list, `/parts/list?${new URLSearchParams([...filters, ["q", $("#q").value]])}`);
  list.scrollTop = 0;
  markCurrent();
}

/** An empty value clears a filter. */
export function setFilters(values) {
  for (const [name, value] of Object.entries(values)) value ? filters.set(name, value) : filters.delete(name);
  document.dispatchEvent(new Event("filtered"));
  return refreshList();
}

export const clearFilters = () => setFilters(Object.fromEntries([...filters.keys()].map((name) => [name, ""])));

function showFilters() {
  for (const control of $$("[name]", panel)) control.value = filters.get(control.name) ?? "";
  const chips = [...filters].map(([name, value]) => {
    const label = { session: "In one session", starred: "Starred" }[name] ?? `${name}: ${value}`;
    const chip = Object.assign(document.createElement("button"), { type: "button", className: "chip", title: "Remove this filter" });
    chip.append(`${label}  ×`);
    chip.onclick = () => setFilters({ [name]: "" });
    return chip;
  });
  $("#chips").replaceChildren(...chips);
}

export async function toggleFilters(button) {
  panel.hidden = !panel.hidden;
  button.ariaExpanded = !panel.hidden;
  if (!panel.hidden && (await fill(panel, "/parts/filters"))) showFilters();
}

export function markCurrent() {
  const session = $(".session")?.dataset.session;
  const message = new URLSearchParams(location.search).get("m");
  for (const item of $$(".item", list)) {
    item.ariaCurrent = item.dataset.session === session && (item.dataset.message ?? message) === message ? "page" : null;
  }
}

export function openNeighbour(step) {
  const items = $$(".item", list);
  const next = items[items.findIndex((item) => item.ariaCurrent) + step];
  next?.scrollIntoView({ block: "nearest" });
  next?.click();
}

$("#q").value = sessionStorage.q ?? "";
$("#q").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(refreshList, 110);
});
panel.addEventListener("change", ({ target }) => setFilters({ [target.name]: target.value }));
$("#find").addEventListener("submit", async (event) => {
  event.preventDefault();
  await refreshList();
  $(".item", list)?.click();
});
$("#side").addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [$("#q"), ...$$(".item", list)];
  if (!step || !stops.includes(event.target)) return;
  event.preventDefault();
  stops[stops.indexOf(event.target) + step]?.focus();
});
