"""The client of one pool and one of its schedds."""

import asyncio
import contextlib
import math
import os
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kuntur.errors import RefusedError, UnavailableError
from kuntur.instances import ServiceInstance, find_instances
from kuntur.link import ANSWER_S, Link, new_key
from kuntur.selection import Target, checked_constraint, parse_id, select, select_ids
from kuntur_bus.clock import monotonic
from kuntur_classad import ClassAd, Diagnostic, InputError
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_proto.admin import GetKnobs, KnobValue, KnobValues, Reload, Reloaded
from kuntur_proto.ads import QueryAds
from kuntur_proto.commands import (
    KEY_LIFETIME_S,
    Act,
    Acted,
    Action,
    CountJobs,
    Edited,
    QueryHistory,
    QueryQueue,
    Tally,
)
from kuntur_proto.copies import AllowRouter, Guest, Guests, ListGuests
from kuntur_proto.events import Event, EventFilter, EventPage, ReadEvents
from kuntur_proto.jobs import JobId
from kuntur_proto.machines import CancelDrain, Drain, Draining, Speed
from kuntur_proto.matching import PrioritySet, QueryShares, SetPriority
from kuntur_proto.reasons import clip
from kuntur_proto.routing import QueryRoutes, Trial
from kuntur_proto.sites import (
    SLOTS_ONLY,
    Advertise,
    Advertised,
    PoolSurveyed,
    SurveyPool,
    Withdraw,
    Withdrawn,
)
from kuntur_proto.subjects import ANY_INSTANCE, COLLECTOR, NEGOTIATOR, ROUTER, Address, Role
from kuntur_proto.tail import Tail

if TYPE_CHECKING:
    from kuntur.fetching import Delivery
    from kuntur.submitting import DryRun, Submission
    from kuntur_config import Config
    from kuntur_jobspec import SubmitContext, SubmitFile
    from kuntur_proto.why import Explanation

_REPAIR_POLL_S = 2.0
_LONG_POLL_S = 5.0
_RELOAD_S = 60.0
_SHORTEST_REST_S, _LONGEST_REST_S = 0.01, 0.25


