"""JetStream streams.

Messages are read by number and never through a consumer: consumers drop messages for a slow
reader, fall silent after a restart of the server, and outlive whoever made them.
"""

import asyncio
import base64
import contextlib
import logging
from collections.abc import Container, Mapping
from typing import Any, Self

import orjson

from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import stream_name
from kuntur_bus.errors import RESTORE, BusError, DamagedStoreError, StoreRefusedError
from kuntur_bus.shelf import Bounds
from kuntur_proto.subjects import store_subject

log = logging.getLogger(__name__)

_TIMEOUT_S = 5.0
_RETRY_S = 0.1
_QUIET_S = 1.0
"""Trouble that passes as soon as this is not worth a line in the log."""
_ELECTION_S = 15.0
"""A cluster may give an outdated answer while it elects a leader, which takes 4 to 9 s."""
_GROW_S = 5.0
_CLUSTER_REPLICAS = 3

_NO_PEERS = 10005
_UNAVAILABLE = 10008
_TOO_FEW_SERVERS = 10023
_NO_SUCH_MESSAGE = 10037
_NAME_IN_USE = 10058
NO_SUCH_STREAM = 10059
_WRONG_LAST_SEQUENCE = 10071


class NatsStream:
    def __init__(self, bus: Bus, name: str, subject: str) -> None:
        self.name = name
        self.created = ""
        """Differs between a stream and one that was made again under its name."""
        self._bus = bus
        self._subject = subject
        self._seen = 0
        """The stream has reached this number. A server that knows less is behind."""
        self._growing: asyncio.Task[None] | None = None

    @classmethod
    async def open(cls, bus: Bus, name: str, subject: str, **settings: object) -> Self:
        """Makes the stream, or gives it these JetStream settings. Appends go to `subject`.

        While too few servers are up for its replicas, it makes do with fewer, and grows later.
        """
        stream = cls(bus, name, subject)
        wanted = {"name": name, "subjects": [subject], "storage": "file", **settings}
        replicas = (bus.stream_replicas or _CLUSTER_REPLICAS) if bus.is_clustered else 1
        asked = replicas
        while (info := await stream._api("INFO", {}, NO_SUCH_STREAM)) is None:
            request = wanted | {"num_replicas": asked}
            if info := await stream._api("CREATE", request, _NAME_IN_USE, _NO_PEERS):
                break
            if asked == 1:
                await asyncio.sleep(_RETRY_S)
            asked = asked - 1 or replicas
        await stream._adjust(info["config"], wanted)
        stream.created = info["created"]
        has = info["config"]["num_replicas"]
        if has < replicas or (has > replicas and bus.stream_replicas):
            stream._growing = asyncio.create_task(stream._replicate(replicas))
        return stream

    @classmethod
    async def open_own(cls, bus: Bus, kind: str, **settings: object) -> Self:
        """One of the streams that only this principal uses."""
        me = bus.principal
        return await cls.open(bus, stream_name(kind, me.name), store_subject(kind, me), **settings)

    async def configure(self, **settings: object) -> None:
        await self._adjust((await self._info())["config"], settings)

    def expect(self, number: int) -> None:
        """It has reached this number before, so a server that knows less may only be behind."""
        self._seen = max(self._seen, number)

    async def bounds(self) -> Bounds:
        state = (await self._info())["state"]
        return Bounds(max(state["first_seq"], 1), state["last_seq"])

    async def read(self, numbers: range) -> list[bytes | None]:
        found = await asyncio.gather(*(self._get({"seq": number}) for number in numbers))
        return [data for _, data in found]

    async def read_last(self) -> tuple[int, bytes | None]:
        """The last message on this writer's subject, and its number. If there is none, the number
        is the stream's last."""
        request = {"last_by_subj": self._subject}
        number, data = await self._get(request)
        if data is None or number < self._seen:
            last = (await self.bounds()).last
            number, data = await self._get(request)
            if data is None:
                return last, None
        return number, data

    async def append(self, data: bytes) -> int:
        number: int = (await self._call(self._subject, data))["seq"]
        return number

    async def append_after(self, last: int, data: bytes) -> bool:
        # The stream-wide fence survives a purge. The per-subject one does not.
        fence = {"Nats-Expected-Last-Sequence": str(last)}
        receipt = await self._call(self._subject, data, fence, [_WRONG_LAST_SEQUENCE])
        return receipt is not None and receipt["seq"] == last + 1

    async def purge(self, below: int) -> None:
        if below > 1:  # To the server, 0 means everything.
            await self._api("PURGE", {"seq": below})

    async def _adjust(self, config: dict[str, object], settings: dict[str, object]) -> None:
        if any(config.get(key) != value for key, value in settings.items()):
            await self._api("UPDATE", config | settings)

    async def _replicate(self, replicas: int) -> None:
        with contextlib.suppress(DamagedStoreError):  # Whoever uses the stream is told the same.
            while (config := (await self._info())["config"])["num_replicas"] != replicas:
                request = config | {"num_replicas": replicas}
                if await self._api("UPDATE", request, _NO_PEERS, _TOO_FEW_SERVERS):
                    log.info("the stream %s now has %d replicas", self.name, replicas)
                    return
                await asyncio.sleep(_GROW_S)

    async def _info(self, **request: object) -> Any:
        """From a leader that knows all that this process does. If the stream stays shorter than
        that, it has lost messages, and the caller is to see it."""
        doubt = _Doubt(self._bus)
        while True:
            seen, info = self._seen, await self._api("INFO", request)
            # In a group without a leader, any member answers with what it happens to have.
            if info["config"]["num_replicas"] == 1 or info.get("cluster", {}).get("leader"):
                last = info["state"]["last_seq"]
                if last >= seen or doubt.is_over():
                    self._seen = max(self._seen, last) if last >= seen else last
                    return info
            await asyncio.sleep(_RETRY_S)

    async def _get(self, request: Mapping[str, object]) -> tuple[int, bytes | None]:
        if (message := await self._message(request)) is None:
            return 0, None
        return message["seq"], base64.b64decode(message.get("data", ""))

    async def _message(self, request: Mapping[str, object]) -> Any:
        found = await self._api("MSG.GET", request, _NO_SUCH_MESSAGE)
        if found is None and self._bus.is_clustered:
            await self._info()  # A new leader may not have applied all of its log yet.
            found = await self._api("MSG.GET", request, _NO_SUCH_MESSAGE)
        if found is None:
            return None
        self._seen = max(self._seen, found["message"]["seq"])
        return found["message"]

    async def _api(self, operation: str, request: Mapping[str, object], *expected: int) -> Any:
        subject = f"$JS.API.STREAM.{operation}.{self.name}"
        return await self._call(subject, orjson.dumps(request), expected=expected)

    async def _call(
        self,
        subject: str,
        data: bytes,
        headers: dict[str, str] | None = None,
        expected: Container[int] = (),
        patient: bool = True,
    ) -> Any:
        """Retries until the server answers. None if its answer is an `expected` error.

        A patient caller also waits for any other error to pass.
        """
        began, reported, doubt = monotonic(), "", _Doubt(self._bus)
        try:
            while True:
                try:
                    answer = orjson.loads(await self._bus.call(subject, data, _TIMEOUT_S, headers))
                except BusError as error:
                    trouble = str(error)
                else:
                    if "error" not in answer:
                        self._seen = max(self._seen, answer.get("seq", 0))
                        return answer
                    code, trouble = answer["error"].get("err_code"), answer["error"]["description"]
                    if code in expected:
                        return None
                    if code == NO_SUCH_STREAM and doubt.is_over():
                        raise DamagedStoreError(
                            f"the stream {self.name} has been deleted; {RESTORE}"
                        )
                    if not patient and code != _UNAVAILABLE:
                        raise StoreRefusedError(trouble)
                if trouble != reported and monotonic() > began + _QUIET_S:
                    log.warning("waiting for the stream %s: %s", self.name, trouble)
                    reported = trouble
                if reported:
                    self._bus.stalls[self.name] = reported
                await asyncio.sleep(_RETRY_S)
        finally:
            if reported:
                self._bus.stalls.pop(self.name, None)


class _Doubt:
    """Bad news from a cluster is believed only once it has outlasted an election."""

    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._since: float | None = None

    def is_over(self) -> bool:
        self._since = self._since or monotonic()
        return not self._bus.is_clustered or monotonic() > self._since + _ELECTION_S
