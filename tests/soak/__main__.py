"""Runs many jobs through a pool, and checks that nothing in it grows."""

import argparse
import csv
import math
import sys
import tempfile
from pathlib import Path

from tests.soak.flatness import IN_BYTES, MIB
from tests.soak.run import soak

_FAULTS_SHOWN = 20


def show(report):
    print(f"{'(sizes in MiB)':42} middle peak  last median   peak  limit")
    for gauge, *values, passes in report.judgements:
        scale = MIB if gauge.kind in IN_BYTES else 1
        shown = ("" if v in (None, math.inf) else f"{v / scale:.1f}" for v in values)
        row = "{:42} {:>11} {:>12} {:>6} {:>6}".format(str(gauge), *shown)
        print(row.rstrip() if passes else f"{row}  GROWS")
    jobs = report.ended
    costs = (f"{name} {1000 * spent_s / jobs:.2f}" for name, spent_s in report.cpu_s.most_common())
    print(f"\n{jobs} jobs in {report.clusters} clusters took {report.wall_s:.0f} s,", end=" ")
    print(f"with {report.questions} queries meanwhile.")
    print(f"CPU ms a job: {1000 * report.cpu_s.total() / jobs:.1f} ({', '.join(costs)}).")
    print(f"History has the last {report.in_history} jobs.")
    print(f"The idle pool had no events left after {report.events_gone_s:.0f} s.")
    for fault in report.faults[:_FAULTS_SHOWN]:
        print(f"FAILED: {fault}")
    print(f"{len(report.faults)} faults." if report.faults else "Every check has passed.")


def write_samples(path, samples):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, sorted({gauge for sample in samples for gauge in sample}))
        writer.writeheader()
        writer.writerows(samples)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.soak", description=__doc__)
    parser.add_argument("--jobs", type=int, default=200_000)
    parser.add_argument("--minutes", type=float, default=math.inf, help="stop short after these")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--retention", type=int, default=60, help="EVENT_RETENTION, in seconds")
    parser.add_argument("--samples", type=Path, help="a CSV file to keep the samples in")
    options = parser.parse_args()
    if options.jobs < 1000:
        parser.error("--jobs must be at least 1000")

    def on_sample(report):
        if options.samples:
            write_samples(options.samples, report.samples)
        if len(report.samples) % 8 == 0:
            print(f"{report.ended} jobs have ended", file=sys.stderr)

    with tempfile.TemporaryDirectory(prefix="kuntur-soak-") as folder:
        jobs, within_s = options.jobs, 60 * options.minutes
        report = soak(Path(folder), jobs, options.retention, options.seed, on_sample, within_s)
    show(report)
    return 1 if report.faults else 0


if __name__ == "__main__":
    sys.exit(main())
