"""The router's requests: attaching, watching and steering."""

import secrets
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain

from msgspec.structs import replace

from kuntur_bus.clock import Now
from kuntur_bus.errors import RefusedError
from kuntur_bus.pages import ad_bytes
from kuntur_classad import ClassAd, InputError, parse_expr
from kuntur_proto.claims import Ended
from kuntur_proto.decisions import Decision
from kuntur_proto.handover import (
    Attach,
    Attached,
    Changes,
    Close,
    Detached,
    EditInPlace,
    Fence,
    Handover,
    HandoverRequest,
    Mirror,
    Move,
    Pass,
    Steer,
    Steered,
    Take,
    Watch,
    WatchedJob,
)
from kuntur_proto.itinerary import Itinerary, Whereabouts
from kuntur_proto.jobs import Evicted, JobId, JobStatus
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import POOL
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.handover import moves
from kuntur_schedd.handover.gate import Case
from kuntur_schedd.queue import Job, Run, expanded_ad, split_changes
from kuntur_schedd.records import JobsJudged, RouterChanged, RunTurned
from kuntur_schedd.step import Journal
from kuntur_schedd.watches import Watcher

_LONGEST_TICK_S = 1.0
"""A schedd that was itself held up does not count that as the router's silence."""


class Desk:
    def __init__(self, journal: Journal, dispatch: Dispatch, epoch: int, now: Now) -> None:
        self._journal = journal
        self._queue = journal.queue
        self._dispatch = dispatch
        self._gate = dispatch.gate
        self._fence = Fence(epoch, 0)
        self._silent_s = 0.0
        self._ticked_at = now.mono

    def on_request(self, sender: str, request: HandoverRequest, reply_to: str, now: Now) -> None:
        answer: Message
        if sender != POOL:
            answer = Refusal("only the pool's own job router may take over jobs of this queue")
        elif isinstance(request, Attach):
            answer = self._attach(request, now)
        elif request.fence != self._fence or not (watcher := self._gate.watcher):
            answer = Detached()
        elif isinstance(request, Watch):
            self._silent_s = 0.0
            wait_s = min(request.wait_s, self._dispatch.settings.router_timeout_s / 3)
            watcher.ask(request.seen, reply_to, now.mono + wait_s)
            return
        else:
            self._silent_s = 0.0
            self._steer(request, now)
            answer = Steered()
        self._journal.step.replies.append((reply_to, answer))

    def excuse_silence(self) -> None:
        """The schedd is itself cut off from the bus."""
        self._silent_s = 0.0

    def on_tick(self, now: Now) -> None:
        self._silent_s += min(now.mono - self._ticked_at, _LONGEST_TICK_S)
        self._ticked_at = now.mono
        if self._silent_s >= self._dispatch.settings.router_timeout_s:
            self._gate.watcher = None
            router = self._queue.router
            if router.wants != router.reserves:
                self._change_router(Attach(router.name, router.reserves, router.reserves), now)

    def flush(self, now: Now) -> None:
        if not (watcher := self._gate.watcher):
            return
        clusters: dict[int, ClassAd] = {}
        jobs: list[WatchedJob] = []
        gone: list[JobId] = []

        def add(id: JobId) -> int:
            if not (job := self._queue.job(id)) or not (case := self._gate.cases.get(job)):
                gone.append(id)
                return 0
            jobs.append(self._watched(job, case))
            size = ad_bytes(jobs[-1].own)
            if id.cluster not in clusters:
                clusters[id.cluster] = job.cluster.shared
                size += ad_bytes(job.cluster.shared)
            return size

        if page := watcher.take(now.mono, add):
            changes = Changes(page.number, clusters, tuple(jobs), tuple(gone), page.caught_up)
            self._journal.step.replies.append((page.reply_to, changes))

    def abandon(self, ids: list[JobId], now: Now) -> None:
        """Of removed jobs whose copies cannot be reached."""
        for id in ids:
            job = self._queue.job(id)
            run = job.run if job and job.status is JobStatus.REMOVED else None
            if run and self._open(run.number):
                outcome = Evicted("'kuntur rm --force' gave up its copy, which may still exist")
                result = Ended(run.claim, run.number, outcome, run.started, run.usage)
                self._dispatch.conclude(run, result, now)

    def whereabouts(self, job: Job) -> Whereabouts:
        waits_for, lives = self._gate.waits_for(job), self._gate.watcher is not None
        recalled = job.run.stop_reason if job.run and waits_for else None
        return Whereabouts(job.itinerary or Itinerary(), lives, waits_for, recalled)

    def _attach(self, request: Attach, now: Now) -> Message:
        try:
            parse_expr(request.wants)
            parse_expr(request.reserves)
        except InputError as error:
            return Refusal(clip(f"what the router wants does not parse: {error}"))
        self._silent_s, self._gate.watcher = 0.0, None
        self._change_router(request, now)
        jobs = sorted(self._gate.cases, key=lambda job: (job.run is None, job.id))
        self._gate.watcher = Watcher(job.id for job in jobs)
        self._fence = Fence(self._fence.epoch, self._fence.number + 1)
        queue, view = self._queue, self._dispatch.settings.view
        return Attached(self._fence, queue.router.queue_id, view, queue.visited)

    def _change_router(self, router: Attach, now: Now) -> None:
        """Always writes, so that a schedd that has been replaced cannot attach a router."""
        before = self._queue.router
        queue_id = before.queue_id or secrets.token_hex(8)
        self._journal.record(
            RouterChanged(now.wall, queue_id, router.name, router.wants, router.reserves)
        )
        if router.wants != before.wants:
            self._dispatch.on_wants_changed(now)

    def _watched(self, job: Job, case: Case) -> WatchedJob:
        (own, dropped), handover = split_changes(job.own()), None
        substitutions = case.site.substitutions if case.site else None
        if (run := job.run) and (handed := run.assigned.handed):
            substitutions, remote_id = (
                run.assigned.substitutions,
                run.seen.remote_id if run.seen else "",
            )
            handover = Handover(
                run.number, handed.destination, handed.route, remote_id, run.stop_reason
            )
        return WatchedJob(
            job.id,
            case.revision,
            expanded_ad(own, substitutions) if substitutions else own,
            tuple(name for name in dropped if name in job.cluster.shared),
            job.cluster.id in self._queue.spool.sandboxes,
            handover,
        )

    def _steer(self, request: Steer, now: Now) -> None:
        self._pass([move for move in request.moves if isinstance(move, Pass)], now)
        pending = deque(request.moves)
        while pending:
            match move := pending.popleft():
                case Take() if job := self._idle(move.job, move.revision):
                    self._take(job, move, pending, now)
                case EditInPlace() if job := self._idle(move.job, move.revision):
                    self._edit(job, move, now)
                case Mirror() if run := self._open(move.run):
                    self._mirror(run, move, now)
                case Close() if run := self._open(move.run):
                    self._close(run, move, now)

    def _idle(self, id: JobId, revision: int) -> Job | None:
        job = self._queue.job(id)
        case = self._gate.cases.get(job) if job and not job.run else None
        return job if case and case.revision == revision else None

    def _open(self, number: int) -> Run | None:
        run = self._queue.runs.get(number)
        return run if run and run.assigned.handed and not run.staged else None

    def _pass(self, passes: list[Pass], now: Now) -> None:
        """Jobs that have fared alike share a record."""
        alike: dict[tuple[Decision, str], list[Pass]] = defaultdict(list)
        turned = []
        for move in {move.job: move for move in passes}.values():
            if job := self._idle(move.job, move.revision):
                case = self._gate.cases[job]
                waits = move.decision.waits or bool(move.trouble) or job.is_grid
                if waits != case.waits:
                    turned.append(job)
                case.judged, case.waits = True, waits
                if moves.is_news(job, move.decision, move.trouble):
                    alike[moves.essence(move.decision), move.trouble].append(move)
        for group in alike.values():
            ids = sorted(move.job for move in group)
            self._journal.record(JobsJudged(now.wall, ids, group[0].decision, group[0].trouble))
        self._dispatch.reshape(turned)

    def _take(self, job: Job, take: Take, pending: deque[Move], now: Now) -> None:
        """The siblings that follow it in `pending`, and fare alike, share its record."""
        site = self._gate.cases[job].site
        record = moves.assignment(self._queue, job, take, site, now.wall)
        siblings = self._taken_with(take, pending)
        if not site and (second := next(siblings, None)):
            for _ in range(others := moves.count_alike(job, chain([second], siblings))):
                pending.popleft()
            record = replace(record, count=1 + others)
        self._dispatch.carry_out(record, now)

    def _taken_with(self, take: Take, pending: Iterable[Move]) -> Iterator[Job]:
        for proc, move in enumerate(pending, take.job.proc + 1):
            if not (
                isinstance(move, Take)
                and move.job == (take.job.cluster, proc)
                and (move.destination, move.decision) == (take.destination, take.decision)
                and (job := self._idle(move.job, move.revision))
                and not self._gate.cases[job].site
            ):
                return
            yield job

    def _edit(self, job: Job, move: EditInPlace, now: Now) -> None:
        """A route that still matches the job that it has edited does not edit it for ever."""
        route, edited_by = move.decision.chosen or "", self._gate.cases[job].edited_by
        limit, record, trouble = self._dispatch.settings.admission.ad_bytes, None, ""
        try:
            if route not in edited_by:
                record = moves.edit(job, move, limit, now.wall)
        except RefusedError as refused:
            trouble = clip(refused.refusal.reason)
        if record is None:
            self._pass([Pass(move.job, move.revision, move.decision, trouble)], now)
            return
        self._dispatch.carry_out(record, now)
        if case := self._gate.cases.get(job):
            case.edited_by = (*edited_by, route)

    def _mirror(self, run: Run, move: Mirror, now: Now) -> None:
        if seen := moves.sighting(run, move, now.wall):
            suspended = seen.status is JobStatus.SUSPENDED
            if not suspended:
                self._turn(run, suspended, now)
            jobs = self._journal.record(seen)
            self._turn(run, suspended, now)
            self._dispatch.on_jobs_changed(jobs, now, mirrored=run.job)
        run.usage = move.usage
        self._dispatch.stir([run.job])

    def _turn(self, run: Run, suspended: bool, now: Now) -> None:
        if run.turns % 2 != suspended:
            self._journal.record(RunTurned(now.wall, run.number, run.turns + 1))

    def _close(self, run: Run, move: Close, now: Now) -> None:
        if seen := moves.last_sighting(run, move, now.wall):
            self._dispatch.carry_out(seen, now)
        result = Ended(run.claim, run.number, move.outcome, run.started, move.usage, move.outputs)
        self._dispatch.conclude(run, result, now)
