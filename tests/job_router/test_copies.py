"""What the router does as a copy lives and ends."""

import pytest

from kuntur.plugins import State
from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_job_router.core.instructions import Fault, HookFailure, SiteFailure
from kuntur_job_router.core.outputs import output_names
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode
from tests.job_router.rig import route
from tests.services.jobs import COMPLETED, HELD, IDLE, REMOVED, RUNNING

FAULT = Failed("no such image", 35)
SLURM = ("batch", "slurm")
GRID = "universe = grid\ngrid_resource = batch slurm"


def test_the_source_follows_its_copy_which_is_forgotten_last(rig):
    rig.hooks.copied = ("Progress",)
    rig.queue()
    assert rig.schedd.ad()["RoutedToJobId"] == "1.0"
    rig.copy().ad = ClassAd({"Progress": 5, "Other": 1}, rig.copy().ad)
    rig.set(0, State.RUNNING)
    assert dict(rig.schedd.ad().project(["JobStatus", "Progress", "Other"])) == {
        "JobStatus": RUNNING,
        "Progress": 5,
    }
    rig.finish(code=3)
    assert (rig.schedd.status(), rig.schedd.ad()["ExitCode"], rig.site.copies) == (COMPLETED, 3, {})


@pytest.mark.parametrize(("action", "status"), [(Action.HOLD, HELD), (Action.REMOVE, REMOVED)])
def test_holding_or_removing_the_source_removes_the_copy(rig, action, status):
    rig.queue()
    rig.act(action)
    rig.settle()
    assert (rig.schedd.status(), rig.site.copies, rig.core.attempts.by_run) == (status, {}, {})


def test_the_copy_of_a_job_that_was_given_up_is_swept_when_its_site_is_back(rig):
    rig.queue()
    rig.cut_off()
    rig.act(Action.REMOVE, force=True)
    rig.restart()
    rig.wait(10)
    rig.site.failure = None
    rig.wait(60)
    assert (len(rig.site.made), rig.site.copies) == (1, {})


def test_copies_that_keep_being_removed_are_replaced_ever_later(rig):
    rig.queue()
    for pause_s in (0, 1, 2, 4):
        rig.set(0, State.GONE, Evicted("removed by root"))
        if pause_s:
            rig.wait(pause_s - 0.1)
            assert (rig.routed(), rig.schedd.status()) == ({}, IDLE)
            assert not rig.schedd.core.dispatch.gate.admits(rig.schedd.job())
            rig.wait(0.1)
        assert rig.routed() == {0: "Far"}
    assert rig.schedd.legs()[0].ending == "removed by root"


def test_a_held_copy_is_replaced_until_the_job_is_plainly_at_fault(rig):
    rig.queue()
    for status in (IDLE, IDLE, HELD):
        rig.set(0, State.HELD, FAULT)
        rig.wait(5)
        assert rig.schedd.status() == status
    assert (rig.schedd.ad()["HoldReasonCode"], len(rig.site.made), rig.site.copies) == (35, 3, {})


def test_without_release_on_hold_a_held_copy_holds_the_source(make_rig):
    rig = make_rig(route("Far") + "JOB_ROUTER_RELEASE_ON_HOLD = false")
    rig.queue()
    rig.set(0, State.HELD, FAULT)
    assert (rig.schedd.ad()["HoldReason"], rig.site.copies) == ("no such image", {})
    rig.act(Action.RELEASE)
    rig.settle()
    assert rig.routed() == {0: "Far"}


def test_a_refused_job_backs_off_and_says_why(rig):
    rig.site.refusal = Failed("over quota", 0)
    rig.queue()
    rig.wait(100)
    assert max(leg.attempt for leg in rig.schedd.legs()) == 7
    assert rig.schedd.legs()[-1].trouble == "its copy was refused: over quota"


def test_a_job_whose_input_is_missing_is_held_at_once(rig):
    rig.site.refusal = Failed("no such file", HoldCode.TRANSFER_INPUT_ERROR)
    rig.queue()
    assert rig.schedd.status() == HELD


