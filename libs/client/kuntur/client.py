"""The client of one pool and one of its schedds."""

import contextlib
import os
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kuntur import arguments
from kuntur.ads import Ad, Page, job_id
from kuntur.cluster import Cluster
from kuntur.counting import JobCounter
from kuntur.errors import UnavailableError, warn
from kuntur.following import read_events
from kuntur.link import Link, new_key
from kuntur.progress import showing
from kuntur.selection import (
    Target,
    Targets,
    checked_constraint,
    checked_event_type,
    id_list,
    one_job,
    select,
    select_ids,
)
from kuntur.waiting import FORGOTTEN, OUTCOME, Delivery, Result, outcome, within
from kuntur_classad import ClassAd, Diagnostic, InputError
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_proto.ads import QueryAds
from kuntur_proto.commands import (
    KEY_LIFETIME_S,
    Act,
    Acted,
    Action,
    AdPage,
    Edit,
    Edited,
    QueryHistory,
    QueryQueue,
    SearchJobs,
    Stage,
    Summarize,
    Summary,
    Tally,
)
from kuntur_proto.events import Event, EventFilter, ReadEvents
from kuntur_proto.jobs import MAX_SECONDS
from kuntur_proto.matching import QueryShares
from kuntur_proto.reasons import clip
from kuntur_proto.routing import QueryRoutes
from kuntur_proto.subjects import COLLECTOR, NEGOTIATOR, Address, Role
from kuntur_proto.tail import Tail
from kuntur_proto.why import Explanation

if TYPE_CHECKING:
    from kuntur_jobspec import SubmitContext, SubmitFile


