"""A service's state directory, which belongs to one process at a time."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from kuntur_pool.disk import CHECK_DISK, Lock, write_whole
from kuntur_pool.errors import explained
from kuntur_pool.keys import file_stem
from kuntur_proto.subjects import Principal, Role


class OwnState(NamedTuple):
    path: Path
    identity: str
    """Whoever had this before has ended, so its seats need not be waited for."""


@contextmanager
def own_state(folder: Path, service: Principal, waiting: Callable[[], None]) -> Iterator[OwnState]:
    """The first that is free of `ROLE.NAME`, `ROLE.NAME.2` and so on.

    A startd waits for the first: only there can it find and end the jobs of its last boot.
    """
    stem = file_stem(service)
    for number in itertools.count(1):
        path = folder / (stem if number == 1 else f"{stem}.{number}")
        with explained(f"make {path}", CHECK_DISK):
            path.mkdir(0o700, exist_ok=True)
        with Lock.at(path / "lock") as lock:
            if not lock.try_to_take():
                if service.role is not Role.STARTD:
                    continue
                print(f"{service} is already running; standing by to take over", file=sys.stderr)
                waiting()
                lock.take()
            yield OwnState(path, _identity(path / "identity"))
            return


def _identity(path: Path) -> str:
    if not path.exists():
        write_whole(path, os.urandom(8))
    with explained(f"read {path}", CHECK_DISK):
        return path.read_bytes().hex()
