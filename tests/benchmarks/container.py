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
_ENTER = """\
"$0" {uid} {python} && chown ann "$TMPDIR" "$PYTHONPYCACHEPREFIX" &&
exec setpriv --reuid=ann --regid=ann --clear-groups /opt/venv/bin/python -m tests.benchmarks "$@"
"""


def run_inside(arguments):
    """The exit status. The pools' files are on this machine's own filesystem, not an overlay."""
    _BYTECODE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        environ = {
            "HOME": "/home/ann",
            "TMPDIR": folder,
            "PYTHONPYCACHEPREFIX": _BYTECODE,
            "_CONDOR_NATS_SERVER": "/opt/nats-server",
        }
        name = f"kuntur-bench-{os.getpid()}"
        options = ["--rm", "--init", "--network=none", "--hostname=localhost", f"--name={name}"]
        options += volumes(find_nats_server(load_config(None)), folder, _BYTECODE)
        options += [f"--workdir={ROOT}", *(f"--env={k}={v}" for k, v in environ.items())]
        enter = [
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
                docker("rm", "--force", name)
