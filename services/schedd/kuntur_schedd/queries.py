"""What the queue looks like to a user."""

import itertools
import re
from collections import Counter
from collections.abc import Set

from kuntur_bus.pages import bad_cursor
from kuntur_classad import ClassAd
from kuntur_proto.commands import CountJobs, Queued, Selection
from kuntur_proto.itinerary import WaitsFor
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_schedd import attributes, throttle
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.queue import Changes, Job, Queue, overlay
from kuntur_schedd.selection import FIRST, named_jobs

_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})")
_WAITS_FOR = {
    WaitsFor.VERDICT: "it waits for the job router's verdict",
    WaitsFor.ROUTE: "it waits for a route",
    WaitsFor.ROUTER: "it waits for the job router",
    WaitsFor.COPY: "it has been sent elsewhere",
}


def resuming_at(cursor: str | None) -> JobId:
    if cursor is None:
        return FIRST
    if not (last := _CURSOR.fullmatch(cursor)):
        raise bad_cursor(cursor)
    return JobId(int(last[1]), int(last[2]) + 1)


def count_by_owner(queue: Queue) -> dict[str, Queued]:
    return {
        owner: Queued(jobs[JobStatus.IDLE], jobs[JobStatus.RUNNING], jobs[JobStatus.HELD], total)
        for owner, jobs in queue.statuses.items()
        if (total := jobs.total())
    }


def count_statuses(queue: Queue) -> dict[str, dict[str, int]]:
    return {
        owner: {JobStatus(status).name: count for status, count in jobs.items()}
        for owner, jobs in queue.statuses.items()
        if jobs.total()
    }


def count_jobs(
    queue: Queue, request: CountJobs, releasing: Set[Job]
) -> tuple[Counter[str], ClassAd | None]:
    """By the fields of `Tally`, with the ad of a job that is held, removed or failed, if any is.

    A removed job that is still being stopped counts as running, and a held one that a rule is
    about to release as idle.
    """
    clusters = {queue.clusters[id] for id in request.clusters if id in queue.clusters}
    singles = [id for id in request.jobs if id.cluster not in request.clusters]
    jobs = list(named_jobs(queue, Selection(jobs=tuple(singles)))) if singles else []
    statuses = sum((cluster.statuses for cluster in clusters), Counter(j.status for j in jobs))
    failed = sum(len(cluster.failed) for cluster in clusters)
    failed += sum(job.proc in job.cluster.failed for job in jobs)
    resting = [job for job in releasing if job.cluster in clusters]
    resting += [job for job in jobs if job in releasing]
    soon_idle = sum(job.status is JobStatus.HELD for job in resting)
    stopping = 0
    if statuses[JobStatus.REMOVED]:
        with_runs = [run.job for run in queue.runs.values() if run.job.cluster in clusters]
        with_runs += [job for job in jobs if job.run]
        stopping = sum(job.status is JobStatus.REMOVED for job in with_runs)
    counts = Counter(
        idle=statuses[JobStatus.IDLE] + soon_idle,
        running=statuses[JobStatus.RUNNING] + stopping,
        removed=statuses[JobStatus.REMOVED] - stopping,
        held=statuses[JobStatus.HELD] - soon_idle,
        succeeded=statuses[JobStatus.COMPLETED] - failed,
        failed=failed,
    )
    if counts["held"] or failed or counts["removed"]:
        for job in itertools.chain(jobs, *(c.live() for c in sorted(clusters, key=lambda c: c.id))):
            is_held = job.status is JobStatus.HELD and job not in releasing
            is_removed = job.status is JobStatus.REMOVED and not job.run
            if is_held or is_removed or job.proc in job.cluster.failed:
                return counts, job.ad()
    return counts, None


def live_ad(job: Job, dispatch: Dispatch) -> ClassAd:
    notes = unlogged(job, dispatch)
    return overlay(job.ad(), notes) if notes else job.ad()


def unlogged(job: Job, dispatch: Dispatch) -> Changes:
    """What the schedd knows of a job but does not log."""
    if job.run and job.run.started:
        running = {"CurrentHosts": 1, "ShadowBday": job.ad().get("JobCurrentStartDate")}
        return attributes.on_sample(job.run.usage) | running
    if not job.in_play:
        limit = throttle.obstacle(next(job.cluster.live(job.cluster.frontier)))
        return {"LastRejMatchReason": f"it waits its turn: {limit}"}
    if shape := dispatch.shapes.of(job):
        reason = shape.reason or "it waits for the negotiator"
        waiting: attributes.Changes = {"AutoClusterId": shape.id, "LastRejMatchReason": reason}
        if shape.reason:
            waiting["LastRejMatchTime"] = shape.reason_at
        return waiting
    if job.status is JobStatus.IDLE and (awaited := dispatch.gate.waits_for(job)):
        return {"LastRejMatchReason": _WAITS_FOR[awaited]}
    if job.run and job.status is JobStatus.IDLE:
        return {"LastRejMatchReason": "its last run is still being stopped"}
    return {}
