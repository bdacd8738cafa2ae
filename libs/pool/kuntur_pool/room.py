"""Whether a disk is running out."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from kuntur_proto.admin import Finding

_FULL_BYTES = 16 << 20
_LOW_BYTES, _LOW_SHARE = 1 << 30, 0.05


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
