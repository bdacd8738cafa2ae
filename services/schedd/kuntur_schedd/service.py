"""The schedd's shell: take over the log, then commit each step and let its effects out."""

import asyncio
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from kuntur_bus import clock
from kuntur_bus.aside import aside
from kuntur_bus.bundles import Bundles
from kuntur_bus.connection import Delivery
from kuntur_bus.credentials import stream_name
from kuntur_bus.errors import RefusedError
from kuntur_bus.events import EventPublisher
from kuntur_bus.pages import fill_page, numeric_cursor, parse_constraint
from kuntur_bus.service import TICK_S, Shell
from kuntur_bus.steps import Steps
from kuntur_config import Config
from kuntur_pool.serving import ServiceContext
from kuntur_proto.commands import (
    Act,
    AdPage,
    Census,
    CountJobs,
    Edit,
    JobPage,
    QueryHistory,
    QueryQueue,
    SearchJobs,
    Selection,
    Submit,
    Summarize,
    Summary,
    TakeCensus,
    Tally,
)
from kuntur_proto.copies import (
    AllowRouter,
    Batch,
    ListGuests,
    PlaceCopies,
    ReadOutputs,
    StoreInputs,
)
from kuntur_proto.files import FetchInputs, StageOutputs, StreamOutput
from kuntur_proto.handover import HANDOVER_CLAIM
from kuntur_proto.itinerary import QueryItinerary, Whereabouts
from kuntur_proto.jobs import JobId
from kuntur_proto.spool import (
    CheckpointRequest,
    Download,
    FetchCheckpoint,
    Fetched,
    ListSpool,
    LookAt,
    StoreCheckpoint,
    Upload,
)
from kuntur_proto.subjects import POOL, Address, Principal, Role, is_admin, store_subject
from kuntur_proto.users import user_of
from kuntur_proto.wire import Message, Refusal
from kuntur_schedd.commands import Change
from kuntur_schedd.committer import Committer
from kuntur_schedd.copies.counter import Counter
from kuntur_schedd.core import Core
from kuntur_schedd.files import JobFiles, has_files_here
from kuntur_schedd.history import History
from kuntur_schedd.listing import list_jobs
from kuntur_schedd.logwriter import LogWriter
from kuntur_schedd.outbox import EVENTS, HISTORY, Departure, job_event
from kuntur_schedd.pacing import pace
from kuntur_schedd.privacy import View, view_of
from kuntur_schedd.queries import count_by_owner, count_jobs, count_statuses
from kuntur_schedd.queue import Run
from kuntur_schedd.search import search_history, search_queue
from kuntur_schedd.settings import Settings
from kuntur_schedd.spool.keeper import Spool
from kuntur_schedd.standby import SEAT, Standby
from kuntur_schedd.step import Publish, Step
from kuntur_schedd.vitals import QueueVitals

_BACKLOG_REST_S = 0.001
_TROUBLE = (
    *("ClusterId", "ProcId", "JobStatus", "ExitCode", "ExitBySignal", "ExitSignal"),
    *("HoldReason", "HoldReasonCode", "HoldReasonSubCode", "RemoveReason"),
    "JobSuccessExitCode",
)


