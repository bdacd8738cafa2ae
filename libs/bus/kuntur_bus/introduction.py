"""Making an instance known: to its peers, to whoever asks, and in events."""

import asyncio
import contextlib
import itertools
import time
from typing import TYPE_CHECKING, Any

from kuntur_bus.connection import Delivery
from kuntur_bus.courier import Courier
from kuntur_bus.credentials import EVENT_STREAM, service_events_subject, uses_jetstream
from kuntur_bus.errors import BusError
from kuntur_bus.events import EventPublisher
from kuntur_bus.feeds import RETRY_S
from kuntur_bus.streams import NatsStream
from kuntur_proto.admin import Describe, Description, Noted, State
from kuntur_proto.events import Announce, Detail, ServiceDetail, ServiceStarted, ServiceStopped
from kuntur_proto.subjects import COLLECTOR

if TYPE_CHECKING:
    from kuntur_bus.service import Shell

_LONGEST_PAUSE_S = 8.0


class Introduction:
    def __init__(self, shell: "Shell") -> None:
        self.is_ready = False
        self._shell = shell
        self._me = shell.bus.principal
        self._events: EventPublisher | None = None
        self._relay = Courier(self._tell_collector, batch_items=1, rest_s=0)
        self._numbers = itertools.count(1)
        self._leaving = asyncio.Event()

    async def arrive(self) -> None:
        shell = self._shell
        shell.answerers[Describe] = self._describe
        shell.announce = self._announce
        await shell.listen_as_standby()
        if not uses_jetstream(self._me):
            shell.spawn(self._relay.run())
            self._announce(ServiceStarted)
            return
        stream = NatsStream(shell.bus, EVENT_STREAM, service_events_subject(self._me))
        self._events = EventPublisher(shell, stream)
        shell.seats.on_news.append(lambda detail: shell.spawn(self._publish(detail)))
        await self._publish(ServiceStarted.of(self._me, shell.seats.me))
        await shell.seats.join()
        shell.spawn(shell.seats.keep())

    async def say_goodbye(self) -> None:
        if self._events:
            await self._publish(ServiceStopped.of(self._me, self._shell.seats.me))
            await self._events.flush()
        else:
            self._leaving.set()
            self._announce(ServiceStopped)
            await self._relay.flush()

    def _announce(self, kind: type[ServiceDetail], **fields: object) -> None:
        detail: Any = kind.of(self._me, self._shell.seats.me, **fields)
        if self._events:
            self._shell.spawn(self._publish(detail))
        else:
            self._relay.add(Announce(next(self._numbers), time.time(), detail))

    async def _tell_collector(self, batch: list[Announce]) -> None:
        """Waits for a collector to come, unless this instance is about to end."""
        pause_s = 0.25
        while True:
            with contextlib.suppress(BusError):
                await self._shell.bus.request(COLLECTOR, batch[0], Noted, RETRY_S)
                return
            if self._leaving.is_set():
                return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), pause_s)
            pause_s = min(2 * pause_s, _LONGEST_PAUSE_S)

    async def _publish(self, detail: Detail) -> None:
        assert self._events is not None
        await self._events.announce(self._me.role, detail)

    async def _describe(self, _: Delivery) -> Description:
        seats, counters = self._shell.seats, dict(self._shell.counters)
        peers = tuple(peer for peer in seats.instances if peer != seats.me)
        metrics = self._shell.vitals.metrics_at
        if not self.is_ready:
            return Description(seats.me, State.STARTING, peers=peers, metrics=metrics)
        return Description(seats.me, seats.state(), tuple(seats.duties()), counters, peers, metrics)
