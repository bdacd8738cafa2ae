"""Policy before a job's program has started, and after it has finished."""

import pytest

from kuntur_proto.claims import Run
from kuntur_proto.jobs import Evicted


@pytest.mark.parametrize(
    "rules",
    [
        "use POLICY : HOLD_IF_RUNTIME_EXCEEDS(5)",
        "PREEMPT = TotalJobRunTime > 5\nWANT_VACATE = False\nKILL = True",
        "WANT_SUSPEND = True\nSUSPEND = TotalJobRunTime > 5\nCONTINUE = False",
    ],
)
def test_no_rule_acts_on_a_finished_job_and_a_drain_gives_it_time(make_node, rules):
    node = make_node(f"MaxVacateTime = 10\n{rules}")
    finished, running = node.start(), node.start()
    finished.exit()
    node.wait(10)
    assert running.phase != "Claimed/Busy"
    assert (finished.phase, finished.halts, finished.turns) == ("Claimed/Busy", [], [])
    assert "its outputs are being transferred" in finished.why().summary
    node.core.drain("repairs", None, node.now)
    node.wait(5)
    assert (finished.halts, finished.end().outcome) == ([10], Evicted("repairs"))


def test_a_claim_runs_no_more_jobs_on_a_device_that_has_gone_offline(make_node):
    gpus = "MACHINE_RESOURCE_GPUs = CUDA0, CUDA1\n"
    node = make_node(gpus)
    broken, sound = node.start("RequestGPUs = 1"), node.start("RequestGPUs = 1")
    node.configure(gpus + "OFFLINE_MACHINE_RESOURCE_GPUs = CUDA0")
    for job in (sound, broken):
        job.end()
        node.order(Run(job.claim, job.run + 10, job.id, job.ad))
    assert node.reports[-1].outcome.reason.endswith("these are offline: CUDA0")
    assert (broken.phase, sound.phase, node.slot()["GPUs"]) == (None, "Claimed/Busy", 0)


@pytest.mark.parametrize(
    "rule",
    [
        "use POLICY : HOLD_IF_RUNTIME_EXCEEDS(5)",
        "PREEMPT = time() - JobCurrentStartExecutingDate > 5",
    ],
)
def test_neither_waiting_to_start_nor_an_earlier_run_counts_as_running(make_node, rule):
    node = make_node(rule)
    job = node.claim("JobCurrentStartExecutingDate = 1")
    node.order(Run(job.claim, job.run, job.id, job.ad))
    node.wait(20)
    job.use()
    node.wait(4)
    assert not job.halts
    node.wait(4)
    assert job.halts
