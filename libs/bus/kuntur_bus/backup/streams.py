"""Streams as the archivist sees them: all of them, with their subjects and their gaps."""

import asyncio
import base64
from collections.abc import AsyncIterator, Container
from typing import Any

from kuntur_bus.backup.parts import StreamMessage
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import LOGS, stream_name
from kuntur_bus.errors import BusError
from kuntur_bus.streams import NO_SUCH_STREAM, NatsStream
from kuntur_proto.subjects import Principal, unescape

PATIENCE_S = 120
_READ_AHEAD = 16
_SETTINGS = (
    *("subjects", "max_msgs_per_subject", "max_bytes", "max_age", "duplicate_window"),
    "republish",
)
"""Those that the services choose. Replicas and the rest belong to the servers of the day."""


class ArchivedStream(NatsStream):
    """Unlike a service, a command does not wait for ever."""

    async def settings(self) -> dict[str, Any]:
        config = (await self._info())["config"]
        return {name: config[name] for name in _SETTINGS if name in config}

    async def removed(self) -> int:
        """How many of all the messages that it has ever stored are gone."""
        state = (await self._info())["state"]
        return int(state["last_seq"] - state["messages"])

    async def scan(self, first: int, last: int) -> AsyncIterator[StreamMessage]:
        while first <= last:
            head = await self._find(seq=first, next_by_subj=">")
            if head is None or head.number > last:
                return
            yield head
            first = min(head.number + _READ_AHEAD, last + 1)
            behind = (self._find(seq=number) for number in range(head.number + 1, first))
            for message in filter(None, await asyncio.gather(*behind)):
                yield message

    async def begin_at(self, first: int) -> None:
        """For a new stream. Not by the setting `first_seq`: with that, nats-server 2.10 empties a
        stream at its next start."""
        await self.purge(below=first)
        if (await self.bounds()).last != first - 1:
            raise BusError(f"the servers did not let {self.name} begin at message {first}")

    async def put(self, message: StreamMessage, after: int) -> None:
        """As number `after + 1`."""
        self._subject = message.subject
        # The receipt may have been lost, and the retry have met its own write.
        if not await self.append_after(after, message.data):
            found = await self._find(seq=after + 1)
            if found is None or (found.subject, found.data) != (message.subject, message.data):
                raise BusError(f"something else is writing to {self.name}")

    async def erase(self, number: int) -> None:
        await self._api("MSG.DELETE", {"seq": number, "no_erase": True})

    async def delete(self) -> None:
        await self._api("DELETE", {}, NO_SUCH_STREAM)

    async def _find(self, **request: object) -> StreamMessage | None:
        if (found := await self._message(request)) is None:
            return None
        data = base64.b64decode(found.get("data", ""))
        return StreamMessage(self.name, found["seq"], found["subject"], data)

    async def _call(
        self,
        subject: str,
        data: bytes,
        headers: dict[str, str] | None = None,
        expected: Container[int] = (),
        patient: bool = True,
    ) -> Any:
        try:
            async with asyncio.timeout(PATIENCE_S):
                return await super()._call(subject, data, headers, expected, patient)
        except TimeoutError:
            raise BusError(f"the servers have not served {self.name} for {PATIENCE_S} s") from None


async def stream_names(bus: Bus) -> list[str]:
    names: list[str] = []
    server = ArchivedStream(bus, "the list of streams", "")
    while True:
        page = await server._call("$JS.API.STREAM.NAMES", b'{"offset": %d}' % len(names))
        names += page["streams"] or []
        if not page["streams"] or len(names) >= page["total"]:
            return names


def log_writers(names: list[str]) -> list[Principal]:
    writers = []
    for role, (kind, _) in LOGS.items():
        prefix = stream_name(kind, "-")[:-1]
        owners = (name.removeprefix(prefix) for name in names if name.startswith(prefix))
        writers += [Principal(role, unescape(owner)) for owner in owners]
    return writers
