"""Times a match beside costly jobs: `python -m tests.limits.neighbours [KIND ...]`.

The negotiator's core runs with 200 costly shapes of one kind, or without. An ordinary job arrives
before each of 30 steps. It may just have missed the last step, so its wait is the CPU time of two.
"""

import itertools
import statistics
import sys
import time

from kuntur_bus.service import collect_garbage_rarely
from kuntur_classad import Expr
from tests.limits.costly import PacedRig, costly_jobs, distinct_slots, kinds
from tests.negotiator.rig import job

ARRIVALS = 30
SLOTS = 2000


def waits(jobs):
    rig = PacedRig(distinct_slots(SLOTS))
    rig.want("costly", jobs)
    times = []
    for number in range(ARRIVALS + 1):
        rig.want(f"other{number}", [(job("other"), 1)])
        began = time.process_time()
        rig.until_offered(f"other{number}", most_steps=1)
        times.append(time.process_time() - began)
    return [a + b for a, b in itertools.pairwise(times)]


def main():
    collect_garbage_rarely()
    cases = {name: costly_jobs(make, 200) for name, make in kinds(rungs=15).items()}
    many = costly_jobs(lambda n: {"Requirements": Expr(f"TARGET.Mips < -{n}")}, 20_000)
    for name, jobs in ({"none": []} | cases | {"20,000 shapes": many}).items():
        if name not in (sys.argv[1:] or [name]):
            continue
        found = waits(jobs)
        median, worst = statistics.median(found) * 1000, max(found) * 1000
        print(f"{name:14} median {median:5.0f} ms, worst {worst:5.0f} ms", flush=True)


if __name__ == "__main__":
    main()
