"""A job follows its copy."""

import pytest

from kuntur_classad import ClassAd
from kuntur_jobspec.attributes.rules import without_inherited_rules
from kuntur_proto.commands import Action
from kuntur_proto.handover import Close, Mirror
from kuntur_proto.jobs import Evicted, Exited, Failed, JobStatus, Usage
from kuntur_schedd.outbox import logs_of
from tests.handover.conftest import full
from tests.user_logs import entries

RUNNING = JobStatus.RUNNING


def logged(bench):
    notices = bench.core.queue.outbox.pending[logs_of("ann")]
    return [int(text[:3]) for _, text in entries(notices)]


def test_source_mirrors_its_copy_in_one_user_log(bench):
    bench.queue("log = job.log")
    run = bench.take()
    bench.steer(Mirror(run, "7.0"))
    assert dict(
        bench.ad().project(["JobStatus", "Managed", "ManagedManager", "RoutedToJobId"])
    ) == {
        "JobStatus": 1,
        "Managed": "External",
        "ManagedManager": "jobrouter",
        "RoutedToJobId": "7.0",
    }
    for status, starts in ((2, 1), (2, 1), (7, 1), (2, 1), (1, 1), (2, 2)):
        bench.steer(Mirror(run, "7.0", JobStatus(status), starts, "slot1@far"))
        assert bench.status() == status
    assert bench.watch().jobs == ()
    bench.steer(Close(run, Exited(3), True, Usage(wall_s=5)))
    ad = bench.ad()
    assert (ad["JobStatus"], ad["ExitCode"], ad["NumJobStarts"]) == (4, 3, 2)
    assert (ad["Managed"], ad["LastRemoteHost"]) == ("ScheddDone", "slot1@far")
    assert logged(bench) == [0, 1, 10, 11, 4, 1, 5]
    assert bench.watch().gone == ((1, 0),)
    (leg,) = bench.legs()
    assert (leg.destination, leg.copy) == ("kuntur batch", "7.0")
    assert leg.ending == "it exited with code 3"


def test_copy_that_was_never_seen_running_is_logged_as_run(bench):
    bench.queue("log = job.log")
    bench.steer(Close(bench.take(), Exited(0)))
    assert logged(bench) == [0, 1, 5]


def test_usage_is_shown_but_not_logged(bench):
    bench.submit()
    run = bench.take()
    bench.steer(Mirror(run, "7.0", RUNNING, 1, attributes=ClassAd({"Progress": 1})))
    work = bench.core.queue.replay_work
    bench.steer(Mirror(run, "7.0", RUNNING, 1, "", Usage(memory_kib=9), ClassAd({"Progress": 1})))
    assert (bench.core.queue.replay_work, bench.job().run.usage.memory_kib) == (work, 9)


def test_copy_cannot_change_who_the_job_is_or_where_its_files_go(bench):
    bench.submit()
    offered = ClassAd({"Owner": "root", "JobStatus": 4, "Iwd": "/etc", "Progress": 5})
    bench.steer(Mirror(bench.take(), attributes=offered))
    assert [bench.ad()[name] for name in offered] == ["ann", 1, "/work", 5]


def test_trouble_is_kept_while_it_lasts(bench):
    bench.submit()
    run = bench.take()
    bench.steer(Mirror(run, "7.0", RUNNING, 1, trouble="far does not answer"))
    assert (bench.status(), bench.legs()[0].trouble) == (2, "far does not answer")
    bench.steer(Mirror(run, "7.0", RUNNING, 1))
    assert bench.legs()[0].trouble == ""


@pytest.mark.parametrize(
    ("action", "status"), [(Action.HOLD, 5), (Action.REMOVE, 3), (Action.VACATE, 1)]
)
def test_recalled_job_waits_for_the_close_across_a_restart(bench, action, status):
    bench.submit()
    run = bench.take()
    assert bench.act(action, 1).changed == 1
    bench.restart()
    bench.wait(20)
    bench.attach()
    assert "by user ann" in bench.watch().jobs[0].handover.recalled
    bench.steer(Mirror(run, "7.0", RUNNING, 1))
    assert (bench.running(), bench.status()) == ([0], status)
    bench.steer(Close(run, Evicted("its copy was removed")))
    assert (bench.running(), bench.status()) == ([], status)
    assert (bench.job() is None) == (action is Action.REMOVE)


def test_removed_copy_makes_the_job_idle_and_a_failed_one_holds_it(bench):
    bench.submit()
    first = bench.take()
    bench.steer(Mirror(first, "7.0"), Close(first, Evicted("its copy was removed")))
    assert (bench.ad()["Managed"], bench.values("RoutedToJobId")) == ("Schedd", [None])
    second = bench.take()
    bench.steer(Close(first, Exited(0)))
    assert bench.running() == [0]
    bench.steer(Close(second, Failed("no such file", 13)))
    assert (bench.status(), bench.ad()["HoldReasonCode"]) == (5, 13)
    assert [(leg.attempt, leg.ending) for leg in bench.legs()] == [
        (1, "its copy was removed"),
        (2, "no such file"),
    ]


def test_run_time_counts_from_the_start_of_the_copy(bench):
    bench.queue("periodic_hold = RemoteWallClockTime > 3")
    run = bench.take()
    bench.wait(6)
    bench.steer(Mirror(run, "7.0", RUNNING, 1))
    bench.wait(2)
    assert bench.status() == 2
    bench.wait(4)
    assert "periodic_hold" in bench.watch().jobs[0].handover.recalled


def test_itinerary_is_bounded_and_keeps_attempts_longest(bench):
    bench.submit()
    for _ in range(25):
        bench.pass_all(full(2))
        bench.steer(Close(bench.take(), Evicted("lost")))
    assert [leg.attempt for leg in bench.legs()] == [1, *range(7, 26)]
    assert bench.job().itinerary.cut == 30


@pytest.mark.parametrize("name", ["Managed", "RoutedToJobId", "GridJobId", "RoutedBy"])
def test_user_can_neither_forge_nor_edit_the_routers_marks(bench, name):
    assert "only the job router sets" in bench.submit(**{name: "x"}).reason
    bench.submit()
    assert "cannot be edited" in bench.edit(1, **{name: "x"}).reason
    assert bench.edit(1, HookKeyword="MINE").count == 1


def test_job_is_retried_by_its_own_schedd_and_not_by_its_copy_too(bench):
    bench.queue("max_retries = 1\nperiodic_hold = false")
    copy = bench.ad().copy()
    copy["PeriodicHold"] = True
    copy = without_inherited_rules(copy, bench.ad())
    assert ("OnExitRemove" in copy, "PeriodicHold" in copy) == (False, True)
    for status in (1, 4):
        bench.steer(Close(bench.take(), Exited(1)))
        assert bench.status() == status


def test_edit_says_that_it_does_not_reach_the_copy(bench):
    bench.submit()
    bench.take()
    assert "their copies stay as they are" in bench.edit(1, Colour="red").warnings[0]
    assert "has been sent elsewhere" in bench.edit(1, Iwd="/other").reason
