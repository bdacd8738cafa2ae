"""Submitting, listing and changing jobs in a running pool."""

import json
import os
import pty
import signal

from kuntur_pool.directory import account_name
from tests.waiting import eventually

HELD = "executable = /bin/true\nhold = true\nqueue 3\n"


def test_listings_select_and_project(pool):
    assert pool.json("q") == pool.json("history") == []
    first, second = pool.submit(HELD), pool.submit("+Twice = 2 * ProcId\n" + HELD)
    ids = ("--attributes", "ClusterId,ProcId")
    assert pool.json("q", f"{second}.1", *ids) == [{"ClusterId": second, "ProcId": 1}]
    assert len(pool.json("q", account_name(), "--constraint", "ProcId > 0")) == 4
    assert len(pool.json("q", "--limit", 2)) == 2
    assert pool.json("q", "nobody") == pool.json("history", first) == []
    assert pool.kuntur("q", second, "--attributes", "Twice").stdout.split() == ["Twice", *"024"]
    assert 'Cmd = "/bin/true"' in pool.kuntur("q", "--long").stdout
    (slot,) = pool.json("status")
    assert pool.json("status", slot["Machine"], "-c", "Cpus == 4")[0]["Name"] == slot["Name"]
    assert "4 of 4 CPUs free" in pool.kuntur("status").stdout


def test_a_constraint_that_selects_nothing_has_its_slips_pointed_out(pool):
    pool.submit("+Owners = 2\n" + HELD)
    for command in (["q"], ["history"], ["status"], ["rm"]):
        said = pool.kuntur(*command, "--constraint", "JobStatsu == 5", check=False).stderr
        assert "reads 'jobstatsu'" in said
        assert "did you mean 'JobStatus'?" in said
    for sound in ("Owners == 2", "JobStatus == 1 && Colour"):
        assert pool.kuntur("q", "--constraint", sound).stderr == ""
    assert pool.kuntur("q", "--limit", 0).stdout == "No jobs in the queue match.\n"


def test_unknown_names_are_errors(pool):
    cluster = pool.submit(HELD)
    for argv in (["q", 99], ["history", 99], ["rm", 99], ["wait", cluster, 99], ["status", "x99"]):
        done = pool.kuntur(*argv, check=False)
        assert (done.returncode, "99" in done.stderr) == (1, True), argv
    schedd = pool.json("ps", "-c", 'service == "schedd"')[0]["name"]
    assert f"its schedds are: {schedd}" in pool.kuntur("q", "--schedd", "x", check=False).stderr


def test_hold_release_and_remove(pool):
    cluster = pool.submit("executable = /bin/true\nrequirements = false\nqueue 3\n")
    assert (
        "not finished after 0 s" in pool.kuntur("wait", cluster, "--timeout", 0, check=False).stderr
    )
    assert pool.kuntur("hold", cluster, "--reason", "[b]\x1b[2J\udcff").stdout == "3 jobs held.\n"
    assert r"[b]\x1b[2J" in pool.kuntur("q").stdout
    done = pool.kuntur("wait", cluster, check=False)
    assert (done.returncode, r"is held: [b]\x1b[2J" in done.stderr) == (1, True)
    assert pool.kuntur("release", "-c", "ProcId == 1").stdout == "1 job released.\n"
    assert pool.kuntur("rm", "-c", 'Owner == "\udcff"', check=False).returncode == 1
    assert pool.kuntur("rm", "--all").stdout == "3 jobs removed.\n"
    eventually(lambda: "3 jobs: 3 removed" in pool.kuntur("history").stdout)


def test_log_is_created_only_for_jobs_that_are_queued(pool):
    text = "executable = /bin/true\nlog = a.log\nhold = true\nqueue\n"
    done = pool.kuntur("submit", "-", input=text + "log = missing/b.log\nqueue\n", check=False)
    assert "<stdin>:5: error: cannot write the log" in done.stderr
    assert (list(pool.work.iterdir()), pool.json("q")) == ([], [])
    assert pool.kuntur("submit", "-", input=text).stdout == "1 job(s) submitted to cluster 1.\n"
    assert (pool.work / "a.log").exists()


def test_closed_pipe_ends_a_listing_quietly(pool):
    pool.submit(HELD.replace("queue 3", "queue 500"))
    listing = pool.spawn("q", "--long")
    listing.stdout.close()
    assert (listing.wait(), listing.stderr.read()) == (128 + signal.SIGPIPE, "")


def test_wait_draws_a_bar_on_a_terminal(pool):
    cluster = pool.submit("executable = /bin/true\nqueue 2\n")
    screen, terminal = pty.openpty()
    try:
        environ = pool.environ | {"TERM": "xterm", "PYTHONUTF8": "1"}
        assert pool.spawn("wait", cluster, stdout=terminal, env=environ).wait() == 0
        drawn = b""
        while b"2 succeeded" not in drawn:
            drawn += os.read(screen, 65536)
        assert "━" in drawn.decode(errors="replace")
    finally:
        os.close(screen)
        os.close(terminal)


def test_events_resume_from_a_cursor(pool):
    cluster = pool.submit("executable = /bin/true\nqueue\n")
    pool.kuntur("wait", cluster)

    def events(*options):
        lines = pool.kuntur("events", "--job", cluster, "--json", *options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    stored = events()
    verbs = [event["type"].removeprefix("kuntur.job.") for event in stored]
    assert verbs == ["submitted", "matched", "started", "finished"]
    assert events("--since", stored[1]["cursor"]) == stored[2:]
    assert events("--since", "start") == events("--since", "10m") == stored
    assert events("--since", "2999-01-01") == []
    assert events("-c", "exit_code == 0") == events("--type", "finished") == stored[3:]
    assert pool.kuntur("events", "--since", "999999.0.1", check=False).returncode == 1
