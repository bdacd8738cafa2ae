"""What a job's rules make of the end of a run."""

import pytest

from kuntur_classad import Expr
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Exited, Failed
from tests.services.jobs import COMPLETED, HELD, IDLE, REMOVED, RUNNING

TOO_MUCH_MEMORY = Failed("it outgrew its slot", 34, 102)


@pytest.mark.parametrize(
    ("lines", "outcomes", "ending"),
    [
        ("max_retries = 2", [Exited(1)] * 3, "failed"),
        ("max_retries = 0", [Exited(1)], "failed"),
        ("max_retries = 5", [Exited(signal=9), Exited(0)], "succeeded"),
        ("success_exit_code = 3", [Exited(0), Exited(3)], "succeeded"),
        ("success_exit_code = 3", [Exited(0)] * 3, "failed"),
        ("retry_until = 7", [Exited(1), Exited(7)], "failed"),
        ("retry_until = ExitCode > 9", [Exited(9), Exited(10)], "failed"),
        ("on_exit_remove = ExitCode == 0", [Exited(1)] * 4 + [Exited(0)], "succeeded"),
        ("on_exit_remove = Unknown > 1\non_exit_hold = Unknown > 1", [Exited(0)], "succeeded"),
    ],
)
def test_a_job_runs_again_until_its_rule_lets_it_go(bench, lines, outcomes, ending):
    bench.queue(lines)
    bench.start()
    for outcome in outcomes:
        assert "CompletionDate" not in bench.ad()
        bench.end(outcome)
    assert bench.departures()[0].ending == ending
    assert bench.ad()["NumJobCompletions"] == len(outcomes)
    retries = [(verdict.action, verdict.place) for verdict in bench.verdicts()]
    assert retries == [("retry", "job.sub:2")] * (len(outcomes) - 1)


def test_on_exit_hold_goes_before_retries_and_keeps_the_exit_code(bench):
    bench.queue(
        'on_exit_hold = ExitCode == 4\non_exit_hold_reason = strcat("code ", ExitCode)\n'
        "on_exit_hold_subcode = ExitCode * 10\nmax_retries = 3"
    )
    bench.start()
    bench.end(Exited(4))
    names = ("JobStatus", "HoldReason", "HoldReasonCode", "HoldReasonSubCode", "ExitCode")
    assert [bench.ad()[name] for name in names] == [HELD, "code 4", 3, 40, 4]
    (verdict,) = bench.verdicts()
    assert (verdict.rule, verdict.values) == ("on_exit_hold", (("ExitCode", "4"),))


def test_an_exit_that_overtakes_a_hold_and_release_still_meets_the_rules(bench):
    bench.queue("max_retries = 1")
    bench.start()
    bench.act(Action.HOLD, 1)
    bench.act(Action.RELEASE, 1)
    bench.end(Exited(1))
    assert (bench.status(), bench.ad()["NumJobMatches"]) == (RUNNING, 2)


def test_a_job_that_is_idle_again_meets_its_rules_before_a_claim_takes_it(bench):
    bench.queue("max_retries = 5\nperiodic_remove = JobStatus == 1 && NumJobStarts > 0")
    bench.start()
    bench.end(Exited(1))
    assert (bench.status(), bench.ad()["NumJobMatches"]) == (REMOVED, 1)


@pytest.mark.parametrize(
    ("lines", "amounts"),
    [
        ("retry_request_memory = 300", [300]),
        ("retry_request_memory = 200, 1GB", [200, 1024]),
        ("retry_request_memory_increase = 100\nretry_request_memory_max = 250", [200, 250]),
        ("retry_request_memory_increase = RequestMemory * 2", [200]),
        ("retry_request_memory = 50", []),
    ],
)
def test_memory_is_raised_step_by_step_and_then_the_job_is_held(bench, lines, amounts):
    bench.queue(f"{lines}\nrequest_memory = 100")
    for amount in amounts:
        bench.start()
        bench.end(TOO_MUCH_MEMORY)
        assert (bench.status(), bench.ad()["RequestMemory"]) == (IDLE, amount)
        assert bench.verdicts()[-1].place == "job.sub:2"
    bench.start()
    bench.end(TOO_MUCH_MEMORY)
    assert (bench.status(), bench.ad()["HoldReasonCode"]) == (HELD, 34)


