"""Runs one service of a pool in the foreground."""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path

from msgspec import structs

from kuntur_classad import InputError
from kuntur_config import Config
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.enrolment import home_ticket
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.keys import file_stem
from kuntur_pool.log_lines import Lines, LogSettings, log_to_stderr
from kuntur_pool.pulse import tell_systemd
from kuntur_pool.states import own_state
from kuntur_pool.tickets import Ticket
from kuntur_pool.user_records import uid_in_use
from kuntur_proto.subjects import POOL, Principal, Role, is_guest

_NAME_KNOBS = {Role.SCHEDD: "SCHEDD_NAME", Role.STARTD: "STARTD_NAME"}
_LOOK_S = 0.2
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


@dataclass(frozen=True, slots=True)
class ServiceContext:
    principal: Principal
    config: Config
    state: Path
    """This service's own private directory. No other process uses it while this one lives."""
    pool: Path


def installed_services() -> EntryPoints:
    return entry_points(group="kuntur.services")


@contextmanager
def without_blas_threads() -> Iterator[None]:
    """Loading numpy would start a thread for each core, for algebra that no service does."""
    is_ours = _BLAS_THREADS not in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    try:
        yield
    finally:
        if is_ours:
            del os.environ[_BLAS_THREADS]


def default_name(directory: PoolDirectory, role: Role) -> str:
    if role not in _NAME_KNOBS:
        return POOL
    config = directory.config(role)
    if role is Role.SCHEDD and not config.origin("SCHEDD_NAME"):
        layout = directory.layout()
        if layout and layout.schedd:
            return layout.schedd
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
    # Until the service takes these over, there is nothing to wind up. An exception could be lost.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: os._exit(0))
    signal.signal(signal.SIGHUP, lambda *_: None)
    systemd = os.environ.pop("NOTIFY_SOCKET", None)
    # Commands import this module too, and have no use for these.
    from kuntur_bus.service import Replication, Shell, run_service
    from kuntur_pool.accounts import install_rules, rules_of
    from kuntur_pool.dashboard import Dashboard
    from kuntur_pool.monitoring import Monitor
    from kuntur_pool.reloading import Reloading

    services = installed_services()
    if role not in services.names:
        known = ", ".join(sorted(services.names))
        raise PoolError(f"there is no service '{role}'; choose one of {known}")
    directory = directory or PoolDirectory.locate()
    _await_pool(directory)
    name, ticket = _admission(directory, Role(role), name)
    with without_blas_threads():
        service = services[role].load()
    if role == Role.WEB:
        service = partial(
            Dashboard, service, directory.ticket_file if directory.has_ticket else ticket
        )
    load = partial(directory.config, role, name)
    me, lines = Principal(Role(role), name), Lines(role, name)
    log_to_stderr(lines)

    def make(shell: Shell) -> Reloading:
        lines.instance = shell.bus.instance
        monitor.attend(shell)
        context = ServiceContext(shell.bus.principal, config, state.path, directory.path)
        return Reloading(shell, service(shell, context), config, load, lines)

    def tell() -> None:
        tell_systemd(systemd)
        ready()

    def at_work() -> None:
        monitor.at_work()
        tell()

    status = 1
    with own_state(directory.state_folder, me, tell) as state:
        try:
            config = load()
            lines.configure(LogSettings.read(config))
            monitor = Monitor(me, config, directory, state.path)
            install_rules(rules_of(config, may_be_root=_may_be_root(directory)))
            replication = Replication(
                state.identity, config.integer("SEAT_TIMEOUT"), config.integer("STREAM_REPLICAS")
            )
            servers, [credentials] = ticket.servers, ticket.credentials
            status = run_service(
                servers, credentials, make, at_work, replication, ticket.ca, monitor.watching()
            )
            if status != 1:
                monitor.ended_well()
        except* InputError as refusals:
            print(refusals.exceptions[0], file=sys.stderr)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, signal.SIG_IGN)
    return status


def _may_be_root(directory: PoolDirectory) -> bool:
    """Root's jobs may, where every key is within reach anyway, unless root has given that up."""
    return not directory.has_ticket and uid_in_use(directory, "root") is None


def _await_pool(directory: PoolDirectory) -> None:
    """Services start in any order, also before whatever makes their pool or their ticket."""

    def lack() -> str | None:
        file = directory.ticket_file
        if directory.has_ticket:
            # One that is being copied is empty at first.
            with explained(f"read {file}", "run this as the account that owns it"):
                return None if file.exists() and file.stat().st_size else f"the ticket {file}"
        if (layout := directory.layout()) is None:
            return f"the ticket {file}, or for 'kuntur init' or 'kuntur up' to make a pool there"
        if layout.from_knobs and not directory.is_up():
            return f"the pool in {directory.path}, which is not running; 'kuntur up' starts it"
        return None

    said = None
    while lacking := lack():
        if lacking != said:
            print(f"waiting for {lacking}", file=sys.stderr)
        said = lacking
        time.sleep(_LOOK_S)


def _admission(directory: PoolDirectory, role: Role, name: str | None) -> tuple[str, Ticket]:
    """The service's name, and a ticket with only its credentials."""
    if not directory.has_ticket:
        name = default_name(directory, role) if name is None else name
        file_stem(Principal(role, name))
        return name, home_ticket(directory, principal_of(role, name))
    ticket = directory.ticket()
    if (own := ticket.credentials_of(role)) is None or is_guest(own.principal):
        raise PoolError(
            f"{directory.ticket_file} is the ticket of the {ticket.holder}, and not of a {role}; "
            f"the pool's admin makes one with 'kuntur node add NAME --service {role}'"
        )
    if name is None:
        name = default_name(directory, role) if own.any_name else own.principal.name
    principal = principal_of(role, name)
    if principal != own.principal and not own.any_name:
        raise PoolError(
            f"{directory.ticket_file} is for the {own.principal}, not for {name}; "
            "leave out --name, or have the pool's admin add a node of that name"
        )
    with explained(f"make {directory.state_folder}", "set KUNTUR_POOL to a folder of your own"):
        directory.path.mkdir(0o755, parents=True, exist_ok=True)
        directory.state_folder.mkdir(0o700, exist_ok=True)
    return name, replace(ticket, credentials=(structs.replace(own, principal=principal),))
