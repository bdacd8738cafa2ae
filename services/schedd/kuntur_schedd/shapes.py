"""Runnable jobs, grouped into shapes that no machine can tell apart."""

import hashlib
import heapq
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from kuntur_classad import ClassAd, Expr
from kuntur_proto.matching import EVERY_NAME, priority_of, submitter_of
from kuntur_proto.wire import encode
from kuntur_schedd.attributes import is_kept
from kuntur_schedd.likeness import Likeness
from kuntur_schedd.queue import Job

_ALWAYS_READ = frozenset(
    {"owner", "user", "jobprio", "jobuniverse", "requirements", "rank"}
    | {"requestcpus", "requestmemory", "requestdisk"}
    | {"accountinggroup", "concurrencylimits", "gridresource"}
)
_PROC_BITS = 32
_UNDEFINED = Expr("undefined")


@dataclass(slots=True, eq=False)
class Shape:
    id: int
    key: bytes
    submitter: str
    priority: int
    ad: ClassAd
    """The attributes that matching reads."""
    bookkeeping: ClassAd | None = None
    """Those of them that the schedd keeps, even if undefined. Starting a job changes them."""
    jobs: dict[int, Job] = field(default_factory=dict)
    """By their place in line."""
    line: list[int] = field(default_factory=list)
    """A heap of places, some of which may have been vacated."""
    reason: str = ""
    """Why it waits, as the negotiator last said."""
    reason_at: int | None = None

    def add(self, place: int, job: Job) -> None:
        self.jobs[place] = job
        heapq.heappush(self.line, place)
        if len(self.line) > 2 * len(self.jobs):  # Jobs come and go behind a first one that stays.
            self.line = sorted(self.jobs)

    def first(self) -> Job:
        while self.line[0] not in self.jobs:
            heapq.heappop(self.line)
        return self.jobs[self.line[0]]


class Shapes:
    def __init__(self, admits: Callable[[Job], bool] = lambda _: True) -> None:
        self.by_id: dict[int, Shape] = {}
        self.by_key: dict[bytes, Shape] = {}
        self.machines_read: frozenset[str] = frozenset()
        self.stirred: dict[int, Shape] = {}
        """The shapes that have gained jobs or lost their last, until someone clears this."""
        self._of_job: dict[Job, Shape] = {}
        self._ids = itertools.count(1)
        self._admits = admits
        self._keys = Likeness[bytes]()

    def of(self, job: Job) -> Shape | None:
        return self._of_job.get(job)

    def refresh(self, jobs: Iterable[Job]) -> list[Shape]:
        """Files each job anew. Returns the shapes that this has made."""
        made = []
        for job in jobs:
            place = job.cluster.id << _PROC_BITS | job.proc
            if shape := self._of_job.pop(job, None):
                del shape.jobs[place]
                if not shape.jobs:
                    del self.by_id[shape.id], self.by_key[shape.key]
                    self.stirred[shape.id] = shape
            if job.runnable and self._admits(job):
                shape = self._shape_for(job)
                if not shape.jobs:
                    made.append(shape)
                shape.add(place, job)
                self._of_job[job] = self.stirred[shape.id] = shape
        return made

    def withdraw(self, jobs: Iterable[Job]) -> None:
        """They are in no shape until they are refreshed."""
        left: dict[Shape, None] = {}
        for job in jobs:
            if shape := self._of_job.pop(job, None):
                del shape.jobs[job.cluster.id << _PROC_BITS | job.proc]
                left[shape] = None
        for shape in left:
            self.stirred[shape.id] = shape
            if not shape.jobs:
                del self.by_id[shape.id], self.by_key[shape.key]
            elif len(shape.line) > 2 * len(shape.jobs):
                shape.line = sorted(shape.jobs)

    def shape_by(self, names: frozenset[str]) -> list[Job]:
        """Returns the jobs that must be refreshed."""
        if names <= self.machines_read:
            return []
        self.machines_read |= names
        self._keys = Likeness()
        return list(self._of_job)

    def _shape_for(self, job: Job) -> Shape:
        if shape := self.by_key.get(self._keys.recall(job) or b""):
            return shape
        ad = job.ad()
        read = _ALWAYS_READ | self.machines_read
        names = ad.references(read.union(ad) if EVERY_NAME in read else read).my
        significant = ad.project(sorted(names))
        key = hashlib.blake2b(encode(significant), digest_size=16).digest()
        if key not in self.by_key:
            shape = Shape(next(self._ids), key, submitter_of(ad), priority_of(ad), significant)
            self.by_key[key] = self.by_id[shape.id] = shape
        kept = {name: ad.get(name, _UNDEFINED) for name in sorted(names) if is_kept(name)}
        self.by_key[key].bookkeeping = ClassAd(kept) if kept else None
        self._keys.note(job, names, key)
        return self.by_key[key]
