"""One seed: a storm of faults, then calm, in which everything must finish."""

import secrets
import traceback
from collections import Counter
from collections.abc import Callable
from dataclasses import astuple
from functools import partial
from typing import NamedTuple
from unittest import mock

from kuntur_jobspec.attributes.universes import Universe
from kuntur_proto.commands import Action, Selection
from kuntur_proto.jobs import JobStatus
from kuntur_schedd import work
from tests.simulation import faults
from tests.simulation.ledger import HOME
from tests.simulation.pool import Pool
from tests.simulation.router import Router, logs_in_the_story
from tests.simulation.world import BrokenPromiseError, Weather, World

STORM_S = 30
_WORST_WEATHER = Weather(
    lost=0.2, repeated=0.2, late=0.1, unordered=1.0, lost_receipt=0.05, crash_at_commit=0.03
)
_TICKS_S = (0.5, 1, 2, 2)
"""A busy machine is late with its ticks, and fewer of them make a seed cheaper."""


class Outcome(NamedTuple):
    seed: int
    complaint: str | None
    story: list[str]
    tally: Counter


class Plot(NamedTuple):
    """What is fixed, and not left to the seed, to bring about one kind of trouble quickly."""

    fault: Callable | None = None
    weather: Weather | None = None
    way: dict | None = None
    tick_s: float | None = None
    calm_s: float = 900
    """How long the pool has to come to rest."""


def play(seed, plot=Plot()):  # noqa: B008
    world, complaint = World(seed), None
    with (
        logs_in_the_story(),
        mock.patch.object(secrets, "token_hex", return_value="id"),
        # So that these few jobs are sometimes changed in parts, as thousands are.
        mock.patch.object(work, "PART", world.random.choice([work.PART, work.PART, 2])),
    ):
        try:
            _play(world, seed, plot)
        except BrokenPromiseError as broken:
            complaint = str(broken)
        except Exception as error:
            complaint = repr(error)
            world.tell(f"BROKEN: {traceback.format_exc()}")
        story = world.story.copy()
        for router in [process for process in world.processes if isinstance(process, Router)]:
            router.crash()
    return Outcome(seed, complaint, story, world.tally)


def _play(world, seed, plot):
    """With one seed in four no machine fails and no lease ends, so each job must run just once."""
    pool = Pool(world, gentle=seed % 4 == 0, policed=seed % 8 == 7)
    _storm(pool, plot)
    _calm(pool, plot.calm_s)
    unfinished = pool.unfinished()
    world.require(not unfinished, f"long after the faults, {unfinished}")
    pool.ledger.check_end(each_runs_once=pool.gentle)
    for auditor in pool.ledger.auditors.values():
        auditor.check_end()


def _storm(pool, plot):
    world, random = pool.world, pool.world.random
    world.tick_s = plot.tick_s or random.choice(_TICKS_S)
    world.weather = plot.weather or Weather(
        *(random.choice([0, most / 5, most]) for most in astuple(_WORST_WEATHER))
    )
    grid = {"JobUniverse": Universe.GRID.value}
    ways = [{}] * 4 + [{"WantRoute": True}] * 3
    ways.append(grid | {"GridResource": f"kuntur {random.choice(list(pool.ledger.auditors))}"})
    for _ in range(random.randint(2, 4)):
        way = random.choice(ways) if plot.way is None else plot.way
        random.choice(pool.users).plan(STORM_S / 2, way, meddles=not pool.gentle)
    menu = [plot.fault] if plot.fault else faults.menu(pool)
    for _ in range(random.randint(5, 14)):
        world.after(random.uniform(0, STORM_S), partial(random.choice(menu), pool))
    world.run(until=STORM_S)


def _calm(pool, calm_s):
    """Partitions and pauses run their course. Clocks are put right, which is one more jump."""
    world = pool.world
    world.tell("the faults stop")
    world.weather, world.traps, world.tick_s = Weather(), [], max(_TICKS_S)
    for process in (*world.processes, *pool.hosts):
        process.clock.error_s = 0.0
    for router in pool.all(Router):
        router.dies_at.clear()
    pool.site.is_changing = False
    until = STORM_S
    while until < STORM_S + calm_s and (until <= world.stragglers_until or pool.unfinished()):
        _release_sabotaged(pool)
        world.run(until := until + 2)


def _release_sabotaged(pool):
    """A job may be held because its owner has held its copy. No other may stay held."""
    queue = pool.ledger.auditors[HOME].queue
    for job in filter(None, map(queue.job, sorted(pool.ledger.sabotaged))):
        (user,) = (user for user in pool.users if user.principal.name == job.cluster.owner)
        if job.status is JobStatus.HELD and not user.errands:
            user.run_errand(user.act(Action.RELEASE, Selection(jobs=(job.id,))))
