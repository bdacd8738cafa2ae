"""Sharing over time, on the real cores and a simulated clock, without faults."""

from collections import Counter

import pytest

from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_config import load_config
from kuntur_proto.events import JobEvicted
from kuntur_proto.matching import SetPriority
from kuntur_schedd.settings import Settings
from kuntur_startd.machine import Machine
from tests.simulation.ledger import HOME, Ledger
from tests.simulation.negotiator import Negotiators
from tests.simulation.schedd import Schedd
from tests.simulation.startd import Host
from tests.simulation.storage import Disk
from tests.simulation.user import User
from tests.simulation.world import World


class Site:
    def __init__(self, machines, cpus, negotiators=1, seed=1, **knobs):
        knobs |= {"NUM_CPUS": cpus, "MEMORY": 100_000, "DISK": 10**7, "UID_DOMAIN": "site"}
        config = load_config(None, environ={f"_CONDOR_{k}": str(v) for k, v in knobs.items()})
        self.world = world = World(seed)
        self.ledger = Ledger(world)
        self.negotiators = Negotiators(world, config, negotiators)
        for number in range(machines):
            Host(world, self.ledger, Machine.detect(f"node{number}", config))
        self.settings = Settings.read(config)
        self.schedd = Schedd(world, self.ledger, (Disk("log"), Disk("snapshots")), self.settings)
        self.run(2)

    @property
    def negotiator(self):
        return self.negotiators.leader

    def run(self, duration_s):
        self.world.after(duration_s, lambda: None)
        self.world.run(until=self.world.time + duration_s)

    def restart_negotiator(self):
        self.negotiator.crash()
        self.negotiators.supervise()
        self.run(2)

    def set(self, name, **values):
        self.negotiator.core.set_priority(SetPriority(name, **values), self.negotiator.clock.now())

    def submit(self, name, count, duration_s, **more):
        ad = {"Cmd": "/bin/work", "Iwd": "/", "Requirements": True, "ShouldTransferFiles": "NO"}
        ad |= {"RequestCpus": 1, "RequestMemory": 128, "RequestDisk": 1024, "Label": name} | more
        rows = [(duration_s * self.world.random.uniform(0.5, 1.5),) for _ in range(count)]
        user = User(self.world, self.ledger, name)
        user.spawn(user.submit(AdTable(ClassAd(ad), ("Duration",), rows)))

    def running(self):
        return Counter(self.ledger.ads[job]["Label"] for job in self.ledger.running)

    def average(self, duration_s):
        total = Counter()
        for _ in range(duration_s):
            self.run(1)
            total += self.running()
        return {name: count / duration_s for name, count in total.items()}

    def evictions(self):
        details = [notice.detail for notice in self.ledger.events[HOME].values()]
        return [detail.reason for detail in details if isinstance(detail, JobEvicted)]


def test_factors_of_1_2_and_4_converge_to_4_2_1_through_a_restart():
    site = Site(2, 15, PRIORITY_HALFLIFE=60)
    site.submit("c", 1500, 30)
    site.run(120)
    for name, factor in (("a", 1), ("b", 2), ("c", 4)):
        site.set(name, factor=factor)
        site.submit(name, 1500, 30)
    site.run(200)
    site.restart_negotiator()
    site.run(300)
    shares = site.average(400)
    for name, due in (("a", 4), ("b", 2), ("c", 1)):
        assert shares[name] / sum(shares.values()) == pytest.approx(due / 7, rel=0.05)


def test_a_newcomer_gets_in_beside_endless_short_jobs_even_where_memory_is_what_is_short():
    site = Site(1, 16, CLAIM_WORKLIFE=-1)
    site.submit("first", 5000, 2, RequestMemory=24_000)
    site.run(20)
    assert sum(site.ledger.starts.values()) > 20
    site.submit("newcomer", 100, 60, RequestMemory=24_000)
    site.run(10)
    assert site.running()["newcomer"] == 2
    assert not site.evictions()


def test_quotas_hold_over_time_and_surplus_goes_back_when_its_owner_wants_it():
    quotas = {"GROUP_QUOTA_x": 3, "GROUP_QUOTA_y": 2, "GROUP_QUOTA_z": 5}
    site = Site(1, 10, GROUP_NAMES="x y z", GROUP_ACCEPT_SURPLUS_y=True, **quotas)
    for group in "xy":
        site.submit(group, 500, 10, AccountingGroup=f"{group}.user")
    site.run(5)
    assert site.average(60) == pytest.approx({"x": 3, "y": 7}, rel=0.05)
    site.submit("z", 500, 10, AccountingGroup="z.user")
    site.run(20)
    assert site.average(60) == pytest.approx({"x": 3, "y": 2, "z": 5}, rel=0.05)


def test_a_concurrency_limit_is_shared_fairly_too():
    site = Site(1, 10, LICENCE_LIMIT=2)
    for name in ("first", "second"):
        site.submit(name, 500, 5, ConcurrencyLimits="licence")
        site.run(20)
    assert site.average(30) == pytest.approx({"first": 1, "second": 1}, rel=0.15)


@pytest.mark.parametrize("owner", ["small", "other"])
@pytest.mark.parametrize(("budget", "starts"), [(1, 1), (0, 0)])
def test_a_machine_is_emptied_for_a_large_job_within_the_budget(owner, budget, starts):
    site = Site(3, 4, NEGOTIATOR_MAX_RESERVED_SLOTS=budget)
    site.submit("small", 2000, 10)
    site.run(10)
    site.submit(owner, 1, 1000, RequestCpus=4, Label="large")
    for _ in range(60):
        site.run(1)
        assert site.running()["small"] >= 6
    assert site.running()["large"] == starts
    assert not site.evictions()


def test_a_machine_preempts_for_a_job_that_it_ranks_higher_after_retirement():
    site = Site(
        1, 4, RANK='TARGET.Label == "dear"', MaxJobRetirementTime=40, MachineMaxVacateTime=1
    )
    site.submit("plain", 9, 5000)
    site.run(5)
    site.submit("dear", 1, 5000, RequestCpus=2)
    site.run(25)
    assert site.running() == {"plain": 4}
    site.run(30)
    assert site.running() == {"plain": 2, "dear": 1}
    assert (
        site.evictions() == ["preempted for a job of dear@site, which the machine ranks higher"] * 2
    )


@pytest.mark.parametrize(("rule", "taken"), [("", 0), ("RemoteUserPrio > SubmitterUserPrio", 6)])
def test_priority_preempts_only_if_allowed_and_only_down_to_the_due_shares(rule, taken):
    site = Site(2, 4, PREEMPTION_REQUIREMENTS=rule)
    site.set("worse", factor=3000)
    site.submit("worse", 20, 5000)
    site.run(5)
    site.submit("better", 20, 5000)
    site.run(90)
    assert site.running() == Counter(better=taken, worse=8 - taken)
    assert len(site.evictions()) == taken


def test_a_job_whose_claims_are_refused_tries_ever_more_rarely():
    site = Site(1, 4)
    site.submit("odd", 1, 5, Requirements=Expr("TARGET.Memory > 50000"))
    site.run(300)
    (shape,) = site.negotiator.core.market.shapes()
    assert 3 < shape.refusals < 15
    assert "claims are refused" in shape.reason