def test_a_copy_that_cannot_be_found_holds_the_job(rig):
    rig.queue()
    rig.set(0, State.UNKNOWN, Failed("it may still run", 0))
    assert (rig.schedd.status(), rig.schedd.ad()["HoldReason"]) == (HELD, "it may still run")


def test_an_unreachable_site_backs_off_shows_and_stalls_no_other(rig):
    rig.site_at(SLURM).failure = SiteFailure(Fault.UNREACHABLE, "slurm does not answer")
    rig.queue(GRID)
    rig.queue()
    rig.wait(120)
    assert rig.schedd.legs()[-1].trouble == "slurm does not answer"
    assert (len(rig.site.live()), rig.sites[SLURM].openings) == (1, 9)
    rig.sites[SLURM].failure = None
    rig.wait(60)
    assert [(leg.attempt, leg.trouble, leg.copy) for leg in rig.schedd.legs()] == [(1, "", "1.0")]


def test_a_job_that_never_left_need_not_wait_for_its_site(make_rig):
    rig = make_rig(route("Far") + "JOB_ROUTER_SCHEDD2_NAME = bacth")
    rig.site_at(("kuntur", "bacth")).failure = SiteFailure(Fault.UNREACHABLE, "no such schedd")
    rig.queue(count=2)
    rig.act(Action.REMOVE, 1)
    rig.reload(route("Far"))
    assert (rig.routed(), rig.schedd.status(1)) == ({0: "Far"}, REMOVED)


def test_the_next_router_clears_away_the_copy_of_a_grid_job_that_has_left(rig):
    site = rig.site_at(SLURM)
    rig.queue(GRID)
    site.set(site.made[0], State.DONE, Exited(0))
    while rig.schedd.job():
        rig.watch_sites(), rig.work(), rig.carry_out(), rig.steer()
    rig.schedd.restart()
    rig.restart()
    site.failure = SiteFailure(Fault.UNREACHABLE, "it does not answer")
    rig.wait(10)
    assert site.copies
    assert not rig.core.sites.troubles()
    site.failure = None
    rig.wait(60)
    assert not site.copies


def test_a_job_that_crashes_its_back_end_is_held(rig):
    rig.site_at(SLURM)
    rig.schedd.queue(GRID)
    while not any(getattr(i, "parcels", None) for i in rig.pending):
        rig.carry_out(), rig.watch_schedd(), rig.work(), rig.steer()
    rig.fail(SLURM, SiteFailure(Fault.CRASHED, "the back end has failed", (1,)))
    rig.wait(1)
    assert rig.schedd.ad()["HoldReason"] == "the back end has failed"


def test_a_failing_translate_hook_backs_off_and_leaves_the_job_as_it_was(rig):
    rig.hooks.answers[Kind.TRANSLATE] = lambda call: (
        ClassAd({"Hint": 1}, call.source) if call.job.proc else HookFailure("it crashed")
    )
    rig.queue(count=2)
    rig.wait(20)
    assert [call.job.proc for call in rig.hooks.calls].count(0) == 5
    assert [(leg.attempt, leg.trouble) for leg in rig.schedd.legs()] == [(0, "it crashed")]
    assert (rig.routed(), rig.copy(1).ad["Hint"]) == ({1: "Far"}, 1)
    assert rig.core.desk.loads.jobs["Far"] == 1


def test_the_update_hook_is_paced_and_edits_the_copy(rig):
    rig.hooks.answers[Kind.UPDATE] = lambda call: ClassAd({"Beats": call.copy.integer("Beats") + 1})
    rig.queue()
    rig.wait(35)
    assert rig.copy().ad["Beats"] == 3
    rig.finish()
    rig.wait(35)
    assert len(rig.hooks.calls) == 3


