"""Whose copy each job is, and how it ended. Part of the replayed state, and a stored format."""

from dataclasses import dataclass, field
from typing import NamedTuple, Self

from msgspec import Struct

from kuntur_classad import ClassAd
from kuntur_proto.copies import CopyOutputs
from kuntur_proto.handover import Fence
from kuntur_proto.jobs import JobId


class SourceId(NamedTuple):
    router: str
    name: str


class End(Struct, frozen=True):
    """The last ad of a job that has left the queue. History may forget it too soon."""

    shared: ClassAd
    own: ClassAd
    dropped: tuple[str, ...]


class Entry(Struct):
    job: JobId
    earlier_starts: int = 0
    """The NumJobStarts that it came with."""
    outputs: tuple[CopyOutputs, ...] = ()
    end: End | None = None


class Source(Struct):
    fence: Fence
    copies: dict[int, Entry] = {}
    """By the source's run."""


class CopiesImage(Struct, frozen=True):
    sources: dict[SourceId, Source] = {}
    guests: dict[str, tuple[str, ...]] = {}
    last_session: int = 0
    uids: dict[str, int] = {}


@dataclass(slots=True)
class CopyLedger:
    sources: dict[SourceId, Source] = field(default_factory=dict)
    guests: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The owners for whom each router of another pool may act."""
    last_session: int = 0
    uids: dict[str, int] = field(default_factory=dict)
    """Of those owners whose accounts are assigned."""
    origins: dict[int, dict[int, tuple[SourceId, int]]] = field(default_factory=dict)
    """The source and run of each copy, by cluster and proc."""

    @classmethod
    def restore(cls, image: CopiesImage) -> Self:
        ledger = cls(image.sources, image.guests, image.last_session, image.uids)
        for id, source in image.sources.items():
            for run, entry in source.copies.items():
                ledger.add(id, run, entry)
        return ledger

    def image(self) -> CopiesImage:
        return CopiesImage(self.sources, self.guests, self.last_session, self.uids)

    def origin(self, job: JobId) -> tuple[SourceId, int] | None:
        procs = self.origins.get(job.cluster)
        return procs.get(job.proc) if procs else None

    def entry(self, job: JobId) -> Entry | None:
        origin = self.origin(job)
        return origin and self.sources[origin[0]].copies[origin[1]]

    def add(self, source: SourceId, run: int, entry: Entry) -> None:
        self.sources[source].copies[run] = entry
        self.origins.setdefault(entry.job.cluster, {})[entry.job.proc] = source, run

    def drop(self, source: SourceId, run: int) -> Entry:
        entry = self.sources[source].copies.pop(run)
        cluster, proc = entry.job
        del self.origins[cluster][proc]
        if not self.origins[cluster]:
            del self.origins[cluster]
        return entry
