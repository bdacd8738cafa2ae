// The pieces that pages are made of.

import { h } from "./dom.js";
import { capital, eventTone, gist, moment, tone } from "./words.js";

/** The address of a page, without the parameters that are empty. */
export function address(page, parameters = {}) {
  const query = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  return `#/${page}${query.size ? `?${query}` : ""}`;
}

export const link = (page, parameters, ...content) =>
  h("a", { href: address(page, parameters) }, content);

export const heading = (title, about, ...tools) =>
  h("header.heading", h("div", h("h1", title), about && h("p.muted", about)), tools);

export const card = (title, aside, ...content) =>
  h("section.card", h("header", h("h2", title), aside && h("div.aside", aside)), content);

export const empty = (title, ...advice) => h("div.empty", h("strong", title), h("p.muted", advice));

export const badge = (word, colour = tone(word)) => h(`span.badge.${colour}`, capital(String(word)));

export const clipped = (text) => h("span.clip", { title: text }, text);

/** `parts` are [tone, amount], side by side out of `whole`. */
export function meter(whole, ...parts) {
  const bar = ([colour, amount]) =>
    amount > 0 && h(`i.${colour}`, { "--part": Math.min(1, amount / (whole || 1)) });
  return h("span.meter", { "aria-hidden": true }, parts.map(bar));
}

/** `choices` are [label, address, whether it is the present one]. */
export const tabs = (name, choices) =>
  h("nav.tabs", { "aria-label": name },
    choices.map(([label, href, isCurrent]) => h("a", { href, "aria-current": isCurrent }, label)));

export const searchBox = (name, placeholder, value, label = placeholder) =>
  h("input", { type: "search", name, placeholder, value, "aria-label": label, spellcheck: "false" });

/** `columns` are [title, cell for a row, classes]. A false one is left out. */
export function table(columns, rows) {
  const shown = columns.filter(Boolean);
  const head = shown.map(([title, , classes = ""]) => h(`th${classes}`, { scope: "col" }, title));
  const cells = (row) => shown.map(([, cell, classes = ""]) => h(`td${classes}`, [cell(row)]));
  return h("div.scroll",
    h("table", h("thead", h("tr", head)), h("tbody", rows.map((row) => h("tr", cells(row))))));
}

export function eventTable(events, { brief = false } = {}) {
  return table([
    ["Time", (event) => moment(Date.parse(event.time) / 1000), ".time.muted"],
    ["Event", (event) => badge(event.type.replace(".", " "), eventTone(event))],
    ["About", eventSubject, ".short"],
    !brief && ["Owner", (event) => clipped(event.data.owner), ".short.optional"],
    ["Details", (event) => clipped(gist(event)), ".rest.muted"],
  ], events);
}

function eventSubject({ subject, data: { schedd, cluster } }) {
  if (cluster === undefined) return clipped(subject);
  if (subject.includes(".")) return link("job", { schedd, id: subject }, subject);
  return link("jobs", { schedd, text: subject }, `cluster ${subject}`);
}
