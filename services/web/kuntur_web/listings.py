"""Shares and routes: the pool's own ads, as JSON."""

import kuntur
from kuntur_web.pool import Json, Pool, Query, plain

_SHARE = (
    *("MyType", "Name", "DuePercent", "ActualPercent", "WeightedResourcesUsed", "IdleJobs"),
    *("Priority", "EffectiveQuota", "InUse", "Limit"),
)
_ROUTE = (
    *("Name", "Schedd", "Version", "State", "File", "Line", "Broken", "BrokenReason"),
    *("NumJobs", "MaxJobs", "NumIdleJobs", "MaxIdleJobs", "NumWaitingJobs"),
    *("ThrottledUntil", "RecentStarts", "RecentSuccesses", "RecentFailures"),
)


async def shares(pool: Pool, _: Query) -> Json:
    return {"shares": [plain(ad, _SHARE) for ad in await pool.client.shares(attributes=_SHARE)]}


async def routes(pool: Pool, _: Query) -> Json:
    try:
        return {"routes": [plain(ad, _ROUTE) for ad in await pool.client.routes(attributes=_ROUTE)]}
    except kuntur.UnavailableError:
        await pool.schedds()  # raises if more than the router is away
        return {"routes": None}
