"use strict";

const EVERY = 2000; // milliseconds between refreshes
const byId = (id) => document.getElementById(id);

// The link printed at start has the token after "#", which a browser never sends.
if (byId("token") && location.hash) {
  byId("token").value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
}

// A list must not move under a finger that is about to open one of its rows.
let touched = 0;
for (const kind of ["pointerdown", "scroll"]) {
  addEventListener(kind, () => (touched = Date.now()), { passive: true });
}

// Only the parts marked data-live are replaced, so a half-written note is safe.
async function refresh() {
  try {
    const answer = await fetch(location.href, { redirect: "error", signal: AbortSignal.timeout(10000) });
    if (!answer.ok) throw new Error(answer.statusText);
    const fresh = new DOMParser().parseFromString(await answer.text(), "text/html");
    const focused = document.activeElement.id;
    for (const opened of document.querySelectorAll("details[open][id]")) {
      fresh.getElementById(opened.id)?.setAttribute("open", "");
    }
    for (const part of document.querySelectorAll("[data-live]")) {
      const next = fresh.getElementById(part.id);
      if (next && !next.isEqualNode(part) && Date.now() - touched > 700) part.replaceWith(next);
    }
    if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
    document.title = fresh.title;
    byId("offline").hidden = true;
  } catch {
    byId("offline").hidden = false;
  }
  setTimeout(refresh, EVERY);
}
if (document.querySelector("[data-live]") && !byId("problem") && !byId("token")) setTimeout(refresh, EVERY);

function step(by) {
  const rows = [...document.querySelectorAll("a.row")];
  const place = Math.min(Math.max(rows.indexOf(document.activeElement) + by, 0), rows.length - 1);
  (rows[place] ?? byId("note"))?.focus();
}

const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  i: () => location.assign("/"),
  w: () => location.assign("/ward"),
  "/": () => (byId("search") ? byId("search").focus() : location.assign("/ward#search")),
};

addEventListener("keydown", (event) => {
  const busy = event.target.closest(".review, .login, input");
  if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});
