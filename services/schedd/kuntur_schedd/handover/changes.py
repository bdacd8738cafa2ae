"""How routing's records change the queue. A part of `transitions`."""

from msgspec.structs import replace

from kuntur_classad import Stored
from kuntur_jobspec.attributes.rules import has_rules
from kuntur_proto import events
from kuntur_proto.itinerary import Itinerary, Leg
from kuntur_proto.jobs import Exited, JobStatus, Outcome, signal_name
from kuntur_proto.reasons import clip
from kuntur_schedd import attributes, spans
from kuntur_schedd.notices import notify, notify_all, user_log
from kuntur_schedd.queue import Job, Queue, Run
from kuntur_schedd.records import CopySeen, Handed, JobsJudged, RunAssigned, Span

_KEPT_LEGS = 20
_MOST_VISITED, _MOST_VISITED_CHARS = 32, 1000
_NONE = Itinerary()


def judge(queue: Queue, record: JobsJudged) -> list[Job]:
    """Returns the jobs that were edited."""
    jobs = [job for id in record.jobs if (job := queue.job(id))]
    edits: dict[str, Stored | None] = {**(record.attributes or {}), **dict.fromkeys(record.unset)}
    leg = Leg(record.at, record.decision, record.trouble, tuple(edits))
    before, after = _NONE, Itinerary((leg,))
    for job in jobs:
        if (job.itinerary or _NONE) is not before:
            before = job.itinerary or _NONE
            after = _extended(before, leg)
        job.itinerary = after
        if edits:
            _set(job, edits)
    notify_all(queue, jobs, record.at, events.RouteDecided.of(leg))
    return jobs if edits else []


def open_attempts(queue: Queue, record: RunAssigned, handed: Handed) -> list[Job]:
    jobs, at = spans.jobs_in(queue, Span(*record.job, record.count)), record.at
    assert len(jobs) == record.count
    first = jobs[0]
    before = first.itinerary or _NONE
    attempt = 1 + max((leg.attempt for leg in before.legs), default=0)
    leg = Leg(at, handed.decision, attempt=attempt, destination=" ".join(handed.destination))
    after = _extended(before, leg)
    first.change(dict(record.substitutions or {}))
    managed = {"Managed": "External", "ManagedManager": handed.manager}
    first.change({**managed, **dict.fromkeys(_copy_attributes(handed))})
    for number, job in enumerate(jobs, record.run):
        assert job.runnable
        job.run = queue.runs[number] = Run(replace(record, run=number, job=job.id, count=1), job)
        job.changes, job.itinerary, queue.last_run = first.changes, after, number
    if handed.decision:
        notify(queue, first, at, events.RouteDecided.of(leg), [], len(jobs))
    elif len(leg.destination) <= _MOST_VISITED_CHARS:
        others = (words for words in queue.visited if words != handed.destination)
        queue.visited = (handed.destination, *others)[:_MOST_VISITED]
    return jobs


def mirror(queue: Queue, run: Run, seen: CopySeen) -> Job:
    job, at, handed = run.job, seen.at, run.assigned.handed
    assert handed is not None
    before, run.seen = run.seen or CopySeen(at, run.number), replace(seen, attributes=None)
    if seen.attributes:
        _set(job, dict(seen.attributes.items()))
    if seen.substitutions:
        job.change(dict(seen.substitutions.items()))
    if seen.ignored != before.ignored:
        _amend(job, ignored=seen.ignored)
    route = handed.route
    if (seen.remote_id, seen.trouble) != (before.remote_id, before.trouble):
        leg = _amend(job, copy=seen.remote_id, trouble=seen.trouble)
        if seen.remote_id != before.remote_id:
            placed = events.RoutePlaced(leg.attempt, route, leg.destination, leg.copy)
            notify(queue, job, at, placed, [] if route else user_log(job, job.ad()))
        if seen.trouble and seen.trouble != before.trouble:
            notify(queue, job, at, events.RouteStalled(leg.attempt, seen.trouble), [])
    if route and seen.remote_id:
        job.change({"RoutedToJobId": seen.remote_id})
    elif seen.remote_id:
        grid_id = " ".join((*handed.destination, seen.remote_id))
        job.change({"GridJobId": grid_id, "GridJobStatus": seen.status.name})

    starts = seen.starts - before.starts
    if run.started and (starts or seen.status is JobStatus.IDLE):
        _interrupt(queue, run, seen)
    if starts:
        _start(queue, run, seen, starts)
        if seen.status is JobStatus.IDLE:
            _interrupt(queue, run, seen)
    return job


