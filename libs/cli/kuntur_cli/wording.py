"""Numbers, times and the states of jobs, in words."""

import time
from collections.abc import Mapping

from kuntur_classad import ClassAd
from kuntur_proto.jobs import JobStatus

_STATUS_NAMES = {status.value: status.name.lower() for status in JobStatus}


def plural(count: int, noun: str) -> str:
    return f"{count} {noun}" if count == 1 else f"{count} {noun}s"


def breakdown(counts: Mapping[str, int]) -> str:
    """Such as "2 idle, 1 running"."""
    return ", ".join(f"{count} {word}" for word, count in counts.items() if count)


def duration(seconds: float) -> str:
    minutes, seconds = divmod(max(0, round(seconds)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    return (
        f"{days}+{hours:02}:{minutes:02}:{seconds:02}"
        if days
        else f"{hours}:{minutes:02}:{seconds:02}"
    )


def date(timestamp: int) -> str:
    """In local time. Empty for what is no date."""
    return time.strftime("%m-%d %H:%M", time.localtime(timestamp)) if 0 < timestamp < 1e11 else ""


def size(kib: float) -> str:
    amount, unit = kib, "K"
    for larger in "MGTP":
        if amount >= 1024:
            amount, unit = amount / 1024, larger
    return f"{amount:.1f}".removesuffix(".0") + unit if amount else "0"


def job_id(job: ClassAd) -> str:
    return f"{job.integer('ClusterId')}.{job.integer('ProcId')}"


def status(job: ClassAd) -> str:
    return _STATUS_NAMES.get(job.integer("JobStatus"), "unknown")
