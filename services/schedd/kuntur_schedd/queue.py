"""The queue's state: clusters of jobs and their open runs. Only `transitions` changes it."""

import itertools
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from kuntur_classad import ClassAd, Stored
from kuntur_jobspec.attributes.rules import has_rules
from kuntur_jobspec.attributes.universes import Universe
from kuntur_proto.claims import Ended
from kuntur_proto.commands import Acted, Edited, Submitted
from kuntur_proto.itinerary import Itinerary
from kuntur_proto.jobs import EXPANDED, JobId, JobStatus, Usage
from kuntur_schedd.copies.ledger import CopyLedger
from kuntur_schedd.outbox import Outbox
from kuntur_schedd.records import CopySeen, RouterChanged, RunAssigned, Unfinished
from kuntur_schedd.spool.ledger import Ledger

Row = tuple[Stored | None, ...]
Changes = Mapping[str, Stored | None]
"""None removes the attribute."""


@dataclass(slots=True, eq=False)
class Cluster:
    """It is kept until history has taken the last of its jobs."""

    id: int
    owner: str
    shared: ClassAd
    columns: tuple[str, ...]
    global_id: str
    """GlobalJobId, with a NUL in place of the proc."""
    jobs: list["Job | None"] = field(default_factory=list)
    """By proc; None once the job has left."""
    statuses: Counter[JobStatus] = field(default_factory=Counter)
    unarchived: int = 0
    frontier: int = 0
    """The first proc that `throttle` has not brought into play."""
    waiting: Counter[JobStatus] = field(default_factory=Counter)
    """The statuses of the jobs from the frontier on."""
    substitutes: bool | None = None
    """Whether the shared ad has a `$$(`, once that has been looked up."""
    has_rules: bool = False
    """Some job may have a policy of its own."""
    may_be_grid: bool = False
    """Some job may be of the grid universe."""
    failed: set[int] = field(default_factory=set)
    """The procs that have completed without success, and are still in the queue."""

    def live(self, first_proc: int = 0) -> Iterator["Job"]:
        for proc in range(first_proc, len(self.jobs)):
            if job := self.jobs[proc]:
                yield job


@dataclass(slots=True, eq=False)
class Job:
    cluster: Cluster
    proc: int
    row: Row
    status: JobStatus
    changes: Changes | None = None
    """Since submission. Replaced at each change, and never written to: siblings may share it, a
    snapshot is encoded from it later, and long work knows by it that the job is as it was."""
    run: "Run | None" = None
    itinerary: Itinerary | None = None

    @property
    def id(self) -> JobId:
        return JobId(self.cluster.id, self.proc)

    @property
    def is_queued(self) -> bool:
        return self.cluster.jobs[self.proc] is self

    @property
    def in_play(self) -> bool:
        return self.proc < self.cluster.frontier

    @property
    def runnable(self) -> bool:
        """A job that was held and released may be idle while its last run is still stopping."""
        return self.status is JobStatus.IDLE and self.run is None and self.in_play

    @property
    def is_grid(self) -> bool:
        return self.cluster.may_be_grid and self.ad().get("JobUniverse") == Universe.GRID

    @property
    def shown_status(self) -> int:
        is_suspended = self.run and self.run.turns % 2 and self.status is JobStatus.RUNNING
        return int(JobStatus.SUSPENDED if is_suspended else self.status)

    def own(self) -> dict[str, Stored | None]:
        """The attributes that are not simply its cluster's."""
        cluster = self.cluster
        own: dict[str, Stored | None] = {
            "ProcId": self.proc,
            "GlobalJobId": cluster.global_id.replace("\0", str(self.proc)),
        }
        own.update(zip(cluster.columns, self.row, strict=True))
        own["JobStatus"] = self.shown_status
        return _merged(own, self.changes) if self.changes else own

    def ad(self) -> ClassAd:
        return overlay(self.cluster.shared, self.own())

    def change(self, changes: Changes) -> None:
        self.changes = _merged(self.changes or {}, changes)


def _merged(earlier: Changes, later: Changes) -> dict[str, Stored | None]:
    """The two may spell a name in different cases."""
    merged, keys = dict(earlier), set(map(str.lower, later))
    for name in itertools.compress(earlier, map(keys.__contains__, map(str.lower, earlier))):
        del merged[name]
    merged.update(later)
    return merged


def expanded_ad(ad: ClassAd, substitutions: Mapping[str, Stored]) -> ClassAd:
    """Changes `ad`."""
    for name, value in substitutions.items():
        if name.startswith(EXPANDED):
            ad[name.removeprefix(EXPANDED)] = value
    return ad


def overlay(parent: ClassAd, changes: Changes) -> ClassAd:
    kept, dropped = split_changes(changes)
    return restore(parent, kept, dropped)