def close_attempt(queue: Queue, run: Run, outcome: Outcome, at: float) -> None:
    job, handed = run.job, run.assigned.handed
    assert handed is not None
    if not isinstance(outcome, Exited):
        ending = outcome.reason
    elif outcome.signal is None:
        ending = f"it exited with code {outcome.code}"
    else:
        ending = f"it was killed by {signal_name(outcome.signal)}"
    leg = _amend(job, trouble="", ended_at=at, ending=ending)
    job.change({"Managed": "Schedd", "ManagedManager": ""})
    if not isinstance(outcome, Exited):
        job.change(dict.fromkeys(_copy_attributes(handed)))
    elif not handed.route:
        job.change({"GridJobStatus": JobStatus.COMPLETED.name})
    notify(queue, job, at, events.RouteEnded(leg.attempt, handed.route, leg.copy, ending), [])


def _start(queue: Queue, run: Run, seen: CopySeen, starts: int) -> None:
    """Of starts that came and went unseen, only the count is kept."""
    job, at = run.job, seen.at
    ad = job.ad()
    run.started = True
    job.change(attributes.on_copy_started(ad, run.host, starts, at))
    if job.status is JobStatus.IDLE and run.stop_reason is None:
        queue.set_status(job, JobStatus.RUNNING, at)
    started = events.JobStarted(run.host, run.assigned.slot.resources)
    notify(queue, job, at, started, user_log(job, ad))


def _interrupt(queue: Queue, run: Run, seen: CopySeen) -> None:
    """The copy has lost its slot, and waits for another."""
    job, at, given = run.job, seen.at, run.assigned.slot.resources
    ad, reason = job.ad(), clip(f"its copy was evicted at {run.assigned.slot.name}")
    run.started = False
    job.change(attributes.on_evicted(reason, at))
    job.change({"RemoteHost": None, "LastRemoteHost": ad.get("RemoteHost")})
    if job.status is JobStatus.RUNNING:
        queue.set_status(job, JobStatus.IDLE, at)
    notify(queue, job, at, events.JobEvicted(reason, seen.usage, given, given), user_log(job, ad))


def _copy_attributes(handed: Handed) -> tuple[str, ...]:
    return ("RoutedToJobId",) if handed.route else ("GridJobId", "GridJobStatus")


def _set(job: Job, changes: dict[str, Stored | None]) -> None:
    job.cluster.has_rules |= has_rules((n, v) for n, v in changes.items() if v is not None)
    job.cluster.may_be_grid |= "jobuniverse" in map(str.lower, changes)
    job.change(changes)


def _extended(itinerary: Itinerary, leg: Leg) -> Itinerary:
    """Makes room by dropping the oldest mere decision, else the oldest attempt but the first."""
    legs = list(itinerary.legs)
    if len(legs) < _KEPT_LEGS:
        return Itinerary((*legs, leg), itinerary.cut)
    del legs[next((index for index, kept in enumerate(legs) if not kept.attempt), 1)]
    return Itinerary((*legs, leg), itinerary.cut + 1)


def _amend(job: Job, **fields: object) -> Leg:
    assert job.itinerary is not None
    *earlier, leg = job.itinerary.legs
    leg = replace(leg, **fields)
    job.itinerary = Itinerary((*earlier, leg), job.itinerary.cut)
    return leg
