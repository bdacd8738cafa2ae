"""Runs one service of a pool in the foreground."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path

from kuntur_classad import InputError
from kuntur_config import Config
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.errors import PoolError
from kuntur_pool.nats_server import enrol
from kuntur_pool.states import own_state
from kuntur_proto.subjects import POOL, Principal, Role

_NAME_KNOBS = {Role.SCHEDD: "SCHEDD_NAME", Role.STARTD: "STARTD_NAME"}


@dataclass(frozen=True, slots=True)
class ServiceContext:
    principal: Principal
    config: Config
    state: Path
    """This service's own private directory. No other process uses it while this one lives."""
    pool: Path


def installed_services() -> EntryPoints:
    return entry_points(group="kuntur.services")


def default_name(directory: PoolDirectory, role: Role) -> str:
    if role not in _NAME_KNOBS:
        return POOL
    config = directory.config(role)
    return config.text(_NAME_KNOBS[role]) or config.text("FULL_HOSTNAME")


def principal_of(role: Role, name: str) -> Principal:
    """Collectors and negotiators of any name are replicas, which answer at one address."""
    return Principal(role, name if role in _NAME_KNOBS else POOL)


def serve(
    role: str,
    name: str | None,
    *,
    directory: PoolDirectory | None = None,
    ready: Callable[[], None] = lambda: None,
) -> int:
    """Returns the exit status. `ready` is called when this process is at work or stands by."""
    # The supervisor imports this module too, and has no use for a client of the bus.
    from kuntur_bus.service import Replication, Shell, run_service
    from kuntur_pool.reloading import Reloading

    services = installed_services()
    if role not in services.names:
        known = ", ".join(sorted(services.names))
        raise PoolError(f"there is no service '{role}'; choose one of {known}")
    directory = directory or PoolDirectory.locate()
    servers = directory.servers()
    name = default_name(directory, Role(role)) if name is None else name
    service = services[role].load()

    load = partial(directory.config, role, name)

    def make(shell: Shell) -> Reloading:
        context = ServiceContext(shell.bus.principal, config, state.path, directory.path)
        return Reloading(shell, service(shell, context), config, load)

    status = 1
    with own_state(directory.state_folder, Principal(Role(role), name), ready) as state:
        try:
            config = load()
            replication = Replication(
                state.identity, config.integer("SEAT_TIMEOUT"), config.integer("STREAM_REPLICAS")
            )
            credentials = enrol(directory, principal_of(Role(role), name))
            status = run_service(servers, credentials, make, ready, replication)
        except* InputError as refusals:
            print(refusals.exceptions[0], file=sys.stderr)
    return status
