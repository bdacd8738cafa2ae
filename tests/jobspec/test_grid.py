"""The grid universe in submit files. The attributes are those of `condor_submit -dry-run`."""

import pytest

from kuntur_classad import ClassAd, unparse
from kuntur_jobspec.grid import remote_attributes, resource_fault

GRID = "universe = grid\ngrid_resource = "


def test_slurm_job_gets_no_default_requests_or_requirements(desk):
    job = desk.job(f"{GRID}batch slurm\nbatch_queue = short\nbatch_runtime = 60 * 60")
    assert (job["JobUniverse"], job["GridResource"]) == (9, "batch slurm")
    assert (job["BatchQueue"], job.evaluate("BatchRuntime")) == ("short", 3600)
    assert job["Requirements"] is True
    assert not [name for name in job if name.startswith("Request")]


def test_htcondor_job_asks_for_a_platform_and_room(desk):
    assert unparse(desk.job(f"{GRID}condor $$(Name) $$(Pool)")["Requirements"]) == (
        '(TARGET.Arch == "X86_64") && (TARGET.OpSys == "LINUX") '
        "&& (TARGET.Disk >= RequestDisk) && (TARGET.Memory >= RequestMemory)"
    )


def test_remote_attributes_lose_one_prefix(desk):
    lines = "remote_universe = grid\nremote_grid_resource = batch pbs\n+remote_Remote_Size = 3"
    assert dict(remote_attributes(desk.job(f"{GRID}condor a b\n{lines}"))) == {
        "JobUniverse": 9,
        "GridResource": "batch pbs",
        "Remote_Size": 3,
    }


def test_grid_job_is_not_measured_against_this_pools_machines(desk):
    small = [ClassAd({"Cpus": 1, "Memory": 10, "Disk": 10})]
    assert desk.told(f"{GRID}batch slurm\nrequest_cpus = 64\nqueue", small) == []


@pytest.mark.parametrize(
    "resource",
    ["kuntur", "kuntur a b", "Batch Slurm", "$$(Site)", "batch $$(Kind)", "condor $$(Both)"],
)
def test_what_a_back_end_may_serve_passes(resource):
    assert resource_fault(resource) is None


@pytest.mark.parametrize(
    ("resource", "message", "hint"),
    [
        ("arc ce.example.org", "the grid type 'arc'", "'batch slurm', 'condor SCHEDD POOL'"),
        ("arc $$(Name)", "the grid type 'arc'", "it supports"),
        ("condr a b", "the grid type 'condr'", "did you mean 'condor'"),
        ("batch pbs", "the batch system 'pbs'", "'batch slurm'"),
        ("batch slurm ann@login", "another host", "'batch slurm'"),
        ("batch", "no batch system", "'batch slurm'"),
        ("condor ce.example.org", "both a schedd and", "'condor SCHEDD POOL'"),
        ("condor -all b", "starts with '-'", "'condor SCHEDD POOL'"),
    ],
)
def test_other_resources_are_refused_by_name(desk, resource, message, hint):
    refusal = desk.refusal(f"{GRID}{resource}\nqueue")
    assert (message in refusal.message, hint in refusal.hint, refusal.place.line) == (True, True, 3)
