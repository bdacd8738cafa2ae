"""One container, on a private network, in which Slurm, HTCondor and a Kuntur pool run."""

import contextlib
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.images import docker, has_engine
from tests.peers.image import PEERS, PYTHON, UID, volumes
from tests.pool_fixture import COMMAND_S, MACHINE, ROOT
from tests.waiting import eventually

CONDOR, SLURM = "condor ce@site 127.0.0.1", "batch slurm"
POOL = "/home/ann/pool"
CONFIG = f"""{MACHINE}
NATS_SERVER = /opt/nats-server
GRID_CONDOR_BIN = /opt/commands
GRID_SLURM_BIN = /opt/commands
GRID_POLL_INTERVAL = 0.5
JOB_ROUTER_ROUTE_NAMES = Slurm Condor
JOB_ROUTER_ROUTE_Slurm @=end
  REQUIREMENTS Site =?= "{SLURM}"
  GridResource = "{SLURM}"
@end
JOB_ROUTER_ROUTE_Condor @=end
  REQUIREMENTS Site =?= "{CONDOR}"
  GridResource = "{CONDOR}"
@end
"""


class Peers:
    """Commands run as ann, in `work`, which the tests see under the same path."""

    def __init__(self, container, work):
        self.container = container
        self.work = work

    def run(self, *argv, user="ann", check=True, input=""):
        options = ["-i", "-u", user, "-w", self.work, "-e", f"KUNTUR_POOL={POOL}"]
        done = subprocess.run(
            ["docker", "exec", *options, self.container, *map(str, argv)],
            input=input,
            capture_output=True,
            text=True,
            timeout=COMMAND_S,
        )
        assert not check or done.returncode == 0, f"{argv}:\n{done.stdout}{done.stderr}"
        return done.stdout

    def write(self, name, content):
        path = self.work / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(0o755)

    def submit(self, text):
        said = self.run("kuntur", "submit", "-", input=text)
        return int(re.search(r"to cluster (\d+)\.", said)[1])

    def read(self, name):
        path = self.work / name
        return path.read_text() if path.exists() else ""

    def jobs(self, cluster, where="q"):
        ads = json.loads(self.run("kuntur", where, cluster, "--json"))
        return sorted(ads, key=lambda ad: ad["ProcId"])

    def when(self, cluster, *statuses):
        """The ads, once the cluster's jobs in the queue are in these states."""

        def reached():
            ads = self.jobs(cluster)
            return [ad["JobStatus"] for ad in ads] == list(statuses) and [ads]

        try:
            return eventually(reached, 60)[0]
        except AssertionError as error:
            raise AssertionError(self.run("kuntur", "why", cluster, check=False)) from error

    def finished(self, cluster):
        self.when(cluster)
        return self.jobs(cluster, "history")

    def leftovers(self):
        """Whatever either site or the router still has."""
        listing = "squeue -h; condor_q -af KunturTag; ls /home/ann/.kuntur/grid"
        return self.run("sh", "-ec", listing)


@pytest.fixture(scope="session")
def container(nats_program):
    if not has_engine():
        pytest.skip("the peers run in a container, and no Docker engine answers here")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        # Slurm resolves no name on a host that has only the loopback address.
        network = docker("network", "create", "--internal", f"kuntur-peers-{Path(folder).name}")
        stack.callback(docker, "network", "rm", network)
        Path(folder).chmod(0o755)
        options = ["--detach", "--rm", "--init", f"--network={network}", "--hostname=localhost"]
        # Without cgroups, HTCondor's root finds a job's orphans by reading their environment.
        options += ["--cap-add=SYS_PTRACE", *volumes(nats_program, folder)]
        options += ["--env=PYTHONPYCACHEPREFIX=/home/ann/.cache"]
        name = docker("run", *options, PEERS.tag(), "sleep", "1800")
        stack.callback(docker, "rm", "--force", name)
        peers = Peers(name, Path(folder))
        peers.run(ROOT / "tests/peers/site/start", UID, PYTHON, user="root")
        place = 'mkdir -p "$0" && cat >"$0/test.conf"'
        peers.run("sh", "-c", place, f"{POOL}/config.d", input=CONFIG)
        peers.run("kuntur", "up", "--detach")
        eventually(lambda: peers.run("sinfo", "-h", "-t", "idle", "-o", "%N", check=False), 60)
        eventually(lambda: peers.run("condor_status", "-af", "Name", check=False), 60)
        eventually(lambda: peers.run("condor_status", "-schedd", check=False), 60)
        yield peers


@pytest.fixture
def peers(container):
    work = Path(tempfile.mkdtemp(dir=container.work))
    work.chmod(0o777)
    yield Peers(container.container, work)
    print(container.run("tail", "-n", "40", f"{POOL}/log/job-router.log", check=False))
