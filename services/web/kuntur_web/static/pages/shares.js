// Fair share: what each submitter and group is due, against what they have.

import { h } from "../dom.js";
import { card, clipped, empty, heading, meter, table } from "../parts.js";
import { number } from "../words.js";

const MOST = 200;

export const title = "Shares";

export const controls = () =>
  heading(title, "What each is due of the pool, against what they have. A lower priority number gets more.");

export async function show({ ask }) {
  const { shares } = await ask("shares");
  const of = (type) => shares.filter((it) => it.MyType === type).sort((a, b) => weight(b) - weight(a));
  const [submitters, groups, limits] = ["Accounting", "AccountingGroup", "ConcurrencyLimit"].map(of);
  const key = [h("span.key.running", "Actual"), h("span.key.due", "Due")];
  return h("div.stack",
    submitters.length
      ? card("Submitters", key,
        shareTable("Submitter", submitters.slice(0, MOST), ["Idle", "IdleJobs"], ["Priority", "Priority"]),
        submitters.length > MOST && h("footer", h("span.muted", `The largest ${MOST} of ${number(submitters.length)}`)))
      : h("div.card", empty("Nobody has a share yet", "A submitter is listed from their first job on.")),
    groups.length > 0 && card("Groups", key, shareTable("Group", groups, ["Quota", "EffectiveQuota"])),
    limits.length > 0 && card("Concurrency limits", null, table([
      ["Limit", (it) => clipped(it.Name), ".name.id"],
      ["Use", (it) => meter(it.Limit, ["use", it.InUse]), ".rest"],
      ["In use", (it) => number(it.InUse, 1), ".number"],
      ["Size", (it) => number(it.Limit, 1), ".number"],
    ], limits)));
}

const weight = (share) => Math.max(share.DuePercent ?? 0, share.ActualPercent ?? 0);

function shareTable(kind, shares, ...more) {
  const scale = Math.min(100, Math.max(1, ...shares.map(weight)) * 1.1);
  const bullet = (it) =>
    h("span.bullet", meter(scale, ["running", it.ActualPercent]), h("i", { "--part": Math.min(1, it.DuePercent / scale) }));
  return table([
    [kind, (it) => clipped(it.Name), ".name.id"],
    ["Actual against due", bullet, ".rest.optional"],
    ["Actual", (it) => `${it.ActualPercent.toFixed(1)}%`, ".number.id"],
    ["Due", (it) => `${it.DuePercent.toFixed(1)}%`, ".number"],
    ["In use", (it) => number(it.WeightedResourcesUsed, 1), ".number.optional"],
    ...more.map(([title, name]) => [title, (it) => number(it[name], 1), ".number.optional"]),
  ], shares);
}
