"""Outputs wait in a hidden directory next to their destination, until a rename shows them whole."""

import contextlib
import errno
import os
import re
import stat
from collections.abc import Iterable
from typing import NamedTuple

from kuntur_pool.destinations import Destinations
from kuntur_pool.manifest import NOWHERE
from kuntur_pool.parcels import STAGING_PREFIX, FileError, blaming, name_parts, unpack
from kuntur_pool.trees import remove_tree
from kuntur_proto.files import Piece


class _Place(NamedTuple):
    final: bytes
    staging: bytes
    staged: bytes


def stage(to: Destinations, pieces: Iterable[Piece]) -> None:
    stagings: set[bytes] = set()
    changed: set[bytes] = set()
    for piece in pieces:
        place = _place(to, piece.name)
        if (piece.directory or b"/" in piece.name) and not to.directories:
            raise _unasked(piece.name)
        if place.final == NOWHERE:
            continue
        with blaming(place.final):
            if place.staging not in stagings:
                stagings.add(place.staging)
                _make_staging(to, place.staging)
            _write(piece, place.staged)
        if piece.last:
            changed |= {os.path.dirname(place.staged), os.path.dirname(place.staging)}
    _sync(changed)


def stream(to: Destinations, piece: Piece) -> None:
    """Writes where the user sees it at once. The staged copy takes its place at the end."""
    if (path := _place(to, piece.name).final) != NOWHERE:
        with blaming(path):
            os.stat(to.iwd)
            if _kind(path) not in (None, stat.S_IFREG):
                raise FileError(path, errno.EEXIST, "it is not a regular file")
            unpack(piece, path)


def publish(to: Destinations, names: list[bytes]) -> None:
    """What cannot be moved stays staged: a repeat then fails too, and the data is not lost."""
    tops = set(names)
    inner = [name for name in to.named if b"/" in name and name.partition(b"/")[0] in tops]
    changed: set[bytes] = set()
    errors = []
    only_parents = {name.partition(b"/")[0] for name in inner}.difference(to.named)
    for name in (*names, *inner):
        if name in only_parents and not to.other_files:
            continue
        try:
            place = _place(to, name)
            _move(place.staged, place.final, changed)
        except FileError as error:
            errors.append(error)
    _sync(changed)
    if errors:
        raise errors[0]
    for directory in _directories(to):
        with contextlib.suppress(OSError, ValueError):
            remove_tree(_staging(to, directory))


def sweep(to: Destinations) -> None:
    """Removes what the job's earlier runs have staged, in case a crash came before their discard.

    The run's name is JOB-NUMBER-SECRET. A later run's files are spared: this call may be late.
    """
    job, number, _ = to.run.split(b"-")
    earlier = re.compile(re.escape(STAGING_PREFIX + job) + rb"-(\d+)-\w+")
    for directory in _directories(to):
        with contextlib.suppress(OSError, ValueError):
            for found in filter(None, map(earlier.fullmatch, os.listdir(directory))):
                if int(found[1]) < int(number):
                    remove_tree(os.path.join(directory, found[0]))


def _directories(to: Destinations) -> set[bytes]:
    return {to.iwd, *(os.path.dirname(_resolve(path)) for path in to.named.values())}


def _write(piece: Piece, path: bytes) -> None:
    try:
        unpack(piece, path, sync=True)
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(path)  # on a full disk, this makes room for stdout and stderr
        raise


def _place(to: Destinations, name: bytes) -> _Place:
    """The sender chooses only the name. The job's ad decides where that leads."""
    parts = name_parts(name)
    for length in range(len(parts), 0, -1):
        if (path := to.named.get(b"/".join(parts[:length]))) is not None:
            with blaming(path):
                root, below = _resolve(path), parts[length:]
            break
    else:
        if not to.other_files or parts[0].startswith(STAGING_PREFIX):
            raise _unasked(name)
        root, below = os.path.join(to.iwd, parts[0]), parts[1:]
    directory, base = os.path.split(root)
    staging = _staging(to, directory)
    final = root if root == NOWHERE else os.path.join(root, *below)
    return _Place(final, staging, os.path.join(staging, base, *below))


def _resolve(path: bytes) -> bytes:
    """A link that the ad names is followed. Any other is replaced."""
    return os.path.realpath(path) if os.path.islink(path) else path


def _staging(to: Destinations, directory: bytes) -> bytes:
    return os.path.join(directory, STAGING_PREFIX + to.run)


def _make_staging(to: Destinations, staging: bytes) -> None:
    os.stat(to.iwd)  # directories are made for remaps, but a removed Iwd is not brought back
    os.makedirs(staging, 0o700, exist_ok=True)


def _move(staged: bytes, final: bytes, changed: set[bytes]) -> None:
    """A directory is merged into one that exists."""
    pending = [(staged, final)]
    while pending:
        source, target = pending.pop()
        try:
            kind, existing = _kind(source), _kind(target)
            if kind == existing == stat.S_IFDIR:
                names = os.listdir(source)
                pending += [(os.path.join(source, n), os.path.join(target, n)) for n in names]
            elif kind is not None:
                if existing not in (None, stat.S_IFREG, stat.S_IFLNK, stat.S_IFDIR):
                    raise OSError(errno.EEXIST, "A device, socket or FIFO is in the way")
                os.rename(source, target)
                changed.add(os.path.dirname(target))
        except OSError as error:
            cause = f"{error.strerror}; the data is kept as '{os.fsdecode(source)}'"
            raise FileError(target, error.errno or errno.EIO, cause) from None


def _kind(path: bytes) -> int | None:
    try:
        return stat.S_IFMT(os.lstat(path).st_mode)
    except FileNotFoundError:
        return None


def _sync(directories: Iterable[bytes]) -> None:
    for directory in directories:
        # Some filesystems cannot sync a directory, and some directories can be written only.
        with contextlib.suppress(OSError):
            descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _unasked(name: bytes) -> FileError:
    return FileError(name, errno.EPERM, "the job does not ask for it")
