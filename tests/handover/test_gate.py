"""Which jobs the router hears of, and which of them wait for it."""

from kuntur_classad import ClassAd, Expr
from kuntur_proto.commands import Action
from kuntur_proto.handover import Attach, Changes, Detached, EditInPlace, Steer, Take, Watch
from kuntur_proto.jobs import Evicted
from kuntur_proto.subjects import Role
from kuntur_proto.wire import Refusal
from kuntur_schedd.handover.gate import SiteMatch
from tests.handover.conftest import CHOSEN, full


def test_only_the_pools_own_router_attaches(bench):
    assert isinstance(bench.tell(Role.ROUTER, "other", Attach("x", "true")), Refusal)
    assert isinstance(bench.tell(Role.ROUTER, "other", Steer(bench.attached.fence, ())), Refusal)
    assert "does not parse" in bench.tell(Role.ROUTER, "pool", Attach("x", "(")).reason
    assert isinstance(bench.watch(), Changes)


def test_later_router_and_restart_detach_and_the_queue_keeps_its_id(bench):
    first = bench.attached
    bench.attach()
    assert bench.tell(Role.ROUTER, "pool", Steer(first.fence, ())) == Detached()
    bench.restart()
    assert bench.steer() == Detached()
    assert bench.attach().queue == first.queue


def test_wanted_jobs_wait_for_their_verdict(bench):
    bench.attach("TARGET.Big")
    bench.submit(Big=[True, False, Expr("Size > 1")], Size=2)
    assert bench.matchable() == [1]
    bench.pass_all()
    assert sorted(bench.known) == [0, 2]
    assert bench.matchable() == [0, 1, 2]
    assert bench.watch().jobs == ()


def test_new_routes_catch_queued_jobs_and_no_routes_free_them(bench):
    bench.attach("false")
    bench.submit(2)
    assert (bench.matchable(), bench.watch().jobs) == ([0, 1], ())
    bench.attach("ProcId == 1")
    assert bench.matchable() == [0]
    bench.attach("false")
    assert bench.matchable() == [0, 1]


def test_full_route_and_failed_hook_keep_a_job_waiting(bench):
    bench.submit()
    for decision, trouble in ((full(2), ""), (CHOSEN, "the hook failed")):
        bench.pass_all()
        assert bench.matchable() == [0]
        bench.pass_all(decision, trouble)
        assert bench.matchable() == []


def test_job_is_presented_again_when_edited_released_or_evicted(bench):
    def evict():
        bench.start()
        bench.end(Evicted("no"))

    def hold_and_release():
        bench.act(Action.HOLD, 1)
        assert bench.watch().gone == ((1, 0),)
        bench.act(Action.RELEASE, 1)

    bench.submit()
    for change in (lambda: bench.edit(1, Colour="red"), hold_and_release, evict):
        bench.pass_all()
        stale = bench.known[0]
        change()
        assert (bench.matchable(), bench.running()) == ([], [])
        bench.steer(Take(stale.id, stale.revision, ("kuntur",), CHOSEN))
        assert bench.running() == []
        assert len(bench.watch().jobs) == 1


def test_gate_outlives_a_restart_and_ends_with_the_routers_silence(bench):
    bench.submit()
    bench.restart()
    bench.wait(9)
    assert bench.matchable() == []
    bench.wait(1)
    assert bench.matchable() == [0]
    bench.restart()
    assert bench.matchable() == [0]


def test_jobs_that_a_route_reserves_outwait_the_routers_silence(bench):
    bench.attach("true", "ProcId == 1")
    bench.submit(2)
    bench.pass_all(full(2))
    for _ in range(2):
        bench.wait(10)
        assert bench.matchable() == [0]
        bench.restart()
    bench.attach("false")
    assert bench.matchable() == [0, 1]


def test_watching_router_is_not_silent(bench):
    bench.submit()
    for _ in range(3):
        bench.wait(6)
        bench.watch()
    assert bench.matchable() == []


def test_watch_waits_for_a_change_and_repeats_a_lost_answer(bench):
    bench.watch()
    assert bench.tell(Role.ROUTER, "pool", Watch(bench.attached.fence, bench.seen, 3)) is None
    bench.submit()
    assert [job.id for job in bench.watch().jobs] == [(1, 0)]
    assert bench.watch().jobs == ()


def test_handovers_come_first_and_pages_are_bounded(bench):
    bench.submit(Data=[str(n) * (3 << 20) for n in range(5)])
    while not bench.watch().caught_up:
        pass
    bench.take(4)
    bench.attach()
    pages = [bench.watch(), bench.watch()]
    assert [[job.id.proc for job in page.jobs] for page in pages] == [[4, 0, 1], [2, 3]]
    assert [page.caught_up for page in pages] == [False, True]


def test_jobs_that_fare_alike_share_a_decision_and_counts_are_no_news(bench):
    bench.submit(50)
    bench.pass_all(full(2))
    bench.pass_all(full(3))
    assert [notice.count for notice in bench.notices()] == [50, 50]
    bench.restart()
    assert bench.job(0).itinerary is bench.job(49).itinerary
    assert [leg.decision for leg in bench.legs()] == [full(2)]


def test_route_edits_a_job_in_place_once(bench):
    bench.submit(Count=0, Old=1)
    for count in (1, 2):
        (job,) = bench.watch().jobs
        bench.steer(EditInPlace(job.id, job.revision, CHOSEN, ClassAd({"Count": count}), ("Old",)))
    assert (bench.values("Count"), bench.values("Old"), bench.matchable()) == ([1], [None], [0])
    assert [leg.edited for leg in bench.legs()] == [("Count", "Old")]


def test_unsound_edit_in_place_changes_nothing_and_says_why(bench):
    bench.submit()
    (job,) = bench.watch().jobs
    bench.steer(EditInPlace(job.id, job.revision, CHOSEN, ClassAd({"Owner": "root", "A": 1})))
    assert (bench.values("Owner"), bench.values("A")) == (["ann"], [None])
    assert "Owner" in bench.legs()[0].trouble


def test_grid_job_is_presented_at_once_unless_it_needs_a_site(bench):
    bench.attach("false")
    bench.submit(JobUniverse=9, GridResource=["batch slurm", "kuntur $$(Name)"])
    bench.watch()
    assert (list(bench.known), bench.matchable()) == ([0], [1])
    filled = ClassAd({"MATCH_EXP_GridResource": "kuntur far"})
    bench.core.dispatch.gate.match(bench.job(1), SiteMatch(filled))
    bench.core.dispatch.reshape([bench.job(1)])
    bench.take(1, None, ("kuntur", "far"))
    bench.restart()
    bench.attach("false")
    assert bench.watch().jobs[0].own["GridResource"] == "kuntur far"
