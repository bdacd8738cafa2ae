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
from kuntur_pool.disk import CHECK_DISK, Lock
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.keys import file_stem
from kuntur_pool.nats_server import enrol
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
    """Returns the exit status. `ready` is called when this process, or its twin, is at work."""
    # The supervisor imports this module too, and has no use for a client of the bus.
    from kuntur_bus.service import Shell, run_service
    from kuntur_pool.reloading import Reloading

    services = installed_services()
    if role not in services.names:
        known = ", ".join(sorted(services.names))
        raise PoolError(f"there is no service '{role}'; choose one of {known}")
    directory = directory or PoolDirectory.locate()
    servers = directory.servers()
    name = default_name(directory, Role(role)) if name is None else name
    # One negotiator at a time keeps the accounts, and one router serves the schedds. So all of a
    # kind share a lock, and the others stand by.
    holder = Principal(Role(role), POOL if role in (Role.NEGOTIATOR, Role.ROUTER) else name)
    state = directory.state_folder / file_stem(holder)
    with explained(f"make {state}", CHECK_DISK):
        state.mkdir(0o700, exist_ok=True)
    service = services[role].load()

    load = partial(directory.config, role, name)

    def make(shell: Shell) -> Reloading:
        context = ServiceContext(shell.bus.principal, load(), state, directory.path)
        return Reloading(shell, service(shell, context), context.config, load)

    status = 1
    with Lock.at(state / "lock") as lock:
        if not lock.try_to_take():
            print(f"{role} {name} is already running; standing by to take over", file=sys.stderr)
            ready()
            lock.take()
        try:
            credentials = enrol(directory, principal_of(Role(role), name))
            status = run_service(servers, credentials, make, ready)
        except* InputError as refusals:
            print(refusals.exceptions[0], file=sys.stderr)
    return status
