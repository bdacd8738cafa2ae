"""Stores a pool in the current format: `python -m tests.stored.make`.

Run it once for each format version. The archives of released versions never change.
"""

import json
import os
import signal
import tarfile
import tempfile
from pathlib import Path

from kuntur_proto.wire import FORMAT_VERSION
from tests.pool_fixture import Pool
from tests.services.jobs import gated, starts
from tests.waiting import eventually

FOLDER = Path(__file__).parent
CONFIG = """
FULL_HOSTNAME = stored.example
EVENT_RETENTION = 100 * 365 * 86400
DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD
JOB_ROUTER_ROUTE_NAMES = Near
JOB_ROUTER_ROUTE_Near @=end
  UNIVERSE VANILLA
  REQUIREMENTS WantRoute =?= true
@end
"""
_NOT_STORED = ("AutoClusterId", "LastRejMatchReason", "LastRejMatchTime")


def contents(pool):
    events = pool.kuntur("events", "--type", "job", "--type", "route", "--json").stdout.splitlines()
    return {
        "queue": [{n: job[n] for n in job if n not in _NOT_STORED} for job in pool.json("q")],
        "history": pool.json("history"),
        "accounts": pool.json("prio", "--attributes", "Name,PriorityFactor,Ceiling"),
        "users": [user for user in pool.json("user", "list") if user["name"] == "stored-user"],
        "nodes": pool.json("node", "list"),
        "events": [json.loads(line) for line in events],
    }


def fill(pool):
    """Jobs in every state, before and after a snapshot."""
    pool.kuntur("prio", "guest", "--factor", 7, "--ceiling", 3)
    pool.kuntur("user", "add", "stored-user")
    pool.kuntur("node", "add", "stored-node")
    (pool.work / "input").write_text("spooled\n")
    job = "executable = /bin/cat\ninput = input\noutput = spooled.out\nqueue"
    pool.kuntur("submit", "--spool", "-", input=job)
    for padding in ("x" * 5_000_000, ""):
        finished = pool.submit(
            "executable = /bin/sh\narguments = \"-c 'echo out; exit $(Process)'\"\n"
            "output = out.$(Process)\nshould_transfer_files = YES\nlog = job.log\nqueue 2\n"
        )
        eventually(lambda finished=finished: len(pool.json("history", finished)) == 2)
        held = gated(pool, "hold = true\n+Row = $(Process)", count=3)
        pool.kuntur("rm", f"{held}.0")
        pool.kuntur("edit", f"{held}.1", "Row", "Row2 + 1")
        pool.kuntur("release", f"{held}.2")
        eventually(lambda held=held: f"{held}.2" in starts(pool))
        gated(pool, "requirements = TARGET.Cpus < 0")
        pool.kuntur("wait", pool.submit("executable = /bin/true\n+WantRoute = true\nqueue"))
        routed = gated(pool, "+WantRoute = true\nrequirements = TARGET.Cpus < 0", count=2)
        eventually(lambda routed=routed: all("RoutedToJobId" in j for j in pool.json("q", routed)))
        pool.kuntur(
            "rm", pool.submit(f'executable = /bin/true\n+Pad = "{padding}"\nhold = true\nqueue')
        )


def main():
    with tempfile.TemporaryDirectory(prefix="stored") as folder:
        pool = Pool(Path(folder), CONFIG + "DAEMON_LIST =\n").up()
        try:
            fill(pool)
            # An event that is still owed would get another cursor at each start.
            eventually(lambda: contents(pool)["events"][-1]["type"] == "kuntur.job.removed")
            # The schedd goes first, so that its runs are stored as open.
            os.kill(pool.directory.roster().supervisor.pid, signal.SIGKILL)
            os.kill(pool.pid("schedd"), signal.SIGKILL)
            pool.kuntur("down")
            (pool.directory.config_folder / "50-test.conf").write_text(CONFIG)
            with tarfile.open(FOLDER / f"pool-{FORMAT_VERSION}.tar.xz", "w:xz") as archive:
                for part in ("config.d", "credentials", "nats/jetstream", "state"):
                    archive.add(pool.directory.path / part, f"pool/{part}")
                expected = Path(folder, "expected.json")
                expected.write_text(json.dumps(contents(pool.up())))
                archive.add(expected, expected.name)
        finally:
            pool.close()


if __name__ == "__main__":
    main()
