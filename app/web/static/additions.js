// What the user adds to a session, and takes away from it: tags, notes, the star, the title and downloads.

import { $, $$, element, fill, request, sessionId, toast } from "./loading.js";
import { updateList } from "./finder.js";

export async function copy(text, what) {
  await navigator.clipboard.writeText(text);
  toast(`Copied ${what}`);
}

export async function download({ dataset, form }) {
  const choices = form ? `&${new URLSearchParams(new FormData(form))}` : "";
  const response = await request(dataset.url + choices);
  const href = URL.createObjectURL(new Blob([await response.blob()], { type: "application/octet-stream" }));
  const name = decodeURIComponent(response.headers.get("Content-Disposition").split("''")[1]);
  element("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

export function showTitle(title) {
  document.title = [title, "Threadkeep"].filter(Boolean).join(" · ");
  if (!sessionId()) return;
  Object.assign($(".heading h1"), { textContent: title, title });
  $(".rename input").defaultValue = title;
  for (const name of $$("#family [aria-current] .title")) name.textContent = title;
}

// What is typed but not saved is kept in the browser's storage, so that no way of leaving the page loses it.

function keepDraft(form) {
  const typed = $("textarea, [name=tag]", form);
  if (typed.value === typed.defaultValue) localStorage.removeItem(form.draftKey);
  else localStorage.setItem(form.draftKey, JSON.stringify(Object.fromEntries(new FormData(form))));
}

function showAdditions() {
  for (const form of $$("#marks form")) {
    form.draftKey = `draft ${sessionId()} ${form.dataset.note ?? form.dataset.save}`;
    const draft = JSON.parse(localStorage.getItem(form.draftKey)) ?? {};
    for (const [name, value] of Object.entries(draft)) form.elements[name].value = value;
  }
  for (const old of $$(".margin-note")) old.remove();
  for (const form of $$("#marks .note[data-message]")) {
    const note = element("p", { className: "margin-note", dir: "auto", textContent: form.elements.text.defaultValue });
    $(`.message[data-id="${form.dataset.message}"]`)?.append(note);
  }
}

const send = (method, path, body) => request(`/api/sessions/${sessionId()}/${path}`, { method, body });

/** Shows the tags and notes anew, also in the list, whose hits and filters may rest on them. */
async function showSaved(form) {
  if (form) localStorage.removeItem(form.draftKey);
  if (sessionId()) await fill($("#marks"), `/parts/sessions/${sessionId()}/marks`);
  await updateList();
}

export const edits = {
  async star(button = $("[data-do=star]")) {
    if (!button) return;
    const starred = button.ariaPressed !== "true";
    await send("PUT", "star", { starred });
    button.ariaPressed = starred;
    await updateList();
  },
  rename() {
    const form = $(".rename");
    form.hidden = !form.hidden;
    $(".heading h1").hidden = !form.hidden;
    form.reset();
    form.elements.title.select();
  },
  async tag({ dataset }) {
    await send("POST", "tags", { tags: [dataset.tag] });
    await showSaved();
  },
  async untag({ dataset }) {
    await send("DELETE", `tags?${new URLSearchParams({ tag: dataset.tag })}`);
    await showSaved();
  },
  /** Starts a note on the message that holds `within`, or on the session if none does. */
  noteOn(within) {
    const form = $(".note.new");
    if (!form) return;
    const message = within?.closest(".message:not(.subagent *)");
    form.elements.message.value = message?.dataset.id ?? "";
    form.elements.excerpt.value = message ? $(".step", message).textContent.trim().slice(0, 80) : "";
    keepDraft(form);
    $("#rail").classList.add("shown");
    form.elements.text.focus();
  },
  async removeNote({ form }) {
    if (!confirm("Delete this note?")) return;
    await request(`/api/notes/${form.dataset.note}`, { method: "DELETE" });
    await showSaved(form);
  },
};

const saves = {
  async tag({ tag }, form) {
    await send("POST", "tags", { tags: tag.split(",").filter((name) => name.trim()) });
    await showSaved(form);
    $("#marks [name=tag]")?.focus();
  },
  async note({ text, message }, form) {
    await send("POST", "notes", { text, message: message || null });
    await showSaved(form);
  },
  async editNote(body, form) {
    await request(`/api/notes/${form.dataset.note}`, { method: "PUT", body });
    await showSaved(form);
  },
  async rename({ title }) {
    const session = await (await send("PUT", "title", { title: title.trim() || null })).json();
    showTitle(session.title ?? "Untitled");
    edits.rename();
    await updateList();
  },
};

/** Saves a form once, however often it is submitted meanwhile. */
export async function save(form) {
  if (form.isSaving) return;
  form.isSaving = true;
  try {
    await saves[form.dataset.save](Object.fromEntries(new FormData(form)), form);
  } finally {
    form.isSaving = false;
  }
}

document.addEventListener("input", ({ target }) => target.closest("#marks") && keepDraft(target.form));
document.addEventListener("arrived", ({ detail: box }) => box.matches("#main, #marks, .thread") && showAdditions());
