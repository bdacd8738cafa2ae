"""The router's metrics and troubles: how its routes and their destinations stand."""

from collections.abc import Iterator, Mapping

from kuntur_bus import clock
from kuntur_bus.vitals import Figure
from kuntur_job_router.core import Core
from kuntur_job_router.report import route_ads
from kuntur_jobspec.routes import RouteTable
from kuntur_proto.admin import Finding
from kuntur_proto.decisions import Standing

_COUNTS = {"routed": "NumJobs", "idle": "NumIdleJobs", "waiting": "NumWaitingJobs"}


def route_figures(table: RouteTable, cores: Mapping[str, Core]) -> Iterator[Figure]:
    states: dict[tuple[str, ...], float] = {}
    jobs: dict[tuple[str, ...], float] = {}
    for ad in route_ads(table, cores, clock.now()):
        if schedd := ad.string("Schedd"):
            states[schedd, ad.string("Name"), ad.string("State")] = 1
            jobs |= {(schedd, ad.string("Name"), k): ad.integer(v) for k, v in _COUNTS.items()}
    yield Figure("route_state", "How each route stands.", states, ("schedd", "route", "state"))
    yield Figure("route_jobs", "The jobs of each route.", jobs, ("schedd", "route", "stage"))
    broken = sum(route.error is not None for route in table.routes)
    yield Figure("broken_routes", "Routes that cannot be used.", broken)
    failing = {words for core in cores.values() for words in core.sites.troubles()}
    yield Figure("failing_sites", "Destinations that cannot be used now.", len(failing))


def route_troubles(table: RouteTable, cores: Mapping[str, Core]) -> Iterator[Finding]:
    for route in table.routes:
        if error := route.error:
            place = f"{error.place}: " if error.place else ""
            text = f"the route {route.name} is broken: {place}{error.message}"
            yield Finding("route", text, "mend it, then run 'kuntur config reload'")
    for ad in route_ads(table, cores, clock.now()):
        if ad.string("State") == Standing.THROTTLED:
            text = f"the route {ad.string('Name')} is throttled, since its jobs fail"
            yield Finding("route", text, "'kuntur routes' has the figures", "warning")
    for schedd, core in cores.items():
        for trouble in core.sites.troubles().values():
            cure = "check the site and the way to it; the router keeps trying"
            yield Finding("site", f"for the schedd {schedd}, {trouble}", cure)
