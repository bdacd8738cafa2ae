"""The negotiator's shell."""

import asyncio

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_bus.events import EventPublisher
from kuntur_bus.service import TICK_S, Shell
from kuntur_config import Config
from kuntur_negotiator.core import Core
from kuntur_pool.serving import ServiceContext
from kuntur_proto.subjects import ADS, NEGOTIATOR


class Negotiator:
    def __init__(self, shell: Shell, context: ServiceContext) -> None:
        self._shell = shell
        self._retention_s = context.config.integer("EVENT_RETENTION")
        self._core = Core(shell.bus.instance)
        self._work = asyncio.Event()

    async def start(self) -> None:
        shell = self._shell
        self._events = await EventPublisher.open(shell, self._retention_s)
        await shell.listen(ADS, self._on_message)
        await shell.listen(NEGOTIATOR, self._on_message)
        shell.bus.on_reconnect.append(self._core.on_reconnect)
        shell.every(TICK_S, self._on_tick)
        shell.spawn(self._take_steps())
        self._work.set()

    def configure(self, config: Config) -> None:
        self._shell.spawn(self._events.set_retention(config.integer("EVENT_RETENTION")))

    async def stop(self) -> None:
        await self._shell.briefly(self._events.flush())

    def _on_tick(self) -> None:
        self._core.on_tick(clock.now())
        self._work.set()

    def _on_message(self, delivery: Delivery) -> None:
        self._work.set()
        self._core.on_message(delivery.sender, delivery.message, clock.now())

    async def _take_steps(self) -> None:
        while True:
            await self._work.wait()
            self._work.clear()
            step = self._core.take_step(clock.now())
            for address, message in step.messages:
                await self._shell.bus.send(address, message)
            for match in step.matches:
                await self._events.announce(match.slot, match)
