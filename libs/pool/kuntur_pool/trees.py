"""Measuring and removing a directory tree that a job has shaped, without following its links."""

import contextlib
import os
import stat
from typing import NamedTuple

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
_STAGE_BYTES = 4000
_CROWD = 100
_SMALL_BYTES = 1 << 20


class Crowd(NamedTuple):
    """A directory of many small files, as it was last measured."""

    changed_ns: int
    small_bytes: int
    others: list[str]


def tree_bytes(path: bytes, crowds: dict[bytes, Crowd] | None = None) -> int:
    """The size of the files that can be seen while the tree changes. Hard links count once.

    Fills `crowds`. The small files of one that is in there already, and has neither gained nor
    lost a name, are taken to be as they were.
    """
    crowds = {} if crowds is None else crowds
    total = 0
    linked: dict[int, int] = {}
    pending = [path]
    while pending:
        with contextlib.suppress(OSError), contextlib.ExitStack() as opened:
            opened.callback(os.close, directory := _reach(here := pending.pop()))
            changed_ns = os.fstat(directory).st_ctime_ns
            if (crowd := crowds.get(here)) and crowd.changed_ns == changed_ns:
                small_bytes, names = crowd.small_bytes, crowd.others
            else:
                small_bytes, names = 0, os.listdir(directory)
            others = []
            for name in names:
                try:
                    status = os.lstat(name, dir_fd=directory)
                except OSError:
                    continue
                if stat.S_ISDIR(status.st_mode):
                    pending.append(os.path.join(here, os.fsencode(name)))
                elif status.st_nlink > 1:
                    linked[status.st_ino] = _size(status)
                elif status.st_size > _SMALL_BYTES:
                    total += _size(status)
                else:
                    small_bytes += _size(status)
                    continue
                others.append(name)
            total += small_bytes
            if len(names) - len(others) >= _CROWD:
                crowds[here] = Crowd(changed_ns, small_bytes, others)
    return total + sum(linked.values())


def remove_tree(path: bytes) -> int:
    """Removes it whatever its modes and depth. Returns the size of its files.

    Subdirectories are moved to the top before they are emptied, so depth costs neither stack nor
    descriptors, and a mount point stops us instead of being emptied.
    """
    try:
        top = _open(path, None)
    except FileNotFoundError:
        return 0
    except NotADirectoryError:
        os.unlink(path)
        return 0
    try:
        hoisted: list[bytes] = []
        total = _empty(top, top, hoisted)
        while hoisted:
            directory = _open(name := hoisted.pop(), top)
            try:
                total += _empty(directory, top, hoisted)
            finally:
                os.close(directory)
            os.rmdir(name, dir_fd=top)
    finally:
        os.close(top)
    os.rmdir(path)
    return total


def _reach(path: bytes) -> int:
    """Opens a directory in stages, since a tree can be deeper than a path may be long."""
    start, parent = 0, None
    while True:
        is_last = len(path) - start <= _STAGE_BYTES
        end = len(path) if is_last else path.rindex(b"/", start, start + _STAGE_BYTES)
        try:
            directory = os.open(path[start:end], _DIRECTORY, dir_fd=parent)
        finally:
            if parent is not None:
                os.close(parent)
        if is_last:
            return directory
        start, parent = end + 1, directory


def _open(name: bytes, parent: int | None) -> int:
    _unlock(name, parent, os.lstat(name, dir_fd=parent))
    return os.open(name, _DIRECTORY, dir_fd=parent)


def _empty(directory: int, top: int, hoisted: list[bytes]) -> int:
    total = 0
    for name in os.listdir(directory):
        status = os.lstat(name, dir_fd=directory)
        if stat.S_ISDIR(status.st_mode):
            _unlock(name, directory, status)
            hoisted.append(os.urandom(12).hex().encode())
            os.rename(name, hoisted[-1], src_dir_fd=directory, dst_dir_fd=top)
        else:
            os.unlink(name, dir_fd=directory)
            total += _size(status)
    return total


def _unlock(name: str | bytes, parent: int | None, status: os.stat_result) -> None:
    # Root needs no permission, and must not follow a link that has taken the directory's place.
    if stat.S_ISDIR(status.st_mode) and ~status.st_mode & stat.S_IRWXU and os.geteuid():
        os.chmod(name, stat.S_IRWXU, dir_fd=parent)


def _size(status: os.stat_result) -> int:
    """The holes in a sparse file take no space."""
    return min(status.st_size, status.st_blocks * 512) if stat.S_ISREG(status.st_mode) else 0
