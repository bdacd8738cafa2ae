"""Idle jobs: deciding where each goes, and keeping those that wait until there is room."""

from collections import Counter, OrderedDict, defaultdict
from collections.abc import Set
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from kuntur_classad import ClassAd, InputError
from kuntur_config.hooks import Kind
from kuntur_job_router.core.desk import Desk
from kuntur_job_router.core.instructions import HookFailure, RunHook, Words
from kuntur_jobspec.attributes.rules import without_inherited_rules
from kuntur_jobspec.attributes.universes import Universe
from kuntur_proto.decisions import Decision, Standing
from kuntur_proto.handover import EditInPlace, Pass, Take
from kuntur_proto.jobs import JobId
from kuntur_proto.reasons import clip

_DECISIONS_AT_ONCE = 200
_LEAST_HOOK_SHARE = 4
_NO_ROOM = (Standing.FULL, Standing.THROTTLED)


class Plan(NamedTuple):
    """What is to be submitted once the schedd has committed the `Take`."""

    route: str | None
    destination: Words
    ad: ClassAd


class _HooksOf(NamedTuple):
    """What jobs wait for whose owner has enough in translation."""

    owner: str


@dataclass(slots=True, eq=False)
class _Job:
    id: JobId
    revision: int
    ad: ClassAd
    decision: Decision | None = None
    told: object = None
    failed: bool = False
    """Its hook or its route has failed on this ad, so an edit may be the cure."""
    place_on: str | None = None
    """The route in whose load it counts."""
    translating: RunHook | None = None
    plan: Plan | None = None
    """Set once the `Take` is on its way. That changes the job, unless something else has."""


