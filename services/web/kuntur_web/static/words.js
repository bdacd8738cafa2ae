// Numbers, times and events in words.

export const number = (value, digits = 0) =>
  typeof value === "number" ? value.toLocaleString("en", { maximumFractionDigits: digits }) : "–";
export const compact = (value) => value.toLocaleString("en", { notation: "compact" });
export const plural = (count, thing) => `${number(count)} ${thing}${count === 1 ? "" : "s"}`;
export const percent = (value) => `${number(value)}%`;
export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function size(mib) {
  if (typeof mib !== "number") return "–";
  if (mib < 1024) return `${number(mib)} MiB`;
  return mib < 1 << 20 ? `${number(mib / 1024, 1)} GiB` : `${number(mib / (1 << 20), 1)} TiB`;
}

export function duration(seconds) {
  if (!Number.isFinite(seconds)) return "–";
  const s = Math.max(0, Math.round(seconds));
  if (s < 60) return `${s}s`;
  if (s < 3600) return `${Math.floor(s / 60)}m ${s % 60}s`;
  if (s < 86400) return `${Math.floor(s / 3600)}h ${Math.floor(s / 60) % 60}m`;
  return `${Math.floor(s / 86400)}d ${Math.floor(s / 3600) % 24}h`;
}

export const age = (at) => duration(Date.now() / 1000 - at);
export const clock = (at, timeStyle = "medium") =>
  new Date(at * 1000).toLocaleTimeString("en-GB", { timeStyle });

/** With the day, unless that is today. */
export function moment(at) {
  const date = new Date(at * 1000);
  if (date.toDateString() === new Date().toDateString()) return clock(at);
  return `${date.toLocaleDateString("en-GB", { day: "numeric", month: "short" })} ${clock(at)}`;
}

export function gist({ type, data }) {
  switch (type) {
    case "job.submitted":
      return `${plural(data.count, "job")} by ${data.owner}`;
    case "job.finished": {
      const how = data.exit_signal == null ? `exit ${data.exit_code}` : `signal ${data.exit_signal}`;
      return `${how} after ${duration(data.usage.wall_s)}`;
    }
    case "job.checkpointed":
      return `checkpoint ${data.number}`;
    case "job.edited": {
      const changes = Object.entries(data.attributes).map(([name, text]) => `${name} = ${text}`);
      return `${changes.join(", ")}, by ${data.user}`;
    }
    case "route.decided":
      if (data.attempt) return `${data.route}, to ${data.destination}`;
      return data.trouble || data.verdicts.map((it) => `${it.route} ${it.standing}`).join(", ");
    case "route.placed":
      return `as ${data.copy} at ${data.destination}`;
    case "match.made":
      return `for ${plural(data.count, "job")} of ${data.owner}`;
  }
  if (data.pid) return `${data.name}, pid ${data.pid} on ${data.host}`;
  return data.reason || data.trouble || data.ending || data.slot || data.my_type || "";
}

const TONES = {
  running: "running started unsuspended busy full placed",
  idle: "idle suspended evicted stalled draining throttled",
  good: "succeeded finished released free open arrived Production",
  bad: "held failed broken gone expired",
};

/** The colour of a status, a state or an event's verb. */
export const tone = (word) =>
  Object.keys(TONES).find((key) => TONES[key].split(" ").includes(word)) ?? "plain";

export function eventTone({ type, data }) {
  const hasFailed = type === "job.finished" && data.exit_code !== 0;
  return hasFailed ? "bad" : tone(type.split(".").at(-1));
}
