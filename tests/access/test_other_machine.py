"""A pool of `kuntur up` that grows by a machine: two network namespaces and a cable."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.pool_fixture import KUNTUR
from tests.waiting import eventually

HUB, NODE = "10.77.0.1", "10.77.0.2"


class Machine:
    def __init__(self, deployment, name):
        holder = deployment.start(name, ["unshare", "--net", "--mount", "sleep", "600"])
        eventually(lambda: Path(f"/proc/{holder.pid}/comm").read_text() == "sleep\n")
        self.pid = holder.pid
        self.prefix = ["nsenter", f"--target={self.pid}", "--net", "--mount"]
        self.sh("ip link set lo up")

    def sh(self, script):
        command = [*self.prefix, "sh", "-ec", script]
        done = subprocess.run(command, capture_output=True, text=True, timeout=120)
        assert done.returncode == 0, f"{script}\n{done.stdout}{done.stderr}"
        return done.stdout


@pytest.fixture
def machines(deployment):
    if os.geteuid() != 0 or not all(map(shutil.which, ("ip", "unshare", "nsenter"))):
        pytest.skip("needs root, iproute2 and util-linux")
    if subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        pytest.skip("namespaces cannot be made here")
    hub, node = Machine(deployment, "hub"), Machine(deployment, "node")
    hub.sh(f"ip link add cable type veth peer name cable netns {node.pid}")
    for machine, address in ((hub, HUB), (node, NODE)):
        machine.sh(f"ip address add {address}/24 dev cable; ip link set cable up")
    return hub, node


def test_machine_joins_and_submits_through_outbound_connections(deployment, machines):
    (hub, node), folder = machines, deployment.folder
    (folder / "hub.conf").write_text(
        "NATS_LISTEN = 0.0.0.0\nFULL_HOSTNAME = hub.invalid\nFILESYSTEM_DOMAIN = hub\n"
        "DAEMON_LIST = COLLECTOR NEGOTIATOR SCHEDD\n"
    )
    (folder / "hosts").touch()
    (folder / "own").mkdir()
    at_home = f"cd {folder}; KUNTUR_POOL=home {KUNTUR}"
    node.sh(f"cd {folder}; mount --bind hosts /etc/hosts; mount -t tmpfs none own")
    hub.sh(f"{at_home} up --detach --config hub.conf")
    try:
        hub.sh(f"{at_home} node add node7; {at_home} user add root --admin")
        deployment.serve("startd", pool="node7.json", prefix=node.prefix)
        deployment.await_log("startd", "tls://hub.invalid:4222: its name does not resolve")
        (folder / "hosts").write_text(f"{HUB} hub.invalid\n")

        output = node.sh(f"""
            cd {folder}/own; export KUNTUR_POOL=../root.json
            echo 'seen on the node' > in
            printf 'executable = /bin/cat\ninput = in\noutput = out\nqueue' | {KUNTUR} submit -
            {KUNTUR} wait 1; cat out
        """)
        assert not (folder / "own/out").exists(), "the hub sees the node's files"
        assert output.endswith("seen on the node\n")
        assert "@node7" in hub.sh(f"{at_home} history --json")
        listeners = node.sh("ss --listening --tcp --no-header").splitlines()
        assert [line.split()[3][:10] for line in listeners] == ["127.0.0.1:"]  # its metrics
    finally:
        hub.sh(f"{at_home} down")
