"""How a copy stands, as its router is told."""

from kuntur_classad import ClassAd
from kuntur_proto.copies import Copy
from kuntur_proto.jobs import Evicted, Exited, Failed, JobStatus, Outcome, Usage
from kuntur_proto.reasons import clip
from kuntur_schedd import attributes
from kuntur_schedd.copies.ledger import Entry
from kuntur_schedd.queue import Queue, restore, split_changes


def describe(queue: Queue, run: int, entry: Entry) -> tuple[ClassAd, Copy]:
    """With the ad that it shares with its cluster."""
    attempt = None
    if end := entry.end:
        shared, own, dropped = end.shared, end.own, end.dropped
    else:
        job = queue.job(entry.job)
        assert job is not None
        shared, attempt, changes = job.cluster.shared, job.run, job.own()
        if attempt and attempt.started:
            changes |= attributes.on_sample(attempt.usage)
        own, dropped = split_changes(changes)
        dropped = tuple(name for name in dropped if name in shared)
    ad = restore(shared, own.copy(), dropped)
    status = JobStatus(ad.integer("JobStatus"))
    if attempt:
        latest = attempt.usage
        if status is not JobStatus.SUSPENDED:
            status = JobStatus.RUNNING if attempt.started else JobStatus.IDLE
    else:
        latest = Usage(memory_kib=_count(ad, "ResidentSetSize"), disk_kib=_count(ad, "DiskUsage"))
    usage, outcome = attributes.total_usage(ad, latest), _outcome(ad, status)
    starts = max(attributes.starts(ad) - entry.earlier_starts, 0)
    return shared, Copy(run, entry.job, status, own, dropped, starts, usage, outcome, entry.outputs)


def _outcome(ad: ClassAd, status: JobStatus) -> Outcome | None:
    match status:
        case JobStatus.COMPLETED if ad.boolean("ExitBySignal"):
            return Exited(signal=_count(ad, "ExitSignal"))
        case JobStatus.COMPLETED:
            return Exited(_count(ad, "ExitCode"))
        case JobStatus.REMOVED:
            return Evicted(clip(f"its copy was removed: {ad.string('RemoveReason')}"))
        case JobStatus.HELD:
            reason = clip(ad.string("HoldReason") or "its copy was submitted on hold")
            return Failed(reason, _count(ad, "HoldReasonCode"), _count(ad, "HoldReasonSubCode"))
    return None


def _count(ad: ClassAd, name: str) -> int:
    """A job can be submitted with anything in it, and must not make the whole news unreadable."""
    return min(max(ad.integer(name), 0), 2**61)
