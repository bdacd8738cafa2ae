"""How a transition tells of itself: to the event stream, and to the job's user log."""

import itertools
import os

from kuntur_classad import ClassAd, Expr, parse_stored
from kuntur_proto.claims import Ended
from kuntur_proto.events import JobDetail
from kuntur_proto.jobs import Exited
from kuntur_proto.users import assigned_uid
from kuntur_schedd.outbox import EVENTS, NO_ASIDES, Asides, LogSpan, Notice, logs_of
from kuntur_schedd.queue import Job, Queue, Run

LOGGED = ("UserLog", "SubmitEventNotes", "SubmitEventUserNotes")
"""The path of a job's log, and what its submit event says."""


def notify(
    queue: Queue,
    job: Job,
    at: float,
    detail: JobDetail,
    logs: list[LogSpan],
    count: int = 1,
    asides: Asides = NO_ASIDES,
) -> None:
    owner, outbox = job.cluster.owner, queue.outbox
    uid = assigned_uid(job.cluster.shared) if logs else None
    notice = Notice(
        outbox.next_number(), at, owner, job.id, detail, count, tuple(logs), uid, asides
    )
    outbox.add(EVENTS, notice)
    if logs and (sandbox := queue.spool.sandboxes.get(job.cluster.id)):
        sandbox.notices.append(notice)
    elif logs:
        outbox.add(logs_of(owner), notice)


def notify_all(queue: Queue, jobs: list[Job], at: float, detail: JobDetail) -> None:
    """One event for each run of consecutive jobs."""
    for _, span in itertools.groupby(enumerate(jobs), lambda j: (j[1].cluster, j[1].proc - j[0])):
        consecutive = [job for _, job in span]
        notify(queue, consecutive[0], at, detail, [], len(consecutive))


def user_log(job: Job, ad: ClassAd) -> list[LogSpan]:
    path = log_path(ad.get("UserLog"))
    return [LogSpan(path, job.proc, 1)] if path else []


def notify_end(
    queue: Queue, run: Run, ad: ClassAd, at: float, detail: JobDetail, result: Ended
) -> None:
    logs = user_log(run.job, ad) if run.started or isinstance(result.outcome, Exited) else []
    asides = _asides(run, ad, at, result) if logs else NO_ASIDES
    notify(queue, run.job, at, detail, logs, asides=asides)


def _asides(run: Run, ad: ClassAd, at: float, result: Ended) -> Asides:
    assigned, usage = run.assigned, result.usage
    exited = result.outcome if isinstance(result.outcome, Exited) else None
    if assigned.handed:
        return Asides(exited=exited)
    transfer_at = None
    if exited and usage.output_bytes:
        transfer_at = min(ad.integer("JobCurrentStartExecutingDate") + usage.wall_s, at)
    busy_s = int(max(at - assigned.at, usage.wall_s))
    return Asides(transfer_at, busy_s, assigned.slot.devices, exited)


def log_path(stored: object) -> bytes:
    """Only a literal counts, but one that is not UTF-8 is stored as an expression."""
    path = parse_stored(stored.text) if isinstance(stored, Expr) else stored
    return os.fsencode(path) if isinstance(path, str) else b""
