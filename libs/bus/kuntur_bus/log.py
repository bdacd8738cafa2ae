"""The fenced write-ahead log: one writer at a time, and recovery from snapshot and entries.

Every append names the message that it must follow, so a writer that has been replaced cannot
commit again. That holds only with one append in flight, which the caller must see to, and
without message ids, because a clustered server acknowledges a rejected write as a duplicate.
"""

import hashlib
from dataclasses import dataclass
from pathlib import PurePath
from typing import Protocol

from kuntur_bus.errors import RESTORE, DamagedStoreError, DeposedError
from kuntur_bus.shelf import Chunker, Stream, read_values, shelve
from kuntur_proto.wire import Message, WireError, decode_any, encode

_MESSAGE_COST_BYTES = 1024
"""Replaying a message, however small, takes about as long as decoding this much."""


class _Takeover(Message, frozen=True, tag="takeover"):
    pass


class _Entry(Message, frozen=True, tag="entry"):
    data: bytes


class _Restored(Message, frozen=True, tag="restored"):
    """What is before this came from a backup."""

    base: int
    """If no snapshot says so: the number after which the log begins."""


class Snapshot(Message, frozen=True, tag="snapshot"):
    """Names a stored snapshot, which stands for the log up to and including `covers`."""

    covers: int
    first: int
    last: int
    sha256: str


@dataclass(frozen=True, slots=True)
class Recovery:
    epoch: int
    """Higher than that of every earlier writer."""
    snapshot: bytes | None
    entries: list[bytes]
    continues: bool = False
    """The entries follow those of the last recovery, which is still to be built on."""


class Witness(Protocol):
    """Remembers, apart from the stream, the highest number that the log has reached."""

    number: int

    @property
    def path(self) -> PurePath: ...

    def note(self, number: int) -> None: ...


