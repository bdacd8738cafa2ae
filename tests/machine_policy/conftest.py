"""A startd's core under a hand-turned clock, with a schedd that always answers."""

import itertools

import pytest

from kuntur_bus.clock import Now
from kuntur_classad import parse_ads
from kuntur_config import load_files
from kuntur_proto import claims, wire
from kuntur_proto.claims import Boot, Claimed, Ended, Grant, Orders, Reports, Started
from kuntur_proto.jobs import Evicted, Exited, JobId, Usage
from kuntur_startd.core import Core
from kuntur_startd.instructions import Halt, RunKey, Suspend
from kuntur_startd.machine import Machine

BOOT = Boot("home", "boot")
MACHINE = "NUM_CPUS = 4\nMEMORY = 4096\nDISK = 1000000\n"
JOB = """Owner = "ann"; User = "ann@here"; JobUniverse = 5; Requirements = true;
    RequestCpus = 1; RequestMemory = 128; RequestDisk = 1024"""


class Node:
    def __init__(self, folder, config_text):
        self._folder = folder
        self.now = Now(wall=1_700_000_000.0, mono=100.0)
        self.core = Core(self._machine(config_text), BOOT, self.now)
        self.instructions, self.reports = [], []
        self._numbers = itertools.count(1)

    def configure(self, config_text):
        self.core.configure(self._machine(config_text))

    def claim(self, attributes=""):
        """The job, or why it was refused."""
        ad, number = parse_ads(f"[{JOB}; {attributes}]")[0], next(self._numbers)
        self.order(claims.Claim(str(number), "slot1@node", 1, ad))
        answer = next(r for r in reversed(self.reports) if isinstance(r, Claimed))
        return Job(self, answer.slots[0], number, ad) if answer.slots else answer.refusal

    def start(self, attributes=""):
        job = self.claim(attributes)
        self.order(claims.Run(job.claim, job.run, job.id, job.ad))
        job.use()
        return job

    def order(self, *orders):
        grant = Grant(self.now.mono, 1e6)
        self.core.on_orders("schedd", Orders(1, orders, BOOT, grant), self.now)
        self.step()

    def wait(self, seconds):
        for _ in range(int(2 * seconds)):
            self.now = Now(wall=self.now.wall + 0.5, mono=self.now.mono + 0.5)
            self.core.on_tick(self.now)
            self.step()

    def step(self):
        step = self.core.take_step(self.now)
        self.instructions += step.instructions
        for _, message in step.messages:
            if isinstance(message, Reports):
                self.reports += wire.decode(wire.encode(message), Reports).reports

    def slot(self, name="slot1@node"):
        self.wait(0.5)
        return self.core.slots.ad(name)

    def phase(self, name="slot1@node"):
        ad = self.slot(name)
        return ad and f"{ad['State']}/{ad['Activity']}"

    def _machine(self, config_text):
        (self._folder / "machine").write_text(MACHINE)
        (self._folder / "site.conf").write_text(config_text)
        files = [self._folder / "machine", self._folder / "site.conf"]
        config = load_files(files, directory=self._folder, subsystem="STARTD", environ={})
        return Machine.detect("node", config)


class Job:
    def __init__(self, node, slot, number, ad):
        self._node, self._began = node, node.now.mono
        self.claim, self.slot, self.run, self.ad = slot.claim, slot.name, number, ad
        self.id = JobId(number, 0)

    def use(self, **usage):
        usage = Usage(wall_s=self._node.now.mono - self._began, **usage)
        self._report(Started(self.claim, self.run, usage))

    def exit(self):
        self._node.core.on_exit(RunKey("schedd", self.claim, self.run))

    def end(self):
        """As the runner reports it. Gives the result that the schedd is sent."""
        outcome = Evicted("as the runner has it") if self.halts else Exited()
        self._report(Ended(self.claim, self.run, outcome, True))
        return next(r for r in reversed(self._node.reports) if isinstance(r, Ended))

    def why(self):
        return self._node.core.explain("schedd", self.id, self._node.now)

    @property
    def phase(self):
        return self._node.phase(self.slot)

    @property
    def halts(self):
        return [halt.grace_s for halt in self._told(Halt)]

    @property
    def turns(self):
        return [suspend.suspended for suspend in self._told(Suspend)]

    def _told(self, kind):
        self._node.step()
        told = self._node.instructions
        return [i for i in told if isinstance(i, kind) and i.key.claim == self.claim]

    def _report(self, report):
        self._node.core.on_report("schedd", report, self._node.now)
        self._node.step()


@pytest.fixture
def make_node(tmp_path):
    return lambda config_text="": Node(tmp_path, config_text)
