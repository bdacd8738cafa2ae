"""How long work stops when one process is lost, with three servers and two of each service.

python -m tests.benchmarks.failover
"""

import asyncio
import contextlib
import os
import signal
import tempfile
import time
from pathlib import Path

from kuntur.tools import ToolClient
from kuntur_config import load_config
from kuntur_pool.nats_program import find_nats_server
from tests.access.conftest import Deployment
from tests.job_router.rig import route

REPLICATED = ("schedd", "job-router", "negotiator", "collector")
WATCH_S = 3
"""After a fault, jobs are run one after another for this long at least."""


async def run_job(client):
    """It is routed and matched, so it needs every service."""
    began = time.monotonic()
    submitted = await client.enqueue(client.command_job(["/bin/true"]))
    async for _ in client.progress([submitted.cluster]):
        pass
    await client.ads(limit=1)
    return submitted.cluster, time.monotonic() - began


async def all_at_work(client):
    while True:
        found = await client.instances()
        if len(found) == 2 * len(REPLICATED) + 1 and all(
            one.state not in ("starting", "silent") for one in found
        ):
            return found
        await asyncio.sleep(0.5)


async def measure(pool, servers):
    clusters = []

    async def lose(what, pid, how):
        os.kill(pid, how)
        until, longest_s = time.monotonic() + WATCH_S, 0.0
        while time.monotonic() < until:
            cluster, took_s = await run_job(client)
            clusters.append(cluster)
            longest_s = max(longest_s, took_s)
        print(f"{what:<12} {how.name}  {longest_s:5.1f} s", flush=True)

    async with ToolClient(pool.home, patience_s=120) as client:
        await all_at_work(client)
        clusters.append((await run_job(client))[0])
        files = sorted(pool.directory.nats_folder.glob("server*.conf"))
        for number, how in enumerate([signal.SIGKILL, signal.SIGSTOP, signal.SIGKILL]):
            await lose(f"server {number + 1}", servers[number].pid, how)
            servers[number].kill()
            servers[number].wait()
            pool.start_server(files[number], pool.ports[number])
            await asyncio.sleep(5)
        for service in REPLICATED:
            found = [one for one in await all_at_work(client) if one.service == service]
            busiest = max(found, key=lambda one: (one.state == "leading", one.state == "active"))
            await lose(service, busiest.pid, signal.SIGKILL)
            pool.serve(service, pool="home")
        ended = [ad.integer("ClusterId") for ad in await client.history()]
        assert all(ended.count(cluster) == 1 for cluster in clusters)
        print(f"{len(clusters)} jobs, each recorded once")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        program = find_nats_server(load_config(None))
        with contextlib.closing(Deployment(Path(folder), program)) as pool:
            pool.init(servers=3)
            (pool.directory.config_folder / "routes.conf").write_text(route("Only"))
            servers = pool.start_servers()
            for service in (*REPLICATED, *REPLICATED, "startd"):
                pool.serve(service, pool="home")
            asyncio.run(measure(pool, servers))


if __name__ == "__main__":
    main()
