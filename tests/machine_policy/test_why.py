"""What the startd says about a job that its rules want gone."""

import pytest

CURE = "For WANT_HOLD to act, the machine's admin can "


@pytest.mark.parametrize(
    ("config", "obstacles", "cures"),
    [
        ("", "PREEMPT is false", ["add: PREEMPT = $(PREEMPT) || DiskUsage > Disk"]),
        ("PREEMPT = Unheard", "PREEMPT is undefined", ["add: PREEMPT ="]),
        ("PREEMPT = True\nWANT_SUSPEND = True", "WANT_SUSPEND is true", ["make WANT_SUSPEND"]),
        (
            "PREEMPT = True\nMaxJobRetirementTime = 1000",
            "its retirement protects it for another 398 s",
            ["make MaxJobRetirementTime 0"],
        ),
        (
            "WANT_SUSPEND = True\nMaxJobRetirementTime = 1000",
            "PREEMPT is false and WANT_SUSPEND is true and its retirement protects it for "
            "another 398 s",
            ["add: PREEMPT =", "make WANT_SUSPEND", "make MaxJobRetirementTime 0"],
        ),
    ],
)
def test_it_names_all_that_keeps_want_hold_from_acting(make_node, config, obstacles, cures):
    node = make_node(f"WANT_HOLD = DiskUsage > Disk\n{config}")
    job = node.start()
    job.use(disk_kib=5000)
    node.wait(2)
    why = job.why()
    running = "Job 1.0 is running on slot1_1@node"
    assert why.summary == f"{running}; WANT_HOLD is true, but cannot act while {obstacles}."
    assert "site.conf:1\n  with Disk = 1024, DiskUsage = 5000" in "".join(why.evidence)
    for advice, cure in zip(why.advice, cures, strict=True):
        assert advice.startswith(CURE + cure)


def test_a_job_in_good_standing_needs_no_advice(make_node):
    why = make_node("use POLICY : HOLD_IF_DISK_EXCEEDED").start().why()
    assert (why.summary, why.advice) == ("Job 1.0 is running on slot1_1@node.", ())
    assert why.evidence[-1].startswith("PREEMPT is false.\n")


def test_a_job_that_is_slow_to_exit_is_said_to_be_on_its_way_out(make_node):
    node = make_node("use POLICY : HOLD_IF_DISK_EXCEEDED")
    job = node.start()
    job.use(disk_kib=5000)
    node.wait(10.5)
    assert job.why().summary == (
        "Job 1.0 is being held by slot1_1@node, and has 590 s left to exit: "
        "the job outgrew its slot's disk space."
    )
    job.end()
    assert job.why() is None
