"""The memory controller, which few machines that run tests delegate."""

import os
import sys

import pytest

from kuntur_proto.jobs import Exited, HoldCode
from kuntur_startd.cgroups import Cgroup, gain_controllers
from tests.execution.rig import write


def test_kernel_kills_a_job_at_its_limit_and_it_is_held(cgroup_rig):
    rig = cgroup_rig
    if "memory" not in rig.runner.facilities.attributes["CgroupControllers"]:
        pytest.skip("the memory controller of cgroup v2 is not delegated to this process")
    hog = f"{sys.executable} -c 'bytes(range(256)) * (2 << 20)'; sleep 600"
    failed = rig.run(rig.script(hog, "request_memory = 200")).outcome
    assert (failed.code, failed.subcode) == (HoldCode.OUT_OF_RESOURCES, 102)
    assert "used 256 MiB of memory and wanted more" in failed.reason
    assert "asked for 200 MiB" in failed.reason

    cached = "head -c 300000000 /dev/zero > $TMPDIR/big; sleep 2.5"
    ended = rig.run(rig.script(cached))
    assert ended.outcome == Exited(0)
    assert ended.usage.memory_kib < 64 * 1024


@pytest.mark.parametrize(("others", "asked"), [("", "+cpu +memory"), ("1\n", "")])
def test_controllers_are_asked_for_only_in_a_group_of_the_startds_own(tmp_path, others, asked):
    files = {
        "cgroup.controllers": "cpu io memory",
        "cgroup.procs": f"{others}{os.getpid()}\n",
        "cgroup.subtree_control": "",
        "kuntur-startd/cgroup.procs": "",
    }
    write(tmp_path, files)
    gain_controllers(Cgroup(str(tmp_path)))
    assert (tmp_path / "cgroup.subtree_control").read_text() == asked
    assert bool((tmp_path / "kuntur-startd/cgroup.procs").read_text()) == bool(asked)
