"""Why a shape waits. It asks what placing asks, so it cannot say that a job matches and no more."""

from itertools import takewhile

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, explain_mismatch
from kuntur_negotiator import mismatch
from kuntur_negotiator.caps import cap_reached
from kuntur_negotiator.market import Market
from kuntur_negotiator.matchmaker import SlotKey, fit
from kuntur_negotiator.room import Room
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.standing import Standing, as_if_empty
from kuntur_negotiator.tally import Survey, fitting
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.jobs import Resources
from kuntur_proto.scouting import Tally
from kuntur_proto.slots import as_attributes, shortage
from kuntur_proto.why import Explanation

_MAX_SLOTS_NAMED = 10
_HOPELESS_REFUSALS = 3


def diagnose(
    market: Market, room: Room, shape: Shape, now: Now, survey: Survey | None = None
) -> Explanation:
    """Also notes in the shape whether it is worth others making way for."""
    supply = market.supply
    shape.contends, shape.charge = False, None
    if not supply.slots:
        advice = "Start a startd; 'kuntur status --services' shows what is running."
        return Explanation("the pool has no machines", (), (advice,), cause="no_machines")
    placement = supply.empty.best(shape.key, shape.ad, now.wall)
    if placement is None:
        if survey and isinstance(survey.evidence, Explanation):
            return survey.evidence
        return mismatch.explain(supply.empty.table, shape.ad, now.wall)
    placement = supply.free.best(shape.key, shape.ad, now.wall, shape.barred) or placement
    slot = supply.slots[placement.slot]
    charge = market.charge(shape, slot.ad, placement.takes, now)
    shape.weight, shape.charge = charge.weight, charge if slot.is_open or slot.claims else None
    if cap := cap_reached(market, shape, charge, now):
        # Ceilings and quotas are part of the dues. A limit is contended if others hold it.
        shape.contends = cap.cause != "concurrency_limit" or others_hold_limit(market, shape)
        return cap
    if not shape.barred and not shape.offered:
        shape.refusals = 0  # Whatever refused it no longer looks free, so the offer was just late.
    shape.contends = shape.refusals < _HOPELESS_REFUSALS
    if shape.refusals:
        return _refused(shape)
    if not shape.unserved:
        return Explanation("it has been matched, and is about to start", cause="matched")
    for reservation in room.of(shape):
        slot, waited_s = reservation.slot, now.mono - reservation.since
        how = (
            "jobs there are being preempted"
            if reservation.victims
            else "its jobs run to their ends"
        )
        evidence = (
            f"It has been kept for {waited_s:.0f} s, and still has {len(slot.claims)} claims."
        )
        summary = f"{slot.key.name} is being kept for it, while {how}"
        return Explanation(summary, (evidence,), cause="making_room")
    return _busy(market, shape, placement.takes, survey, now)


def diagnose_pair(market: Market, room: Room, shape: Shape, name: str, now: Now) -> Explanation:
    slots = [slot for slot in market.supply.slots.values() if _is_called(slot, name.lower())]
    if not slots and market.sites.called(name):
        return Explanation(f"{name} is a site, and only jobs of the grid universe match sites")
    if not slots:
        advice = "'kuntur status' lists the pool's slots."
        return Explanation(f"the pool has no slot or machine named {name}", (), (advice,))
    findings = [_pair(shape, slot, now) for slot in slots]
    overall = diagnose(market, room, shape, now)
    if None in findings:
        free = slots[findings.index(None)].key.name
        return replace(overall, summary=f"it matches {free}, but {overall.summary}")
    causes, texts = zip(*(finding for finding in findings if finding), strict=True)
    evidence = [f"Also, {text}." for text in texts[1:_MAX_SLOTS_NAMED]]
    evidence.append(f"In the pool as a whole, {overall.summary}.")
    return Explanation(texts[0], tuple(evidence), overall.advice, cause=causes[0])


def _is_called(slot: Standing, name: str) -> bool:
    names = slot.key.name, slot.key.startd, slot.ad.string("Machine"), *slot.claims
    return name in map(str.lower, names)


def _pair(shape: Shape, slot: Standing, now: Now) -> tuple[str, str] | None:
    job, name, empty = shape.ad, slot.key.name, as_if_empty(slot.ad)
    if clause := explain_mismatch(job, empty, now=now.wall):
        return "requirements", f"it does not accept {name}: {clause}"
    if clause := explain_mismatch(empty, job, now=now.wall):
        return "start", f"{name} does not accept it: {clause}"
    if isinstance(lack := fit(job, empty, now.wall), str):
        return "too_large", f"it is too large for {name}: {lack}"
    if slot.state != "Unclaimed":
        return "busy", f"it would fit {name}, which is in the state {slot.state}"
    if obstacle := _obstacle(job, slot.free_ad(), now):
        return "busy", f"it would fit {name} if that were empty, but now {obstacle}"
    if slot.withheld:
        return "busy", f"it would fit {name}, which is being kept for another job"
    return None


