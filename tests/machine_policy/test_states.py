"""The table of transitions, on the startd's core."""

import os
import time

import pytest

from kuntur_proto import claims
from kuntur_proto.claims import Started
from kuntur_proto.jobs import Evicted, Exited, Failed
from kuntur_startd.policy.readings import Reading
from kuntur_startd.policy.scene import Scene

PAUSING = "WANT_SUSPEND = True\nSUSPEND = DiskUsage == 1\nCONTINUE = DiskUsage == 2\n"


@pytest.mark.parametrize(
    "config", ["", "use POLICY : ALWAYS_RUN_JOBS", "SUSPEND = LoadAvg > 1\nPREEMPT = 1 > 2"]
)
def test_rules_that_can_never_act_are_never_evaluated(make_node, monkeypatch, config):
    node = make_node(config)
    monkeypatch.setattr(Scene, "of", lambda *_: pytest.fail("a rule was evaluated"))
    job = node.start()
    node.wait(10)
    assert job.phase == "Claimed/Busy"
    result = job.end()
    assert (result.outcome, result.claim_closed, job.phase) == (Exited(), False, "Claimed/Idle")


@pytest.mark.parametrize("rule", ["NoSuchAttribute > 1", '"text" > 1', "MemoryUsage > 1"])
def test_a_rule_that_is_undefined_or_an_error_does_not_act(make_node, rule):
    node = make_node(f"PREEMPT = {rule}")
    job = node.start("MemoryUsage = 9000")  # from an earlier run
    node.wait(5)
    assert job.phase == "Claimed/Busy"


def test_preempt_retires_vacates_and_kills_so_as_to_end_with_the_retirement(make_node):
    node = make_node("PREEMPT = DiskUsage == 1\nMaxJobRetirementTime = 60\nMaxVacateTime = 20")
    job = node.start()
    job.use(disk_kib=1)
    node.wait(1)
    assert job.phase == "Claimed/Retiring"
    job.use(disk_kib=2)
    node.wait(37)
    assert (job.phase, job.halts) == ("Claimed/Retiring", [])
    node.wait(1)
    assert (job.phase, job.halts) == ("Preempting/Vacating", [20])
    node.wait(20)
    assert (job.phase, job.halts) == ("Preempting/Killing", [20, 0])
    result = job.end()
    assert result.outcome.reason == "the PREEMPT rule of slot1_1@node was true"
    assert result.outcome.verdict.values == (("DiskUsage", "1"),)
    assert result.outcome.verdict.place.endswith("site.conf:1")
    assert (result.claim_closed, job.phase) == (True, None)


def test_a_job_that_finishes_while_retiring_keeps_its_result_and_ends_the_claim(make_node):
    node = make_node("PREEMPT = True\nWANT_HOLD = True\nMaxJobRetirementTime = 9000")
    job = node.start()
    node.wait(2)
    result = job.end()
    assert (result.outcome, result.claim_closed) == (Exited(), True)


@pytest.mark.parametrize(
    ("config", "attributes", "halts"),
    [
        ("", "", [600]),
        ("WANT_VACATE = False", "", [0]),
        ("KILL = $(ActivityTimer) > 1", "", [600, 0]),
        ("", "JobMaxVacateTime = 30", [30]),
        ("", "KillSigTimeout = 40", [40]),
        ("", "JobMaxVacateTime = 9000", [600]),
        ("", "JobMaxVacateTime = -1", [0]),
        ("MaxVacateTime = 1\nMaxJobRetirementTime = 102", "JobMaxVacateTime = 100", [100]),
        ("MaxJobRetirementTime = 9000", "", []),
        ("MaxJobRetirementTime = 9000", "MaxJobRetirementTime = 0", [600]),
        ("", "MaxJobRetirementTime = 9000", [600]),
        ("WANT_SUSPEND = True", "", []),
    ],
)
def test_the_time_that_a_preempted_job_gets(make_node, config, attributes, halts):
    node = make_node(f"PREEMPT = True\n{config}")
    job = node.start(attributes)
    node.wait(5)
    assert job.halts == pytest.approx(halts, abs=1)


