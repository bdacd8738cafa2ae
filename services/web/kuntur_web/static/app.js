// Shows the page that the address names, and keeps it fresh for as long as somebody looks.
//
// A page exports `title`, `controls(query)`, and `show(visit)`, which asks the server and returns
// what to display. The address holds all that was chosen, so every view can be linked to.

import { h, patch } from "./dom.js";
import { address, empty } from "./parts.js";
import * as events from "./pages/events.js";
import * as job from "./pages/job.js";
import * as jobs from "./pages/jobs.js";
import * as machines from "./pages/machines.js";
import * as overview from "./pages/overview.js";
import * as routes from "./pages/routes.js";
import * as shares from "./pages/shares.js";
import { capital, clock } from "./words.js";

const PAGES = new Map(Object.entries({ "": overview, jobs, job, machines, shares, routes, events }));
const REFRESH_MS = 2000, TYPING_MS = 250, ANSWER_MS = 20000;
const REST_FACTOR = 10; // a page that `mayBeDear` is made less often when it is

const [controls, view, notice, lamp, main] =
  ["#controls", "#view", "#notice", "#link", "main"].map((name) => document.querySelector(name));
let leaving = new AbortController();
let shownPage, lostAt, typing;

class Refusal extends Error {}

async function ask(name, parameters, signal) {
  let response, answer;
  try {
    const either = AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]);
    response = await fetch(`api/${name}?${new URLSearchParams(parameters)}`, { signal: either });
    answer = await response.json();
  } catch {
    if (response?.status === 400) throw new Refusal("The search is too long.");
    throw new Error(response ? "the dashboard has failed, and its log says why" : "the dashboard does not answer");
  }
  if (response.status === 401) location.reload();
  if (!response.ok) throw new (response.status === 400 ? Refusal : Error)(answer.error);
  return answer;
}

function whereWeAre() {
  const [, name, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return [PAGES.has(name) ? name : "", Object.fromEntries(new URLSearchParams(query))];
}

async function visit({ isTyped = false } = {}) {
  clearTimeout(typing);
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const [name, query] = whereWeAre();
  const page = PAGES.get(name);
  if (page !== shownPage) arrive(name, page);
  patch(controls, page.controls(query));
  if (!isTyped) for (const input of controls.querySelectorAll("input")) input.value = query[input.name] ?? "";
  const context = {
    query,
    memory: {},
    ask: (what, parameters = {}) => ask(what, parameters, signal),
    draw: (content) => signal.aborted || patch(view, content),
    drawControls: (...known) => signal.aborted || patch(controls, page.controls(query, ...known)),
  };
  while (!signal.aborted) {
    const began = performance.now();
    const isLost = await refresh(page, context, signal);
    const tookMs = performance.now() - began;
    await rest(page.mayBeDear && !isLost ? Math.max(REFRESH_MS, REST_FACTOR * tookMs) : REFRESH_MS);
  }
}

function arrive(name, page) {
  if (shownPage) main.focus({ preventScroll: true });
  shownPage = page;
  document.title = `${page.title} · Kuntur`;
  controls.replaceChildren();
  view.replaceChildren(h("p.loading.muted", "Loading…"));
  scrollTo(0, 0);
  for (const tab of document.querySelectorAll(".bar nav a")) {
    tab.ariaCurrent = tab.hash === address(name === "job" ? "jobs" : name) ? "page" : null;
  }
}

/** Returns whether the pool was out of reach. */
async function refresh(page, context, signal) {
  const [shown, health] = await Promise.allSettled([
    page.show(context).then(context.draw),
    context.ask("health"),
  ]);
  if (signal.aborted) return false;
  const isRefused = shown.reason instanceof Refusal;
  const trouble = health.reason ?? (isRefused ? undefined : shown.reason);
  if (isRefused) context.draw(h("pre.card.problem", { role: "alert" }, shown.reason.message));
  else if (shown.reason && view.querySelector(".loading")) {
    context.draw(h("div.card", empty("Nothing to show yet", "This page fills in when the pool answers.")));
  }
  lostAt = trouble ? (lostAt ?? Date.now() / 1000) : undefined;
  const silent = health.value?.silent ?? [];
  patch(notice, trouble
    ? [h("b", `Lost ${health.reason ? "the pool" : "part of the pool"} at ${clock(lostAt)}. `), `${capital(trouble.message)}. Trying again.`]
    : silent.length > 0 && `No answer from the schedd ${silent.join(", ")}, whose jobs are left out.`);
  lamp.textContent = trouble ? "Offline" : "Live";
  lamp.className = `badge ${trouble ? "bad" : "good"}`;
  view.classList.toggle("stale", Boolean(trouble && shown.reason));
  return Boolean(trouble);
}

async function rest(ms) {
  await new Promise((done) => setTimeout(done, ms));
  while (document.hidden) {
    await new Promise((done) => document.addEventListener("visibilitychange", done, { once: true }));
  }
}

/** A new search starts at its first page. */
function search(form) {
  const [name, { at, cursor, ...query }] = whereWeAre();
  history.replaceState(null, "", address(name, { ...query, ...Object.fromEntries(new FormData(form)) }));
  visit({ isTyped: true });
}

controls.addEventListener("submit", (event) => {
  event.preventDefault();
  search(event.target);
});
controls.addEventListener("input", ({ target }) => {
  clearTimeout(typing);
  // Half a constraint is a mistake, so that waits for Enter.
  if (target.name !== "constraint" || !target.value) typing = setTimeout(search, TYPING_MS, target.form);
});
addEventListener("keydown", (event) => {
  const box = controls.querySelector("input");
  if (event.key === "/" && box && !event.target.matches("input, select")) {
    event.preventDefault();
    box.focus();
  }
});
addEventListener("hashchange", () => visit());
document.querySelector("#skip").onclick = () => main.focus();

const root = document.documentElement;
root.dataset.theme = localStorage.theme ?? "";
document.querySelector("#theme").onclick = () => {
  const [system, other] = matchMedia("(prefers-color-scheme: dark)").matches ? ["dark", "light"] : ["light", "dark"];
  root.dataset.theme = localStorage.theme = (root.dataset.theme || system) === system ? other : "";
};

visit();
