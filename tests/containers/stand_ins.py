"""Debian 13 in the shape of the two official images, for machines that can pull neither."""

import os

from tests.images import Image

_PIP = {name: os.environ[name] for name in ("PIP_INDEX_URL",) if name in os.environ}

# As python:slim: `python` and `pip` in /usr/local, no compiler, no curl, no ps.
PYTHON = Image(
    "python",
    ("python3-venv", "ca-certificates"),
    (
        "RUN python3 -m venv /usr/local",
        "ENV PIP_CERT=/etc/ssl/certs/ca-certificates.crt",
        *(f"ENV {name}={value}" for name, value in _PIP.items()),
        'CMD ["python3"]',
    ),
)

# As nats:alpine: BusyBox's tools, and an entrypoint that takes flags or a whole command.
NATS = Image(
    "nats",
    ("nats-server", "busybox"),
    (
        "WORKDIR /usr/local/bin",
        "RUN mv /usr/sbin/nats-server . && ln -s /usr/bin/busybox wget"
        r" && printf '#!/bin/sh\n"
        r"""case "${1--}" in -*) exec nats-server "$@";; esac\nexec "$@"\n'"""
        " > docker-entrypoint.sh && chmod 755 docker-entrypoint.sh",
        "WORKDIR /",
        "EXPOSE 4222 6222 8222",
        'ENTRYPOINT ["docker-entrypoint.sh"]',
        'CMD ["nats-server", "--config", "/etc/nats/nats-server.conf"]',
    ),
)


def images():
    """Compose's variables. Where one is set already, the tests use that image instead."""
    wanted = {"KUNTUR_PYTHON_IMAGE": PYTHON, "KUNTUR_NATS_IMAGE": NATS}
    return {name: os.environ.get(name) or image.tag() for name, image in wanted.items()}
