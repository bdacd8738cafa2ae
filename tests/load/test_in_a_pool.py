import asyncio
import contextlib
import os
import signal

import pytest

from kuntur import Client
from kuntur_bus.turns import MAX_WAITING
from tests.load.large_queue import NEVER
from tests.pool_fixture import Pool

pytestmark = pytest.mark.filterwarnings("ignore:.*machine")
JOB = f"executable = /bin/true\nrequirements = {NEVER}\n"


@pytest.fixture(scope="module")
def queue(tmp_path_factory):
    config = "DAEMON_LIST = MASTER COLLECTOR SCHEDD\n"
    with contextlib.closing(Pool(tmp_path_factory.mktemp("load"), config)) as pool:
        yield pool.up()


def test_removal_that_its_sender_and_its_schedd_abandon_is_finished_by_the_next(queue):
    jobs = 30_000
    cluster = queue.submit(f"{JOB}queue {jobs}\n")

    async def main():
        async with Client(queue.directory.path) as client, asyncio.timeout(120):
            pid = queue.pid("schedd")
            removal = asyncio.ensure_future(client.act("remove", cluster))
            while not (await client.count(cluster)).removed:
                pass
            os.kill(pid, signal.SIGKILL)
            removal.cancel()
            while (tally := await client.count(cluster)).idle:  # noqa: ASYNC110
                await asyncio.sleep(0.2)
            assert tally.removed == tally.total == jobs

    asyncio.run(main())


def test_flood_of_submissions_queues_each_once(queue):
    async def main():
        async with Client(queue.directory.path) as client:
            made = await asyncio.gather(
                *(client.submit(text=f"{JOB}queue\n") for _ in range(2 * MAX_WAITING))
            )
            queued = await client.queue(constraint="TotalSubmitProcs == 1")
        assert [ad["ClusterId"] for ad in queued] == sorted(one.id for one in made)

    asyncio.run(main())
