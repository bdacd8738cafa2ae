// One job: why it is where it is, what has happened to it, and its ad.

import { h } from "../dom.js";
import { badge, card, empty, link } from "../parts.js";
import { capital, duration, eventTone, gist, moment, number, size } from "../words.js";
import { commandOf, idOf, nameOf } from "./jobs.js";

export const title = "Job";

export const controls = () => h("p.back", link("jobs", {}, "← Jobs"));

export async function show({ query, memory, ask, draw }) {
  const found = await ask("job", query);
  // A timeline is dear to read, so it is read again only when the job has changed: and then
  // twice, as the event may be stored a moment after the change.
  const state = found.ad.filter(([name]) => /Status|^Num|^Route|^Request|^Grid|Checkpoint/.test(name)).join();
  if (state !== memory.state) Object.assign(memory, { state, readings: 0 });
  if (memory.readings < 2) {
    draw(page(found, memory.timeline));
    memory.timeline = await ask("timeline", query);
    memory.readings += 1;
  }
  return page(found, memory.timeline);
}

function page({ job, why, ad }, events) {
  return [
    h("header.heading", h("div", h("h1", `Job ${idOf(job)}`, badge(job.status)), h("p.muted.wrap", nameOf(job)))),
    h("div.columns",
      h("div.stack",
        card("Why", null, h("div.why",
          h("p.summary", why.summary),
          why.evidence.length > 0 && [h("h3", "Evidence"), h("ul", why.evidence.map(fact))],
          why.advice.length > 0 && h("div.advice", h("h3", "What would help"), why.advice.map((it) => h("p", it))))),
        h("details.card", h("summary", `All ${ad.length} attributes`), pairs("dl.ad", ad))),
      h("div.stack", card("Timeline", null, timeline(events)), card("Facts", null, pairs("dl.facts", facts(job))))),
  ];
}

/** Its further lines are its details, and may be a table. */
function fact(text) {
  const [first, ...details] = text.split("\n");
  return h("li", first, details.length > 0 && h("pre", details.map((line) => hanging(line.replace(/^ {2}/, "")))));
}

/** A long line wraps under its own words, not under the numbers before them. */
const hanging = (line) => h("span", { "--hang": `${line.match(/^[\s\d]*/)[0].length + 2}ch` }, line);

const pairs = (selector, rows) =>
  h(selector, rows.filter(([, value]) => value).map(([name, value]) => [h("dt", name), h("dd", [value])]));

const facts = (job) => [
  ["Owner", link("jobs", { owner: job.Owner }, job.Owner)],
  ["Group", job.AccountingGroup],
  ["Schedd", job.schedd],
  ["Command", h("code", commandOf(job))],
  ["Slot", job.RemoteHost ?? job.LastRemoteHost],
  ["CPUs", number(job.RequestCpus)],
  ["GPUs", job.RequestGPUs],
  ["Memory", `${size(job.RequestMemory)} asked for${job.MemoryUsage ? `, ${size(job.MemoryUsage)} used` : ""}`],
  ["Submitted", moment(job.QDate)],
  ["Starts", number(job.NumJobStarts ?? 0)],
];

function timeline(found) {
  if (!found) return empty("Reading its events…");
  const { events, partial } = found;
  if (!events.length && !partial) return empty("Its events are gone", "They are kept for ", h("code", "EVENT_RETENTION"), ".");
  const times = events.map((event) => Date.parse(event.time) / 1000);
  const step = (event, index) => {
    const waited = times[index] - times[index - 1];
    return h(`li.${eventTone(event)}`,
      h("b", capital(event.type.replace(/^job\./, "").replace(".", " "))),
      h("time.muted", { datetime: event.time }, waited >= 1 && h("span", `+${duration(waited)}`), moment(times[index])),
      h("p.muted.wrap", gist(event)));
  };
  return [
    h("ol.timeline", events.map(step)),
    partial && h("footer", h("span.muted", "Some may be missing here. ", h("code", "kuntur events --job"), " reads them all.")),
  ];
}
