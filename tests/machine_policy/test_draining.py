"""Retiring one claim, draining a machine and leaving, on the startd's core."""

import pytest

from kuntur_proto.jobs import Evicted
from kuntur_proto.machines import Draining, Speed
from kuntur_proto.matching import MakeRoom
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.verdicts import Verdict

PROMISES = "MaxJobRetirementTime = 100\nMaxVacateTime = 10\n"
VERDICT = Verdict("vacate", "PREEMPTION_REQUIREMENTS")


def preempt(node, claim, reason):
    negotiator = Principal(Role.NEGOTIATOR, "pool")
    node.core.on_message(negotiator, MakeRoom((claim,), reason, VERDICT), node.now)


def test_a_retired_claim_ends_for_the_reason_and_verdict_given(make_node):
    node = make_node(PROMISES)
    job, other = node.start(), node.start()
    preempt(node, job.claim, "for a better job")
    preempt(node, "no such claim", "")
    assert job.why().summary.endswith("and is retiring: for a better job.")
    node.wait(91)
    assert (job.halts, other.phase) == ([10], "Claimed/Busy")
    result = job.end()
    assert (result.outcome, result.claim_closed) == (Evicted("for a better job", VERDICT), True)


@pytest.mark.parametrize(
    ("speed", "longest_s", "halts"),
    [(Speed.GRACEFUL, 100, []), (Speed.QUICK, 10, [10]), (Speed.FAST, 0, [0])],
)
def test_a_drain_keeps_the_promises_of_its_speed(make_node, speed, longest_s, halts):
    node = make_node(PROMISES)
    job, unused = node.start(), node.claim()
    assert node.core.drain("repairs", None, node.now, speed) == Draining(1, longest_s)
    assert (job.halts, unused.phase, node.phase()) == (halts, None, "Drained/Retiring")
    assert node.claim() == "slot1@node takes no jobs: repairs"
    node.wait(100)
    assert job.end().outcome == Evicted("repairs")
    assert (node.phase(), node.slot()["DrainReason"]) == ("Drained/Idle", "repairs")


def test_cancelling_reprieves_only_jobs_that_the_drain_alone_was_retiring(make_node):
    node = make_node(PROMISES + "PREEMPT = Doomed\nNUM_CPUS = 5")
    plain, doomed, hasty = map(node.start, ("", "Doomed = true", "MaxJobRetirementTime = 0"))
    before, after = node.start(), node.start()
    preempt(node, before.claim, "before")
    node.core.drain("repairs", None, node.now)
    preempt(node, after.claim, "after")
    assert node.core.cancel_drain(node.now).jobs == 4
    assert (plain.phase, hasty.phase) == ("Claimed/Busy", "Preempting/Vacating")
    assert {job.phase for job in (doomed, before, after)} == {"Claimed/Retiring"}
    assert not plain.end().claim_closed
    assert "Draining" not in node.slot()
    assert node.core.cancel_drain(node.now) is None


def test_a_second_drain_hurries_the_first_and_can_resume(make_node):
    node = make_node(PROMISES)
    job = node.start()
    node.core.drain("slowly", None, node.now)
    node.core.drain("now", None, node.now, Speed.FAST, resume=True)
    assert job.end().outcome == Evicted("now")
    assert node.phase() == "Unclaimed/Idle"
    assert node.start().phase == "Claimed/Busy"


def test_a_graceful_drain_spares_no_job_its_hold(make_node):
    node = make_node("WANT_SUSPEND = True\nPREEMPT = True\nWANT_HOLD = True")
    job = node.start()
    node.core.drain("repairs", None, node.now)
    assert job.end().outcome.code == 21


def test_a_leaving_startd_bounds_the_time_to_vacate(make_node):
    node = make_node("MaxJobRetirementTime = 9000")
    slow, quick = node.start(), node.start("JobMaxVacateTime = 5")
    node.core.leave(20, node.now)
    assert (slow.halts, quick.halts) == ([20], [5])
    assert slow.end().outcome == Evicted("the startd was stopped")
