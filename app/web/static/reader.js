// Clicks and keys.

import { copy, download, edits, save } from "./additions.js";
import { parameter } from "./address.js";
import { clearFilters, openNeighbour, setFilters, toggleFilters } from "./finder.js";
import { stopFollowing, watchArchive } from "./live.js";
import { $, $$, extend, sessionId, toast } from "./loading.js";
import { stepMatch } from "./matches.js";
import { go, goToLandmark, show } from "./navigation.js";
import { showWhole, toggleCalls } from "./place.js";
import { focusOutline, focusedStep, landmark, move } from "./transcript.js";

/** Puts the cursor in the search box, for one session or with none for all. */
function search(session) {
  const filtering = (parameter("session") ?? "") !== session && setFilters({ session });
  if (!$("#q").checkVisibility()) document.body.dataset.view = "list";
  $("#q").select();
  return filtering;
}

async function jump(selector, noun, direction) {
  const link = await landmark(selector, direction);
  if (link) await goToLandmark(link);
  else if (sessionId()) toast(`No ${direction > 0 ? "later" : "earlier"} ${noun}`);
}

const goWithin = (query) => sessionId() && go(`/s/${sessionId()}${query}`);

const actions = {
  ...edits,
  clearFilters,
  download,
  filters: toggleFilters,
  filter({ dataset: { name, value, since, until } }) {
    if (sessionId() && !$("#side").checkVisibility()) document.body.dataset.view = "list";
    return setFilters(name ? { [name]: value } : { since, until });
  },
  searchHere: () => sessionId() && search(sessionId()),
  copy: ({ dataset }) => copy(dataset.text, "the command"),
  link: (link) => link && copy(link.href, "a link to this message"),
  whole: showWhole,
  landmark: goToLandmark,
  nextError: () => jump(".failure", "error", 1),
  nextMatch: () => stepMatch(1) || openNeighbour(1),
  previousMatch: () => stepMatch(-1) || openNeighbour(-1),
  follow: () => (parameter("follow") ? stopFollowing() : goWithin("?follow=true")),
  zoom: (image) => image.classList.toggle("zoomed"),
  rail: () => $("#rail").classList.toggle("shown"),
  help: () => $("#help").showModal(),
  theme() {
    const now = localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
    document.documentElement.dataset.theme = localStorage.theme = now === "dark" ? "light" : "dark";
  },
};

const keys = {
  "/": () => search(""),
  "?": actions.help,
  "[": () => openNeighbour(-1),
  "]": () => openNeighbour(1),
  a: () => edits.noteOn(focusedStep()),
  d: () => go("/dashboard"),
  e: toggleCalls,
  f: actions.searchHere,
  F: actions.follow,
  g: () => goWithin(""),
  G: () => goWithin("?end=true"),
  j: () => move(1),
  k: () => move(-1),
  m: actions.nextMatch,
  M: actions.previousMatch,
  n: () => jump(".turn.prompted", "prompt", 1),
  p: () => jump(".turn.prompted", "prompt", -1),
  o: () => focusedStep()?.matches("details") && focusedStep().toggleAttribute("open"),
  O: focusOutline,
  s: () => edits.star(),
  t: actions.theme,
  x: actions.nextError,
  X: () => jump(".failure", "error", -1),
  y: () => actions.link(focusedStep()?.closest(".message")?.querySelector(".permalink")),
};

const STARTS_TYPING = "/fa";
let lastPress = Promise.resolve();

/** A key waits for the one before it, which may be fetching the place that it acts on. */
function press(key) {
  if (STARTS_TYPING.includes(key)) return keys[key]();
  lastPress = lastPress.then(keys[key], keys[key]);
  return lastPress;
}

/** The stop that an arrow key leads to, in the list or in the outline. */
function neighbour({ key, target }) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[key];
  const stops = step ? $$(target.closest("#outline") ? "#outline .turn" : "#q, #list .item") : [];
  return stops.includes(target) ? stops[stops.indexOf(target) + step] : null;
}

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
  const action = actions[target.dataset.do] ?? (target.dataset.more ? extend : (link) => go(link.getAttribute("href")));
  attempt(event, () => action(target));
});

document.addEventListener("submit", (event) => event.target.dataset.save && attempt(event, () => save(event.target)));

document.addEventListener("keydown", (event) => {
  const field = event.target.closest("input:not([type=checkbox]), textarea, select");
  if (event.key === "Escape" && (field || event.target.closest("#rail"))) {
    if (field?.closest(".rename")) edits.rename();
    $("#rail")?.classList.remove("shown");
    ($("#scroll") ?? $("#main")).focus();
  } else if (neighbour(event)) {
    attempt(event, () => neighbour(event).focus());
  } else if (field && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    field.form.requestSubmit();
  } else if (!field && !event.metaKey && event.ctrlKey === event.altKey && !$("#help").open && keys[event.key]) {
    attempt(event, () => press(event.key)); // Control with Alt is AltGr, which many keyboards need for brackets.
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

show().finally(() => watchArchive(show));
