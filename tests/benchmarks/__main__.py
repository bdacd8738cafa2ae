"""Gives the same work to Kuntur, HTCondor and HyperQueue. docs/performance.md has the method."""

import argparse
import json
import os
import sys

from tests.benchmarks import rows
from tests.benchmarks.container import run_inside
from tests.benchmarks.runs import measure
from tests.benchmarks.systems import hyperqueue
from tests.benchmarks.systems.htcondor import HTCondor
from tests.benchmarks.systems.kuntur import Kuntur
from tests.images import has_engine
from tests.tools.environment import install_apart

SYSTEMS = {system.NAME: system for system in (Kuntur, HTCondor, hyperqueue.HyperQueue)}


def read_options():
    parser = argparse.ArgumentParser(prog="just bench", description=__doc__)
    add = parser.add_argument
    add("rows", nargs="*", metavar="ROW", help=f"without any, all: {', '.join(rows.ROWS)}")
    add(
        "--systems",
        type=lambda text: text.split(","),
        default=list(SYSTEMS),
        metavar="A,B",
        help=f"some of {','.join(SYSTEMS)}; only htcondor needs Docker",
    )
    add("--runs", type=int, default=3, metavar="N", help="of each row, for its median (3)")
    add("--fraction", type=float, default=1, metavar="F", help="of the jobs and ads (1)")
    add("--json", action="store_true", help="print the rows as an array, and the text to stderr")
    add("--here", action="store_true", help=argparse.SUPPRESS)  # in the container
    options = parser.parse_args()
    for kind, names, known in (
        ("row", options.rows, rows.ROWS),
        ("system", options.systems, SYSTEMS),
    ):
        if unknown := [name for name in names if name not in known]:
            parser.error(f"there is no {kind} '{unknown[0]}'; choose from {', '.join(known)}")
    if options.runs < 1 or not 0 < options.fraction <= 1:
        parser.error("--runs must be at least 1, and --fraction above 0 and at most 1")
    options.rows = options.rows or list(rows.ROWS)
    return options


def main():
    options = read_options()
    systems = [
        system
        for name, system in SYSTEMS.items()
        if name in options.systems and not set(system.ROWS).isdisjoint(options.rows)
    ]
    if hyperqueue.HyperQueue in systems and not options.here:
        install_apart(hyperqueue.PINS, hyperqueue.LIBRARY)
    if HTCondor in systems and not options.here:
        if not has_engine():
            return (
                "HTCondor runs in a container, and no Docker engine answers; try --systems kuntur"
            )
        return run_inside(sys.argv[1:])
    for name in list(os.environ):
        if name.upper().startswith("_CONDOR_") and name != "_CONDOR_NATS_SERVER":
            del os.environ[name]
    finished = []
    for row in measure(options.rows, systems, options.runs, options.fraction):
        print(rows.as_text(row), file=sys.stderr if options.json else sys.stdout, flush=True)
        finished.append(row)
    if options.json:
        print(json.dumps(finished, indent=2))
    return any(row["failures"] for row in finished)


sys.exit(main())
