"""Runs the benchmarks in the container that has HTCondor: every system alike, without a network."""

import contextlib
import os
import subprocess
import tempfile

from kuntur_config import load_config
from kuntur_pool.nats_program import find_nats_server
from tests.images import docker
from tests.peers.image import PEERS, PYTHON, UID, volumes
from tests.pool_fixture import ROOT

_BYTECODE = ROOT / ".bench/bytecode"
_COPY = "/copy"
_DEVICES = ("null", "zero", "random", "urandom")
_MOVE = f"""\
cp -a /bin /sbin /lib* /usr /etc /var /home /root /run /tmp {_COPY} && exec chroot {_COPY} "$@"
"""
_ENTER = """\
cd "$CHECKOUT" &&
"$0" {uid} {python} && chown ann "$TMPDIR" "$PYTHONPYCACHEPREFIX" &&
exec setpriv --reuid=ann --regid=ann --clear-groups /opt/venv/bin/python -m tests.benchmarks "$@"
"""


def run_inside(arguments):
    """The exit status. All runs in a copy of the image on this machine's own filesystem, since
    on an overlay each start of a program may cost twice as much."""
    _BYTECODE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        environ = {
            "CHECKOUT": ROOT,
            "HOME": "/home/ann",
            "TMPDIR": folder,
            "PYTHONPYCACHEPREFIX": _BYTECODE,
            "_CONDOR_NATS_SERVER": "/opt/nats-server",
        }
        name = f"kuntur-bench-{os.getpid()}"
        options = ["--rm", "--init", "--network=none", "--hostname=localhost", f"--name={name}"]
        options += volumes(find_nats_server(load_config(None)), folder, _BYTECODE, below=_COPY)
        options += ["--pid=host", f"--volume={_COPY}", f"--volume=/proc:{_COPY}/proc"]
        options += [f"--volume=/dev/{name}:{_COPY}/dev/{name}" for name in _DEVICES]
        options += [f"--env={name}={value}" for name, value in environ.items()]
        enter = [
            *("sh", "-c", _MOVE, "sh"),
            "sh",
            "-c",
            _ENTER.format(uid=UID, python=PYTHON),
            ROOT / "tests/peers/site/python",
        ]
        try:
            command = ["docker", "run", *options, PEERS.tag(), *enter, "--here", *arguments]
            return subprocess.run(command).returncode
        finally:
            with contextlib.suppress(RuntimeError):
                docker("rm", "--force", "--volumes", name)
