"""Rules for jobs in the queue: what fires, when, and what it costs."""

import itertools

import pytest

from kuntur_bus.clock import Now
from kuntur_classad import Expr
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Exited
from kuntur_schedd.policy import agenda
from tests.admission.conftest import read_settings
from tests.services.jobs import HELD, IDLE, REMOVED, RUNNING


def hold_of(ad):
    return ad["HoldReason"], ad["HoldReasonCode"], ad["HoldReasonSubCode"]


@pytest.fixture
def examined(monkeypatch):
    """The id of each job that is tested."""
    ids, examine = [], agenda.examine
    monkeypatch.setattr(agenda, "examine", lambda job, *a: ids.append(job.id) or examine(job, *a))
    return ids


def test_a_rule_over_usage_waits_until_it_is_known_and_fires_with_the_sample(bench):
    bench.queue("request_memory = 10\nperiodic_hold = !(MemoryUsage <= RequestMemory)")
    bench.start()
    bench.sample()
    bench.sample(memory_kib=10 << 10)
    assert bench.status() == RUNNING
    bench.sample(memory_kib=11 << 10)
    reason = "periodic_hold (job.sub:3) is true: PeriodicHold = !(MemoryUsage <= RequestMemory)"
    assert hold_of(bench.ad()) == (reason, 3, 0)
    assert bench.job().run.stop_reason == reason
    (verdict,) = bench.verdicts()
    assert verdict.values[:2] == (("MemoryUsage", "11"), ("RequestMemory", "10"))


@pytest.mark.parametrize("subcode", ['"x"', "1e300", 'real("NaN")', "Unknown"])
def test_a_reason_or_subcode_of_the_wrong_type_gives_the_default(bench, subcode):
    bench.queue(f"periodic_hold = 1\nperiodic_hold_reason = 5\nperiodic_hold_subcode = {subcode}")
    assert hold_of(bench.ad()) == ("periodic_hold (job.sub:2) is true: PeriodicHold = 1", 3, 0)


SITE = """\
SYSTEM_PERIODIC_HOLD = ProcId >= 1
SYSTEM_PERIODIC_HOLD_NAMES = Even Unset
SYSTEM_PERIODIC_HOLD_Even = ProcId == 2
SYSTEM_PERIODIC_HOLD_Even_REASON = strcat("proc ", ProcId)
SYSTEM_PERIODIC_HOLD_Even_SUBCODE = 7
"""


def test_the_jobs_rule_goes_first_then_the_named_ones_then_the_unnamed(make_bench):
    bench = make_bench(SITE)
    bench.queue("periodic_hold = ProcId == 3", count=4)
    assert bench.values("HoldReasonCode") == [None, 26, 26, 3]
    assert hold_of(bench.ad(2)) == ("proc 2", 26, 7)
    rules = [(v.rule, v.place.rpartition("/")[2]) for p in (1, 2) for v in bench.verdicts(p)]
    assert rules == [
        ("SYSTEM_PERIODIC_HOLD", "site.conf:1"),
        ("SYSTEM_PERIODIC_HOLD_Even", "site.conf:3"),
    ]


def test_new_rules_reach_queued_jobs_by_reload_or_edit(bench):
    bench.queue("", count=3)
    bench.start()
    bench.edit((1, 2), periodicremove=Expr("JobStatus == 1"))
    assert [verdict.place for verdict in bench.verdicts(2)] == ["kuntur edit"]
    bench.core.configure(read_settings(bench.folder, "SYSTEM_PERIODIC_HOLD = true"))
    bench.commit()
    assert bench.values("JobStatus") == [HELD, HELD]


def test_a_rule_that_a_transform_sets_has_the_transforms_place(make_bench):
    bench = make_bench("JOB_TRANSFORM_NAMES = T\nJOB_TRANSFORM_T = SET PeriodicHold JobPrio == 0")
    bench.queue("periodic_hold = JobPrio == 1")
    assert bench.verdicts()[0].place.endswith("site.conf:2")


def test_no_rule_releases_what_a_person_has_held_or_brings_back_what_was_removed(bench):
    bench.queue("periodic_release = true\nmax_retries = 3\non_exit_hold = true", count=2)
    bench.start(2)
    bench.act(Action.HOLD, (1, 0))
    bench.act(Action.REMOVE, (1, 1))
    bench.wait(2)
    for proc in (0, 1):
        bench.end(Exited(1), proc)
    bench.wait(2)
    assert (bench.status(0), bench.status(1), list(bench.departures())) == (HELD, REMOVED, [1])
    assert bench.tally() == ({"held": 1}, 0)


