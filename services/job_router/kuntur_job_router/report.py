"""What users are told of the routes: the live table, and what it would make of a job."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_classad import ClassAd, Stored
from kuntur_config.hooks import Kind
from kuntur_job_router.core import Core
from kuntur_job_router.core.desk import Policy
from kuntur_jobspec.routes import Load, Route, RouteTable
from kuntur_jobspec.routes.trial import try_routes
from kuntur_proto.decisions import Standing
from kuntur_proto.reasons import clip
from kuntur_proto.routing import Trial


def route_ads(table: RouteTable, cores: Mapping[str, Core], now: Now) -> Iterator[ClassAd]:
    """One for each route and source schedd, since limits count by schedd."""
    cores = {schedd: core for schedd, core in cores.items() if core.desk.policy.destination}
    if not cores:
        yield from (_as_written(route, table) for route in table.routes)
    for schedd, core in cores.items():
        loads = core.desk.loads.of_all(table, now)
        for route in table.routes:
            ad, load = _as_written(route, table), loads[route.name]
            throttle = core.desk.loads.throttle(table, route.name, now)
            figures: dict[str, Stored | None] = {
                "Schedd": schedd,
                "State": _state(route, table, loads, now),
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


def trial(policy: Policy, core: Core | None, job: ClassAd, now: Now) -> Trial:
    loads = core.desk.loads.of_all(policy.table, now) if core else {}
    found = try_routes(policy.table, job, loads, now.wall, core.desk.memory.turn if core else 0)
    notes = list(found.notes)
    if policy.destination is None:
        notes.append("note: this schedd's jobs are not routed; see JOB_ROUTER_SCHEDD1_NAME")
    if found.ad is not None and policy.hooks.has(policy.hooks.keyword(job), Kind.TRANSLATE):
        notes.append("note: the job's translate hook would run first, and is not run for a test")
    return replace(found, notes=tuple(notes))


def _state(route: Route, table: RouteTable, loads: Mapping[str, Load], now: Now) -> str:
    if route.error:
        return Standing.BROKEN
    hindrance = table.hindrance(route, loads, now.wall)
    return hindrance.standing if hindrance else "open"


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
