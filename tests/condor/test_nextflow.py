"""What Nextflow 26.08's executor writes, runs and parses. It reads stdout and stderr as one."""

import itertools
import re
import subprocess

import pytest

from tests.services.jobs import script
from tests.waiting import eventually

SMALL = "request_memory = 200 MB\nrequest_disk = 1.5 MB\n"


@pytest.fixture
def run(pool, shims):
    def run(command, *arguments):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(
            [shims / command, *arguments], cwd=pool.work, env=pool.environ, **streams
        )
        assert done.returncode == 0, done.stdout
        return done.stdout

    return run


def statuses(listing):
    """The sixth word of each line between the heading and the next blank line."""
    rows = re.split("^ ID .*\n", listing, maxsplit=1, flags=re.MULTILINE)[1].splitlines()
    return {row.split()[0]: row.split()[5] for row in itertools.takewhile(str.strip, rows)}


def test_tasks_are_submitted_polled_timed_out_and_killed(pool, run):
    script(pool, ".command.run", f'echo "$KUNTUR_POOL" > {pool.work}/.began; sleep 600')

    def submit(directives):
        (pool.work / ".command.condor").write_text(
            "universe = vanilla\nexecutable = .command.run\nlog = .command.log\ngetenv = true\n"
            f"{SMALL}{directives}\nqueue\n"
        )
        return run("condor_submit", "--terse", ".command.condor")

    limit = "periodic_remove = (RemoteWallClockTime - CumulativeSuspensionTime) > "
    assert submit(f"request_cpus = 2\nmachine_count = 1\n{limit}3600") == "1.0 - 1.0\n"
    assert submit(f"{limit}1") == "2.0 - 2.0\n"
    assert submit("hold = true") == "3.0 - 3.0\n"
    # The first word is taken for the id, so a warning must come after it.
    assert re.match("4.0 - 4.0\n.*larger machine", submit("request_memory = 1 TB"), re.DOTALL)

    (late,) = eventually(lambda: pool.json("history", 2), 90)
    assert "RemoteWallClockTime" in late["RemoveReason"]
    eventually(lambda: pool.json("q", 1)[0]["JobStatus"] == 2)
    assert statuses(run("condor_q", "-nobatch")) == {"1.0": "R", "3.0": "H", "4.0": "I"}
    began = pool.work / ".began"
    eventually(lambda: began.exists() and began.read_text() == f"{pool.directory.path}\n")

    run("condor_rm", "1.0", "3.0", "4.0")
    eventually(lambda: pool.json("q") == [])
    assert statuses(run("condor_q", "-nobatch")) == {}