def test_results_wait_for_the_finalize_hook_but_not_for_ever_for_cleanup(rig):
    rig.hooks.answers[Kind.FINALIZE] = rig.hooks.answers[Kind.CLEANUP] = lambda _: HookFailure("no")
    rig.queue()
    rig.finish()
    rig.wait(10)
    assert (rig.schedd.legs()[-1].trouble, len(rig.site.copies)) == ("no", 1)
    rig.hooks.answers[Kind.FINALIZE] = lambda _: ClassAd({"Checked": True})
    rig.wait(10)
    assert (rig.schedd.status(), rig.schedd.ad()["Checked"]) == (COMPLETED, True)
    assert [call.hook for call in rig.hooks.calls].count(Kind.CLEANUP) == 3


def test_a_refused_update_shows_until_one_is_taken(rig):
    rig.hooks.answers[Kind.UPDATE] = lambda _: ClassAd({"RequestCpus": -1})
    rig.queue()
    rig.site.refusal = Failed("too few", 0)
    rig.wait(25)
    assert rig.schedd.legs()[-1].trouble == "its update hook's changes were refused: too few"
    rig.site.refusal = None
    rig.wait(10)
    assert rig.schedd.legs()[-1].trouble == ""


def test_what_a_job_cannot_take_from_its_copy_or_hook_is_noted(rig):
    rig.hooks.copied = ("Iwd",)
    rig.hooks.answers[Kind.FINALIZE] = lambda _: ClassAd({"ExitCode": 9, "Checked": True})
    rig.queue()
    rig.copy().ad = ClassAd({"Iwd": "/elsewhere"}, rig.copy().ad)
    rig.set(0, State.RUNNING)
    rig.finish()
    assert (rig.schedd.legs()[-1].ignored, rig.schedd.ad()["ExitCode"]) == (("Iwd", "ExitCode"), 0)


def test_a_grid_jobs_rules_stay_with_it(rig):
    rig.queue(f"{GRID}\nmax_retries = 2")
    assert "OnExitRemove" not in rig.site_at(SLURM).made[0].ad


def test_a_site_that_has_served_again_is_not_kept_waiting_for_earlier_failures(rig):
    rig.queue()
    rig.cut_off()
    rig.wait(20)
    rig.site.failure = None
    rig.queue()
    rig.wait(20)
    rig.cut_off()
    openings = rig.site.openings
    rig.wait(0.3)
    assert rig.site.openings == openings + 1


@pytest.mark.parametrize(
    ("text", "filled", "taken"),
    [
        ("logs/$$(Arch).$$([f(x)])", "logs/X86.a.b", True),
        ("$$(A)$$(B:none)", "xy", True),
        ("out.$$(Arch)", "other.X86", False),
        ("out.$$(Arch)", "out.x/y", False),
        ("$$(Arch)/out", "../out", False),
        ("$$(Arch)/out", "/out", False),
        ("out", "out", False),
    ],
)
def test_a_copy_may_only_fill_in_its_sources_output_names(text, filled, taken):
    names = output_names(ClassAd({"Out": text}), ClassAd({"MATCH_EXP_Out": filled}))
    assert names == (ClassAd({"Out": filled}) if taken else None)


def test_a_back_end_that_cannot_be_opened_holds_only_jobs_without_a_copy(rig):
    rig.queue(GRID)
    rig.sites[SLURM].failure = SiteFailure(Fault.UNUSABLE, "its knobs are wrong")
    rig.restart()
    rig.queue(GRID)
    rig.wait(5)
    assert rig.schedd.values("JobStatus") == [IDLE, HELD]
    assert rig.schedd.legs()[-1].trouble == "its knobs are wrong"
    rig.sites[SLURM].failure = None
    rig.wait(60)
    assert [(leg.attempt, leg.trouble, leg.ended_at) for leg in rig.schedd.legs()] == [
        (1, "", None)
    ]


def test_a_grid_resource_that_is_not_utf_8_holds_up_no_other_job(rig):
    rig.queue("universe = grid\ngrid_resource = kuntur \udcff")
    rig.queue(GRID)
    assert len(rig.site_at(SLURM).made) == 1
