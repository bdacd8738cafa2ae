"""Times one pass of the negotiator: `python -m tests.benchmarks.matching [SLOTS ...]`.

The slots are varied copies of a real one's ad. Each of 1,000 jobs has a memory request,
requirements and a rank of its own. The time runs from the demand's arrival to the last offer,
with the ads loaded, and includes parsing the jobs' expressions and building the columns.

A second negotiator runs in a process of its own, and the two take turns. Its messages are
encoded, and pass through a pipe.
"""

import contextlib
import gc
import multiprocessing
import os
import random
import statistics
import sys
import time
from pathlib import Path

from kuntur_bus.service import collect_garbage_rarely
from kuntur_classad import Expr, matches, parse_ads
from tests.negotiator.rig import NOW, Rig, job

SHAPES = 1000
RUNS = 3
SITES = ["north", "south", "east", "west", "harbour"]


def slots(count, chance):
    (sample,) = parse_ads(Path(__file__).with_name("slot-partitionable.ad").read_text())
    for _ in range(count):
        ad, cpus = sample.copy(), chance.choice([4, 8, 16, 32, 64, 128])
        amounts = {
            "Cpus": cpus,
            "Memory": cpus * chance.randrange(1024, 8192),
            "Disk": chance.randrange(10**7, 10**9),
        }
        ad.update(amounts | {f"TotalSlot{name}": amount for name, amount in amounts.items()})
        ad.update(Mips=chance.randrange(10_000, 40_000), Site=chance.choice(SITES))
        ad.update(Rack=chance.randrange(200))
        yield ad


def jobs(chance):
    for number in range(SHAPES):
        requirements = (
            f'(TARGET.Site != "{chance.choice(SITES)}" && TARGET.Mips > {10_000 + 20 * number})'
            ' && (TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX")'
            " && (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory)"
            " && (TARGET.HasFileTransfer)"
        )
        rank = f"TARGET.Mips + {number + 1} * TARGET.Rack"
        yield job(RequestMemory=512 + 8 * number, Requirements=Expr(requirements), Rank=Expr(rank))


class Apart(Rig):
    """Processes share no parsed expression."""

    def fork(self, name):
        self._name, (self._pipe, theirs) = name, multiprocessing.Pipe()
        if os.fork():
            return
        self._pipe.close()
        with contextlib.suppress(EOFError):
            while True:
                theirs.send((super().turn(name, theirs.recv()), self.cpu_s[name]))
        os._exit(0)

    def turn(self, name, letters):
        if name != getattr(self, "_name", None):
            return super().turn(name, letters)
        self._pipe.send(letters)
        step, self.cpu_s[name] = self._pipe.recv()
        return step


def one_pass(count, scouts):
    collect_garbage_rarely()
    chance = random.Random(count)
    ads, wanted = list(slots(count, chance)), [(ad, 1) for ad in jobs(chance)]
    rig = Apart(ads, scouts=scouts)
    rig.cpu_s.clear()
    gc.collect()
    for name in rig.scouts:
        rig.fork(name)
    began = time.perf_counter()
    offers = rig.offers(wanted)
    wall_s = time.perf_counter() - began
    assert sorted(offer.shape for offer in offers) == list(range(SHAPES))
    for offer in offers:
        slot = ads[int(offer.startd.removeprefix("node"))]
        assert matches(wanted[offer.shape][0], slot, now=NOW.wall)
    return wall_s, *rig.cpu_s.values()


def passes(count, scouts):
    """A new process for each run, so that no expression has been parsed before."""
    with multiprocessing.Pool(1, maxtasksperchild=1) as worker:
        return zip(*worker.starmap(one_pass, [(count, scouts)] * RUNS, chunksize=1), strict=True)


def main():
    for count in map(int, sys.argv[1:] or ["10000", "100000"]):
        walls, cpus = passes(count, scouts=0)
        print(
            f"{SHAPES} shapes on {count} slots: {statistics.median(walls):.2f} s "
            f"({min(walls):.2f} to {max(walls):.2f}), {statistics.median(cpus):.2f} s of CPU"
        )
        _, leader, scout = map(statistics.median, passes(count, scouts=1))
        print(
            f"  with two negotiators: {leader:.2f} s of CPU in the leader, {scout:.2f} s beside it"
        )


if __name__ == "__main__":
    main()
