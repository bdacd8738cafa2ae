"""A stream of stored messages, and a shelf for values of any size on top of it."""

import itertools
from collections.abc import AsyncIterator
from typing import NamedTuple, Protocol

from kuntur_bus.chunks import CHUNK_BYTES, Assembler, split
from kuntur_proto.wire import Chunk, WireError, decode, encode

_READ_AHEAD = 32


class Bounds(NamedTuple):
    first: int
    last: int
    """0 if nothing was ever stored. It never falls, not even when all is purged."""


class Stream(Protocol):
    """Numbered messages on disk. Each call waits for as long as the server is away."""

    @property
    def name(self) -> str: ...

    async def bounds(self) -> Bounds: ...

    async def read(self, numbers: range) -> list[bytes | None]:
        """None for each message that is not there."""

    async def append(self, data: bytes) -> int:
        """The message's number. After a lost receipt it may be stored more than once."""

    async def append_after(self, last: int, data: bytes) -> bool:
        """False if the last message is not `last`, perhaps because `data` was stored already."""

    async def purge(self, below: int) -> None: ...


class Stored(NamedTuple):
    number: int
    """Of the message that completes the value."""
    value: bytes | None
    """None: the message is missing or unreadable, or the start of its value is."""


async def read_values(stream: Stream, first: int, last: int) -> AsyncIterator[Stored]:
    """Joins stored chunks. A value whose writer died halfway is passed over."""
    assembler = Assembler()
    for start in range(max(first, 1), last + 1, _READ_AHEAD):
        numbers = range(start, min(start + _READ_AHEAD, last + 1))
        for number, data in zip(numbers, await stream.read(numbers), strict=True):
            try:
                value = assembler.add(None, decode(data or b"", Chunk))
            except WireError:
                yield Stored(number, None)
            else:
                if value is not None:
                    yield Stored(number, value)


class Chunker:
    """Makes the messages that store a value. No two writers ever make the same bytes."""

    def __init__(self, writer: str, chunk_bytes: int = CHUNK_BYTES) -> None:
        self._ids = (f"{writer}.{number}" for number in itertools.count())
        self._chunk_bytes = chunk_bytes

    def messages(self, value: bytes) -> list[bytes]:
        return [encode(chunk) for chunk in split(next(self._ids), value, self._chunk_bytes)]


async def shelve(stream: Stream, chunker: Chunker, value: bytes) -> Bounds:
    """Stores a value at least once, without a fence. `read_values` finds it within the bounds."""
    numbers = [await stream.append(message) for message in chunker.messages(value)]
    return Bounds(numbers[0], numbers[-1])