class Schedd:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._bus = shell.bus
        self._config = context.config
        self._state = context.state
        self._settings = Settings.read(context.config)
        self._files = JobFiles(shell)
        self._steps = Steps()
        self._committed = self._steps.taken
        """Returns when everything that the core now knows is committed and let out."""
        self._resuming: asyncio.TimerHandle | None = None
        self._is_active = False

    async def start(self) -> None:
        self._standby = standby = await Standby.open(self._bus, self._state)
        seats = self._shell.seats
        seats.duties = self._duties
        await self._shell.work_from_seat(SEAT, self._take_over, partial(standby.follow, seats))

    async def _take_over(self) -> None:
        shell, name, standby = self._shell, self._bus.principal.name, self._standby
        queue, epoch = await standby.take_over()
        settings = self._settings
        self._core = core = Core(queue, settings, epoch, clock.now())
        core.commands.has_files_here = has_files_here
        if standby.log.is_restored:
            core.on_restored(clock.now())
        self._vitals = QueueVitals(queue)
        shell.vitals.figures.append(self._vitals.figures)
        shell.vitals.checks.append(self._vitals.troubles)
        self._history = History(
            shell, standby.finished, standby.index, partial(core.on_delivered, HISTORY)
        )
        await self._history.set_limit(settings.history_bytes)
        self._events = await EventPublisher.open(
            shell, settings.event_retention_s, partial(core.on_delivered, EVENTS)
        )
        self._events_stored = queue.outbox.number_of(await self._events.last_stored())
        self._logs = LogWriter(shell, self._files, queue.outbox.last_number, core.on_delivered)
        prefix = store_subject("spool", self._bus.principal)
        bundles = await Bundles.open_under(self._bus, stream_name("spool", name), prefix)
        self._spool = Spool(core, bundles, epoch, self._committed)
        self._counter = Counter(core, self._spool, self._committed)
        shell.spawn(self._spool.keep_tidy())
        await shell.listen(Address(Role.SCHEDD, name), self._on_message)
        await shell.listen(Address(Role.SCHEDD), self._on_message)
        self._bus.on_reconnect.append(lambda: core.on_reconnect(clock.now()))
        shell.every(TICK_S, self._on_tick)
        committer = Committer(core, standby.log, shell.spawn, self._encode_snapshot)
        shell.spawn(self._steps.run(partial(self._take_step, committer)))
        for sender, act in core.commands.left_unfinished():
            self._on_message(Delivery(sender, act))
        self._is_active = True
        if self._settings is not settings:
            self.configure(self._config)
        await self._committed()

    def configure(self, config: Config) -> None:
        self._settings = settings = Settings.read(config)
        self._config = config
        if not self._is_active:
            return
        self._core.configure(settings)
        self._shell.spawn(self._history.set_limit(settings.history_bytes))
        self._shell.spawn(self._events.set_retention(settings.event_retention_s))

    async def stop(self) -> None:
        async def finish() -> None:
            await self._committed()
            await asyncio.gather(self._events.flush(), self._logs.flush(), self._history.flush())
            self._on_tick()
            await self._committed()

        if self._is_active:
            await self._shell.briefly(finish())
        await self._files.stop()

    def _duties(self) -> list[str]:
        if self._is_active:
            return ["the queue"]
        return ["a copy of the queue"] if self._standby.queue else []

    def _on_tick(self) -> None:
        if not self._bus.is_connected:
            self._core.desk.excuse_silence()
        self._core.on_tick(clock.now())
        self._steps.wake()

    def _on_message(self, delivery: Delivery) -> None:
        sender, message = delivery.sender, delivery.message
        if sender.role is Role.USER:
            self._shell.counters["requests"] += 1
        match message:
            case QueryQueue():
                self._shell.answer(delivery, self._query_queue(message, self._view(sender)))
            case QueryHistory():
                self._shell.answer(delivery, self._query_history(message, self._view(sender)))
            case SearchJobs():
                self._shell.answer(delivery, self._search(message, self._view(sender)))
            case Summarize():
                self._shell.answer(delivery, self._summarize())
            case TakeCensus():
                self._shell.answer(delivery, self._census(sender))
            case QueryItinerary():
                self._shell.answer(delivery, self._locate(message.job))
            case CountJobs():
                self._shell.answer(delivery, self._count(sender.name, message))
            case Upload() | ListSpool() | Download() | Fetched():
                self._shell.answer(delivery, self._spool.answer(sender, message))
            case Submit() | Act() | Edit():
                self._shell.answer(delivery, self._obey(sender, message))
            case StoreInputs() | ReadOutputs() | PlaceCopies(batches=[Batch(spooled=[_, *_]), *_]):
                self._shell.answer(delivery, self._counter.answer(sender.name, message))
            case AllowRouter() | ListGuests():
                self._shell.answer(delivery, self._counter.obey(sender, message, self._config))
            case LookAt():
                self._shell.answer(delivery, self._files.look(user_of(sender), message))
            case (
                FetchInputs()
                | StageOutputs()
                | StreamOutput()
                | FetchCheckpoint()
                | StoreCheckpoint()
            ):
                self._shell.answer(delivery, self._transfer(sender, message))
            case _:
                self._steps.wake()
                self._core.on_message(sender, message, delivery.reply_to, clock.now())

    async def _obey(self, sender: Principal, command: Change) -> Message:
        async def settled() -> None:
            await self._committed()
            await asyncio.gather(self._events.flush(), self._history.flush())

        if isinstance(command, Submit) and command.spooled is not None:
            work = await self._spool.submit(sender, command)
        else:
            work = self._core.commands.obey(sender, command, clock.now)
        answer = await pace(work, sender, self._bus.inbound.lobby, settled)
        await self._committed()
        return answer

    async def _encode_snapshot(self, encode: Callable[[], bytes]) -> bytes:
        state = await aside(encode)
        self._shell.counters["snapshots"] += 1
        return state

    async def _take_step(self, committer: Committer) -> None:
        if (pause_s := self._core.dispatch.agenda.work(clock.now)) is not None:
            if self._resuming:
                self._resuming.cancel()
            self._resuming = asyncio.get_running_loop().call_later(pause_s, self._steps.wake)
        began = clock.now()
        step = await committer.commit(began)
        if step.must_commit:
            self._vitals.commits.add(clock.monotonic() - began.mono)
        self._shell.counters["records"] += len(step.records)
        # A step that writes nothing meets no fence, and could answer from an outdated queue.
        await self._shell.seats.sure()
        await self._perform(step)
        if self._core.dispatch.backlog:
            self._steps.wake()
            await asyncio.sleep(_BACKLOG_REST_S)

    async def _perform(self, step: Step) -> None:
        for address, message in step.messages:
            await self._bus.send(address, message)
        for reply_to, message in step.replies:
            await self._bus.reply(reply_to, message)
        await asyncio.sleep(0)  # They leave now, and not after the events have been written.
        for chore in step.chores:
            if isinstance(chore, Publish):
                self._shell.spawn(self._publish(chore))
            else:
                self._shell.spawn(self._files.discard(chore.ad, chore.claim, chore.run))
        for reader, item in step.owed:
            if isinstance(item, Departure):
                self._history.add(item, self._core.queue.clusters[item.job.cluster].shared)
            elif reader != EVENTS:
                self._logs.add(item)
            elif item.number > self._events_stored:
                self._vitals.note(item)
                await self._events.publish(job_event(self._bus.principal, item), item.number)
            else:
                self._core.on_delivered(EVENTS, item.number)

    async def _publish(self, chore: Publish) -> None:
        result = chore.result
        run, failure = self._core.queue.runs[result.run], None
        if self._spool.runs.holds(run):
            await self._spool.runs.keep_outputs(run)
        else:
            failure = await self._files.publish(chore.ad, result.claim, result.run, result.outputs)
        self._core.on_published(result.run, failure, clock.now())
        self._steps.wake()

    async def _transfer(
        self,
        sender: Principal,
        request: FetchInputs | StageOutputs | StreamOutput | CheckpointRequest,
    ) -> Message:
        run = self._core.queue.runs.get(request.run)
        if not run or run.staged or (sender, request.claim) != _holder(run):
            raise RefusedError(Refusal(f"run {request.run} is not open under this claim"))
        request = replace(request, claim=run.claim)
        if isinstance(request, FetchCheckpoint | StoreCheckpoint) or self._spool.runs.holds(run):
            return await self._spool.runs.answer(run, request)
        if isinstance(request, FetchInputs):
            return await self._files.fetch_inputs(run.ad(), request)
        if isinstance(request, StreamOutput):
            return await self._files.stream_output(run.ad(), request)
        return await self._files.stage_outputs(run.ad(), request)

    def _view(self, sender: Principal) -> View:
        user = sender.name if sender.role is Role.USER else None
        return view_of(user, is_admin(sender, self._settings.super_users))

    async def _query_queue(self, query: QueryQueue, view: View) -> JobPage:
        page = list_jobs(self._core.queue, self._core.dispatch, query, view, clock.now().wall)
        await self._committed()
        return page

    async def _query_history(self, query: QueryHistory, view: View) -> AdPage:
        index, below, above = self._history.index(), 2**62, 0
        if query.after:
            above, _ = next(index.jobs(Selection(jobs=query.after), below), (0, None))
        if query.forwards:
            above = numeric_cursor(query.cursor, above)
        else:
            below = numeric_cursor(query.cursor, below)
        constraint = parse_constraint(query.selection.constraint)
        jobs = index.jobs(query.selection, below, above + 1, forwards=query.forwards)
        return fill_page(((number, view(ad)) for number, ad in jobs), constraint, query)

    async def _search(self, search: SearchJobs, view: View) -> AdPage:
        if search.history:
            return search_history(self._history.index(), search, view)
        page = search_queue(self._core.queue, self._core.dispatch, search, view)
        await self._committed()
        return page

    async def _summarize(self) -> Summary:
        owners = count_by_owner(self._core.queue)
        await self._committed()
        return Summary(owners, self._vitals.finished, self._bus.instance)

    async def _census(self, sender: Principal) -> Census:
        owners = count_statuses(self._core.queue)
        await self._committed()
        return Census(owners, is_admin(sender, self._settings.super_users))

    async def _locate(self, id: JobId) -> Whereabouts:
        job = self._core.queue.job(id)
        found = self._core.desk.whereabouts(job) if job else None
        await self._committed()
        found = found or Whereabouts(self._history.index().itinerary(id))
        return replace(found, log_trouble=self._logs.trouble(id.cluster))

    async def _count(self, user: str, request: CountJobs) -> Tally:
        if not request.clusters and not request.jobs:
            return Tally()
        # History is read up to the same moment as the queue, so that no job counts twice.
        counts, trouble = count_jobs(
            self._core.queue, request, self._core.dispatch.agenda.releasing
        )
        below = self._core.queue.outbox.last_number + 1
        await self._committed()
        index, selection = self._history.index(), Selection(request.clusters, request.jobs)
        counts += index.count(selection, below)
        if trouble is None and counts["failed"] + counts["removed"]:
            _, trouble = next(
                index.jobs(selection, below, endings=("failed", "removed")), (0, None)
            )
        if request.await_logs or trouble is not None or not counts["idle"] + counts["running"]:
            await self._shell.briefly(asyncio.gather(self._logs.flush(user), self._events.flush()))
        return Tally(**counts, trouble=None if trouble is None else trouble.project(_TROUBLE))


def _holder(run: Run) -> tuple[Principal, str]:
    """Who may reach the run's files, and under which claim."""
    if run.assigned.handed:
        return Principal(Role.ROUTER, POOL), HANDOVER_CLAIM
    return Principal(Role.STARTD, run.assigned.startd), run.claim
