"""Nothing of a job outlives its run, its lease, its deputy or its startd."""

import os
import shutil
import signal

import pytest

from kuntur_proto.claims import Boot
from kuntur_proto.files import StageOutputs
from kuntur_proto.jobs import Evicted, Exited, JobStatus
from tests.execution.rig import TRANSFER, helpers, is_alive, pids_in
from tests.waiting import eventually

NOTE_AND_SLEEP = "sh -c 'echo $$ >> pids; exec sleep 600'"
DAEMONS = {
    "child": f"{NOTE_AND_SLEEP} &",
    "own session": f"(setsid {NOTE_AND_SLEEP} &)",
    "no environment": f"(env -i {NOTE_AND_SLEEP} &)",
    "own session and no environment": f"(setsid env -i {NOTE_AND_SLEEP} &)",
}
UNTIL_NOTED = "until [ -s pids ]; do sleep 0.01; done"
FAMILY = "\n".join([*DAEMONS.values(), f"exec {NOTE_AND_SLEEP}"])


@pytest.fixture
def rig(either_rig):
    return either_rig


@pytest.mark.parametrize("daemon", DAEMONS.values(), ids=DAEMONS)
def test_no_process_survives_its_job(rig, daemon):
    assert rig.run(rig.script(f"{daemon}\n{UNTIL_NOTED}")).outcome == Exited(0)
    assert not is_alive(*pids_in(rig.work / "pids"))


def test_end_of_a_job_spares_the_daemons_of_another(rig):
    key = rig.launch(rig.script(FAMILY))
    pids = pids_in(rig.work / "pids", 5)
    rig.run(rig.script("setsid sleep 600 & echo $! > other"))
    assert not is_alive(*pids_in(rig.work / "other"))
    assert all(map(is_alive, pids))
    rig.halt(key)
    rig.ended(key)
    assert not any(map(is_alive, pids))


def test_halted_job_may_clean_up_within_its_grace(rig):
    key = rig.launch(
        rig.script("trap 'echo bye > said; exit 0' TERM; echo $$ > pids; sleep 600 & wait")
    )
    pids_in(rig.work / "pids")
    rig.halt(key, "it was held", grace_s=600)
    assert rig.ended(key).outcome == Evicted("it was held")
    assert (rig.work / "said").read_text() == "bye\n"


def test_second_halt_shortens_the_grace(rig):
    body = "trap 'echo $$ >> pids' TERM; echo $$ > pids; while :; do sleep 0.01; done"
    key = rig.launch(rig.script(body))
    pids_in(rig.work / "pids")
    rig.halt(key, "first", grace_s=600)
    assert is_alive(pids_in(rig.work / "pids", 2)[0])
    rig.halt(key, "second", grace_s=0)
    assert rig.ended(key).outcome == Evicted("first")


@pytest.mark.parametrize("mode", ["", TRANSFER])
def test_halt_right_after_the_launch_ends_the_run(rig, mode):
    for _ in range(20):
        rig.halt(key := rig.launch(rig.script("exec sleep 600", mode)), grace_s=600)
        assert isinstance(rig.ended(key).outcome, Evicted)
    assert rig.scratches() == []


@pytest.mark.parametrize(
    ("grace_s", "status", "outcome"),
    [
        (600, JobStatus.IDLE, Exited(0)),
        (0, JobStatus.IDLE, Evicted("go")),
        (600, JobStatus.REMOVED, Evicted("go")),
    ],
)
def test_outputs_of_a_finished_job_get_the_grace_of_an_eviction(make_rig, grace_s, status, outcome):
    rig, kept_back = make_rig(), []
    rig.intercept = lambda d: isinstance(d.message, StageOutputs) and not kept_back.append(d)
    key = rig.launch(rig.script("echo done", f"{TRANSFER}output = out"))
    eventually(lambda: kept_back)
    assert rig.exits == [key]
    rig.halt(key, "go", grace_s, status=status)
    if outcome == Exited(0):
        rig.intercept = lambda delivery: False
        rig.do(rig.on_request, kept_back[0])
        assert rig.publish(key) is None
        assert (rig.work / "out").read_text() == "done\n"
    assert rig.ended(key).outcome == outcome


def test_end_of_a_lease_kills_only_that_schedds_jobs(rig):
    rig.extend(600, "other")
    rig.launch(rig.script("echo $$ > spared; exec sleep 600"), "other")
    key = rig.launch(rig.script(FAMILY))
    pids, spared = pids_in(rig.work / "pids", 5), pids_in(rig.work / "spared")
    rig.extend(0.1)
    assert rig.ended(key).outcome == Evicted("the lease from the schedd ended")
    assert not any(map(is_alive, pids))
    assert is_alive(*spared)
    assert len(rig.scratches()) == 1

    rig.extend(600)
    assert rig.run(rig.script("true")).outcome == Exited(0)


