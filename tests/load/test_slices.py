"""Large commands on a schedd's core, with "large" made small. Each commit is checked by replay."""

import pytest

from kuntur_bus.log import Recovery
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.commands import (
    Act,
    Acted,
    Action,
    Edit,
    Edited,
    ReserveCluster,
    Selection,
    Submit,
)
from kuntur_proto.jobs import JobStatus
from kuntur_proto.matching import ShapeBy
from kuntur_proto.subjects import Principal, Role
from kuntur_proto.wire import SlowDown
from kuntur_schedd import backlog, commands, work
from kuntur_schedd.core import Core
from kuntur_schedd.outbox import HISTORY
from kuntur_schedd.snapshot import encode_queue, freeze, recover
from tests.admission.conftest import JOB, NOW
from tests.user_logs import entries

ANN = Principal(Role.USER, "ann")
ALL = Selection(clusters=(1,))
IDLE, HELD = JobStatus.IDLE, JobStatus.HELD


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(work, "PART", 4)
    monkeypatch.setattr(backlog, "MANY", 8)


def begin(schedd, command, until):
    doing = schedd.core.commands.obey(ANN, command, lambda: NOW)
    while not until():
        next(doing)
    schedd.commit()
    return doing


def settle(schedd):
    while schedd.core.dispatch.backlog:
        schedd.commit()


def restart(schedd):
    queue = recover("queue", Recovery(2, encode_queue(schedd.core.queue), []))
    schedd.core = Core(queue, schedd.core.settings, 2, NOW)


@pytest.mark.parametrize(
    "attributes",
    [
        {"UserLog": "/work/log"},
        {"UserLog": [f"/work/{n % 2}" for n in range(12)]},
        {"NumHolds": list(range(12))},
        {"LeaveJobInQueue": True},
        {"JobStatus": [1, 1, 1, 5, 5, 1] * 2},
        {"JobMaterializeMaxIdle": 3},
    ],
)
def test_jobs_fare_in_spans_as_they_do_one_by_one(make_schedd, monkeypatch, attributes):
    def story():
        one = make_schedd()
        one.submit(12, **attributes)
        settle(one)
        one.start()
        one.edit((1, 5), Colour=1)
        one.edit((1, 6), Colour=True)
        told = []
        for action in (Action.HOLD, Action.RELEASE, Action.HOLD, Action.REMOVE):
            answer = one.act(action, 1)
            settle(one)
            told.append(
                (answer, [repr(job.ad()) for job in one.core.queue.jobs()], one.matchable())
            )
        notices, gone = one.notices(), one.core.queue.outbox.pending.get(HISTORY, ())
        events = [(n.job.proc + i, n.detail) for n in notices for i in range(n.count)]
        return len(notices), told, events, entries(notices), [(d.job, d.own) for d in gone]

    fewer, *in_spans = story()
    monkeypatch.undo()
    more, *one_by_one = story()
    assert in_spans == one_by_one
    assert fewer < more or isinstance(next(iter(attributes.values())), list)


def test_hold_that_a_crash_cut_short_goes_on_and_counts_each_job_once(schedd):
    schedd.submit(10)
    settle(schedd)
    hold = Act("key", Action.HOLD, Selection(clusters=(1, 9)))
    doing = begin(schedd, hold, lambda: HELD in schedd.values("JobStatus"))
    assert schedd.values("JobStatus") == [HELD] * 4 + [IDLE] * 6
    assert schedd.matchable() == [], "none may start while it waits to be held"
    assert schedd.tell(Role.USER, "ann", hold) == SlowDown(0.5, under_way=True)
    restart(schedd)
    doing.close()
    assert schedd.core.commands.left_unfinished() == [(ANN, hold)]
    for _ in range(2):
        assert schedd.tell(Role.USER, "ann", hold) == Acted(10, ("cluster 9 is not in the queue",))
    assert schedd.core.commands.left_unfinished() == []
    assert schedd.values("NumHolds") == [1] * 10


def test_removal_that_is_taken_up_again_spares_jobs_that_came_after_it(schedd):
    schedd.submit(10)
    removal = Act("key", Action.REMOVE, Selection(owners=("ann",)))
    doing = begin(schedd, removal, lambda: len(schedd.values("ProcId")) < 10)
    schedd.submit(1)
    restart(schedd)
    doing.close()
    assert schedd.tell(Role.USER, "ann", removal) == Acted(10)
    assert schedd.values("ClusterId") == [2]