def test_suspension_is_reported_with_its_verdict_and_stops_the_retirement_clock(make_node):
    node = make_node(PAUSING + "MaxJobRetirementTime = 10\nMaxVacateTime = 0")
    job = node.start()
    job.use(disk_kib=1)
    node.wait(1)
    assert (job.phase, job.turns) == ("Claimed/Suspended", [True])
    report = node.reports[-1]
    assert (report.turns, report.verdict.action, report.verdict.rule) == (1, "suspend", "SUSPEND")
    assert (
        job.why().summary
        == "Job 1.0 is suspended on slot1_1@node, because its SUSPEND rule was true."
    )
    node.core.drain("repairs", None, node.now)
    node.wait(60)
    job.use(disk_kib=2)
    node.wait(1)
    assert (job.phase, job.turns, job.halts) == ("Claimed/Retiring", [True, False], [])
    assert [r for r in node.reports if isinstance(r, Started)][-1].verdict.rule == "CONTINUE"
    slot = node.slot(job.slot)
    assert (slot["TotalJobSuspendTime"], slot["TotalJobRunTime"]) == pytest.approx((61, 1), abs=1)
    node.wait(10)
    assert job.halts == [0]


def test_preempt_is_heard_while_suspended_and_the_job_is_woken_to_vacate(make_node):
    node = make_node(PAUSING + 'PREEMPT = Activity == "Suspended" && $(ActivityTimer) > 10')
    job = node.start()
    job.use(disk_kib=1)
    node.wait(10)
    assert job.phase == "Claimed/Suspended"
    node.wait(2)
    assert (job.phase, job.turns) == ("Preempting/Vacating", [True, False])


def test_rules_that_contradict_each_other_alternate_slowly(make_node):
    node = make_node("WANT_SUSPEND = True\nSUSPEND = True")
    job = node.start()
    node.wait(20)
    assert job.turns == [True, False] * 5


def test_a_job_is_not_suspended_before_it_has_a_process(make_node):
    node = make_node("WANT_SUSPEND = True\nSUSPEND = True\nCONTINUE = False")
    job = node.claim()
    node.order(claims.Run(job.claim, job.run, job.id, job.ad))
    node.wait(5)
    assert job.turns == []
    assert "is being prepared" in job.why().summary


def test_the_schedds_stop_gives_time_to_vacate_once_and_keeps_the_claim(make_node):
    node = make_node(PAUSING + "MaxJobRetirementTime = 9000")
    job = node.start()
    job.use(disk_kib=1)
    for _ in range(2):
        node.wait(1)
        node.order(claims.Stop(job.claim, job.run, "asked"))
    assert (job.turns, job.halts) == ([True, False], [600])
    assert job.end().outcome == Evicted("asked")
    assert job.phase == "Claimed/Idle"


@pytest.mark.parametrize(
    ("config", "reason", "subcode"),
    [
        ("", 'the WANT_HOLD rule of slot1_1@node was true: Owner == "ann"', 0),
        ('WANT_HOLD_REASON = strcat("no ", Owner)\nWANT_HOLD_SUBCODE = 3 + 4', "no ann", 7),
        ('WANT_HOLD_REASON = "x"\nWANT_HOLD_SUBCODE = -1', "x", 0),
        ('WANT_HOLD_REASON = "\\377"\nWANT_HOLD_SUBCODE = real("NaN")', None, 0),
    ],
)
def test_want_hold_holds_what_preempt_evicts(make_node, config, reason, subcode):
    node = make_node(f'PREEMPT = True\nWANT_HOLD = Owner == "ann"\n{config}')
    job = node.start()
    node.wait(1)
    outcome = job.end().outcome
    assert (type(outcome), outcome.code, outcome.subcode) == (Failed, 21, subcode)
    assert reason in (None, outcome.reason)


