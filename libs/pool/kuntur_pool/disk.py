"""The pool's own small files: written whole or not at all, versioned, and locked."""

import codecs
import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

import msgspec

from kuntur_pool.errors import PoolError, explained

FORMAT = 1
CHECK_DISK = "check the folder's owner and the free space"


class Stored(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT


S = TypeVar("S", bound=Stored)


class Owner(NamedTuple):
    uid: int
    gid: int = -1

    @classmethod
    def of(cls, path: Path) -> "Owner | None":
        """None unless it is another account, and this one can give files away."""
        status = path.stat()
        return cls(status.st_uid, status.st_gid) if os.geteuid() == 0 != status.st_uid else None

    def take(self, path: Path) -> None:
        with explained(f"give {path} to user {self.uid}", "only root can do that"):
            os.lchown(path, *self)


def write_whole(path: Path, data: bytes, mode: int = 0o600, owner: Owner | None = None) -> None:
    with writing_whole(path, mode, owner) as file:
        file.write(data)


@contextmanager
def writing_whole(path: Path, mode: int = 0o600, owner: Owner | None = None) -> Iterator[IO[bytes]]:
    """Readers see the old contents or the new, also after a power cut."""
    draft = path.with_name(f".draft-{os.urandom(6).hex()}")
    with explained(f"write {path}", CHECK_DISK):
        if not path.parent.is_dir():
            raise PoolError(f"cannot write {path}: its folder is missing; make {path.parent} first")
        try:
            with os.fdopen(
                os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb"
            ) as file:
                if owner:
                    with explained(f"give {path} to user {owner.uid}", "only root can do that"):
                        os.fchown(file.fileno(), *owner)
                yield file
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def store(path: Path, value: Stored, mode: int = 0o600, owner: Owner | None = None) -> None:
    write_whole(path, msgspec.json.format(msgspec.json.encode(value)) + b"\n", mode, owner)


def load(path: Path, kind: type[S], cure: str) -> S | None:
    """None if there is no such file. `cure` says what to do about a damaged one."""
    with explained(f"read {path}", "run this as the account that owns it"):
        try:
            data = path.read_bytes().removeprefix(codecs.BOM_UTF8)
        except (FileNotFoundError, NotADirectoryError):
            return None
    try:
        if (found := msgspec.json.decode(data, type=Stored).format) != FORMAT:
            raise PoolError(
                f"{path} has format {found}, and this Kuntur reads format {FORMAT}; "
                "use the version of Kuntur that wrote it"
            )
        return msgspec.json.decode(data, type=kind)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PoolError(f"{path} is damaged: {error}; {cure}") from None


class Lock:
    """An exclusive lock that ends with its holder. Child processes do not inherit it."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    @contextmanager
    def at(cls, path: Path) -> Iterator["Lock"]:
        """Opens the lock without taking it."""
        with explained(f"open {path}", "run this as the account that owns the pool"):
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        try:
            yield cls(descriptor)
        finally:
            os.close(descriptor)

    def take(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_EX)

    def try_to_take(self) -> bool:
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True