def test_a_hold_and_a_release_that_are_both_true_slow_down_to_once_a_minute(bench):
    bench.queue("periodic_hold = true\nperiodic_release = true")
    holds = []
    for _ in range(3):
        bench.wait(64)
        holds.append(bench.ad()["NumHolds"])
    assert holds == [8, 9, 10]
    assert len(bench.verdicts()) == 10
    assert bench.tally() == ({"idle": 1}, None)


def test_a_vacate_that_is_always_true_gives_each_run_longer(bench):
    bench.queue("periodic_vacate = true")
    bench.start()
    lasted = []
    for _ in range(4):
        bench.sample()
        began = bench.now.wall
        while bench.job().run.stop_reason is None:
            bench.wait(1)
        lasted.append(bench.now.wall - began)
        bench.stop()
    assert lasted == [0, 1, 2, 4]


def test_the_wall_clock_time_includes_the_run_that_is_under_way(bench):
    bench.queue("max_retries = 1\nperiodic_remove = RemoteWallClockTime > 3")
    bench.start()
    bench.end(Exited(1))
    bench.wait(2)
    assert bench.status() == RUNNING
    bench.wait(1)
    assert bench.status() == REMOVED


@pytest.mark.parametrize(
    ("command", "seconds", "code"),
    [("allowed_job_duration", 3, 46), ("allowed_execute_duration", 6, 47)],
)
def test_durations_count_from_the_match_and_from_the_start(bench, command, seconds, code):
    bench.queue(f"{command} = 5")
    bench.wait(10)
    bench.start()
    bench.wait(3)
    bench.sample()
    bench.wait(seconds - 1)
    assert bench.status() == RUNNING
    bench.wait(1)
    reason = f"the job has exceeded its {command} (job.sub:2) of 5 s"
    assert hold_of(bench.ad()) == (reason, code, 0)


def test_a_checkpoint_starts_the_execute_duration_afresh(bench):
    bench.queue(f"allowed_execute_duration = 2\n+JobLastCheckpointTime = {bench.now.wall + 3}")
    bench.start()
    bench.sample()
    bench.wait(5)
    assert bench.status() == RUNNING
    bench.wait(1)
    assert bench.ad()["HoldReasonCode"] == 47


def test_the_timer_looks_only_at_jobs_whose_rules_read_the_clock(bench, examined):
    bench.queue("", count=5)
    bench.queue("periodic_hold = ProcId > 9", count=5)
    bench.queue("periodic_remove = time() - QDate > 3", count=500)
    bench.queue("hold = true\nperiodic_remove = JobStatus == 1 && Late\n+Late = false")
    assert examined == [*((2, proc) for proc in range(5)), (3, 0), (4, 0)]
    examined.clear()
    bench.wait(3)
    assert examined == [(3, 0)] * 3
    bench.wait(1)
    assert len(bench.departures()) == 500


def test_jobs_that_differ_are_each_tested_on_time(bench):
    bench.queue("+Limit = $(Process)\nperiodic_hold = CurrentTime - QDate > Limit", count=3)
    for held in (1, 2, 3):
        bench.wait(1)
        assert bench.values("JobStatus") == [HELD] * held + [IDLE] * (3 - held)


COSTLY = "".join(f"+A{n} = A{n + 1} + A{n + 1}\n" for n in range(15)) + "+A15 = 1\n"


@pytest.mark.parametrize(
    ("site", "line"),
    [
        ("", "periodic_remove = A0 < 0"),
        ("SYSTEM_PERIODIC_REMOVE = A0 < 0", ""),
        ("", "on_exit_remove = A0 < 0"),
    ],
)
def test_a_rule_that_is_cut_short_holds_the_job_and_says_so(make_bench, site, line):
    bench = make_bench(site)
    bench.queue(f"{line}\n{COSTLY}")
    if line.startswith("on_exit"):
        bench.start()
        bench.end(Exited())
    reason, code, _ = hold_of(bench.ad())
    assert (code, "100,000 steps" in reason) == (5, True)
    assert (site or line).split()[0] in reason
    assert bench.ad().evaluate("A0") == 2**15


def test_a_slow_rule_gets_one_test_a_slice_and_then_sits_out(bench, examined):
    bench.queue("periodic_hold = time() < ProcId", count=3)
    bench.queue("periodic_hold = time() < 0")
    examined.clear()

    def clock():
        """A test of the first cluster takes a second."""
        slow = sum(job.cluster == 1 for job in examined)
        return Now(bench.now.wall, bench.now.mono + waited_s + slow)

    for waited_s in range(1, 15):  # noqa: B007
        bench.core.dispatch.agenda.work(clock)
    turns = [(cluster, len(list(g))) for cluster, g in itertools.groupby(j[0] for j in examined)]
    assert turns == [(1, 1), (2, 11)]