def test_nothing_starts_or_is_truncated_without_a_lease(rig):
    (rig.work / "out").write_text("of the run that replaced it")
    ended = rig.ended(rig.launch(rig.script("touch ran", "output = out"), "never granted"))
    assert (type(ended.outcome), ended.started) == (Evicted, False)
    assert [(p.name, p.read_text()) for p in rig.work.iterdir()] == [
        ("out", "of the run that replaced it")
    ]


def test_watchdog_that_dies_is_replaced_and_knows_the_deadlines(rig):
    key = rig.launch(rig.script(f"exec {NOTE_AND_SLEEP}"))
    pids_in(rig.work / "pids")
    [watchdog] = helpers("kuntur_startd.watchdog")
    watchdog.suspend()
    rig.extend(0)
    watchdog.kill()
    assert rig.ended(key).outcome == Evicted("the lease from the schedd ended")


def test_runs_of_a_dead_deputy_are_killed_and_evicted(rig):
    key = rig.launch(rig.script("\n".join([*list(DAEMONS.values())[:3], "exec sleep 600"])))
    pids = pids_in(rig.work / "pids", 3)
    [deputy] = helpers("kuntur_startd.deputy")
    os.kill(deputy.pid, signal.SIGKILL)
    assert "died" in rig.ended(key).outcome.reason
    assert not any(map(is_alive, pids))
    assert list(rig.execute.iterdir()) == []
    assert rig.run(rig.script("true")).outcome == Exited(0)


def test_job_that_kills_its_parent_harms_others_once_and_is_held(make_rig):
    rig = make_rig()
    killer, bystander = rig.script("kill -9 $PPID; sleep 600"), rig.script(f"exec {NOTE_AND_SLEEP}")
    other = rig.launch(bystander, proc=1)
    pids_in(rig.work / "pids")
    assert isinstance(rig.ended(rig.launch(killer)).outcome, Evicted)
    assert isinstance(rig.ended(other).outcome, Evicted)
    rig.launch(bystander, proc=1)
    pid = pids_in(rig.work / "pids", 2)[1]
    *evictions, hold = (rig.ended(rig.launch(killer)).outcome for _ in range(3))
    assert [type(outcome) for outcome in evictions] == [Evicted] * 2
    assert (hold.code, "must not signal its parent" in hold.reason) == (21, True)
    assert is_alive(pid)


@pytest.mark.parametrize(("home", "survives"), [("", False), ("another", True)])
def test_new_boot_kills_what_is_left_of_its_own_home_only(rig, home, survives):
    rig.launch(rig.script(FAMILY))
    pids = pids_in(rig.work / "pids", 5)
    successor = rig.do(rig.new_runner, Boot(rig.home + home, "second"))
    rig.do(successor.start)
    assert [is_alive(pid) for pid in pids] == [survives] * 5
    assert len(rig.scratches()) == survives
    rig.do(successor.stop)


def test_stopping_the_runner_ends_every_run(rig):
    key = rig.launch(rig.script(FAMILY))
    pids = pids_in(rig.work / "pids", 5)
    rig.do(rig.runner.stop)
    assert rig.reports[key][-1].outcome == Evicted("the startd is shutting down")
    assert not any(map(is_alive, pids))
    eventually(lambda: not helpers("kuntur_startd.watchdog"))


def test_idle_deputies_leave_and_new_ones_come(make_rig, monkeypatch):
    for module in ("kuntur_pool.deputy", "kuntur_startd.runner", "kuntur_pool.deputies"):
        monkeypatch.setattr(f"{module}.IDLE_S", 0.1)
    rig = make_rig()
    for word in ("first", "second"):
        ad = rig.script(f"sleep 0.3; echo {word}", f"{TRANSFER}output = out")
        assert rig.run(ad).outcome == Exited(0)
        assert (rig.work / "out").read_text() == f"{word}\n"
        eventually(lambda: not helpers("kuntur_schedd.deputy") and not any(rig.execute.iterdir()))
        assert not helpers("kuntur_startd.deputy")


def test_call_is_repeated_when_the_schedds_deputy_dies(make_rig):
    rig = make_rig()
    rig.run(rig.script("true", TRANSFER))
    [deputy] = helpers("kuntur_schedd.deputy")
    deputy.suspend()
    asked = len(rig.requests)
    key = rig.launch(rig.script("true", TRANSFER))
    eventually(lambda: len(rig.requests) > asked)
    deputy.kill()
    assert rig.ended(key).outcome == Exited(0)


def test_jobs_still_run_after_someone_has_emptied_execute(make_rig):
    rig = make_rig()
    (rig.work / "in").write_bytes(bytes(2 << 20))
    ad = rig.script("test -s in", f"{TRANSFER}transfer_input_files = in")
    for _ in range(2):
        assert rig.run(ad).outcome == Exited(0)
        shutil.rmtree(rig.execute)


def test_job_is_finished_while_its_crowded_scratch_is_removed(make_rig):
    rig = make_rig()
    key = rig.launch(rig.script('cd "$TMPDIR" && seq 20000 | xargs touch'))
    eventually(lambda: rig.exits)
    rig.halt(key, grace_s=0)
    assert (rig.ended(key).outcome, rig.scratches()) == (Exited(0), [])
