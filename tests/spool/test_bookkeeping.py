"""The spool's ledger through replay and snapshots, and its store on a real server."""

import asyncio
import itertools
import zlib

import pytest

from kuntur_bus.bundles import Bundles
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import stream_name
from kuntur_bus.errors import DeposedError
from kuntur_bus.log import Recovery
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.claims import Ended
from kuntur_proto.commands import ReservationLost, ReserveCluster, Submit
from kuntur_proto.files import Piece, Stored
from kuntur_proto.jobs import Exited, JobId
from kuntur_proto.spool import ListSpool, SpooledInput, Upload
from kuntur_proto.subjects import Principal, Role, store_subject
from kuntur_schedd.records import Checkpointed, OutputsSpooled, Spooled, SpoolFetched, SpoolSwept
from kuntur_schedd.snapshot import encode_queue, recover
from kuntur_schedd.spool.fetching import list_spool
from kuntur_schedd.spool.ledger import Bundle, Ledger, upload_name
from kuntur_schedd.spool.store import SpoolError, Store
from kuntur_schedd.spool.uploads import ABANDONED_AFTER_S, Uploads
from kuntur_schedd.work import finish
from tests.admission.conftest import JOB, NOW, Schedd, read_settings
from tests.spool.looking import SCHEDD

ANN = Principal(Role.USER, "ann")
PIECES = (Piece(b"f", 0o644, data=bytes(1000), crc32=zlib.crc32(bytes(1000))),)


@pytest.fixture
def schedd(tmp_path):
    return Schedd(read_settings(tmp_path, ""))


def test_the_ledger_is_the_same_after_replay_and_from_a_snapshot(schedd):
    core, queue = schedd.core, schedd.core.queue

    def check(*records, named, used):
        for record in records:
            core.on_spool_change(record)
        schedd.commit()
        assert recover("queue", Recovery(2, encode_queue(queue), [])).spool == queue.spool
        assert (queue.spool.named, queue.spool.used_bytes["ann"]) == (named, used)

    schedd.tell(*ANN, ReserveCluster("key"))
    ad = ClassAd(JOB | {"UserLog": "/work/log", "Out": "out", "Other": 1})
    spooled = Spooled(Bundle("in", 1, 1), (SpooledInput(b"/bin/true", b"true", 0, 1),))
    submit = Submit("key", 1, AdTable(ad, (), [()] * 2), ())
    finish(core.commands.obey(ANN, submit, lambda: NOW, spooled))
    check(named={"in"}, used=1)
    schedd.start(2)
    check(Checkpointed(0.0, 1, 0, Bundle("run-1-0", 1, 10)), named={"in", "run-1-0"}, used=11)
    check(Checkpointed(0.0, 1, 1, Bundle("run-1-1", 1, 20)), named={"in", "run-1-1"}, used=21)
    assert schedd.values("CheckpointNumber") == [1, None]
    for run in list(queue.runs.values()):
        schedd._report(Ended(run.claim, run.number, Exited(), True, outputs=("out",)))
        core.on_spool_change(
            OutputsSpooled(0.0, run.number, Bundle(f"run-{run.number}-out", 1, 50))
        )
        core.on_published(run.number, None, NOW)
    check(named={"run-1-out", "run-2-out"}, used=100)

    (outputs,) = list_spool(queue, "ann", ListSpool(1, (1,))).outputs
    assert (outputs.job, outputs.ad["Out"], "Other" in outputs.ad) == (JobId(1, 1), "out", False)
    log = list_spool(queue, "ann", ListSpool(1, after_run=2)).logs[b"/work/log"]
    assert log.count(b"Job terminated.") == 2
    assert set(queue.outbox.pending) == {"events", "history"}, "the schedd writes no log itself"
    check(SpoolFetched(0.0, 1, (2,), 0), named={"run-1-out"}, used=50)
    assert queue.spool.finished_before(NOW.wall) == ()
    check(SpoolSwept(0.0, queue.spool.finished_before(NOW.wall + 1)), named=set(), used=0)
    assert "SPOOL_RETENTION" in list_spool(queue, "ann", ListSpool(1)).obstacle


def test_the_store_counts_a_part_once_and_frees_what_is_abandoned(nats_only):
    async def deposed():
        raise DeposedError

    async def main():
        bus = await Bus.connect(nats_only.servers, nats_only.credentials(SCHEDD), patient=True)
        try:
            name, prefix = stream_name("spool", SCHEDD.name), store_subject("spool", SCHEDD)
            await check(await Bundles.open_under(bus, name, prefix))
        finally:
            await bus.close()

    async def check(bundles):
        store = Store(bundles, Ledger(), lambda: 2500)
        uploads = Uploads(store, (upload_name(1, n) for n in itertools.count()), lambda *_: True)
        for part in (0, 0, 1, 1):
            assert await uploads.take(ANN, Upload("key", 1, part, PIECES), 0) == Stored()
        with pytest.raises(SpoolError, match="MAX_SPOOL_PER_OWNER"):
            await store.put("ann", "more", 0, PIECES)
        with pytest.raises(SpoolError, match="checksum"):
            await store.put("bob", "bobs", 0, (Piece(b"f", 0o644, data=b"altered"),))
        await store.put("bob", "bobs", 0, PIECES)
        after_restart = Store(bundles, Ledger(), lambda: 0)
        assert await after_restart.seal("ann", "in-1-0") == await store.seal("ann", "in-1-0")

        assert uploads.under_way(ABANDONED_AFTER_S - 1) == {"in-1-0"}
        assert uploads.under_way(ABANDONED_AFTER_S) == set()
        assert await uploads.take(ANN, Upload("key", 1, 2, PIECES), 0) == ReservationLost()
        with pytest.raises(DeposedError):
            await store.delete(["in-1-0"], first=deposed)
        assert await bundles.names() == {"in-1-0", "bobs"}
        await store.delete(["in-1-0"], first=lambda: asyncio.sleep(0))
        await store.put("ann", "more", 0, PIECES)
        assert await bundles.names() == {"more", "bobs"}

        await bundles.configure(max_bytes=2500, discard="new")
        with pytest.raises(SpoolError, match="NATS cannot store it"):
            await store.put("bob", "bobs", 1, PIECES)

    asyncio.run(main())
