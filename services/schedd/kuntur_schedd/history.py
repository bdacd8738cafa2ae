"""Finished jobs. A stream holds them; `index` is a disposable copy that answers queries."""

from collections.abc import Callable

from kuntur_bus.courier import Courier
from kuntur_bus.service import Shell
from kuntur_bus.shelf import Chunker, read_values, shelve
from kuntur_bus.streams import NatsStream
from kuntur_classad import ClassAd
from kuntur_proto.wire import Message, decode, encode
from kuntur_schedd.index import Index
from kuntur_schedd.outbox import Departure


class HistoryBatch(Message, frozen=True):
    """A stored format. A batch may be stored twice: a job counts once by its number."""

    clusters: dict[int, ClassAd]
    departures: list[Departure]


async def catch_up(index: Index, stream: NatsStream) -> None:
    first, last = await stream.bounds()
    async for number, data in read_values(stream, max(first, index.read_up_to + 1), last):
        # Retention may have taken the start of the oldest batch.
        if data is not None:
            batch = decode(data, HistoryBatch)
            index.add([(job, batch.clusters[job.job.cluster]) for job in batch.departures])
            index.mark_stored(number, batch.departures[-1].number)
    index.drop_before(first)


class History:
    def __init__(
        self, shell: Shell, stream: NatsStream, index: Index, on_stored: Callable[[int], None]
    ) -> None:
        self._stream = stream
        self._index = index
        self._on_stored = on_stored
        self._chunker = Chunker(shell.bus.instance)
        self._unindexed: list[tuple[Departure, ClassAd]] = []
        self._courier = Courier(self._store, batch_items=2000, rest_s=1.0)
        shell.spawn(self._courier.run())

    def add(self, departure: Departure, shared: ClassAd) -> None:
        self._unindexed.append((departure, shared))
        self._courier.add((departure, shared))

    def index(self) -> Index:
        """With every job that has been added."""
        if self._unindexed:
            self._index.add(self._unindexed)
            self._unindexed = []
        return self._index

    async def set_limit(self, most_bytes: int) -> None:
        await self._stream.configure(max_bytes=most_bytes)
        await self._follow_drops()

    async def flush(self) -> None:
        await self._courier.flush()

    async def _store(self, jobs: list[tuple[Departure, ClassAd]]) -> None:
        clusters = {departure.job.cluster: shared for departure, shared in jobs}
        batch = HistoryBatch(clusters, [departure for departure, _ in jobs])
        stored = await shelve(self._stream, self._chunker, encode(batch))
        self.index().mark_stored(stored.last, mark := batch.departures[-1].number)
        self._on_stored(mark)
        await self._follow_drops()

    async def _follow_drops(self) -> None:
        self._index.drop_before((await self._stream.bounds()).first)
