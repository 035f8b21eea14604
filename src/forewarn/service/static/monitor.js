"use strict";

const EVERY = 2000; // milliseconds between refreshes
const HOVER = 15000, TOUCH = 1500; // for which a list stays still after a mouse or a finger moves
const SETTLE = 600; // after an answer, in which the form takes no other decision
const USER = document.body.dataset.user;
const byId = (id) => document.getElementById(id);

// The link printed at start has the token after "#", which a browser never sends.
if (byId("token") && location.hash) {
  byId("token").value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
}

// The second click of a double click could land on another patient, or on Undo.
addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("a, button")) event.preventDefault();
}, true);

byId("wards")?.addEventListener("change", (event) => event.currentTarget.submit());

// Rows must not move under a pointer that may be about to open one. One left lying there is not.
let heldUntil = 0;
function hold(event) {
  const hovers = event.pointerType === "mouse" && event.type === "pointermove";
  if (hovers) heldUntil = event.target.closest?.("#list .rows") ? Date.now() + HOVER : 0;
  else heldUntil = Math.max(heldUntil, Date.now() + TOUCH);
}
for (const kind of ["pointermove", "pointerdown", "scroll"]) addEventListener(kind, hold, { passive: true });
document.documentElement.addEventListener("mouseleave", () => (heldUntil = 0));

let newest = null;
byId("paused")?.addEventListener("click", () => {
  heldUntil = 0;
  show(newest);
});

// Only the parts marked data-live are replaced, so a half-written note is safe.
function show(fresh) {
  newest = fresh;
  const focused = document.activeElement.id;
  for (const opened of document.querySelectorAll("details[open][id]")) {
    fresh.getElementById(opened.id)?.setAttribute("open", "");
  }
  byId("paused").hidden = true;
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(part.id);
    if (!next || next.isEqualNode(part)) continue;
    if (part.id === "list" && Date.now() < heldUntil) byId("paused").hidden = false;
    else part.replaceWith(next.cloneNode(true));
  }
  if (focused && document.activeElement.id !== focused) byId(focused)?.focus({ preventScroll: true });
  for (const field of document.getElementsByName("csrf")) field.value = fresh.querySelector("[name=csrf]").value;
  document.title = fresh.title;
}

let cleared = false;
function clear(why) {
  cleared = true;
  document.querySelector("main").replaceChildren(byId(why).content);
  document.querySelectorAll("nav > :not(.brand), .banners, #cautions, #paused").forEach((part) => part.remove());
  document.title = "forewarn";
}

// This page as the monitor now has it, or null if this one had to be cleared.
async function ask(options) {
  const answer = await fetch(location.href, {
    ...options,
    headers: { Accept: "text/html" },
    redirect: "manual",
    signal: AbortSignal.timeout(10000),
  });
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  const refused = answer.status === 401 || (answer.status === 403 && !options);
  if (cleared) return null;
  if (answer.type === "opaqueredirect" || refused || (answer.ok && page.body.dataset.user !== USER)) {
    clear("logged-out");
  } else if (answer.status === 404 && page.getElementById("problem")) {
    sessionStorage.removeItem(DRAFT);
    clear("deleted");
  } else if (answer.status >= 500 || !page.body.dataset.user) {
    throw new Error(answer.statusText);
  }
  return cleared ? null : page;
}

// A note, and a decision until the monitor has answered it, outlive an outage and a new login.
const form = byId("review");
const DRAFT = JSON.stringify([USER, location.pathname]);
const draftAt = (key) => JSON.parse(sessionStorage.getItem(key));
const keep = (more) => sessionStorage.setItem(DRAFT, JSON.stringify({ ...Object.fromEntries(new FormData(form)), ...more }));

function tell(problem) {
  const notice = Object.assign(document.createElement("p"), { className: "notice", textContent: problem });
  byId("outcome").replaceChildren(notice);
}

// Sending it again is safe: `reviews_seen` lets the monitor know a repeat.
async function send() {
  const draft = draftAt(DRAFT);
  if (!draft?.decision || form.ariaBusy) return;
  form.ariaBusy = "true";
  try {
    const page = await ask({ method: "POST", body: new URLSearchParams({ ...draft, csrf: form.elements.csrf.value }) });
    if (!page) return;
    const answered = page.getElementById("review");
    if (answered) {
      const isSaved = answered.querySelector(".saved") && draft.decision !== "undo";
      if (isSaved && form.elements.note.value === draft.note) form.elements.note.value = "";
      form.elements.reviews_seen.value = answered.elements.reviews_seen.value;
      byId("outcome").replaceChildren(...page.getElementById("outcome").childNodes);
      show(page);
    } else {
      tell(`Not saved. ${page.querySelector("main .notice").textContent}`);
    }
    if (form.elements.note.value) keep();
    else sessionStorage.removeItem(DRAFT);
  } catch {
    tell("Not saved yet: the monitor does not answer. Keep this page open, and it will be sent again.");
  }
  byId("outcome")?.scrollIntoView({ block: "nearest" });
  setTimeout(() => (form.ariaBusy = null), SETTLE);
}

if (form) {
  const draft = draftAt(DRAFT);
  for (const name of ["note", "action"]) if (draft?.[name]) form.elements[name].value = draft[name];
  form.addEventListener("input", () => keep({ decision: draftAt(DRAFT)?.decision }));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (form.ariaBusy) return;
    keep({ decision: event.submitter.value });
    send();
  });
  send();
}

function pointToUnsent() {
  const key = Object.keys(sessionStorage).find(
    (key) => key !== DRAFT && key.startsWith(JSON.stringify([USER]).slice(0, -1)) && draftAt(key).decision,
  );
  byId("unsent").hidden = !key;
  if (key) byId("unsent").querySelector("a").href = JSON.parse(key)[1];
}

async function refresh() {
  try {
    const page = await ask();
    if (!page) return;
    if (page.getElementById("problem")) throw new Error("refused");
    show(page);
    byId("offline").hidden = true;
    if (form) send();
  } catch {
    if (cleared) return;
    byId("offline").hidden = false;
  }
  setTimeout(refresh, EVERY);
}

if (USER) {
  pointToUnsent();
  if (!byId("problem")) setTimeout(refresh, EVERY);
}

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
  const busy = event.target.closest(".review, .login, input, select");
  if (busy || event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(KEYS, event.key)) return;
  event.preventDefault();
  KEYS[event.key]();
});
