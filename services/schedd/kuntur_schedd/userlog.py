"""A job's events as the text of HTCondor's user log, which HTCondor's own readers parse."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from itertools import groupby

from kuntur_classad import unparse
from kuntur_pool.appending import Passage
from kuntur_proto.events import (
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
from kuntur_proto.jobs import Usage
from kuntur_proto.reasons import clip
from kuntur_schedd.outbox import Asides, Notice

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]+")
_HOST = re.compile(r"[\w.-]+", re.ASCII)


class Kind(IntEnum):
    SUBMIT = 0
    EXECUTE = 1
    JOB_EVICTED = 4
    JOB_TERMINATED = 5
    IMAGE_SIZE = 6
    JOB_ABORTED = 9
    JOB_SUSPENDED = 10
    JOB_UNSUSPENDED = 11
    JOB_HELD = 12
    JOB_RELEASED = 13
    GRID_SUBMIT = 27
    FILE_TRANSFER = 40


Entry = tuple[Kind, float, list[str]]
"""An event's kind, time and lines."""


def passages(notices: Iterable[Notice], schedd: str) -> dict[bytes, list[Passage]]:
    """By the path of their log."""
    found = defaultdict(list)
    for notice in notices:
        for notes, spans in groupby(notice.logs, lambda span: span.notes):
            events = [_text(*entry) for entry in _told(notice, notes, schedd)]
            for span in spans if events else ():
                found[span.path].append(Passage(notice.job.cluster, span.proc, span.jobs, events))
    return dict(found)


def _text(kind: Kind, at: float, lines: list[str]) -> tuple[int, str]:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(at))
    # Each line after the first is indented, so that none can pass for an event's start or end.
    body = "\n\t".join(lines).replace("\n\t\n", "\n\n")
    return kind.value, f"{when} {body}\n...\n"


def _told(notice: Notice, notes: tuple[str, ...], schedd: str) -> Iterator[Entry]:
    at, asides = notice.at, notice.asides
    match detail := notice.detail:
        case JobSubmitted():
            yield Kind.SUBMIT, at, _fields(f"Job submitted from host: {_address(schedd)}", *notes)
        case JobStarted():
            host = _address(detail.slot)
            yield from _transfer("input", asides, at, f"Transferring to host: {host}")
            yield Kind.EXECUTE, at, _started(detail, host)
        case JobEvicted():
            yield from _last_sample(detail.usage, asides, at)
            yield Kind.JOB_EVICTED, at, _evicted(detail, asides)
        case JobFinished():
            yield from _last_sample(detail.usage, asides, at)
            yield Kind.JOB_TERMINATED, at, _finished(detail, asides, at)
        case JobRemoved():
            yield Kind.JOB_ABORTED, at, ["Job was aborted.", _reason(detail.reason)]
        case JobSuspended():
            # Readers need this line. Processes are not counted, and there is at least one.
            count = "Number of processes actually suspended: 1"
            yield Kind.JOB_SUSPENDED, at, ["Job was suspended.", count]
        case JobUnsuspended():
            yield Kind.JOB_UNSUSPENDED, at, ["Job was unsuspended."]
        case JobHeld():
            codes = f"Code {detail.code} Subcode {detail.subcode}"
            yield Kind.JOB_HELD, at, ["Job was held.", _reason(detail.reason), codes]
        case JobReleased():
            yield Kind.JOB_RELEASED, at, ["Job was released.", _reason(detail.reason)]
        case RoutePlaced():
            resource = detail.destination
            fields = f"GridResource: {resource}", f"GridJobId: {resource} {detail.copy}"
            yield Kind.GRID_SUBMIT, at, _fields("Job submitted to grid resource", *fields)


def _one_line(text: str) -> str:
    return _CONTROLS.sub(" ", clip(text)).strip()


def _reason(text: str) -> str:
    return _one_line(text) or "Reason unspecified"


def _fields(*lines: str) -> list[str]:
    """For the events in which readers want exactly four spaces."""
    return ["\n    ".join(map(_one_line, lines))]


def _address(name: str) -> str:
    """In the form that readers take apart, with port 0: no service listens on one of its own."""
    host = name.rpartition("@")[2]
    return f"<{host}:0?alias={host}>" if _HOST.fullmatch(host) else _one_line(name)


