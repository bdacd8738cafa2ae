"""Placing, watching and ending copies. The bench replays the log and snapshot after each step."""

import pytest

from kuntur.plugins import State, UnreachableError
from kuntur_bus.log import Recovery
from kuntur_classad import ClassAd
from kuntur_proto.claims import Ended, Started
from kuntur_proto.commands import Action
from kuntur_proto.copies import AllowRouter, CancelCopies, Guest, PlaceCopies, SessionLost
from kuntur_proto.jobs import Evicted, Exited, HoldCode, JobId, Usage
from kuntur_proto.subjects import Role
from kuntur_schedd.core import Core
from kuntur_schedd.outbox import HISTORY
from kuntur_schedd.snapshot import encode_queue, recover
from tests.copies.conftest import NoNewsError, Site, errand


def states(sightings):
    return {seen.run: seen.state for seen in sightings}


def restart(schedd):
    queue = recover("queue", Recovery(2, encode_queue(schedd.core.queue), []))
    schedd.core = Core(queue, schedd.core.settings, 2, schedd.now)


def report(schedd, kind, *fields):
    run = schedd.core.queue.job(JobId(1, 0)).run
    schedd._report(kind(run.claim, run.number, *fields))


def allow(schedd, name, *owners, forget=False):
    schedd.core.reception.allow(AllowRouter(name, owners, forget), schedd.now)
    schedd.commit()


def test_copies_of_one_cluster_share_a_cluster_and_all_share_a_request(schedd, site):
    errands = [errand(n, cluster=n % 2, Args=str(n), Same="x") for n in range(500)]
    sightings = site.submit(errands)
    assert [seen.run for seen in sightings] == list(range(500))
    assert [seen.remote_id for seen in sightings[:3]] == ["1.0", "2.0", "1.1"]
    assert len(site.wire.requests) == 2
    assert [cluster.columns for cluster in schedd.core.queue.clusters.values()] == [("Args",)] * 2
    assert not schedd.core.queue.answers


def test_values_that_only_python_finds_equal_stay_apart(schedd, site):
    site.submit([errand(1, X=1), errand(2, x=True), errand(3, X=1.0), errand(4)])
    assert list(map(repr, schedd.values("X"))) == ["1", "True", "1.0", "None"]


def test_a_copy_has_its_own_identity_and_none_of_the_sources_log_or_throttle(schedd, site):
    own = {"UserLog": "/log", "JobMaterializeMaxIdle": 1, "ClusterId": 7}
    site.submit([errand(n, ProcId=n, **own) for n in (4, 9)])
    assert schedd.matchable() == [0, 1]
    assert (schedd.values("ClusterId"), schedd.values("UserLog")) == ([1, 1], [None, None])


def test_a_grid_job_becomes_a_plain_one_and_a_routes_grid_copy_stays(schedd, site):
    grid = {"JobUniverse": 9, "GridResource": "kuntur queue", "Requirements": False}
    matched = {"MATCH_EXP_GridResource": "kuntur queue"}
    site.submit(
        [
            errand(1, **grid, Managed="External", Remote_Colour="red"),
            errand(2, **grid, **matched),
            errand(3, **grid, source={}),
        ]
    )
    assert schedd.values("JobUniverse") == [5, 5, 9]
    assert schedd.values("GridResource") == [None, None, "kuntur queue"]
    assert schedd.values("Requirements") == [False, True, False]
    assert (schedd.values("Colour"), schedd.values("Managed")) == (["red", None, None], [None] * 3)


def test_a_run_gets_one_copy_however_often_it_is_submitted(schedd, site):
    site.submit([errand(1)])
    assert [seen.remote_id for seen in site.submit([errand(1), errand(2)])] == ["1.0", "2.0"]
    assert schedd.values("ClusterId") == [1, 2]


