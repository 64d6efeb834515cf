// Addresses, clicks and keys.

import { $, extend, fill, toast } from "./loading.js";
import { clearFilters, filtersNow, markCurrent, openNeighbour, refreshList, setFilters, toggleFilters } from "./finder.js";
import { copy, download, edits, focusedStep, hasDraft, move, saves, sessionId, showTarget, toggleCalls } from "./transcript.js";

const main = $("#main");

async function show() {
  const session = location.pathname.match(/^\/s\/(.+)/)?.[1];
  const query = new URLSearchParams(location.search);
  document.body.dataset.view = session ? "session" : location.pathname === "/" ? "list" : "dashboard";
  await fill(main, session ? `/parts/sessions/${session}?${query}` : `/parts/dashboard?${filtersNow()}&${query}`);
  if (main.ariaBusy) return; // Another address took over.
  document.title = [$(".session")?.dataset.title, "Threadkeep"].filter(Boolean).join(" · ");
  markCurrent();
  if (!sessionId()) return;
  $("#scroll").focus();
  if (query.has("end")) $("#scroll").scrollTop = $("#scroll").scrollHeight;
  await showTarget();
}

/** Within the open session, only the messages are replaced, so the side panel stays as it is. */
async function jump(url) {
  history.pushState(null, "", url);
  $("#rail").classList.remove("shown");
  document.body.dataset.view = "session";
  await fill($("#scroll > .thread"), `/parts/sessions/${sessionId()}/messages${url.search}`);
  markCurrent();
  await showTarget();
}

function go(address) {
  const url = new URL(address, location);
  if (url.pathname === `/s/${sessionId()}` && url.searchParams.has("m")) return jump(url);
  if (hasDraft() && !confirm("Leave without saving your note?")) return;
  history.pushState(null, "", url);
  return show();
}

function search() {
  if (!$("#q").checkVisibility()) document.body.dataset.view = "list";
  $("#q").select();
}

const actions = {
  ...edits,
  clearFilters,
  download,
  filters: toggleFilters,
  filter({ dataset: { name, value, since, until } }) {
    if (sessionId() && !$("#side").checkVisibility()) document.body.dataset.view = "list";
    return setFilters(name ? { [name]: value } : { since, until });
  },
  searchHere: () => sessionId() && (search(), setFilters({ session: sessionId() })),
  copy: ({ dataset }) => copy(dataset.text, "the command"),
  link: (link) => link && copy(link.href, "a link to this message"),
  whole: (button) => fill(button.closest(".inside, .said"), button.dataset.url),
  zoom: (image) => image.classList.toggle("zoomed"),
  rail: () => $("#rail").classList.toggle("shown"),
  help: () => $("#help").showModal(),
  theme() {
    const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    document.documentElement.dataset.theme = localStorage.theme = now === "dark" ? "light" : "dark";
  },
};

const PROMPT = ".prompt > .step:first-of-type";
const keys = {
  "/": search,
  "?": actions.help,
  "[": () => openNeighbour(-1),
  "]": () => openNeighbour(1),
  d: () => go("/dashboard"),
  e: toggleCalls,
  f: actions.searchHere,
  g: () => sessionId() && go(`/s/${sessionId()}`),
  G: () => sessionId() && go(`/s/${sessionId()}?end=true`),
  j: () => move(1),
  k: () => move(-1),
  n: () => move(1, PROMPT),
  p: () => move(-1, PROMPT),
  o: () => focusedStep()?.matches("details") && focusedStep().toggleAttribute("open"),
  s: edits.star,
  t: actions.theme,
  y: () => actions.link(focusedStep()?.closest(".message")?.querySelector(".permalink")),
};

async function attempt(event, action) {
  event.preventDefault();
  try {
    await action();
  } catch (error) {
    toast(error.message);
  }
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-do], [data-more], a[href^='/']");
  if (!target || event.ctrlKey || event.metaKey || event.shiftKey) return;
  const action = actions[target.dataset.do] ?? (target.dataset.more ? extend : (link) => go(link.href));
  attempt(event, () => action(target));
});

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.dataset.save) attempt(event, () => saves[form.dataset.save](Object.fromEntries(new FormData(form)), form));
});

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input, textarea, select");
  if (field && event.key === "Escape") {
    if (field.closest(".rename")) edits.rename();
    ($("#scroll") ?? main).focus();
  } else if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    field.form.requestSubmit();
  } else if (!field && !event.metaKey && event.ctrlKey === event.altKey && !$("#help").open && keys[event.key]) {
    attempt(event, keys[event.key]); // Control with Alt is AltGr, which many keyboards need for brackets.
  }
});

document.addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const tip = $("#tip");
  const text = target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(Math.min(clientX + 14, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${Math.min(clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
});

document.addEventListener("filtered", () => sessionId() || show());
addEventListener("popstate", show);
addEventListener("beforeunload", (event) => hasDraft() && event.preventDefault());
refreshList();
show();
