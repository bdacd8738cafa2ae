"""What the back ends write for a site, and what they make of ends that are slow to bring about."""

import asyncio
import re
from pathlib import Path

import pytest

from kuntur.plugins import Errand, Sighting, State
from kuntur_classad import ClassAd
from kuntur_config import load_config
from kuntur_job_router.backends.batch_system import Copy, Owner
from kuntur_job_router.backends.htcondor_submit import submit_file
from kuntur_job_router.backends.slurm import Slurm
from kuntur_job_router.deputy.workdirs import Submission, Traces
from kuntur_jobspec import check_submission, read_submit
from kuntur_jobspec.routes import read_routes
from tests.jobspec.conftest import Desk

PAGE = (Path(__file__).parents[2] / "docs/grid.md").read_text()


def a_copy():
    return Copy(1, "ann", Path("/w/tag"), Sighting(1, State.IDLE, "7"), Submission(accepted=True))


def sbatch(ad):
    return Slurm().submission(Errand(1, None, "ann", ad, None), a_copy())[0]


def test_the_manuals_examples(tmp_path):
    desk = Desk(tmp_path)
    desk.write("analyse", "#!/bin/sh\n")
    text = re.search(r"```submit\n(.*?)```", PAGE, re.DOTALL)[1]
    file = read_submit(text, source="example", context=desk.context)
    jobs = file.jobs(1)
    assert file.warnings + check_submission(file, jobs, []) == []
    assert {"--cpus-per-task=4", "--time=60", "--partition=short"} < set(sbatch(jobs.ad(0)))
    desk.write("config.d/a.conf", "".join(re.findall(r"```config\n(.*?)```", PAGE, re.DOTALL)))
    (route,) = read_routes(load_config(tmp_path)).routes
    assert (route.error, route.max_jobs) == (None, 5000)


def test_gpus_and_the_project_reach_slurm():
    assert {"--gpus=2", "--account=a b"} < set(
        sbatch(ClassAd({"RequestGPUs": 2, "BatchProject": "a b"}))
    )


@pytest.mark.parametrize(
    "extra", ["--array=1-3", "-M other", "--clusters=other", "--wait", "'open"]
)
def test_options_that_would_lose_the_job_are_refused(extra):
    with pytest.raises(ValueError, match=r"followed|quotation"):
        sbatch(ClassAd({"BatchExtraSubmitArgs": extra}))


@pytest.mark.parametrize(
    ("listed", "accounted", "traces", "said"),
    [
        ("TIMEOUT", "", {"exit": "143 15\n"}, "Failed.*out of time"),
        ("", "", {"log": "*** JOB 7 ON n CANCELLED AT 1 DUE TO TIME LIMIT ***"}, "out of time"),
        ("", "OUT_OF_MEMORY\n", {}, "Failed.*out of memory"),
        ("NODE_FAIL", "", {}, "Evicted.*lost its node"),
        ("FAILED", "", {"started": False}, "Failed.*GRID_WORK_DIR"),
        ("", "", {}, "Evicted.*without a result"),
        ("CANCELLED", "", {"exit": "0 0\n"}, "Exited"),
    ],
)
def test_how_slurm_ends_a_job(listed, accounted, traces, said):
    async def run(argv):
        return accounted if argv[0] == "sacct" else listed and f"7|{listed}|None|n|1:00|/w/tag\n"

    async def left(copy):
        return Traces(
            **{"started": True, "exit": "", "fault": "", "log": "", "returned": []} | traces
        )

    (seen,) = asyncio.run(Slurm().look(Owner(run, left), [a_copy()]))
    assert re.search(said, repr(seen.outcome))


def test_htcondor_gets_what_places_the_job_and_no_bookkeeping(tmp_path):
    lines = (
        "+Colour = 1\n+JobKind = 2\n+JobOther = 3\nrequirements = JobKind > 1\nperiodic_hold = true"
    )
    job = Desk(tmp_path).job(f"universe = grid\ngrid_resource = condor a b\nlog = l\n{lines}")
    job.update({"Owner": "ann", "RoutedBy": "r", "Managed": "External", "GridJobId": "x"})
    assert sorted(re.findall(r"(?m)^MY\.(\w+)", submit_file(job, "tag"))) == [
        *("Colour", "JobKind", "JobPrio", "KunturTag", "Rank"),
        *("RequestCpus", "RequestDisk", "RequestMemory"),
    ]


@pytest.mark.parametrize("name", ["Note", "AcctGroup"])
@pytest.mark.parametrize("text", ["a\nqueue 5", "a\\"])
def test_text_never_becomes_a_line_of_the_submit_file(name, text):
    with pytest.raises(ValueError, match=f"its attribute {name}"):
        submit_file(ClassAd({name: text}), "tag")
