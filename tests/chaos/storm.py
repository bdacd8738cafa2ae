"""One run: jobs are submitted and faults dealt in rounds, and then the pool is left to finish.

The seed decides the jobs, the order of the faults and their pauses. It cannot decide the timing.
"""

import asyncio
import contextlib
import math
import random
import time
import warnings
from dataclasses import dataclass

from kuntur import Client, KunturError
from kuntur_schedd.leases import margin_s
from tests.chaos import jobs
from tests.chaos.evidence import gather
from tests.chaos.faults import BRIEF, DECK, SECOND, Saboteur
from tests.job_router.rig import route
from tests.pool_fixture import EVERY_SERVICE, Pool

STALL_S = 120
"""A pool that starts no job for so long, or then does not empty, has failed."""
_BACKLOG_ROUNDS = 2
_AT_ONCE = 3


@dataclass(frozen=True)
class Plan:
    seed: int
    jobs: int
    faults: int
    lease_s: int
    deck: tuple = DECK

    @property
    def lapse_s(self):
        """By then a schedd has given up a silent startd's jobs."""
        return self.lease_s + margin_s(self.lease_s) + 1

    @property
    def config(self):
        return (
            f"{EVERY_SERVICE}NUM_CPUS = 12\nSCHEDD_NAME = main\nSEAT_TIMEOUT = {self.lease_s}\n"
            f"JOB_DEFAULT_LEASE_DURATION = {self.lease_s}\n"
            f"JOB_ROUTER_SCHEDD2_NAME = {SECOND['schedd 2'][1]}\n"
        ) + route("Far", "REQUIREMENTS Far", "MaxJobs = 50", "WaitWhenFull = true")


def weather(plan, folder):
    """Returns the evidence."""
    with contextlib.closing(Pool(folder, plan.config)) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A submission warns while the collector knows no machine.
        jobs.prepare(pool.work)
        return asyncio.run(_Storm(plan, pool.up()).run())


class _Storm:
    def __init__(self, plan, pool):
        self._plan, self._pool = plan, pool
        self._random = random.Random(plan.seed)
        self._saboteur = Saboteur(pool)
        self._diary = jobs.Diary(pool.work)
        self._submissions = []
        self._troubles = []

    async def run(self):
        path = self._pool.directory.path
        async with (
            Client(path, schedd="main", patience_s=STALL_S) as client,
            Client(path, schedd=SECOND["schedd 2"][1], patience_s=STALL_S) as far,
        ):
            await self._saboteur.start_second_services()
            keeping = asyncio.create_task(self._saboteur.keep_second_services())
            try:
                async with asyncio.TaskGroup() as tasks:
                    await self._rounds(client, tasks)
                await self._calm(client, far)
            except* TimeoutError as stalls:
                self._troubles += map(str, stalls.exceptions)
            finally:
                keeping.cancel()
            return await gather(
                *(client, far, self._pool, self._plan.lease_s, self._submissions),
                *(self._diary.catch_up().runs, self._saboteur.faults, self._troubles),
            )

    async def _rounds(self, client, tasks):
        plan, rng, strikes = self._plan, self._random, set()
        share, submitted, cards = math.ceil(plan.jobs / plan.faults), 0, []
        while submitted < plan.jobs or len(self._saboteur.faults) < plan.faults:
            for submission in self._draw(min(share, plan.jobs - submitted)):
                submitted += len(submission.seconds)
                tasks.create_task(self._submit(client, submission))
            # Most faults wait for the pool to be busy. The others hit a submission or a recovery.
            if rng.random() < 0.7 or not self._diary.runs:
                await self._until_started(max(1, submitted - _BACKLOG_ROUNDS * share))
            await asyncio.sleep(rng.choice([0.02, 0.2, 1.0]) * rng.random())
            cards = cards or rng.sample(plan.deck, len(plan.deck))
            victim, kind = cards.pop()
            brief_s = rng.uniform(0.05, 0.4) * plan.lease_s
            frozen_s = brief_s if kind == BRIEF else plan.lapse_s + brief_s
            strikes.add(tasks.create_task(self._saboteur.strike(victim, kind, frozen_s)))
            await asyncio.sleep(0)
            if len(strikes := {task for task in strikes if not task.done()}) >= _AT_ONCE:
                await asyncio.wait(strikes, return_when=asyncio.FIRST_COMPLETED)

    def _draw(self, count):
        """A round's submissions. Its first job outlasts a lease, so that a rerun could meet it."""
        rng = self._random
        seconds = rng.choices([0, 0.05, 0.5], [80, 17, 3], k=count)
        seconds[:1] = [round(1.5 * self._plan.lapse_s)][:count]
        while seconds:
            size, number = rng.randint(1, count), len(self._submissions)
            routed, transfer = number % 5 == 1, number % 2 == 1
            self._submissions.append(jobs.Submission(number, seconds[:size], routed, transfer))
            del seconds[:size]
            yield self._submissions[-1]

    async def _submit(self, client, submission):
        submission.folder(self._pool.work).mkdir()
        try:
            submission.cluster = (await client.submit(text=submission.text(self._pool.work))).id
        except KunturError as error:
            submission.error = str(error)

    async def _until_started(self, count):
        started, moved_at = 0, time.monotonic()
        while (now := len(self._diary.catch_up().runs)) < count - self._refused():
            if now > started:
                started, moved_at = now, time.monotonic()
            if time.monotonic() > moved_at + STALL_S:
                raise TimeoutError(f"no job has started for {STALL_S} s")
            await asyncio.sleep(0.1)

    def _refused(self):
        return sum(len(one.seconds) for one in self._submissions if one.error)

    async def _calm(self, client, far):
        await self._until_started(self._plan.jobs)
        deadline = time.monotonic() + STALL_S
        while await client.queue(limit=1) or await far.queue(limit=1):
            if time.monotonic() > deadline:
                raise TimeoutError(f"the queues are not empty {STALL_S} s after the last start")
            await asyncio.sleep(0.2)
