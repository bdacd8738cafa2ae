"""Times one pass of the negotiator: `python -m tests.benchmarks.matching [SLOTS ...]`.

The slots are varied copies of a real one's ad. Each of 1,000 jobs has a memory request,
requirements and a rank of its own. The time runs from the demand's arrival to the last offer,
with the ads loaded, and includes parsing the jobs' expressions and building the columns.
"""

import gc
import multiprocessing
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


def one_pass(count, scouts):
    collect_garbage_rarely()
    chance = random.Random(count)
    ads, wanted = list(slots(count, chance)), [(ad, 1) for ad in jobs(chance)]
    rig = Rig(ads, scouts=scouts)
    rig.cpu_s.clear()
    gc.collect()
    began = time.perf_counter()
    offers = rig.offers(wanted)
    wall_s = time.perf_counter() - began
    assert sorted(offer.shape for offer in offers) == list(range(SHAPES))
    for offer in offers:
        slot = ads[int(offer.startd.removeprefix("node"))]
        assert matches(wanted[offer.shape][0], slot, now=NOW.wall)
    return wall_s, *rig.cpu_s.values()


def main():
    for count in map(int, sys.argv[1:] or ["10000", "100000"]):
        # A new process for each run, so that no expression has been parsed before.
        with multiprocessing.Pool(1, maxtasksperchild=1) as worker:
            walls, cpus = zip(*worker.map(one_pass, [count] * RUNS, chunksize=1), strict=True)
        print(
            f"{SHAPES} shapes on {count} slots: {statistics.median(walls):.2f} s "
            f"({min(walls):.2f} to {max(walls):.2f}), {statistics.median(cpus):.2f} s of CPU"
        )


if __name__ == "__main__":
    main()
