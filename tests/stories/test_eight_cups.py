"""docs/stories/eight-cups.md, in a pool."""

import re

from tests.pool_fixture import ROOT
from tests.waiting import eventually

PAGE = (ROOT / "docs/stories/eight-cups.md").read_text()
CUPS, REFUSAL, SITE_RULE = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)
JOB = "executable = /bin/true\nqueue\n"
NEAR_MISSES = ("requestCUPS", "request_cups", "+RequestCups")


def submit(pool, text):
    eventually(lambda: pool.json("status"))
    (pool.work / "cups.sub").write_text(text)
    return pool.kuntur("submit", "cups.sub", check=False)


def test_a_near_miss_is_refused_and_leaves_nothing_behind(pool):
    assert submit(pool, CUPS).stderr == REFUSAL
    for name in NEAR_MISSES:
        done = submit(pool, f"log = cups.log\n{name} = 8\n{JOB}")
        assert done.returncode == 1
        assert done.stderr.startswith("cups.sub:2: error: ")
        assert "did you mean request_cpus?" in done.stderr
    assert pool.json("q") == pool.json("history") == []
    assert not (pool.work / "cups.log").exists()
    assert pool.submit(JOB) == 1


def test_a_macro_of_that_name_and_an_override_are_accepted(pool):
    done = submit(pool, f"requestCUPS = 2\nrequest_cpus = $(requestCUPS)\n{JOB}")
    assert (done.returncode, done.stderr) == (0, "")
    pool.kuntur("wait", 1)
    assert pool.json("history", 1)[0]["RequestCpus"] == 2
    assert submit(pool, f"request_cups = 8\nallow_near_miss = request_cups\n{JOB}").returncode == 0
    assert {name.lower(): v for name, v in pool.json("q", 2)[0].items()}["requestcups"] == 8


def test_a_pool_that_offers_cups_serves_them(make_pool):
    pool = make_pool("Cups = 8\nSTARTD_ATTRS = Cups\n")
    for cluster, name in enumerate(NEAR_MISSES, start=1):
        done = submit(pool, f"{name} = 8\n{JOB}")
        assert done.returncode == 0
        assert "request_cpus" not in done.stderr
        pool.kuntur("wait", cluster)


def test_what_no_machine_could_meet_is_queued_with_a_warning(pool):
    fpgas = submit(pool, f"request_fpgas = 1\n{JOB}")
    assert fpgas.stderr.startswith("cups.sub:1: warning: request_fpgas ")
    assert "the most that any machine has is 0" in fpgas.stderr
    memory = submit(pool, f"request_memory = 8TB\n{JOB}")
    assert memory.stderr.startswith("cups.sub:1: warning: request_memory asks for 8 TB")
    assert "the most that any machine has is 4 GB" in memory.stderr
    assert [job["JobStatus"] for job in pool.json("q")] == [1, 1]
    pool.kuntur("edit", 2, "RequestMemory", "2GB")
    pool.kuntur("wait", 2, "--timeout", 60)


def test_a_site_can_turn_either_case_round(make_pool):
    pool = make_pool("SUBMIT_NEAR_MISS_IS_ERROR = false\nSUBMIT_UNMATCHABLE_IS_ERROR = true\n")
    for line in ("request_fpgas = 1", "request_memory = 8TB"):
        done = submit(pool, f"{line}\n{JOB}")
        assert done.returncode == 1
        assert done.stderr.startswith("cups.sub:1: error: ")
    done = submit(pool, CUPS)
    assert done.stdout == "1 job(s) submitted to cluster 1.\n"
    assert done.stderr.startswith("cups.sub:1: warning: ")
    assert "did you mean request_cpus?" in done.stderr


def test_the_site_rule_works_after_a_reload_without_a_restart(pool):
    assert submit(pool, f"hold = true\n{JOB}").returncode == 0
    schedd = pool.pid("schedd")
    (pool.directory.config_folder / "90-cpus.conf").write_text(SITE_RULE)
    pool.kuntur("config", "reload")

    for lines in ("", "hold = true\n", "requestCUPS = 8\nallow_near_miss = true\n"):
        done = submit(pool, lines + JOB)
        assert done.returncode == 1
        assert "error: Say how many CPUs the job needs.\n" in done.stderr
        assert "job 2.0 does not meet SUBMIT_REQUIREMENT_MustSpecifyCpus" in done.stderr
        assert "90-cpus.conf:3): RequestCpus != 0 is false (RequestCpus is 0)" in done.stderr
    edit = pool.kuntur("edit", 1, "RequestCpus", 0, check=False)
    assert "error: Say how many CPUs the job needs.\n" in edit.stderr
    assert [job["RequestCpus"] for job in pool.json("q")] == [1]
    pool.kuntur("wait", pool.submit(f"request_cpus = 2\n{JOB}"))
    assert pool.pid("schedd") == schedd
