"""The tables of condor_q and condor_history, column for column."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_cli.cells import for_each
from kuntur_cli.condor.printf import date, duration, plain
from kuntur_cli.output import printable
from kuntur_proto.jobs import JobStatus

ACTIVE = (JobStatus.RUNNING, 6, JobStatus.SUSPENDED)
"""6 is TRANSFERRING_OUTPUT, which only HTCondor's own ads have."""

_UNIVERSES = {5: "Vanilla", 7: "Scheduler", 9: "Grid", 11: "Parallel", 12: "Local"}


class Column(NamedTuple):
    title: str
    needs: str
    """The attributes that `cell` reads."""
    cell: Callable[[ClassAd], str]
    width: int = 0
    """At least this, and to the left if it is negative. A wider cell widens the column."""


def attributes_of(columns: Sequence[Column]) -> list[str]:
    return sorted({"JobStatus", *(name for column in columns for name in column.needs.split())})


def job_lines(columns: Sequence[Column], jobs: Sequence[ClassAd]) -> list[str]:
    rows = list(zip(*(_cells(column, jobs) for column in columns), strict=True))
    return _aligned([(column.title, column.width) for column in columns], rows)


def _cells(column: Column, jobs: Sequence[ClassAd]) -> list[str]:
    return for_each(jobs, attributes_of([column]), lambda job: printable(column.cell(job)))


def integers(jobs: Sequence[ClassAd], name: str) -> list[int]:
    return for_each(jobs, [name], lambda job: job.integer(name))


def _aligned(heads: Sequence[tuple[str, int]], rows: Sequence[Sequence[str]]) -> list[str]:
    titles, forms = [], []
    for at, (title, width) in enumerate(heads):
        widest = width and max([abs(width), *(len(row[at]) for row in rows)])
        titles.append(title.ljust(widest))
        forms.append(f"{{:{'>' if width > 0 else '<'}{widest or ''}}}")
    form = " ".join(forms)
    return [" ".join(titles), *(form.format(*row) for row in rows)]


def status_letter(job: ClassAd) -> str:
    status = job.integer("JobStatus")
    return "UIRXCH>S"[status] if 0 <= status < 8 else "?"


def _command(job: ClassAd, program: str) -> str:
    if description := job.string("JobDescription"):
        return f"({description})"
    return f"{program} {job.string('Arguments') or job.string('Args')}".removesuffix(" ")


def _current_run_s(job: ClassAd) -> float:
    if job.integer("JobStatus") not in ACTIVE:
        return 0
    now = job.integer("ServerTime") or int(time.time())
    return max(now - job.integer("JobCurrentStartDate", now), 0)


def _latest_run_s(job: ClassAd) -> float:
    is_active = job.integer("JobStatus") in ACTIVE
    return _current_run_s(job) if is_active else job.real("LastRemoteWallClockTime")


def _size(job: ClassAd) -> str:
    return f"{job.real('MemoryUsage', job.real('ImageSize') / 1024):.1f}"


def _grid_resource(job: ClassAd) -> str:
    kind, host, *manager = [*job.string("GridResource").split(), "[???]", "[???]"]
    return f"{kind}->{'/'.join(manager[:-2]) or '[?]'} {host}"


def _amount(name: str) -> Callable[[ClassAd], str]:
    def cell(job: ClassAd) -> str:
        size, units = job.real(name), ["B ", "KB", "MB", "GB", "TB"]
        while size > 1024 and len(units) > 1:
            size, units = size / 1024, units[1:]
        return f"{size:.1f} {units[0]}"

    return cell


def _value(title: str, name: str, width: int = 0) -> Column:
    return Column(title, name, lambda job: plain(job.evaluate(name)), width)


def _text(title: str, name: str, width: int = 0) -> Column:
    return Column(title, name, lambda job: job.string(name), width)


def _whole(title: str, name: str, width: int) -> Column:
    return Column(title, name, lambda job: str(job.integer(name)), width)


def _moment(title: str, name: str) -> Column:
    return Column(title, name, lambda job: date(at) if (at := job.integer(name)) else "", -11)


_RUN = "JobCurrentStartDate ServerTime RemoteWallClockTime LastRemoteWallClockTime"
_COMMAND = "Cmd Args Arguments JobDescription"
_ID = Column(
    " ID",
    "ClusterId ProcId",
    lambda job: f"{job.integer('ClusterId'):4}.{job.integer('ProcId'):<3}",
    -8,
)
_OWNER = _text("OWNER", "Owner", -14)
_SUBMITTED = _moment("  SUBMITTED", "QDate")
_STATUS = Column("ST", "", status_letter, -2)

RUN_TIME = Column(
    "    RUN_TIME",
    _RUN,
    lambda job: duration(job.real("RemoteWallClockTime") + _current_run_s(job)),
    12,
)
CURRENT_RUN = RUN_TIME._replace(cell=lambda job: duration(_latest_run_s(job)))
CPU_TIME = Column(
    "    CPU_TIME", "RemoteUserCpu", lambda it: duration(it.real("RemoteUserCpu")), 12
)