class Log:
    def __init__(
        self,
        stream: Stream,
        snapshots: Stream,
        chunker: Chunker,
        compact_after_bytes: int = 4 << 20,
        witness: Witness | None = None,
    ) -> None:
        self.last = 0
        """The number of the last message that this writer has stored."""
        self.is_restored = False
        """The log has come from a backup, and no entry has been added to it since."""
        self._stream = stream
        self._snapshots = snapshots
        self._chunker = chunker
        self._compact_after_bytes = compact_after_bytes
        self._witness = witness
        self._replay_bytes = 0
        self._snapshot_bytes = 0
        self._followed = 0
        self._refilled: Snapshot | None = None

    async def follow(self) -> Recovery:
        """Reads what is new, as a standby, so that `take_over` has little left to read.

        May raise DamagedStoreError merely because the writer was compacting the log.
        """
        return await self.read(await self._end())

    async def read(self, last: int) -> Recovery:
        """Like `follow`, up to a certain message."""
        return await self._recover(last)

    async def refill(self, data: bytes, *, is_snapshot: bool) -> None:
        """Adds a backup's snapshot or next entry to a new log, which begins after `last`."""
        if is_snapshot:
            self._refilled = await self.shelve(data, covers=self.last)
        else:
            await self.append(data)

    async def seal(self, base: int) -> None:
        """Until this returns, a refilled log lacks its beginning, and counts as damaged."""
        await self._commit(_Restored(0 if self._refilled else base))
        if self._refilled:
            await self._commit(self._refilled)

    async def take_over(self) -> Recovery:
        """Fences off every earlier writer, then reads all that they committed."""
        if (await self._snapshots.bounds()).last and not (await self._stream.bounds()).last:
            raise self._damaged("it is empty, though it has had snapshots")
        (marker,) = self._chunker.messages(encode(_Takeover()))
        while True:
            self.last = await self._end()
            if await self._store(marker):
                break
        try:
            return await self._recover(self.last)
        except DamagedStoreError:
            # A successor may have purged what this writer was still reading.
            if (await self._stream.bounds()).last > self.last:
                raise self._deposed() from None
            raise

    async def append(self, data: bytes) -> None:
        """Returns once the entry is committed. It takes effect whole or not at all."""
        await self._commit(_Entry(data))
        self._replay_bytes += _cost([data])

    @property
    def wants_snapshot(self) -> bool:
        """Waiting until the log outweighs the last snapshot keeps the total cost linear."""
        return self._replay_bytes > max(self._compact_after_bytes, self._snapshot_bytes)

    async def shelve(self, state: bytes, covers: int) -> Snapshot:
        """Stores a snapshot. Appends may go on meanwhile; it counts once given to `compact`."""
        self._replay_bytes, self._snapshot_bytes = 0, len(state)
        first, last = await shelve(self._snapshots, self._chunker, state)
        return Snapshot(covers, first, last, hashlib.sha256(state).hexdigest())

    async def compact(self, snapshot: Snapshot) -> None:
        await self._commit(snapshot)
        await self._stream.purge(below=snapshot.covers + 1)
        await self._snapshots.purge(below=snapshot.first)

    async def _end(self) -> int:
        last = (await self._stream.bounds()).last
        if witness := self._witness:
            if last < witness.number:
                raise self._damaged(
                    f"it ends at message {last}, but {witness.number} was committed",
                    f", and deleting {witness.path} accepts the loss",
                )
            witness.note(last)
        return last

    async def _commit(self, value: Message) -> None:
        for message in self._chunker.messages(encode(value)):
            if not await self._store(message):
                raise self._deposed()

    async def _store(self, message: bytes) -> bool:
        """False if another writer has taken the next place."""
        while not await self._stream.append_after(self.last, message):
            (found,) = await self._stream.read(range(self.last + 1, self.last + 2))
            if found == message:  # The receipt was lost, and the retry met its own write.
                break
            last = (await self._stream.bounds()).last
            if last < self.last:
                raise self._damaged(f"it ends at message {last}, but {self.last} was committed")
            if found is not None or last > self.last + 1:
                return False
        self.last += 1
        if self._witness:
            self._witness.note(self.last)
        return True

    async def _recover(self, last: int) -> Recovery:
        first = (await self._stream.bounds()).first
        continues = 0 < self._followed >= first - 1
        read = self._followed if continues else first - 1
        last_hole = 0 if continues else read
        snapshot: Snapshot | None = None
        entries: list[tuple[int, bytes]] = []
        base = 0
        async for number, data in read_values(self._stream, read + 1, last):
            read = number
            try:
                value = decode_any(data or b"", _Takeover | _Entry | _Restored | Snapshot)
            except WireError:
                last_hole = read
                continue
            if isinstance(value, _Entry):
                entries.append((read, value.data))
                self.is_restored = False
            elif isinstance(value, _Restored):
                base, self.is_restored = value.base, True
            elif isinstance(value, Snapshot):
                snapshot = value
        if continues and not last_hole:
            later = [data for _, data in entries]
            self._replay_bytes += _cost(later)
            self._followed = read
            return Recovery(self.last, None, later, continues=True)
        covered = snapshot.covers if snapshot else base
        if last_hole > covered:
            raise self._damaged(f"message {last_hole} is missing, or is of an unknown format")
        state = await self._load(snapshot) if snapshot else None
        later = [data for number, data in entries if number > covered]
        self._snapshot_bytes, self._replay_bytes = len(state or b""), _cost(later)
        self._followed = read
        return Recovery(self.last, state, later)

    async def _load(self, snapshot: Snapshot) -> bytes:
        async for _, state in read_values(self._snapshots, snapshot.first, snapshot.last):
            if state is not None and hashlib.sha256(state).hexdigest() == snapshot.sha256:
                return state
        raise self._damaged(f"its snapshot in {self._snapshots.name} is missing or altered")

    def _deposed(self) -> DeposedError:
        return DeposedError(f"another instance has taken over the log {self._stream.name}")

    def _damaged(self, fault: str, other_cure: str = "") -> DamagedStoreError:
        return DamagedStoreError(
            f"the log {self._stream.name} is damaged: {fault}. "
            f"Starting without it would lose jobs; {RESTORE}{other_cure}"
        )


def _cost(entries: list[bytes]) -> int:
    return sum(len(data) + _MESSAGE_COST_BYTES for data in entries)
