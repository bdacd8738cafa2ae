"""Dividing the source schedds among the routers: each schedd is a seat."""

import asyncio

from kuntur_job_router.source import Source, Workshop
from kuntur_proto.subjects import escape


class Division:
    """A router lets go of a schedd before it leaves the seat, so the two do not fight over it."""

    def __init__(self, workshop: Workshop) -> None:
        self.sources: dict[str, Source] = {}
        """The schedds that this router serves."""
        self.known: set[str] = set()
        self._workshop = workshop
        self._seats = workshop.shell.seats
        self._leaving: dict[str, asyncio.Event] = {}
        self._stopped = False
        self._seats.on_change.append(self._divide)
        self._seats.duties = lambda: [f"schedd {name}" for name in sorted(self.sources)]

    def add(self, schedd: str) -> None:
        if schedd not in self.known:
            self.known.add(schedd)
            self._seats.offer(map(_seat, self.known))

    async def settled(self) -> None:
        """Returns when this router serves its share, but for what another has yet to let go of."""
        await self._seats.refresh()  # This stores the offers,
        await self._seats.refresh()  # and this takes what they have brought.

    def server_of(self, schedd: str) -> str | None:
        """The instance that has the schedd's seat."""
        return self._seats.holder(_seat(schedd))

    async def stop(self) -> None:
        self._stopped = True
        for schedd in list(self.sources):
            self._let_go(schedd)
        await asyncio.gather(*(left.wait() for left in self._leaving.values()))

    def _divide(self) -> None:
        if self._stopped:
            return
        seats, allotted = self._seats, self._seats.allotted()
        for schedd in self.known - self._leaving.keys():
            seat = _seat(schedd)
            if schedd in self.sources:
                if seat not in allotted or not seats.holds(seat):
                    self._let_go(schedd)
            elif seat not in allotted:
                seats.leave(seat)
            elif seats.holds(seat):
                self.sources[schedd] = Source(self._workshop, schedd)
            else:
                seats.want(seat)

    def _let_go(self, schedd: str) -> None:
        source = self.sources.pop(schedd)
        self._leaving[schedd] = asyncio.Event()

        async def leave() -> None:
            await source.stop()
            self._leaving.pop(schedd).set()
            self._divide()

        self._workshop.shell.spawn(leave())


def _seat(schedd: str) -> str:
    return f"schedd {escape(schedd)}"
