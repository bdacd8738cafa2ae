"""A pool that `kuntur init` has made, whose servers and services each test starts by itself."""

import contextlib
import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from kuntur_pool.directory import PoolDirectory
from kuntur_pool.nats_server import free_port
from tests.conftest import LOG_FOLDERS
from tests.pool_fixture import KUNTUR, MACHINE, command
from tests.waiting import eventually

SERVICES = ("collector", "negotiator", "schedd", "startd")


def free_ports(count):
    ports = set()
    while len(ports) < count:
        ports.add(free_port(0))
    return list(ports)


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Deployment:
    def __init__(self, folder, nats_program):
        self.folder, self.home, self.logs = folder, folder / "home", folder / "logs"
        self.directory = PoolDirectory(self.home)
        self.logs.mkdir()
        self._nats_program = nats_program
        self._processes = []

    def kuntur(self, *args, pool="home", check=True, in_process=True, **knobs):
        environ = self._environ(pool, knobs)
        return command(args, self.folder, environ, check, in_process=in_process)

    def init(self, *options, servers=1, scheme="tls"):
        ports = free_ports(2 * servers)
        self.ports = ports[:servers]
        self.options = [f"--server={scheme}://localhost:{port}" for port in self.ports]
        if servers > 1:
            self.options += [f"--route=localhost:{port}" for port in ports[servers:]]
        return self.kuntur("init", *self.options, *options)

    def start_servers(self):
        files = sorted(self.directory.nats_folder.glob("server*.conf"))
        return [self.start_server(file, port) for file, port in zip(files, self.ports, strict=True)]

    def start_server(self, file, port):
        server = self.start(file.stem, [self._nats_program, "--config", file], cwd=file.parent)
        eventually(lambda: server.poll() or is_open(port))
        assert server.poll() is None, self.log(file.stem)
        return server

    def serve(self, service, *args, pool=None, log=None, prefix=(), environ=None, **knobs):
        environ = self._environ(pool or f"tickets/{service}", knobs) | (environ or {})
        return self.start(log or service, [*prefix, KUNTUR, "serve", service, *args], env=environ)

    def start(self, log, argv, **options):
        with (self.logs / f"{log}.log").open("ab") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._processes.append(subprocess.Popen(argv, **streams, **options))
        return self._processes[-1]

    def log(self, name):
        return (self.logs / f"{name}.log").read_text()

    def await_log(self, name, text):
        eventually(lambda: text in self.log(name), 90)

    def close(self):
        services = [process for process in self._processes if KUNTUR in process.args]
        for process in services:
            process.terminate()
        for process in services:
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(10)
        for process in self._processes:
            process.kill()
            process.wait()

    def _environ(self, pool, knobs):
        machine = dict(line.replace(" ", "").split("=") for line in MACHINE.splitlines())
        return {
            **os.environ,
            **{f"_CONDOR_{name}": value for name, value in (machine | knobs).items()},
            "KUNTUR_POOL": str(self.folder / pool),
            "XDG_STATE_HOME": str(self.folder / "state"),
        }


@pytest.fixture
def deployment(request, nats_program):
    # Jobs of other accounts cannot enter pytest's own folders.
    with (
        tempfile.TemporaryDirectory(prefix="kuntur-") as folder,
        contextlib.closing(Deployment(Path(folder), nats_program)) as made,
    ):
        made.folder.chmod(0o755)
        request.node.stash.setdefault(LOG_FOLDERS, []).append(made.logs)
        yield made
