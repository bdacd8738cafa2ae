"""The client as the `kuntur` command uses it. What is added here is no part of the Python API."""

import asyncio
import contextlib
import copy
import os
import pwd
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Self

from kuntur.ads import job_id
from kuntur.client import Client
from kuntur.errors import RefusedError, UnavailableError
from kuntur.link import ANSWER_S, new_key
from kuntur.selection import Target, Targets, one_job, select
from kuntur_classad import ClassAd
from kuntur_proto.admin import Examine, Examined, GetKnobs, KnobValue, KnobValues, Reload, Reloaded
from kuntur_proto.commands import (
    Act,
    Acted,
    Action,
    Census,
    CountJobs,
    Edit,
    Edited,
    QueryHistory,
    Selection,
    TakeCensus,
    Tally,
)
from kuntur_proto.copies import AllowRouter, Guest, Guests, ListGuests
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.machines import CancelDrain, Drain, Draining, Speed
from kuntur_proto.matching import PrioritySet, SetPriority
from kuntur_proto.reasons import clip
from kuntur_proto.routing import Trial
from kuntur_proto.sites import (
    SLOTS_ONLY,
    Advertise,
    Advertised,
    PoolSurveyed,
    SurveyPool,
    Withdraw,
    Withdrawn,
)
from kuntur_proto.subjects import ANY_INSTANCE, COLLECTOR, NEGOTIATOR, ROUTER, WEB, Address, Role

if TYPE_CHECKING:
    from kuntur.instances import ServiceInstance
    from kuntur.submitting import DryRun, Submission
    from kuntur_config import Config
    from kuntur_jobspec import SubmitFile

STAYS_TEN_DAYS = "leave_in_queue = JobStatus == 4 && time() - CompletionDate < 864000"
"""HTCondor's users wait for a spooled job to show as completed, then fetch and remove it."""

_RELOAD_S = 60.0
_EXAMINE_S = 10.0
_REST_FACTOR, _SHORTEST_REST_S, _LONGEST_REST_S = 5, 1.0, 30.0
_QUIET_S = 5.0


