"""What a pool's home knows of its users besides their keys: whose account is assigned, and how.

Changes are made inside `changing_keys`.
"""

import pwd
import time
from pathlib import Path

from msgspec.structs import replace

from kuntur_bus.credentials import Credentials
from kuntur_pool.accounts import assignable_uids, other_holder
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import CHECK_DISK, Stored, load, store
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.keys import write_credentials
from kuntur_proto.subjects import escape

_CURE = "put it back from a copy: without it, its uid could be given to someone else"


class UserRecord(Stored, frozen=True):
    """It outlasts the user's key, as their jobs and files do."""

    name: str
    added: float
    uid: int | None = None
    """Theirs for ever, also while `is_local`."""
    is_local: bool = False


def user_records(directory: PoolDirectory) -> list[UserRecord]:
    paths = sorted(_folder(directory).glob("*.json"))
    return [record for path in paths if (record := load(path, UserRecord, _CURE))]


def read_user(directory: PoolDirectory, name: str) -> UserRecord | None:
    return load(_folder(directory) / f"{escape(name)}.json", UserRecord, _CURE)


def write_user(directory: PoolDirectory, record: UserRecord) -> None:
    with explained(f"make {_folder(directory)}", CHECK_DISK):
        _folder(directory).mkdir(0o700, exist_ok=True)
    store(_folder(directory) / f"{escape(record.name)}.json", record)


def uid_in_use(directory: PoolDirectory, name: str) -> int | None:
    record = read_user(directory, name)
    return None if record is None or record.is_local else record.uid


def choose_account(directory: PoolDirectory, name: str, local: bool | None = None) -> int | None:
    """The uid that their jobs get. Without `local`, it stays as it is; and a new user has the
    account of that name, if this machine has one."""
    record = read_user(directory, name)
    if local is None:
        local = record.is_local if record else _has_account(name)
    chosen = replace(record or UserRecord(name, time.time()), is_local=local)
    if not local and chosen.uid is None:
        chosen = replace(chosen, uid=_new_uid(directory, name))
    if chosen != record:
        write_user(directory, chosen)
    return None if local else chosen.uid


def with_uid(directory: PoolDirectory, credentials: Credentials, uid: int | None) -> Credentials:
    if credentials.uid != uid:
        credentials = replace(credentials, uid=uid)
        write_credentials(directory.credentials_folder, credentials)
    return credentials


def _has_account(name: str) -> bool:
    try:
        return pwd.getpwnam(name).pw_uid != 0 or name == "root"
    except KeyError:
        return False


def _new_uid(directory: PoolDirectory, name: str) -> int:
    uids, taken = assignable_uids(directory.config()), {r.uid for r in user_records(directory)}
    for uid in uids:
        if uid not in taken and not other_holder(uid, name):
            return uid
    raise PoolError(
        f"no uid from {uids.start} to {uids.stop - 1} is left for {name}; "
        "widen ASSIGNED_UID_MIN and ASSIGNED_UID_MAX, here and on every machine"
    )


def _folder(directory: PoolDirectory) -> Path:
    return directory.credentials_folder / "users"
