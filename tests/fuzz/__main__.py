"""Fuzzes the readers with atheris, one after another. Exits 1 if any input finds a fault.

.fuzz/TARGET keeps the corpus for the next run, and the last run's findings, each with its
traceback. Once one is mended, move its input to tests/fuzz/cases/TARGET, which the tests replay.
"""

import argparse
import os
import sys
from pathlib import Path

from tests.fuzz.targets import TARGETS
from tests.pool_fixture import ROOT
from tests.tools.environment import install_apart

HOME = ROOT / ".fuzz"
PINS = Path(__file__).with_name("requirements.txt")
LIBRARY = HOME / "library"


def main():
    parser = argparse.ArgumentParser(prog="just fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time for each (60)")
    options = parser.parse_args()
    if unknown := [name for name in options.targets if name not in TARGETS]:
        parser.error(f"there is no target '{unknown[0]}'; choose from {', '.join(TARGETS)}")
    install_apart(PINS, LIBRARY)
    names = options.targets or TARGETS
    engine = [sys.executable, "-m", "tests.fuzz.engine", HOME, str(options.seconds), *names]
    os.execve(sys.executable, engine, {**os.environ, "PYTHONPATH": f"{ROOT}:{LIBRARY}"})


main()
