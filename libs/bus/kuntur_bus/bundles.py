"""Bundles: named series of parts in one stream, each bundle deleted by itself.

A part has a subject of its own, and the stream keeps one message a subject, so storing a part
again changes nothing. NATS's object store is not used: it cannot go on with a value that another
process began, and it reads through consumers.
"""

from typing import Self

from kuntur_bus.connection import Bus
from kuntur_bus.streams import NatsStream


class Bundles(NatsStream):
    @classmethod
    async def open_under(cls, bus: Bus, name: str, prefix: str) -> Self:
        return await cls.open(bus, name, f"{prefix}.>", max_msgs_per_subject=1)

    async def put(self, bundle: str, part: int, data: bytes) -> None:
        """Raises StoreRefusedError if the server cannot store it, as when its disk is full."""
        await self._call(self._below(f"{bundle}.{part}"), data, patient=False)

    async def get(self, bundle: str, part: int) -> bytes | None:
        _, data = await self._get({"last_by_subj": self._below(f"{bundle}.{part}")})
        return data

    async def delete(self, bundle: str) -> None:
        await self._api("PURGE", {"filter": self._below(f"{bundle}.*")})

    async def names(self) -> set[str]:
        """Of the bundles that have any part. One may be missed while others come and go."""
        names: set[str] = set()
        offset = 0
        while True:
            info = await self._info(subjects_filter=self._subject, offset=offset)
            subjects = info["state"].get("subjects") or {}
            names.update(subject.split(".")[-2] for subject in subjects)
            offset += len(subjects)
            if not subjects or offset >= info["total"]:
                return names

    def _below(self, tokens: str) -> str:
        return self._subject.removesuffix(">") + tokens