def test_admission_refuses_only_the_unfit_copies(make_schedd):
    schedd = make_schedd(
        "SUBMIT_REQUIREMENT_NAMES = Small\nSUBMIT_REQUIREMENT_Small = Size != 2\n"
        'SUBMIT_REQUIREMENT_Small_REASON = "too big"\nMAX_JOBS_PER_OWNER = 3\n'
        "JOB_TRANSFORM_NAMES = Tag\nJOB_TRANSFORM_Tag = SET Tagged 1\n"
    )
    site = Site(schedd)
    site.recover([])
    sightings = site.submit([errand(n, Size=n) for n in range(5)])
    assert [seen.remote_id for seen in sightings] == ["1.0", "1.1", "", "1.2", ""]
    assert sightings[2].state is sightings[4].state is State.GONE
    assert "too big" in sightings[2].outcome.reason
    assert "MAX_JOBS_PER_OWNER" in sightings[4].outcome.reason
    assert (schedd.values("Size"), schedd.values("Tagged")) == ([0, 1, 3], [1, 1, 1])


def test_a_route_cannot_make_the_copy_anothers(site):
    (seen,) = site.submit([errand(1, Owner="root")])
    assert 'ann cannot submit a job whose Owner is "root"' in seen.outcome.reason


def test_the_watch_follows_a_copy_to_its_exit(schedd, site):
    site.submit([errand(5, Colour="red", NumJobStarts=3, CumulativeRemoteUserCpu=9.0)])
    schedd.start()
    assert states(site.watch()) == {5: State.IDLE}
    report(schedd, Started, Usage(user_cpu_s=2.0))
    (seen,) = site.watch()
    assert (seen.state, seen.starts, seen.host) == (State.RUNNING, 1, "slot1_0")
    assert (seen.usage.user_cpu_s, seen.ad["Colour"]) == (2.0, "red")
    report(schedd, Ended, Exited(signal=9), True, Usage(wall_s=4.0, memory_kib=8))
    (seen,) = site.watch()
    assert (seen.state, seen.outcome) == (State.DONE, Exited(signal=9))
    assert seen.usage == Usage(wall_s=4.0, memory_kib=8)


def test_an_end_outlasts_history_and_a_restart_until_it_is_forgotten(schedd, site):
    site.submit([errand(5)])
    schedd.start()
    report(schedd, Ended, Exited(3), True)
    schedd.core.on_delivered(HISTORY, 99)
    schedd.core.on_tick(schedd.now)
    schedd.commit()
    assert not schedd.core.queue.clusters
    restart(schedd)
    with pytest.raises(UnreachableError, match="restarted"):
        site.watch()
    (seen,) = site.recover([])
    assert (seen.run, seen.remote_id, seen.outcome) == (5, "1.0", Exited(3))
    site.forget([5])
    assert site.recover([]) == []


def test_a_cancelled_copy_is_gone_only_when_it_has_stopped(schedd, site):
    site.submit([errand(1), errand(2)])
    schedd.start()
    report(schedd, Started)
    site.cancel([1, 2, 3])
    assert states(site.watch()) == {1: State.RUNNING, 2: State.GONE}
    report(schedd, Ended, Evicted("stopped"), True)
    (seen,) = site.watch()
    assert seen.state is State.GONE
    assert "withdrawn by the job router" in seen.outcome.reason


def test_a_held_copy_tells_why(schedd, site):
    site.submit([errand(1), errand(2, JobStatus=5, HoldReasonCode=-4)])
    schedd.act(Action.HOLD, (1, 0))
    by_user, at_once = site.watch()
    assert by_user.state is at_once.state is State.HELD
    assert (by_user.outcome.code, at_once.outcome.code) == (HoldCode.USER_REQUEST, 0)


def test_forgetting_removes_a_copy_that_is_still_queued(schedd, site):
    site.submit([errand(1), errand(2)])
    site.forget([1, 1, 9])
    assert schedd.values("ProcId") == [1]


def test_edits_are_made_as_the_owner_would(schedd, site):
    site.submit([errand(1), errand(2)])
    edits = {1: ClassAd({"Progress": 5, "Owner": "ann"}), 2: ClassAd({"Owner": "root"})}
    refused = site.edit(edits)
    assert (schedd.values("Progress"), schedd.values("Owner")) == ([5, None], ["ann", "ann"])
    assert (list(refused), "a job's Owner cannot be changed" in refused[2]) == ([2], True)


