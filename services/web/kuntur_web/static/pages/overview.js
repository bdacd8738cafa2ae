// The pool at a glance.

import { chart, legend } from "../chart.js";
import { h } from "../dom.js";
import { address, card, clipped, empty, eventTable, heading, link, meter, table, tabs } from "../parts.js";
import { number, percent, plural, size } from "../words.js";

const SPANS = ["15m", "1h", "6h", "24h"];
const RUNNING = [["running", "Running", "running"]];
const IDLE = [["idle", "Idle", "idle"]];
const THROUGHPUT = [["per_minute", "Jobs a minute", "good"]];
const USE = [["cpu_percent", "CPUs", "use"], ["memory_percent", "Memory", "plain"]];
const NEWS = "submitted started finished held released removed evicted service";
const ROWS = 6;

export const title = "Overview";

export const controls = ({ span = SPANS[0] }) =>
  heading(title, null, tabs("Time span", SPANS.map((it) => [it, address("", { span: it }), it === span])));

export async function show({ query, memory, ask, draw }) {
  const pool = await ask("overview", query);
  draw(page(pool, memory.events));
  memory.events = (await ask("events", { types: NEWS })).events;
  return page(pool, memory.events);
}

function page(pool, events) {
  const { now, points, capacity: { machines, cpus, cpus_used, memory, memory_used } } = pool;
  const held = now.held > 0 && link("jobs", { status: "held" }, h("span.badge.bad", `${number(now.held)} held`));
  const use = machines
    ? `${number(cpus_used)} of ${plural(cpus, "CPU")}, ${size(memory_used)} of ${size(memory)}`
    : "the pool has no machines";
  return h("div.grid",
    figure(link("jobs", { status: "running" }, "Running jobs"), null, number(now.running),
      `in a pool of ${plural(machines, "machine")}`, chart("Running jobs", points, RUNNING)),
    figure(link("jobs", { status: "idle" }, "Idle jobs"), held, number(now.idle),
      `in ${plural(pool.schedds, "queue")}`, chart("Idle jobs", points, IDLE)),
    figure(link("jobs", { in: "history" }, "Throughput"), null, number(points.at(-1).per_minute),
      "jobs finished a minute", chart("Throughput", points, THROUGHPUT)),
    figure(link("machines", {}, "Use"), legend(USE), percent(now.cpu_percent),
      use, chart("Use", points, USE, { top: 100, unit: "%" })),
    card("Owners", link("jobs", {}, pool.more_owners ? `${number(pool.more_owners)} more` : "All jobs"), owners(pool.owners)),
    card("Latest events", link("events", {}, "All events"),
      events && (events.length ? eventTable(events.slice(0, ROWS), { brief: true }) : empty("Nothing has happened lately"))));
}

const figure = (name, aside, value, note, drawing) =>
  card(name, aside, h("p.figure", h("strong", value), h("span.muted", note)), drawing);

function owners(rows) {
  if (!rows.length) return empty("The queue is empty", "Try ", h("code", "kuntur run -- sleep 10"));
  const most = Math.max(...rows.map((it) => it.running + it.idle + it.held));
  return table([
    ["Owner", (it) => link("jobs", { owner: it.name }, clipped(it.name)), ".short"],
    ["Jobs", (it) => meter(most, ["running", it.running], ["idle", it.idle], ["bad", it.held]), ".rest.optional"],
    ["Running", (it) => number(it.running), ".number"],
    ["Idle", (it) => number(it.idle), ".number"],
    ["Held", (it) => number(it.held), ".number"],
  ], rows);
}