@pytest.mark.parametrize(
    ("usage", "subcode", "line", "seen"),
    [
        ({"memory_kib": 200 << 10}, 102, 1, ("MemoryUsage", "200")),
        ({"disk_kib": 2000}, 104, 2, ("DiskUsage", "2000")),
        ({"user_cpu_s": 3, "system_cpu_s": 1}, 101, 3, ("CpusUsage", "2.0")),
        ({}, 103, 4, ("TARGET.JobState", '"Running"')),
    ],
)
def test_of_several_templates_the_one_that_fired_is_named(make_node, usage, subcode, line, seen):
    kinds = ("MEMORY_EXCEEDED", "DISK_EXCEEDED", "CPUS_EXCEEDED", "RUNTIME_EXCEEDS(10)")
    node = make_node("".join(f"use POLICY : HOLD_IF_{kind}\n" for kind in kinds))
    job = node.start()
    node.wait(2)
    assert job.halts == []
    job.use(**usage)
    node.wait(1 if usage else 10)
    outcome = job.end().outcome
    assert (outcome.code, outcome.subcode) == (21, subcode)
    assert outcome.verdict.place.endswith(f"site.conf:{line}")
    assert seen in outcome.verdict.values


def test_a_line_that_narrows_a_rule_is_not_passed_over(make_node):
    node = make_node("PREEMPT = RequestCpus == 1\nPREEMPT = $(PREEMPT) && DiskUsage == 0")
    job = node.start()
    node.wait(1)
    verdict = job.end().outcome.verdict
    assert verdict.expression == "RequestCpus == 1 && DiskUsage == 0"
    assert verdict.place.endswith("site.conf:2")


def test_limit_job_runtimes_evicts_without_holding(make_node):
    node = make_node("use POLICY : LIMIT_JOB_RUNTIMES(30)")
    job = node.start()
    node.wait(30)
    assert job.halts == []
    node.wait(2)
    assert job.end().outcome.verdict.rule == "PREEMPT"


def test_going_over_the_slots_memory_kills_and_holds(make_node):
    job = make_node("MaxJobRetirementTime = 9000").start("RequestMemory = 100")
    job.use(memory_kib=128 << 10)
    assert job.halts == []
    job.use(memory_kib=(128 << 10) + 1)
    job.use(memory_kib=500 << 10)
    outcome = job.end().outcome
    assert (job.halts, outcome.code, outcome.subcode) == ([0], 34, 102)
    assert "used 129 MiB of memory, but asked for 100 MiB" in outcome.reason


def test_the_limit_on_memory_can_be_lifted(make_node):
    job = make_node("CGROUP_MEMORY_LIMIT_POLICY = none").start()
    job.use(memory_kib=500 << 10)
    assert job.halts == []


def test_a_reload_reaches_the_jobs_that_are_running(make_node):
    node = make_node()
    job = node.start()
    node.configure("PREEMPT = True")
    node.wait(1)
    assert job.phase == "Preempting/Vacating"


def test_current_rank_is_the_rank_of_the_slots_job(make_node):
    node = make_node('RANK = 5 * (Owner == "ann")')
    assert (node.slot(node.start().slot)["CurrentRank"], node.slot()["CurrentRank"]) == (5, 0)


def test_the_owner_takes_no_new_job_and_lets_the_present_one_finish(make_node):
    node = make_node("IS_OWNER = ClockMin >= 480 && LoadAvg > 0.5")
    job = node.start()
    node.core.on_reading(Reading(load=1.0, minute=480, day=1), node.now)
    node.wait(1)
    assert (node.phase(), job.phase) == ("Owner/Idle", "Claimed/Busy")
    assert node.claim() == "slot1@node takes no jobs while its IS_OWNER is true"
    assert job.end().claim_closed
    node.core.on_reading(Reading(load=1.0, minute=0, day=2), node.now)
    node.wait(1)
    assert node.phase() == "Unclaimed/Idle"
    assert node.start().phase == "Claimed/Busy"