JOBS = (
    _ID,
    _OWNER,
    _SUBMITTED,
    RUN_TIME,
    _STATUS,
    _whole("PRI", "JobPrio", -3),
    Column("SIZE", "MemoryUsage ResidentSetSize ImageSize", _size, 4),
    Column("CMD", _COMMAND, lambda job: _command(job, job.string("Cmd").rpartition("/")[2])),
)
RUNNING = (
    _ID,
    _OWNER,
    _SUBMITTED,
    RUN_TIME,
    Column(
        "HOST(S)",
        "RemoteHost GridResource",
        lambda job: job.string("RemoteHost") or job.string("GridResource"),
    ),
)
IDLE = (
    _ID,
    _OWNER,
    Column("UNIVERSE", "JobUniverse", lambda it: _UNIVERSES.get(it.integer("JobUniverse"), ""), -9),
    _whole("CPUS", "RequestCpus", 4),
    _whole("MEMORY", "RequestMemory", 6),
    _whole("STARTS", "NumShadowStarts", 6),
    _value("LAST_HOST", "LastRemoteHost"),
)
HELD = (
    _ID,
    _OWNER,
    _moment("HELD_SINCE", "EnteredCurrentStatus"),
    _text("HOLD_REASON", "HoldReason"),
)
GRID = (
    _ID,
    _OWNER,
    _text("STATUS", "GridJobStatus", -10),
    Column("GRID->MANAGER    HOST", "GridResource", _grid_resource, -27),
    Column("GRID_JOB_ID", "GridJobId", lambda job: job.string("GridJobId").rpartition(" ")[2]),
)
TRANSFERS = (
    _ID,
    _OWNER,
    _whole("RUNS", "NumJobStarts", 4),
    _STATUS,
    Column(" INPUT", "BytesRecvd", _amount("BytesRecvd"), 6),
    Column(" OUTPUT", "BytesSent", _amount("BytesSent"), 7),
)
FINISHED = (
    Column(" ID", _ID.needs, lambda it: f"{it.integer('ClusterId')}.{it.integer('ProcId')}", -7),
    _OWNER,
    _moment("SUBMITTED", "QDate"),
    Column(
        "RUN_TIME",
        "RemoteWallClockTime",
        lambda job: duration(wall_s) if (wall_s := job.real("RemoteWallClockTime")) else "",
        12,
    ),
    _STATUS,
    _moment("COMPLETED", "CompletionDate"),
    Column("CMD".ljust(15), _COMMAND, lambda job: _command(job, job.string("Cmd")).ljust(15)),
)

BATCH_ATTRIBUTES = [
    "ClusterId",
    "ProcId",
    "Owner",
    "JobStatus",
    "QDate",
    "JobBatchName",
    "TotalSubmitProcs",
]


def batch_lines(jobs: Sequence[ClassAd], *, whole_clusters: bool, always_hold: bool) -> list[str]:
    """A line for each cluster, or for all of one owner's clusters that share a batch name."""
    batches: dict[tuple[str, str], list[ClassAd]] = {}
    batch_of = for_each(jobs, ("Owner", "JobBatchName", "ClusterId"), _batch)
    for job, names in zip(jobs, batch_of, strict=True):
        batches.setdefault(names, []).append(job)
    rows = [
        [*map(printable, names), *_progress(batch, whole_clusters)]
        for names, batch in batches.items()
    ]
    heads = [("OWNER", -5), ("BATCH_NAME", -10 if rows else -12), ("   SUBMITTED", 12)]
    heads += [(title, 6) for title in ("  DONE", "  RUN ", "  IDLE", "  HOLD", " TOTAL")]
    heads.append(("JOB_IDS", 0))
    if rows and not always_hold and all(row[6] == "_" for row in rows):
        del heads[6]
        for row in rows:
            del row[6]
    return _aligned(heads, rows)


def _batch(job: ClassAd) -> tuple[str, str]:
    return job.string("Owner"), job.string("JobBatchName") or f"ID: {job.integer('ClusterId')}"


def _progress(batch: Sequence[ClassAd], whole_clusters: bool) -> list[str]:
    statuses = Counter(integers(batch, "JobStatus"))
    clusters = dict(zip(integers(batch, "ClusterId"), batch, strict=True))
    total = sum(job.integer("TotalSubmitProcs") for job in clusters.values())
    counts = (
        total - len(batch) if whole_clusters else 0,
        statuses[JobStatus.RUNNING] + statuses[6],
        statuses[JobStatus.IDLE] + statuses[JobStatus.SUSPENDED],
        statuses[JobStatus.HELD],
        total,
    )
    first, last = (f"{j.integer('ClusterId')}.{j.integer('ProcId')}" for j in (batch[0], batch[-1]))
    if len(clusters) > 1:
        first += f" ... {last}"
    elif len(batch) > 1:
        first += f"-{batch[-1].integer('ProcId')}"
    return [date(batch[0].integer("QDate")), *(str(n) if n > 0 else "_" for n in counts), first]
