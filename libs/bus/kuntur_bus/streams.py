"""JetStream streams.

Messages are read by number and never through a consumer: consumers drop messages for a slow
reader, fall silent after a restart of the server, and outlive whoever made them.
"""

import asyncio
import base64
import logging
from typing import Any, Self

import orjson

from kuntur_bus.connection import Bus
from kuntur_bus.credentials import stream_name
from kuntur_bus.errors import BusError, DamagedStoreError, StoreRefusedError
from kuntur_bus.shelf import Bounds
from kuntur_proto.subjects import store_subject

log = logging.getLogger(__name__)

_TIMEOUT_S = 5.0
_RETRY_S = 0.1
_NO_SUCH_MESSAGE = 10037
_NO_SUCH_STREAM = 10059
_WRONG_LAST_SEQUENCE = 10071


class NatsStream:
    def __init__(self, bus: Bus, name: str, subject: str) -> None:
        self.name = name
        self.created = ""
        """Differs between a stream and one that was made again under its name."""
        self._bus = bus
        self._subject = subject

    @classmethod
    async def open(cls, bus: Bus, name: str, subject: str, **settings: object) -> Self:
        """Makes the stream, or gives it these JetStream settings. Appends go to `subject`."""
        stream = cls(bus, name, subject)
        wanted = {"name": name, "subjects": [subject], "storage": "file", **settings}
        info = await stream._call(f"$JS.API.STREAM.INFO.{name}", b"", expected=_NO_SUCH_STREAM)
        if info is None:
            info = await stream._api("CREATE", wanted)
        await stream._adjust(info["config"], wanted)
        stream.created = info["created"]
        return stream

    @classmethod
    async def open_own(cls, bus: Bus, kind: str, **settings: object) -> Self:
        """One of the streams that only this principal uses."""
        me = bus.principal
        return await cls.open(bus, stream_name(kind, me.name), store_subject(kind, me), **settings)

    async def configure(self, **settings: object) -> None:
        await self._adjust((await self._api("INFO", {}))["config"], settings)

    async def bounds(self) -> Bounds:
        state = (await self._api("INFO", {}))["state"]
        return Bounds(max(state["first_seq"], 1), state["last_seq"])

    async def read(self, numbers: range) -> list[bytes | None]:
        return await asyncio.gather(*(self._get({"seq": number}) for number in numbers))

    async def read_own_last(self) -> bytes | None:
        """The last message on this writer's subject."""
        return await self._get({"last_by_subj": self._subject})

    async def append(self, data: bytes) -> int:
        number: int = (await self._call(self._subject, data))["seq"]
        return number

    async def append_after(self, last: int, data: bytes) -> bool:
        # The stream-wide fence survives a purge. The per-subject one does not.
        fence = {"Nats-Expected-Last-Sequence": str(last)}
        receipt = await self._call(self._subject, data, fence, expected=_WRONG_LAST_SEQUENCE)
        return receipt is not None and receipt["seq"] == last + 1

    async def purge(self, below: int) -> None:
        if below > 1:  # To the server, 0 means everything.
            await self._api("PURGE", {"seq": below})

    async def _adjust(self, config: dict[str, object], settings: dict[str, object]) -> None:
        if any(config.get(key) != value for key, value in settings.items()):
            await self._api("UPDATE", config | settings)

    async def _get(self, request: dict[str, object]) -> bytes | None:
        found = await self._api("MSG.GET", request, expected=_NO_SUCH_MESSAGE)
        return None if found is None else base64.b64decode(found["message"].get("data", ""))

    async def _api(self, operation: str, request: dict[str, object], expected: int = 0) -> Any:
        subject = f"$JS.API.STREAM.{operation}.{self.name}"
        return await self._call(subject, orjson.dumps(request), expected=expected)

    async def _call(
        self,
        subject: str,
        data: bytes,
        headers: dict[str, str] | None = None,
        expected: int = 0,
        patient: bool = True,
    ) -> Any:
        """Retries until the server answers. None if its answer is the `expected` error.

        A patient caller also waits for any other error to pass.
        """
        reported = ""
        while True:
            try:
                answer = orjson.loads(await self._bus.call(subject, data, _TIMEOUT_S, headers))
            except BusError as error:
                trouble = str(error)
            else:
                if "error" not in answer:
                    return answer
                code, trouble = answer["error"].get("err_code"), answer["error"]["description"]
                if code == expected:
                    return None
                if code == _NO_SUCH_STREAM:
                    raise DamagedStoreError(f"the stream {self.name} has been deleted")
                if not patient:
                    raise StoreRefusedError(trouble)
            if trouble != reported:
                log.warning("waiting for the stream %s: %s", self.name, trouble)
                reported = trouble
            await asyncio.sleep(_RETRY_S)
