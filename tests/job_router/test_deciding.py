"""Which route gets a job, and when."""

import pytest

from kuntur.plugins import State
from kuntur_job_router.core.throttle import PERIOD_S, Throttle
from kuntur_jobspec.routes import RouteTable
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Evicted
from tests.job_router.rig import route

NARROW = route("Narrow", "MaxIdleJobs = 2", "MaxJobs = 3", "WaitWhenFull = true")


def standings(rig, proc):
    return [verdict.standing for verdict in rig.schedd.legs(proc)[-1].decision.verdicts]


def test_a_full_route_overflows_and_is_recorded_as_full(make_rig):
    rig = make_rig(route("A", "MaxIdleJobs = 2") + route("B"))
    rig.queue(count=3)
    assert rig.routed() == {0: "A", 1: "A", 2: "B"}
    assert standings(rig, 2) == ["full", "chosen"]


def test_waiting_jobs_go_in_their_order_as_soon_as_there_is_room(make_rig):
    rig = make_rig(NARROW + route("B"))
    rig.queue(count=6)
    assert list(rig.routed()) == [0, 1]
    rig.set(0, State.RUNNING)
    rig.set(1, State.RUNNING)
    assert list(rig.routed()) == [0, 1, 2]
    rig.act(Action.REMOVE, 3)
    rig.finish(0)
    assert rig.routed() == dict.fromkeys([1, 2, 4], "Narrow")


def test_waiting_jobs_cost_nothing(make_rig, monkeypatch):
    rig = make_rig(NARROW)
    rig.queue(count=1500)
    assert rig.core.due_at is None
    decided, decide = [], RouteTable.decide
    monkeypatch.setattr(RouteTable, "decide", lambda *args: decided.append(1) or decide(*args))
    rig.finish(0)
    assert list(rig.routed()) == [1, 2]
    assert len(decided) < 6


def test_room_under_the_limit_for_all_routes_goes_to_another_route(make_rig):
    rig = make_rig(
        "JOB_ROUTER_MAX_JOBS = 1\n" + route("A", "REQUIREMENTS ProcId == 0") + route("B")
    )
    rig.queue(count=2)
    rig.finish(0)
    assert rig.routed() == {1: "B"}


def test_loads_are_rebuilt_after_a_restart(make_rig):
    rig = make_rig(NARROW)
    rig.queue(count=6)
    rig.set(0, State.RUNNING)
    rig.restart()
    rig.settle()
    assert (len(rig.site.made), rig.core.desk.loads.idle["Narrow"]) == (3, 2)
    rig.finish(1)
    assert list(rig.routed()) == [0, 2, 3]


def test_round_robin_takes_turns_even_if_each_job_has_ended_before_the_next(make_rig):
    rig = make_rig(
        "JOB_ROUTER_ROUND_ROBIN_SELECTION = true\nJOB_ROUTER_MAX_JOBS = 1\n"
        + route("A")
        + route("B")
    )
    rig.queue(count=4)
    for proc in range(4):
        rig.finish(proc)
    assert [copy.ad["RouteName"] for copy in rig.site.made] == ["A", "B", "A", "B"]


def test_new_routes_decide_the_idle_jobs_again(make_rig):
    rig = make_rig(route("A", "REQUIREMENTS false"))
    rig.queue()
    assert standings(rig, 0) == ["unmatched"]
    rig.reload(route("A"))
    assert rig.routed() == {0: "A"}


def test_a_route_that_reads_the_clock_is_tried_again(make_rig):
    rig = make_rig(route("Late", "REQUIREMENTS time() - QDate > 25"))
    rig.queue()
    rig.wait(20)
    assert not rig.routed()
    rig.wait(15)
    assert rig.routed() == {0: "Late"}


def test_an_edit_in_place_makes_no_copy_and_is_made_once(make_rig):
    rig = make_rig(route("Mark", "EditJobInPlace = true", "EVALSET Marks (Marks ?: 0) + 1"))
    rig.queue()
    assert (rig.schedd.ad()["Marks"], rig.site.made) == (1, [])
    assert rig.schedd.core.dispatch.gate.admits(rig.schedd.job())
    assert rig.core.desk.loads.jobs["Mark"] == 0


def test_failures_throttle_a_route_until_its_period_is_over(make_rig):
    flaky = route(
        "Flaky",
        *("JobFailureTest = Number < 2", "FailureRateThreshold = 0.002"),
        *("MaxJobs = 1", "WaitWhenFull = true"),
    )
    rig = make_rig(flaky)
    rig.queue("+Number = $(Process)", count=4)
    rig.finish(0)
    rig.finish(1)
    assert (rig.schedd.status(1), rig.routed()) == (4, {})
    (verdict,) = rig.schedd.legs(2)[-1].decision.verdicts
    assert (verdict.standing, verdict.rate) == ("throttled", 2 / PERIOD_S)
    assert verdict.until == pytest.approx(rig.now.wall + PERIOD_S)
    rig.wait(PERIOD_S + 1)
    assert rig.routed() == {2: "Flaky"}


def test_a_removed_copy_counts_against_its_route_and_a_removed_source_does_not(rig):
    rig.queue(count=3)
    rig.act(Action.REMOVE, 0)
    rig.set(1, State.GONE, Evicted("removed"))
    rig.finish(2)
    throttle = rig.core.desk.memory.throttles["Far"]
    assert (throttle.started, throttle.succeeded, throttle.failed) == (4, 1, 1)


@pytest.mark.parametrize(
    ("before", "succeeded", "failed", "jobs", "after"),
    [
        (None, 50, 6, 0, None),
        (None, 10, 20, 10, 12),
        (12, 10, 0, 0, 60),
        (12, 5, 5, 0, 30),
        (12, 0, 0, 0, 24),
        (12, 0, 3, 0, 12),
        (0.1, 0, 0, 0, 1),
        (50_000, 1, 0, 0, None),
    ],
)
def test_allowance_of_the_next_period(before, succeeded, failed, jobs, after):
    throttle = Throttle(0, 0, succeeded, failed, before)
    throttle.roll(PERIOD_S, 0.01, jobs)
    assert throttle.allowance == after
