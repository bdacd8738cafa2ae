"""Plays many seeds and counts the faults that they injected, or tells the story of one."""

import argparse
import gc
import multiprocessing
import os
import signal
import sys
import time
from collections import Counter

from tests.simulation.scenario import play

_PROGRESS_S = 10


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=_count, default=100, help="how many (%(default)s)")
    parser.add_argument("--first", type=int, default=0, help="where to begin (%(default)s)")
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    parser.add_argument("--workers", type=_count, default=cores, help="processes (one a core)")
    parser.add_argument("--seed", type=int, help="print the story of this one")
    options = parser.parse_args()
    if options.seed is None:
        return play_many(range(options.first, options.first + options.seeds), options.workers)
    outcome = play(options.seed)
    print("\n".join(outcome.story))
    return 1 if outcome.complaint else 0


def play_many(seeds, workers):
    """Outcomes are counted in order, so an interrupted run can go on where it stopped."""
    played, cpu_s, failed, tally = 0, 0.0, [], Counter()
    began = tell_at = time.monotonic()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with multiprocessing.Pool(workers, _prepare_worker) as pool:
            for outcome, spent_s in pool.imap(_play_briefly, seeds):
                if outcome.complaint:
                    failed.append(outcome.seed)
                    print(f"seed {outcome.seed}:", *outcome.story, sep="\n", flush=True)
                played, cpu_s, tally = played + 1, cpu_s + spent_s, tally + outcome.tally
                if (now := time.monotonic()) >= tell_at:
                    tell_at = now + _PROGRESS_S
                    left_s = (now - began) / played * (len(seeds) - played)
                    progress = f"{played:,} of {len(seeds):,} played, {len(failed)} failed"
                    print(f"{progress}, {left_s / 60:.0f} min to go", file=sys.stderr)
    except KeyboardInterrupt:
        rest = seeds[played:]
        print(f"interrupted; go on with --first {rest.start} --seeds {len(rest)}")
    for what, count in sorted(tally.items()):
        print(f"{count:>12,}  {what}")
    print(f"{played - len(failed):,} passed, {len(failed):,} failed, in {cpu_s:,.0f} CPU-seconds")
    for seed in failed:
        print(f"for the whole story: python -m tests.simulation --seed {seed}")
    return 1 if failed or played < len(seeds) else 0


def _prepare_worker():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()
    gc.set_threshold(50_000)


def _play_briefly(seed):
    began = time.process_time()
    outcome = play(seed)
    ending = outcome.story[-10:] if outcome.complaint else []
    return outcome._replace(story=ending), time.process_time() - began


def _count(text):
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
