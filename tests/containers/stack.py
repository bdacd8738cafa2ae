"""A fresh copy of the checkout, and the pool that `docker compose up` makes in it."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from testcontainers.compose import DockerCompose

from kuntur_pool.nats_server import free_port
from tests.containers import stand_ins
from tests.images import docker
from tests.pool_fixture import KUNTUR, ROOT
from tests.waiting import eventually

BATCH, CLUSTER = "deploy/compose.batch.yaml", "deploy/compose.cluster.yaml"
LEDGER = "tests/containers/compose.ledger.yaml"
PATIENCE_S = 120
SCALABLE = ("collector", "negotiator", "job-router", "schedd", "startd")


class Stack:
    """`kuntur` runs on the host, as the user ann. A container goes by its host name."""

    def __init__(self, folder, overrides):
        self.clone, self.work = folder / "clone", folder / "work"
        self.ledger, self.ticket = self.clone / "ledger", folder / "ann.json"
        self.project = folder.name.replace("_", "-") + "0"
        self.image = f"kuntur-test-pool:{self.project}"
        self.ports = [free_port(0) for _ in range(3 if CLUSTER in overrides else 1)]
        self.environ = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("KUNTUR_", "COMPOSE_"))
        } | {"PATH": f"{KUNTUR.parent}:{os.environ['PATH']}"}
        self._files = ["compose.yaml", *overrides, LEDGER]
        self.containers = DockerCompose(self.clone, self._files, build=True, env_file=".env")

    def prepare(self):
        listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
            if (ROOT / name).is_file():
                (self.clone / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(ROOT / name, self.clone / name)
        self.work.mkdir()
        self.ledger.mkdir()
        self.ledger.chmod(0o777)
        variables = {
            "COMPOSE_PROJECT_NAME": self.project,
            "COMPOSE_FILE": ":".join(self._files),
            "KUNTUR_IMAGE": self.image,
            "KUNTUR_WEB_PORT": free_port(0),
            **stand_ins.images(),
            **dict(
                zip(("KUNTUR_PORT", "KUNTUR_PORT_2", "KUNTUR_PORT_3"), self.ports, strict=False)
            ),
        }
        (self.clone / ".env").write_text("".join(f"{k}={v}\n" for k, v in variables.items()))

    def configure(self, name, text):
        (file := self.clone / "deploy/config.d" / name).write_text(text)
        file.chmod(0o644)

    def run(self, *argv, cwd=None, check=True, timeout_s=2 * PATIENCE_S, **variables):
        done = subprocess.run(
            list(map(str, argv)),
            cwd=cwd or self.clone,
            env=self.environ | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout_s,
        )
        assert not check or done.returncode == 0, f"{argv}:\n{done.stdout}{done.stderr}"
        return done

    def compose(self, *arguments, **options):
        return self.run("docker", "compose", *arguments, **options)

    def admin(self, *arguments, **options):
        return self.compose("run", "--rm", "-T", "admin", "kuntur", *arguments, **options)

    def add_user(self, name, ticket):
        servers = [f"--server=tls://127.0.0.1:{port}" for port in self.ports]
        ticket.touch(0o600)
        ticket.write_text(self.admin("user", "add", name, *servers, "-o", "-").stdout)

    def kuntur(self, *arguments, cwd=None, **options):
        options = {"KUNTUR_POOL": str(self.ticket)} | options
        return self.run(KUNTUR, *arguments, cwd=cwd or self.work, **options)

    def listing(self, *arguments):
        return json.loads(self.kuntur(*arguments, "--json").stdout)

    def running(self, service):
        """The oldest first."""
        labels = {"project": self.project, "service": service}
        filters = [f"--filter=label=com.docker.compose.{k}={v}" for k, v in labels.items()]
        return docker("ps", "--quiet", *filters).split()[::-1]

    def instances(self, service):
        """The pool's word on those of a compose service, by container."""
        role, name = {"schedd": ("schedd", "main"), "batch": ("schedd", "batch")}.get(
            service, (service, None)
        )
        found = self.listing("status", "--services", role)
        return {one["host"]: one for one in found if name in (None, one["name"])}

    def holder(self, service):
        """The container that does what only one of the replicas may."""

        def holders():
            state = "active" if service in ("schedd", "batch") else "leading"
            return [
                host
                for host, one in self.instances(service).items()
                if one["state"] == state
                or (service == "job-router" and "schedd main" in one["holds"])
            ]

        return eventually(holders, PATIENCE_S)[0]

    def until_joined(self, service):
        """Until the pool knows of this service's running containers, and of no others."""
        wanted = set(self.running(service))

        def have_joined():
            found = self.instances(service)
            states = {one["state"] for one in found.values()}
            return set(found) == wanted and not states & {"starting", "silent"}

        eventually(have_joined, PATIENCE_S)

    def scale(self, **replicas):
        counts = {name.replace("_", "-"): count for name, count in replicas.items()}
        options = [f"--scale={service}={count}" for service, count in counts.items()]
        self.compose("up", "--detach", "--no-deps", *options, *counts)
        for service, count in counts.items():
            assert len(self.running(service)) == count
            self.until_joined(service)

    @contextlib.contextmanager
    def without(self, container):
        """Docker does not restart what `docker kill` has ended."""
        docker("kill", container)
        try:
            yield
        finally:
            docker("start", container)

    @contextlib.contextmanager
    def cut_off(self, container):
        network = f"{self.project}_default"
        docker("network", "disconnect", network, container)
        try:
            yield
        finally:
            docker("network", "connect", network, container)

    def stream_leader(self, stream):
        """The container of the NATS server that leads it, by that server's own word."""
        monitor = "http://127.0.0.1:8222/jsz?accounts=true&streams=true"

        def leaders():
            for service in ("nats", "nats-2", "nats-3"):
                for container in self.running(service):
                    said = docker("exec", container, "wget", "-qO-", monitor)
                    if _leads(json.loads(said), stream, service):
                        return container
            return None

        return eventually(leaders, PATIENCE_S)

    def logs(self, lines):
        said = self.compose("logs", "--timestamps", "--no-color", f"--tail={lines}", check=False)
        return "\n".join(sorted(said.stdout.splitlines(), key=lambda line: line.partition("|")[2]))


def _leads(report, stream, service):
    """With every replica up to date, so that the loss of this one is the only fault."""
    name = f"server-{service.partition('-')[2] or 1}"
    streams = (s for a in report.get("account_details", []) for s in a.get("stream_detail", []))
    group = next((s.get("cluster", {}) for s in streams if s["name"] == stream), {})
    followers = [replica["current"] for replica in group.get("replicas", [])]
    return group.get("leader") == name and followers == [True, True]


@contextlib.contextmanager
def fresh_clone(*overrides):
    with tempfile.TemporaryDirectory(prefix="kuntur-test-") as folder:
        stack = Stack(Path(folder), overrides)
        stack.prepare()
        try:
            yield stack
        finally:
            # Its layers stay, for the next build.
            stack.run("docker", "rmi", "--no-prune", stack.image, check=False)


@contextlib.contextmanager
def running_stack(config, *overrides):
    with fresh_clone(*overrides) as stack:
        stack.configure("50-test.conf", config)
        try:
            stack.containers.start()
            stack.add_user("ann", stack.ticket)
            yield stack
        except subprocess.CalledProcessError as error:
            said = (error.stdout + error.stderr).decode(errors="replace")[-4000:]
            raise AssertionError(f"{said}\n{stack.logs(30)}") from None
        finally:
            stack.compose("down", "--volumes", "--timeout=0", check=False)
