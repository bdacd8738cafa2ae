"""One seed's services, and the supervisor that starts again whatever has died."""

from dataclasses import replace
from functools import cache

from kuntur_config import load_config
from kuntur_schedd import own_ads
from kuntur_schedd.settings import Settings
from kuntur_startd.machine import Machine
from tests.simulation.auditor import ROUTE_MAX_JOBS, Auditor
from tests.simulation.collector import Collector, Site
from tests.simulation.ledger import FAR, HOME, LICENCES, Ledger
from tests.simulation.negotiator import Negotiators
from tests.simulation.router import Router
from tests.simulation.schedd import Schedd
from tests.simulation.startd import Host, Startd
from tests.simulation.user import User

_ENDLESS_LEASE_S = 2400
_POLICY = {
    "WANT_SUSPEND": "ProcId % 2 == 0",
    "SUSPEND": "TotalJobSuspendTime < 3",
    "PREEMPT": "ProcId % 3 == 1 && TotalClaimRunTime > 2 && (NumJobMatches ?: 0) < 3",
    "MaxJobRetirementTime": "4",
    "MachineMaxVacateTime": "2",
}
_ROUTE = f"""UNIVERSE VANILLA
REQUIREMENTS WantRoute =?= true
MaxJobs = {ROUTE_MAX_JOBS}
FailureRateThreshold = 0
"""


@cache
def config(lease_s=_ENDLESS_LEASE_S, cpus=1, **more):
    knobs = {
        "JOB_DEFAULT_LEASE_DURATION": lease_s,
        "NUM_CPUS": cpus,
        "MEMORY": 4096,
        "DISK": 1_000_000,
        "MACHINE_RESOURCE_DETECTOR_GPUs": "",
        "UPDATE_INTERVAL": 10,
        "CLASSAD_LIFETIME": 30,
        "LICENCE_LIMIT": LICENCES,
        "NEGOTIATOR_RESERVE_AFTER": 5,
        "FULL_HOSTNAME": "simulated.example",
        "SCHEDD_ROUTER_TIMEOUT": 10,
        "JOB_ROUTER_ROUTE_NAMES": "A",
        "JOB_ROUTER_ROUTE_A": _ROUTE,
        "JOB_ROUTER_POLLING_PERIOD": 3,
        **more,
    }
    return load_config(None, environ={f"_CONDOR_{k}": str(v) for k, v in knobs.items()})


@cache
def _machine(number, policed):
    return Machine.detect(
        f"node{number}", config(1, 2 + number % 3, **(_POLICY if policed else {}))
    )


@cache
def _schedd_settings(lease_s):
    return replace(Settings.read(config(lease_s)), view="simulated")


class Pool:
    """In a `gentle` one no lease ends. In a `policed` one machines suspend and preempt."""

    def __init__(self, world, *, gentle, policed):
        random = world.random
        self.world, self.gentle, self.policed = world, gentle, policed
        self.ledger = ledger = Ledger(world)
        for name in random.choice([[HOME], [HOME, FAR]]):
            Auditor(ledger, name)
        self.negotiators = Negotiators(world, config(), random.choice([1, 1, 1, 2, 3]))
        self.hosts = [
            Host(world, ledger, _machine(n, policed)) for n in range(random.randint(2, 3))
        ]
        self.users = [User(world, ledger, name) for name in ("one", "two")]
        self.router = None
        self.site = Site(world, advertises=world.chance(0.25))
        self._collectors = random.choice([1, 1, 2])
        second = {"JOB_ROUTER_SCHEDD2_NAME": FAR} if FAR in ledger.auditors else {}
        self._routing, self._has_hooks = config(**second), world.chance(0.25)
        self._unseated = set()
        self._supervise()

    def all(self, kind):
        return [process for process in self.world.processes if isinstance(process, kind)]

    def schedds(self, name):
        return [schedd for schedd in self.all(Schedd) if schedd.name == name]

    def start_schedd(self, name):
        """Each has a lease of its own, as if an admin had changed it in between."""
        lease_s = _ENDLESS_LEASE_S if self.gentle else self.world.random.choice([5, 8, 20])
        for old in self.schedds(name):
            self._unseat(old, 30)
        disks = self.ledger.auditors[name].disks
        return Schedd(self.world, self.ledger, disks, _schedd_settings(lease_s), name)

    def start_router(self):
        """The one before it, if it lives, fights on for a while."""
        if self.router:
            self._unseat(self.router, 15)
        self.router = Router(self.world, self._routing, has_hooks=self._has_hooks)

    def unfinished(self):
        """The first thing that keeps the pool from being at rest."""
        if any(user.errands for user in self.users):
            return "a user has no answer"
        for name, auditor in self.ledger.auditors.items():
            schedds = self.schedds(name)
            if len(schedds) != 1 or not schedds[0].core:
                return f"{name} has no single schedd"
            for queue in (schedds[0].core.queue, auditor.queue):
                if queue.clusters or queue.outbox.pending:
                    return f"{name} still has {[str(job.id) for job in queue.jobs()]}"
                if any(source.copies for source in queue.copies.sources.values()):
                    return f"a copy is left behind at {name}"
            if not auditor.has_caught_up(schedds[0].core.queue):
                return f"the log of {name} does not replay to the live queue"
        for host in self.hosts:
            startd = host.startd
            if host.children or not (startd.alive and startd.addresses and startd.core.settled):
                return f"{host.machine.name} has a claim or a result left over"
        if self.all(Router) != [self.router] or not self.router.is_idle:
            return "the router has something left over"
        return self._misinformed()

    def _misinformed(self):
        truth = {self.site.ad["Name"]: self.site.ad} if self.site.ad else {}
        for slots in (host.startd.core.slots for host in self.hosts):
            truth |= {name: slots.ad(name) for name in slots.standing}
        for schedd in self.all(Schedd):
            core = schedd.core
            truth[schedd.name] = own_ads.scheduler_ad(core.queue, core.settings, core._started_at)
        for collector in self.all(Collector):
            listed = collector.listed()
            if listed.keys() != truth.keys():
                return f"{collector.id} is wrong about {sorted(listed.keys() ^ truth.keys())}"
            for name, ad in truth.items():
                if wrong := [key for key, value in ad.items() if listed[name].get(key) != value]:
                    return f"{collector.id} is wrong about {wrong} of {name}"
        return None if self.all(Collector) else "there is no collector"

    def _unseat(self, process, within_s):
        if process not in self._unseated:
            self._unseated.add(process)
            delay_s = self.world.random.uniform(within_s / 3, within_s)
            process.after(delay_s, lambda: process.crash("has lost its seat"))

    def _supervise(self):
        for name in self.ledger.auditors:
            if self._unseated.issuperset(self.schedds(name)):
                self.start_schedd(name)
        self.negotiators.supervise()
        for host in self.hosts:
            if not host.startd.alive:
                host.startd = Startd(host)
        while len(self.all(Collector)) < self._collectors:
            Collector(self.world, config())
        if not (self.router and self.router.alive):
            self.start_router()
        self.world.after(self.world.random.uniform(0.1, 3), self._supervise)
