"""Reading a running job's files, from the startd that runs it."""

import asyncio
import itertools
from collections.abc import AsyncGenerator, Awaitable, Callable

from msgspec.structs import replace

from kuntur.errors import RefusedError
from kuntur.link import Link
from kuntur_classad import ClassAd
from kuntur_proto.commands import QueryQueue, Selection
from kuntur_proto.itinerary import QueryItinerary, WaitsFor, Whereabouts
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.subjects import Address, Role
from kuntur_proto.tail import Excerpt, NoSuchRun, Tail

_PAUSE_S = 0.2
_MAX_MISSES = 25
"""A run is in the queue a little before and a little after it is on its machine."""


async def tail(
    link: Link, find_schedd: Callable[[], Awaitable[Address]], request: Tail
) -> AsyncGenerator[bytes, None]:
    request = replace(request, schedd=(await find_schedd()).name or "")
    startd, request, excerpt = await _first(link, request)
    wanted = -request.start
    while True:
        if excerpt.data:
            yield excerpt.data
        wanted -= len(excerpt.data)
        if excerpt.final or not (request.follow or (excerpt.more and wanted > 0)):
            return
        request = replace(request, start=excerpt.end, run=excerpt.run)
        excerpt = await link.ask(startd, request, Excerpt | NoSuchRun)
        if isinstance(excerpt, NoSuchRun):
            message = f"job {request.job} has left its machine, and the rest cannot be read there"
            raise RefusedError(message, _where_next(request.job))


async def _first(link: Link, request: Tail) -> tuple[Address, Tail, Excerpt]:
    """A follower waits for an idle job, and then reads from the start."""
    schedd = Address(Role.SCHEDD, request.schedd)
    misses = itertools.count(1)
    while True:
        job = await _job(link, schedd, request.job)
        is_sent = job.string("Managed") == "External"
        copy = await _copy(link, schedd, request) if is_sent else None
        if request.follow and job.integer("JobStatus") == JobStatus.IDLE:
            request = replace(request, start=0)
        elif copy:
            return await _first(link, copy)
        elif name := job.string("RemoteHost").partition("@")[2]:
            startd = Address(Role.STARTD, name)
            answer = await link.ask(startd, request, Excerpt | NoSuchRun)
            if isinstance(answer, Excerpt):
                return startd, request, answer
            if next(misses) == _MAX_MISSES:
                raise RefusedError(
                    f"{name} does not run job {request.job}", _where_next(request.job)
                )
        else:
            status = JobStatus(job.integer("JobStatus"))
            waits = "--follow waits for it to start; " if status is JobStatus.IDLE else ""
            message = f"job {request.job} is {status.name.lower()}, not running"
            raise RefusedError(message, waits + _where_next(request.job))
        await asyncio.sleep(_PAUSE_S)


async def _copy(link: Link, schedd: Address, request: Tail) -> Tail | None:
    """The same request for the job's copy, once that exists."""
    where: Whereabouts = await link.ask(schedd, QueryItinerary(request.job), Whereabouts)
    if where.waits_for is not WaitsFor.COPY:
        return None
    leg = where.itinerary.legs[-1]
    if (name := leg.schedd_in_pool) is None:
        message = f"job {request.job} has been sent to '{leg.destination}', outside this pool"
        there = f"until it ends, only its copy {leg.copy} there has output; " if leg.copy else ""
        raise RefusedError(message, there + _where_next(request.job))
    if not leg.copy:
        return None
    copy = JobId(*map(int, leg.copy.split(".")))
    return replace(request, schedd=name or request.schedd, job=copy)


async def _job(link: Link, schedd: Address, id: JobId) -> ClassAd:
    query = QueryQueue(Selection(jobs=(id,)), ("JobStatus", "RemoteHost", "Managed"))
    if not (jobs := await link.pages(schedd, query)):
        hint = f"if it has finished, its output is in its files; {_where_next(id)}"
        raise RefusedError(f"job {id} is not in the queue", hint)
    return jobs[0]


def _where_next(job: JobId) -> str:
    return f"'kuntur why {job}' says where it stands"
