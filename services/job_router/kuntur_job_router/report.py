"""The live table of routes, as ads."""

from collections.abc import Iterator, Mapping

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Stored
from kuntur_job_router.core import Core
from kuntur_jobspec.routes import Route, RouteTable
from kuntur_proto.reasons import clip


def route_ads(table: RouteTable, cores: Mapping[str, Core], now: Now) -> Iterator[ClassAd]:
    """One for each route and source schedd, since limits count by schedd."""
    if not cores:
        yield from (_as_written(route, table) for route in table.routes)
    for schedd, core in cores.items():
        loads = core.desk.loads.of_all(table, now)
        for route in table.routes:
            ad, load = _as_written(route, table), loads[route.name]
            throttle = core.desk.loads.throttle(table, route.name, now)
            figures: dict[str, Stored | None] = {
                "Schedd": schedd,
                "Destination": " ".join(core.desk.policy.destination or ()),
                "NumJobs": load.jobs,
                "NumIdleJobs": load.idle,
                "NumWaitingJobs": len(core.intake.waiting.get(route.name, ())),
                "RecentStarts": throttle.started,
                "RecentSuccesses": throttle.succeeded,
                "RecentFailures": throttle.failed,
                "FailureRate": load.failure_rate,
                "Throttle": throttle.allowance,
                "ThrottledUntil": load.throttled_until and int(load.throttled_until),
            }
            ad.update({name: value for name, value in figures.items() if value is not None})
            yield ad


def _as_written(route: Route, table: RouteTable) -> ClassAd:
    error = route.error
    place = (error and error.place) or route.place
    settings: dict[str, Stored | None] = {
        "MyType": "Route",
        "Name": clip(route.name),
        "Version": table.version,
        "File": clip(place.source) if place else None,
        "Line": place.line if place else None,
        "Broken": error is not None,
        "BrokenReason": clip(error.message) if error else None,
        "MaxJobs": route.max_jobs,
        "MaxIdleJobs": route.max_idle_jobs,
        "FailureRateThreshold": route.failure_rate_threshold,
        "WaitWhenFull": route.waits,
    }
    return ClassAd({name: value for name, value in settings.items() if value is not None})
