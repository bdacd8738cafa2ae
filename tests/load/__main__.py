"""A very large queue, and floods from one user, on a real pool: python -m tests.load"""

import argparse
import asyncio
import contextlib
import sys
import tempfile
import warnings
from pathlib import Path

from kuntur import Client
from tests.load import floods, large_queue
from tests.load.trial import CONFIG, Trial
from tests.pool_fixture import Pool


async def run(trial, jobs, flood_s):
    async with Client(trial.pool.directory.path, patience_s=120) as client:
        cluster = await large_queue.fill(trial, client, jobs)
        if flood_s:
            await floods.flood(trial, client, cluster, flood_s)
        await large_queue.empty(trial, client, cluster, jobs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000, help="at least 10,000")
    parser.add_argument("--flood-seconds", type=float, default=25, help="of each; 0 for none")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # That no machine matches the jobs is intended.
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(Pool(Path(folder), CONFIG)) as pool,
        contextlib.chdir(pool.work),
        contextlib.closing(Trial(pool.up())) as trial,
    ):
        asyncio.run(run(trial, options.jobs, options.flood_seconds))
    print(
        f"The longest stall, but for the restart, was {trial.stall_s:.2f} s. "
        f"The schedd used at most {trial.stall_cpu_s:.2f} s of CPU during one."
    )
    print("\n".join(trial.failures) or "No lease was lost, and every count is right.")
    return 1 if trial.failures else 0


if __name__ == "__main__":
    sys.exit(main())
