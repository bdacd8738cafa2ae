"""A pool's NATS server: its configuration, its port, and who may connect to it.

The server runs in the pool's `nats` folder, so its configuration holds no path to be quoted.
"""

import json
import random
import signal
import socket
from pathlib import Path

from kuntur_bus.credentials import REPLY_PERMISSIONS, Credentials, Permissions, permissions
from kuntur_pool.directory import PoolDirectory, account_name
from kuntur_pool.disk import Lock, write_whole
from kuntur_pool.errors import PoolError
from kuntur_pool.keys import (
    all_credentials,
    create_credentials,
    delete_credentials,
    public_key,
    read_credentials,
)
from kuntur_pool.logs import Log
from kuntur_pool.roster import HOST, NATS, wait_until
from kuntur_proto.subjects import Principal, Role

_PORTS = range(20000, 32768)
"""Below the ports that Linux gives to outgoing connections, one of which could otherwise take the
server's while it restarts."""
_RELOAD_S = 60

_CONFIG = """\
# Written by `kuntur up` at every start.
listen: "{host}:{port}"
ports_file_dir: "."
jetstream {{
  store_dir: "."
  # The default syncs every two minutes: a power cut would lose acknowledged jobs.
  sync_interval: always
}}
include "users.conf"
"""


def prepare(directory: PoolDirectory, program: Path, port: int) -> list[str]:
    """Writes the configuration, and returns the command to run in the `nats` folder."""
    # Also keeps the list of users from being empty, which would let anyone in.
    enrol(directory, Principal(Role.USER, account_name()))
    for stale in directory.nats_folder.glob("*.ports"):
        stale.unlink()
    config = directory.nats_folder / "server.conf"
    write_whole(config, _CONFIG.format(host=HOST, port=port).encode())
    return [str(program), "--config", str(config)]


def is_listening(directory: PoolDirectory, pid: int) -> bool:
    """The server writes this file once its streams are loaded and its port is open."""
    return any(directory.nats_folder.glob(f"*_{pid}.ports"))


def free_port(preferred: int) -> int:
    """The last start's port is preferred: services that were started by hand still call it."""
    for port in filter(None, [preferred, *random.SystemRandom().sample(_PORTS, 100)]):
        try:
            with socket.create_server((HOST, port)):
                return port
        except OSError as error:
            cause = error.strerror
    raise PoolError(f"cannot listen on {HOST}: {cause}; check that the loopback interface is up")


def enrol(directory: PoolDirectory, principal: Principal) -> Credentials:
    """A principal's credentials, new if it had none. A running server accepts them on return."""
    folder = directory.credentials_folder
    with Lock.at(folder / "lock") as lock:
        lock.take()
        credentials = read_credentials(folder, principal) or create_credentials(folder, principal)
        _write_users(directory)
    return credentials


def expel(directory: PoolDirectory, principal: Principal) -> None:
    """Deletes its credentials. A running server has cut it off on return."""
    with Lock.at(directory.credentials_folder / "lock") as lock:
        lock.take()
        delete_credentials(directory.credentials_folder, principal)
        _write_users(directory)


def _write_users(directory: PoolDirectory) -> None:
    users = directory.nats_folder / "users.conf"
    text = _users(all_credentials(directory.credentials_folder)).encode()
    if not users.exists() or users.read_bytes() != text:
        write_whole(users, text)
        _reload(directory)


def _users(everyone: list[Credentials]) -> str:
    users = []
    for credentials in everyone:
        users.append(_user(credentials.seed, permissions(credentials.principal)))
        if credentials.reply_seed:
            users.append(_user(credentials.reply_seed, REPLY_PERMISSIONS))
    lines = [
        "# Written from the files in ../credentials.",
        "authorization { users: [",
        *users,
        "]}",
    ]
    return "\n".join(lines) + "\n"


def _user(seed: str, allowed: Permissions) -> str:
    # To the server, an empty list of what is allowed means that everything is.
    rules = {
        action: {"allow": subjects} if subjects else {"deny": [">"]}
        for action, subjects in allowed._asdict().items()
    }
    return "  " + json.dumps({"nkey": public_key(seed), "permissions": rules})


def _reload(directory: PoolDirectory) -> None:
    """Drops no connection. A server that dies meanwhile reads the new file when it is restarted."""
    if (server := directory.roster().server()) is None:
        return
    # Early in its start, the signal would end the server.
    wait_until(lambda: is_listening(directory, server.pid) or not server.is_alive(), _RELOAD_S)
    log = Log(directory.log_file(NATS))
    server.signal(signal.SIGHUP)

    def reloaded() -> bool:
        return "Reloaded server configuration" in log.text() or not server.is_alive()

    wait_until(lambda: reloaded() or "Failed to reload" in log.text(), _RELOAD_S)
    if not reloaded():
        raise PoolError(f"nats-server did not take the new credentials; {log.ending()}")
