"""Looks at a deputy's running jobs again and again, and tells the startd what they have used."""

import asyncio
import os
from dataclasses import dataclass

from kuntur_bus.clock import monotonic
from kuntur_pool.deputy import Notify
from kuntur_startd.deputy.calls import Progress
from kuntur_startd.deputy.metering import CpuTime, DiskGauge, Meter, used_bytes
from kuntur_startd.deputy.tracking import Confined, Traced
from kuntur_startd.processes import Census, Process, descendants

SAMPLE_S = 2.0
_DISK_LOOKS = 4
"""In the time of one sample. A look at how full the filesystem is costs one system call."""

_PROMPT_S = 0.05
"""A scratch directory that takes longer to measure is not waited for."""


@dataclass(slots=True)
class Subject:
    tracker: Traced | Confined
    meter: Meter
    scratch: bytes
    disk: DiskGauge
    pid: int | None = None
    is_slow: bool = False
    walk: asyncio.Task[None] | None = None


class Sampler:
    def __init__(self, root: bytes, notify: Notify) -> None:
        self._root = root
        self._notify = notify
        self._subjects: dict[int, Subject] = {}
        self._task: asyncio.Task[None] | None = None
        self._used_bytes = 0
        self._slow_walks, self._prompt_walks = asyncio.Semaphore(2), asyncio.Semaphore(2)

    def add(self, number: int, subject: Subject) -> None:
        self._subjects[number] = subject
        self._report(number, subject)
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._keep_sampling())

    def discard(self, number: int) -> None:
        del self._subjects[number]

    async def _keep_sampling(self) -> None:
        while self._subjects:
            for _ in range(_DISK_LOOKS):
                await asyncio.sleep(SAMPLE_S / _DISK_LOOKS)
                self._note_growth()
                self._walk(slow_ones=True)
            await self._sample(dict(self._subjects))

    async def _sample(self, subjects: dict[int, Subject]) -> None:
        traced = [s.tracker for s in subjects.values() if isinstance(s.tracker, Traced)]
        census = await asyncio.to_thread(_census_for, traced)
        residents = [
            (subject.meter, _read(subject, census))
            for number, subject in subjects.items()
            if self._subjects.get(number) is subject
        ]
        await asyncio.to_thread(_add_residents, residents)
        if walks := self._walk(slow_ones=False):
            await asyncio.wait(walks, timeout=4 * _PROMPT_S)
        for number, subject in subjects.items():
            self._report(number, subject)

    def _note_growth(self) -> None:
        before, self._used_bytes = self._used_bytes, used_bytes(self._root)
        for subject in self._subjects.values():
            subject.disk.add_growth(max(self._used_bytes - before, 0))

    def _walk(self, *, slow_ones: bool) -> list[asyncio.Task[None]]:
        now = monotonic()
        walks = []
        for number, subject in self._subjects.items():
            if subject.is_slow == slow_ones and not subject.walk and subject.disk.is_due(now):
                subject.walk = asyncio.create_task(self._measure_disk(number, subject))
                walks.append(subject.walk)
        return walks

    async def _measure_disk(self, number: int, subject: Subject) -> None:
        async with self._slow_walks if subject.is_slow else self._prompt_walks:
            await asyncio.to_thread(_add_disk, subject)
        subject.walk = None
        if subject.is_slow:
            self._report(number, subject)

    def _report(self, number: int, subject: Subject) -> None:
        if self._subjects.get(number) is subject:
            self._notify(Progress(number, subject.meter.usage(), pid=subject.pid))


def _census_for(traced: list[Traced]) -> Census:
    """A machine may have a deputy for each of hundreds of accounts: each reads only its own."""
    if not traced:
        return Census(set)
    if all(tracker.descends for tracker in traced):
        return Census(lambda: descendants(os.getpid()))
    return Census()


def _read(subject: Subject, census: Census) -> list[Process]:
    """Returns the processes whose memory is still to be added up."""
    tracker, meter = subject.tracker, subject.meter
    if isinstance(tracker, Traced):
        living = tracker.find(census)
        user_s, system_s = sum(p.user_cpu_s for p in living), sum(p.system_cpu_s for p in living)
        meter.add_current_cpu(CpuTime(user_s, system_s))
        return living
    meter.add_current_cpu(tracker.cpu_time())
    if (memory_kib := tracker.memory_kib()) is None:
        return tracker.processes()
    meter.add_memory(memory_kib)
    return []


def _add_residents(residents: list[tuple[Meter, list[Process]]]) -> None:
    for meter, living in residents:
        meter.add_resident(living)


def _add_disk(subject: Subject) -> None:
    began = monotonic()
    subject.meter.add_disk(subject.disk.measure(subject.scratch))
    subject.is_slow = monotonic() - began > _PROMPT_S
