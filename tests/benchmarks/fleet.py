"""Simulated machines that run jobs: each is a startd's real core, with no processes under it."""

import asyncio
import dataclasses
import random
from collections import deque

from kuntur_bus import clock
from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.jobs import Evicted, Exited, Usage
from kuntur_proto.routes import ROUTES
from kuntur_proto.subjects import EVERYONE, Principal, Role, message_subject, sender_of, unescape
from kuntur_proto.wire import decode_any, encode
from kuntur_startd.core import Core
from kuntur_startd.instructions import Halt, Launch
from kuntur_startd.machine import Machine
from tests.benchmarks.machines import Machines

JOB_S = 3600
"""A job's mean length."""
_ROUND_S = 10
"""One process cannot tick 10,000 machines twice a second. Nothing that is sent depends on that
pace but the repeats of lost messages, and the usage of jobs that are under 40 s old."""


class Fleet(Machines):
    def __init__(self, directory):
        super().__init__(directory, {})
        self.running = self.finished = 0
        self.halts = []
        self._model = Machine.detect("model", directory.config(Role.STARTD))
        self._nodes = {}
        self._round = deque()
        self._chance = random.Random(0)

    def __len__(self):
        return len(self._nodes)

    async def grow(self, count):
        for number in range(len(self), len(self) + count):
            name, (plan,) = f"node{number}", self._model.plans
            ad = plan.ad.copy()
            ad.update(Machine=name, Rack=number % 200)
            plan = dataclasses.replace(plan, name=f"slot1@{name}", ad=ad)
            machine = dataclasses.replace(self._model, name=name, plans=(plan,))
            node = self._nodes[name] = _Node(machine)
            self._round.append((clock.monotonic() + _ROUND_S, node))
            await self._take_step(node)

    async def keep_ticking(self):
        while True:
            while self._round and self._round[0][0] <= clock.monotonic():
                _, node = self._round.popleft()
                self._round.append((clock.monotonic() + _ROUND_S, node))
                self._tick(node)
                await self._take_step(node)
                await asyncio.sleep(0)
            await asyncio.sleep(0.01)

    def _tick(self, node):
        for key in list(node.jobs):
            if self._chance.random() < _ROUND_S / JOB_S:
                self.finished += 1
                self._end(node, key, Exited(0))
            else:
                node.report(key, Started(key.claim, key.run, node.usage(key)))
        node.core.on_tick(clock.now())

    def _end(self, node, key, outcome):
        node.report(key, Ended(key.claim, key.run, outcome, True, node.usage(key)))
        del node.jobs[key]
        self.running -= 1

    async def _on_message(self, msg):
        addressee, sender = msg.subject.split(".")[3], sender_of(msg.subject)
        names = list(self._nodes) if addressee == EVERYONE else [unescape(addressee)]
        message = decode_any(msg.data, ROUTES[sender.role, Role.STARTD])
        for node in filter(None, map(self._nodes.get, names)):
            node.core.on_message(sender, message, clock.now())
            await self._take_step(node)

    async def _take_step(self, node):
        step = node.core.take_step(clock.now())
        for address, message in step.messages:
            await self._line.publish(message_subject(address, node.principal), encode(message))
        for instruction in step.instructions:
            match instruction:
                case Launch(key=key):
                    self.running += 1
                    node.jobs[key] = clock.monotonic()
                    node.report(key, Started(key.claim, key.run))
                case Halt(key=key) if key in node.jobs:
                    self.halts.append(instruction.reason)
                    self._end(node, key, Evicted(instruction.reason))
        if step.instructions:
            await self._take_step(node)


class _Node:
    def __init__(self, machine):
        self.principal = Principal(Role.STARTD, machine.name)
        self.core = Core(machine, Boot(machine.name, machine.name), clock.now())
        self.jobs = {}
        """When each began."""

    def usage(self, key):
        age_s = clock.monotonic() - self.jobs[key]
        return Usage(wall_s=age_s, user_cpu_s=age_s, memory_kib=100_000, disk_kib=100)

    def report(self, key, report):
        self.core.on_report(key.schedd, report, clock.now())
