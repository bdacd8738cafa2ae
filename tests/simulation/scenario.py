"""One seed's pool: a storm of faults, then calm, in which everything must finish."""

from functools import cache

from kuntur_config import load_config
from kuntur_proto.machines import Speed
from kuntur_schedd.settings import Settings
from kuntur_schedd.snapshot import encode_queue, recover
from kuntur_startd.machine import Machine
from tests.simulation.ledger import LICENCES, Ledger
from tests.simulation.negotiator import Negotiators
from tests.simulation.schedd import NAME, Schedd, open_log
from tests.simulation.startd import Host, Startd
from tests.simulation.storage import Disk
from tests.simulation.user import User
from tests.simulation.world import Process, Weather, World

STORM_S = 60
CALM_S = 1500
POLICY = {
    "WANT_SUSPEND": "ProcId % 2 == 0",
    "SUSPEND": "TotalJobSuspendTime < 3",
    "PREEMPT": "ProcId % 3 == 1 && TotalClaimRunTime > 2 && (NumJobMatches ?: 0) < 3",
    "MaxJobRetirementTime": "4",
    "MachineMaxVacateTime": "2",
}


@cache
def config(lease_s, cpus=1, **more):
    knobs = {
        "JOB_DEFAULT_LEASE_DURATION": lease_s,
        "NUM_CPUS": cpus,
        "MEMORY": 4096,
        "DISK": 1_000_000,
        "MACHINE_RESOURCE_DETECTOR_GPUs": "",
        "UPDATE_INTERVAL": 20,
        "LICENCE_LIMIT": LICENCES,
        "NEGOTIATOR_RESERVE_AFTER": 5,
        "FULL_HOSTNAME": "simulated.example",
        **more,
    }
    return load_config(None, environ={f"_CONDOR_{k}": str(v) for k, v in knobs.items()})


class Scenario:
    """With one seed in four no machine fails and no lease ends, so each job must run just once."""

    def __init__(self, seed):
        self.world = world = World(seed)
        self.ledger = Ledger(world)
        self.gentle = seed % 4 == 0
        self.policed = seed % 8 == 7
        policy = POLICY if self.policed else {}
        self.disks = Disk("log"), Disk("snapshots")
        self.negotiators = Negotiators(world, config(2400), 1 + seed % 3)
        self.hosts = [
            Host(world, self.ledger, Machine.detect(f"node{n}", config(1, 2 + n % 3, **policy)))
            for n in range(world.random.randint(2, 4))
        ]
        self.users = [User(world, self.ledger, name) for name in ("one", "two")]

    def play(self, only=None):
        """`only` names the one kind of fault to inject, besides the weather."""
        world, random = self.world, self.world.random
        world.weather = Weather(
            *(random.choice([0, most / 5, most]) for most in (0.2, 0.2, 0.1, 0.05, 0.03))
        )
        for _ in range(random.randint(2, 5)):
            random.choice(self.users).plan(STORM_S / 2, meddles=not self.gentle)
        faults = [self._crash_schedd, self._rival_schedd, self.negotiators.crash_one]
        faults += [self.negotiators.upset] * (self.negotiators.count - 1)
        faults += [self._pause, self._cut, self._isolate]
        faults += [] if self.gentle else [self._crash_startd, self._isolate, self._split_brain]
        faults += [self._drain] * 3 if self.policed else []
        faults = [getattr(self, f"_{only}")] if only else faults
        for _ in range(random.randint(3, 12)):
            world.after(random.uniform(0, STORM_S), random.choice(faults))
        self._supervise()
        world.run(until=STORM_S)

        world.tell("the faults stop")
        world.weather = Weather()
        while world.time < STORM_S + CALM_S and not self._at_rest():
            world.run(until=world.time + 5)
        self.ledger.check_end(each_runs_once=self.gentle)
        world.require(self._at_rest(), "a claim, a result or an errand is left over")
        self._check_replay()

    def _schedds(self):
        return [process for process in self.world.processes if isinstance(process, Schedd)]

    def _newest(self):
        return next((s for s in self._schedds() if s.core and s.epoch == self.ledger.epoch), None)

    def _at_rest(self):
        newest = self._newest()
        return (
            newest is not None
            and not any(user.errands for user in self.users)
            and not newest.core.queue.clusters
            and not newest.core.queue.outbox.pending
            and not any(host.children for host in self.hosts)
            and all(host.startd.addresses and host.startd.core.settled for host in self.hosts)
        )

    def _supervise(self):
        if not self._newest() and all(schedd.core for schedd in self._schedds()):
            self._rival_schedd()
        self.negotiators.supervise()
        for host in self.hosts:
            if not host.startd.alive:
                host.startd = Startd(host)
        self.world.after(self.world.random.uniform(0.1, 3), self._supervise)

    def _rival_schedd(self):
        """Each has a lease of its own, as if an admin had changed it in between."""
        lease_s = 2400 if self.gentle else self.world.random.choice([5, 8, 20])
        return Schedd(self.world, self.ledger, self.disks, Settings.read(config(lease_s)))

    def _crash_schedd(self):
        for schedd in self._schedds()[-1:]:
            schedd.crash()

    def _crash_startd(self):
        self.world.random.choice(self.hosts).startd.crash()

    def _drain(self):
        startd = self.world.random.choice(self.hosts).startd
        speed = self.world.random.choice(list(Speed))
        if startd.addresses:
            startd.after(0, lambda: startd.core.drain("", None, startd.clock.now(), speed))
            startd.after(5, lambda: startd.core.cancel_drain(startd.clock.now()))

    def _pause(self):
        self.world.random.choice(self.world.processes).pause(self.world.random.uniform(0, 25))

    def _cut(self):
        self._sever([self.world.random.sample(self.world.processes, 2)])

    def _isolate(self):
        startd = self.world.random.choice(self.hosts).startd
        self._sever(_both_ways(startd, self.world.processes))

    def _split_brain(self):
        """One machine goes on hearing only the old schedd, which hears nobody else."""
        startd, old = self.world.random.choice(self.hosts).startd, self._schedds()
        others = [process for process in self.world.processes if process is not startd]
        pairs = [pair for schedd in old for pair in _both_ways(schedd, others)]
        self._sever(pairs + _both_ways(self._rival_schedd(), [startd]))

    def _sever(self, pairs):
        world, cuts = self.world, sorted((a.id, b.id) for a, b in pairs)
        duration_s = world.random.uniform(1, 40)
        world.tell(f"for {duration_s:.1f} s nothing passes {cuts}")
        world.cuts.update(cuts)
        world.after(duration_s, lambda: world.cuts.difference_update(cuts))

    def _check_replay(self):
        """The log, replayed, gives the queue that wrote it."""
        self.world.run(until=self.world.time + 60)
        live = encode_queue(self._newest().core.queue)
        reader = Process(self.world, self.users[0].principal)
        replayed = []

        async def replay():
            recovery = await open_log(reader, self.disks).take_over()
            replayed.append(encode_queue(recover(NAME, recovery)))

        reader.spawn(replay())
        self.world.run(until=self.world.time + 10, done=lambda: replayed)
        self.world.require(replayed == [live], "the log does not replay to the live queue")


def _both_ways(one, others):
    return [pair for other in others for pair in ((one, other), (other, one))]
