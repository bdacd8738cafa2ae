"""A few hundred seeds, and proof that a seed can fail: each safeguard is taken out in turn."""

import os
import signal
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest
from msgspec.structs import replace

from kuntur_bus.feeds import Follower
from kuntur_job_router.core.attempts import Attempts, Phase
from kuntur_job_router.core.sites import Sites
from kuntur_proto.copies import ForgetCopies
from kuntur_proto.jobs import Evicted
from kuntur_schedd import leases
from kuntur_schedd.copies.reception import Reception
from kuntur_schedd.dispatch import Dispatch
from kuntur_schedd.step import Step
from tests.simulation import faults
from tests.simulation.scenario import Plot, play
from tests.simulation.storage import Disk
from tests.simulation.world import Weather

SEEDS = 200
ROUTED, LONG = {"WantRoute": True}, {"LongestRun": 50}


def check(outcome):
    story = "\n".join(outcome.story[-40:])
    assert not outcome.complaint, f"python -m tests.simulation --seed {outcome.seed}\n{story}"


def command(*arguments):
    return subprocess.Popen(
        [sys.executable, "-m", "tests.simulation", *arguments],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"PYTHONHASHSEED": "12345"},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )


@pytest.mark.parametrize("first", range(0, SEEDS, 25))
def test_the_promises_hold(first):
    tally = Counter()
    for outcome in map(play, range(first, first + 25)):
        check(outcome)
        tally += outcome.tally
    assert all(tally[what] for what in ("jobs", "runs", "copies", "partitions", "messages lost"))


def test_a_seed_replays_exactly_here_and_in_another_process():
    outcome = next(o for o in map(play, range(7, 50)) if o.tally["copies"] > 2)
    assert play(outcome.seed) == outcome
    assert play(outcome.seed + 1).story != outcome.story
    story, _ = command("--seed", str(outcome.seed)).communicate()
    assert story.splitlines() == outcome.story


def test_an_interrupted_run_says_what_passed_and_where_to_go_on():
    with command("--first", "3", "--seeds", "1000", "--workers", "1") as run:
        assert "played, 0 failed" in run.stderr.readline()
        run.send_signal(signal.SIGTERM)
        report = run.communicate()[0].splitlines()
    passed = int(report[-1].split()[0])
    assert passed > 0
    assert report[0] == f"interrupted; go on with --first {3 + passed} --seeds {1000 - passed}"
    assert run.returncode == 1


def without_the_fence(patch):
    patch.setattr(Disk, "append_after", lambda disk, last, data: bool(disk.append(data)))
    return Plot(faults.rival_schedd, Weather()), ""


def without_the_lease_margin(patch):
    patch.setattr(leases, "margin_s", lambda lease_s: 0)
    return Plot(faults.isolate_machine, Weather(), LONG, 0.5, calm_s=10), "runs twice at once"


def renewing_without_a_commit(patch):
    patch.setattr(Step, "must_commit", property(lambda step: bool(step.records)))
    return Plot(faults.split_brain, Weather(), LONG, calm_s=10), "runs twice at once"


def without_the_check_of_run_numbers(patch):
    on_ended = Dispatch._on_ended

    def credulous(dispatch, lease, result, now):
        if (claim := lease.claims.get(result.claim)) and claim.run:
            result = replace(result, run=claim.run.number)
        on_ended(dispatch, lease, result, now)

    patch.setattr(Dispatch, "_on_ended", credulous)
    return Plot(faults.crash_collector, Weather(repeated=0.5), {}), ""


def without_the_unique_key_of_an_attempt(patch):
    """The answers that a session remembers go too, since they would hide the loss."""
    place = Reception.place

    def forgetful(reception, session, request, spooled, now):
        copies, session.answers, session.copies = session.copies, {}, _NeverThere(session.copies)
        try:
            return place(reception, session, request, spooled, now)
        finally:
            session.copies = copies

    patch.setattr(Reception, "place", forgetful)
    return Plot(faults.crash_collector, Weather(repeated=0.5), ROUTED), "two live copies"


class _NeverThere:
    """Denies each run the first time that it is asked."""

    def __init__(self, copies):
        self._copies, self._asked = copies, set()

    def __contains__(self, run):
        known = run in self._asked and run in self._copies
        self._asked.add(run)
        return known

    def __getitem__(self, run):
        return self._copies[run]


def closing_an_attempt_without_asking_its_site(patch):
    on_open = Attempts.on_open

    def hasty(attempts, job, source, plan):
        on_open(attempts, job, source, plan)
        attempt = attempts.by_run[job.handover.run]
        if attempt.phase is Phase.IN_DOUBT:
            attempts.end(attempt, Evicted("presumed lost"))

    patch.setattr(Attempts, "on_open", hasty)
    return Plot(faults.rival_router, Weather(), ROUTED), "live cop"


def ignoring_stray_copies(patch):
    on_sightings = Sites.on_sightings

    def blind(sites, words, sightings):
        on_sightings(sites, words, [s for s in sightings if s.run in sites._attempts.by_run])

    patch.setattr(Sites, "on_sightings", blind)
    ambush = partial(faults.ambush_router, kinds=[ForgetCopies])
    return Plot(ambush, Weather(), ROUTED, calm_s=200), "left behind"


def never_asking_for_missed_ads(patch):
    patch.setattr(Follower, "to_ask", lambda follower, now: [])
    return Plot(faults.crash_collector, Weather(lost=0.05), {}), "is wrong about"


SABOTAGE = [
    *(without_the_fence, without_the_lease_margin, renewing_without_a_commit),
    *(without_the_check_of_run_numbers, without_the_unique_key_of_an_attempt),
    *(closing_an_attempt_without_asking_its_site, ignoring_stray_copies),
    never_asking_for_missed_ads,
]


@pytest.mark.parametrize("sabotage", SABOTAGE)
@pytest.mark.timeout(600)
def test_the_simulation_notices_a_missing_safeguard(monkeypatch, sabotage):
    """It is a check that notices, and not an exception. With the safeguard, that seed passes."""
    with monkeypatch.context() as patch:
        plot, words = sabotage(patch)
        outcomes = (play(seed, plot) for seed in range(150) if seed % 4)
        caught = next(o for o in outcomes if o.complaint and _is_finding(o, words))
    print(f"seed {caught.seed}: {caught.complaint}")
    check(play(caught.seed, plot._replace(calm_s=Plot().calm_s)))


def _is_finding(outcome, words):
    return words in outcome.complaint and "Traceback" not in outcome.story[-1]
