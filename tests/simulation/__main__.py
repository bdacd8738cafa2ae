"""`python -m tests.simulation --seeds 10000` tries many seeds; `--seed N` tells one's story."""

import argparse
import multiprocessing
import sys
import traceback

from tests.simulation.scenario import Scenario


def play(seed, only=None):
    """The seed's story, and whether it ended well."""
    scenario = Scenario(seed)
    try:
        scenario.play(only)
    except Exception:
        return [*scenario.world.story, traceback.format_exc()], False
    return scenario.world.story, True


def ending(seed):
    story, passed = play(seed)
    return None if passed else f"seed {seed}: {story[-1].strip().splitlines()[-1]}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int)
    options = parser.parse_args()
    if options.seed is not None:
        story, passed = play(options.seed)
        print("\n".join(story))
        return 0 if passed else 1
    failed = 0
    with multiprocessing.Pool() as workers:
        seeds = range(options.first, options.first + options.seeds)
        for complaint in filter(None, workers.imap(ending, seeds, chunksize=10)):
            print(complaint, flush=True)
            failed += 1
    print(f"{options.seeds - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
