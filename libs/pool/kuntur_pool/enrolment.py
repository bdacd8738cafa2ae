"""Who may connect to a pool: every change of its keys, and how its servers come to know of it."""

import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from kuntur_bus.credentials import Credentials
from kuntur_bus.errors import BusError, NoConnectionError, NotAdmittedError
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import Lock, Owner, write_whole
from kuntur_pool.errors import PoolError
from kuntur_pool.keys import (
    BusSecrets,
    all_credentials,
    bus_secrets,
    create_credentials,
    read_credentials,
)
from kuntur_pool.layout import Layout
from kuntur_pool.nats_config import USERS_FILE, user_lines, users_file
from kuntur_pool.roster import wait_until
from kuntur_pool.tickets import Ticket
from kuntur_proto.subjects import Principal

_START_S = 60
_FOREIGN_RELOAD_S = 5
_COMMAND_S = 120


@contextmanager
def changing_keys(
    directory: PoolDirectory, tell: Literal["always", "if changed", "never"] = "always"
) -> Iterator[list[str]]:
    """Keys that are made or deleted in this block are in force on every server when it ends.

    The list then holds a warning for each server of which that is not certain.
    """
    warnings: list[str] = []
    with Lock.at(directory.credentials_folder / "lock") as lock:
        lock.take()
        yield warnings
        if (layout := directory.layout()) is None:
            return
        secrets = bus_secrets(directory.credentials_folder)
        folders = [directory.credentials_folder, *directory.node_folders()]
        everyone = [c for folder in folders for c in all_credentials(folder)]
        lines = user_lines([*everyone, secrets.archivist()])
        witness = secrets.witness_seed("\n".join(lines))
        text = users_file(layout.account, lines, witness).encode()
        file = directory.nats_folder / USERS_FILE
        # This outlasts a process that dies between writing the file and telling the servers.
        untold = directory.credentials_folder / "untold"
        if not file.exists() or file.read_bytes() != text:
            write_whole(untold, b"")
            write_for_nats(file, text)
        if tell == "always" or (tell == "if changed" and untold.exists()):
            warnings += _announce(directory, layout, secrets, witness)
            untold.unlink(missing_ok=True)


def enrol(directory: PoolDirectory, principal: Principal) -> Credentials:
    """For a process that runs in the pool's home. They are new if it had none."""
    folder = directory.credentials_folder
    with changing_keys(directory, tell="if changed"):
        return read_credentials(folder, principal) or create_credentials(folder, principal)


def home_ticket(directory: PoolDirectory, principal: Principal) -> Ticket:
    """Raises PoolError if the pool is one that `kuntur up` runs, and is down."""
    servers, layout = directory.servers(), directory.require_home()
    return Ticket(tuple(servers), (enrol(directory, principal),), layout.ca, layout.schedd)


def write_for_nats(path: Path, data: bytes) -> None:
    """The file belongs to whoever owns its folder."""
    write_whole(path, data, owner=Owner.of(path.parent))


def _announce(
    directory: PoolDirectory, layout: Layout, secrets: BusSecrets, witness: str
) -> list[str]:
    if server := directory.roster().server():
        # It may have read the old file, and not be listening yet.
        wait_until(lambda: directory.is_listening(server.pid) or not server.is_alive(), _START_S)
    elif layout.from_knobs:
        return []
    if layout.on_change:
        _run(layout.on_change, directory.nats_folder)

    def tell(url: str) -> str | None:
        return _tell(url, layout, secrets, witness, directory.nats_folder / USERS_FILE)

    # In threads, because the caller may have an event loop of its own.
    with ThreadPoolExecutor() as threads:
        return list(filter(None, threads.map(tell, layout.urls_from_home)))


def _tell(url: str, layout: Layout, secrets: BusSecrets, witness: str, file: Path) -> str | None:
    """What stands in the way, if the server is not known to have the new users file."""
    import asyncio

    from kuntur_bus.servers import admits, reload_server

    def has_it() -> bool:
        return asyncio.run(admits(url, witness, layout.ca))

    try:
        if not layout.is_foreign:
            asyncio.run(reload_server(url, secrets.reload_seed, layout.ca))
        if wait_until(has_it, _FOREIGN_RELOAD_S if layout.is_foreign and layout.on_change else 0):
            return None
    except NotAdmittedError:
        return f"{url} does not run with this pool's configuration; restart it in {file.parent}"
    except NoConnectionError as error:
        return f"{error}; it learns of this when it starts, or from the next 'kuntur init'"
    except BusError as error:
        return str(error)
    if layout.is_foreign:
        return f"{url} has not read the new {file}; bring it there, and reload that server"
    return f"{url} has an old copy of {file}; copy the new one there, and run 'kuntur init'"


def _run(command: str, folder: Path) -> None:
    cure = "the servers may not know of the change, so put that right and run 'kuntur init'"
    try:
        subprocess.run(
            command,
            shell=True,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            timeout=_COMMAND_S,
            check=True,
        )
    except subprocess.SubprocessError as error:
        raise PoolError(f"{str(error).rstrip('.')}; {cure}") from None
