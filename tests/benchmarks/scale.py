"""Holds 100,000 running jobs on 10,000 simulated machines, with a million more in the queue.

docs/performance.md has the method.
"""

import argparse
import asyncio
import contextlib
import gc
import itertools
import statistics
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import psutil

import kuntur
from tests.benchmarks.checks import require
from tests.benchmarks.fleet import Fleet
from tests.benchmarks.watching import PATIENCE_S, cpu_s
from tests.pool_fixture import Pool
from tests.waiting import eventually

MACHINES, CORES, QUEUED_A_CORE = 10_000, 10, 10
_GROUPS, _CLUSTERS = 10, 110
_WAVE = 50
_CONFIG = f"""\
DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD JOB_ROUTER
SCHEDD_NAME = first
NUM_CPUS = {CORES}
MEMORY = {CORES * 4096}
DISK = 1000000000
"""
_JOBS = """\
executable = /bin/true
arguments = part-$(Process)
should_transfer_files = YES
transfer_executable = false
log = jobs.log
"""


class Scale:
    def __init__(self, pool, machines, *, twice):
        self._pool, self._machines = pool, machines
        self._schedds = ["first", "second"] if twice else ["first"]
        self._numbers = itertools.count()
        self.processes = {
            member.service: psutil.Process(member.process.pid)
            for member in pool.directory.roster().living()
        }
        for service in ("collector", "negotiator", "schedd") if twice else ():
            process = pool.spawn("serve", service, "--name", "second", stderr=subprocess.DEVNULL)
            self.processes[f"second {service}"] = psutil.Process(process.pid)
        eventually(lambda: len(pool.json("status", "--services")) == len(self.processes) - 1)
        self.processes["the machines"] = psutil.Process()

    async def run(self, hold_s):
        """Returns each process's CPU seconds to fill, its share of a core after, and its memory."""
        async with contextlib.AsyncExitStack() as stack:
            self._clients = [
                await stack.enter_async_context(
                    kuntur.Client(self._pool.directory.path, schedd=name, patience_s=PATIENCE_S)
                )
                for name in self._schedds
            ]
            self._fleet = fleet = Fleet(self._pool.directory)
            await fleet.connect()
            stack.push_async_callback(fleet.close)
            group = await stack.enter_async_context(asyncio.TaskGroup())
            stack.callback(group.create_task(fleet.keep_ticking()).cancel)
            with self._timed("submitted"):
                await self._submit()
            with self._timed("filled the machines") as filling:
                await self._fill()
            await asyncio.sleep(hold_s / 4)
            with self._timed("held") as holding:
                await self._hold(hold_s)
            await self._check()
            return {
                name: (filling[name], holding[name] / holding["wall"], process.memory_info().rss)
                for name, process in self.processes.items()
            }

    @contextlib.contextmanager
    def _timed(self, what):
        def clocks():
            used = {name: cpu_s([process]) for name, process in self.processes.items()}
            return used | {"wall": time.monotonic()}

        before, spent = clocks(), {}
        yield spent
        spent |= {name: value - before[name] for name, value in clocks().items()}
        print(f"{what} in {spent['wall']:.0f} s", flush=True)

    async def _submit(self):
        count = self._machines * CORES * (1 + QUEUED_A_CORE) // _CLUSTERS
        for number in range(_CLUSTERS):
            own = f"accounting_group = g{number % _GROUPS}\nrequest_memory = {512 + 8 * number}\n"
            client = self._clients[number // _GROUPS % len(self._clients)]
            await client.submit(text=f"{_JOBS}{own}queue {count}\n")

    async def _fill(self):
        """In waves, since one process answers for all the machines."""
        fleet = self._fleet
        while len(fleet) < self._machines:
            await fleet.grow(min(_WAVE, self._machines - len(fleet)))
            await self._until_running(len(fleet) * CORES * 0.998 - _WAVE * CORES / 2)
        await self._until_running(self._machines * CORES * 0.998)

    async def _until_running(self, count):
        async with asyncio.timeout(PATIENCE_S):
            while self._fleet.running < count:  # noqa: ASYNC110
                await asyncio.sleep(0.01)

    async def _hold(self, hold_s):
        """Each second, someone asks for some slots, and submits a job unlike any other."""
        fleet, waits = self._fleet, {"query": [], "submit": []}
        until, finished, least = time.monotonic() + hold_s, fleet.finished, fleet.running
        while (began := time.monotonic()) < until:
            number = next(self._numbers)
            client = self._clients[number % len(self._clients)]
            wanted = f"Rack == {number % min(200, self._machines)} && PartitionableSlot"
            ads = await client.ads("Machine", constraint=wanted, attributes=["Name"])
            require(len(ads) >= self._machines // 200 and ads, f"the collector lacks {wanted}")
            waits["query"].append((asked := time.monotonic()) - began)
            await client.submit(text=f"{_JOBS}requirements = TARGET.Rack != {number}\nqueue\n")
            waits["submit"].append(time.monotonic() - asked)
            least = min(least, fleet.running)
            await asyncio.sleep(began + 1 - time.monotonic())
        print(f"at least {least:,} ran, and {fleet.finished - finished:,} finished")
        require(least >= 0.99 * self._machines * CORES, f"the machines ran only {least} jobs")
        for what, each in waits.items():
            print(f"a {what}: {statistics.median(each):.3f} s, and at most {max(each):.2f} s")

    async def _check(self):
        fleet, cores = self._fleet, self._machines * CORES
        summaries = [await client.summary() for client in self._clients]
        queued = [queued for summary in summaries for queued in summary.owners.values()]
        running, idle = sum(q.running for q in queued), sum(q.idle for q in queued)
        print(f"the schedds have {running:,} running and {idle:,} idle jobs")
        require(not fleet.halts, f"{len(fleet.halts)} jobs were stopped: {fleet.halts[:3]}")
        require(0.99 * cores <= running <= cores, f"the schedds count {running} running jobs")
        require(idle >= 0.9 * QUEUED_A_CORE * cores, f"only {idle} jobs are idle")


def run(folder, machines, hold_s, *, twice=False):
    pool = Pool(folder, _CONFIG)
    with contextlib.closing(pool), contextlib.chdir(pool.work):
        scale = Scale(pool.up(), machines, twice=twice)
        with warnings.catch_warnings(action="ignore"):  # that no machine is there yet
            return asyncio.run(scale.run(hold_s))


def main():
    parser = argparse.ArgumentParser(prog="just scale", description=__doc__)
    add = parser.add_argument
    add("--machines", type=int, default=MACHINES, metavar="N", help="of ten cores (%(default)s)")
    add("--hold", type=float, default=60, metavar="S", help="seconds to measure (%(default)s)")
    add("--twice", action="store_true", help="add a second collector, negotiator and schedd")
    options = parser.parse_args()
    gc.disable()  # A collection would silence every machine for seconds.
    with tempfile.TemporaryDirectory() as folder:
        figures = run(Path(folder), options.machines, options.hold, twice=options.twice)
    print(f"{'':20}{'CPU s to fill':>15}{'then % of a core':>18}{'MB':>8}")
    for name, (filling_s, share, size) in sorted(figures.items()):
        print(f"{name:20}{filling_s:15.1f}{100 * share:18.1f}{size / 1e6:8.0f}")


if __name__ == "__main__":
    main()
