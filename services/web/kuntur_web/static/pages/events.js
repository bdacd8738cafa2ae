// The live feed.

import { h } from "../dom.js";
import { address, empty, eventTable, heading, tabs } from "../parts.js";

const KINDS = {
  All: "",
  Jobs: "job",
  Trouble: "held evicted stalled expired gone",
  Matches: "match",
  Routes: "route",
  Ads: "ad",
  Services: "service",
};

export const title = "Events";

export const controls = ({ types = "", paused }) => [
  heading(title, "What happens in the pool, the latest first.",
    h("a.button", { href: address("events", { types, paused: !paused }) }, paused ? "Resume" : "Pause")),
  h("div.filters", tabs("Kind", Object.entries(KINDS).map(([label, it]) =>
    [label, address("events", { types: it, paused }), it === types]))),
];

let shown = {};

export async function show({ query: { types = "", paused }, ask }) {
  if (!paused || shown.types !== types) shown = { types, ...(await ask("events", { types })) };
  const quiet = empty("Nothing has happened lately", "Events appear here as they come.");
  return h("div.card", shown.events.length ? eventTable(shown.events) : quiet);
}
