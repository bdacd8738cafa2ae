"""The life of a handover: its copy is placed, mirrored and fetched, and then it is closed."""

from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial

from msgspec.structs import replace

from kuntur.plugins import Sighting, State
from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_job_router.core import endings
from kuntur_job_router.core.desk import Desk
from kuntur_job_router.core.instructions import Fetched, HookFailure, Parcel, RunHook, Words
from kuntur_job_router.core.intake import Plan
from kuntur_job_router.core.memory import pause_s
from kuntur_job_router.core.outputs import output_names
from kuntur_proto.handover import Close, Mirror, WatchedJob
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobId, JobStatus, Outcome
from kuntur_proto.reasons import clip

_STATUS = {State.RUNNING: JobStatus.RUNNING, State.SUSPENDED: JobStatus.SUSPENDED}
_CLEANUP_TRIES = 3


class Phase(Enum):
    UNSENT = auto()
    """No copy exists, and only this core could make one."""
    IN_DOUBT = auto()
    """A copy may exist. The site has yet to say."""
    PLACED = auto()
    FETCHING = auto()
    FINALIZING = auto()
    ENDED = auto()
    """Nothing runs or ever will. What is left is the cleanup hook, and the schedd's commit."""


@dataclass(slots=True, eq=False)
class Attempt:
    run: int
    job: JobId
    route: str | None
    site: Words
    source: ClassAd
    ad: ClassAd
    spooled: bool
    phase: Phase
    seen: Sighting
    mirrored: Mirror | None = None
    recalled: str | None = None
    blame: Failed | None = None
    """Why this core is ending the copy, or what to say if it turns out not to exist."""
    site_trouble: str = ""
    fetched: Fetched = field(default_factory=Fetched)
    outcome: Outcome | None = None
    final: ClassAd | None = None
    """What the finalize hook wants set in the source."""
    hook: RunHook | None = None
    hook_failures: int = 0
    hook_trouble: str = ""
    updating: bool = False
    edit_trouble: str = ""
    output_names: ClassAd | None = None

    @property
    def parcel(self) -> Parcel:
        source = ClassAd(self.output_names, self.source) if self.output_names else self.source
        return Parcel(self.run, self.job, source, self.ad, self.spooled, self.seen.remote_id)

    @property
    def is_idle(self) -> bool:
        return self.seen.state in (State.IDLE, State.HELD)

    @property
    def started(self) -> bool:
        return bool(self.seen.starts) or self.seen.state in (*_STATUS, State.DONE)


@dataclass(slots=True)
class Chores:
    """What is to be asked of one site. Those that find it down are worked out afresh later."""

    submit: dict[int, Attempt] = field(default_factory=dict)
    cancel: dict[int, None] = field(default_factory=dict)
    edit: dict[int, ClassAd] = field(default_factory=dict)
    fetch: dict[int, Attempt] = field(default_factory=dict)
    forget: dict[int, None] = field(default_factory=dict)


