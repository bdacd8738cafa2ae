"""Shares as ads, for `kuntur prio`."""

from collections import Counter
from collections.abc import Iterator

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd
from kuntur_config.groups import Group
from kuntur_negotiator.market import Market


def share_ads(market: Market, now: Now) -> Iterator[ClassAd]:
    """Percentages are of the whole pool."""
    usage, root = market.usage, market.settings.groups
    capacity = max(market.capacity, usage.total)
    dues = {name: share.due for name, share in market.shares(market.waitlist.asks(), now).items()}
    idle: Counter[str] = Counter()
    for shape in market.shapes():
        idle[shape.submitter] += shape.idle

    def shares(name: str, kind: str, due: float, used: float) -> ClassAd:
        ad = ClassAd({"MyType": kind, "Name": name, "WeightedResourcesUsed": round(used, 6)})
        ad["IsAccountingGroup"] = kind == "AccountingGroup"
        for attribute, part in (("DuePercent", due), ("ActualPercent", used)):
            ad[attribute] = round(100 * part / capacity, 2) if capacity else 0.0
        return ad

    group_dues: dict[Group, float] = {}
    for name in sorted(market.accounts.books.accounts):
        account, group = market.account(name, now), root.find(name)
        ad = shares(name, "Accounting", dues.get(name, 0.0), usage.of(name))
        ad.update(
            Priority=market.effective_priority(name, now),
            RealPriority=account.real_priority,
            PriorityFactor=market.accounts.factor(name),
            AccountingGroup=group.name,
            IdleJobs=idle[name],
            WeightedAccumulatedUsage=account.total_s,
            BeginUsageTime=int(account.first_used_at),
            LastUsageTime=int(account.last_used_at),
            Floor=account.floor,
        )
        if account.ceiling is not None:
            ad["Ceiling"] = account.ceiling
        for above in group.lineage():
            group_dues[above] = group_dues.get(above, 0.0) + dues.get(name, 0.0)
        yield ad
    for group in list(root.walk())[1:]:
        ad = shares(group.name, "AccountingGroup", group_dues.get(group, 0), usage.by_group[group])
        ad.update(EffectiveQuota=market.quotas[group], AcceptsSurplus=group.accepts_surplus)
        yield ad
    for name, used in sorted(usage.by_limit.items()):
        most = market.settings.limit(name).most
        yield ClassAd({"MyType": "ConcurrencyLimit", "Name": name, "InUse": used, "Limit": most})
