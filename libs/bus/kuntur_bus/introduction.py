"""Making an instance known: to its peers, to whoever asks, and in events."""

import asyncio
import contextlib
from collections.abc import Sequence
from typing import TYPE_CHECKING

from kuntur_bus.connection import Delivery
from kuntur_bus.credentials import EVENT_STREAM, service_events_subject, uses_jetstream
from kuntur_bus.errors import BusError, NoListenerError
from kuntur_bus.events import EventPublisher
from kuntur_bus.feeds import RETRY_S
from kuntur_bus.streams import NatsStream
from kuntur_proto.admin import Describe, Description, Noted, Presence, State
from kuntur_proto.events import Detail, ServiceStarted, ServiceStopped
from kuntur_proto.subjects import COLLECTOR

if TYPE_CHECKING:
    from kuntur_bus.service import Shell

_PAUSES_S = (0.25, 0.5, 1, 2, 4, 8, 16)
"""For a collector that starts along with this startd."""


class Introduction:
    def __init__(self, shell: "Shell") -> None:
        self.is_ready = False
        self._shell = shell
        self._me = shell.bus.principal
        self._events: EventPublisher | None = None

    async def arrive(self) -> None:
        shell = self._shell
        shell.answerers[Describe] = self._describe
        await shell.listen_as_standby()
        if not uses_jetstream(self._me):
            shell.spawn(self._tell_collector(Presence(shell.seats.me), _PAUSES_S))
            return
        stream = NatsStream(shell.bus, EVENT_STREAM, service_events_subject(self._me))
        self._events = EventPublisher(shell, stream)
        shell.seats.on_news.append(lambda detail: shell.spawn(self._announce(detail)))
        await self._announce(ServiceStarted.of(self._me, shell.seats.me))
        await shell.seats.join()
        shell.spawn(shell.seats.keep())

    async def say_goodbye(self) -> None:
        if self._events:
            await self._announce(ServiceStopped.of(self._me, self._shell.seats.me))
            await self._events.flush()
        else:
            await self._tell_collector(Presence(self._shell.seats.me, is_leaving=True), [0])

    async def _tell_collector(self, presence: Presence, pauses_s: Sequence[float]) -> None:
        with contextlib.suppress(BusError):
            for pause_s in pauses_s:
                try:
                    await self._shell.bus.request(COLLECTOR, presence, Noted, RETRY_S)
                    return
                except NoListenerError:
                    await asyncio.sleep(pause_s)

    async def _announce(self, detail: Detail) -> None:
        assert self._events is not None
        await self._events.announce(self._me.role, detail)

    async def _describe(self, _: Delivery) -> Description:
        seats, counters = self._shell.seats, dict(self._shell.counters)
        peers = tuple(peer for peer in seats.instances if peer != seats.me)
        if not self.is_ready:
            return Description(seats.me, State.STARTING, peers=peers)
        return Description(seats.me, seats.state(), tuple(seats.duties()), counters, peers)
