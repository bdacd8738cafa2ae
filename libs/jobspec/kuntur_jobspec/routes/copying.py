"""Makes the ad of a job's copy, or the edits to the job itself."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

from kuntur_classad import ClassAd, Diagnostic, InputError, Stored
from kuntur_classad.values import fold_case
from kuntur_jobspec.attributes.rules import without_inherited_rules
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.grid import resource_fault
from kuntur_jobspec.routes.conditions import look
from kuntur_jobspec.routes.route import Route
from kuntur_jobspec.transforms import Outcome

# What belongs to the source's place in its queue, its log, or its earlier runs.
_DROPPED = """
    ClusterId ProcId GlobalJobId User QDate ServerTime TotalSubmitProcs AutoClusterId
    AutoClusterAttrs CondorPlatform CondorVersion CoreSize BufferSize BufferBlockSize
    RemoteWallClockTime LastRemoteWallClockTime StageInStart StageInFinish SUBMIT_Iwd TimerRemove
    UserLog UserLogUseXML DAGManNodesLog DAGManNodesMask Managed ManagedManager RoutedToJobId
""".split()  # noqa: SIM905
_COUNTERS = """
    ExitStatus CompletionDate NumCkpts NumRestarts NumSystemHolds CommittedTime CommittedSlotTime
    CumulativeSlotTime TotalSuspensions LastSuspensionTime CumulativeSuspensionTime
    CommittedSuspensionTime
""".split()  # noqa: SIM905
_AFRESH: dict[str, Stored | None] = {
    **dict.fromkeys(_DROPPED),
    **dict.fromkeys(_COUNTERS, 0),
    "JobStatus": 1,
    "RemoteUserCpu": 0.0,
    "RemoteSysCpu": 0.0,
    "ExitBySignal": False,
}
_MOST_EDITS = 4096

_Changes = Mapping[str, Stored | None]


@dataclass(frozen=True, slots=True)
class Routed:
    ad: ClassAd
    """The copy; or, in place, the job as it would be."""
    in_place: bool
    changes: _Changes
    """In place: what differs from the job, with None for a deletion. Empty once it is edited."""
    warnings: tuple[Diagnostic, ...]


class _Edit:
    """Changes that are made once to a cluster's shared ad, and then only to what is each job's."""

    def __init__(self, changes: Sequence[_Changes], warnings: tuple[Diagnostic, ...] = ()) -> None:
        self.warnings = warnings
        self._changes = changes
        self._latest = {fold_case(n): {n: new} for some in changes for n, new in some.items()}
        self._shared: tuple[ClassAd, ClassAd] | None = None

    def made_to(self, ad: ClassAd) -> ClassAd:
        """A new ad. The parent of `ad` is taken never to change."""
        changes = self._changes
        if ad.parent is None:
            after = ad.copy()
        else:
            if self._shared is None or self._shared[0] is not ad.parent:
                self._shared = ad.parent, self.made_to(ad.parent)
            after = ad.with_parent(self._shared[1])
            changes = list(filter(None, map(self._latest.get, map(fold_case, ad.own_names()))))
        for some in changes:
            _change(after, some)
        return after


class Copier:
    """Runs a route's rules once for all the jobs of one second that look alike to them."""

    def __init__(self, router_name: str) -> None:
        self._router_name = router_name
        self._second = 0
        self._reads: dict[str, tuple[tuple[str, ...], bool]] = {}
        """By route: what its rules last read, and whether they searched the ad's names."""
        self._edits: dict[Hashable, _Edit] = {}

    def copy(self, route: Route, job: ClassAd, now: float, translated: ClassAd | None) -> Routed:
        if int(now) != self._second or len(self._edits) >= _MOST_EDITS:
            self._second = int(now)
            self._edits.clear()
        ad = job if translated is None else translated
        if not (in_place := route.edits_in_place(job, now)):
            ad = self._fresh_start(route, ad).made_to(ad)
        edit = self._edit(route, ad, now)
        ad = edit.made_to(ad)
        if in_place:
            return Routed(ad, True, _difference(job, ad), edit.warnings)
        is_grid = ad.integer("JobUniverse") == Universe.GRID
        if is_grid and (fault := resource_fault(ad.string("GridResource"), route.place)):
            raise InputError(fault)
        ad["RoutedFromJobId"] = f"{job.integer('ClusterId')}.{job.integer('ProcId')}"
        ad["RoutedBy"] = self._router_name
        ad["RouteName"] = route.name
        return Routed(without_inherited_rules(ad, job), False, {}, edit.warnings)

    def _fresh_start(self, route: Route, ad: ClassAd) -> _Edit:
        key = route.name, look(ad, ["jobuniverse"])
        if key not in self._edits:
            universe = ad.get("JobUniverse")
            changes = _AFRESH | {"Remote_JobUniverse": universe, "JobUniverse": route.universe}
            if route.universe == Universe.GRID:
                changes |= {"CurrentHosts": None, "GridResource": route.grid_resource}
            self._edits[key] = _Edit([changes])
        return self._edits[key]

    def _edit(self, route: Route, ad: ClassAd, now: float) -> _Edit:
        if route.name in self._reads and (known := self._edits.get(self._key(route, ad))):
            return known
        outcomes = _apply(route, ad, now)
        edit = _Edit(
            tuple(outcome.changes for outcome in outcomes),
            tuple(warning for outcome in outcomes for warning in outcome.warnings),
        )
        if not any(outcome.volatile for outcome in outcomes):
            keys, searches = self._reads.get(route.name, ((), False))
            # They grow to cover every branch, but a user's own expressions may bring any name.
            reads = set(keys if len(keys) < _MOST_EDITS else ()).union(*(o.reads for o in outcomes))
            searches |= any(outcome.patterns for outcome in outcomes)
            self._reads[route.name] = tuple(sorted(reads)), searches
            self._edits[self._key(route, ad)] = edit
        return edit

    def _key(self, route: Route, ad: ClassAd) -> Hashable:
        keys, searches = self._reads[route.name]
        return route.name, keys, look(ad, keys), tuple(ad) if searches else None


def _apply(route: Route, ad: ClassAd, now: float) -> list[Outcome]:
    assert route.transform is not None
    # The job has met the route's requirements; what it has become since need not.
    own = replace(route.transform, requirements=None)
    outcomes: list[Outcome] = []
    for transform in (*route.before, own, *route.after):
        last = outcomes[-1] if outcomes else None
        outcomes.append(transform.apply(last.ad if last else ad, after=last, now=now))
    return outcomes


def _change(ad: ClassAd, changes: _Changes) -> None:
    for name, value in changes.items():
        if value is not None:
            ad[name] = value
        elif name in ad:
            del ad[name]


def _difference(before: ClassAd, after: ClassAd) -> dict[str, Stored | None]:
    changes: dict[str, Stored | None] = {name: None for name in before if name not in after}
    for name, value in after.items():
        old = before.get(name)
        if type(old) is not type(value) or repr(old) != repr(value):
            changes[name] = value
    return changes
