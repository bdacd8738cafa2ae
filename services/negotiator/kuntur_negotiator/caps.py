"""The limits that no free slot can lift: a schedd's, a ceiling, quotas, concurrency limits."""

from kuntur_bus.clock import Now
from kuntur_classad import Place
from kuntur_config.groups import Group
from kuntur_negotiator.market import Market
from kuntur_negotiator.schedds import Shape
from kuntur_negotiator.usage import EPSILON
from kuntur_proto.matching import Charge
from kuntur_proto.why import Explanation


def cap_reached(market: Market, shape: Shape, charge: Charge, now: Now) -> Explanation | None:
    """What forbids one more claim of this charge, if anything does."""
    schedd, usage, submitter = shape.schedd, market.usage, charge.submitter
    if schedd.max_claims is not None and schedd.claims >= schedd.max_claims and not charge.at_site:
        return Explanation(
            f"its schedd runs {schedd.claims} jobs, and MAX_JOBS_RUNNING is {schedd.max_claims}",
            advice=(f"An admin can raise MAX_JOBS_RUNNING for the schedd {schedd.name}.",),
            cause="schedd_limit",
        )
    ceiling = market.accounts.of(submitter, now.wall).ceiling
    if ceiling is not None and usage.of(submitter) + charge.weight > ceiling + EPSILON:
        summary = f"{submitter} uses {usage.of(submitter):g} of a ceiling of {ceiling:g}"
        if charge.weight > ceiling + EPSILON:
            summary = f"it counts for {charge.weight:g}, above {submitter}'s ceiling of {ceiling:g}"
        return Explanation(
            summary,
            (f"The job counts for {charge.weight:g}.",),
            (f"An admin can lift it: kuntur prio {submitter} --ceiling none",),
            cause="ceiling",
        )
    for group in market.settings.groups.find(submitter).lineage():
        over = usage.by_group[group] + charge.weight > market.quotas[group] + EPSILON
        if over and not group.accepts_surplus:
            return _quota(market, group, charge)
    for name, amount in charge.limits:
        if found := _limit(market, name, amount):
            return found
    if found := _unaccounted(market, charge):
        return found
    return _earmarked(market, shape, charge) if market.earmarks else None


def _earmarked(market: Market, shape: Shape, charge: Charge) -> Explanation | None:
    """A job that has an earmark heeds only older ones, so no two wait for each other."""
    amounts = market.amounts(charge)
    for cap, earmark in market.earmarks.items():
        if earmark.shape is shape:
            break
        left = market.size(cap) - market.used(cap)
        if cap in amounts and amounts[cap] + earmark.amount > left + EPSILON:
            is_limit = isinstance(cap, str)
            what = f"concurrency limit {cap}" if isinstance(cap, str) else f"quota of {cap.name}"
            return Explanation(
                f"what is left of the {what} is kept for a job of {earmark.shape.submitter}",
                (f"That job has waited long, and takes {earmark.amount:g}. {left:g} is left.",),
                ("It goes on once that job has started.",),
                cause="concurrency_limit" if is_limit else "quota",
            )
    return None


def _quota(market: Market, group: Group, charge: Charge) -> Explanation:
    quota, used = market.quotas[group], market.usage.by_group[group]
    summary = f"its group {group.name} uses {used:g} of a quota of {quota:.6g}"
    if not quota:
        summary = f"its group {group.name} has a quota of zero"
    elif charge.weight > quota + EPSILON:
        summary = f"it counts for {charge.weight:g}, and {group.name} has a quota of {quota:.6g}"
    source = f"{group.knob}{_at(group.place)} sets the quota"
    if not group.knob:
        source = f"Neither GROUP_QUOTA_{group.name} nor GROUP_QUOTA_DYNAMIC_{group.name} is set"
    evidence = (
        f"{source}, and the group accepts no surplus.",
        f"The pool has {market.capacity:g}, of which {market.usage.total:g} is in use.",
    )
    advice = f"An admin can raise the quota, or set GROUP_ACCEPT_SURPLUS_{group.name} = true."
    return Explanation(summary, evidence, (advice,), cause="quota")


def _limit(market: Market, name: str, amount: float) -> Explanation | None:
    limit, used = market.settings.limit(name), market.usage.by_limit.get(name, 0.0)
    if used + amount > limit.most + EPSILON:
        lack = f"{used:g} of it is in use"
        if amount > limit.most + EPSILON:
            lack = f"the job alone takes {amount:g}"
        return Explanation(
            f"the concurrency limit {name} is {limit.most:g}, and {lack}",
            (f"The job takes {amount:g}.", f"{limit.knob}{_at(limit.place)} sets the limit."),
            (f"An admin can raise {name.upper()}_LIMIT.",),
            cause="concurrency_limit",
        )
    return None


def _unaccounted(market: Market, charge: Charge) -> Explanation | None:
    for holder, names in market.accounts.books.limit_holders.items():
        if market.schedds[holder].confirmed:
            continue
        for name in filter(names.__contains__, market.cap_names(charge)):
            kind, space, _ = name.partition(" ")
            what = name if space else f"concurrency limit {name}"
            return Explanation(
                f"the schedd {holder} may be using the {what}, and has not said",
                ("The negotiator has taken over, and has yet to hear from that schedd.",),
                ("Start that schedd. Otherwise it is given up once its leases have ended.",),
                cause=kind if space else "concurrency_limit",
            )
    return None


def _at(place: Place | None) -> str:
    return f" at {place}" if place else ""