class ToolClient(Client):
    """With a site's `ticket`, it speaks as that site to the pool that made the ticket."""

    def __init__(
        self,
        pool: str | os.PathLike[str] | None = None,
        *,
        schedd: str | None = None,
        patience_s: float = 30.0,
        ticket: str | os.PathLike[str] | None = None,
    ) -> None:
        super().__init__(pool, schedd=schedd, patience_s=patience_s)
        self._link.site_ticket = ticket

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

    def is_borrowed(self) -> bool:
        """Whether the ticket is not this account's, so that its jobs cannot use our files."""
        try:
            return self._link.user() != pwd.getpwuid(os.geteuid()).pw_name
        except KeyError:
            return True

    def preview(self, file: "SubmitFile", *, spool: bool = False, cluster: int = 1) -> "DryRun":
        """The `ads` that `enqueue` would queue, and its `warnings`. Needs no running pool."""
        from kuntur.submitting import dry_run

        return dry_run(file, spool, self._link.user(), cluster)

    async def enqueue(self, file: "SubmitFile", *, spool: bool = False) -> "Submission":
        """Queues all the jobs or none, and gives their `cluster`, `count` and `warnings`.

        With `spool`, or if the schedd cannot see their directory, their inputs are sent along.
        The answer is then `spooled`, and the outputs have to be fetched.
        """
        from kuntur.submitting import submit

        return await submit(self._link, await self._schedd(), file, spool)

    async def act_on(
        self,
        action: Action,
        selection: Selection,
        reason: str,
        *,
        force: bool = False,
        fast: bool = False,
        subcode: int = 0,
    ) -> Acted:
        """As HTCondor acts. `fast` leaves a job no time to vacate, and `subcode` is a hold's."""
        return await self._act(
            Act(new_key(), action, selection, clip(reason), force, fast, subcode, marks=True)
        )

    async def change(
        self,
        selection: Selection,
        changes: ClassAd,
        *,
        allow_near_miss: bool = False,
        rehearsal: bool = False,
    ) -> Edited:
        """As `edit`, with values that have been read. A `rehearsal` changes nothing."""
        from kuntur.editing import edit

        request = Edit(new_key(), selection, changes, allow_near_miss, rehearsal)
        return await edit(self._link, await self._schedd(), request)

    async def listing(
        self,
        targets: Targets,
        constraint: str | None,
        attributes: Sequence[str] | None,
        limit: int | None,
    ) -> Sequence[ClassAd]:
        """As `queue`, but only to be read, and quickest by `column_of`."""
        return await self._queue(targets, constraint, attributes, limit)

    async def editable(self, ids: Targets) -> list[JobId]:
        """Those of these jobs that are in the queue, and not being removed."""
        constraint = f"JobStatus != {JobStatus.REMOVED:d}"
        ads = await self.queue(ids, constraint=constraint, attributes=["ClusterId", "ProcId"])
        return list(map(job_id, ads))

    async def await_logs(self, clusters: Sequence[int]) -> None:
        """Waits briefly until the user logs have these clusters' events so far."""
        request = CountJobs(tuple(clusters), await_logs=True)
        await self._link.ask(await self._schedd(), request, Tally, patience_s=0)

    def user(self) -> str:
        """Whose jobs this client submits."""
        return self._link.user()

    async def schedd_name(self) -> str:
        return (await self._schedd()).name or ""

    def address(self) -> str:
        """The host and port of the pool's first NATS server."""
        return self._link.directory.ticket().servers[0].rpartition("/")[2]

    def of_schedd(self, name: str) -> Self:
        """A client of that schedd, on the same connection."""
        other = copy.copy(self)
        other._named_schedd = other._schedd_name = name
        return other

    async def census(self) -> Census:
        """Counts by owner and status, at the same cost for any queue, and whether we are admin."""
        census: Census = await self._link.ask(await self._schedd(), TakeCensus(), Census)
        return census

    async def history_after(
        self,
        after: Sequence[JobId],
        targets: Sequence[Target],
        constraint: str | None,
        *,
        attributes: Sequence[str] | None,
        limit: int | None,
        forwards: bool,
    ) -> list[ClassAd]:
        """The part of `history` that has finished after all of those jobs."""
        names = None if attributes is None else tuple(attributes)
        query = QueryHistory(
            select(targets, constraint), names, limit, None, tuple(after), forwards
        )
        return await self._link.pages(await self._schedd(), query)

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

    async def try_routes(self, job: Target | ClassAd, *, config: "Config | None" = None) -> Trial:
        """The `decision` that the routes would make now, and the chosen one's `ad`.

        They are those of `config`, else the running router's, else those in the pool's files.
        """
        from kuntur.routing import try_routes
        from kuntur.why import find_job

        if not isinstance(job, ClassAd):
            job = await find_job(self._link, await self._schedd(), one_job(job))
        return await try_routes(self._link, (await self._schedd()).name or "", job, config)

    async def set_priority(
        self,
        submitter: str,
        *,
        factor: float | None = None,
        floor: float | None = None,
        ceiling: float | None = None,
        real_priority: float | None = None,
        reset_usage: bool = False,
    ) -> PrioritySet:
        """For admins. A factor of 0 is the default, and a ceiling of 0 is none."""
        request = SetPriority(submitter, factor, floor, ceiling, reset_usage, real_priority)
        answer: PrioritySet = await self._link.ask(NEGOTIATOR, request, PrioritySet)
        return answer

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

    async def services(self) -> list[Address]:
        """The collector, the negotiator, any router and dashboard, every schedd and startd."""
        ads = await self.ads(constraint=SLOTS_ONLY, attributes=["AuthenticatedIdentity"])
        senders = {ad.string("AuthenticatedIdentity").partition(" ") for ad in ads}
        named = [Address(Role(role), name) for role, _, name in sorted(senders)]
        optional = [service for service in (ROUTER, WEB) if await self._link.listens(service)]
        return [COLLECTOR, NEGOTIATOR, *optional, *named]

    async def instances(self, service: Address | None = None) -> list["ServiceInstance"]:
        """The processes of this service, or of all that answer: their states, what each holds,
        and counts of the work that each has done."""
        from kuntur.instances import find_instances

        if service is not None:
            return await find_instances(self._link, service, ANSWER_S)

        async def if_any(service: Address) -> list["ServiceInstance"]:
            try:
                return await find_instances(self._link, service, 0)
            except UnavailableError:
                return []

        found = await asyncio.gather(*map(if_any, await self.services()))
        return [one for replicas in found for one in replicas]

    def server_host(self) -> str:
        """Of the first NATS server that the pool's ticket names."""
        from urllib.parse import urlsplit

        return urlsplit(self._link.directory.ticket().servers[0]).hostname or ""

    async def reach(self) -> None:
        await self._link.reach()

    async def listens(self, service: Address) -> bool:
        return await self._link.listens(service)

    def is_stopped(self) -> bool:
        return self._link.is_stopped()

    async def examine(self, service: Address, instance: str) -> Examined:
        answer: Examined = await self._link.ask(
            service, Examine(), Examined, instance=instance, answer_s=_EXAMINE_S, patience_s=0
        )
        return answer

    async def queue_changes(self) -> AsyncGenerator[None, None]:
        """Yields at once, after jobs' events, and now and then for what changes without one.

        It rests between two, and the longer the more time its caller takes.
        """
        with self._link.job_news() as news:
            while True:
                news.clear()
                began = time.monotonic()
                yield
                rest_s = _REST_FACTOR * (time.monotonic() - began)
                await asyncio.sleep(min(max(rest_s, _SHORTEST_REST_S), _LONGEST_REST_S))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_QUIET_S):
                        await news.wait()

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

    async def _command_startd(self, name: str, command: Drain | CancelDrain) -> Draining:
        known = [service.name for service in await self.services() if service.role is Role.STARTD]
        if name not in known:
            hint = "'kuntur status' shows its name in each of its slots, after the @"
            raise RefusedError(f"the pool has no startd named '{name}'", hint)
        if_unsure = "'kuntur status' shows the state of its slots once the pool is back"
        startd = Address(Role.STARTD, name)
        answer: Draining = await self._link.ask(startd, command, Draining, if_unsure=if_unsure)
        return answer