class Intake:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.jobs: dict[JobId, _Job] = {}
        self._undecided = OrderedDict[JobId, None]()
        self.waiting = defaultdict[str | _HooksOf, OrderedDict[JobId, None]](OrderedDict)
        """For each route, the jobs that it would take if it had room, the oldest first."""
        self._in_translation = Counter[str]()
        self._alarms: set[str | None] = set()

    @property
    def busy(self) -> bool:
        return bool(self._undecided) or self._desk.loads.eased

    @property
    def is_translating(self) -> bool:
        return any(self._in_translation.values())

    def on_idle(self, job_id: JobId, revision: int, ad: ClassAd) -> None:
        before = self.jobs.get(job_id)
        if before is None or before.revision != revision:
            if before:
                self._give_back_place(before)
                if before.failed:
                    self._desk.memory.strikes.pop(job_id, None)
            self.jobs[job_id] = _Job(job_id, revision, ad)
            self._undecided[job_id] = None

    def drop(self, job_id: JobId, *, taken: bool = False) -> Plan | None:
        if (job := self.jobs.pop(job_id, None)) is None:
            return None
        self._undecided.pop(job_id, None)
        self._wait_for(job, set())
        self._give_back_place(job, started=taken)
        return job.plan

    def decide_all_again(self) -> None:
        self._undecided.update(dict.fromkeys(self.jobs))

    def work(self) -> None:
        """Those that have waited come first. A route's line is read only until one has to stay."""
        loads, budget = self._desk.loads, _DECISIONS_AT_ONCE
        if loads.eased:
            loads.eased = False
            for line in list(self.waiting.values()):
                while line:
                    if (budget := budget - 1) < 0:
                        loads.eased = True
                        return
                    self._decide(self.jobs[first := next(iter(line))])
                    if first in line:
                        break
        for _ in range(min(budget, len(self._undecided))):
            self._decide(self.jobs[self._undecided.popitem(last=False)[0]])

    def on_translated(self, call: RunHook, result: ClassAd | HookFailure | None) -> None:
        self._in_translation[owner := call.source.string("Owner")] -= 1
        self._desk.loads.eased |= bool(self.waiting.get(_HooksOf(owner)))
        job = self.jobs.get(call.job)
        if job is None or job.translating is not call:
            return
        job.translating, policy = None, self._desk.policy
        assert job.decision is not None
        if isinstance(result, HookFailure):
            self._fail(job, result.reason)
        elif job.decision.version != policy.table.version or policy.destination is None:
            self._give_back_place(job)
            self._undecided[job.id] = None
        else:
            self._route(job, result)

    def _decide(self, job: _Job) -> None:
        desk, table = self._desk, self._desk.policy.table
        if job.plan or job.translating:
            return
        if job.ad.integer("JobUniverse") == Universe.GRID:
            self._wait_for(job, set())
            if not self._must_pause(job):
                site = tuple(clip(job.ad.string("GridResource")).split())
                self._take(job, Plan(None, site, without_inherited_rules(job.ad, job.ad)))
            return
        if desk.policy.destination is None:
            self._wait_for(job, set())
            return
        loads = desk.loads.of_all(table, desk.now)
        job.decision = decision = table.decide(job.ad, loads, desk.now.wall, desk.memory.turn)
        route = decision.chosen
        if route is not None and self._has_hook_share(job, route):
            self._wait_for(job, {_HooksOf(job.ad.string("Owner"))})
            return
        lacking = [v for v in decision.verdicts if v.standing in _NO_ROOM and route is None]
        self._wait_for(job, {verdict.route for verdict in lacking})
        for verdict in lacking:
            if verdict.until is not None:
                self._set_alarm(verdict.route, verdict.until - desk.now.wall)
        if route is None:
            self._pass(job)
            if table.reads_clock:
                self._set_alarm(None, desk.policy.polling_s)
        elif self._must_pause(job):
            self._pass(job, desk.memory.strikes[job.id].reason)
        else:
            self._translate(job, route)

    def _has_hook_share(self, job: _Job, route: str) -> bool:
        """Jobs in translation hold places, and one owner's hanging hooks must not fill a route."""
        running = self._in_translation[job.ad.string("Owner")]
        table, hooks = self._desk.policy.table, self._desk.policy.hooks
        if running < _LEAST_HOOK_SHARE or not (found := table.route(route)):
            return False
        limits = (found.max_idle_jobs, found.max_jobs, table.max_jobs)
        is_half = any(limit is not None and running >= limit // 2 for limit in limits)
        return is_half and hooks.has(hooks.keyword(job.ad), Kind.TRANSLATE)

    def _translate(self, job: _Job, route: str) -> None:
        desk, hooks = self._desk, self._desk.policy.hooks
        job.place_on = route
        desk.memory.turn += 1
        desk.loads.add(route, jobs=1, idle=1)
        desk.loads.throttle(desk.policy.table, route, desk.now).started += 1
        if hooks.has(hooks.keyword(job.ad), Kind.TRANSLATE):
            text = found.as_text() if (found := desk.policy.table.route(route)) else ""
            job.translating = RunHook(Kind.TRANSLATE, job.id, job.ad, job.ad, text)
            desk.instruct(job.translating)
            self._in_translation[job.ad.string("Owner")] += 1
        else:
            self._route(job, None)

    def _route(self, job: _Job, translated: ClassAd | None) -> None:
        policy, route, decision = self._desk.policy, job.place_on, job.decision
        assert route is not None
        assert decision is not None
        assert policy.destination is not None
        try:
            routed = policy.table.copy_of(job.ad, route, self._desk.now.wall, translated)
        except InputError as error:
            self._fail(job, str(error))
            return
        if routed.in_place:
            # The schedd sees to it that a route which still matches does not edit for ever.
            self._give_back_place(job, started=bool(routed.changes))
            job.told = None
            edits = ClassAd({k: v for k, v in routed.changes.items() if v is not None})
            unset = tuple(name for name, value in routed.changes.items() if value is None)
            self._desk.move(EditInPlace(job.id, job.revision, decision, edits, unset))
        else:
            self._take(job, Plan(route, policy.destination, routed.ad))

    def _take(self, job: _Job, plan: Plan) -> None:
        job.plan = plan
        self._desk.move(Take(job.id, job.revision, plan.destination, job.decision))

    def _pass(self, job: _Job, trouble: str = "") -> None:
        """Counts and rates that have merely moved on are no news."""
        decision = job.decision
        assert decision is not None
        gist = (decision.version, [verdict.standing for verdict in decision.verdicts], trouble)
        if gist != job.told:
            job.told = gist
            self._desk.move(Pass(job.id, job.revision, decision, clip(trouble)))

    def _fail(self, job: _Job, reason: str) -> None:
        self._give_back_place(job)
        job.failed = True
        self._desk.memory.strike(job.id, reason, self._desk.now.mono)
        self._must_pause(job)
        self._pass(job, reason)

    def _must_pause(self, job: _Job) -> bool:
        """If so, the job is decided again when the pause is over."""
        strikes = self._desk.memory.strikes.get(job.id)
        if strikes is None or strikes.until <= self._desk.now.mono:
            return False
        self._desk.after(strikes.until - self._desk.now.mono, partial(self._resume, job.id))
        return True

    def _resume(self, job_id: JobId) -> None:
        if job_id in self.jobs:
            self._undecided[job_id] = None

    def _set_alarm(self, throttled: str | None, delay_s: float) -> None:
        """One for each route that is throttled, and one for routes that read the clock."""

        def ring() -> None:
            self._alarms.remove(throttled)
            if throttled is None:
                self.decide_all_again()
            else:
                self._desk.loads.eased = True

        if throttled not in self._alarms:
            self._alarms.add(throttled)
            self._desk.after(max(delay_s, 0.01), ring)

    def _wait_for(self, job: _Job, awaited: Set[str | _HooksOf]) -> None:
        for what in sorted(awaited):
            self.waiting[what][job.id] = None
        for what, line in self.waiting.items():
            if what not in awaited:
                line.pop(job.id, None)

    def _give_back_place(self, job: _Job, *, started: bool = False) -> None:
        desk = self._desk
        if job.place_on is not None and not started:
            throttle = desk.loads.throttle(desk.policy.table, job.place_on, desk.now)
            throttle.started = max(throttle.started - 1, 0)
        desk.loads.add(job.place_on, jobs=-1, idle=-1)
        job.place_on = None
