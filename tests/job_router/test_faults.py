"""No job has two live copies or is left behind, whenever anything dies. One seed is one story."""

import random

import pytest

from kuntur.plugins import State
from kuntur_classad import ClassAd
from kuntur_config.hooks import Kind
from kuntur_job_router.core.attempts import Attempts, Phase
from kuntur_job_router.core.instructions import Fault, HookFailure, SiteFailure, Submit
from kuntur_job_router.core.sites import Sites
from kuntur_proto.commands import Action
from kuntur_proto.jobs import Evicted, Exited, Failed
from tests.job_router.rig import Rig, route
from tests.services.jobs import COMPLETED, HELD, REMOVED

JOBS, STEPS, SEEDS = 8, 400, range(60)
ROUTES = "".join(route(name, "MaxJobs = 2", "FailureRateThreshold = 0") for name in "AB")
WORDS = ("kuntur",)


class Story:
    def __init__(self, folder, seed):
        folder.mkdir(exist_ok=True)
        self.random = random.Random(seed)
        self.rig = Rig(folder, ROUTES)
        self.late = []
        """Submissions that are still on their way, though their sender has given up."""
        self.removed = set()
        self.calm = False
        if seed % 2:
            self.rig.hooks.answers = dict.fromkeys(Kind, self.hook)

    def hook(self, call):
        if not self.calm and self.random.random() < 0.2:
            return HookFailure("it crashed")
        return call.source.copy() if call.hook is Kind.TRANSLATE else ClassAd({"Seen": 1})

    def tell(self):
        rig, chance = self.rig, self.random
        rig.schedd.queue("", JOBS)
        steps = {
            lambda: rig.watch_schedd(lose_answer=chance.random() < 0.1): 20,
            rig.work: 25,
            lambda: rig.steer(times=chance.choice([1, 1, 2])): 20,
            lambda: rig.pending and rig.carry_out(chance.randrange(len(rig.pending))): 25,
            rig.watch_sites: 15,
            lambda: rig.pass_time(chance.choice([0.1, 1, 10])): 10,
            self.move_a_copy: 8,
            self.meddle: 2,
            self.kill_router: 1,
            self.kill_schedd: 1,
            self.lose_site: 2,
            self.deliver_late: 3,
        }
        for step in chance.choices(list(steps), list(steps.values()), k=STEPS):
            step()
            routes = [run.assigned.handed.route for run in rig.schedd.core.queue.runs.values()]
            assert not self.is_over_limit(routes)
        self.calm_down()

    def is_over_limit(self, routes):
        """A cleanup hook keeps a handover open after its copy has left the route."""
        return not self.rig.hooks.answers and max(map(routes.count, "AB")) > 2

    def move_a_copy(self):
        if live := self.rig.site.live():
            fates = [
                *[(State.RUNNING, None), (State.DONE, Exited(0))] * 3,
                *[(State.GONE, Evicted("removed")), (State.HELD, Failed("held", 1))],
            ]
            self.rig.site.set(self.random.choice(live), *self.random.choice(fates))

    def meddle(self):
        proc = self.random.randrange(JOBS)
        action = self.random.choice([Action.HOLD, Action.RELEASE, Action.VACATE, Action.REMOVE])
        self.rig.act(action, proc, force=action is Action.REMOVE and self.random.random() < 0.3)
        if action is Action.REMOVE:
            self.removed.add(proc)

    def kill_router(self):
        self.late += [i for i in self.rig.pending if isinstance(i, Submit)]
        self.rig.restart()

    def kill_schedd(self):
        self.rig.schedd.restart()
        self.kill_router()

    def lose_site(self):
        if WORDS in self.rig.watched:
            dropped = self.rig.fail(WORDS, SiteFailure(Fault.UNREACHABLE, "no answer"))
            self.late += [i for i in dropped if isinstance(i, Submit)]

    def deliver_late(self):
        for parcel in self.late.pop().parcels if self.late else ():
            if self.rig.site.submit(parcel).state is State.IDLE:
                self.rig.site.set(self.rig.site.copies[parcel.run], State.IDLE)

    def calm_down(self):
        rig, self.calm = self.rig, True
        while self.late:
            self.deliver_late()
        for _ in range(4 * JOBS):
            rig.settle()
            for proc in range(JOBS):
                if rig.schedd.status(proc) == HELD:
                    rig.act(Action.RELEASE, proc)
            for copy in rig.site.live():
                if copy.state is not State.HELD and copy.job.proc not in self.removed:
                    rig.site.set(copy, State.DONE, Exited(0))
            rig.settle()
            rig.wait(100)
        for proc in range(JOBS):
            assert rig.schedd.status(proc) in (COMPLETED, REMOVED * (proc in self.removed))
        assert len(rig.schedd.departures()) == JOBS
        assert not rig.site.copies, "a copy is left behind"
        loads = rig.core.desk.loads
        assert not any([*loads.jobs.values(), *loads.idle.values(), *rig.core.attempts.by_run])


@pytest.mark.parametrize("seed", SEEDS)
def test_every_job_ends_once_and_no_copy_is_left(tmp_path, seed):
    Story(tmp_path, seed).tell()


def close_without_waiting_for_the_site(patch):
    on_open = Attempts.on_open

    def hasty(self, job, source, plan):
        on_open(self, job, source, plan)
        attempt = self.by_run[job.handover.run]
        if attempt.phase is Phase.IN_DOUBT and not attempt.seen.remote_id:
            self.end(attempt, Evicted("presumed lost"))

    patch.setattr(Attempts, "on_open", hasty)


def ignore_strays(patch):
    on_sightings = Sites.on_sightings

    def blind(self, words, sightings):
        on_sightings(self, words, [s for s in sightings if s.run in self._attempts.by_run])

    patch.setattr(Sites, "on_sightings", blind)


@pytest.mark.parametrize(
    ("mistake", "finding"),
    [(close_without_waiting_for_the_site, "two live copies"), (ignore_strays, "left behind")],
)
def test_the_stories_catch_a_router_that_cuts_corners(tmp_path, monkeypatch, mistake, finding):
    mistake(monkeypatch)
    findings = set()
    for seed in SEEDS:
        try:
            Story(tmp_path / str(seed), seed).tell()
        except AssertionError as error:
            findings.add(str(error))
            if finding in str(error):
                return
    pytest.fail(f"no story ends in {finding}: {findings}")
