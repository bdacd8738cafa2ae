"""Carries out a core's instructions at one site, through the back end that its words name."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import partial
from typing import Any, Protocol

from kuntur.plugins import (
    Errand,
    FilesError,
    OpenSite,
    Sighting,
    Site,
    SiteContext,
    UnreachableError,
)
from kuntur_bus import clock
from kuntur_bus.errors import BusError
from kuntur_classad.plugins import FAULTS, Group, PluginError, by_name
from kuntur_job_router.backends.kuntur.site import KunturSite
from kuntur_job_router.core import Core
from kuntur_job_router.core.instructions import (
    Cancel,
    Edit,
    Fault,
    Fetch,
    Fetched,
    Forget,
    Open,
    Parcel,
    SiteFailure,
    SiteInstruction,
    Submit,
)
from kuntur_job_router.files import SourceFiles
from kuntur_proto.jobs import Count, Outcome, Usage
from kuntur_proto.reasons import clip
from kuntur_proto.wire import decode_any, encode

log = logging.getLogger(__name__)

_CALLS_PER_OWNER = 32
"""Submissions and fetches at once. One owner's hung filesystem thus holds up nobody else."""
_CLOSE_S = 5.0
_Told = list[tuple[str, Outcome | None, Count, str, Usage]]


class Home(Protocol):
    """The attachment that a link works for."""

    core: Core

    def wake(self) -> None: ...
    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]: ...
    async def confirm(self) -> None:
        """Returns once the schedd has said that no other router has taken over."""

    async def flush(self) -> None:
        """Returns once the schedd has committed every move so far."""