def test_a_retry_until_that_is_undefined_does_not_end_the_retries(bench):
    bench.queue("max_retries = 2\nretry_until = ExitCode > 5")
    bench.start()
    while bench.job():
        bench.end(Exited(signal=9))
        if bench.matchable():
            bench.start()
    assert bench.ad()["NumJobCompletions"] == 3


def test_each_request_is_raised_only_for_its_own_overrun(bench):
    bench.queue("request_memory = 100, 200\nrequest_disk = 1MB\nretry_request_disk = 2MB")
    bench.start()
    bench.end(Failed("disk", 21, 104))
    assert (bench.ad()["RequestMemory"], bench.ad()["RequestDisk"]) == (100, 2048)
    bench.start()
    bench.end(Failed("no such file", 13, 102))
    assert (bench.status(), bench.ad()["RequestMemory"]) == (HELD, 100)


@pytest.mark.parametrize(
    "site",
    [
        "SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = RequestMemory < 200",
        "IMMUTABLE_JOB_ATTRS = RequestMemory",
    ],
)
def test_a_retry_gets_no_more_than_an_edit_would(make_bench, site):
    bench = make_bench(site)
    bench.queue("request_memory = 100\nretry_request_memory = 300")
    bench.start()
    bench.end(TOO_MUCH_MEMORY)
    assert (bench.status(), bench.ad()["RequestMemory"]) == (HELD, 100)


@pytest.mark.parametrize(
    "lines",
    [
        ["a0 = x", *(f"a{n + 1} = $(a{n})$(a{n})" for n in range(40)), 'SET X "$(a40)"'],
        [r"COPY /(.*)/ \1a", r"COPY /(.*)/ \1b"] * 20,
        ["SET RequestMemory $(MAX_JOBS_RUNNING)"],
    ],
)
def test_a_job_cannot_have_the_schedd_run_a_transform_of_its_own(bench, lines):
    body = "\x1e".join(lines)
    bench.submit(
        RequestMemory=1, TransformOnEvict="RequestMemory", TransformBody_RequestMemory=body
    )
    bench.start()
    bench.end(TOO_MUCH_MEMORY)
    assert (bench.status(), bench.ad()["RequestMemory"]) == (HELD, 1)


def test_completed_jobs_stay_until_their_rule_turns_false_or_they_are_removed(bench):
    bench.queue("leave_in_queue = JobStatus == 4 && time() - CompletionDate < 5", count=3)
    bench.start(3)
    for proc, code in enumerate([0, 1, 0]):
        bench.end(Exited(code), proc)
    assert bench.values("JobStatus") == [COMPLETED] * 3
    assert bench.tally() == ({"succeeded": 2, "failed": 1}, 1)
    assert bench.act(Action.HOLD, (1, 0)).problems == ("job 1.0 has already finished",)
    bench.edit((1, 0), LeaveJobInQueue=Expr("1 > 2"))
    bench.act(Action.REMOVE, (1, 1))
    assert [left.ending for left in bench.departures().values()] == ["succeeded", "failed"]
    assert bench.tally() == ({"succeeded": 1}, None)
    bench.wait(5)
    assert [bench.status(proc) for proc in bench.departures()] == [COMPLETED] * 3


def test_removed_jobs_stay_if_told_to_until_they_are_removed_again(bench):
    bench.queue("leave_in_queue = true", count=4)
    bench.act(Action.HOLD, (1, 3))
    bench.start(3)
    bench.end(Exited(1), 0)
    assert bench.act(Action.REMOVE, 1, marks=True).changed == 4
    assert bench.tally() == ({"running": 2, "removed": 2}, 0)
    bench.stop(1)
    bench.wait(5)
    assert (bench.values("JobStatus"), bench.departures()) == ([3] * 4, {})
    assert bench.act(Action.REMOVE, 1, marks=True).changed == 0
    bench.act(Action.REMOVE, (1, 0))
    bench.act(Action.REMOVE, 1, marks=True, force=True, fast=True)
    assert bench.tally() == ({"running": 1}, None)
    bench.stop(2)
    assert [left.ending for left in bench.departures().values()] == ["removed"] * 4


def test_completed_jobs_that_stay_make_room_under_max_materialize(bench):
    bench.queue("leave_in_queue = true\nmax_materialize = 1", count=2)
    bench.start()
    bench.end(Exited())
    assert bench.values("JobStatus") == [COMPLETED, RUNNING]
