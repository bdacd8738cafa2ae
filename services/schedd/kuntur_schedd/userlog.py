"""A job's events as the text of HTCondor's user log, which HTCondor's own readers parse."""

import os
import re
import time
from collections.abc import Iterable

from kuntur_proto.events import (
    JobDetail,
    JobEvicted,
    JobFinished,
    JobHeld,
    JobReleased,
    JobRemoved,
    JobStarted,
    JobSubmitted,
    JobSuspended,
    JobUnsuspended,
    RoutePlaced,
)
from kuntur_proto.jobs import JobId, Usage
from kuntur_proto.reasons import clip
from kuntur_schedd.outbox import Notice

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def entries(notices: Iterable[Notice], schedd: str) -> list[tuple[str, str]]:
    """Each event with the path of its log."""
    return [
        (os.fsdecode(span.path), text)
        for notice in notices
        for span in notice.logs
        for proc in range(span.proc, span.proc + span.jobs)
        if (text := render(JobId(notice.job.cluster, proc), notice.at, notice.detail, schedd))
    ]


def render(job: JobId, at: float, detail: JobDetail, schedd: str) -> str:
    """The empty string for an event that a user log does not show."""
    match detail:
        case JobSubmitted():
            number, lines = 0, [f"Job submitted from host: <{_one_line(schedd)}>"]
        case JobStarted():
            number, lines = 1, _started(detail)
        case JobEvicted():
            number, lines = 4, _evicted(detail)
        case JobFinished():
            number, lines = 5, _finished(detail, at)
        case JobRemoved():
            number, lines = 9, ["Job was aborted.", _reason(detail.reason)]
        case JobSuspended():
            # Readers need this line. Processes are not counted, and there is at least one.
            number, lines = 10, ["Job was suspended.", "Number of processes actually suspended: 1"]
        case JobUnsuspended():
            number, lines = 11, ["Job was unsuspended."]
        case JobHeld():
            codes = f"Code {detail.code} Subcode {detail.subcode}"
            number, lines = 12, ["Job was held.", _reason(detail.reason), codes]
        case JobReleased():
            number, lines = 13, ["Job was released.", _reason(detail.reason)]
        case RoutePlaced():
            resource, copy = _one_line(detail.destination), _one_line(detail.copy)
            # Readers want exactly four spaces here.
            fields = f"\n    GridResource: {resource}\n    GridJobId: {resource} {copy}"
            number, lines = 27, [f"Job submitted to grid resource{fields}"]
        case _:
            return ""
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
    # Each line after the first is indented, so that none can pass for an event's start or end.
    body = "\n\t".join(lines).replace("\n\t\n", "\n\n")
    return f"{number:03} ({job.cluster:03}.{job.proc:03}.000) {when} {body}\n...\n"


def _one_line(text: str) -> str:
    return _CONTROLS.sub(" ", clip(text)).strip()


def _reason(text: str) -> str:
    return _one_line(text) or "Reason unspecified"


def _started(event: JobStarted) -> list[str]:
    slot = _one_line(event.slot)
    return [
        f"Job executing on host: <{slot.partition('@')[2] or slot}>",
        f"SlotName: {slot}",
        f"Cpus = {event.resources.cpus}",
        f"Disk = {event.resources.disk_kib}",
        f"Memory = {event.resources.memory_mib}",
    ]


def _evicted(event: JobEvicted) -> list[str]:
    return [
        "Job was evicted.",
        "(0) CPU times",
        *_cpu_times(event.usage, "Run"),
        *_bytes_moved(event.usage, "Run"),
        f"Reason: {_reason(event.reason)}",
        *_resources(event),
    ]


def _finished(event: JobFinished, at: float) -> list[str]:
    if event.exit_signal is None:
        ending = [f"(1) Normal termination (return value {event.exit_code})"]
        how = f"exit-code {event.exit_code}"
    else:
        ending = [f"(0) Abnormal termination (signal {event.exit_signal})", "(0) No core file"]
        how = f"signal {event.exit_signal}"
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
    return [
        "Job terminated.",
        *ending,
        *_cpu_times(event.usage, "Run"),
        *_cpu_times(event.total_usage, "Total"),
        *_bytes_moved(event.usage, "Run"),
        *_bytes_moved(event.total_usage, "Total"),
        *_resources(event),
        "",
        f"Job terminated of its own accord at {when} with {how}.",
    ]


def _cpu_times(usage: Usage, span: str) -> list[str]:
    user, system = _duration(usage.user_cpu_s), _duration(usage.system_cpu_s)
    return [
        f"\tUsr {user}, Sys {system}  -  {span} Remote Usage",
        f"\tUsr 0 00:00:00, Sys 0 00:00:00  -  {span} Local Usage",
    ]


def _duration(seconds: float) -> str:
    whole = int(seconds)
    return f"{whole // 86400} {whole // 3600 % 24:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def _bytes_moved(usage: Usage, span: str) -> list[str]:
    return [
        f"{usage.output_bytes}  -  {span} Bytes Sent By Job",
        f"{usage.input_bytes}  -  {span} Bytes Received By Job",
    ]


def _resources(event: JobFinished | JobEvicted) -> list[str]:
    """Readers find the columns by where the headings end, so a wide number widens its heading."""
    usage, asked, given = event.usage, event.requested, event.resources
    cpus = (usage.user_cpu_s + usage.system_cpu_s) / usage.wall_s if usage.wall_s else 0
    rows = [
        ("Partitionable Resources", "Usage", "Request", "Allocated"),
        ("   Cpus", f"{cpus:.2f}", asked.cpus, given.cpus),
        ("   Disk (KB)", usage.disk_kib, asked.disk_kib, given.disk_kib),
        ("   Memory (MB)", -(-usage.memory_kib // 1024), asked.memory_mib, given.memory_mib),
        *((f"   {name}", "", dict(asked.custom).get(name, 0), n) for name, n in given.custom),
        ("   TimeExecute (s)", int(usage.wall_s), "", ""),
    ]
    a, b, c = (max(8, *(len(str(row[column])) for row in rows)) for column in (1, 2, 3))
    return [f"{row[0]:<23} : {row[1]:>{a}} {row[2]:>{b}} {row[3]:>{c}} " for row in rows]
