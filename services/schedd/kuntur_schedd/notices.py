"""How a transition tells of itself: to the event stream, and to the job's user log."""

import itertools
import os

from kuntur_classad import ClassAd, Expr, parse_stored
from kuntur_proto.events import JobDetail
from kuntur_proto.users import assigned_uid
from kuntur_schedd.outbox import EVENTS, LogSpan, Notice, logs_of
from kuntur_schedd.queue import Job, Queue


def notify(
    queue: Queue, job: Job, at: float, detail: JobDetail, logs: list[LogSpan], count: int = 1
) -> None:
    owner, outbox = job.cluster.owner, queue.outbox
    uid = assigned_uid(job.cluster.shared) if logs else None
    notice = Notice(outbox.next_number(), at, owner, job.id, detail, count, tuple(logs), uid)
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


def log_path(stored: object) -> bytes:
    """Only a literal counts, but one that is not UTF-8 is stored as an expression."""
    path = parse_stored(stored.text) if isinstance(stored, Expr) else stored
    return os.fsencode(path) if isinstance(path, str) else b""