def test_the_slots_copy_of_usage_is_fresh_and_a_request_does_not_follow_it(make_node):
    node = make_node("STARTD_JOB_ATTRS = DiskUsage\nPREEMPT = MY.DiskUsage > TARGET.RequestDisk")
    job = node.start("DiskUsage = 50; RequestDisk = DiskUsage")
    job.use(disk_kib=50)
    node.wait(2)
    assert job.halts == []
    job.use(disk_kib=51)
    node.wait(1)
    assert job.end().outcome.verdict.values == (("DiskUsage", "51"), ("TARGET.RequestDisk", "50"))


def test_the_pool_sees_the_retirement_time_but_not_the_rules(make_node):
    slot = make_node("MaxJobRetirementTime = 5\nuse POLICY : HOLD_IF_DISK_EXCEEDED").slot()
    assert slot["MaxJobRetirementTime"] == 5
    assert "diskusage" not in slot.references(slot).target


def test_kill_is_recorded_beside_what_evicted_the_job(make_node):
    node = make_node("PREEMPT = Doomed\nKILL = True")
    doomed, stopped = node.start("Doomed = true"), node.start()
    node.order(claims.Stop(stopped.claim, stopped.run, "asked"))
    node.wait(1)
    assert doomed.end().outcome.reason.endswith("site.conf:2) was true")
    assert stopped.end().outcome.verdict.rule == "KILL"


def test_a_desktop_gives_way_to_typing_and_to_load_that_lasts(make_node):
    node = make_node("use POLICY : DESKTOP")

    def read(load, idle_s, then_s):
        node.core.on_reading(Reading(load, 0, 0, idle_s, idle_s), node.now)
        node.wait(then_s)

    read(0.0, 30, 1)
    assert node.phase() == "Owner/Idle"
    read(0.0, 1000, 1)
    job = node.start("JobUniverse = 5")
    read(0.0, 0, 12)
    assert job.phase == "Claimed/Suspended"
    read(0.0, 301, 1)
    assert job.phase == "Claimed/Busy"
    read(2.0, 1000, 110)
    read(3.0, 1000, 5)
    assert job.phase == "Claimed/Busy"
    node.wait(10)
    assert job.phase == "Claimed/Suspended"


def test_idle_times_are_those_of_the_terminal_that_was_read_last(tmp_path):
    assert Reading.take(tmp_path).keyboard_idle_s == 2**31 - 1
    (tmp_path / "pts").mkdir()
    for name, idle_s in {"tty": 0, "tty1": 3000, "tty2": 2000, "pts/0": 1000}.items():
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (time.time() - idle_s, time.time()))
    reading = Reading.take(tmp_path)
    assert (reading.console_idle_s // 1000, reading.keyboard_idle_s // 1000) == (2, 1)


def test_job_starts_are_recent_for_twenty_minutes(make_node):
    node = make_node("")
    node.start()

    def starts_after(readings):
        for _ in range(readings):
            node.core.on_reading(Reading(load=0.0, minute=0, day=0), node.now)
        return node.slot()["JobStarts"], node.slot()["RecentJobStarts"]

    assert [starts_after(n) for n in (1, 239, 1)] == [(1, 1), (1, 1), (1, 0)]


def test_the_schedd_hears_of_growth_at_once_and_of_a_steady_job_ever_less_often(make_node):
    node = make_node()
    job = node.start()

    def is_told(**usage):
        node.wait(2)
        node.reports.clear()
        job.use(**usage)
        return any(isinstance(report, Started) for report in node.reports)

    told = [is_told(memory_kib=1000) for _ in range(100)]
    assert told[:4] == [True] * 4
    assert 1 <= sum(told[50:]) <= 4
    assert is_told(memory_kib=1030)
    assert not is_told(memory_kib=1040)
    assert is_told(memory_kib=1040, disk_kib=1)


def test_the_schedd_hears_of_an_old_job_each_minute_while_other_runs_renew_the_lease(make_node):
    node = make_node()
    job = node.start()
    node.wait(1000)
    job.use()
    for _ in range(3):
        node.reports.clear()
        for _ in range(6):
            node.order()
            job.use()
            node.wait(10)
        assert any(isinstance(report, Started) for report in node.reports)