def test_recovery_lists_more_copies_than_fit_a_page(schedd, site):
    site.submit([errand(n) for n in range(1001)])
    assert len(Site(schedd).recover([])) == 1001


def test_a_run_that_recovery_does_not_find_never_gets_a_copy(schedd, site):
    site.submit([errand(1)])
    late = site.wire.requests[-1]
    site.forget([1])
    assert states(Site(schedd).recover([errand(1)])) == {1: State.GONE}
    assert schedd.tell(Role.ROUTER, "pool", late) == SessionLost()
    assert schedd.values("Cmd") == []


@pytest.mark.parametrize("later_runs", [[], [2]])
def test_a_late_repeat_does_not_bring_back_a_forgotten_copy(schedd, site, later_runs):
    site.submit([errand(1)])
    late = site.wire.requests[-1]
    assert isinstance(late, PlaceCopies)
    site.submit([errand(run) for run in later_runs])
    site.forget([1, 2])
    schedd.tell(Role.ROUTER, "pool", late)
    assert schedd.values("Cmd") == []


def test_an_older_router_is_fenced_off_also_after_a_restart(schedd, site):
    Site(schedd, fence=(2, 1)).recover([])
    restart(schedd)
    with pytest.raises(UnreachableError, match="later router"):
        Site(schedd, fence=(1, 9)).recover([])


def test_a_copy_that_was_known_and_is_not_found_may_be_running(schedd):
    assert states(Site(schedd).recover([errand(1, remote_id="4.0")])) == {1: State.UNKNOWN}


def test_two_names_for_one_schedd_do_not_disturb_each_other(schedd, site):
    site.submit([errand(1)])
    assert Site(schedd, words="kuntur queue here").recover([]) == []
    assert states(site.watch()) == {1: State.IDLE}
    with pytest.raises(NoNewsError):
        site.watch()


def test_a_guest_acts_only_for_its_owners_and_on_its_own_copies(schedd, site):
    site.submit([errand(1)])
    guest = Site(schedd, router="north")
    with pytest.raises(UnreachableError, match="may not place jobs in queue"):
        guest.recover([])
    allow(schedd, "north", "ann")
    assert guest.recover([]) == []
    allowed, other = guest.submit([errand(2), errand(3, owner="bob")])
    assert (allowed.state, other.state) == (State.IDLE, State.GONE)
    assert "may not act for bob" in other.outcome.reason
    guest.cancel([1])
    assert schedd.tell(Role.ROUTER, "north", CancelCopies(1, (1,))) == SessionLost()
    assert schedd.values("ClusterId") == [1, 2]


def test_a_revoked_guests_copies_stay_until_the_admin_gives_them_up(schedd):
    allow(schedd, "north", "ann")
    guest = Site(schedd, router="north")
    guest.recover([])
    guest.submit([errand(1)])
    allow(schedd, "north")
    with pytest.raises(UnreachableError):
        guest.cancel([1])
    assert schedd.core.reception.guests().guests == (Guest("north", (), 1),)
    allow(schedd, "north", forget=True)
    assert (schedd.core.reception.guests().guests, schedd.values("Cmd")) == ((), [])


@pytest.mark.parametrize(
    ("edits", "complaint"),
    [
        ({"ShouldTransferFiles": "NO"}, "does not see its files"),
        ({"Cmd": "/opt/wrapper"}, "set TransferExecutable to false"),
        ({"TransferInput": "/etc/extra"}, "needs '/etc/extra', which is no input of the job"),
        ({"TransferInput": "data.$$(Arch)"}, "depends on the machine"),
    ],
)
def test_a_copy_whose_files_cannot_be_carried_is_refused(schedd, edits, complaint):
    site = Site(schedd, view="elsewhere")
    site.recover([])
    (seen,) = site.submit([errand(1, source={}, **edits)])
    assert seen.state is State.GONE
    assert complaint in seen.outcome.reason
    assert schedd.values("Cmd") == []
