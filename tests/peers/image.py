"""The image with Debian's HTCondor and Slurm. `python -m tests.peers.image` builds it ahead."""

from tests.images import Image

PEERS = Image("peers", ("condor", "munge", "slurm-wlm", "procps"))

if __name__ == "__main__":
    print(PEERS.tag())
