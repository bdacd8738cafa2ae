"""Runs with leases of different lengths between one schedd and one startd."""

from types import SimpleNamespace

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_proto.claims import Grant
from kuntur_schedd.leases import lease_for
from kuntur_startd.peers import Peer
from tests.services.jobs import IDLE, RUNNING


def test_the_schedd_waits_out_each_runs_own_lease(bench):
    bench.queue("job_lease_duration = 20 + 40 * $(Process)", count=2)
    bench.start(2)
    for seconds, statuses in ((23, [RUNNING] * 2), (1, [IDLE, RUNNING]), (41, [IDLE, RUNNING])):
        bench.wait(seconds)
        assert bench.values("JobStatus") == statuses
    bench.wait(1)
    assert bench.values("JobStatus") == [IDLE, IDLE]


def test_the_startd_keeps_to_the_shortest_lease_only_while_that_job_runs():
    short, long = (SimpleNamespace(active=True, lease_s=seconds) for seconds in (20, 600))
    peer = Peer("schedd", claims={"a": short, "b": long})
    peer.take_grant(Grant(100, 2400))
    assert peer.deadline == 120
    short.active = False
    peer.take_grant(Grant(105, 2400))
    assert peer.deadline == 705


@pytest.mark.parametrize(
    ("asked", "given"), [(1, 20), (0, 2400), (-5, 2400), ("x", 2400), (Expr("1e30"), 1e9)]
)
def test_odd_leases(asked, given):
    assert lease_for(ClassAd({"JobLeaseDuration": asked}), 2400.0, 0) == given
