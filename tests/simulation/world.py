"""Simulated time, processes that crash and pause, and a bus that loses and reorders."""

import heapq
import itertools
import random
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from kuntur_bus.clock import Now
from kuntur_bus.service import TICK_S
from kuntur_proto.routes import ROUTES
from kuntur_proto.wire import Refusal, decode_any, encode

EPOCH = 1_800_000_000
LATEST_S = 20


class BrokenPromiseError(AssertionError):
    pass


@dataclass
class Weather:
    """The chance of each mishap, for each message."""

    lost: float = 0.0
    repeated: float = 0.0
    late: float = 0.0
    unordered: float = 0.0
    lost_receipt: float = 0.0
    crash_at_commit: float = 0.0


@dataclass
class Inbox:
    """Where the answers to one request go."""

    process: "Process"
    answers: object
    on_answer: Callable


class World:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.time = 0.0
        self.weather = Weather()
        self.processes = []
        self.cuts = set()
        """Pairs of process ids: nothing passes from the first to the second."""
        self.bus_away_until = 0.0
        self.stragglers_until = 0.0
        """When the last late message will have arrived."""
        self.traps = []
        """Each crashes the next process that comes to it: (role, kind of write, moment)."""
        self.tick_s = TICK_S
        self.tally = Counter()
        self.story = []
        self._arrivals = {}
        """Between two processes, of the last message that was not late."""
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

    def strikes(self, probability, fault):
        if struck := bool(probability) and self.chance(probability):
            self.tally[fault] += 1
        return struck

    @property
    def bus_is_away(self):
        return self.time < self.bus_away_until

    def after(self, delay_s, action):
        heapq.heappush(self._agenda, (self.time + delay_s, next(self._order), action))

    def run(self, until, done=lambda: False):
        while self._agenda and self._agenda[0][0] <= until and not done():
            self.time, _, action = heapq.heappop(self._agenda)
            action()

    def send(self, source, address, message, reply_to="", instance=None):
        """Returns whether anyone listens."""
        sender, data = source.principal, encode(message)
        kinds = ROUTES[sender.role, address.role]

        def deliver(target):
            target.receive(sender, decode_any(data, kinds), reply_to)

        targets = [
            target
            for target in self.processes
            if (target.id == instance if instance else target.listens_at(address, sender))
        ]
        for target in targets:
            self._carry(source, target, deliver)
        return bool(targets)

    def reply(self, source, inbox, message):
        data, kinds = encode(message), inbox.answers | Refusal
        self._carry(source, inbox.process, lambda _: inbox.on_answer(decode_any(data, kinds)))

    def _carry(self, source, target, deliver):
        weather, pair = self.weather, (source.id, target.id)
        if self.bus_is_away or pair in self.cuts:
            return
        if self.strikes(weather.lost, "messages lost"):
            return
        for _ in range(1 + self.strikes(weather.repeated, "messages repeated")):
            if self.strikes(weather.late, "messages late"):
                at = self.time + self.random.random() * LATEST_S
                self.stragglers_until = max(self.stragglers_until, at)
            else:
                at, ahead = self.time + self.random.random() * 0.005, self._arrivals.get(pair, 0)
                if at <= ahead and not self.strikes(weather.unordered, "messages overtaking"):
                    at = ahead + 1e-9
                self._arrivals[pair] = max(at, ahead)
            target.after(at - self.time, lambda: deliver(target))


class Clock:
    """A machine's. The monotonic one starts anywhere, and is up to 1% fast or slow."""

    def __init__(self, world):
        self.error_s = 0.0
        """Of the wall clock."""
        self._world = world
        self._offset = world.random.uniform(1, 1e6)
        self._rate = world.random.uniform(0.99, 1.01)

    def now(self):
        time = self._world.time
        return Now(EPOCH + time + self.error_s, self._offset + self._rate * time)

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

    def listens_at(self, address, sender):
        return address in self.addresses

    def receive(self, sender, message, reply_to):
        """Called for each message that arrives."""

    def on_reconnect(self):
        """Called when the bus is back."""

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
            self.after(self.world.tick_s, tick)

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
