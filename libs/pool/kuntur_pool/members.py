"""Those who hold a ticket to a pool: users, nodes, and the routers of other sites.

All are made and removed inside `changing_keys`, and get their ticket from `issue`.
"""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from kuntur_bus.credentials import Credentials
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import CHECK_DISK, Owner
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.keys import (
    all_credentials,
    create_credentials,
    delete_credentials,
    file_stem,
    read_credentials,
)
from kuntur_pool.tickets import Ticket, write_ticket
from kuntur_pool.user_records import choose_account, with_uid
from kuntur_proto.subjects import Principal, Role, escape, unescape


class Node(NamedTuple):
    name: str
    credentials: list[Credentials]


def add_user(
    directory: PoolDirectory, name: str, *, admin: bool, local: bool | None = None
) -> Credentials:
    """A user who is there already keeps their key. `local` is as for `choose_account`."""
    folder, principal = directory.credentials_folder, Principal(Role.USER, name)
    if not admin and name in directory.config(Role.SCHEDD).names("QUEUE_SUPER_USERS"):
        raise PoolError(f"QUEUE_SUPER_USERS makes {name} an admin; add --admin if that is meant")
    known = read_credentials(folder, principal)
    if known and known.admin != admin:
        raise PoolError(
            f"{name} is {'an' if known.admin else 'no'} admin; to change that, "
            f"run 'kuntur user rm {name}' first, which keeps their jobs"
        )
    uid = choose_account(directory, name, local)
    return with_uid(directory, known or create_credentials(folder, principal, admin=admin), uid)


def remove_user(directory: PoolDirectory, name: str) -> bool:
    """Returns whether there was one."""
    return delete_credentials(directory.credentials_folder, Principal(Role.USER, name))


def users(directory: PoolDirectory) -> list[Credentials]:
    everyone = all_credentials(directory.credentials_folder)
    return [credentials for credentials in everyone if credentials.principal.role is Role.USER]


def add_node(
    directory: PoolDirectory, name: str, services: Sequence[Principal], *, any_name: bool = False
) -> list[Credentials]:
    """Each node has keys of its own, also for a replica, so that it can be removed alone."""
    folder = _node_folder(directory, name)
    wanted = {(service, any_name and service.role is Role.STARTD) for service in services}
    if known := all_credentials(folder):
        if {(c.principal, c.any_name) for c in known} != wanted:
            raise PoolError(
                f"the node {name} has other services; run 'kuntur node rm {name}' first"
            )
        return known
    for service, is_any in wanted:
        file_stem(service)
        if service.role is Role.STARTD and not is_any:
            _require_unused(directory, service)
    with explained(f"make {folder}", CHECK_DISK):
        folder.parent.mkdir(0o700, exist_ok=True)
        folder.mkdir(0o700, exist_ok=True)
    for service, is_any in wanted:
        create_credentials(folder, service, any_name=is_any)
    return all_credentials(folder)


def remove_node(directory: PoolDirectory, name: str) -> bool:
    """Returns whether there was one."""
    folder = _node_folder(directory, name)
    if existed := folder.exists():
        with explained(f"delete {folder}", "run this as the account that owns the pool"):
            shutil.rmtree(folder)
    return existed


def nodes(directory: PoolDirectory) -> list[Node]:
    return [Node(unescape(path.name), all_credentials(path)) for path in directory.node_folders()]


def add_site(directory: PoolDirectory, name: str) -> Credentials:
    folder, principal = directory.credentials_folder, Principal(Role.ROUTER, name)
    return read_credentials(folder, principal) or create_credentials(folder, principal)


def remove_site(directory: PoolDirectory, name: str) -> bool:
    """Returns whether there was one."""
    return delete_credentials(directory.credentials_folder, Principal(Role.ROUTER, name))


def issue(
    directory: PoolDirectory,
    credentials: Sequence[Credentials],
    path: Path,
    *,
    servers: Sequence[str] | None = None,
    owner: Owner | None = None,
) -> Ticket:
    """Writes a ticket. `servers` are for a holder who reaches the pool by other names."""
    layout = directory.require_home()
    schedd = layout.schedd or directory.supervised_schedd()
    ticket = Ticket(tuple(servers or layout.urls), tuple(credentials), layout.ca, schedd)
    write_ticket(path, ticket, owner)
    return ticket


def _require_unused(directory: PoolDirectory, startd: Principal) -> None:
    for folder in (directory.credentials_folder, *directory.node_folders()):
        if (known := read_credentials(folder, startd)) and not known.any_name:
            raise PoolError(f"the pool has a startd named {startd.name} already; choose another")


def _node_folder(directory: PoolDirectory, name: str) -> Path:
    file_stem(Principal(Role.STARTD, name))
    return directory.nodes_folder / escape(name)
