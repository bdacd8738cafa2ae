"""Parsl's CondorProvider."""

import json

from tests.tools.conftest import PROGRAMS
from tests.waiting import eventually


def test_apps_run_in_a_block_that_ends_with_the_workflow(tool, pool, tmp_path):
    seen = json.loads(tool("python", PROGRAMS / "with_parsl.py").stdout)

    assert seen["squares"] == [0, 1, 4, 9, 16]
    assert (tmp_path / "shouted.txt").read_text() == "CARRIED ALONG\n"
    (job,) = eventually(lambda: pool.json("history", *seen["jobs"]))
    assert seen["surroundings"] == ["hello there", "1", job["LastRemoteHost"].partition("@")[0]]
    assert (job["RequestMemory"], job["projectname"]) == (512, "physics")


def test_the_provider_sees_each_state_and_cancels_from_it(tool, pool):
    seen = json.loads(tool("python", PROGRAMS / "with_parsl_provider.py").stdout)

    assert seen["states"] == ["PENDING", "RUNNING", "COMPLETED", "FAILED", "CANCELLED"]
    assert seen["cancelled"] == [True] * 5
    eventually(lambda: pool.json("q") == [])
