"""The negotiator's shell."""

import asyncio

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.events import EventPublisher
from kuntur_bus.log import Log
from kuntur_bus.pages import fill_page, numeric_cursor, parse_constraint
from kuntur_bus.service import TICK_S, Shell, Steps
from kuntur_bus.shelf import Chunker
from kuntur_bus.streams import NatsStream
from kuntur_config import Config
from kuntur_negotiator.core import Core
from kuntur_negotiator.report import share_ads
from kuntur_negotiator.settings import Settings
from kuntur_pool.reloading import require_admin
from kuntur_pool.serving import ServiceContext
from kuntur_proto.commands import AdPage
from kuntur_proto.matching import ExplainShape, NegotiatorRequest, QueryShares, SetPriority
from kuntur_proto.subjects import ADS, NEGOTIATOR, Principal
from kuntur_proto.wire import Message


class Negotiator:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._config = context.config
        self._settings = Settings.read(context.config)
        self._steps = Steps()
        self._is_active = False

    async def start(self) -> None:
        await self._shell.work_from_seat("accounts", self._take_over)

    async def _take_over(self) -> None:
        shell, bus = self._shell, self._shell.bus
        streams = [await NatsStream.open_own(bus, kind) for kind in ("usage", "accounts")]
        self._log = Log(streams[0], streams[1], Chunker(bus.instance), compact_after_bytes=1 << 18)
        recovery = await self._log.take_over()
        books = recovery.entries[-1] if recovery.entries else recovery.snapshot
        self._core = Core(self._settings, books, recovery.epoch, clock.now())
        self._events = await EventPublisher.open(shell, self._settings.event_retention_s)
        await shell.listen(ADS, self._on_message)
        await shell.listen(NEGOTIATOR, self._on_message)
        bus.on_reconnect.append(self._core.on_reconnect)
        shell.every(TICK_S, self._on_tick)
        shell.spawn(self._steps.run(self._take_step))
        self._is_active = True
        self._steps.wake()

    def configure(self, config: Config) -> None:
        self._settings = Settings.read(config)
        self._config = config
        if not self._is_active:
            return
        self._core.configure(self._settings)
        self._shell.spawn(self._events.set_retention(self._settings.event_retention_s))
        self._steps.wake()

    async def stop(self) -> None:
        if not self._is_active:
            return
        self._core.leave(clock.now())
        await self._shell.briefly(asyncio.gather(self._steps.taken(), self._events.flush()))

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
        if isinstance(request, SetPriority):
            require_admin(user, self._config)
            answer = self._core.set_priority(request, clock.now())
            await self._steps.taken()
            return answer
        await self._steps.taken()
        if isinstance(request, ExplainShape):
            return self._core.explain(request, clock.now())
        return self._shares(request)

    def _shares(self, query: QueryShares) -> AdPage:
        skipped = numeric_cursor(query.cursor, 0)
        ads = list(enumerate(share_ads(self._core.market, clock.now()), 1))[skipped:]
        return fill_page(ads, parse_constraint(query.constraint), query)

    async def _take_step(self) -> None:
        step = self._core.take_step(clock.now())
        if step.books is not None:
            await self._store(step.books)
        for address, message in step.messages:
            await self._shell.bus.send(address, message)
        for match in step.matches:
            await self._events.announce(match.slot, match)
        if step.more:
            self._steps.wake()
            await asyncio.sleep(0)

    async def _store(self, books: bytes) -> None:
        """Each entry holds all the accounts, so the last one is its own snapshot."""
        await self._log.append(books)
        if self._log.wants_snapshot:
            await self._log.compact(await self._log.shelve(books, self._log.last))