class Client:
    """Connects on first use. Use it with `async with`, or call `close`.

    `pool` is a pool's directory or a user's ticket; the default is KUNTUR_POOL, else the personal
    pool. While the pool is up, a request is repeated for `patience_s` if its service or the bus is
    away.

    A *target* is a cluster (12), a job ("12.0") or an owner ("alice"). A job is selected if it
    belongs to any of the targets, or there are none, and the constraint is true for it.
    """

    def __init__(
        self,
        pool: str | os.PathLike[str] | None = None,
        *,
        schedd: str | None = None,
        patience_s: float = 30.0,
    ) -> None:
        if schedd == "":
            raise InputError(Diagnostic("the name of a schedd cannot be empty"))
        try:
            directory = PoolDirectory.locate(None if pool is None else Path(pool))
        except PoolError as error:
            raise UnavailableError(str(error)) from None
        self._named_schedd = self._schedd_name = schedd
        patience_s = arguments.seconds("patience_s", patience_s)
        self._link = Link(directory, min(patience_s, KEY_LIFETIME_S / 2))

    def __repr__(self) -> str:
        return f"<kuntur.Client of {self.pool}>"

    @property
    def pool(self) -> Path:
        """The directory or ticket, as another client or KUNTUR_POOL would name it."""
        directory = self._link.directory
        return directory.ticket_file if directory.has_ticket else directory.path

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._link.close()

    async def submit(
        self,
        file: str | os.PathLike[str] | None = None,
        /,
        *,
        text: str | None = None,
        items: Iterable[Mapping[str, object]] | None = None,
        count: int | None = None,
        spool: bool = False,
        **commands: object,
    ) -> Cluster:
        """Queues all the jobs or none, after the checks of `kuntur submit`.

        They are those of a submit `file` or its `text`, of `commands`, or of both. Each of `items`
        makes `count` jobs, and holds the commands or macros in which they differ from the others.
        With `spool`, inputs are sent along, and outputs stay with the schedd until fetched.
        """
        cluster = await self._enqueue(self._describe(file, text, items, count, commands), spool)
        warn(cluster.warnings)
        return cluster

    def dry_run(
        self,
        file: str | os.PathLike[str] | None = None,
        /,
        *,
        text: str | None = None,
        items: Iterable[Mapping[str, object]] | None = None,
        count: int | None = None,
        spool: bool = False,
        **commands: object,
    ) -> list[Ad]:
        """The jobs that `submit` would queue, as cluster 1. Needs no running pool."""
        from kuntur.submitting import dry_run

        described = self._describe(file, text, items, count, commands)
        preview = dry_run(described, spool, self._link.user())
        warn(preview.warnings)
        return list(map(Ad, preview.ads))

    async def cluster(self, id: int) -> Cluster:
        """The handle of an earlier submission."""
        id = arguments.whole("a cluster's id", id)
        return Cluster(self, id, (await self.count(id)).total, ())

    async def wait(
        self,
        ids: Targets,
        *,
        timeout_s: float | None = None,
        progress: bool | Callable[[Tally], object] = False,
    ) -> Result:
        """Waits until none of the jobs is idle or running, and fetches what they have spooled.

        `progress` is True for a bar, or a function that is given each new count.
        """
        named = id_list(ids)
        with showing(progress) as show:
            async with contextlib.aclosing(self._watch(named, timeout_s)) as tallies:
                async for tally in tallies:
                    show(tally)
        return await self._result(named)

    async def fetch(self, ids: Targets, *, discard: bool = False) -> Delivery:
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
        targets: Targets = (),
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[Ad]:
        """The jobs in the queue, in the order of their ids."""
        return list(map(Ad, await self._queue(targets, constraint, attributes, limit)))

    async def history(
        self,
        targets: Targets = (),
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[Ad]:
        """The jobs that have left the queue, the latest first."""
        query = QueryHistory(select(targets, constraint), _projection(attributes), _limit(limit))
        return list(map(Ad, await self._link.pages(await self._schedd(), query)))

    async def search(
        self,
        targets: Targets = (),
        *,
        text: str = "",
        status: str | None = None,
        constraint: str | None = None,
        history: bool = False,
        attributes: Sequence[str] | None = None,
        limit: int = 100,
        cursor: str | None = None,
    ) -> Page:
        """One page of the queue or of history, which takes the schedd at most a moment.

        `text` is part of a job's name, owner, group, command, arguments, machine or hold reason,
        in any case. `status` is idle, running, held, succeeded, failed or removed.
        """
        if status is not None and status not in list(Stage):
            hint = f"choose one of {', '.join(Stage)}"
            raise InputError(Diagnostic(f"'{status}' is not a job's status", hint=hint))
        limit, cursor = arguments.whole("limit", limit, 1), _cursor(cursor)
        stage, selection = Stage(status) if status else None, select(targets, constraint)
        search = SearchJobs(selection, text, stage, history, _projection(attributes), limit, cursor)
        page: AdPage = await self._link.ask(await self._schedd(), search, AdPage)
        return Page(list(map(Ad, page.ads)), page.cursor)

    async def summary(self) -> Summary:
        """Counts for each of the queue's `owners`, and of the jobs that this `instance` of the
        schedd has seen `finished`. It costs the same for a queue of any length."""
        summary: Summary = await self._link.ask(await self._schedd(), Summarize(), Summary)
        return summary

    async def ads(
        self,
        my_type: str | None = None,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[Ad]:
        """The collector's ads of one type, such as "Machine", in the order of their names."""
        query = QueryAds(
            my_type, checked_constraint(constraint), _projection(attributes), _limit(limit)
        )
        return list(map(Ad, await self._link.pages(COLLECTOR, query)))

    async def act(
        self,
        action: str,
        targets: Targets = (),
        *,
        constraint: str | None = None,
        reason: str = "",
        force: bool = False,
    ) -> Acted:
        """Does "hold", "release", "remove" or "vacate". The constraint "true" selects every job.

        The answer counts the jobs `changed`, and has `problems` for what was named in vain.
        With `force`, a removal does not wait for the copy of a routed or grid job to end.
        """
        if action not in list(Action):
            hint = f"choose one of {', '.join(Action)}"
            raise InputError(Diagnostic(f"'{action}' is not an action", hint=hint))
        selection = select(targets, constraint)
        if not (selection.clusters or selection.jobs or selection.owners or constraint):
            raise InputError(Diagnostic(f"no jobs were named to {action}"))
        reason = clip(arguments.text("reason", reason))
        return await self._act(Act(new_key(), Action(action), selection, reason, force))

    async def edit(
        self,
        targets: Targets,
        attributes: Mapping[str, object],
        *,
        constraint: str | None = None,
        allow_near_miss: bool = False,
    ) -> Edited:
        """Sets attributes in all the jobs or in none.

        The answer has their `count`, and `warnings`.
        """
        from kuntur.editing import edit, read_values
        from kuntur_jobspec.values import attribute_text

        selection = select(targets, constraint)
        if selection == select(()):
            raise InputError(Diagnostic("no jobs were named to edit"))
        changes = read_values({name: attribute_text(name, it) for name, it in attributes.items()})
        request = Edit(new_key(), selection, changes, allow_near_miss)
        return await edit(self._link, await self._schedd(), request)

    async def why(self, job: Target, *, machine: str | None = None) -> Explanation:
        """Why the job is where it is: `summary`, `evidence`, `advice` and `cause`.

        A cluster stands for its first job. For an idle job, `machine` narrows it to that machine
        or slot.
        """
        from kuntur.why import why

        return await why(self._link, await self._schedd(), one_job(job), machine)

    async def routes(
        self,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[Ad]:
        """An ad for each route and source schedd; only for this client's, if it has named one."""
        from kuntur.routing import list_routes

        wanted = checked_constraint(constraint), _projection(attributes), _limit(limit)
        return list(
            map(Ad, await list_routes(self._link, QueryRoutes(*wanted, schedd=self._named_schedd)))
        )

    async def shares(
        self,
        *,
        constraint: str | None = None,
        attributes: Sequence[str] | None = None,
        limit: int | None = None,
    ) -> list[Ad]:
        """An ad for each submitter, accounting group and concurrency limit that is in use."""
        query = QueryShares(checked_constraint(constraint), _projection(attributes), _limit(limit))
        return list(map(Ad, await self._link.pages(NEGOTIATOR, query)))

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

        start = -arguments.whole("last_bytes", 2**62 if last_bytes is None else last_bytes, 1)
        name = os.fsencode(file or "")
        return tail(self._link, self._schedd, Tail("", one_job(job), start, name, stderr, follow))

    async def count(self, ids: Targets) -> Tally:
        """How many of these jobs are in each state. Refuses an id that the schedd does not know."""
        return await JobCounter(self._link, self._schedd, ids).count()

    def progress(self, ids: Targets) -> AsyncGenerator[Tally, None]:
        """The `count` now and whenever it changes, until no job is idle or running.

        After its first answer, it outlasts any restart for as long as the pool is up.
        """
        return JobCounter(self._link, self._schedd, ids).changes()

    def events(
        self,
        *,
        cursor: str | None = None,
        since: float | None = None,
        ids: Targets = (),
        types: Sequence[str] = (),
        follow: bool = False,
    ) -> AsyncGenerator[tuple[str, Event], None]:
        """Events in order, each with the cursor that resumes after it.

        They start after `cursor`, else at `since` (seconds since the epoch), else now when
        following and at the oldest stored event when not. `follow` waits for new ones, through
        any restart, for as long as the pool is up.
        """
        selection = select_ids(ids)
        kinds = tuple(map(checked_event_type, arguments.texts("types", types)))
        wanted = EventFilter(kinds, selection.clusters, selection.jobs)
        if since is not None:
            since = min(arguments.seconds("since", since), MAX_SECONDS)
        elif cursor is None and not follow:
            since = 0.0
        return read_events(self._link, ReadEvents(wanted, _cursor(cursor), since), follow)

    async def _schedd(self) -> Address:
        self._schedd_name = self._schedd_name or await self._link.own_schedd()
        return Address(Role.SCHEDD, self._schedd_name)

    async def _queue(
        self,
        targets: Targets,
        constraint: str | None,
        attributes: Sequence[str] | None,
        limit: int | None,
    ) -> Sequence[ClassAd]:
        query = QueryQueue(select(targets, constraint), _projection(attributes), _limit(limit))
        return await self._link.chain(await self._schedd(), query)

    async def _act(self, act: Act) -> Acted:
        if_unsure = "'kuntur q' shows the state of the jobs once the pool is back"
        acted: Acted = await self._link.ask(await self._schedd(), act, Acted, if_unsure=if_unsure)
        return acted

    def _describe(
        self,
        file: str | os.PathLike[str] | None,
        text: str | None,
        items: Iterable[Mapping[str, object]] | None,
        count: int | None,
        commands: Mapping[str, object],
    ) -> "SubmitFile":
        from kuntur_jobspec.keywords import describe

        return describe(self._context(), file, text, commands, items, count)

    async def _enqueue(self, file: "SubmitFile", spool: bool) -> Cluster:
        from kuntur.submitting import submit

        queued = await submit(self._link, await self._schedd(), file, spool)
        return Cluster(self, queued.cluster, queued.count, queued.warnings)

    def _watch(self, ids: Targets, timeout_s: float | None) -> AsyncGenerator[Tally, None]:
        timeout_s = None if timeout_s is None else arguments.seconds("timeout_s", timeout_s)
        return within(timeout_s, self.progress(ids))

    async def _result(self, ids: Targets) -> Result:
        delivery = await self.fetch(ids)
        tally = await JobCounter(self._link, self._schedd, ids).total()
        result = Result(tuple(map(outcome, await self._jobs(ids, OUTCOME))))
        if tally.failed + tally.removed > len(result.failures):
            delivery.problems.append(FORGOTTEN)
        return Result(result.jobs, tuple(delivery.problems))

    async def _jobs(self, ids: Targets, attributes: Sequence[str] | None) -> list[Ad]:
        """The queue is asked first, since a job only ever moves from there to history."""
        names = _projection(attributes)
        wanted = None if names is None else ("ClusterId", "ProcId", *names)
        ads = await self.queue(ids, attributes=wanted) + await self.history(ids, attributes=wanted)
        by_id = {job_id(ad): ad for ad in ads}
        return [by_id[id] for id in sorted(by_id)]

    def _context(self) -> "SubmitContext":
        from kuntur.submitting import submit_context

        return submit_context(self._link.directory.config("SUBMIT"), self._link.user())


def _projection(attributes: Sequence[str] | None) -> tuple[str, ...] | None:
    return None if attributes is None else arguments.texts("attributes", attributes)


def _limit(limit: int | None) -> int | None:
    return None if limit is None else arguments.whole("limit", limit)


def _cursor(cursor: str | None) -> str | None:
    return None if cursor is None else arguments.text("cursor", cursor)
