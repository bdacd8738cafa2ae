"""Reading streams that move, and writing them back."""

import contextlib
import io
import random

import pytest

from kuntur_bus.backup.parts import LogPiece, StreamMessage
from kuntur_bus.backup.reading import read_pool
from kuntur_bus.backup.streams import ArchivedStream
from kuntur_bus.backup.writing import write_pool
from kuntur_bus.bundles import Bundles
from kuntur_bus.credentials import stream_name
from kuntur_bus.errors import DamagedStoreError, DeposedError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from kuntur_bus.streams import NatsStream
from kuntur_pool.archives import ArchiveWriter, Heading, HomeFile, read_archive
from kuntur_pool.errors import PoolError
from kuntur_pool.store_access import archivist
from kuntur_proto.subjects import store_subject
from tests.bus.connections import SCHEDD, with_connections

HISTORY, SPOOL = (stream_name(kind, SCHEDD.name) for kind in ("history", "spool"))


class Writer:
    """Keeps a schedd's order: bundle, record that names it, history, then sweep and compaction."""

    async def open(self, connect):
        bus = await connect.bus(SCHEDD)
        streams = [await NatsStream.open_own(bus, kind) for kind in ("queue", "snapshots")]
        self.log = Log(*streams, Chunker(bus.instance))
        self.history = await NatsStream.open_own(bus, "history")
        self.spool = await Bundles.open_under(bus, SPOOL, store_subject("spool", SCHEDD))
        self.recovery, self.turn = await self.log.take_over(), 0
        return self

    async def take_turn(self):
        self.turn += 1
        data = b"%d" % self.turn
        await self.spool.put(f"b{self.turn}", 0, data)
        await self.log.append(data)
        await self.history.append(data)
        await self.spool.delete(f"b{self.turn - 1}")
        if self.turn % 4 == 0:
            await self.log.compact(await self.log.shelve(data, self.log.last))


def stored(parts, stream):
    return [int(p.data) for p in parts if isinstance(p, StreamMessage) and p.stream == stream]


@with_connections
async def test_log_history_and_spool_agree_whenever_the_writer_moves(connect):
    writer, dice = await Writer().open(connect), random.Random(1)
    await writer.take_turn()
    async with archivist(connect.server.directory) as bus:
        call, is_moving = bus.call, False

        async def interrupted(*arguments):
            nonlocal is_moving
            if not is_moving and dice.random() < 0.12:
                is_moving = True
                await writer.take_turn()
                is_moving = False
            return await call(*arguments)

        bus.call = interrupted
        for _ in range(15):
            parts = [part async for part in read_pool(bus)]
            turn = int([part for part in parts if isinstance(part, LogPiece)][-1].data)
            assert turn in stored(parts, SPOOL)
            assert stored(parts, HISTORY) == list(range(1, turn + 1))
    assert writer.turn > 30


@with_connections
async def test_numbers_are_kept_but_the_log_fences_every_earlier_writer(connect):
    for turns in (3, 6):  # without a snapshot, and with one
        async with archivist(connect.server.directory) as bus:
            await write_pool(bus, [], [])
            old = await Writer().open(connect)
            for _ in range(turns):
                await old.take_turn()
            await old.history.purge(below=2)
            await old.history.append(b"0")
            await ArchivedStream(bus, HISTORY, "").erase(3)
            numbers = range(1, turns + 2)
            history, parts = await old.history.read(numbers), [p async for p in read_pool(bus)]
            epochs = [old.recovery.epoch]
            for _ in range(2):
                await write_pool(bus, [SCHEDD], parts)
                with pytest.raises(DeposedError):
                    await old.log.append(b"late")
                old = await Writer().open(connect)
                assert old.recovery.epoch > epochs[-1] + 1000
                epochs.append(old.recovery.epoch)
                assert old.log.is_restored
                assert old.recovery.snapshot == (b"4" if turns > 4 else None)
                assert old.recovery.entries[-1] == b"%d" % turns
                assert await old.history.read(numbers) == history
                assert await old.spool.get(f"b{turns}", 0) == b"%d" % turns
        await old.log.append(b"next")
        connect.server.restart()
        new = await Writer().open(connect)
        assert (new.recovery.entries[-1], new.log.is_restored) == (b"next", False)
        assert await new.history.read(numbers) == history


@with_connections
async def test_interrupted_restore_leaves_a_log_that_no_schedd_takes(connect):
    await (await Writer().open(connect)).take_turn()
    async with archivist(connect.server.directory) as bus:
        parts = [part async for part in read_pool(bus)]

        def cut_short():
            yield from parts
            raise InterruptedError

        with contextlib.suppress(InterruptedError):
            await write_pool(bus, [SCHEDD], cut_short())
    with pytest.raises(DamagedStoreError, match="kuntur restore --force"):
        await Writer().open(connect)


def test_archive_is_refused_or_read_as_written_whichever_byte_is_changed_or_cut():
    records = [Heading(1.0, {"ann": 50_000}), LogPiece(b"entry" * 9, True)]
    archive = ArchiveWriter(file := io.BytesIO())
    for record in records:
        archive.add(record)
    archive.finish()
    whole = file.getvalue()
    assert list(read_archive(file, "f")) == records
    for at in range(len(whole)):
        with pytest.raises(PoolError):
            list(read_archive(io.BytesIO(whole[:at]), "f"))
        changed = whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]
        with contextlib.suppress(PoolError):  # gzip's heading has fields that mean nothing
            assert list(read_archive(io.BytesIO(changed), "f")) == records
    with pytest.raises(PoolError, match="format 2"):
        list(read_archive(io.BytesIO(whole.replace(b"backup 1", b"backup 2")), "f"))


@pytest.mark.parametrize("path", [b"/etc/passwd", b"config.d/../../x", b""])
def test_archive_cannot_name_a_file_outside_the_home(path):
    with pytest.raises(ValueError, match="outside"):
        HomeFile(path, 0o600, b"")
