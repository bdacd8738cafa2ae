// Searching the queue and history, a page at a time.

import { h } from "../dom.js";
import { address, badge, clipped, empty, heading, link, searchBox, table, tabs } from "../parts.js";
import { age, capital, duration, moment, number, plural } from "../words.js";

const PAGE = 50;
const STATUSES = { queue: ["running", "idle", "held"], history: ["succeeded", "failed", "removed"] };

export const title = "Jobs";
export const mayBeDear = true;

export function controls({ at, cursor, ...query }, { counts, owners = [], schedds = [] } = {}) {
  const place = query.in === "history" ? "history" : "queue";
  const to = (changes) => address("jobs", { ...query, ...changes });
  // The schedd keeps count by owner and status, and by nothing else.
  const count = (key) =>
    counts && place === "queue" && !query.text && !query.constraint &&
    h("small", number(counts[key] ?? 0));
  const owner = searchBox("owner", "Owner", query.owner);
  owner.setAttribute("list", "owners");
  return [
    heading(title, null, tabs("Queue or history", [
      ["Queue", to({ in: "", status: "" }), place === "queue"],
      ["History", to({ in: "history", status: "" }), place === "history"],
    ])),
    h("form.search", { role: "search" },
      searchBox("text", "Search by id, name, command, machine or hold reason", query.text, "Search"),
      owner,
      searchBox("constraint", "Constraint: RequestCpus > 1", query.constraint, "Constraint"),
      h("datalist", { id: "owners" }, owners.map((value) => h("option", { value }))),
      h("button", "Search")),
    h("div.filters",
      tabs("Status", [
        [["All", count("total")], to({ status: "" }), !query.status],
        ...STATUSES[place].map((status) => [[capital(status), count(status)], to({ status }), query.status === status]),
      ]),
      (schedds.length > 1 || Boolean(query.schedd)) && tabs("Schedd", ["", ...schedds].map((schedd) =>
        [schedd || "All schedds", to({ schedd }), schedd === (query.schedd ?? "")]))),
  ];
}

/** The server searches for only so long at a time. What it has found is shown meanwhile. */
export async function show({ query, memory, ask, draw, drawControls }) {
  const found = await ask("jobs", query);
  drawControls(found);
  while (found.next && found.jobs.length < PAGE) {
    if (!memory.isShown) draw(results(query, found, true));
    const more = await ask("jobs", { ...query, ...found.next });
    found.jobs.push(...more.jobs);
    found.next = more.next;
  }
  memory.isShown = true;
  return results(query, found, false);
}

function results(query, { jobs, next, schedds }, isSearching) {
  const isHistory = query.in === "history";
  const { at, cursor, ...first } = query;
  if (!jobs.length) return h("div.card", isSearching ? empty("Searching…") : nothing(query, isHistory));
  return h("div.card",
    table([
      ["Job", (job) => link("job", { schedd: job.schedd, id: idOf(job) }, idOf(job)), ".id"],
      ["Status", (job) => badge(job.status)],
      ["Name", (job) => clipped(nameOf(job)), ".name"],
      ["Owner", (job) => clipped(job.Owner), ".short.optional"],
      schedds.length > 1 && ["Schedd", (job) => clipped(job.schedd), ".short.optional.muted"],
      ["Details", (job) => clipped(details(job)), ".rest.optional.muted"],
      isHistory && ["Ran for", (job) => duration(job.LastRemoteWallClockTime), ".number.optional"],
      isHistory
        ? ["Ended", (job) => moment(job.EnteredCurrentStatus), ".number.muted.optional"]
        : ["For", (job) => age(job.EnteredCurrentStatus ?? job.QDate), ".number.muted.optional"],
    ], jobs),
    h("footer",
      h("span.muted", plural(jobs.length, "job"), isSearching ? " so far. Searching…" : (next || at) && " on this page"),
      at && link("jobs", first, "First page"),
      next && !isSearching && link("jobs", { ...query, ...next }, "Next page")));
}

function nothing({ at, cursor, ...query }, isHistory) {
  if (at) return empty("No more jobs", link("jobs", query, "Back to the first page"));
  if (query.text || query.owner || query.constraint || query.status) {
    const there = { ...query, status: "", in: isHistory ? "" : "history" };
    return empty("No job matches", "Ask for less, or ", link("jobs", there, `look in ${isHistory ? "the queue" : "history"}`), ".");
  }
  if (isHistory) return empty("No job has finished yet");
  return empty("The queue is empty", "Try ", h("code", "kuntur run -- sleep 10"));
}

export const idOf = (job) => `${job.ClusterId}.${job.ProcId}`;
export const commandOf = (job) => `${job.Cmd ?? ""} ${job.Arguments ?? job.Args ?? ""}`.trim();
export const nameOf = (job) => String(job.JobBatchName ?? commandOf(job).replace(/^\S*\//, ""));

function details(job) {
  if (job.status === "succeeded") return job.LastRemoteHost;
  if (job.status === "failed") return job.ExitBySignal ? `signal ${job.ExitSignal}` : `exit ${job.ExitCode}`;
  const reasons = { held: job.HoldReason, removed: job.RemoveReason, idle: job.LastRejMatchReason };
  return reasons[job.status] ?? job.RemoteHost;
}
