"""Files into parcels and back, a bounded amount at a time. Both ends run in deputies."""

import contextlib
import errno
import os
import stat
import zlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from kuntur_proto.files import Bookmark, Parcel, Piece
from kuntur_proto.jobs import Failed
from kuntur_proto.reasons import clip

PARCEL_BYTES = 448 * 1024
"""A parcel fits one message on the bus."""

STAGING_PREFIX = b".kuntur-staging-"

_PIECE_COST_BYTES = 1024
"""Limits the files in a parcel, and so the time that the receiver takes to sync them."""

NEVER_BLOCK = os.O_NONBLOCK | os.O_NOCTTY
"""Opening a FIFO or a terminal waits for the other side, unless told not to."""


class Source(NamedTuple):
    path: bytes
    name: bytes
    """What the receiver is told. Empty for a directory of which only the contents are sent."""


class FileError(Exception):
    def __init__(self, path: bytes, number: int, cause: str = "") -> None:
        super().__init__(cause or os.strerror(number))
        self.path = path
        self.number = number

    def failure(self, action: str, side: str, code: int) -> Failed:
        reason = f"cannot {action} '{os.fsdecode(self.path)}' on the {side} machine: {self}"
        return Failed(clip(reason), code, self.number)


@contextlib.contextmanager
def blaming(path: bytes) -> Iterator[None]:
    """Turns what the system says into a FileError about the path that the user knows."""
    if b"\0" in path:
        raise FileError(path.replace(b"\0", b"\\0"), errno.EINVAL, "a name cannot contain NUL")
    try:
        yield
    except OSError as error:
        raise FileError(path, error.errno or errno.EIO) from None


class Entry(NamedTuple):
    source: int
    name: bytes
    path: bytes
    status: os.stat_result


class Packer:
    """Reads sources in a fixed order, so that a new packer can go on where another has stopped."""

    def __init__(self, sources: Sequence[Source], start: Bookmark | None = None) -> None:
        self.position = start
        """Where the next parcel begins."""
        self._entries = walk(sources, start or Bookmark(0, b""))
        self._entry: Entry | None = None

    def pack(self) -> Parcel:
        pieces: list[Piece] = []
        room = PARCEL_BYTES
        while entry := self._entry or next(self._entries, None):
            self._entry = entry
            at = self.position
            if at is None or (at.source, at.name) != entry[:2]:
                if at and at.offset:
                    raise _changed(at.name)
                self.position = at = Bookmark(entry.source, entry.name)
            room -= len(entry.name) + _PIECE_COST_BYTES
            if room <= 0:
                return Parcel(tuple(pieces), at)
            piece, self.position = _read(entry, at, room)
            pieces.append(piece)
            room -= len(piece.data)
            if piece.last:
                self._entry = None
        if self.position and self.position.offset:
            raise _changed(self.position.name)
        return Parcel(tuple(pieces))


def walk(sources: Sequence[Source], start: Bookmark) -> Iterator[Entry]:
    """The files and directories from `start` on, in the order in which they are sent."""
    resume = start.name.split(b"/")
    for index in range(start.source, len(sources)):
        pending = [top := sources[index]]
        while pending:
            path, name = source = pending.pop()
            with blaming(path):
                status = os.stat(path)
                if stat.S_ISDIR(status.st_mode):
                    if source is not top and os.path.islink(path):
                        raise FileError(path, errno.ELOOP, "it is a link to a directory")
                    pending += _children(source)
                elif not stat.S_ISREG(status.st_mode):
                    raise _irregular(path)
            if name and (index > start.source or name.split(b"/") >= resume):
                yield Entry(index, name, path, status)


def _children(directory: Source) -> list[Source]:
    return [
        Source(os.path.join(directory.path, name), os.path.join(directory.name, name))
        for name in sorted(os.listdir(directory.path), reverse=True)
        if not name.startswith(STAGING_PREFIX)
    ]


def _read(entry: Entry, at: Bookmark, room: int) -> tuple[Piece, Bookmark | None]:
    """The next piece of an entry, and where the entry goes on if it does."""
    mode = entry.status.st_mode & 0o777
    if stat.S_ISDIR(entry.status.st_mode):
        return Piece(entry.name, mode, directory=True), None
    with blaming(entry.path), open(os.open(entry.path, os.O_RDONLY | NEVER_BLOCK), "rb") as file:
        status = os.fstat(file.fileno())
        if not stat.S_ISREG(status.st_mode):
            raise _irregular(entry.path)
        version = f"{status.st_size}.{status.st_mtime_ns}"
        if at.offset and at.version != version:
            raise _changed(entry.path)
        file.seek(at.offset)
        data = file.read(room)
    end = at.offset + len(data)
    last = len(data) < room or end == status.st_size
    piece = Piece(entry.name, mode, offset=at.offset, data=data, crc32=zlib.crc32(data), last=last)
    return piece, None if last else Bookmark(at.source, at.name, end, version)


def _irregular(path: bytes) -> FileError:
    return FileError(path, errno.EINVAL, "it is neither a regular file nor a directory")


def _changed(path: bytes) -> FileError:
    return FileError(path, errno.ESTALE, "it changed while it was being sent")


def name_parts(name: bytes) -> list[bytes]:
    """Refuses a name that could lead out of the directory that it is put in."""
    parts = name.split(b"/")
    if b"\0" in name or not {b"", b".", b".."}.isdisjoint(parts):
        raise FileError(name, errno.EINVAL, "it is not a plain relative name")
    return parts


def unpack(piece: Piece, path: bytes, *, sync: bool = False) -> None:
    """Writes a piece. Writing it again, even after later ones, changes nothing."""
    if piece.directory:
        os.makedirs(path, piece.mode | stat.S_IRWXU, exist_ok=True)
        return
    if zlib.crc32(piece.data) != piece.crc32:
        raise OSError(errno.EBADMSG, "wrong checksum")
    with open(open_to_write(path), "wb") as file:
        status = os.fstat(file.fileno())
        if status.st_size < piece.offset:
            raise OSError(errno.ENODATA, "earlier pieces are missing")
        file.seek(piece.offset)
        file.write(piece.data)
        file.flush()
        if piece.last:
            if status.st_size > file.tell():
                file.truncate()
            os.fchmod(file.fileno(), piece.mode)
            if sync:
                os.fsync(file.fileno())


def open_to_write(path: bytes) -> int:
    flags = os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW | NEVER_BLOCK
    try:
        return os.open(path, flags, 0o600)
    except FileNotFoundError:  # a name may be listed with its directories
        os.makedirs(os.path.dirname(path), exist_ok=True)
        return os.open(path, flags, 0o600)
    except PermissionError:
        if not os.path.isfile(path):
            raise
    mode = stat.S_IMODE(os.stat(path).st_mode)  # a read-only file that is being sent again
    os.chmod(path, mode | stat.S_IWUSR)
    descriptor = os.open(path, flags)
    os.fchmod(descriptor, mode)
    return descriptor
