"""Whether a disk is running out."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from kuntur_pool.errors import PoolError
from kuntur_proto.admin import Finding

_FULL_BYTES = 16 << 20
_LOW_BYTES, _LOW_SHARE = 1 << 30, 0.05
_NO_ROOM_BYTES = 2 << 20
"""A write of the bus's largest message may have failed."""


def has_run_out(folder: Path, below_bytes: int = _NO_ROOM_BYTES) -> bool:
    try:
        return shutil.disk_usage(folder).free < below_bytes
    except OSError:
        return False


def has_room(folder: Path) -> bool:
    return not has_run_out(folder, _FULL_BYTES)


def require_room(store: Path) -> None:
    """A server that starts on a full disk may leave out streams, as if they had been deleted."""
    if not has_room(store):
        raise PoolError(
            f"nats-server is not started while the disk of {store} has under "
            f"{_FULL_BYTES >> 20} MiB free; make room there"
        )


def check_room(folder: Path, contents: str) -> Iterator[Finding]:
    try:
        total, _, free = shutil.disk_usage(folder)
    except OSError:
        return
    text = f"the disk of {contents}, {folder}, has {free >> 20} MiB free"
    if free < _FULL_BYTES:
        yield Finding("disk", text, "make room there")
    elif free < min(_LOW_BYTES, _LOW_SHARE * total):
        yield Finding("disk", text, "make room there before it is full", "warning")
