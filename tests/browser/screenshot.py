"""Makes the README's picture of the dashboard, from a pool that is kept busy for some minutes.

python -m tests.browser.screenshot [--keep]

It needs root, for its pool of several users. With --keep, the pool runs on until Ctrl-C.
"""

import asyncio
import contextlib
import itertools
import math
import random
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import aiohttp

import kuntur
from tests.browser.chromium import chromium
from tests.pool_fixture import ROOT, Pool
from tests.waiting import eventually

PICTURE = ROOT / "docs/dashboard.png"
WARM_S, BUSY_S = 30, 210
CONFIG = """\
FULL_HOSTNAME = example.org
SCHEDD_NAME = main
STARTD_NAME = node01
NUM_CPUS = 32
MEMORY = 131072
CLAIM_WORKLIFE = 0
gpu01.NUM_CPUS = 16
gpu01.MACHINE_RESOURCE_GPUs = CUDA0, CUDA1, CUDA2, CUDA3
LICENCE_LIMIT = 12
JOB_ROUTER_ROUTE_NAMES = Overflow Campus
JOB_ROUTER_ROUTE_Overflow @=end
    UNIVERSE VANILLA
    REQUIREMENTS Owner == "astronomy"
    MaxJobs = 20
@end
JOB_ROUTER_ROUTE_Campus @=end
    REQUIREMENTS RequestCpus > 32
    GridResource = "batch slurm"
@end
"""
SITE = """\
Name = "campus-cluster"
GridResource = "batch slurm"
GlueCEStateStatus = "Production"
GlueCEStateTotalCPUs = 2048
GlueCEStateFreeCPUs = 610
GlueCEStateRunningJobs = 412
GlueCEStateWaitingJobs = 38
Requirements = false
"""
WORK = {
    "genomics": (4, "batch_name = align-reads\nrequest_memory = 3G"),
    "climate": (1.5, "batch_name = ensemble-run\nrequest_cpus = 2\nrequest_memory = 6G"),
    "materials": (2, "batch_name = lattice-sweep\nrequest_memory = 1G"),
    "astronomy": (1, "batch_name = stack-images\nrequest_memory = 2G"),
    "chemistry": (0.8, "batch_name = docking\nrequest_memory = 2G\nconcurrency_limits = licence"),
    "robotics": (0.3, "batch_name = train-policy\nrequest_gpus = 1\nrequest_memory = 8G"),
}
"""For each user: about how many jobs they submit at a time, and what those ask for."""


async def submit(client, text, seconds):
    items = ", ".join(map(str, seconds))
    job = f"executable = /bin/sleep\narguments = $(s)\n{text}\nqueue s in ({items})"
    return await client.submit(text=job)


async def keep_busy(pool, chance):
    """The work comes in waves."""
    async with contextlib.AsyncExitStack() as stack:
        users = {
            name: await stack.enter_async_context(kuntur.Client(pool.work / f"{name}.json"))
            for name in WORK
        }
        await submit(users["climate"], "batch_name = global-mesh\nrequest_memory = 200G", [1] * 9)
        review = "batch_name = fit-spectra\nperiodic_hold = NumJobStarts > 0"
        await submit(users["materials"], review, [99] * 3)
        for turn in itertools.count():
            wave = 1.9 + 1.3 * math.sin(turn / 4)
            for name, (count, text) in WORK.items():
                if jobs := round(count * wave * chance.uniform(0.5, 1.5)):
                    await submit(users[name], text, [chance.randint(8, 45) for _ in range(jobs)])
                await asyncio.sleep(0.8)


def take_picture(link, file):
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1200, "height": 968}, timezone_id="UTC")
        page.goto(link)
        page.wait_for_selector("text=Job started")
        page.screenshot(path=file)


async def watch(link):
    """The charts are finer while somebody looks."""
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        await session.get(link)
        for _ in range(BUSY_S // 2):
            async with session.get(link.partition("?")[0] + "api/health"):
                await asyncio.sleep(2)


async def show(pool):
    busy = asyncio.create_task(keep_busy(pool, random.Random(8)))
    busy.add_done_callback(lambda _: busy.cancelled() or busy.result())
    await asyncio.sleep(WARM_S)
    pool.spawn("serve", "web", stderr=None)
    ask = partial(eventually, lambda: pool.kuntur("dashboard", check=False).stdout.strip(), 120)
    print(link := await asyncio.to_thread(ask), flush=True)
    await watch(link)
    await asyncio.to_thread(take_picture, link, PICTURE)
    if "--keep" in sys.argv:
        await busy


def main():
    warnings.simplefilter("ignore", kuntur.SubmitWarning)  # One cluster is meant to fit nowhere.
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path(folder).chmod(0o755)
        with contextlib.closing(Pool(Path(folder), CONFIG)) as pool:
            pool.up()
            for name in ("node02", "node03", "gpu01"):
                pool.spawn("serve", "startd", "--name", name, stderr=None)
            for name in WORK:
                pool.kuntur("user", "add", name)
            pool.kuntur("advertise", "-", input=SITE)
            asyncio.run(show(pool))


if __name__ == "__main__":
    main()
