import asyncio
import random

import pytest

from kuntur_bus.errors import DamagedStoreError, DeposedError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from kuntur_bus.streams import NatsStream
from tests.bus.connections import SCHEDD, with_connections

LARGE = random.Random(1).randbytes(3_000_000)


async def open_streams(connect):
    bus = await connect.bus(SCHEDD)
    return bus, [await NatsStream.open_own(bus, kind) for kind in ("queue", "snapshots")]


async def take_over(connect):
    bus, streams = await open_streams(connect)
    log = Log(*streams, Chunker(bus.instance))
    return log, await log.take_over()


@with_connections
async def test_a_successor_reads_all_that_was_committed_and_fences_the_writer(connect):
    first, recovered = await take_over(connect)
    for entry in (b"one", LARGE, b""):
        await first.append(entry)
    second, later = await take_over(connect)
    assert (later.snapshot, later.entries) == (None, [b"one", LARGE, b""])
    assert later.epoch > recovered.epoch
    with pytest.raises(DeposedError):
        await first.append(b"too late")
    await second.append(b"two")
    assert (await take_over(connect))[1].entries[3:] == [b"two"]


@with_connections
async def test_an_entry_whose_writer_died_halfway_never_took_effect(connect):
    log, _ = await take_over(connect)
    await log.append(b"whole")
    _, (stream, _) = await open_streams(connect)
    await stream.append(Chunker("dying").messages(LARGE)[0])
    assert (await take_over(connect))[1].entries == [b"whole"]


@with_connections
async def test_a_write_whose_receipt_was_lost_is_stored_once(connect):
    bus, (stream, snapshots) = await open_streams(connect)
    append_after = stream.append_after

    async def sent_twice(last, data):
        await append_after(last, data)
        return await append_after(last, data)

    stream.append_after = sent_twice
    log = Log(stream, snapshots, Chunker(bus.instance))
    await log.take_over()
    await log.append(b"once")
    assert (await take_over(connect))[1].entries == [b"once"]


@with_connections
async def test_appends_wait_out_a_killed_server(connect):
    log, _ = await take_over(connect)
    entries = [b"%d" % number for number in range(200)]

    async def write():
        for entry in entries:
            await log.append(entry)

    writing = asyncio.create_task(write())
    while log.last < 50:  # noqa: ASYNC110
        await asyncio.sleep(0.001)
    connect.server.restart()
    await writing
    assert (await take_over(connect))[1].entries == entries


@with_connections
async def test_a_snapshot_replaces_the_log_that_it_covers(connect):
    log, _ = await take_over(connect)
    for state in (b"earlier state", LARGE):
        await log.append(b"covered")
        covers = log.last
        await log.append(b"after")
        await log.compact(await log.shelve(state, covers))
    _, recovered = await take_over(connect)
    assert (recovered.snapshot, recovered.entries) == (LARGE, [b"after"])
    _, (stream, snapshots) = await open_streams(connect)
    assert ((await stream.bounds()).first, (await snapshots.bounds()).first) == (covers + 1, 2)


@with_connections
async def test_a_gap_in_the_log_is_refused(connect):
    log, _ = await take_over(connect)
    await log.append(b"lost")
    await log.append(b"kept")
    _, (stream, _) = await open_streams(connect)
    await stream.purge(below=log.last)
    with pytest.raises(DamagedStoreError, match="message 2 is missing"):
        await take_over(connect)


@with_connections
async def test_a_missing_snapshot_is_refused(connect):
    log, _ = await take_over(connect)
    await log.compact(await log.shelve(LARGE, log.last))
    _, (_, snapshots) = await open_streams(connect)
    await snapshots.purge(below=2)
    with pytest.raises(DamagedStoreError, match=r"snapshot .* is missing or altered"):
        await take_over(connect)


@with_connections
async def test_a_follower_reads_each_entry_once_and_starts_afresh_when_it_falls_behind(connect):
    writer, _ = await take_over(connect)
    bus, streams = await open_streams(connect)
    follower = Log(*streams, Chunker(bus.instance))
    await writer.append(b"one")
    assert (await follower.follow()).entries == [b"one"]

    await writer.append(b"missed")
    await writer.compact(await writer.shelve(b"state", writer.last))
    afresh = await follower.follow()
    assert (afresh.continues, afresh.snapshot, afresh.entries) == (False, b"state", [])

    append_after, seen = writer._stream.append_after, []

    async def followed_closely(last, data):
        stored = await append_after(last, data)
        news = await follower.follow()
        assert news.continues
        seen.extend(news.entries)
        return stored

    writer._stream.append_after = followed_closely
    await writer.append(LARGE)
    await writer.compact(await writer.shelve(b"later state", writer.last))
    assert seen == [LARGE]

    writer._stream.append_after = append_after
    await writer.append(b"last")
    rest = await follower.take_over()
    assert (rest.continues, rest.entries) == (True, [b"last"])
