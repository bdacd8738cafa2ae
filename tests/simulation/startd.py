"""A machine: the real core of a startd, over simulated processes and their watchdog."""

from dataclasses import dataclass

from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.jobs import Evicted, Exited
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_startd.core import Core
from kuntur_startd.instructions import Extend, Halt, Launch, Suspend
from tests.simulation.world import Clock, Process

KILL_S = 2.5
"""The longest that a killed process takes to be gone."""


@dataclass(eq=False)
class Child:
    launch: Launch
    startd: "Startd"
    suspended: bool = False
    due: bool = False
    """It would have exited by now, had it not been suspended."""


class Host:
    """It outlives its startds, as do their jobs until the watchdog has killed them."""

    def __init__(self, world, ledger, machine):
        self.world = world
        self.machine = machine
        self.clock = Clock(world)
        self.children = []
        self._ledger = ledger
        self.startd = Startd(self)

    def start(self, child):
        launch = child.launch
        self._ledger.on_process_started(launch, child.startd.id)
        self.children.append(child)
        self._check_room()
        self.world.after(launch.ad.real("Duration"), lambda: self.exit(child))

    def _check_room(self):
        launches, total = [child.launch for child in self.children], self.machine.total
        name, require = self.machine.name, self.world.require
        for request, most in (("RequestCpus", total.cpus), ("RequestMemory", total.memory_mib)):
            used = sum(launch.ad.integer(request) for launch in launches)
            require(used <= most, f"{name} is overfull: {request} is {used} of {most}")
        slots = {launch.slot.string("Name") for launch in launches}
        require(len(slots) == len(launches), f"a slot of {name} runs two jobs")

    def exit(self, child):
        child.due = True
        if not child.suspended:
            self.end(child, Exited(next(self._ledger.exit_codes)))

    def suspend(self, suspend):
        for child in self.children:
            if child.launch.key == suspend.key:
                child.suspended = suspend.suspended
                if child.due:
                    self.world.after(0, lambda child=child: self.exit(child))

    def kill(self, child, reason, grace_s=0):
        delay_s = self.world.random.uniform(0, grace_s + KILL_S)
        self.world.after(delay_s, lambda: self.end(child, Evicted(reason)))

    def end(self, child, outcome):
        if child in self.children:
            self.children.remove(child)
            launch, exited = child.launch, isinstance(outcome, Exited)
            self._ledger.on_process_gone(launch, outcome.code if exited else None)
            key, outputs = launch.key, ("result",) if exited and launch.transfer else ()
            if outputs:
                self._ledger.staged[key] = outcome.code
            child.startd.report(key, Ended(key.claim, key.run, outcome, True, outputs=outputs))


class Startd(Process):
    def __init__(self, host):
        super().__init__(host.world, Principal(Role.STARTD, host.machine.name), host.clock)
        self._host = host
        self._deadlines = {}
        """By schedd."""
        self._launching = {}
        self.spawn(self._start())

    def crash(self, how="crashes"):
        super().crash(how)
        for schedd in self._deadlines:
            self._kill_children(schedd, "the startd died")

    def on_reconnect(self):
        self.core.on_reconnect(self.clock.now())

    def receive(self, sender, message, reply_to):
        self.core.on_message(sender, message, self.clock.now())
        self._take_step()

    def report(self, key, report):
        def deliver():
            self.core.on_report(key.schedd, report, self.clock.now())
            self._take_step()

        self.after(0, deliver)

    async def _start(self):
        while self._host.children:
            await self.sleep(0.1)
        name = self.principal.name
        self.core = Core(self._host.machine, Boot(name, self.id), self.clock.now())
        self.addresses = [Address(Role.STARTD, name), Address(Role.STARTD)]
        self.every_tick(self._on_tick)
        self._take_step()

    def _on_tick(self):
        self.core.on_tick(self.clock.now())
        self._take_step()

    def _take_step(self):
        step = self.core.take_step(self.clock.now())
        for instruction in step.instructions:
            match instruction:
                case Extend(schedd, deadline):
                    self._deadlines[schedd] = deadline
                    self.world.after(self.clock.until(deadline) + 1e-6, self._watchdog)
                case Launch(key=key):
                    self._launching[key] = instruction
                    self.after(self.world.random.uniform(0, 0.3), lambda key=key: self._spawn(key))
                case Halt():
                    self._halt(instruction)
                case Suspend():
                    self._host.suspend(instruction)
        self.send_all(step.messages)

    def _spawn(self, key):
        if key not in self._launching:
            return
        launch = self._launching.pop(key)
        if self.clock.now().mono >= self._deadlines[key.schedd]:
            self.report(key, Ended(key.claim, key.run, Evicted("the lease had ended")))
        else:
            self._host.start(Child(launch, self))
            self.report(key, Started(key.claim, key.run))

    def _halt(self, halt):
        key = halt.key
        if self._launching.pop(key, None):
            self.report(key, Ended(key.claim, key.run, Evicted(halt.reason)))
        for child in self._host.children:
            if child.launch.key == key:
                self._host.kill(child, halt.reason, min(halt.grace_s, 5))

    def _watchdog(self):
        for schedd, deadline in self._deadlines.items():
            if self.clock.now().mono >= deadline:
                self._kill_children(schedd, "the lease ended")

    def _kill_children(self, schedd, reason):
        for child in self._host.children:
            if child.startd is self and child.launch.key.schedd == schedd:
                self._host.kill(child, reason)
