"""The benchmarks drive real HTCondor and HyperQueue, at a tiny size. No speed is asserted."""

import json
import subprocess
import sys

import pytest

from tests.benchmarks.rows import ROWS
from tests.images import has_engine
from tests.pool_fixture import ROOT


@pytest.mark.timeout(900)  # It may have to build the image.
def test_the_rivals_do_the_work_of_every_row():
    if not has_engine():
        pytest.skip("HTCondor runs in a container, and no Docker engine answers here")
    options = ["--systems=htcondor,hyperqueue", "--runs=1", "--fraction=0.001", "--json"]
    command = [sys.executable, "-m", "tests.benchmarks", *options]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    measured = {row["name"]: set(row["figures"]) for row in json.loads(done.stdout)}
    assert measured.pop("throughput") == measured.pop("latency") == {"htcondor", "hyperqueue"}
    assert list(measured.values()) == [{"htcondor"}] * (len(ROWS) - 2)
