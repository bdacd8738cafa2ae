"""Copies of large inputs, for the account's next jobs.

Each is one file without a name: no job comes across it, and it ends with the deputy however that
ends. A job gets a copy of its own, which shares blocks where the filesystem can do that.
"""

import contextlib
import errno
import os
import shutil
import stat
import tempfile
import threading
from collections.abc import Iterable
from typing import IO, NamedTuple

from kuntur_pool.parcels import name_parts, open_to_write

_MAX_INPUTS = 256
"""Each takes a descriptor."""

_DISK_SHARE = 0.25
"""Of the space that would be free without the cache."""


class _Member(NamedTuple):
    name: bytes
    mode: int
    size: int


class _Copy(NamedTuple):
    contents: IO[bytes]
    """Of the members, one after another."""
    members: list[_Member]
    size: int


class InputCache:
    """Any failure is a miss: the transfer that follows reports whatever is really wrong."""

    def __init__(self, directory: bytes) -> None:
        self._directory = directory
        self._copies: dict[str, _Copy] = {}
        """By version, the least recently used first."""
        self._index = threading.Lock()
        self._keeping = threading.Lock()

    def recall(self, version: str, scratch: bytes) -> bool:
        """Whether the input is now in scratch."""
        with self._index:
            if (copy := self._copies.pop(version, None)) is None:
                return False
            self._copies[version] = copy
            contents = os.dup(copy.contents.fileno())
        try:
            _spread(contents, copy.members, scratch)
        except OSError:
            return False
        finally:
            os.close(contents)
        return True

    def keep(self, version: str, scratch: bytes, names: Iterable[bytes], most_bytes: int) -> None:
        """Takes an input from the scratch of a job that has not started yet."""
        with self._keeping, contextlib.suppress(OSError), contextlib.ExitStack() as unkept:
            members = [_member(scratch, name) for name in names]
            size = sum(member.size for member in members)
            if not self._make_room(size, most_bytes):
                return
            contents = unkept.enter_context(tempfile.TemporaryFile(dir=self._directory))
            for name, mode, length in members:
                if stat.S_ISREG(mode):
                    with open(os.path.join(scratch, name), "rb") as file:
                        _copy(file.fileno(), 0, length, contents.fileno())
            with self._index:
                self._copies[version] = _Copy(contents, members, size)
            unkept.pop_all()

    def give_way(self) -> bool:
        """Empties the cache. Returns whether that has freed anything."""
        with self._index:
            copies, self._copies = self._copies, {}
        for copy in copies.values():
            copy.contents.close()
        return bool(copies)

    def _make_room(self, size: int, most_bytes: int) -> bool:
        free = shutil.disk_usage(self._directory).free
        with self._index:
            used = sum(copy.size for copy in self._copies.values())
            limit = min(most_bytes, (free + used) * _DISK_SHARE)
            wanted = size if size <= limit else 0
            while used + wanted > limit or len(self._copies) >= _MAX_INPUTS:
                oldest = self._copies.pop(next(iter(self._copies)))
                oldest.contents.close()
                used -= oldest.size
        return size <= limit


def _member(scratch: bytes, name: bytes) -> _Member:
    status = os.lstat(os.path.join(scratch, *name_parts(name)))
    return _Member(name, status.st_mode, status.st_size if stat.S_ISREG(status.st_mode) else 0)


def _spread(contents: int, members: list[_Member], scratch: bytes) -> None:
    offset = 0
    for name, mode, size in members:
        path = os.path.join(scratch, name)
        if stat.S_ISDIR(mode):
            os.makedirs(path, stat.S_IMODE(mode), exist_ok=True)
            continue
        with open(open_to_write(path), "wb") as file:
            file.truncate()
            _copy(contents, offset, size, file.fileno())
            os.fchmod(file.fileno(), stat.S_IMODE(mode))
        offset += size


def _copy(source: int, offset: int, size: int, target: int) -> None:
    """Inside the kernel, and without moving the source's position, which threads share."""
    end = offset + size
    while offset < end:
        try:
            copied = os.copy_file_range(source, target, end - offset, offset)
        except (AttributeError, OSError):  # some builds of Python and some filesystems lack it
            copied = os.sendfile(target, source, offset, end - offset)
        if not copied:
            raise OSError(errno.ENODATA, "the file has shrunk")
        offset += copied
