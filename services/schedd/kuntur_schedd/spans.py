"""Many jobs at the price of few: consecutive ones in one span, and one change shared by all."""

import itertools
from collections.abc import Iterable, Iterator

from kuntur_proto import events
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Failed, JobStatus
from kuntur_schedd import attributes
from kuntur_schedd.notices import notify, user_log
from kuntur_schedd.queue import Changes, Cluster, Job, Queue
from kuntur_schedd.records import Span

_RESTING = (JobStatus.IDLE, JobStatus.HELD)


def consecutive(jobs: Iterable[Job]) -> list[Span]:
    spans, cluster, first, end = [], None, 0, 0
    for job in jobs:
        if job.proc != end or job.cluster is not cluster:
            if cluster:
                spans.append(Span(cluster.id, first, end - first))
            cluster, first = job.cluster, job.proc
        end = job.proc + 1
    return [*spans, Span(cluster.id, first, end - first)] if cluster else []


def singly(jobs: Iterable[Job]) -> list[Span]:
    return [Span(job.cluster.id, job.proc) for job in jobs]


def alike(jobs: Iterable[Job]) -> Iterator[Span]:
    """Joins the jobs that a hold, a release or a removal cannot tell apart."""
    for cluster, siblings in itertools.groupby(jobs, lambda job: job.cluster):
        if _varies(cluster):
            yield from singly(siblings)
            continue
        looks = itertools.groupby(siblings, lambda job: (id(job.changes), job.status, not job.run))
        for (_, status, has_no_run), same in looks:
            yield from consecutive(same) if has_no_run and status in _RESTING else singly(same)


def _varies(cluster: Cluster) -> bool:
    names = map(str.lower, cluster.columns)
    return any(attributes.is_kept(name) or name in ("userlog", "leavejobinqueue") for name in names)


def jobs_in(queue: Queue, span: Span) -> list[Job]:
    cluster = queue.clusters.get(span.cluster)
    return list(filter(None, cluster.jobs[span.proc : span.proc + span.jobs])) if cluster else []


def change_all(jobs: Iterable[Job], changes: Changes) -> None:
    """Jobs that have shared their changes so far go on doing so."""
    made: dict[int, tuple[Changes | None, Changes | None]] = {}
    for job in jobs:
        before = job.changes
        if known := made.get(id(before)):
            job.changes = known[1]
        else:
            job.change(changes)
            made[id(before)] = before, job.changes  # Kept alive, so that its id stays its own.


def act_on_alike(queue: Queue, jobs: list[Job], action: Action, cause: Failed, at: float) -> None:
    """With one event for them all. Removed jobs are yet to leave the queue."""
    first, ad = jobs[0], jobs[0].ad()
    detail: events.JobDetail
    if action is Action.HOLD:
        first.change(attributes.on_held(ad, cause))
        status, detail = JobStatus.HELD, events.JobHeld(cause.reason, cause.code, cause.subcode)
    elif action is Action.RELEASE:
        first.change(attributes.on_released(ad, cause.reason))
        status, detail = JobStatus.IDLE, events.JobReleased(cause.reason)
    else:
        first.change({"RemoveReason": cause.reason})
        status, detail = JobStatus.REMOVED, events.JobRemoved(cause.reason)
    queue.set_status(first, status, at)
    for job in jobs[1:]:
        queue.count(job, -1)
        job.status, job.changes = status, first.changes
        queue.count(job, +1)
    logs = [span._replace(jobs=len(jobs)) for span in user_log(first, ad)]
    notify(queue, first, at, detail, logs, len(jobs))
