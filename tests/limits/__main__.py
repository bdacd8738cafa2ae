"""Checks that cost grows linearly: `python -m tests.limits [WORD ...]`, for cases with one of them.

Each case runs at its usual size and at ten times that, in a fresh fork. By CPU time, a linear one
has a ratio near 10, and a quadratic one near 100.
"""

import gc
import math
import sys
import tempfile
import time
from contextlib import chdir

from tests.limits.capped import capped
from tests.limits.growth import CASES

MOST_RATIO = 25
TRIES = 3


def cpu_s(prepare, size):
    def once():
        prepare(3)()  # Imports are no part of it.
        work = prepare(size)
        gc.disable()
        began = time.thread_time()  # Under RLIMIT_CPU, the process's clock goes in ticks.
        work()
        return time.thread_time() - began

    return capped(once)


def measure(prepare, size):
    """Noise only adds time, so a ratio that looks too high gets further tries."""
    usual = tenfold = math.inf
    for _ in range(TRIES):
        usual = min(usual, cpu_s(prepare, size))
        tenfold = min(tenfold, cpu_s(prepare, 10 * size))
        if not MOST_RATIO < tenfold / usual < 2 * MOST_RATIO:
            break
    return usual, tenfold


def main():
    failed = 0
    print(f"{'':34}{'size':>9}{'ms':>8}{'tenfold':>9}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for name, (size, prepare) in CASES.items():
            if not any(word in name for word in sys.argv[1:] or [name]):
                continue
            try:
                usual, tenfold = measure(prepare, size)
            except AssertionError as error:
                failed += 1
                print(f"{name:34} FAILED: {error}", flush=True)
                continue
            ratio = tenfold / usual
            failed += ratio > MOST_RATIO
            figures = f"{size:9,}{usual * 1000:8.1f}{tenfold * 1000:9.1f}{ratio:7.1f}"
            print(f"{name:34}{figures}{'  FAILED' * (ratio > MOST_RATIO)}", flush=True)
    print(f"{failed} grew more than {MOST_RATIO}-fold.")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
