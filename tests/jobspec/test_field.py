"""Other people's submit files, each with the outcome that it must have."""

import re
import shutil
from pathlib import Path

import pytest

from kuntur_classad import InputError
from kuntur_config.text import read_text
from kuntur_jobspec import check_submission, read_submit

FIELD = Path(__file__).parents[3] / "shared" / "field" / "submit"
pytestmark = pytest.mark.skipif(not FIELD.is_dir(), reason="the collected files are not here")

# The number of jobs, then words from each diagnostic in order; "!" marks a refusal.
OUTCOMES = {
    "cern-lhcb-espresso": [4],
    "cern-lhcb-first": [1],
    "chtc-alphafold": [1],
    "chtc-apptainer": [1, "!oras"],
    "chtc-checkpoint": [1],
    "chtc-conda-pytorch": [1],
    "chtc-dag-node": [1],
    "chtc-hello-gpu": [1],
    "chtc-infer": [1],
    "chtc-llm": [1, "set twice"],
    "chtc-multi-gpu": [1],
    "chtc-train-checkpoint": [1],
    "chtc-vllm": [1],
    "fermilab-jobsub-dagbegin": [
        1,
        "mail",
        "credentials",
        "credentials",
    ],
    "fermilab-jobsub-simple": [
        1,
        "credentials",
        "credentials",
    ],
    "htcondor-gpu-simple": [1],
    "htcondor-interactive": [1],
    "htcondor-osdf-token": [1, "credentials", "kind of URL"],
    "mllab-baseline": [1],
    "mllab-evaluation": [1],
    "mllab-single-task": [1],
    "osg-pool-exerciser": [1],
    "osg-school-montage": [1],
    "osg-school-never-runs": [1],
    "osg-school-queue-in": [6],
    "osg-school-quoted-args": [1],
    "osg-school-sleep": [1],
    "osg-school-wordfreq": [1],
    "pegasus-compute": [1, "condor_chirp"],
    "pegasus-dagman": [
        1,
        "!scheduler universe",
        "set twice",
        "set twice",
    ],
    "pegasus-stage-out": [1, "!local universe"],
    "robotlab-500-queues": [500],
    "robotlab-central-node": [1],
    "rubin-check-group": [1],
    "speechlab-eval-baselines": [1, "mail"],
    "speechlab-make-all-data-splits": [1],
    "speechlab-test": [1, "no queue statement"],
    "speechlab-train": [1, "no queue statement", "mail"],
    "speechlab-train-quatro": [1, "no queue statement"],
    "template-atlas-cern-ce": [None, "!{accessPoint} a placeholder"],
    "template-atlas-parallel": [None, "!{nNode} a placeholder"],
    "template-tardis-pilot": [None, "!${Environment} a placeholder"],
}

# What the files expect from DAGMan, the command line or the environment.
SETTINGS = {
    "osg-pool-exerciser": ["sample_dir=sample"],
    "rubin-check-group": ["group_job_name=group"],
}
VARIABLES = ("USER", "HOME", "UID", "DN", "CTRL_BPS_HTCONDOR_DIR")


def stand_ins(desk, name):
    """A directory in which the file's programs, inputs and directories exist, and its text."""
    root = desk.path
    desk.path = root / "a" / "b"  # some files reach two levels up
    desk.environ = dict.fromkeys(VARIABLES, "ann")
    text = read_text(FIELD / f"{name}.sub")
    text = re.sub(r"(?<!\w)/(home/alice|cvmfs)/", lambda found: f"{root}{found[0]}", text)
    known = text.replace("$ENV(CTRL_BPS_HTCONDOR_DIR)", "ann")
    known = known.replace("$(fasta_file)", "test.fasta").replace("$(group_job_name)", "group")

    def paths(commands):
        for value in re.findall(rf"(?im)^[ \t]*(?:{commands})[ \t]*=(.*)", known):
            for path in map(str.strip, value.replace("$(sample_dir)", "sample").split(",")):
                if "://" not in path and not path.startswith("/bin/"):
                    yield path

    for path in paths("executable|input|transfer_input_files"):
        desk.write(path, "#!/bin/sh\n")
    for path in paths("output|error|log"):
        (desk.path / path).parent.mkdir(parents=True, exist_ok=True)
    for path in paths("initialdir"):
        if "{" not in path:
            desk.write(f"{path}/.keep")
    desk.write(f"{name}.sub", text)
    return text


def dry_run(desk, name):
    """The number of jobs, or None if the language refuses the file, and all that is said."""
    text = stand_ins(desk, name)
    try:
        settings = SETTINGS.get(name, [])
        submit_file = read_submit(text, source=name, context=desk.context, settings=settings)
        jobs = submit_file.jobs(1)
    except InputError as error:
        return None, [error.diagnostic]
    return len(jobs), [*submit_file.warnings, *check_submission(submit_file, jobs, None)]


def test_every_file_has_an_outcome():
    assert sorted(OUTCOMES) == sorted(path.stem for path in FIELD.glob("*.sub"))


@pytest.mark.parametrize("name", OUTCOMES)
def test_outcome(desk, name):
    if name == "osg-school-never-runs" and not shutil.which("/bin/hostname"):
        pytest.skip("this machine has no /bin/hostname")
    count, *expected = OUTCOMES[name]
    jobs, said = dry_run(desk, name)
    assert (jobs, len(said)) == (count, len(expected)), "\n".join(map(str, said))
    for problem, words in zip(said, expected, strict=True):
        assert words.removeprefix("!") in f"{problem.message} {problem.hint}"
        assert (problem.severity == "error") == words.startswith("!")
        assert problem.place is not None
