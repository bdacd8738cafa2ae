"""The figures behind the charts. Taking them is all that is done while nobody looks."""

import asyncio
import logging
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from statistics import fmean
from typing import NamedTuple

import kuntur
from kuntur_web.machines import Machines
from kuntur_web.pool import Json, Pool, Query

log = logging.getLogger(__name__)

_WATCHED_S, _UNWATCHED_S = 1.5, 15.0
_KEPT_S = 86_400
_SPANS_S = {"15m": 900, "1h": 3600, "6h": 21_600, "24h": _KEPT_S}
_POINTS = 90
_RATE_S = 30
"""Throughput is an average over at least so long."""
_OWNERS = 6

Point = dict[str, float]


class Sample(NamedTuple):
    at: float
    idle: int
    running: int
    held: int
    ended: int
    """Jobs that have finished since the first sample."""
    cpu_percent: float
    memory_percent: float


@dataclass(slots=True)
class _Present:
    owners: dict[str, Counter[str]] = field(default_factory=dict)
    capacity: Counter[str] = field(default_factory=Counter)
    schedds: int = 0
    silent: list[str] = field(default_factory=list)
    """The schedds that did not answer."""


class Sampler:
    def __init__(self, pool: Pool, machines: Machines) -> None:
        self._pool = pool
        self._machines = machines
        self._samples: deque[Sample] = deque()
        self._breaks: deque[float] = deque(maxlen=1000)
        """When the pool was lost. The charts have a gap there."""
        self._present = _Present()
        self._trouble = ""
        self._ended = 0
        self._marks: dict[str, tuple[str, int]] = {}
        self._turn = asyncio.Lock()
        self._rested_at = 0.0

    async def run(self) -> None:
        while True:
            try:
                await self._refresh()
            except Exception:
                log.exception("failed to sample the pool")
            await asyncio.sleep(_UNWATCHED_S)

    async def health(self, _: Query) -> Json:
        await self._refresh()
        if self._trouble:
            raise kuntur.UnavailableError(self._trouble)
        return {"silent": self._present.silent}

    async def overview(self, query: Query) -> Json:
        await self.health(query)
        present, span_s = self._present, _SPANS_S.get(query.get("span", ""), _SPANS_S["15m"])
        owners = sorted(present.owners.items(), key=lambda item: (-item[1].total(), item[0]))
        return {
            "points": chart_points(list(self._samples), list(self._breaks), span_s),
            "now": self._samples[-1]._asdict(),
            "capacity": present.capacity,
            "schedds": present.schedds,
            "owners": [{"name": name, **counts} for name, counts in owners[:_OWNERS]],
            "more_owners": len(owners[_OWNERS:]),
        }

    async def _refresh(self) -> None:
        """However many look, the pool is asked no more often than for one."""
        async with self._turn:
            if (began := time.monotonic()) < self._rested_at:
                return
            try:
                await self._sample()
            except kuntur.KunturError as error:
                if not self._trouble:
                    self._breaks.append(time.time())
                self._trouble = error.diagnostic.message
                self._rested_at = time.monotonic() + _WATCHED_S
            else:
                self._trouble = ""
                self._rested_at = began + _WATCHED_S

    async def _sample(self) -> None:
        present, schedds = _Present(), await self._pool.schedds()
        present.schedds = len(schedds)
        await asyncio.gather(*(self._count(present, *schedd) for schedd in schedds.items()))
        present.silent.sort()
        if present.silent and len(present.silent) == len(schedds):
            raise kuntur.UnavailableError(f"the schedd {present.silent[0]} does not answer")
        present.capacity = use = await self._capacity()
        jobs: Counter[str] = Counter()
        for counts in present.owners.values():
            jobs.update(counts)
        shares = (100 * use[f"{it}_used"] / (use[it] or 1) for it in ("cpus", "memory"))
        now = time.time()
        self._present = present
        self._samples.append(
            Sample(now, jobs["idle"], jobs["running"], jobs["held"], self._ended, *shares)
        )
        while self._samples[0].at < now - _KEPT_S:
            self._samples.popleft()

    async def _count(self, present: _Present, name: str, schedd: kuntur.Client) -> None:
        try:
            summary = await schedd.summary()
        except kuntur.KunturError:
            present.silent.append(name)
            return
        for owner, tally in summary.owners.items():
            counts = present.owners.setdefault(owner, Counter())
            counts.update(idle=tally.idle, running=tally.running, held=tally.held)
        ended = summary.finished
        instance, before = self._marks.get(name, (summary.instance, ended))
        self._ended += ended - before if instance == summary.instance else ended
        self._marks[name] = summary.instance, ended

    async def _capacity(self) -> Counter[str]:
        machines = await self._machines.everyone()
        total = Counter(machines=len(machines))
        for machine in machines:
            total.update(machine.amounts)
        return total


def chart_points(samples: list[Sample], breaks: list[float], span_s: float) -> list[Point | None]:
    """The last `span_s` in about `_POINTS` averages, with None wherever the pool was lost."""
    rated, behind = [], 0
    for number, sample in enumerate(samples):
        while behind + 1 < number and samples[behind + 1].at <= sample.at - _RATE_S:
            behind += 1
        if sample.at >= samples[-1].at - span_s:
            earlier = samples[behind]
            rate = 60 * (sample.ended - earlier.ended) / max(sample.at - earlier.at, _RATE_S)
            rated.append(sample._asdict() | {"per_minute": rate})
    # By whole seconds, so that a point keeps its value from one look to the next.
    step_s = max(1, round((rated[-1]["at"] - rated[0]["at"]) / _POINTS))
    points: list[Point] = []
    for _, grouped in groupby(rated, lambda point: point["at"] // step_s):
        group = list(grouped)
        points.append({key: round(fmean(point[key] for point in group), 2) for key in group[0]})
    chart: list[Point | None] = [points[0]]
    for before, point in pairwise(points):
        if any(before["at"] < at <= point["at"] for at in breaks):
            chart.append(None)
        chart.append(point)
    return chart
