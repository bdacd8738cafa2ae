"""Measuring and removing a directory tree that a job has shaped, without following its links."""

import contextlib
import os
import stat

_DIRECTORY = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def tree_bytes(path: bytes) -> int:
    """The size of the files that can be seen while the tree changes. Hard links count once."""
    total = 0
    linked: dict[int, int] = {}
    pending = [path]
    while pending:
        with contextlib.suppress(OSError):
            directory = os.open(here := pending.pop(), _DIRECTORY)
            try:
                with os.scandir(directory) as entries:
                    for entry in entries:
                        try:
                            status = entry.stat(follow_symlinks=False)
                        except OSError:
                            continue
                        if stat.S_ISDIR(status.st_mode):
                            pending.append(os.path.join(here, os.fsencode(entry.name)))
                        elif status.st_nlink > 1:
                            linked[status.st_ino] = _size(status)
                        else:
                            total += _size(status)
            finally:
                os.close(directory)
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
