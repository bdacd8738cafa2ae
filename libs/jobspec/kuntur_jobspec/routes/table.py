"""The routes in their order, and the decision which of them takes a job."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

from kuntur_classad import ClassAd, Diagnostic, Expr, InputError, Place, unparse
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.routes.conditions import failure, look
from kuntur_jobspec.routes.copying import Copier, Routed
from kuntur_jobspec.routes.route import Route
from kuntur_proto.decisions import Decision, RouteVerdict, Standing
from kuntur_proto.reasons import clip

SOURCE_CONSTRAINT = "JOB_ROUTER_SOURCE_JOB_CONSTRAINT"
_MOST_LOOKS = 4096

# For each route, why it does not match a job; None where it does.
_Mismatches = tuple[RouteVerdict | None, ...]


@dataclass(frozen=True, slots=True)
class Load:
    """What a route carries now."""

    jobs: int = 0
    idle: int = 0
    throttled_until: float | None = None
    failure_rate: float = 0.0
    """In failures a second."""


_NO_LOAD = Load()


class RouteTable:
    def __init__(
        self,
        routes: tuple[Route, ...],
        *,
        version: str,
        router_name: str = "jobrouter",
        constraint: Expr | None = None,
        constraint_place: Place | None = None,
        max_jobs: int | None = None,
        round_robin: bool = False,
        refresh_s: int = 0,
        warnings: tuple[Diagnostic, ...] = (),
    ) -> None:
        self.routes = routes
        self.version = version
        """A digest of what the routes say, wherever that is written."""
        self.router_name = router_name
        self.max_jobs = max_jobs
        self.round_robin = round_robin
        self.refresh_s = refresh_s
        """How often to read the routes again; 0 for never."""
        self.warnings = warnings
        """About entries that are not in the table."""
        self._by_name = {route.name.lower(): route for route in routes}
        self._places = [clip(str(route.place or "")) for route in routes]
        self._gates = _gates(router_name)
        if constraint:
            self._gates.append((SOURCE_CONSTRAINT, constraint, constraint_place))
        conditions = [gate for _, gate, _ in self._gates]
        self.wants = _steady_part(*conditions) if routes else "false"
        """True also of jobs that no route matches, since they too are owed verdicts."""
        awaited = " || ".join(f"({_steady_part(r.requirements)})" for r in routes if r.waits)
        self.reserves = f"{self.wants} && ({awaited})" if awaited else "false"
        """True of the jobs that a route with WaitWhenFull may match."""
        uses = [c.references() for c in (*conditions, *(r.requirements for r in routes)) if c]
        self._keys = sorted({key for use in uses for key in use.my | use.unscoped})
        self.reads = None if any(use.dynamic for use in uses) else frozenset(self._keys)
        """The lower-case names that the conditions hold; see `reads_of` for a job's own."""
        self.reads_clock = any(use.volatile for use in uses)
        """Whether a verdict may change although neither job nor load does."""
        self._known: dict[Hashable, _Mismatches] = {}
        self._copier = Copier(router_name)

    def route(self, name: str) -> Route | None:
        return self._by_name.get(name.lower())

    def reads_of(self, job: ClassAd) -> frozenset[str] | None:
        """`reads`, and the names that the job's own expressions under those names lead to."""
        closure = job.references(self._keys)
        return None if self.reads is None or closure.dynamic else closure.my

    def look_of(self, job: ClassAd) -> Hashable | None:
        """Equal for jobs that get equal decisions. None if time or chance has a say for it."""
        if self.reads is None or self.reads_clock:
            return None
        if Expr not in map(type, map(job.lookup, self._keys)):
            return look(job, self._keys)
        closure = job.references(self._keys)
        if closure.volatile or closure.dynamic:
            return None
        keys = tuple(sorted(closure.my))
        return keys, look(job, keys)

    def decide(
        self, job: ClassAd, loads: Mapping[str, Load], now: float, turn: int | None = None
    ) -> Decision:
        """`turn` counts the jobs routed so far, for round robin; else those in `loads` count."""
        total = sum(load.jobs for load in loads.values())
        verdicts: list[RouteVerdict | None] = []
        open_routes: list[int] = []
        awaited: Route | None = None
        for index, mismatch in enumerate(self._mismatches(job, now)):
            route, place = self.routes[index], self._places[index]
            if route.error:
                verdict: RouteVerdict | None = _broken(route, route.error)
            else:
                load = loads.get(route.name, _NO_LOAD)
                verdict = mismatch or self._hindrance(route, place, load, total, now)
            if verdict is None and awaited:
                rule = clip(f"the job waits for {awaited.name}, which has WaitWhenFull")
                verdict = RouteVerdict(route.name, Standing.PASSED_OVER, place, rule)
            if verdict is None:
                open_routes.append(index)
            elif route.waits and not mismatch and not open_routes:
                awaited = awaited or route
            verdicts.append(verdict)
        if open_routes:
            turn = total if turn is None else turn
            chosen = open_routes[turn % len(open_routes) if self.round_robin else 0]
            name = self.routes[chosen].name
            rule = f"round robin chose {name}" if self.round_robin else f"{name} comes first"
            for index in open_routes:
                name, place = self.routes[index].name, self._places[index]
                verdicts[index] = (
                    RouteVerdict(name, Standing.CHOSEN, place)
                    if index == chosen
                    else RouteVerdict(name, Standing.PASSED_OVER, place, clip(rule))
                )
        return Decision(self.version, tuple(filter(None, verdicts)), awaited is not None)

    def copy_of(
        self, job: ClassAd, route_name: str, now: float, translated: ClassAd | None = None
    ) -> Routed:
        """`translated` is what a translate hook made of the job. Raises InputError."""
        if (route := self.route(route_name)) is None:
            raise InputError(Diagnostic(f"there is no route {route_name}"))
        if route.error:
            raise InputError(route.error)
        return self._copier.copy(route, job, now, translated)

    def hindrance(self, route: Route, loads: Mapping[str, Load], now: float) -> RouteVerdict | None:
        """What keeps the route from taking any job now."""
        total = sum(load.jobs for load in loads.values())
        return self._hindrance(route, "", loads.get(route.name, _NO_LOAD), total, now)

    def _mismatches(self, job: ClassAd, now: float) -> _Mismatches:
        key = self.look_of(job)
        if (found := self._known.get(key)) is None:
            found = self._test(job, now)
            if len(self._known) >= _MOST_LOOKS:
                self._known.clear()
            if key is not None:
                self._known[key] = found
        return found

    def _test(self, job: ClassAd, now: float) -> _Mismatches:
        for reason, gate, place in self._gates:
            if failed := failure(gate, job, now):
                rule, where = clip(f"{reason}: {failed[0]}"), clip(str(place or ""))
                return tuple(
                    RouteVerdict(route.name, Standing.UNMATCHED, where, rule, failed[1])
                    for route in self.routes
                )
        return tuple(
            RouteVerdict(route.name, Standing.UNMATCHED, place, *failed)
            if route.requirements and (failed := failure(route.requirements, job, now))
            else None
            for route, place in zip(self.routes, self._places, strict=True)
        )

    def _hindrance(
        self, route: Route, place: str, load: Load, total: int, now: float
    ) -> RouteVerdict | None:
        if load.throttled_until is not None and now < load.throttled_until:
            return RouteVerdict(
                route.name,
                Standing.THROTTLED,
                place,
                "FailureRateThreshold",
                limit=route.failure_rate_threshold,
                rate=load.failure_rate,
                until=load.throttled_until,
            )
        for rule, count, limit in (
            ("MaxIdleJobs", load.idle, route.max_idle_jobs),
            ("MaxJobs", load.jobs, route.max_jobs),
            ("JOB_ROUTER_MAX_JOBS", total, self.max_jobs),
        ):
            if limit is not None and count >= limit:
                return RouteVerdict(
                    route.name, Standing.FULL, place, rule, count=count, limit=limit
                )
        return None


def _steady_part(*conditions: Expr | None) -> str:
    """True whenever they all are, and apart from time and chance."""
    clauses = (clause for condition in conditions if condition for clause in condition.clauses())
    return " && ".join(f"({c})" for c in clauses if not c.references().volatile) or "true"


def _gates(router_name: str) -> list[tuple[str, Expr, Place | None]]:
    """What every routed job must satisfy, whatever the routes say."""
    name = unparse(router_name)
    unmanaged = f'Managed =!= "External" || ManagedManager =?= {name}'
    return [
        ("a copy is not routed again", Expr(f"RoutedBy =!= {name}"), None),
        ("a grid job goes to its own site", Expr(f"JobUniverse =!= {Universe.GRID.value}"), None),
        ("something else manages the job", Expr(unmanaged), None),
    ]


def _broken(route: Route, error: Diagnostic) -> RouteVerdict:
    place = clip(str(error.place or route.place or ""))
    return RouteVerdict(route.name, Standing.BROKEN, place, clip(error.message))
