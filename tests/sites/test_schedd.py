"""A site's match in the schedd's core, and what the schedd tells the negotiator that it holds."""

import itertools

import pytest

from kuntur_proto.commands import Action
from kuntur_proto.handover import Close
from kuntur_proto.jobs import Evicted, Exited, JobStatus
from kuntur_proto.matching import Charge, Offer, Offers
from kuntur_proto.subjects import Role
from tests.handover.conftest import RouterBench
from tests.sites.conftest import site

FAR = ("kuntur", "batch", "far")
CHARGE = Charge("ann@site", 4.0, at_site=True)
NUMBERS = itertools.count(1)


@pytest.fixture
def bench(tmp_path):
    bench = RouterBench(tmp_path, "UID_DOMAIN = site")
    bench.attach("JobUniverse != 9")
    return bench


def match(bench, ad, count=1):
    shape = min(bench.core.dispatch.shapes.by_id)
    offer = Offer("1", shape, "", ad["Name"], count, CHARGE, ad)
    boot = bench.core.dispatch.demand.feed.boot
    bench.tell(Role.NEGOTIATOR, "pool", Offers(boot, 1, next(NUMBERS), (offer,)))
    bench.watch()


def held(bench):
    demand = bench.core.dispatch.demand
    demand.feed.whole_wanted = True
    return {charge: n for charge, n in demand.take(None, bench.now.mono).held if n}


def test_match_fills_the_job_in_and_counts_until_the_job_is_back(bench):
    bench.submit(2, JobUniverse=9, GridResource="$$(GridResource)")
    match(bench, site())
    assert bench.known[0].own["GridResource"] == "kuntur batch far"
    assert (bench.matchable(), held(bench)) == ([1], {CHARGE: 1})
    run = bench.take(0, None, FAR)
    assert (bench.ad()["MATCH_Name"], held(bench)) == ("far", {CHARGE: 1})
    bench.steer(Close(run, Evicted("the site lost it")))
    assert (bench.matchable(), held(bench)) == ([0, 1], {})
    match(bench, site("other"), count=5)
    assert bench.known[0].own["GridResource"] == "kuntur batch other"
    bench.take(0, None, ("kuntur", "batch", "other"))
    assert held(bench) == {CHARGE: 2}
    bench.restart()
    assert (bench.matchable(), held(bench)) == ([1], {CHARGE: 1})


def test_hold_before_the_handover_ends_the_match(bench):
    bench.submit(JobUniverse=9, GridResource="$$(GridResource)")
    match(bench, site())
    bench.act(Action.HOLD, 1)
    assert held(bench) == {}
    bench.act(Action.RELEASE, 1)
    assert bench.matchable() == [0]


def test_job_that_the_site_cannot_fill_in_is_held(bench):
    bench.submit(JobUniverse=9, GridResource="$$(GridResource)", Arguments="$$(Storage)")
    match(bench, site())
    assert (bench.status(), held(bench), bench.known) == (JobStatus.HELD, {}, {})
    assert "far has no value for Storage" in bench.ad()["HoldReason"]


@pytest.mark.parametrize(
    ("destination", "counts"), [(("batch", "slurm"), True), (FAR, True), (FAR[:2], False)]
)
def test_job_counts_here_unless_its_copy_does(bench, destination, counts):
    resource = " ".join(destination)
    bench.submit(JobUniverse=9, GridResource=resource, RequestCpus=4, ConcurrencyLimits="db:2")
    run = bench.take(0, None, destination)
    expected = {Charge("ann@site", 4.0, (("db", 2.0),), at_site=True): 1} if counts else {}
    assert held(bench) == expected
    bench.restart()
    assert held(bench) == expected
    bench.attach("false")
    bench.steer(Close(run, Exited()))
    assert held(bench) == {}
