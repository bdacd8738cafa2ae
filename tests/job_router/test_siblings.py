"""What is done once for the jobs of a cluster comes out as if it were done for each."""

import random

import pytest

from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_config import load_files
from kuntur_job_router.backends.kuntur.batches import batch
from kuntur_jobspec.routes import read_routes
from kuntur_proto.commands import Act, Action, Selection
from kuntur_proto.events import RouteDecided
from kuntur_proto.handover import Close, Take
from kuntur_proto.jobs import Evicted
from kuntur_proto.subjects import Role
from kuntur_proto.users import User
from tests.handover.conftest import CHOSEN, RouterBench, full
from tests.job_router.rig import route

NAMES = ("A", "B", "Größe", "Ä", "JobUniverse", "QDate", "NumCkpts", "PeriodicHold")
VALUES = (1, 1.0, True, 5, "x", Expr("A + 1"), Expr("B"))
RULES = (
    *("SET a 7", "DEFAULT B 2", "DELETE A", "RENAME A B", "COPY B C", "EVALSET B A"),
    *("DELETE /^.$/", "SET QDate 3", "SET PeriodicHold B", "EditJobInPlace = A =?= 1"),
)
LINES = (
    *("request_memory = 1$(Process)", "request_cpus = ProcId + 1", "output = out.$(Process)"),
    *("+Size = $(Process) / 3\nrequest_disk = Size + 1", '+Err = strcat("err.", ProcId)'),
    *("+Out = $CHOICE(Step, Cmd, 1, 2, Cmd, 3, 4, Iwd, 5)", "arguments = $(Process)", ""),
)
FAR, NEAR = ("kuntur", "far"), ("kuntur", "near")


def some_cluster(chance):
    names = chance.sample(NAMES, 6)
    shared = ClassAd({name: chance.choice(VALUES) for name in names[:3]})
    few = chance.sample((*VALUES, None), 2)
    rows = [(proc, *chance.choices(few, k=4)) for proc in range(4)]
    return list(AdTable(shared, ("ProcId", *names[2:]), rows))


@pytest.mark.parametrize("seed", range(40))
def test_copies_of_siblings_are_those_of_the_whole_ads(tmp_path, seed):
    chance = random.Random(seed)
    (path := tmp_path / "site.conf").write_text(route("R", *chance.sample(RULES, 3)))
    config = load_files([path], directory=tmp_path, environ={})
    table = read_routes(config)
    jobs = some_cluster(chance) + some_cluster(chance) * (seed % 2)
    chance.shuffle(jobs)
    wholes = [job.copy() for job in jobs]
    routed = [table.copy_of(job, "R", 0) for job in jobs]
    plain = [read_routes(config).copy_of(whole, "R", 0) for whole in wholes]
    assert jobs == wholes
    assert [(r.ad, r.in_place) for r in routed] == [(r.ad, r.in_place) for r in plain]
    placed = batch(User("ann"), dict(enumerate(r.ad for r in routed))).jobs
    for copy in plain:
        copy.ad.pop("ProcId", None)
    assert list(placed) == [r.ad for r in plain]
    assert not any(name in placed.shared for name in placed.columns)


def handed_over(folder, seed, *, at_once):
    chance = random.Random(seed)
    bench = RouterBench(folder, "")
    bench.attach()
    bench.queue("\n".join(chance.sample(LINES, 2)), 8)
    if seed % 2:
        bench.steer(Close(bench.take(chance.randrange(8)), Evicted("it is gone")))
        one = Selection(jobs=(bench.job(chance.randrange(8)).id,))
        for action in (Action.HOLD, Action.RELEASE):
            bench.tell(Role.USER, "ann", Act(next(bench._keys), action, one))
    bench.watch()
    takes = []
    for _, job in sorted(bench.known.items()):
        take = Take(job.id, job.revision, FAR, CHOSEN)
        odd = ([], [take, take], [Take(job.id, 0, FAR, CHOSEN)])
        odd += (
            [Take(job.id, job.revision, NEAR, CHOSEN)],
            [Take(job.id, job.revision, FAR, full(2))],
        )
        takes += chance.choice(odd) if chance.random() < 0.2 else [take]
    for moves in [takes] if at_once else zip(takes):
        bench.steer(*moves)
    bench.restart()
    jobs = list(bench.core.queue.jobs())
    runs = [job.run and job.run.assigned for job in jobs]
    told = [
        (notice.job.proc + step, notice.detail)
        for notice in bench.notices()
        if isinstance(notice.detail, RouteDecided)
        for step in range(notice.count)
    ]
    return [(job.ad(), job.itinerary) for job in jobs], runs, told


@pytest.mark.parametrize("seed", range(30))
def test_jobs_that_are_taken_together_fare_as_if_taken_singly(tmp_path, monkeypatch, seed):
    monkeypatch.setattr("secrets.token_hex", lambda size: "ab" * size)
    assert handed_over(tmp_path, seed, at_once=True) == handed_over(tmp_path, seed, at_once=False)


def test_one_event_tells_of_siblings_that_are_taken_together(tmp_path):
    bench = RouterBench(tmp_path, "")
    bench.attach()
    bench.queue("output = out.$(Process)", 5)
    bench.steer(*(Take(job.id, job.revision, FAR, CHOSEN) for job in bench.watch().jobs))
    assert [n.count for n in bench.notices() if isinstance(n.detail, RouteDecided)] == [5]
    assert [job.handover.run for job in bench.watch().jobs] == [1, 2, 3, 4, 5]
