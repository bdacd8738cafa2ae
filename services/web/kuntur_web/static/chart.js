// A chart over time. The SVG stretches to its box, so labels and dots are HTML on top of it.

import { h, patch } from "./dom.js";
import { clock, compact, number } from "./words.js";

const WIDTH = 1000, HEIGHT = 100;
const pointedAt = new Map(); // by title: how far along the pointer or the keyboard is, from 0 to 1

/** `series` are [key, label, tone]. A null among the points is a gap. */
export function chart(title, points, series, { top, unit = "" } = {}) {
  const known = points.filter(Boolean);
  const end = known.at(-1).at;
  const start = Math.min(known[0].at, end - 60);
  top ??= roundUp(Math.max(...known.flatMap((point) => series.map(([key]) => point[key]))));
  const x = (point) => (point.at - start) / (end - start);
  const y = (value) => 1 - value / top;
  const words = (value) => number(value, value < 10 ? 1 : 0) + unit;

  function paths([key, , colour]) {
    let line = "", area = "";
    for (const run of unbroken(points)) {
      const corners = run.map((it) => `${x(it) * WIDTH},${y(it[key]) * HEIGHT}`).join("L");
      line += `M${corners}h0`;
      area += `M${x(run[0]) * WIDTH},${HEIGHT}L${corners}V${HEIGHT}Z`;
    }
    return [h(`path.area.${colour}`, { d: area }), h(`path.line.${colour}`, { d: line })];
  }

  function marks() {
    const along = pointedAt.get(title);
    const distance = (point) => Math.abs(x(point) - (along ?? 1));
    const point = known.reduce((best, it) => (distance(it) < distance(best) ? it : best));
    return [
      series.map(([key, , colour]) => h(`i.dot.${colour}`, { "--x": x(point), "--y": y(point[key]) })),
      along !== undefined && [
        h("i.rule", { "--x": x(point) }),
        h(x(point) > 0.5 ? "div.tip.left" : "div.tip", { "--x": x(point), role: "status" },
          h("span.muted", clock(point.at)),
          series.map(([key, label, colour]) => h(`span.key.${colour}`, label, h("b", words(point[key]))))),
      ],
    ];
  }

  function point(event, along) {
    if (along === undefined) pointedAt.delete(title);
    else pointedAt.set(title, Math.max(0, Math.min(1, along)));
    patch(event.currentTarget.querySelector(".marks"), marks());
  }

  const latest = series.map(([key, label]) => `${label} ${words(known.at(-1)[key])}`).join(", ");
  const controls = {
    tabindex: 0,
    role: "group",
    "aria-label": `${title}: ${latest}. The arrow keys show earlier values.`,
    onpointermove(event) {
      const box = event.currentTarget.getBoundingClientRect();
      point(event, (event.clientX - box.left) / box.width);
    },
    onkeydown(event) {
      const step = { ArrowLeft: -0.025, ArrowRight: 0.025 }[event.key];
      if (step) point(event, (pointedAt.get(title) ?? 1) + step);
    },
    onpointerleave: (event) => point(event),
    onblur: (event) => point(event),
  };
  const style = end - start < 600 ? "medium" : "short";
  return h("figure.chart",
    h("div.y", [1, 0.5, 0].map((part) => h("span", compact(top * part) + unit))),
    h("div.plot", controls,
      h("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, preserveAspectRatio: "none", "aria-hidden": true },
        h("path.grid", { d: [0, 0.5, 1].map((part) => `M0,${part * HEIGHT}H${WIDTH}`).join("") }),
        series.map(paths)),
      h("div.marks", marks())),
    h("div.x", [0, 0.5, 1].map((part) => h("span", clock(start + part * (end - start), style)))));
}

export const legend = (series) => series.map(([, label, colour]) => h(`span.key.${colour}`, label));

/** A round number whose half is whole too. */
function roundUp(most) {
  const unit = 10 ** Math.floor(Math.log10(Math.max(most, 1)));
  const steps = [1.2, 1.6, 2, 3, 4, 5, 6, 8, 10, 12].map((step) => Math.round(step * unit));
  return steps.find((top) => top % 2 === 0 && top >= most * 1.05);
}

function unbroken(points) {
  const runs = [[]];
  for (const point of points) {
    if (point) runs.at(-1).push(point);
    else runs.push([]);
  }
  return runs;
}
