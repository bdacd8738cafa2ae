"""A standby that follows the log ends up with what a full replay gives, whatever befalls it."""

import contextlib

import pytest

from kuntur_bus.errors import DamagedStoreError, DeposedError
from kuntur_bus.log import Log
from kuntur_bus.shelf import Chunker
from tests.bus.connections import SCHEDD
from tests.simulation.storage import Disk, SimulatedStream
from tests.simulation.world import Process, World


class Writer(Process):
    """Its state is all the entries, joined. They span messages, and the log is often compacted."""

    def __init__(self, world, disks, committed):
        super().__init__(world, SCHEDD)
        streams = (SimulatedStream(disk, self) for disk in disks)
        self.log = Log(*streams, Chunker(self.id, chunk_bytes=40), compact_after_bytes=8000)
        self.is_standby, self.state, self._committed = True, b"", committed
        self.spawn(self._live())

    def _apply(self, recovery):
        before = self.state if recovery.continues else recovery.snapshot or b""
        self.state = before + b"".join(recovery.entries)

    async def _live(self):
        dice = self.world.random
        while self.is_standby:
            with contextlib.suppress(DamagedStoreError):
                self._apply(await self.log.follow())
            await self.sleep(dice.uniform(0, 0.3))
        with contextlib.suppress(DeposedError):
            known = [entry for _, entry in sorted(self._committed)]
            self._apply(await self.log.take_over())
            entries = self.state.split()
            self.world.require(len(entries) == len(set(entries)), "an entry was read twice")
            self.world.require([e for e in entries if e in known] == known, "an entry was lost")
            while True:
                entry = self.world.new_id("x" * dice.randrange(60)).encode()
                await self.log.append(entry + b" ")
                self._committed.append((self.log.last, entry))  # Receipts come in any order.
                self.state += entry + b" "
                if self.log.wants_snapshot:
                    await self.log.compact(await self.log.shelve(self.state, self.log.last))
                await self.sleep(dice.uniform(0, 0.1))


@pytest.mark.parametrize("seed", range(20))
def test_a_follower_that_takes_over_has_every_entry_once(seed):
    world, disks, committed = World(seed), (Disk("log"), Disk("snapshots")), []
    world.weather.lost_receipt = world.weather.crash_at_commit = 0.005
    standby = Writer(world, disks, committed)
    for _ in range(6):
        standby.is_standby = False
        standby = Writer(world, disks, committed)
        world.run(world.time + world.random.uniform(0.5, 3))
    assert len(committed) > 10
