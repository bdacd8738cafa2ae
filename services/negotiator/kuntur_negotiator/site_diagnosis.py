"""Why a shape of grid jobs waits."""

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, explain_mismatch, matches
from kuntur_classad.columns.evaluation import Evaluation
from kuntur_classad.columns.table import Table
from kuntur_negotiator import mismatch
from kuntur_negotiator.caps import cap_reached
from kuntur_negotiator.diagnosis import others_hold_limit
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import SlotKey
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.sites import Sites, key_of, needed_by
from kuntur_proto.matching import site_charge
from kuntur_proto.sites import MANY_MATCHES, MATCHES, REST_S, SEQUENCE
from kuntur_proto.why import Explanation

_MAX_SITES_NAMED = 10


def diagnose(market: Market, shape: Shape, now: Now) -> Explanation:
    """A grid job contends only for a concurrency limit: no freed slot is of use to it."""
    sites, job = market.sites, shape.ad
    shape.contends = False
    if not sites.ads:
        evidence = "Its grid_resource has a $$(), which only a site's ad can fill in."
        advice = "An admin adds one with 'kuntur site advertise' or 'kuntur advertise FILE'."
        return Explanation("the pool has no sites", (evidence,), (advice,), cause="no_sites")
    if not shape.unserved:
        return Explanation("it has been matched, and is about to leave", cause="matched")
    mutual = [name for name, ad in sites.ads.items() if matches(job, ad, now=now.wall)]
    if not mutual:
        return _mismatch(sites, job, now)
    best = sites.best(shape, now)
    name = best.slot.name if best else mutual[0]
    if cap := cap_reached(market, shape, site_charge(job, sites.ads[name], now.wall), now):
        shape.contends = cap.cause == "concurrency_limit" and others_hold_limit(market, shape)
        return cap
    if name in sites.resting:
        return Explanation(
            f"the site {name} takes one match every {REST_S:g} s, and has had it",
            advice=(f"With {MANY_MATCHES} = true in its ad, it takes many.",),
            cause="busy",
        )
    return Explanation(f"it matches the site {name}, and is about to leave", cause="matched")


def diagnose_pair(market: Market, shape: Shape, asked: str, now: Now) -> Explanation:
    if (name := market.sites.called(asked)) is None:
        summary = f"a grid job matches only sites, and the pool has none named {asked}"
        return Explanation(summary, (), ("'kuntur status --sites' lists them.",))
    site, overall = market.sites.ads[name], diagnose(market, shape, now)
    if clause := explain_mismatch(shape.ad, site, now=now.wall):
        summary, cause = f"it does not accept {name}: {clause}", "requirements"
    elif clause := explain_mismatch(site, shape.ad, now=now.wall):
        summary, cause = f"{name} does not accept it: {clause}", "start"
    else:
        return replace(overall, summary=f"it matches {name}, but {overall.summary}")
    evidence = f"In the pool as a whole, {overall.summary}."
    return Explanation(summary, (evidence,), overall.advice, cause=cause)


def _mismatch(sites: Sites, job: ClassAd, now: Now) -> Explanation:
    for name in needed_by(job):
        if not any(name in ad for ad in sites.ads.values()):
            summary = f"its grid_resource has $$({name}), and no site's ad has {name}"
            advice = "Mend its GridResource with 'kuntur edit', or have the site's ad say it."
            return Explanation(summary, (), (advice,), cause="requirements")
    refusals = {
        name: explain_mismatch(ad, job, now=now.wall) or ""
        for name, ad in sorted(sites.ads.items())
        if not explain_mismatch(job, ad, now=now.wall)
    }
    if not refusals:
        table = Table[SlotKey]()
        for name, ad in sites.ads.items():
            table.put(key_of(name), ad)
        return mismatch.job_refuses(table, job, Evaluation(table, job, now.wall), now.wall, "site")
    named = list(refusals.items())[:_MAX_SITES_NAMED]
    evidence = (
        f"It accepts {len(refusals)} of the pool's {mismatch.counted(len(sites.ads), 'site')}.",
        *(f"At {name}: {text}." for name, text in named),
    )
    advice = "Change what the clause looks at, or ask an admin about the site's Requirements."
    if any(MATCHES.lower() in text.lower() for text in refusals.values()):
        advice = f"{MATCHES} starts afresh when the site sends an ad with a higher {SEQUENCE}."
    summary = f"no site that it could run at accepts it: {named[0][1]}"
    return Explanation(summary, evidence, (advice,), cause="start")