class Attempts:
    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self.by_run: dict[int, Attempt] = {}
        self._by_job: dict[JobId, Attempt] = {}
        self.chores = defaultdict[Words, Chores](Chores)
        self.arrived: list[Attempt] = []
        """New ones, until their sites have been seen to."""

    def on_open(self, job: WatchedJob, source: ClassAd, plan: Plan | None) -> None:
        handover = job.handover
        assert handover is not None
        if (attempt := self.by_run.get(handover.run)) is None:
            self.on_closed(job.id)
            route, site = handover.route, handover.destination
            ours = plan if plan and (plan.route, plan.destination) == (route, site) else None
            running = source.integer("JobStatus") in _STATUS.values()
            attempt = self.by_run[handover.run] = self._by_job[job.id] = Attempt(
                *(handover.run, job.id, route, site, source, ours.ad if ours else source),
                job.spooled,
                Phase.UNSENT if ours else Phase.IN_DOUBT,
                Sighting(
                    handover.run, State.RUNNING if running else State.IDLE, handover.remote_id
                ),
            )
            self._desk.loads.add(route, jobs=1, idle=attempt.is_idle)
            self.arrived.append(attempt)
            if ours:
                self.chores[site].submit[attempt.run] = attempt
        attempt.source = source
        if handover.recalled is not None and attempt.recalled is None:
            attempt.recalled = handover.recalled
            if attempt.phase in (Phase.UNSENT, Phase.FINALIZING) and not attempt.hook:
                self.end(attempt, Evicted(handover.recalled))
            elif attempt.phase is Phase.PLACED:
                self.chores[attempt.site].cancel[attempt.run] = None

    def on_closed(self, job: JobId) -> None:
        """The schedd has no handover for the job. Unless this core closed it, the copy strays."""
        if (attempt := self._by_job.pop(job, None)) is None:
            return
        del self.by_run[attempt.run]
        chores = self.chores[attempt.site]
        if attempt.phase is not Phase.ENDED:
            self._desk.loads.add(attempt.route, jobs=-1, idle=-attempt.is_idle)
        if attempt.phase is Phase.PLACED:
            chores.cancel[attempt.run] = None
        elif attempt.phase not in (Phase.UNSENT, Phase.IN_DOUBT):
            chores.forget[attempt.run] = None
        attempt.phase, attempt.hook = Phase.ENDED, None

    def on_configured(self) -> None:
        """What has not left yet need not wait for a destination that no route has any more."""
        destination = self._desk.policy.destination
        for attempt in self.by_run.values():
            if attempt.phase is Phase.UNSENT and attempt.route and attempt.site != destination:
                self.end(attempt, Evicted("the routes now lead elsewhere"))

    def on_sighting(self, attempt: Attempt, seen: Sighting) -> None:
        if attempt.phase not in (Phase.IN_DOUBT, Phase.PLACED):
            return
        before, was_idle, was_in_doubt = (
            attempt.seen,
            attempt.is_idle,
            attempt.phase is Phase.IN_DOUBT,
        )
        attempt.seen = endings.merged(before, seen, attempt.started)
        attempt.phase, attempt.site_trouble = Phase.PLACED, ""
        self._desk.loads.add(attempt.route, idle=attempt.is_idle - was_idle)
        chores = self.chores[attempt.site]
        if seen.state is State.DONE:
            attempt.phase = Phase.FETCHING
            chores.fetch[attempt.run] = attempt
            attempt.output_names = output_names(attempt.source, seen.ad) if seen.ad else None
            if attempt.output_names or not before.remote_id:
                self.mirror(attempt)
        elif seen.state is State.GONE:
            self._on_gone(attempt)
        elif seen.state is State.UNKNOWN:
            chores.cancel[attempt.run] = None
            self.end(attempt, endings.failure_of(seen), failed=True)
        else:
            newly_held = seen.state is State.HELD and (
                was_in_doubt or before.state is not seen.state
            )
            if newly_held:
                attempt.blame = endings.failure_of(seen)
            elif was_in_doubt:
                attempt.blame = None
            if newly_held or (was_in_doubt and attempt.recalled is not None):
                chores.cancel[attempt.run] = None
            self.mirror(attempt)
            if not attempt.updating and self._has_hook(attempt, Kind.UPDATE):
                attempt.updating = True
                self._desk.after(self._desk.policy.polling_s, partial(self._update, attempt))

    def on_fetched(self, run: int, result: Fetched) -> None:
        attempt = self.by_run.get(run)
        if attempt is None or attempt.phase is not Phase.FETCHING:
            return
        attempt.fetched = result
        if result.failure:
            self.end(attempt, result.failure)
            return
        attempt.phase, attempt.hook_failures = Phase.FINALIZING, 0
        self._finalize(attempt)

    def on_edited(self, run: int, refusal: str) -> None:
        if attempt := self.by_run.get(run):
            attempt.edit_trouble = refusal and f"its update hook's changes were refused: {refusal}"
            self.mirror(attempt)

    def on_hook(self, call: RunHook, result: ClassAd | HookFailure | None) -> None:
        attempt = self._by_job.get(call.job)
        if attempt is None or attempt.hook is not call:
            return
        failed = isinstance(result, HookFailure)
        attempt.hook = None
        attempt.hook_failures = attempt.hook_failures + 1 if failed else 0
        attempt.hook_trouble = result.reason if isinstance(result, HookFailure) else ""
        changes = result if isinstance(result, ClassAd) else None
        pause = pause_s(attempt.hook_failures)
        if call.hook is Kind.UPDATE:
            if changes:
                self.chores[attempt.site].edit[attempt.run] = changes
            else:
                attempt.edit_trouble = ""
            self._desk.after(self._desk.policy.polling_s + pause, partial(self._update, attempt))
            self.mirror(attempt)
        elif call.hook is Kind.CLEANUP:
            if 0 < attempt.hook_failures < _CLEANUP_TRIES:
                self._desk.after(pause, partial(self._clean_up, attempt))
            else:
                self._close(attempt)
        elif not failed:
            attempt.final = changes
            self._complete(attempt)
        elif attempt.recalled is not None:
            self.end(attempt, Evicted(attempt.recalled))
        else:
            self._desk.after(pause, partial(self._finalize, attempt))
            self.mirror(attempt)

    def mirror(self, attempt: Attempt) -> None:
        seen = attempt.seen
        mirror = Mirror(
            attempt.run,
            seen.remote_id,
            JobStatus.IDLE if attempt.is_idle else _STATUS.get(seen.state, JobStatus.RUNNING),
            seen.starts,
            seen.host,
            seen.usage,
            self._copied(attempt),
            clip(attempt.site_trouble or attempt.hook_trouble or attempt.edit_trouble),
            attempt.output_names,
        )
        if mirror != attempt.mirrored and attempt.phase is not Phase.ENDED:
            attempt.mirrored = mirror
            self._desk.move(mirror)

    def end(self, attempt: Attempt, outcome: Outcome, *, failed: bool = False) -> None:
        """`failed` counts against the route."""
        desk = self._desk
        desk.loads.add(attempt.route, jobs=-1, idle=-attempt.is_idle)
        if attempt.route is not None:
            throttle = desk.loads.throttle(desk.policy.table, attempt.route, desk.now)
            throttle.failed += failed
            throttle.succeeded += isinstance(outcome, Exited) and not failed
        attempt.phase, attempt.outcome = Phase.ENDED, outcome
        attempt.hook, attempt.hook_failures = None, 0
        self._clean_up(attempt)

    def _on_gone(self, attempt: Attempt) -> None:
        if attempt.recalled is not None:
            self.end(attempt, Evicted(attempt.recalled))
            return
        outcome, failed = endings.judge_gone(
            self._desk, attempt.job, attempt.route, attempt.seen, attempt.blame
        )
        self.end(attempt, outcome, failed=failed)

    def _update(self, attempt: Attempt) -> None:
        attempt.updating = attempt.phase is Phase.PLACED and self._run_hook(attempt, Kind.UPDATE)

    def _finalize(self, attempt: Attempt) -> None:
        if attempt.phase is Phase.FINALIZING and not self._run_hook(attempt, Kind.FINALIZE):
            self._complete(attempt)

    def _complete(self, attempt: Attempt) -> None:
        outcome = attempt.seen.outcome or Failed(
            "the copy has ended, but its site does not say how", HoldCode.UNSPECIFIED
        )
        route = self._desk.policy.table.route(attempt.route or "")
        copy = attempt.seen.ad or attempt.source
        self._desk.memory.strikes.pop(attempt.job, None)
        self.end(
            attempt,
            outcome,
            failed=route is not None and route.has_failed(copy, self._desk.now.wall),
        )

    def _clean_up(self, attempt: Attempt) -> None:
        if attempt.run in self.by_run and not self._run_hook(attempt, Kind.CLEANUP):
            self._close(attempt)

    def _close(self, attempt: Attempt) -> None:
        assert attempt.outcome is not None
        usage, fetched = attempt.seen.usage, attempt.fetched
        attributes = self._copied(attempt) or ClassAd()
        attributes.update(attempt.final or {})
        usage = replace(usage, output_bytes=fetched.output_bytes or usage.output_bytes)
        outputs = fetched.outputs if isinstance(attempt.outcome, Exited) or fetched.failure else ()
        self._desk.move(
            Close(attempt.run, attempt.outcome, attempt.started, usage, outputs, attributes or None)
        )

    def _copied(self, attempt: Attempt) -> ClassAd | None:
        if attempt.route is None or attempt.seen.ad is None:
            return None
        hooks = self._desk.policy.hooks
        names = hooks.attrs_to_copy(hooks.keyword(attempt.source))
        return (attempt.seen.ad.project(names) or None) if names else None

    def _has_hook(self, attempt: Attempt, hook: Kind) -> bool:
        hooks = self._desk.policy.hooks
        return attempt.route is not None and hooks.has(hooks.keyword(attempt.source), hook)

    def _run_hook(self, attempt: Attempt, hook: Kind) -> bool:
        if not self._has_hook(attempt, hook):
            return False
        copy = attempt.seen.ad or attempt.ad
        attempt.hook = RunHook(hook, attempt.job, attempt.source, copy)
        self._desk.instruct(attempt.hook)
        return True
