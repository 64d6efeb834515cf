// Drawing the page that the address names, and going to another.

import { showTitle } from "./additions.js";
import { destination, filters, parameter, picked } from "./address.js";
import { markCurrent, showList } from "./finder.js";
import { showFollowing } from "./live.js";
import { $, fill, sessionId, settled } from "./loading.js";
import { showMatches } from "./matches.js";
import { keepPlace, placeId, readPlace, restorePlace } from "./place.js";
import { retarget, showTarget } from "./transcript.js";

const main = $("#main");
let drawings = 0;

export async function show() {
  const drawing = ++drawings;
  const isOvertaken = () => drawing !== drawings;
  const session = location.pathname.match(/^\/s\/(.+)/)?.[1];
  document.body.dataset.view = session ? "session" : location.pathname === "/" ? "list" : "dashboard";
  readPlace();
  const listing = showList();
  const typed = $("#q").value;
  await (session ? drawSession(session) : drawDashboard());
  if (isOvertaken()) return;
  showTitle(sessionId() && $(".heading h1").textContent);
  if (sessionId()) {
    if ($("#q").value === typed) $("#scroll").focus(); // Or the rest of a query would be taken for keys.
    await settled($("#scroll"));
    if (parameter("q")) await listing; // Its hit says which forms of the words were found.
    if (isOvertaken()) return;
    if (!placeId()) showStart();
    markCurrent();
    await showMatches();
    if (isOvertaken()) return;
    showFollowing();
  }
  markCurrent();
  await restorePlace();
}

function drawDashboard() {
  main.dataset.live = `/parts/dashboard?${filters()}&${picked(["by", "show", "of"])}`;
  return fill(main, main.dataset.live);
}

/** Within the open session, only the messages are replaced, so the side panel stays as it is. */
function drawSession(session) {
  const query = picked(["m", "end"]);
  if (parameter("follow")) query.set("end", "true");
  if (placeId()) query.set("at", placeId());
  delete main.dataset.live;
  if (session !== sessionId() || main.ariaBusy) return fill(main, `/parts/sessions/${session}?${query}`);
  $("#rail").classList.remove("shown");
  return fill($("#scroll > .thread"), `/parts/sessions/${session}/thread?${query}`);
}

function showStart() {
  $("#scroll").scrollTop = parameter("end") || parameter("follow") ? $("#scroll").scrollHeight : 0;
  showTarget();
}

export function go(link) {
  keepPlace();
  const url = destination(link);
  // What is unfolded stays so within a session.
  if (sessionId() && url.pathname === location.pathname && parameter("open")) url.searchParams.set("open", parameter("open"));
  history.pushState(null, "", url);
  return show();
}

/** Goes to a prompt or a failure of the outline, at once if it is already on show. */
export async function goToLandmark(link) {
  keepPlace();
  if (!retarget(link.dataset.id)) return go(link.href);
  history.pushState(null, "", destination(link.href));
  $("#rail").classList.remove("shown");
  showFollowing();
  showTarget();
  markCurrent();
  keepPlace();
  await showMatches();
}

document.addEventListener("filtered", () => sessionId() || show());
addEventListener("popstate", show);
