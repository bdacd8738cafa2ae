"""Seats: what the replicas of a service compete for. `seating` has the rules, and this the I/O.

A seat only picks who tries. An instance that is cut off believes that it holds its seats until it
reads otherwise, so safety must come from a fence, such as the log's.
"""

import asyncio
import contextlib
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import seats_stream, seats_subject
from kuntur_bus.errors import DamagedStoreError
from kuntur_bus.seating import Member, Seating, Table
from kuntur_bus.streams import NatsStream
from kuntur_proto.admin import Instance, State
from kuntur_proto.events import Detail, ServiceGone, ServiceSeated
from kuntur_proto.subjects import store_subject
from kuntur_proto.wire import WireError, decode, encode


class Seats:
    def __init__(self, bus: Bus, me: Member) -> None:
        self.on_change: list[Callable[[], None]] = []
        """Called when the peers, their offers or any seat's holder have changed."""
        self.on_news: list[Callable[[Detail], None]] = []
        self.duties: Callable[[], Sequence[str]] = tuple
        """What this instance does, in words for `kuntur status --services`."""
        self.state: Callable[[], State] = lambda: State.ACTIVE
        self._bus = bus
        self._seating = Seating(me)
        self._stream: NatsStream | None = None
        self._told = _outline(Table())
        self._held: set[str] = set()
        self._due = asyncio.Event()
        self._turn = asyncio.Lock()
        self._looked = asyncio.Event()

    @property
    def me(self) -> Instance:
        return self._seating.me.instance

    @property
    def peers(self) -> list[str]:
        """The ids (`Bus.instance`) of this principal's live instances, sorted, with this one."""
        return self._seating.peers

    @property
    def instances(self) -> list[Instance]:
        return [member.instance for member in self._seating.table.members.values()]

    def holds(self, seat: str) -> bool:
        return self._seating.holds(seat)

    def holder(self, seat: str) -> str | None:
        return self._seating.table.holders.get(seat)

    def want(self, seat: str) -> None:
        """Takes the seat whenever it is vacant, from now until `leave`."""
        if seat not in self._seating.wanted:
            self._seating.wanted.add(seat)
            self._due.set()

    def leave(self, seat: str) -> None:
        if seat in self._seating.wanted:
            self._seating.wanted.remove(seat)
            self._due.set()

    async def try_to_take(self, seat: str) -> bool:
        """Like `want`, and tells whether the seat was to be had now."""
        self._seating.wanted.add(seat)
        await self.refresh()
        return self.holds(seat)

    async def take(self, seat: str) -> None:
        self.want(seat)
        while not self.holds(seat):
            await self._looked.wait()

    def offer(self, seats: Iterable[str]) -> None:
        """Names the seats to be divided evenly. Each instance then wants those `allotted` to it."""
        self._seating.me = replace(self._seating.me, offers=tuple(sorted(seats)))
        self._due.set()

    def allotted(self) -> set[str]:
        return self._seating.allotted()

    async def sure(self) -> None:
        """Returns at once, unless this instance has been out of touch for long enough to have been
        struck off. Then it returns after `on_change` has been told what is true."""
        while monotonic() >= self._seating.sure_until:
            self._due.set()
            await self._looked.wait()

    async def join(self) -> None:
        bus = self._bus
        name, subject = seats_stream(bus.principal), store_subject("seats", bus.principal)
        self._stream = await NatsStream.open(bus, name, subject, max_msgs=1)
        await bus.watch(seats_subject(bus.principal), self._on_nudge)
        bus.on_reconnect.append(self._due.set)
        await self.refresh()

    async def keep(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self._seating.rest_s):
                    await self._due.wait()
            await self.refresh()

    async def depart(self) -> None:
        """Vacates every seat, so that nobody has to wait for this instance's timeout."""
        self.on_change.clear()
        self.on_news.clear()
        self._seating.leaving = True
        if self._stream:
            await self.refresh()

    async def refresh(self) -> None:
        """Returns when the table has this instance's wishes, and `on_change` has the table."""
        async with self._turn:
            self._due.clear()
            while not await self._try_round():
                pass
            self._looked.set()
            self._looked = asyncio.Event()

    async def _try_round(self) -> bool:
        assert self._stream is not None
        seating, began = self._seating, monotonic()
        revision, data = await self._stream.read_last()
        try:
            found = Table() if data is None else decode(data, Table)
        except WireError as error:
            raise DamagedStoreError(f"{self._stream.name} cannot be read: {error}") from None
        seating.observe(found, monotonic())
        self._tell()
        proposal = seating.propose()
        if proposal != found and not await self._store(revision, encode(proposal)):
            return False
        for instance in seating.confirm(proposal, began):
            self._announce(ServiceGone.of(self._bus.principal, instance))
        self._tell()
        if _outline(proposal) != _outline(found):
            await self._bus.publish(seats_subject(self._bus.principal), self.me.id.encode())
        return True

    async def _store(self, revision: int, data: bytes) -> bool:
        """A write whose receipt was lost is refused when it is repeated, though it has landed."""
        assert self._stream is not None
        if await self._stream.append_after(revision, data):
            return True
        return await self._stream.read_last() == (revision + 1, data)

    def _on_nudge(self, writer: bytes) -> None:
        if writer != self.me.id.encode():
            self._due.set()

    def _tell(self) -> None:
        table = self._seating.table
        held = {seat for seat in table.holders if self.holds(seat)}
        if (outline := _outline(table)) == self._told and held == self._held:
            return
        for seat in sorted(held - self._held):
            self._announce(ServiceSeated.of(self._bus.principal, self.me, seat=seat))
        self._told, self._held = outline, held
        for callback in list(self.on_change):
            callback()

    def _announce(self, detail: Detail) -> None:
        for callback in self.on_news:
            callback(detail)


def _outline(table: Table) -> object:
    """All but the beats."""
    return {id: member.offers for id, member in table.members.items()}, table.holders
