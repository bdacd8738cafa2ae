// The job router's table.

import { h } from "../dom.js";
import { badge, card, clipped, empty, heading, meter, table } from "../parts.js";
import { clock, number, tone } from "../words.js";

export const title = "Routes";

export const controls = () => heading(title, "The job router's routes, in the order in which they are tried.");

export async function show({ ask }) {
  const { routes } = await ask("routes");
  if (!routes) return h("div.card", empty("No job router answers", h("code", "kuntur serve job-router"), " starts one."));
  if (!routes.length) return h("div.card", empty("There are no routes", h("code", "JOB_ROUTER_ROUTE_NAMES"), " lists them."));
  // Limits count for each schedd apart.
  const bySchedd = Map.groupBy(routes, (route) => route.Schedd);
  return h("div.stack", [...bySchedd].map(([schedd, rows]) =>
    card(schedd ? `From ${schedd}` : "As written", h("span.muted", `version ${rows[0].Version}`), routeTable(rows))));
}

const outOf = (count, most) => [number(count), most >= 0 && h("span.muted", ` of ${number(most)}`)];

function state(route) {
  const word = route.Broken ? "broken" : (route.State ?? "open");
  const until = route.ThrottledUntil ? ` until ${clock(route.ThrottledUntil)}` : "";
  return badge(word + until, word === "full" ? "idle" : tone(word));
}

const place = ({ File: file, Line: line }) =>
  file && h("small.clip.muted", { title: `${file}:${line}` }, `${file.split("/").at(-1)}:${line}`);

const load = (route) =>
  route.Broken ? h("p.problem.wrap", route.BrokenReason) : route.MaxJobs > 0 && meter(route.MaxJobs, ["running", route.NumJobs]);

const routeTable = (routes) =>
  table([
    ["Route", (route) => [clipped(route.Name), place(route)], ".name.id"],
    ["State", state],
    ["Load", load, ".rest"],
    ["Submitted", (route) => outOf(route.NumJobs, route.MaxJobs), ".number"],
    ["Idle", (route) => outOf(route.NumIdleJobs, route.MaxIdleJobs), ".number"],
    ["Waiting", (route) => number(route.NumWaitingJobs), ".number"],
    ["Starts", (route) => number(route.RecentStarts), ".number"],
    ["Successes", (route) => number(route.RecentSuccesses), ".number"],
    ["Failures", (route) => number(route.RecentFailures), ".number"],
  ], routes);
