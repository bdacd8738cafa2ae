"""JetStream as a process sees it: a request takes time, and may outlive whoever made it."""

from kuntur_bus.shelf import Bounds
from tests.simulation.world import Wait


class Disk:
    """What one stream holds."""

    def __init__(self, name):
        self.name = name
        self.messages = {}
        self.first = 1
        self.last = 0

    def append(self, data):
        self.last += 1
        self.messages[self.last] = data
        return self.last

    def append_after(self, last, data):
        return last == self.last and bool(self.append(data))

    def purge(self, below):
        self.first = max(self.first, below)
        self.messages = {n: data for n, data in self.messages.items() if n >= below}


class SimulatedStream:
    def __init__(self, disk, process):
        self.name = disk.name
        self._disk = disk
        self._process = process

    async def bounds(self):
        return await self._request(lambda: Bounds(self._disk.first, self._disk.last))

    async def read(self, numbers):
        return await self._request(lambda: [self._disk.messages.get(n) for n in numbers])

    async def append(self, data):
        return await self._write(lambda: self._disk.append(data))

    async def append_after(self, last, data):
        return await self._write(lambda: self._disk.append_after(last, data))

    async def purge(self, below):
        await self._write(lambda: self._disk.purge(below))

    async def _write(self, operation):
        world = self._process.world
        if world.chance(world.weather.crash_at_commit):
            world.after(world.random.uniform(0, 0.006), self._process.crash)
        while True:
            result = await self._request(operation)
            if not world.chance(world.weather.lost_receipt):
                return result
            await self._process.sleep(world.random.uniform(0, 2))

    def _request(self, operation):
        process, world = self._process, self._process.world

        def start(resume):
            def at_server():
                result = operation()
                process.after(world.random.uniform(0, 0.003), lambda: resume(result))

            world.after(world.random.uniform(0, 0.003), at_server)

        return Wait(start)
