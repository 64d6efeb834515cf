// Requests, and putting what they return in place.

export const $ = (selector, within = document) => within.querySelector(selector);
export const $$ = (selector, within = document) => [...within.querySelectorAll(selector)];

const given = new URL(location);
if (given.searchParams.has("token")) {
  localStorage.token = given.searchParams.get("token");
  given.searchParams.delete("token");
  history.replaceState(null, "", given);
}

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

function failure(error) {
  const notice = $("#failure").content.cloneNode(true);
  $("h2", notice).textContent = error.cause ?? "Something went wrong";
  const coded = (text, n) => (n % 2 ? Object.assign(document.createElement("code"), { textContent: text }) : text);
  $("p", notice).append(...error.message.split("`").map(coded));
  return notice;
}

async function part(url, signal) {
  const template = document.createElement("template");
  template.innerHTML = await (await request(url, { signal })).text();
  return template.content;
}

/** Replaces what `box` holds. False if that failed, or a later call for the same box took over. */
export async function fill(box, url) {
  box.pending?.abort();
  const { signal } = (box.pending = new AbortController());
  box.ariaBusy = "true";
  let loaded = true;
  const content = await part(url, signal).catch((error) => ((loaded = false), failure(error)));
  if (signal.aborted) return false;
  box.replaceChildren(content);
  box.ariaBusy = null;
  wake(box);
  return loaded;
}

/** Fetches what a folded step or a late panel holds, once. */
export function load(element) {
  const box = element.matches("details") ? $(".inside", element) : element;
  return (element.loading ??= fill(box, element.dataset.load).then((loaded) => loaded || (element.loading = null)));
}

/** Swaps a "more" button for what it stands for, without moving what is being read. */
export async function extend(button) {
  if (button.disabled) return;
  button.disabled = true;
  try {
    const content = await part(button.dataset.more);
    if (!button.isConnected) return;
    const box = button.parentElement;
    const anchor = button.matches(".earlier") && button.nextElementSibling;
    const top = anchor && anchor.getBoundingClientRect().top;
    button.replaceWith(content);
    if (anchor) $("#scroll").scrollTop += anchor.getBoundingClientRect().top - top;
    wake(box);
  } catch (error) {
    toast(error.message);
    button.disabled = false;
  }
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

function wake(box) {
  // Inside a subagent or a side branch, more comes only on a click, or the reader could never scroll past it.
  for (const element of $$("[data-more]:not(.inside *), [data-image]:not([src])", box)) nearing.observe(element);
  for (const element of $$("div[data-load]", box)) load(element);
  for (const link of $$(".prose a[href]", box)) link.target = "_blank";
}

document.addEventListener("toggle", ({ target }) => target.open && target.dataset.load && load(target), true);
