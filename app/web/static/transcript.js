// Moving through a transcript.

import { $, $$, sessionId } from "./loading.js";
import { messages, topMessage } from "./place.js";

const handle = (step) => $(":scope > summary", step) ?? step;
export const focusedStep = () => document.activeElement.closest(".step");

/** Scrolls to the message that the address names. A turn starts at the top, and all else in the middle. */
export function showTarget() {
  const target = $("#scroll .target.failed") ?? $("#scroll .target");
  if (!target) return;
  handle(target).focus({ preventScroll: true });
  const isTall = target.offsetHeight > $("#scroll").offsetHeight * 0.7;
  target.scrollIntoView({ block: isTall || target.closest(".prompt") ? "start" : "center" });
}

function inView(step) {
  const view = $("#scroll").getBoundingClientRect();
  return step.getBoundingClientRect().bottom > view.top && step.getBoundingClientRect().top < view.bottom;
}

/** From the step that has the focus if it is in view, else from the top of the view. */
export function move(direction) {
  if (!sessionId()) return;
  const steps = $$(".step").filter((step) => step.checkVisibility());
  const current = focusedStep();
  const from = current && inView(current) ? steps.indexOf(current) : steps.findIndex(inView) - (direction > 0);
  const next = steps[from + direction];
  if (!next) return;
  handle(next).focus({ preventScroll: true });
  handle(next).scrollIntoView({ block: "nearest" });
}

/** The place on the main path of the step that has the focus if it is in view, else just before the view. */
function offsetNow() {
  const step = focusedStep();
  const holder = step && inView(step) && messages().find((message) => message.contains(step));
  if (holder) return Number(holder.dataset.offset);
  return Number(messages().find(inView)?.dataset.offset ?? 0) - 0.5;
}

/** The outline's link to the next or previous prompt or failure. It knows those that are not loaded, too. */
export async function landmark(selector, direction) {
  if (!sessionId()) return null;
  await $("#outline").filling;
  const now = offsetNow();
  const links = $$(`#outline ${selector}`);
  if (direction > 0) return links.find((link) => link.dataset.offset > now);
  return links.findLast((link) => link.dataset.offset < now);
}

/** Makes a message that is already on show the target. False if it is not. */
export function retarget(id) {
  const message = messages().find((one) => one.dataset.id === id);
  if (!message) return false;
  for (const step of $$(".target")) step.classList.remove("target");
  const failed = $$(":scope > .call:is(.failed, .refused)", message);
  const steps = failed.length ? failed : [$(":scope > .said", message) ?? $(":scope > .step", message)];
  for (const step of steps) step.classList.add("target");
  for (const call of failed) call.open = true;
  return true;
}

export async function focusOutline() {
  if (!sessionId()) return;
  await $("#outline").filling;
  $("#rail").classList.add("shown");
  ($("#outline .turn[aria-current]") ?? $("#outline .turn"))?.focus();
}

function markTurn() {
  const top = messages().length && Math.max(Math.ceil(offsetNow()), topMessage().dataset.offset);
  const turns = $$("#outline .turn");
  const current = turns.findLast((turn) => turn.dataset.offset <= top) ?? turns[0];
  if (!current || current.ariaCurrent) return;
  for (const turn of turns) turn.ariaCurrent = turn === current ? "location" : null;
  if (!$("#outline").matches(":hover, :focus-within")) current.scrollIntoView({ block: "nearest" });
}

document.addEventListener("moved", markTurn);
document.addEventListener("arrived", ({ detail: box }) => box.id === "outline" && markTurn());
