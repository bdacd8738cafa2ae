"""The NATS server that `kuntur up` runs: where it listens, and how it is started."""

import random
import socket
from pathlib import Path

import psutil

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.enrolment import enrol
from kuntur_pool.errors import PoolError
from kuntur_pool.home import configure, own_certificate
from kuntur_pool.layout import LOOPBACK, Endpoint, Layout, Server

__all__ = ["enrol", "free_port", "prepare"]

_PORTS = range(20000, 32768)
"""Below the ports that Linux gives to outgoing connections, one of which could otherwise take the
server's while it restarts."""


def prepare(directory: PoolDirectory, program: Path, port: int) -> list[str]:
    """Writes the configuration, and returns the command to run in the `nats` folder.

    `port` is for a pool that has been told of no other.
    """
    layout = directory.layout()
    if layout is None or layout.from_knobs:
        _configure_from_knobs(directory, port)
    elif len(layout.servers) > 1 or layout.is_foreign:
        raise PoolError(
            f"'kuntur init' has made the pool in {directory.path} for servers that are started "
            "in another way; start them, and run each service with 'kuntur serve'"
        )
    elif place := directory.config().origin("NATS_LISTEN"):
        message = "NATS_LISTEN is not for a pool that 'kuntur init' has made"
        raise InputError(Diagnostic(message, place, "remove it, and give that command --listen"))
    for stale in directory.nats_folder.glob("*.ports"):
        stale.unlink()
    config = directory.nats_folder / "server.conf"
    return [str(program), "--config", str(config), "--ports_file_dir", "."]


def free_port(preferred: int) -> int:
    """The last start's port is preferred: services that were started by hand still call it."""
    for port in filter(None, [preferred, *random.SystemRandom().sample(_PORTS, 100)]):
        try:
            with socket.create_server((LOOPBACK, port)):
                return port
        except OSError as error:
            cause = error.strerror
    raise PoolError(
        f"cannot listen on {LOOPBACK}: {cause}; check that the loopback interface is up"
    )


def listening_place(config: Config) -> Endpoint | None:
    try:
        return Endpoint.parse(text) if (text := config.text("NATS_LISTEN")) else None
    except ValueError as error:
        raise InputError(
            Diagnostic(f"NATS_LISTEN: {error}", config.origin("NATS_LISTEN"))
        ) from None


def _configure_from_knobs(directory: PoolDirectory, port: int) -> None:
    config = directory.config()
    listens_at = reached_at = listening_place(config) or Endpoint(LOOPBACK, port)
    hosts = [listens_at.host]
    if listens_at.is_everywhere:
        reached_at = Endpoint(config.text("FULL_HOSTNAME"), listens_at.port)
        hosts = [reached_at.host, config.text("HOSTNAME"), *_own_addresses()]
    certificate = None if listens_at.is_loopback else own_certificate(directory, hosts)
    layout = Layout(
        (Server(reached_at, listens_at),),
        tls=certificate is not None,
        ca=certificate.ca if certificate else None,
        from_knobs=True,
    )
    configure(directory, layout, certificate)


def _own_addresses() -> list[str]:
    return [
        address.address.partition("%")[0]
        for addresses in psutil.net_if_addrs().values()
        for address in addresses
        if address.family in (socket.AF_INET, socket.AF_INET6)
    ]