def test_job_that_stops_meeting_the_constraint_before_its_turn_is_spared(schedd):
    schedd.submit(10, JobStatus=5)
    removal = Act("key", Action.REMOVE, Selection(constraint="JobStatus == 5"))
    doing = begin(schedd, removal, lambda: len(schedd.values("ProcId")) < 10)
    schedd.act(Action.RELEASE, (1, 8))
    assert work.finish(doing).changed == 9
    assert schedd.values("ProcId") == schedd.matchable() == [8]


@pytest.mark.parametrize("pauses", range(1, 14))
def test_edit_is_refused_whole_if_a_job_starts_while_it_is_checked(schedd, pauses):
    schedd.submit(10)
    settle(schedd)
    left = iter(range(pauses, -1, -1))
    doing = begin(schedd, Edit("key", ALL, ClassAd({"Iwd": "/new"})), lambda: not next(left))
    schedd.start()
    assert "job 1.0 is running" in work.finish(doing).reason
    assert schedd.values("Iwd") == ["/work"] * 10


def test_edited_jobs_share_the_change_and_never_start_in_their_old_shape(schedd):
    schedd.submit(10, RequestMemory=1)
    settle(schedd)
    edit = Edit("key", ALL, ClassAd({"RequestMemory": 2}))
    assert work.finish(schedd.core.commands.obey(ANN, edit, lambda: NOW)) == Edited(10)
    assert schedd.matchable() == []
    settle(schedd)
    (shape,) = schedd.core.dispatch.shapes.by_id.values()
    assert (shape.ad["RequestMemory"], len(shape.jobs)) == (2, 10)
    schedd.act(Action.HOLD, (1, 0))
    assert schedd.values("NumHolds") == [1] + [None] * 9
    restart(schedd)
    assert len({id(job.changes) for job in schedd.core.queue.jobs()}) == 2


def test_small_cluster_does_not_wait_for_a_large_one_to_be_shaped(schedd):
    schedd.submit(40, Colour=[0, 1] * 20)
    schedd.submit(1, user="bob")
    shapes = schedd.core.dispatch.shapes
    assert shapes.of(schedd.core.queue.clusters[2].jobs[0])
    assert len(schedd.matchable()) < 41
    settle(schedd)
    schedd.tell(Role.NEGOTIATOR, "pool", ShapeBy(frozenset({"colour"})))
    settle(schedd)
    assert sorted(len(shape.jobs) for shape in shapes.by_id.values()) == [1, 20, 20]


def test_limit_holds_for_a_submission_that_another_overtakes(make_schedd):
    one = make_schedd("MAX_JOBS_PER_OWNER = 10\n")
    cluster = one.tell(Role.USER, "ann", ReserveCluster("key")).cluster
    submit = Submit("key", cluster, AdTable(ClassAd(JOB), (), [()] * 8))
    doing = one.core.commands.obey(ANN, submit, lambda: NOW)
    prepared = next(doing)()
    one.submit(3)
    with pytest.raises(StopIteration) as done:
        doing.send(prepared)
    assert "ann has 3 jobs in the queue" in done.value.value.reason
    assert len(one.values("ProcId")) == 3


def test_snapshot_shows_the_queue_as_it_was_when_frozen(schedd):
    schedd.submit(6)
    schedd.start(2)
    image, encode_later = encode_queue(schedd.core.queue), freeze(schedd.core.queue)
    schedd.finish(1, 0)
    schedd.edit(1, Colour=1)
    schedd.act(Action.REMOVE, 1)
    assert encode_later() == image != encode_queue(schedd.core.queue)


def test_flood_of_reservations_displaces_only_its_senders_own(schedd, monkeypatch):
    monkeypatch.setattr(commands, "_MAX_RESERVATIONS", 2)
    cluster = schedd.tell(Role.USER, "ann", ReserveCluster("key")).cluster
    for key in "abc":
        schedd.tell(Role.USER, "bob", ReserveCluster(key))
    assert schedd.core.commands.is_reserved(ANN, "key", cluster)