class Link:
    """Lasts until a call fails. Then all its calls are given up, and the core opens another."""

    def __init__(self, home: Home, context: SiteContext) -> None:
        self._home = home
        self._context = context
        self._schedd = context.schedd
        self._words = context.words
        self._kind = context.words[0].lower() if context.words else ""
        self._site: Site
        self._tasks: set[asyncio.Task[None]] = set()
        self._turns = defaultdict[str, asyncio.Semaphore](
            partial(asyncio.Semaphore, _CALLS_PER_OWNER)
        )
        self.failed = False

    def carry_out(self, instruction: SiteInstruction) -> None:
        match instruction:
            case Open(parcels=parcels):
                self._start(partial(self._open, parcels))
            case Submit(parcels=parcels):
                by_owner = defaultdict[str, list[Errand]](list)
                for errand in map(self._errand, parcels):
                    by_owner[errand.owner].append(errand)
                for errands in by_owner.values():
                    self._start(partial(self._submit, errands), [e.run for e in errands])
            case Fetch(parcel=parcel):
                self._start(partial(self._fetch, instruction), [parcel.run])
            case Cancel(runs=runs):
                self._start(lambda: self._site.cancel(runs))
            case Edit():
                self._start(partial(self._edit, instruction))
            case Forget(runs=runs):
                self._start(lambda: self._site.forget(runs))

    def _start(self, call: Callable[[], Awaitable[None]], runs: Sequence[int] = ()) -> None:
        async def contained() -> None:
            try:
                await call()
            except FAULTS as error:
                self._fail(error, Fault.CRASHED, runs)
            self._home.wake()

        if not self.failed:
            self._tasks.add(task := self._home.spawn(contained()))
            task.add_done_callback(self._tasks.discard)

    async def _open(self, parcels: Sequence[Parcel]) -> None:
        try:
            self._site = _backend(self._kind)(self._context)
        except (ValueError, PluginError) as error:
            self._give_up(SiteFailure(Fault.UNUSABLE, f"{self._name} cannot be used: {error}"))
            return
        except FAULTS as error:
            self._fail(error, Fault.UNUSABLE)
            return
        fault, report = Fault.UNUSABLE, self._home.core.on_recovered
        try:
            sightings = await self._site.recover([self._errand(parcel) for parcel in parcels])
            while True:
                _check(sightings)
                await self._vouch_for(sightings)
                report(self._words, sightings, clock.now())
                self._home.wake()
                fault, report = Fault.CRASHED, self._home.core.on_sightings
                await asyncio.sleep(0)
                sightings = await self._site.watch()
        except FAULTS as error:
            self._fail(error, fault)
        finally:
            await self._close()

    async def _close(self) -> None:
        try:
            async with asyncio.timeout(_CLOSE_S):
                await self._site.close()
        except FAULTS as error:
            log.warning("cannot close %s: %r", self._name, error)

    async def _vouch_for(self, sightings: Sequence[Sighting]) -> None:
        """What looks like a stray may be the copy of a router that has replaced this one."""
        if any(seen.run not in self._home.core.attempts.by_run for seen in sightings):
            await self._home.confirm()

    async def _submit(self, errands: Sequence[Errand]) -> None:
        async with self._turns[errands[0].owner]:
            sightings = await self._site.submit(errands)
        _check(sightings)
        if {seen.run for seen in sightings} != {errand.run for errand in errands}:
            raise RuntimeError("submit did not answer for each job")
        self._home.core.on_submitted(self._words, sightings, clock.now())

    async def _edit(self, edit: Edit) -> None:
        """Only routed jobs have hooks, and a route always leads to a Kuntur schedd."""
        assert isinstance(self._site, KunturSite)
        self._home.core.on_edited(edit, await self._site.edit(edit.changes), clock.now())

    async def _fetch(self, fetch: Fetch) -> None:
        if fetch.after_moves:
            await self._home.flush()
        errand = self._errand(fetch.parcel)
        files = errand.files
        assert isinstance(files, SourceFiles)
        failure = None
        try:
            async with self._turns[errand.owner]:
                await self._site.fetch(errand)
        except FilesError as error:
            failure = error.failure
        result = Fetched(files.outputs, files.output_bytes, failure)
        self._home.core.on_fetched(errand.run, result, clock.now())

    def _errand(self, parcel: Parcel) -> Errand:
        run, job, source, ad, spooled, remote_id = parcel
        files = SourceFiles(self._context.shell.bus, self._schedd, run, source)
        return Errand(run, job, source.string("Owner"), ad, files, spooled, remote_id)

    @property
    def _name(self) -> str:
        return f"the site '{' '.join(self._words)}'"

    def _fail(self, error: BaseException, fault: Fault, runs: Sequence[int] = ()) -> None:
        if isinstance(error, UnreachableError | BusError):
            failure = SiteFailure(Fault.UNREACHABLE, f"{self._name} cannot be reached: {error}")
        else:
            reason = f"the grid back end '{self._kind}' has failed: {error!r}"
            failure = SiteFailure(fault, reason, tuple(runs))
            log.error("%s", reason, exc_info=error)
        self._give_up(failure)

    def _give_up(self, failure: SiteFailure) -> None:
        if self.failed:
            return
        self.failed = True
        log.warning("schedd %s: %s", self._schedd, failure.reason)
        for task in self._tasks - {asyncio.current_task()}:
            task.cancel()
        failure = failure._replace(reason=clip(failure.reason))
        self._home.core.on_site_failed(self._words, failure, clock.now())
        self._home.wake()


def _check(sightings: Sequence[Sighting]) -> None:
    """The schedd refuses a batch of moves whole, so what it cannot read must not get into one."""
    told = [
        (seen.remote_id, seen.outcome, seen.starts, seen.host, seen.usage) for seen in sightings
    ]
    decode_any(encode(told), _Told)


def _backend(kind: str) -> OpenSite:
    installed = by_name(Group.GRID_BACKENDS)
    if kind not in installed:
        known = ", ".join(sorted(installed)) or "none"
        raise ValueError(f"the router has no grid back end '{kind}'; it has {known}")
    opener: OpenSite = installed[kind].load()
    return opener
