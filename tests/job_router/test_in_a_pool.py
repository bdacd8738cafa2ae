"""The router as a process: starting, reloading, plugins, commands, and being killed."""

import os
import random
import signal
from collections import Counter

from tests.job_router.rig import route
from tests.pool_fixture import EVERY_SERVICE
from tests.services.jobs import HELD, kill, script
from tests.waiting import eventually

TRUE = "executable = /bin/true\nqueue\n"
BROKEN = route("Typo", "REQUIREMENTS Owner ==")
PLUGIN = """
class Site:
    def __init__(self, context):
        if context.words[1] == "open":
            raise KeyError("a bug in open")

    async def recover(self, errands):
        return [Sighting(errand.run, State.GONE) for errand in errands]

    async def submit(self, errands):
        return [Sighting(errand.run, State.IDLE, starts=-1) for errand in errands]

    async def watch(self):
        await asyncio.Event().wait()

    async def forget(self, runs):
        pass

    async def close(self):
        pass
"""


def configure(pool, text):
    (pool.directory.config_folder / "50-test.conf").write_text(text)


def route_of(pool, cluster):
    pool.kuntur("wait", cluster)
    return [
        ad["RouteName"]
        for ad in pool.json("history")
        if ad.get("RoutedFromJobId") == f"{cluster}.0"
    ]


def test_routes_are_in_force_when_up_and_reload_return_and_are_refreshed(make_pool, tmp_path):
    pool = make_pool(route("First") + BROKEN)
    assert route_of(pool, pool.submit(TRUE)) == ["First"]
    assert "50-test.conf:7: " in pool.kuntur("routes").stdout.partition("broken: ")[2]

    configure(pool, EVERY_SERVICE)
    pool.kuntur("config", "reload")
    assert (route_of(pool, pool.submit(TRUE)), pool.json("routes")) == ([], [])

    entries = tmp_path / "entries"
    entries.write_text('[name = "Second"; TargetUniverse = 5]')
    configure(
        pool, f"JOB_ROUTER_ENTRIES_FILE = {entries}\nJOB_ROUTER.JOB_ROUTER_ENTRIES_REFRESH = 1"
    )
    pool.kuntur("config", "reload")
    assert route_of(pool, pool.submit(TRUE)) == ["Second"]
    knob = pool.json("config", "get", "JOB_ROUTER_ENTRIES_REFRESH", "--service", "job-router")
    assert knob[0]["value"] == "1"
    entries.write_text('[name = "Third"; TargetUniverse = 5]')
    eventually(lambda: [ad["Name"] for ad in pool.json("routes")] == ["Third"])

    configure(pool, "JOB_ROUTER_SCHEDD2_POOL = far")
    assert "set JOB_ROUTER_SCHEDD2_NAME" in pool.kuntur("config", "reload", check=False).stderr
    pool.kuntur("down")
    assert "Traceback" not in pool.directory.log_file("job-router").read_text()


def test_routes_are_tried_on_files_without_a_pool(make_pool):
    pool = make_pool(route("Big", "REQUIREMENTS RequestCpus > 1", "SET Far true"), up=False)
    (pool.work / "job.sub").write_text("request_cpus = 2\n" + TRUE)
    tried = pool.json("routes", "test", "job.sub")
    assert (tried["route"], tried["ad"]["Far"]) == ("Big", True)
    done = pool.kuntur("routes", "test", "-", input="RequestCpus = 1\n")
    assert "RequestCpus > 1 is not true, with RequestCpus = 1" in done.stdout
    (pool.work / "new.conf").write_text(BROKEN)
    verdicts = pool.json("routes", "test", "job.sub", "--config", "new.conf")["verdicts"]
    assert [(verdict["route"], verdict["standing"]) for verdict in verdicts] == [("Typo", "broken")]
    refused = pool.kuntur("routes", "test", "-", input="executable = /bin/true\n", check=False)
    assert (refused.returncode, "without a queue statement" in refused.stderr) == (1, True)


def test_a_failing_back_end_holds_its_own_jobs_by_name(make_pool, tmp_path, monkeypatch):
    imports = "import asyncio\nfrom kuntur.plugins import Sighting, State\n"
    (tmp_path / "shaky.py").write_text(imports + PLUGIN)
    (info := tmp_path / "shaky-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: shaky\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[kuntur.grid_backends]\nshaky = shaky:Site\n")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    pool = make_pool(route("Far"))
    for call, cause in (("open", "a bug in open"), ("submit", "Expected `int` >= 0")):
        cluster = pool.submit(f"universe = grid\ngrid_resource = shaky {call}\n{TRUE}")
        (job,) = eventually(
            lambda c=cluster: [j for j in pool.json("q", c) if j["JobStatus"] == HELD]
        )
        assert "the grid back end 'shaky' has failed" in job["HoldReason"]
        assert cause in job["HoldReason"]
    assert route_of(pool, pool.submit(TRUE)) == ["Far"]


def test_each_job_runs_once_while_router_and_schedds_are_killed(make_pool):
    pool = make_pool(
        route("Far", "MaxJobs = 6", "WaitWhenFull = true") + "JOB_ROUTER_SCHEDD2_NAME = batch",
    )
    batch = pool.spawn("serve", "schedd", "--name", "batch")
    runs, count = pool.work / "runs", 36
    runs.touch()
    script(pool, "record", f'echo "$1" >> {runs}; sleep 0.2; echo "$1"')
    cluster = pool.submit(
        "executable = record\narguments = $(Process)\noutput = out.$(Process)\nlog = log\n"
        f"should_transfer_files = YES\nrequest_disk = 1MB\nqueue {count}\n"
    )
    victims = ["job-router", "schedd", "batch"] * 2
    random.Random(1).shuffle(victims)
    for number, victim in enumerate(victims):
        eventually(lambda n=number: len(runs.read_text().split()) > 5 * n + 2, 90)
        if victim == "batch":
            os.kill(batch.pid, signal.SIGKILL)
            batch = pool.spawn("serve", "schedd", "--name", "batch")
        else:
            kill(pool, victim)
    pool.kuntur("wait", cluster)

    assert Counter(runs.read_text().split()) == Counter(map(str, range(count)))
    assert all((pool.work / f"out.{n}").read_text() == f"{n}\n" for n in range(count))
    eventually(lambda: pool.json("q", "--schedd", "batch") == [])
    done = pool.json("history", "--schedd", "batch", "--constraint", "JobStatus == 4")
    assert sorted(ad["RoutedFromJobId"] for ad in done) == sorted(f"1.{n}" for n in range(count))
    assert (pool.work / "log").read_text().count("\n005 (") == count
