"""docs/stories/the-hold-that-never-came.md, in a pool."""

import re

from tests.pool_fixture import ROOT
from tests.services.jobs import HELD, IDLE, RUNNING, logged, script
from tests.waiting import eventually

PAGE = (ROOT / "docs/stories/the-hold-that-never-came.md").read_text()
FIRST, WARNING, WHY_RUNNING, CURE, WHY_HELD = re.findall(r"```\w+\n(.*?)```", PAGE, re.DOTALL)


def shows(shown, text):
    return re.search(".*".join(map(re.escape, shown.split("..."))), text)


def submit(pool, request="request_disk = 1MB"):
    """A job that writes 3 MB to its scratch directory once there is a file `grow`."""
    wait = f"until [ -e {pool.work}/grow ]; do sleep 0.1; done"
    script(pool, "job", f"{wait}; head -c 3000000 /dev/urandom > big; exec sleep 600")
    settings = 'should_transfer_files = YES\nrequest_memory = 128\n+Team = "red"\nlog = job.log'
    return pool.submit(f"executable = job\n{request}\n{settings}\nqueue\n")


def job_in(pool, cluster, status):
    return eventually(lambda: pool.json("q", cluster, "-c", f"JobStatus == {status}"))[0]


def reload(pool, text, **options):
    (pool.directory.config_folder / "50-test.conf").write_text(text)
    return pool.kuntur("config", "reload", **options)


def test_the_first_configuration_holds_nothing_and_says_why(make_pool):
    pool = make_pool(FIRST)
    warning = pool.kuntur("config", "check").stderr
    assert shows(WARNING, warning), warning
    log = (pool.directory.log_folder / "startd.log").read_text()
    assert all(shows(line.strip(), log) for line in WARNING.splitlines()), log

    (pool.work / "grow").touch()
    cluster = submit(pool)
    why = eventually(lambda: "WANT_HOLD" in (said := pool.kuntur("why", cluster).stdout) and said)
    assert shows(WHY_RUNNING, why), why
    (slot,) = eventually(lambda: pool.json("status", "--constraint", "DiskUsage > Disk"))
    assert (slot["Team"], slot["Activity"]) == ("red", "Busy")

    mended = FIRST + re.search("add the line: (.*)", warning)[1] + "\n"
    for line, obstacle in (
        ("WANT_SUSPEND = True", "WANT_SUSPEND is true."),
        ("MaxJobRetirementTime = 9000", "its retirement protects it for another "),
    ):
        reload(pool, f"{mended}{line}\n")
        assert f"cannot act while {obstacle}" in pool.json("why", cluster)["summary"]
    job_in(pool, cluster, RUNNING)
    assert reload(pool, mended).stderr == ""
    assert job_in(pool, cluster, HELD)["HoldReasonCode"] == 21

    reload(pool, FIRST.replace("($(NodeDisk) / $(NUM_CPUS))", "$(NodeDisk) / $(NUM_CPUS)"))
    cluster = submit(pool)
    why = eventually(lambda: "smaller" in (said := pool.kuntur("why", cluster).stdout) and said)
    assert "the slot would be smaller than the request" in why
    assert re.search(r"MODIFY_REQUEST_EXPR_REQUESTDISK \(\S+50-test.conf:4\)", why)
    assert "NumJobMatches" not in job_in(pool, cluster, IDLE)


def test_the_cure_holds_the_job_with_or_without_quotes(make_pool):
    pool = make_pool(CURE)
    assert pool.kuntur("config", "check").stdout == "0 errors, 0 warnings.\n"
    startd, cluster = pool.pid("startd"), submit(pool)
    default = submit(pool, request="")
    slots = eventually(
        lambda: len(found := pool.json("who", "-c", "DiskUsage >= 0")) == 2 and found
    )
    asked = sorted((slot["RequestDisk"], slot["Disk"]) for slot in slots)
    assert asked == [(1024, 1024), (1000000, 1000448)]
    table = pool.kuntur("who", "--attributes", "RequestDisk,DiskUsage,Disk").stdout
    assert re.search(r"^1000000 +\d+ +1000448$", table, re.MULTILINE)

    refused = reload(pool, CURE.replace("> RequestDisk)", "> )"), check=False)
    assert refused.returncode == 1
    assert "50-test.conf:3: error: " in refused.stderr

    (pool.work / "grow").touch()
    job_in(pool, cluster, HELD)
    why = pool.kuntur("why", cluster).stdout
    assert shows(WHY_HELD, why), why
    held = logged(pool.work / "job.log")[-1]
    assert (held["HoldReasonCode"], held["HoldReasonSubCode"]) == (21, 105)

    reload(pool, CURE.replace('"', ""))
    job = job_in(pool, submit(pool), HELD)
    cause = job["HoldReason"], job["HoldReasonCode"], job["HoldReasonSubCode"]
    assert cause == ("job outgrew its disk request", 21, 105)
    assert job_in(pool, default, RUNNING)["NumJobStarts"] == 1
    assert pool.pid("startd") == startd
