"""The negotiator's shell."""

import asyncio
from collections.abc import Iterator

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.events import EventPublisher
from kuntur_bus.log import Log
from kuntur_bus.pages import fill_page, numeric_cursor, parse_constraint
from kuntur_bus.service import TICK_S, Shell, collect_garbage_rarely
from kuntur_bus.shelf import Chunker
from kuntur_bus.steps import Steps
from kuntur_bus.streams import NatsStream
from kuntur_bus.vitals import Durations, Figure
from kuntur_config import Config
from kuntur_negotiator.core import Core
from kuntur_negotiator.crew import PATIENCE_S
from kuntur_negotiator.effort import TURN_STEPS
from kuntur_negotiator.report import share_ads
from kuntur_negotiator.scout import Scout
from kuntur_negotiator.settings import Settings
from kuntur_negotiator.step import EXPLAINED, MATCHED, WORK
from kuntur_pool.reloading import require_admin
from kuntur_pool.serving import ServiceContext
from kuntur_proto.admin import State
from kuntur_proto.matching import ExplainShape, NegotiatorRequest, SetPriority
from kuntur_proto.subjects import ADS, NEGOTIATOR, Principal
from kuntur_proto.wire import Message, Refusal

_SEAT = "accounts"
_BREATH_S = 0.002
"""After a long step. A message takes several turns of the loop to come in."""
_OBJECTS_PER_PAUSE = 5000
"""Few, or a job may wait while all the ads that came before it are searched for cycles."""


class Negotiator:
    """It begins as a scout, and leads from when it has the seat."""

    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._config = context.config
        self._settings = Settings.read(context.config)
        self._scout = Scout(self._settings, shell.bus.instance)
        self._leader: Core | None = None
        self._steps = Steps()
        self._stepped = asyncio.Event()
        self._matches = 0
        self._step_times = Durations("step_seconds", "How long one turn of matching takes.")
        shell.vitals.figures.append(self._figures)

    @property
    def _core(self) -> Core | Scout:
        return self._leader or self._scout

    async def start(self) -> None:
        collect_garbage_rarely(_OBJECTS_PER_PAUSE)
        shell = self._shell
        await shell.listen(ADS, self._on_message)
        await shell.listen_as_standby(self._on_message)
        shell.bus.on_reconnect.append(self._on_reconnect)
        shell.seats.on_change.append(self._on_peers)
        shell.seats.duties = self._duties
        shell.counters.update(dict.fromkeys((MATCHED, EXPLAINED, WORK), 0))
        shell.every(TICK_S, self._on_tick)
        shell.spawn(self._steps.run(self._take_step))
        self._steps.wake()
        await shell.work_from_seat(_SEAT, self._take_over, states=(State.ACTIVE, State.LEADING))

    async def _take_over(self) -> None:
        shell, bus = self._shell, self._shell.bus
        streams = [await NatsStream.open_own(bus, kind) for kind in ("usage", "accounts")]
        self._log = Log(streams[0], streams[1], Chunker(bus.instance), compact_after_bytes=1 << 18)
        recovery = await self._log.take_over()
        books = recovery.entries[-1] if recovery.entries else recovery.snapshot
        self._events = await EventPublisher.open(shell, self._settings.event_retention_s)
        lookout, epoch = self._scout.lookout, recovery.epoch
        await shell.listen(NEGOTIATOR, self._on_message)
        self._leader = Core(self._settings, lookout, books, epoch, clock.now(), bus.instance)
        self._on_peers()

    def configure(self, config: Config) -> None:
        self._settings = Settings.read(config)
        self._config = config
        self._core.configure(self._settings)
        if self._leader:
            self._shell.spawn(self._events.set_retention(self._settings.event_retention_s))
        self._steps.wake()

    async def stop(self) -> None:
        if self._leader:
            self._leader.leave(clock.now())
            await self._shell.briefly(asyncio.gather(self._steps.taken(), self._events.flush()))

    def _duties(self) -> list[str]:
        count = len(self._shell.seats.peers)
        shapes = "all shapes" if count == 1 else f"1/{count} of the shapes"
        return ["the accounts", shapes] if self._leader else [shapes]

    def _figures(self) -> Iterator[Figure | Durations]:
        yield Figure("matches", "Claims offered to schedds.", self._matches, kind="counter")
        yield self._step_times
        if self._leader:
            market = self._leader.market
            idle = [shape.idle for shape in market.shapes()]
            yield Figure("idle_jobs", "Jobs that ask for a match.", sum(idle))
            yield Figure("shapes", "Their distinct shapes.", len(idle))
            yield Figure("capacity", "The slot weight that is shared.", market.capacity)
            yield Figure("usage", "The slot weight that is claimed.", market.usage.total)

    def _on_peers(self) -> None:
        if self._leader:
            self._leader.set_peers(self._shell.seats.peers)
            self._steps.wake()

    def _on_reconnect(self) -> None:
        self._core.on_reconnect()

    def _on_tick(self) -> None:
        self._core.on_tick(clock.now())
        self._steps.wake()

    def _on_message(self, delivery: Delivery) -> None:
        self._steps.wake()
        if isinstance(delivery.message, NegotiatorRequest):
            self._shell.answer(delivery, self._answer(delivery.sender, delivery.message))
        else:
            self._core.on_message(delivery.sender, delivery.message, clock.now())

    async def _answer(self, user: Principal, request: NegotiatorRequest) -> Message:
        if (leader := self._leader) is None:
            return Refusal("this negotiator does not lead", "try again")
        if isinstance(request, SetPriority):
            require_admin(user, self._config)
            answer = leader.set_priority(request, clock.now())
            await self._steps.taken()
            return answer
        await self._steps.taken()
        if isinstance(request, ExplainShape):
            await self._shell.briefly(self._prepare(leader, request), PATIENCE_S)
            return leader.explain(request, clock.now())
        skipped = numeric_cursor(request.cursor, 0)
        ads = list(enumerate(share_ads(leader.market, clock.now()), 1))[skipped:]
        return fill_page(ads, parse_constraint(request.constraint), request)

    async def _prepare(self, leader: Core, request: ExplainShape) -> None:
        if leader.prepare(request, clock.now()):
            await self._steps.taken()
            while leader.prepare(request, clock.now()):
                self._stepped.clear()
                await self._stepped.wait()
            await self._steps.taken()

    async def _take_step(self) -> None:
        shell = self._shell
        if self._leader:
            # Schedds ignore a leader that has been replaced, but a startd would preempt for it.
            await shell.seats.sure()
        began = clock.now()
        step = self._core.take_step(began)
        self._step_times.add(clock.monotonic() - began.mono)
        shell.counters.update(step.counts)
        if step.books is not None:
            await self._store(step.books)
        for instance, letter in step.letters:
            await shell.bus.send(NEGOTIATOR, letter, instance)
        for address, message in step.messages:
            await shell.bus.send(address, message)
        for match in step.matches:
            self._matches += match.count
            await self._events.announce(match.slot, match)
        self._stepped.set()
        if step.more:
            self._steps.wake()
            await asyncio.sleep(_BREATH_S if step.counts[WORK] > TURN_STEPS else 0)

    async def _store(self, books: bytes) -> None:
        """Each entry holds all the accounts, so the last one is its own snapshot."""
        await self._log.append(books)
        if self._log.wants_snapshot:
            await self._log.compact(await self._log.shelve(books, self._log.last))