def split_changes(changes: Changes) -> tuple[ClassAd, tuple[str, ...]]:
    kept = {name: value for name, value in changes.items() if value is not None}
    dropped = () if len(kept) == len(changes) else tuple(n for n in changes if n not in kept)
    return ClassAd(kept), dropped


def restore(parent: ClassAd, kept: ClassAd, dropped: tuple[str, ...]) -> ClassAd:
    """Makes `kept` a child of `parent` that lacks the dropped attributes."""
    kept.parent = parent
    for name in dropped:
        if name in kept:
            del kept[name]
    return kept


@dataclass(slots=True, eq=False)
class Run:
    """One attempt at a job. While it is open, the job may be running and must not run elsewhere."""

    assigned: RunAssigned
    job: Job
    started: bool = False
    stop_reason: str | None = None
    staged: Ended | None = None
    turns: int = 0
    """Odd while the job is suspended."""
    stop_fast: bool = False
    usage: Usage = field(default_factory=Usage)
    """The latest sample. It is not logged, and nothing that is replayed may read it."""
    seen: CopySeen | None = None
    """Of a handover. That has `started` only while its copy runs."""

    @property
    def number(self) -> int:
        return self.assigned.run

    @property
    def claim(self) -> str:
        return self.assigned.slot.claim

    @property
    def host(self) -> str:
        return (self.seen and self.seen.host) or self.assigned.slot.name

    def ad(self) -> ClassAd:
        """The job's ad as it is run, with `$$()` filled in."""
        ad = expanded_ad(self.job.ad(), self.assigned.substitutions or {})
        return expanded_ad(ad, (self.seen and self.seen.substitutions) or {})


class Remembered(NamedTuple):
    at: float
    answer: Submitted | Acted | Edited
    done_up_to: JobId | None = None
    unfinished: Unfinished | None = None
    """Both only while an action on many jobs is under way."""


@dataclass(slots=True)
class Queue:
    name: str
    clusters: dict[int, Cluster] = field(default_factory=dict)
    runs: dict[int, Run] = field(default_factory=dict)
    last_cluster: int = 0
    last_run: int = 0
    answers: OrderedDict[str, Remembered] = field(default_factory=OrderedDict)
    """By idempotency key, the oldest first."""
    outbox: Outbox = field(default_factory=Outbox)
    statuses: dict[str, Counter[JobStatus]] = field(default_factory=dict)
    """By owner."""
    spool: Ledger = field(default_factory=Ledger)
    router: RouterChanged = field(default_factory=lambda: RouterChanged(0.0))
    copies: CopyLedger = field(default_factory=CopyLedger)
    visited: tuple[tuple[str, ...], ...] = ()
    """The last few destinations of grid jobs, the latest first."""
    replay_work: int = 0
    """The `size` of the last snapshot, and the jobs that each record since has changed."""

    @property
    def size(self) -> int:
        """The jobs and outbox items that a snapshot would hold."""
        jobs = sum(statuses.total() for statuses in self.statuses.values())
        return jobs + sum(map(len, self.outbox.pending.values()))

    def job(self, id: JobId) -> Job | None:
        cluster = self.clusters.get(id.cluster)
        return cluster.jobs[id.proc] if cluster and 0 <= id.proc < len(cluster.jobs) else None

    def jobs(self) -> Iterator[Job]:
        for cluster in self.clusters.values():
            yield from cluster.live()

    def add_cluster(self, cluster: Cluster) -> None:
        self.clusters[cluster.id] = cluster
        self.last_cluster = max(self.last_cluster, cluster.id)
        cluster.has_rules |= has_rules(cluster.shared.items())
        cluster.has_rules |= has_rules((name, "varies") for name in cluster.columns)
        cluster.may_be_grid |= cluster.shared.get("JobUniverse") == Universe.GRID
        cluster.may_be_grid |= "jobuniverse" in map(str.lower, cluster.columns)
        cluster.statuses.update(map(attrgetter("status"), filter(None, cluster.jobs)))
        cluster.waiting.update(job.status for job in cluster.live(cluster.frontier))
        self.statuses.setdefault(cluster.owner, Counter()).update(cluster.statuses)

    def set_status(self, job: Job, status: JobStatus, at: float) -> None:
        job.change({"LastJobStatus": int(job.status), "EnteredCurrentStatus": int(at)})
        self.count(job, -1)
        job.status = status
        self.count(job, +1)

    def count(self, job: Job, step: int) -> None:
        job.cluster.statuses[job.status] += step
        self.statuses[job.cluster.owner][job.status] += step
        if not job.in_play:
            job.cluster.waiting[job.status] += step
