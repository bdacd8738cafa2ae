"""JetStream as a process sees it: a request takes time, and may outlive whoever made it."""

from kuntur_bus.log import Log
from kuntur_bus.shelf import Bounds, Chunker
from tests.simulation.world import Wait

WRITES = (
    *("a takeover", "an entry", "storing a snapshot", "naming a snapshot"),
    *("purging the log", "purging snapshots"),
)
MOMENTS = ("before", "during", "after")
"""The write is never sent; it lands after its writer has died; it is stored, and no more."""


class Disk:
    """What one stream holds."""

    def __init__(self, name):
        self.name = name
        self.messages = {}
        self.first = 1
        self.last = 0
        self.on_change = lambda: None

    def append(self, data):
        self.last += 1
        self.messages[self.last] = data
        self.on_change()
        return self.last

    def append_after(self, last, data):
        return last == self.last and bool(self.append(data))

    def purge(self, below):
        self.first = max(self.first, below)
        self.messages = {n: data for n, data in self.messages.items() if n >= below}
        self.on_change()


class SimulatedStream:
    def __init__(self, disk, process, purging="purging the log"):
        self.name = disk.name
        self.appending = "an entry"
        self._purging = purging
        self._disk = disk
        self._process = process

    async def bounds(self):
        return await self._request(lambda: Bounds(self._disk.first, self._disk.last))

    async def read(self, numbers):
        return await self._request(lambda: [self._disk.messages.get(n) for n in numbers])

    async def append(self, data):
        return await self._write(self.appending, lambda: self._disk.append(data))

    async def append_after(self, last, data):
        return await self._write(self.appending, lambda: self._disk.append_after(last, data))

    async def purge(self, below):
        await self._write(self._purging, lambda: self._disk.purge(below))

    async def _write(self, kind, operation):
        process, world = self._process, self._process.world
        moment = self._fatal_moment(kind)
        if moment:
            how = f"crashes {moment} {kind}"
            world.tally[f"{process.principal.role} {how}"] += 1
            if moment == "after":
                await self._request(lambda: (operation(), process.crash(how)))
            process.crash(how)
            await self._request(operation if moment == "during" else lambda: None, slowest_s=2)
        while True:
            result = await self._request(operation)
            if not world.strikes(world.weather.lost_receipt, "receipts lost"):
                return result
            await process.sleep(world.random.uniform(0, 2))

    def _fatal_moment(self, kind):
        world, place = self._process.world, (self._process.principal.role, kind)
        for trap in world.traps:
            if trap[:2] == place:
                world.traps.remove(trap)
                return trap[2]
        return world.random.choice(MOMENTS) if world.chance(world.weather.crash_at_commit) else None

    def _request(self, operation, slowest_s=0.003):
        """A process that has crashed never gets the answer."""
        process, world = self._process, self._process.world

        def start(resume):
            def at_server():
                result = operation()
                process.after(world.random.uniform(0, 0.003), lambda: resume(result))

            away_s = max(world.bus_away_until - world.time, 0)
            world.after(away_s + world.random.uniform(0, slowest_s), at_server)

        return Wait(start)


class SimulatedLog(Log):
    """With small chunks and frequent snapshots, so that crashes fall inside both."""

    def __init__(self, process, disks, compact_after_bytes):
        self._labelled = SimulatedStream(disks[0], process)
        snapshots = SimulatedStream(disks[1], process, "purging snapshots")
        snapshots.appending = "storing a snapshot"
        chunker = Chunker(process.id, chunk_bytes=1500)
        super().__init__(self._labelled, snapshots, chunker, compact_after_bytes)

    async def take_over(self):
        self._labelled.appending = "a takeover"
        return await super().take_over()

    async def append(self, data):
        self._labelled.appending = "an entry"
        await super().append(data)

    async def compact(self, snapshot):
        self._labelled.appending = "naming a snapshot"
        await super().compact(snapshot)
