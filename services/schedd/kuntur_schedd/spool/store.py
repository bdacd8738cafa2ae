"""Writing and reading the spool's bundles, within each owner's limit, and deleting its garbage."""

import asyncio
import errno
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from kuntur_bus.bundles import Bundles
from kuntur_bus.chunks import CHUNK_BYTES
from kuntur_bus.errors import StoreRefusedError
from kuntur_proto.files import Parcel, Piece
from kuntur_proto.wire import WireError, decode, encode
from kuntur_schedd.spool.ledger import Bundle, Ledger

MIB = 1 << 20


class SpoolError(Exception):
    def __init__(self, cause: str, number: int) -> None:
        super().__init__(cause)
        self.number = number


@dataclass(slots=True)
class _Draft:
    """A bundle that no record names yet."""

    owner: str
    sizes: dict[int, int] = field(default_factory=dict)
    """By part. Those that an earlier schedd stored are missing until the bundle is sealed."""
    size_bytes: int = 0
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    """A request that was repeated for being slow must not be overtaken by the next."""


class Store:
    def __init__(self, bundles: Bundles, ledger: Ledger, limit_bytes: Callable[[], int]) -> None:
        self._limit_bytes = limit_bytes
        self._bundles = bundles
        self._ledger = ledger
        self._drafts: dict[str, _Draft] = {}
        self._present: set[str] = set()

    async def take_stock(self) -> None:
        """Finds what earlier schedds have left."""
        self._present.update(await self._bundles.names())

    async def put(
        self, owner: str, name: str, part: int, pieces: tuple[Piece, ...], slack_bytes: int = 0
    ) -> None:
        data = encode(Parcel(pieces))
        if len(data) > CHUNK_BYTES:
            raise SpoolError(f"a part has more than {CHUNK_BYTES:,} bytes", errno.EMSGSIZE)
        if any(zlib.crc32(piece.data) != piece.crc32 for piece in pieces):
            raise SpoolError("a piece has a wrong checksum", errno.EBADMSG)
        draft = self._draft(owner, name)
        async with draft.turn:
            if part in draft.sizes or name in self._ledger.named:
                return
            self._check_room(owner, len(data), slack_bytes)
            draft.size_bytes += len(data)
            try:
                await self._bundles.put(name, part, data)
            except StoreRefusedError as error:
                draft.size_bytes -= len(data)
                raise SpoolError(f"NATS cannot store it: {error}", errno.ENOSPC) from None
            finally:
                self._present.add(name)  # again: it may have been swept meanwhile
            draft.sizes[part] = len(data)

    async def seal(self, owner: str, name: str) -> Bundle:
        """The bundle up to its first missing part."""
        draft = self._draft(owner, name)
        async with draft.turn:
            parts = size = 0
            while True:
                if parts not in draft.sizes:
                    if (data := await self._bundles.get(name, parts)) is None:
                        return Bundle(name, parts, size)
                    draft.sizes[parts] = len(data)
                    draft.size_bytes += len(data)
                size += draft.sizes[parts]
                parts += 1

    async def get(self, name: str, part: int) -> tuple[Piece, ...]:
        try:
            return decode(await self._bundles.get(name, part) or b"", Parcel).pieces
        except WireError:
            cause = f"part {part} of {name} in {self._bundles.name} is missing or damaged"
            raise SpoolError(cause, errno.EIO) from None

    def unnamed(self) -> set[str]:
        for name in [name for name in self._drafts if name in self._ledger.named]:
            del self._drafts[name]
        return self._present - self._ledger.named

    async def delete(self, names: list[str], first: Callable[[], Awaitable[None]]) -> None:
        """Their room is free at once. Their parts stay until `first` has returned."""
        for name in names:
            self._drafts.pop(name, None)
        await first()
        for name in names:
            self._present.discard(name)
            await self._bundles.delete(name)

    def _draft(self, owner: str, name: str) -> _Draft:
        self._present.add(name)
        return self._drafts.setdefault(name, _Draft(owner))

    def _check_room(self, owner: str, more_bytes: int, slack_bytes: int) -> None:
        used = self._ledger.used_bytes[owner] + sum(
            draft.size_bytes
            for name, draft in self._drafts.items()
            if draft.owner == owner and name not in self._ledger.named
        )
        if used + more_bytes > self._limit_bytes() + slack_bytes:
            raise SpoolError(
                f"{owner} would have more than {self._limit_bytes() // MIB:,} MiB there, which is "
                "MAX_SPOOL_PER_OWNER; fetch outputs or remove jobs to make room",
                errno.EDQUOT,
            )
