"""The image with Debian's HTCondor and Slurm. `python -m tests.peers.image` builds it ahead."""

import os
import sys
from pathlib import Path

from tests.images import Image

PEERS = Image("peers", ("condor", "munge", "slurm-wlm", "procps"))
UID = os.getuid() or 1500
"""Ann's. HTCondor takes no jobs from root."""
PYTHON = Path(sys.executable).resolve().relative_to(Path(sys.base_prefix).resolve())
"""With UID, the arguments of `site/python`."""


def volumes(nats_program, *writable, below=""):
    """Options that bring this checkout, its Python and these folders into a container."""
    root = Path(__file__).parents[2]
    mounts = {
        sys.base_prefix: "/opt/python:ro",
        f"{sys.prefix}/lib": "/opt/venv/lib:ro",
        nats_program: "/opt/nats-server:ro",
        root: f"{root}:ro",
        **{folder: folder for folder in writable},
    }
    return [f"--volume={here}:{below}{there}" for here, there in mounts.items()]


if __name__ == "__main__":
    print(PEERS.tag())
