"""Streams, the log and seats on three servers, of which one is lost."""

import asyncio
import contextlib
import itertools

import pytest

from kuntur_bus.bundles import Bundles
from kuntur_bus.errors import DeposedError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from kuntur_bus.streams import NatsStream
from tests.bus.cluster import Cluster, placement
from tests.bus.connections import SCHEDD, Connections
from tests.bus.test_log import open_streams, take_over
from tests.bus.test_seats import SEAT, join
from tests.conftest import LOG_FOLDERS
from tests.waiting import eventually


@pytest.fixture
def cluster(request, tmp_path, nats_program):
    request.node.stash.setdefault(LOG_FOLDERS, []).append(tmp_path)
    servers = Cluster(tmp_path, nats_program)
    yield servers
    servers.kill()


async def on_three(bus, *streams):
    while True:
        found = [await placement(bus, stream.name) for stream in streams]
        if all(leader and count == 3 for leader, count in found):
            return
        await asyncio.sleep(0.1)


async def grow_then_lose_the_leader(cluster, connect):
    cluster.found("a", "b")
    bus = await connect.bus(SCHEDD)
    bus.stream_replicas = 1
    await NatsStream.open_own(bus, "queue")
    _, (records, snapshots) = await open_streams(connect)
    bundles = await Bundles.open_under(await connect.bus(SCHEDD), "PARCELS", "parcels")
    await bundles.put("bundle", 0, b"made on two servers")
    log = Log(records, snapshots, Chunker(bus.instance))
    await log.take_over()
    await log.append(b"made on one server")
    await asyncio.to_thread(cluster.start, "c")
    (holder, _), (standby, _) = await join(connect, "a", 15), await join(connect, "b", 15)
    await holder.take(SEAT)
    standby.want(SEAT)
    await on_three(bus, records, snapshots, bundles, holder._stream)

    _, (read, _) = await open_streams(connect)
    written, is_over = [b"made on one server"], False
    append_after = records.append_after

    async def losing_receipts(last, data):
        if last % 3 == 0:
            await append_after(last, data)
        return await append_after(last, data)

    async def write():
        for number in itertools.takewhile(lambda _: not is_over, itertools.count()):
            await log.append(b"%d" % number)
            written.append(b"%d" % number)

    async def check_reads():
        while not is_over:
            committed = log.last
            assert (await read.bounds()).last >= committed
            assert await read.read(range(committed, committed + 1)) != [None]

    async def goes_on():
        wanted = len(written) + 50
        await asyncio.to_thread(eventually, lambda: len(written) >= wanted, 90)

    records.append_after = losing_receipts
    async with asyncio.TaskGroup() as tasks:
        for work in (write, check_reads):
            tasks.create_task(work())
        await goes_on()
        cluster.kill((await placement(bus, records.name))[0])
        await goes_on()
        is_over = True

    await asyncio.gather(holder.refresh(), standby.refresh())
    assert (holder.holds(SEAT), standby.holds(SEAT)) == (True, False)
    assert await bundles.get("bundle", 0) == b"made on two servers"
    assert (await take_over(connect))[1].entries == written
    with pytest.raises(DeposedError):
        await log.append(b"too late")


def test_streams_grow_to_three_servers_and_then_survive_the_loss_of_their_leader(cluster):
    async def main():
        async with contextlib.AsyncExitStack() as closing, asyncio.timeout(180):
            await grow_then_lose_the_leader(cluster, Connections(cluster, closing))

    asyncio.run(main())