def _transfer(files: str, asides: Asides, at: float, *more: str) -> Iterator[Entry]:
    if asides.transfer_at is not None:
        yield Kind.FILE_TRANSFER, asides.transfer_at, [f"Started transferring {files} files", *more]
        yield Kind.FILE_TRANSFER, at, [f"Finished transferring {files} files"]


def _last_sample(usage: Usage, asides: Asides, at: float) -> Iterator[Entry]:
    """Samples are not part of the queue's log, so only a run's end can tell of its memory."""
    if usage.memory_kib:
        lines = [
            f"Image size of job updated: {usage.memory_kib}",
            f"{_memory_mib(usage)}  -  MemoryUsage of job (MB)",
            f"{usage.memory_kib}  -  ResidentSetSize of job (KB)",
        ]
        yield Kind.IMAGE_SIZE, asides.transfer_at or at, lines
    yield from _transfer("output", asides, at)


def _memory_mib(usage: Usage) -> int:
    return -(-usage.memory_kib // 1024)


def _started(event: JobStarted, host: str) -> list[str]:
    given = event.resources
    amounts = [("Cpus", given.cpus), ("Disk", given.disk_kib), ("Memory", given.memory_mib)]
    return [
        f"Job executing on host: {host}",
        f"SlotName: {_one_line(event.slot)}",
        *(f"{name} = {amount}" for name, amount in sorted([*amounts, *given.custom])),
    ]


def _evicted(event: JobEvicted, asides: Asides) -> list[str]:
    used = [*_cpu_times(event.usage, "Run"), *_bytes_moved(event.usage, "Run")]
    if exited := asides.exited:
        ending = _ending(exited.code, exited.signal)
        lines = ["(0) Job terminated and was requeued", *used, *ending, _reason(event.reason)]
    else:
        lines = ["(0) CPU times", *used, f"Reason: {_reason(event.reason)}"]
    return ["Job was evicted.", *lines, *_resources(event, asides)]


def _finished(event: JobFinished, asides: Asides, at: float) -> list[str]:
    signal = event.exit_signal
    how = f"exit-code {event.exit_code}" if signal is None else f"signal {signal}"
    when = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))
    return [
        "Job terminated.",
        *_ending(event.exit_code, signal),
        *_cpu_times(event.usage, "Run"),
        *_cpu_times(event.total_usage, "Total"),
        *_bytes_moved(event.usage, "Run"),
        *_bytes_moved(event.total_usage, "Total"),
        *_resources(event, asides),
        "",
        f"Job terminated of its own accord at {when} with {how}.",
    ]


def _ending(code: int | None, signal: int | None) -> list[str]:
    if signal is None:
        return [f"(1) Normal termination (return value {code})"]
    return [f"(0) Abnormal termination (signal {signal})", "(0) No core file"]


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


def _resources(event: JobFinished | JobEvicted, asides: Asides) -> list[str]:
    """Readers find the columns by where the headings end, so a wide number widens its heading."""
    usage, asked, given = event.usage, event.requested, event.resources
    cpus = (usage.user_cpu_s + usage.system_cpu_s) / usage.wall_s if usage.wall_s else 0
    assigned = {name: unparse(_one_line(",".join(ids))) for name, ids in asides.devices if ids}
    rows: dict[str, tuple[object, object, object]] = {
        "Cpus": (f"{cpus:.2f}", asked.cpus, given.cpus),
        "Disk (KB)": (usage.disk_kib, asked.disk_kib, given.disk_kib),
        "Memory (MB)": (_memory_mib(usage), asked.memory_mib, given.memory_mib),
        "TimeExecute (s)": (int(usage.wall_s), "", ""),
        **{name: ("", dict(asked.custom).get(name, 0), n) for name, n in given.custom},
    }
    if asides.busy_s is not None:
        rows["TimeSlotBusy (s)"] = (asides.busy_s, "", "")
    table = [
        ("Partitionable Resources", "Usage", "Request", "Allocated", "Assigned" * bool(assigned)),
        *((f"   {name}", *rows[name], assigned.get(name, "")) for name in sorted(rows)),
    ]
    a, b, c, d = (max(8, *(len(str(row[column])) for row in table)) for column in range(4))
    return [f"{r[0]:<{a}} : {r[1]:>{b}} {r[2]:>{c}} {r[3]:>{d}} {r[4]}" for r in table]
