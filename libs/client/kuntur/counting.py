"""How many of some jobs are in each state: now, and as that changes."""

import asyncio
import contextlib
import math
from collections.abc import AsyncGenerator, Awaitable, Callable

from kuntur.errors import InputError, RefusedError
from kuntur.link import Link
from kuntur.selection import Targets, select_ids
from kuntur_bus.clock import monotonic
from kuntur_classad import Diagnostic
from kuntur_proto.commands import CountJobs, Tally
from kuntur_proto.subjects import Address

_REPAIR_POLL_S = 2.0
_SHORTEST_REST_S, _LONGEST_REST_S = 0.01, 0.25


class JobCounter:
    def __init__(self, link: Link, schedd: Callable[[], Awaitable[Address]], ids: Targets) -> None:
        selection = select_ids(ids)
        if not selection.clusters and not selection.jobs:
            raise InputError(Diagnostic("no jobs were named"))
        self._link, self._schedd = link, schedd
        self._all = CountJobs(selection.clusters, selection.jobs)

    async def count(self) -> Tally:
        singles = [CountJobs(clusters=(cluster,)) for cluster in self._all.clusters]
        singles += [CountJobs(jobs=(job,)) for job in self._all.jobs]
        if len(singles) > 1:  # in a sum, an unknown id would pass for one that has succeeded
            for single in singles:
                await self._ask(single)
        return await self.total()

    async def total(self) -> Tally:
        return await self._ask(self._all)

    async def changes(self) -> AsyncGenerator[Tally, None]:
        began = monotonic()
        with self._link.job_news() as news:
            tally = await self.count()
            yield tally
            while tally.idle or tally.running:
                # A busy pool has news all the time. Resting adds at most 5% to a wait.
                rest_s = (monotonic() - began) / 20
                await asyncio.sleep(min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_REPAIR_POLL_S):
                        await news.wait()
                news.clear()
                before, tally = tally, await self._ask(self._all, math.inf)
                if _counts(tally) != _counts(before):
                    yield tally

    async def _ask(self, request: CountJobs, patience_s: float | None = None) -> Tally:
        schedd = await self._schedd()
        tally: Tally = await self._link.ask(schedd, request, Tally, patience_s=patience_s)
        if not tally.total:
            named = ", ".join(map(str, (*request.clusters, *request.jobs)))
            raise RefusedError(f"there is no job {named} in the queue or in history")
        return tally


def _counts(tally: Tally) -> tuple[int, ...]:
    return tally.idle, tally.running, tally.held, tally.succeeded, tally.failed, tally.removed
