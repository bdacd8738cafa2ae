"""Runs jobs in a throwaway pool whose processes are killed and frozen, and checks the result."""

import argparse
import pickle
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.chaos.checks import Audit
from tests.chaos.faults import BEYOND, DECK, SERVICES
from tests.chaos.storm import Plan, weather

_SHOWN = 5


def report(evidence, audit):
    def jobs(wanted):
        return sum(len(one.seconds) for one in evidence.submissions if one.cluster and wanted(one))

    def listed(counts):
        return "; ".join(f"{what}: {count}" for what, count in sorted(counts.items())) or "none"

    yield (
        f"{jobs(bool)} jobs in {len(evidence.submissions)} clusters, "
        f"{jobs(lambda one: one.routed)} routed, {jobs(lambda one: one.transfer)} with transfer"
    )
    yield f"{len(evidence.faults)} faults: {listed(Counter(f.kind for f in evidence.faults))}"
    yield f"  {sum(f.victim in SERVICES for f in evidence.faults)} of them to services and nats"
    yield f"  {listed(Counter(fault.victim for fault in evidence.faults))}"
    yield f"{audit.reruns.total()} reruns with an allowed cause: {listed(audit.reruns)}"
    yield f"{len(evidence.logged)} events in user logs"
    yield f"{len(evidence.events)} in the stream, {audit.repeated_events} of them repeats of an id"
    shown = Counter()
    for check, text in audit.complaints:
        shown[check] += 1
        if shown[check] <= _SHOWN:
            yield f"FAILED {check}: {text}"
    yield f"failed checks: {listed(shown)}"


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=20_000)
    parser.add_argument("--faults", type=int, default=300, help="at least so many")
    parser.add_argument("--lease", type=int, default=10, metavar="SECONDS")
    parser.add_argument(
        "--beyond",
        action="store_true",
        help="freeze a startd together with its watchdog, which must fail with an overlap",
    )
    options = parser.parse_args()
    deck = (BEYOND,) if options.beyond else DECK
    plan = Plan(options.seed, options.jobs, options.faults, options.lease, deck)
    folder, began = Path(tempfile.mkdtemp(prefix="kuntur-chaos-")), time.monotonic()
    evidence = weather(plan, folder)
    audit = Audit(evidence)
    print(f"seed {plan.seed}, lease {plan.lease_s} s, {time.monotonic() - began:.0f} s")
    print("\n".join(report(evidence, audit)))
    if audit.complaints:
        (folder / "evidence.pickle").write_bytes(pickle.dumps(evidence))
        print(f"the stopped pool, its logs and the evidence are kept in {folder}")
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