def _obstacle(job: ClassAd, slot: ClassAd, now: Now) -> str | None:
    if isinstance(lack := fit(job, slot, now.wall), str):
        return lack
    return explain_mismatch(job, slot, now=now.wall) or explain_mismatch(slot, job, now=now.wall)


def others_hold_limit(market: Market, shape: Shape) -> bool:
    held = (charge for schedd in market.schedds.values() for charge in schedd.held)
    return any(charge.limits and charge.submitter != shape.submitter for charge in held)


def _refused(shape: Shape) -> Explanation:
    return Explanation(
        f"it matches, but its claims are refused: {shape.refusal}",
        (f"{shape.refusals} in a row have been. Each time, the next try waits twice as long.",),
        ("The startd judges the job against the slot that it would get, not the whole machine.",),
        cause="claims_refused",
    )


def _busy(
    market: Market, shape: Shape, takes: Resources, survey: Survey | None, now: Now
) -> Explanation:
    supply, name = market.supply, shape.submitter
    if survey and isinstance(survey.evidence, Tally):
        rows = fitting(supply, shape.ad, now, survey.apart)
        found = supply.census.tally(rows, survey.evidence)
    else:
        found = supply.census.tally(rows := fitting(supply, shape.ad, now))
    evidence = [
        f"It would fit {found.count} of the pool's {len(supply.slots)} slots if they were empty.",
        f"It takes {_amounts(takes)}. Between them they have free {_amounts(found.free)}.",
    ]
    if kept := [supply.slots[key] for key in supply.census.withheld(rows)]:
        names = ", ".join(slot.key.name for slot in kept[:_MAX_SLOTS_NAMED])
        evidence.append(f"Kept for other jobs: {names}.")
    line = takewhile(lambda other: other is not shape, market.waitlist.lines.get(name, ()))
    if ahead := sum(other.idle for other in line):
        evidence.append(f"{ahead} idle jobs of {name} go first, by priority or by age.")

    for slot in kept:
        if slot.is_open and not _obstacle(shape.ad, slot.free_ad(), now):
            summary = f"{slot.key.name} has room for it, but is being kept for another job"
            advice = "It starts when running jobs elsewhere end, or once that job has had its turn."
            return Explanation(summary, tuple(evidence), (advice,), cause="busy")
    if not found.in_use:
        states = ", ".join(sorted(found.states))
        example = supply.slots.get(SlotKey(*found.example)) if found.example else None
        obstacle = _obstacle(shape.ad, example.free_ad(), now) if example else None
        summary = obstacle or f"the machines that it fits take no jobs now ({states})"
        return Explanation(summary, tuple(evidence), cause="unavailable")
    if shortage(found.free, takes) is None and found.unclaimed > 1:
        settings = market.settings
        advice = (
            f"After {settings.reserve_after_s:g} s (NEGOTIATOR_RESERVE_AFTER) a machine is kept "
            f"for such a job, up to {settings.max_reserved} at a time. A smaller job starts sooner."
        )
        summary = "there is enough free in the pool, but not on any one machine"
        return Explanation(summary, tuple(evidence), (advice,), cause="fragmentation")
    return _share(market, shape, evidence, now)


def _share(market: Market, shape: Shape, evidence: list[str], now: Now) -> Explanation:
    usage, name = market.usage, shape.submitter
    dues = market.dues(usage.total, now)
    due, used = dues.get(name, 0.0), usage.of(name)
    rivals = market.waitlist.rivals() - {name}
    owed = sorted(rival for rival in rivals if usage.of(rival) < dues[rival] - EPSILON)

    def standing(submitter: str) -> str:
        return (
            f"{submitter} uses {usage.of(submitter):g} and is due {dues.get(submitter, 0):.3g}, "
            f"with an effective priority of {market.effective_priority(submitter, now):.6g}."
        )

    evidence += map(standing, [name, *owed[:5]])
    if owed and used + shape.weight > due + EPSILON:
        summary = f"the machines are busy, and {owed[0]} is ahead in fair share"
        advice = "'kuntur prio' shows all shares. A lower priority number gets more."
        return Explanation(summary, tuple(evidence), (advice,), cause="fair_share")
    advice = "It starts when running jobs end and leave room."
    return Explanation(
        "it would fit, but the machines are busy", tuple(evidence), (advice,), cause="busy"
    )


def _amounts(resources: Resources) -> str:
    return ", ".join(f"{name} = {amount}" for name, amount in as_attributes(resources).items())
