// Moving through a transcript, and editing what the user adds to it.

import { $, $$, fill, load, request, toast } from "./loading.js";
import { refreshList } from "./finder.js";

export const sessionId = () => $(".session")?.dataset.session;
const handle = (step) => $(":scope > summary", step) ?? step;
export const focusedStep = () => document.activeElement.closest(".step");

/** Scrolls to the message that the address names, through any side branch that holds it. */
export async function showTarget() {
  const scroll = $("#scroll");
  await Promise.all($$("details[open]", scroll).map(load));
  await Promise.all($$("details[open]", scroll).map(load));
  const target = $(".target", scroll);
  if (!target?.isConnected) return;
  handle(target).focus({ preventScroll: true });
  target.scrollIntoView({ block: target.offsetHeight > scroll.offsetHeight * 0.7 ? "start" : "center" });
  const [first] = highlight($$(".target", scroll), $$(".item[aria-current] mark").map((mark) => mark.textContent));
  if (!first) return;
  for (const box of [first.startContainer.parentElement.closest(".input, .output"), scroll]) {
    const below = box && first.getBoundingClientRect().bottom - box.getBoundingClientRect().bottom;
    if (below > 0) box.scrollTop += below + box.offsetHeight / 2;
  }
}

function highlight(steps, words) {
  const ranges = [];
  const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "giu");
  for (const step of words.length ? steps : []) {
    const walker = document.createTreeWalker(step, NodeFilter.SHOW_TEXT);
    while (walker.nextNode() && ranges.length < 500) {
      for (const match of [...walker.currentNode.data.matchAll(pattern)].slice(0, 500)) {
        const range = new Range();
        range.setStart(walker.currentNode, match.index);
        range.setEnd(walker.currentNode, match.index + match[0].length);
        ranges.push(range);
      }
    }
  }
  CSS.highlights?.set("found", new Highlight(...ranges));
  return ranges;
}

/** From the step that has the focus if it is in view, else from the top of the view. */
export function move(direction, selector = ".step") {
  if (!sessionId()) return;
  const view = $("#scroll").getBoundingClientRect();
  const steps = $$(".step").filter((step) => step.checkVisibility());
  const inView = (step) => step.getBoundingClientRect().bottom > view.top && step.getBoundingClientRect().top < view.bottom;
  const current = focusedStep();
  const from = current && inView(current) ? steps.indexOf(current) : steps.findIndex(inView) - (direction > 0);
  const ahead = direction > 0 ? steps.slice(from + 1) : steps.slice(0, Math.max(from, 0)).reverse();
  const next = ahead.find((step) => step.matches(selector)) ?? ahead.at(-1);
  if (!next) return;
  handle(next).focus({ preventScroll: true });
  handle(next).scrollIntoView({ block: selector === ".step" ? "nearest" : "start" });
}

export function toggleCalls() {
  const calls = $$(".call");
  const open = calls.some((call) => !call.open);
  for (const call of calls) call.open = open;
}

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`Copied ${what}`);
}

export async function download({ dataset }) {
  const response = await request(dataset.url);
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

const send = (method, path, body) => request(`/api/sessions/${sessionId()}/${path}`, { method, body });

export const hasDraft = () => $$("#marks textarea").some((note) => note.value !== note.defaultValue);

/** Shows the tags and notes anew, keeping what is typed but unsaved in the other forms. */
async function refreshMarks(saved) {
  const key = (field) => field.form.dataset.note ?? field.form.dataset.save;
  const fields = () => $$("#marks [name]");
  const drafts = fields().filter((field) => field.form !== saved && field.value !== field.defaultValue);
  await fill($("#marks"), `/parts/sessions/${sessionId()}/marks`);
  for (const field of fields()) field.value = drafts.find((draft) => key(draft) === key(field))?.value ?? field.value;
}

export const edits = {
  async star(button = $("[data-do=star]")) {
    if (!button) return;
    const starred = button.ariaPressed !== "true";
    await send("PUT", "star", { starred });
    button.ariaPressed = starred;
    $(".item[aria-current]:not(.hit)")?.classList.toggle("starred", starred);
  },
  rename() {
    $(".heading h1").hidden = !($(".rename").hidden = !$(".rename").hidden);
    $(".rename input").select();
  },
  tag: ({ dataset }) => send("POST", "tags", { tags: [dataset.tag] }).then(refreshMarks),
  untag: ({ dataset }) => send("DELETE", `tags?${new URLSearchParams({ tag: dataset.tag })}`).then(refreshMarks),
  async removeNote({ form }) {
    if (confirm("Delete this note?")) await request(`/api/notes/${form.dataset.note}`, { method: "DELETE" }).then(refreshMarks);
  },
};

export const saves = {
  async tag({ tag }, form) {
    await send("POST", "tags", { tags: tag.split(/[\s,]+/).filter(Boolean) });
    await refreshMarks(form);
    $("#marks [name=tag]").focus();
  },
  note: (body, form) => send("POST", "notes", body).then(() => refreshMarks(form)),
  editNote: (body, form) => request(`/api/notes/${form.dataset.note}`, { method: "PUT", body }).then(() => refreshMarks(form)),
  async rename({ title }) {
    const session = await (await send("PUT", "title", { title: title.trim() || null })).json();
    $(".heading h1").textContent = $(".rename input").value = session.title ?? "Untitled";
    edits.rename();
    await refreshList();
  },
};
