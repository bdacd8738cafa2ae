"""Shares and limits over time, while negotiators come, go, freeze and take each other's seat."""

import pytest

from kuntur_negotiator.step import EXPLAINED, MATCHED
from kuntur_schedd.demand import DemandFeed
from tests.simulation.ledger import Ledger
from tests.simulation.schedd import Schedd
from tests.simulation.storage import Disk
from tests.simulation.test_sharing import Site
from tests.simulation.world import BrokenPromiseError, Weather


def in_turmoil(site, every_s):
    def upset():
        site.negotiators.upset()
        site.world.after(1, site.negotiators.supervise)
        site.world.after(every_s, upset)

    upset()


def test_factors_of_1_2_and_4_converge_to_4_2_1():
    site = Site(2, 7, negotiators=2, PRIORITY_HALFLIFE=30)
    for name, factor in (("a", 1), ("b", 2), ("c", 4)):
        site.set(name, factor=factor)
        site.submit(name, 150, 20)
    site.run(2)
    in_turmoil(site, 8)
    site.run(80)
    shares = site.average(120)
    assert sum(shares.values()) > 13
    for name, due in (("a", 4), ("b", 2), ("c", 1)):
        assert shares[name] / sum(shares.values()) == pytest.approx(due / 7, rel=0.1)
    everyone = site.negotiators.everyone
    assert sum(bool(one.epoch) for one in everyone) > 5
    assert any(one.counts[MATCHED] + one.counts[EXPLAINED] for one in everyone if not one.epoch)


def play_with_caps(seed=1, late=0.0):
    """The ledger checks the licences at every start."""
    site = Site(3, 4, 3, seed, GROUP_NAMES="x", GROUP_QUOTA_x=3, LICENCE_LIMIT=2, CLAIM_WORKLIFE=0)
    for memory in range(100, 102):
        site.submit("quota", 60, 2, RequestMemory=memory, AccountingGroup="x.user")
        site.submit("limit", 60, 2, RequestMemory=memory, ConcurrencyLimits="licence")
    in_turmoil(site, 3)
    site.world.weather = Weather(late=late)
    most = 0
    for _ in range(600):
        site.run(0.1)
        most = max(most, site.running()["quota"])
    return most, sum(site.ledger.starts.values())


def test_a_quota_and_a_limit_are_used_and_never_exceeded():
    most, starts = play_with_caps()
    assert most == 3
    assert starts > 75


def test_the_simulation_notices_a_schedd_that_heeds_two_leaders(monkeypatch):
    on_offers = DemandFeed.on_offers

    def credulous(feed, message, now):
        if message.epoch != feed._seen[0]:
            feed._seen = message.epoch, message.number - 1
        return on_offers(feed, message, now)

    monkeypatch.setattr(DemandFeed, "on_offers", credulous)
    with pytest.raises(BrokenPromiseError, match="licences"):
        [play_with_caps(seed, late=0.1) for seed in range(20)]


def test_a_frozen_scout_holds_up_jobs_only_once_and_is_asked_again_when_it_is_back():
    site = Site(1, 40, negotiators=2)
    (scout,) = (one for one in site.negotiators.living if not one.epoch)
    scout.pause(10)
    for first, wait_s in ((100, 2), (200, 0.9), (300, 10), (400, 0.9)):
        before = scout.counts[MATCHED]
        for memory in range(first, first + 10):
            site.submit(str(first), 1, 5000, RequestMemory=memory)
        site.run(wait_s)
        assert site.running()[str(first)] == 10
    assert scout.counts[MATCHED] > before


@pytest.mark.parametrize("restarts", [0, 2], ids=["same epoch", "lower epoch"])
def test_a_schedd_whose_queue_is_made_anew_is_followed_at_once(restarts):
    site = Site(1, 4)
    disks, schedd = (Disk("log"), Disk("snapshots")), site.schedd
    for _ in range(restarts):
        schedd.crash()
        schedd = Schedd(site.world, Ledger(site.world), disks, site.settings)
        site.run(30)
    schedd.crash()
    Schedd(site.world, site.ledger, (Disk("log"), Disk("snapshots")), site.settings)
    site.submit("back", 2, 5000)
    site.run(3)
    assert site.running() == {"back": 2}
