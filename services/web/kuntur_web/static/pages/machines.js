// Machines, and the sites that grid jobs go to.

import { h } from "../dom.js";
import { badge, card, clipped, empty, heading, link, meter, searchBox, table } from "../parts.js";
import { number, plural, size } from "../words.js";

export const title = "Machines";

export const controls = ({ text }, states = {}) =>
  heading("Machines and sites",
    Object.entries(states).map(([state, count]) => `${number(count)} ${state}`).join(" · ") || "\u00a0",
    h("form", { role: "search" }, searchBox("text", "Search by name or state", text, "Search")));

export async function show({ query, ask, drawControls }) {
  const { machines, found, states, sites } = await ask("machines", query);
  drawControls(states);
  const none = query.text
    ? empty("No machine matches")
    : empty("The pool has no machines", h("code", "kuntur serve startd"), " adds one.");
  return h("div.stack",
    machines.length ? h("div.machines", machines.map(machine)) : h("div.card", none),
    found > machines.length && h("p.muted", `The first ${machines.length} of ${plural(found, "machine")}. Search to see others.`),
    card("Sites", null, sites.length ? siteTable(sites) : empty("No sites", h("code", "kuntur site advertise"), " adds a remote cluster.")));
}

function machine(it) {
  const amount = (label, key, words) =>
    it[key] > 0 && h("div.amount",
      h("span.muted", label),
      h("span", words(it[`${key}_used`]), h("span.muted", ` of ${words(it[key])}`)),
      meter(it[key], [key === "cpus" ? "running" : key === "gpus" ? "use" : "plain", it[`${key}_used`]]));
  const constraint = `splitSlotName(RemoteHost)[1] =?= ${JSON.stringify(it.name)}`;
  return h("section.card",
    h("header", h("h2", clipped(it.name)), badge(it.state)),
    h("div.amounts", amount("CPUs", "cpus", number), amount("Memory", "memory", size), amount("GPUs", "gpus", number)),
    h("footer", h("span.muted", clipped(it.platform)), link("jobs", { status: "running", constraint }, "Jobs")));
}

function siteTable(sites) {
  const use = ({ GlueCEStateTotalCPUs: total, GlueCEStateFreeCPUs: free }) => meter(total, ["running", total - free]);
  const count = (title, name) => [title, (site) => number(site[name]), ".number"];
  return table([
    ["Site", (site) => clipped(site.Name), ".short.id"],
    ["Status", (site) => site.GlueCEStateStatus && badge(site.GlueCEStateStatus)],
    ["Resource", (site) => clipped(site.GridResource), ".name.muted.optional"],
    ["Use", use, ".rest.optional"],
    count("CPUs", "GlueCEStateTotalCPUs"),
    count("Free", "GlueCEStateFreeCPUs"),
    count("Running", "GlueCEStateRunningJobs"),
    count("Waiting", "GlueCEStateWaitingJobs"),
    count("Matches", "CurMatches"),
  ], sites);
}
