// What a search found in the message that is open: marking it, and stepping from one match to the next.

import { amend, parameter } from "./address.js";
import { $, $$, settled } from "./loading.js";
import { showWhole } from "./place.js";

const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const BETWEEN_WORDS = "[^\\p{L}\\p{N}]{0,40}";
// An identifier's parts are words too, so a change from lower to upper case is checked apart.
const LETTER = /[\p{L}\p{N}]/u;
const CAMEL_CASE = /^\p{Ll}\p{Lu}$/u;
const BLOCKS = "pre, p, li, td, th, div, h1, h2, h3, h4, summary, .name";
const NEAR = 200; // Characters.
const MOST_MATCHES = 2000;

let matches = [];
let current = 0;

/** The text of these steps as one string, so that a match can cross the spans of highlighted code. */
function flatten(steps) {
  const pieces = [];
  let text = "";
  let block = null;
  for (const step of steps) {
    const walker = document.createTreeWalker(step, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.parentElement.closest("summary, button")) continue;
      if (node.parentElement.closest(BLOCKS) !== block) text += "\n";
      block = node.parentElement.closest(BLOCKS);
      pieces.push({ node, start: text.length });
      text += node.data;
    }
  }
  return { text, pieces };
}

function rangeOf({ start, end }, pieces) {
  const first = pieces.findLast((piece) => piece.start <= start);
  const last = pieces.findLast((piece) => piece.start < end);
  const range = new Range();
  range.setStart(first.node, start - first.start);
  range.setEnd(last.node, end - last.start);
  return range;
}

function isEdge(text, at) {
  const pair = text.slice(Math.max(at - 1, 0), at + 1);
  return pair.length < 2 || !LETTER.test(pair[0]) || !LETTER.test(pair[1]) || CAMEL_CASE.test(pair);
}

/** Where these words follow one another. `edges` are the ends of a match that must be ends of words. */
function occurrences(text, words, edges) {
  const found = [];
  for (const match of text.matchAll(new RegExp(words.join(BETWEEN_WORDS), "giu"))) {
    const span = { start: match.index, end: match.index + match[0].length, term: words.join(" ").toLowerCase() };
    if (edges.every((edge) => isEdge(text, span[edge]))) found.push(span);
    if (found.length === MOST_MATCHES) break;
  }
  return found;
}

/** The whole query if it is there; else its phrases and words, and the forms of them that the search marked. */
function spansIn(text, query) {
  const wordsOf = (typed) => typed.match(WORD) ?? [];
  const wanted = query.replace(/\bNOT\s+("[^"]*"|\S+)|\b(OR|AND)\b/g, " ");
  const marked = $$(".item[aria-current] mark").map((mark) => mark.textContent);
  const terms = [...(wanted.match(/"[^"]*"|\S+/g) ?? []), ...marked];
  const attempts = [
    [[query], ["start", "end"]],
    [[query], ["start"]], // The last word may be unfinished.
    [terms, ["start", "end"]],
    [terms, []], // Some scripts put no space between words.
  ];
  for (const [typed, edges] of attempts) {
    const phrases = typed.map(wordsOf).filter((words) => words.length);
    const spans = phrases.flatMap((words) => occurrences(text, words, edges));
    spans.sort((a, b) => a.start - b.start || b.end - a.end);
    const apart = spans.filter((span, n) => !n || span.start >= spans[n - 1].end);
    if (apart.length) return apart.slice(0, MOST_MATCHES);
  }
  return [];
}

/** The first match that has the most of the query near it. Long words count for more. */
function best(spans) {
  const scores = spans.map(({ start }, n) => {
    const near = spans.slice(n, n + 30).filter((span) => span.start < start + NEAR);
    return [...new Set(near.map((span) => span.term))].join("").length;
  });
  return Math.max(scores.indexOf(Math.max(...scores)), 0);
}

/** Marks the query in the target, and scrolls to its best match or to the one that the address names. */
export async function showMatches() {
  const query = parameter("q")?.trim();
  const steps = query && parameter("m") ? $$("#scroll .target") : [];
  for (const step of steps) $$("[data-do=whole]", step).forEach(showWhole);
  await Promise.all(steps.map(settled));
  const { text, pieces } = flatten(steps);
  const spans = steps.length ? spansIn(text, query) : [];
  matches = spans.map((span) => rangeOf(span, pieces));
  CSS.highlights?.set("found", new Highlight(...matches));
  const named = Number(parameter("match")) - 1;
  showMatch(matches[named] ? named : best(spans));
}

function showMatch(number) {
  const match = matches[number];
  current = number;
  CSS.highlights?.set("current", match ? new Highlight(match) : new Highlight());
  if (!$("#matches")) return;
  $("#matches").hidden = !match;
  if (!match) return;
  $("#matches span").textContent = `${number + 1} of ${matches.length}`;
  for (const box of [match.startContainer.parentElement.closest(".input, .output"), $("#scroll")]) {
    if (!box) continue;
    const place = match.getBoundingClientRect();
    const view = box.getBoundingClientRect();
    if (place.top < view.top + 8 || place.bottom > view.bottom - 56) box.scrollTop += place.top - view.top - view.height / 3;
  }
}

/** False if this message has no further match. */
export function stepMatch(direction) {
  if (!matches[current + direction]?.startContainer.isConnected) return false;
  showMatch(current + direction);
  amend({ match: current + 1 });
  return true;
}
