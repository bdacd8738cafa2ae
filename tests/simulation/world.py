"""Simulated time, processes that crash and pause, and a bus that loses and reorders."""

import heapq
import itertools
import random
from dataclasses import dataclass

from kuntur_bus.clock import Now
from kuntur_bus.service import TICK_S
from kuntur_proto.routes import ROUTES
from kuntur_proto.wire import decode_any, encode

EPOCH = 1_800_000_000


class BrokenPromiseError(AssertionError):
    pass


@dataclass
class Weather:
    """The chance of each mishap, for each message."""

    lost: float = 0.0
    repeated: float = 0.0
    late: float = 0.0
    lost_receipt: float = 0.0
    crash_at_commit: float = 0.0


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time = 0.0
        self.weather = Weather()
        self.processes = []
        self.cuts = set()
        """Pairs of process ids: nothing passes from the first to the second."""
        self.story = []
        self._agenda = []
        self._order = itertools.count()
        self._ids = itertools.count(1)

    def new_id(self, name):
        return f"{name}#{next(self._ids)}"

    def tell(self, text):
        self.story.append(f"{self.time:9.3f}  {text}")

    def require(self, condition, complaint):
        if not condition:
            self.tell(f"BROKEN: {complaint}")
            raise BrokenPromiseError(complaint)

    def chance(self, probability):
        return self.random.random() < probability

    def after(self, delay_s, action):
        heapq.heappush(self._agenda, (self.time + delay_s, next(self._order), action))

    def run(self, until, done=lambda: False):
        while self._agenda and self._agenda[0][0] <= until and not done():
            self.time, _, action = heapq.heappop(self._agenda)
            action()

    def send(self, source, address, message, reply_to="", instance=None):
        data, kinds = encode(message), ROUTES[source.principal.role, address.role]
        for target in self.processes:
            if target.id == instance if instance else target.listens_at(address):
                self.carry(source, target, lambda: decode_any(data, kinds), reply_to)

    def carry(self, source, target, message, reply_to=""):
        if (source.id, target.id) in self.cuts or self.chance(self.weather.lost):
            return
        for _ in range(2 if self.chance(self.weather.repeated) else 1):
            delay_s = self.random.uniform(0, 25 if self.chance(self.weather.late) else 0.005)
            target.after(delay_s, lambda: target.receive(source.principal, message(), reply_to))


class Clock:
    """A machine's monotonic clock. It starts anywhere, and is up to 1% fast or slow."""

    def __init__(self, world):
        self._world = world
        self._offset = world.random.uniform(1, 1e6)
        self._rate = world.random.uniform(0.99, 1.01)

    def now(self):
        return Now(EPOCH + self._world.time, self._offset + self._rate * self._world.time)

    def until(self, deadline):
        return max(0.0, (deadline - self.now().mono) / self._rate)


class Wait:
    """Awaitable. `start` is given the function that resumes the waiting coroutine."""

    def __init__(self, start):
        self.start = start

    def __await__(self):
        return (yield self)


class Process:
    def __init__(self, world, principal, clock=None):
        self.world = world
        self.principal = principal
        self.id = world.new_id(principal.name if principal.name != "pool" else principal.role)
        self.clock = clock or Clock(world)
        self.alive = True
        self.addresses = []
        self._paused_until = 0.0
        self._has_work = False
        self._resume = None
        world.processes.append(self)

    def listens_at(self, address):
        return address in self.addresses

    def receive(self, sender, message, reply_to):
        """Called for each message that arrives."""

    def tell(self, text):
        self.world.tell(f"{self.id} {text}")

    def crash(self, how="crashes"):
        if self.alive:
            self.tell(how)
            self.alive = False
            self.world.processes.remove(self)

    def pause(self, duration_s):
        self.tell(f"pauses for {duration_s:.1f} s")
        self._paused_until = self.world.time + duration_s

    def after(self, delay_s, action):
        def when_able():
            if self.alive and self.world.time < self._paused_until:
                self.world.after(self._paused_until - self.world.time + 1e-9, when_able)
            elif self.alive:
                action()

        self.world.after(delay_s, when_able)

    def every_tick(self, action):
        def tick():
            action()
            self.after(TICK_S, tick)

        self.after(self.world.random.uniform(0, TICK_S), tick)

    def sleep(self, delay_s):
        return Wait(lambda resume: self.after(delay_s, resume))

    def wake(self):
        self._has_work = True
        resume, self._resume = self._resume, None
        if resume:
            resume()

    async def woken(self):
        if not self._has_work:
            await Wait(lambda resume: setattr(self, "_resume", resume))
        self._has_work = False

    def spawn(self, coroutine):
        def resume(value=None):
            try:
                coroutine.send(value).start(resume)
            except StopIteration:
                return

        resume()

    def send_all(self, messages):
        for address, message in messages:
            self.world.send(self, address, message)
