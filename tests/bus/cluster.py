"""Three NATS servers on loopback, which a test may kill and start again."""

import contextlib
import shutil
import subprocess

import nkeys
import orjson

from kuntur_bus.credentials import Credentials
from kuntur_bus.errors import BusError
from kuntur_pool.nats_server import free_port
from tests.waiting import eventually

_CONFIG = """
server_name: {name}
listen: "127.0.0.1:{port}"
jetstream {{ store_dir: ".", sync_interval: always }}
cluster {{ name: test, listen: "127.0.0.1:{route}", routes: {routes} }}
"""
_ELECTED = "Self is new JetStream cluster metadata leader"
_FOUNDINGS = 3
NAMES = ("a", "b", "c")
SEED = nkeys.encode_seed(bytes(32), nkeys.PREFIX_BYTE_USER).decode()


def free_ports(count):
    """Below those that outgoing connections get, so that a server can have its own again."""
    ports = set()
    while len(ports) < count:
        ports.add(free_port(0))
    return list(ports)


class Cluster:
    def __init__(self, folder, program):
        self._folder, self._program = folder, program
        self._processes = {}
        ports = free_ports(6)
        routes = [f"nats://127.0.0.1:{port}" for port in ports[3:]]
        self.servers = [f"nats://127.0.0.1:{port}" for port in ports[:3]]
        for name, port, route in zip(NAMES, ports, ports[3:], strict=False):
            (folder / name).mkdir()
            text = _CONFIG.format(name=name, port=port, route=route, routes=routes)
            (folder / name / "server.conf").write_text(text)

    def credentials(self, principal):
        """These servers let anyone in: rights are tested against a pool's own."""
        return Credentials(principal, SEED)

    def start(self, *names):
        for name in names:
            with (self._folder / f"{name}.log").open("w") as log:
                command = [self._program, "--config", "server.conf"]
                self._processes[name] = subprocess.Popen(
                    command, cwd=self._folder / name, stdout=log, stderr=log
                )
        for name in names:
            eventually(lambda log=self._folder / f"{name}.log": "is ready" in log.read_text(), 60)

    def found(self, *names):
        """Starts a new cluster. Two new servers of three now and then never elect a leader."""
        logs = [self._folder / f"{name}.log" for name in names]
        for _ in range(_FOUNDINGS):
            self.start(*names)
            with contextlib.suppress(AssertionError):
                return eventually(lambda: any(_ELECTED in log.read_text() for log in logs))
            self.kill(*names)
            for name in names:
                shutil.rmtree(self._folder / name / "jetstream")
        raise AssertionError(f"nats-server has elected no leader in {_FOUNDINGS} tries")

    def kill(self, *names):
        for name in names or list(self._processes):
            process = self._processes.pop(name)
            process.kill()
            process.wait()


async def placement(bus, stream):
    """The stream's leader, and how many servers have all of it. Asked of the servers directly."""
    try:
        info = orjson.loads(await bus.call(f"$JS.API.STREAM.INFO.{stream}", b"", 2))
    except BusError:
        return None, 0
    group = info.get("cluster", {})
    return group.get("leader"), 1 + sum(peer["current"] for peer in group.get("replicas", ()))
