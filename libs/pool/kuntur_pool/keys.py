"""Each principal's generated keys, in a file that only the pool's owner can read."""

import hmac
import os
from pathlib import Path
from typing import Self

import nkeys  # type: ignore[import-untyped]

from kuntur_bus.credentials import Credentials, uses_jetstream
from kuntur_pool.disk import CHECK_DISK, Stored, load, store
from kuntur_pool.errors import PoolError, explained
from kuntur_proto.subjects import POOL, Principal, Role, escape, unescape
from kuntur_proto.users import Uid

_MAX_NAME_CHARS = 200
"""Leaves room for a prefix within the 255 of a file's or a stream's name."""
_CURE = "delete it, and 'kuntur up' or 'kuntur serve' makes new credentials"


class KeyFile(Stored, frozen=True):
    role: Role
    name: str
    """Escaped as in subjects, because a name need not be valid UTF-8."""
    seed: str
    reply_seed: str | None = None
    admin: bool = False
    any_name: bool = False
    uid: Uid | None = None

    def __post_init__(self) -> None:
        if not self.name:
            raise ValueError("a key has no name")
        for seed in filter(None, (self.seed or "?", self.reply_seed)):
            try:
                public_key(seed)
            except (nkeys.NkeysError, ValueError):
                raise ValueError("a key is not an nkey seed") from None

    @classmethod
    def of(cls, credentials: Credentials) -> Self:
        role, name = credentials.principal
        keys = credentials.seed, credentials.reply_seed
        return cls(
            role, escape(name), *keys, credentials.admin, credentials.any_name, credentials.uid
        )

    def credentials(self) -> Credentials:
        principal = Principal(self.role, unescape(self.name))
        rights = self.admin, self.any_name, self.uid
        return Credentials(principal, self.seed, self.reply_seed, *rights)


class BusSecrets(Stored, frozen=True):
    reload_seed: str
    route_password: str

    def archivist(self) -> Credentials:
        """It may read and replace every stream, so it is in no ticket."""
        seed = _seed(hmac.digest(self.reload_seed.encode(), b"archivist", "sha256"))
        return Credentials(Principal(Role.ARCHIVIST, POOL), seed)

    def witness_seed(self, users: str) -> str:
        """A key that stands for this list of users."""
        return _seed(hmac.digest(self.reload_seed.encode(), users.encode(), "sha256"))


def bus_folder(folder: Path) -> Path:
    """Where a folder of credentials has those of the servers themselves."""
    with explained(f"make {folder / 'bus'}", CHECK_DISK):
        (folder / "bus").mkdir(0o700, exist_ok=True)
    return folder / "bus"


def bus_secrets(folder: Path) -> BusSecrets:
    """New if there are none."""
    path = bus_folder(folder) / "secrets.json"
    secrets = load(path, BusSecrets, "delete it, run 'kuntur init', and restart the servers")
    if secrets is None:
        store(path, secrets := BusSecrets(_new_seed(), os.urandom(24).hex()))
    return secrets


def read_credentials(folder: Path, principal: Principal) -> Credentials | None:
    return _read(_file(folder, principal))


def all_credentials(folder: Path) -> list[Credentials]:
    return [found for path in sorted(folder.glob("*.json")) if (found := _read(path))]


def create_credentials(
    folder: Path, principal: Principal, *, admin: bool = False, any_name: bool = False
) -> Credentials:
    reply_seed = _new_seed() if uses_jetstream(principal) else None
    credentials = Credentials(principal, _new_seed(), reply_seed, admin, any_name)
    write_credentials(folder, credentials)
    return credentials


def write_credentials(folder: Path, credentials: Credentials) -> None:
    store(_file(folder, credentials.principal), KeyFile.of(credentials))


def delete_credentials(folder: Path, principal: Principal) -> bool:
    """Returns whether there were any."""
    path = _file(folder, principal)
    with explained(f"delete {path}", "run this as the account that owns the pool"):
        existed = path.exists()
        path.unlink(missing_ok=True)
    return existed


def public_key(seed: str) -> str:
    key: bytes = nkeys.from_seed(bytearray(seed.encode())).public_key
    return key.decode()


def _new_seed() -> str:
    return _seed(os.urandom(32))


def _seed(secret: bytes) -> str:
    seed: bytes = nkeys.encode_seed(secret, nkeys.PREFIX_BYTE_USER)
    return seed.decode()


def _read(path: Path) -> Credentials | None:
    keys = load(path, KeyFile, _CURE)
    return None if keys is None else keys.credentials()


def _file(folder: Path, principal: Principal) -> Path:
    return folder / f"{file_stem(principal)}.json"


def file_stem(principal: Principal) -> str:
    if not principal.name or len(escape(principal.name)) > _MAX_NAME_CHARS:
        raise PoolError(
            f"a {principal.role} cannot be named '{principal.name}'; choose a name of 1 to "
            f"{_MAX_NAME_CHARS} characters, counting 3 for each byte outside A-Z a-z 0-9 _ -"
        )
    return principal.token
