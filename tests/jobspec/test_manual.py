"""The examples and lists in the manual's pages on submit files and transforms."""

import re
from pathlib import Path

from kuntur_config import load_config
from kuntur_jobspec import check_submission, configured_transform, read_submit
from kuntur_jobspec.arguments import job_argv, job_environment
from kuntur_jobspec.checks.lacking import LACKING

DOCS = Path(__file__).parents[2] / "docs"
SUBMIT_FILES = (DOCS / "submit-files.md").read_text()


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)


def test_submit_files_are_accepted_in_silence(desk):
    for name in ("analyse.sh", "north.dat", "south.dat"):
        desk.write(name, "#!/bin/sh\n")
    last_jobs = []
    for text in blocks(SUBMIT_FILES, "submit"):
        submit_file = read_submit(text, source="example", context=desk.context)
        jobs = submit_file.jobs(1)
        assert submit_file.warnings + check_submission(submit_file, jobs, None) == []
        last = jobs.ad(len(jobs) - 1)
        last_jobs.append((job_argv(last), last["Out"]))
    assert last_jobs == [
        (["--name", "south 1"], "south.out"),
        (["--seed", "22", "--mode", "fast"], "south.001.out"),
    ]


def test_queue_statements(desk):
    for name in ("rows.txt", "rows.csv", "data/a", "a.dat"):
        desk.write(name, "a\nb\n")
    statements = re.findall(r"(?m)^\| `(queue .*?)`", SUBMIT_FILES)
    assert [len(desk.jobs(s.replace("\\|", "|"))) for s in statements] == [9, 2, 1, 1, 1, 2]


def test_quoting(desk):
    rows = re.findall(r"(?m)^\| `(arguments = .*?)` \| (.*)", SUBMIT_FILES)
    assert [job_argv(desk.job(line)) for line, _ in rows] == [
        re.findall("`(.*?)`", gives) for _, gives in rows
    ]
    lines = re.findall(r"(?m)^\| `(environment = .*?)`", SUBMIT_FILES)
    assert [job_environment(desk.job(line)) for line in lines] == [{"A": "1", "B": "x y"}] * 2


def test_the_list_of_what_is_lacking_is_the_table():
    section = SUBMIT_FILES.partition("## What Kuntur lacks")[2].partition("\n## ")[0]
    refused, _, warned = section.replace("`", "").partition("Queued with a warning")
    for severity, text in (("error", refused), ("warning", warned)):
        listed = re.findall(r"(?m)^- (.*)", text)
        assert listed == [lack.feature for lack in LACKING if lack.severity == severity]


def test_both_forms_of_the_transform(desk):
    examples = blocks((DOCS / "transforms.md").read_text(), "config")
    assert len(examples) == 2
    for text in examples:
        desk.write("config.d/site.conf", text)
        config = load_config(desk.path, environ={})
        transform = configured_transform(config, "JOB_TRANSFORM_Wide", name="Wide")
        job = transform.apply(desk.job("request_cpus = 4")).ad
        assert (job["RequestMemory"], job["AskedMemory"]) == (4096, 128)
        assert not transform.apply(desk.job("")).applied