class Client:
    """Connects on first use. Use it with `async with`, or call `close`.

    `pool` is a pool's directory or a user's ticket; the default is KUNTUR_POOL, else the personal
    pool. While the pool is up, a request is repeated for `patience_s` if its service or the bus is
    away. With a site's `ticket`, it speaks as that site to the pool that made the ticket.

    A *target* is a cluster (12), a job ("12.0") or an owner ("alice"). A job is selected if it
    belongs to any of the targets, or there are none, and the constraint is true for it.
    """

    def __init__(
        self,
        pool: str | os.PathLike[str] | None = None,
        *,
        schedd: str | None = None,
        patience_s: float = 30.0,
        ticket: str | os.PathLike[str] | None = None,
    ) -> None:
        if schedd == "":
            raise InputError(Diagnostic("the name of a schedd cannot be empty"))
        try:
            directory = PoolDirectory.locate(None if pool is None else Path(pool))
        except PoolError as error:
            raise UnavailableError(str(error)) from None
        self._named_schedd = self._schedd_name = schedd
        self._link = Link(directory, min(patience_s, KEY_LIFETIME_S / 2), ticket)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._link.close()

    def read_submit(
        self,
        text: str,
        *,
        source: str = "<submit>",
        settings: Sequence[str] = (),
        append: Sequence[str] = (),
        queue: str | None = None,
    ) -> "SubmitFile":
        """Reads a submit file's text, for the current directory. Needs no running pool.

        `settings` are `key = value` lines that stand before the text, and `append` lines that
        stand before each queue statement. `queue` is what follows that word, for a text without
        such a statement. Diagnostics call the text `source`.
        """
        from kuntur_jobspec import read_submit

        context = self._context()
        return read_submit(
            text, source=source, context=context, settings=settings, append=append, queue=queue
        )

    def command_job(self, argv: Sequence[str], *, settings: Sequence[str] = ()) -> "SubmitFile":
        """Describes one job that runs exactly these words."""
        from kuntur_jobspec import command_job

        return command_job(argv, context=self._context(), settings=settings)

    def dry_run(self, file: "SubmitFile", *, spool: bool = False) -> "DryRun":
        """The `ads` that `submit` would queue, and its `warnings`. Needs no running pool."""
        from kuntur.submitting import dry_run

        return dry_run(file, spool, self._link.user())

    async def submit(self, file: "SubmitFile", *, spool: bool = False) -> "Submission":
        """Queues all the jobs or none, and gives their `cluster`, `count` and `warnings`.

        With `spool`, or if the schedd cannot see their directory, their inputs are sent along.
        The answer is then `spooled`, and the outputs have to be fetched.
        """
        from kuntur.submitting import submit

        return await submit(self._link, await self._schedd(), file, spool)

    async def fetch(self, ids: Iterable[Target], *, discard: bool = False) -> "Delivery":
        """Puts the outputs and user logs that these jobs have in the spool where they belong.

        The answer has the `jobs` whose outputs came, and `problems`. `discard` deletes them from
        the spool instead.
        """
        from kuntur.fetching import Fetcher

        return await Fetcher(self._link, await self._schedd(), discard=discard).fetch(
            select_ids(ids)
        )

    async def queue(
        self,
        targets: Iterable[Target] = (),
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """The jobs in the queue, in the order of their ids."""
        query = QueryQueue(select(targets, constraint), _projection(attributes), limit)
        return await self._link.pages(await self._schedd(), query)

    async def history(
        self,
        targets: Iterable[Target] = (),
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """The jobs that have left the queue, the latest first."""
        query = QueryHistory(select(targets, constraint), _projection(attributes), limit)
        return await self._link.pages(await self._schedd(), query)

    async def ads(
        self,
        my_type: str | None = None,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """The collector's ads of one type, such as "Machine", in the order of their names."""
        query = QueryAds(my_type, checked_constraint(constraint), _projection(attributes), limit)
        return await self._link.pages(COLLECTOR, query)

    async def advertise(self, ad: ClassAd) -> Advertised:
        """Puts a site's ad into the pool. Only for admins and for that site.

        The answer has its `lifetime_s`. If its UpdateSequenceNumber is no higher than that of the
        site's ad so far, that ad stays, and the answer has its number as `kept`.
        """
        answer: Advertised = await self._link.ask(COLLECTOR, Advertise(ad), Advertised)
        return answer

    async def survey(self) -> PoolSurveyed:
        """The pool's `total_cpus` and `free_cpus`, and the schedd's `running_jobs` and
        `waiting_jobs`. A site's ticket is enough for it."""
        request = SurveyPool((await self._schedd()).name or "")
        answer: PoolSurveyed = await self._link.ask(COLLECTOR, request, PoolSurveyed)
        return answer

    async def withdraw(self, site: str) -> None:
        """Takes a site's ad out of the pool. Jobs that are there go on."""
        await self._link.ask(COLLECTOR, Withdraw(site), Withdrawn)

    async def act(
        self,
        action: str,
        targets: Iterable[Target] = (),
        *,
        constraint: str | None = None,
        reason: str = "",
        force: bool = False,
    ) -> Acted:
        """Does "hold", "release", "remove" or "vacate". The constraint "true" selects every job.

        The answer counts the jobs `changed`, and has `problems` for what was named in vain.
        With `force`, a removal does not wait for the copy of a routed or grid job to end.
        """
        selection = select(targets, constraint)
        if not (selection.clusters or selection.jobs or selection.owners or constraint):
            raise InputError(Diagnostic(f"no jobs were named to {action}"))
        acted: Acted = await self._link.ask(
            await self._schedd(),
            Act(new_key(), Action(action), selection, clip(reason), force),
            Acted,
            if_unsure="'kuntur q' shows the state of the jobs once the pool is back",
        )
        return acted

    async def edit(
        self,
        targets: Iterable[Target],
        attributes: Mapping[str, str],
        *,
        constraint: str | None = None,
        allow_near_miss: bool = False,
    ) -> Edited:
        """Sets attributes, each to a ClassAd expression's text, in all the jobs or in none.

        The answer has their `count`, and `warnings`.
        """
        from kuntur.editing import edit, read_values

        selection = select(targets, constraint)
        if selection == select(()):
            raise InputError(Diagnostic("no jobs were named to edit"))
        changes = read_values(attributes)
        return await edit(self._link, await self._schedd(), selection, changes, allow_near_miss)

    async def why(self, job: Target, *, machine: str | None = None) -> "Explanation":
        """Why the job is where it is: `summary`, `evidence`, `advice` and `verdicts`.

        A cluster stands for its first job. For an idle job, `machine` narrows it to that machine
        or slot.
        """
        from kuntur.why import why

        return await why(self._link, await self._schedd(), _one_job(job), machine)

    async def routes(
        self,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """An ad for each route and source schedd; only for this client's, if it has named one."""
        from kuntur.routing import list_routes

        wanted = checked_constraint(constraint), _projection(attributes), limit
        return await list_routes(self._link, QueryRoutes(*wanted, schedd=self._named_schedd))

    async def try_routes(self, job: Target | ClassAd, *, config: "Config | None" = None) -> Trial:
        """The `decision` that the routes would make now, and the chosen one's `ad`.

        They are those of `config`, else the running router's, else those in the pool's files.
        """
        from kuntur.routing import try_routes
        from kuntur.why import find_job

        if not isinstance(job, ClassAd):
            job = await find_job(self._link, await self._schedd(), _one_job(job))
        return await try_routes(self._link, (await self._schedd()).name or "", job, config)

    async def shares(
        self,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[ClassAd]:
        """An ad for each submitter, accounting group and concurrency limit that is in use."""
        query = QueryShares(checked_constraint(constraint), _projection(attributes), limit)
        return await self._link.pages(NEGOTIATOR, query)

    async def set_priority(
        self,
        submitter: str,
        *,
        factor: float | None = None,
        floor: float | None = None,
        ceiling: float | None = None,
        reset_usage: bool = False,
    ) -> PrioritySet:
        """For admins. A factor of 0 is the default, and a ceiling of 0 is none."""
        request = SetPriority(submitter, factor, floor, ceiling, reset_usage)
        answer: PrioritySet = await self._link.ask(NEGOTIATOR, request, PrioritySet)
        return answer

    def tail(
        self,
        job: Target,
        file: str | None = None,
        *,
        stderr: bool = False,
        last_bytes: int | None = None,
        follow: bool = False,
    ) -> AsyncGenerator[bytes, None]:
        """The stdout of a running job of yours, its stderr, or a file below its directory.

        `follow` waits for an idle job to start, and goes on until that run ends.
        """
        from kuntur.tailing import tail

        if last_bytes is not None and last_bytes < 1:
            raise InputError(
                Diagnostic(f"cannot show the last {last_bytes} bytes; ask for 1 or more")
            )
        start = -min(last_bytes or 2**62, 2**62)
        name = os.fsencode(file or "")
        return tail(self._link, self._schedd, Tail("", _one_job(job), start, name, stderr, follow))

    async def drain(
        self, startd: str, *, speed: str = "graceful", resume: bool = False, reason: str = ""
    ) -> Draining:
        """Empties a machine "graceful", "quick" or "fast". Only for admins.

        The answer counts the `jobs` that are on their way out, and has the `longest_s` they have.
        """
        return await self._command_startd(
            startd, Drain(new_key(), Speed(speed), resume, clip(reason))
        )

    async def cancel_drain(self, startd: str) -> Draining:
        """Lets a machine take jobs again. Refused if it is not being drained."""
        return await self._command_startd(startd, CancelDrain(new_key()))

    async def guests(self) -> tuple[Guest, ...]:
        """The routers of other pools that the schedd knows: `name`, `owners` and `copies`."""
        answer: Guests = await self._link.ask(await self._schedd(), ListGuests(), Guests)
        return answer.guests

    async def allow_guest(
        self,
        name: str,
        owners: Sequence[str],
        *,
        forget: bool = False,
        uids: Mapping[str, int] | None = None,
    ) -> None:
        """Sets for whom another pool's router may place jobs in the schedd. Only for admins.

        With no owners and `forget`, the jobs that it has placed are removed. `uids` has the
        assigned accounts among the owners.
        """
        request = AllowRouter(name, tuple(owners), forget, dict(uids or {}))
        await self._link.ask(await self._schedd(), request, Guests)

    async def count(self, ids: Iterable[Target]) -> Tally:
        """How many of these jobs are in each state. Refuses an id that the schedd does not know."""
        request = _count_jobs(ids)
        singles = [CountJobs(clusters=(cluster,)) for cluster in request.clusters]
        singles += [CountJobs(jobs=(job,)) for job in request.jobs]
        if len(singles) > 1:  # in a sum, an unknown id would pass for one that has succeeded
            for single in singles:
                await self._count(single, None)
        return await self._count(request, None)

    async def progress(self, ids: Iterable[Target]) -> AsyncGenerator[Tally, None]:
        """The `count` now and whenever it changes, until no job is idle or running.

        After its first answer, it outlasts any restart for as long as the pool is up.
        """
        request, began = _count_jobs(ids), monotonic()
        with self._link.job_news() as news:
            tally = await self.count([*request.clusters, *request.jobs])
            yield tally
            while tally.idle or tally.running:
                # A busy pool has news all the time. Resting adds at most 5% to a wait.
                rest_s = (monotonic() - began) / 20
                await asyncio.sleep(min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_REPAIR_POLL_S):
                        await news.wait()
                news.clear()
                before, tally = tally, await self._count(request, math.inf)
                if _counts(tally) != _counts(before):
                    yield tally

    async def events(
        self,
        *,
        cursor: str | None = None,
        since: float | None = None,
        ids: Iterable[Target] = (),
        types: Sequence[str] = (),
        follow: bool = False,
    ) -> AsyncGenerator[tuple[str, Event], None]:
        """Events in order, each with the cursor that resumes after it.

        They start after `cursor`, else at `since` (seconds since the epoch), else now when
        following and at the oldest stored event when not. `follow` waits for new ones, through
        any restart, for as long as the pool is up.
        """
        selection = select_ids(ids)
        wanted = EventFilter(tuple(types), selection.clusters, selection.jobs)
        if cursor is None and since is None and not follow:
            since = 0.0
        # The first read does not wait: its cursor pins down "now" before anything can restart.
        request = ReadEvents(wanted, cursor, since)
        patience_s = None
        while True:
            page: EventPage = await self._link.ask(
                COLLECTOR,
                request,
                EventPage,
                answer_s=request.wait_s + ANSWER_S,
                patience_s=patience_s,
            )
            for entry in page.events:
                yield entry
            if page.caught_up and not follow:
                return
            request = ReadEvents(wanted, page.cursor, wait_s=_LONG_POLL_S if follow else 0.0)
            patience_s = math.inf if follow else None

    async def services(self) -> list[Address]:
        """The collector, the negotiator, a router if one runs, and every schedd and startd."""
        ads = await self.ads(constraint=SLOTS_ONLY, attributes=["AuthenticatedIdentity"])
        senders = {ad.string("AuthenticatedIdentity").partition(" ") for ad in ads}
        named = [Address(Role(role), name) for role, _, name in sorted(senders)]
        routers = [ROUTER] if await self._link.listens(ROUTER) else []
        return [COLLECTOR, NEGOTIATOR, *routers, *named]

    async def instances(self, service: Address | None = None) -> list[ServiceInstance]:
        """The processes of this service, or of all that answer: their states, what each holds,
        and counts of the work that each has done."""
        if service is not None:
            return await find_instances(self._link, service, ANSWER_S)

        async def if_any(service: Address) -> list[ServiceInstance]:
            try:
                return await find_instances(self._link, service, 0)
            except UnavailableError:
                return []

        found = await asyncio.gather(*map(if_any, await self.services()))
        return [one for replicas in found for one in replicas]

    async def knobs(
        self, service: Address, names: Sequence[str], *, instance: str | None = None
    ) -> tuple[KnobValue, ...]:
        """As that instance of the running service has them, or else any one of its instances.
        That may not be what the files now say."""
        answer: KnobValues = await self._link.ask(
            service, GetKnobs(tuple(names)), KnobValues, instance=instance or ANY_INSTANCE
        )
        return answer.knobs

    async def reload(
        self, service: Address, *, rehearsal: bool = False, instance: str | None = None
    ) -> tuple[str, ...]:
        """Has that instance of the service, or else each one, read its configuration again. Gives
        the warnings about it.

        Raises RefusedError if an instance keeps the configuration that it had. A `rehearsal`
        raises the same, but applies nothing.
        """
        ids = [instance] if instance else [one.instance for one in await self.instances(service)]
        ask = partial(self._link.ask, service, Reload(rehearsal), Reloaded, answer_s=_RELOAD_S)
        answers = await asyncio.gather(*(ask(instance=id, patience_s=ANSWER_S) for id in ids))
        return tuple(dict.fromkeys(warning for answer in answers for warning in answer.warnings))

    async def _schedd(self) -> Address:
        self._schedd_name = self._schedd_name or await self._link.own_schedd()
        return Address(Role.SCHEDD, self._schedd_name)

    async def _command_startd(self, name: str, command: Drain | CancelDrain) -> Draining:
        known = [service.name for service in await self.services() if service.role is Role.STARTD]
        if name not in known:
            hint = "'kuntur status' shows its name in each of its slots, after the @"
            raise RefusedError(f"the pool has no startd named '{name}'", hint)
        if_unsure = "'kuntur status' shows the state of its slots once the pool is back"
        startd = Address(Role.STARTD, name)
        answer: Draining = await self._link.ask(startd, command, Draining, if_unsure=if_unsure)
        return answer

    def _context(self) -> "SubmitContext":
        from kuntur.submitting import submit_context

        return submit_context(self._link.directory.config("SUBMIT"), self._link.user())

    async def _count(self, request: CountJobs, patience_s: float | None) -> Tally:
        tally: Tally = await self._link.ask(
            await self._schedd(), request, Tally, patience_s=patience_s
        )
        if not any(_counts(tally)):
            named = ", ".join(map(str, (*request.clusters, *request.jobs)))
            raise RefusedError(f"there is no job {named} in the queue or in history")
        return tally


def _one_job(job: Target) -> JobId:
    id = parse_id(str(job))
    return id if isinstance(id, JobId) else JobId(id, 0)


def _projection(attributes: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if attributes is None else tuple(attributes)


def _count_jobs(ids: Iterable[Target]) -> CountJobs:
    selection = select_ids(ids)
    if not selection.clusters and not selection.jobs:
        raise InputError(Diagnostic("no jobs were named"))
    return CountJobs(selection.clusters, selection.jobs)


def _counts(tally: Tally) -> tuple[int, ...]:
    return tally.idle, tally.running, tally.held, tally.succeeded, tally.failed, tally.removed
