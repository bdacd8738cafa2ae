"""A backup's file: a line that names its format, then gzip of counted records and their SHA-256."""

import gzip
import hashlib
import re
import struct
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO

import msgspec

from kuntur_bus.backup.parts import Part
from kuntur_pool.errors import PoolError
from kuntur_proto.wire import Message

FORMAT = 1
_FIRST_LINE = re.compile(rb"kuntur backup ([0-9]{1,9})\n")
_LENGTH = struct.Struct(">I")
_MAX_RECORD_BYTES = 128 << 20


class Heading(Message, frozen=True, tag="heading"):
    taken_at: float
    uids: dict[str, int]
    """The assigned ones, by user. Jobs carry them, so they belong to the state, not to the keys."""


class HomeFile(Message, frozen=True, tag="file"):
    path: bytes
    """Below the pool's home."""
    mode: int
    data: bytes

    def __post_init__(self) -> None:
        path = PurePosixPath(self.path.decode(errors="replace"))
        if path.is_absolute() or ".." in path.parts or not path.parts or b"\0" in self.path:
            raise ValueError("a file lies outside the pool's home")


class _End(Message, frozen=True, tag="end"):
    sha256: str


Record = Heading | HomeFile | Part


class ArchiveWriter:
    def __init__(self, file: IO[bytes]) -> None:
        file.write(b"kuntur backup %d\n" % FORMAT)
        self._packed = gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0)
        self._digest = hashlib.sha256()

    def add(self, record: Record | _End) -> None:
        data = msgspec.msgpack.encode(record)
        if len(data) > _MAX_RECORD_BYTES:
            raise PoolError("a file of the pool's home is too large for a backup; move it away")
        self._digest.update(data)
        self._packed.write(_LENGTH.pack(len(data)) + data)

    def finish(self) -> None:
        """An archive that lacks this is refused."""
        self.add(_End(self._digest.hexdigest()))
        self._packed.close()


def is_archive(file: IO[bytes]) -> bool:
    return _FIRST_LINE.fullmatch(file.readline(64)) is not None


def read_archive(file: IO[bytes], name: str) -> Iterator[Record]:
    """From its start. Damage may show only at the end, so read all before acting on any."""
    file.seek(0)
    if not (first := _FIRST_LINE.fullmatch(file.readline(64))):
        raise PoolError(f"{name} is not a backup; name a file that 'kuntur backup' has written")
    if int(first[1]) != FORMAT:
        raise PoolError(
            f"{name} has format {int(first[1])}, and this Kuntur reads format {FORMAT}; "
            "use the version of Kuntur that wrote it"
        )
    try:
        with gzip.GzipFile(fileobj=file, mode="rb") as packed:
            yield from _records(packed)
    except (EOFError, struct.error):
        raise _damaged(name, "it ends too early") from None
    except (ValueError, zlib.error, gzip.BadGzipFile, msgspec.DecodeError) as error:
        raise _damaged(name, str(error)) from None


def _records(packed: gzip.GzipFile) -> Iterator[Record]:
    decoder = msgspec.msgpack.Decoder(Record | _End)
    digest = hashlib.sha256()
    while True:
        (length,) = _LENGTH.unpack(packed.read(_LENGTH.size))
        if length > _MAX_RECORD_BYTES:
            raise ValueError("a record has an impossible length")
        record = decoder.decode(data := packed.read(length))
        if isinstance(record, _End):
            if record.sha256 != digest.hexdigest() or packed.read(1):
                raise ValueError("its checksum does not match")
            return
        digest.update(data)
        yield record


def _damaged(name: str, fault: str) -> PoolError:
    return PoolError(f"the backup {name} is damaged: {fault}; use another copy, or an earlier one")
