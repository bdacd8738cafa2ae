"""A run's inputs: small ones are sent at once, and large ones if the machine has no copy."""

import hashlib
import os
import time
from typing import NamedTuple

from msgspec.structs import replace

from kuntur_pool.parcels import Packer, Source, walk
from kuntur_proto.files import Bookmark, Bulk, Parcel
from kuntur_schedd.deputy.calls import ReadInputs

BULK_BYTES = 64 * 1024
"""Anything smaller costs less to send than to ask about."""

_FINE_TICK_S, _COARSE_TICK_S = 0.02, 2.0


class _Survey(NamedTuple):
    size: int
    version: str
    settled_at: float
    """A change before this time might leave the file's times, and so the version, as they are."""


class InputReader:
    """Reads one bulk, or all that comes before the next."""

    def __init__(self, call: ReadInputs) -> None:
        self._call = call
        self._packer: Packer | None = None
        self._next_bulk: Bulk | None = None

    def continues(self, call: ReadInputs) -> bool:
        position = self._packer and self._packer.position
        return (position, self._call.bulk) == (call.start, call.bulk)

    def read(self) -> Parcel:
        sources, first = self._call.sources, self._call.start.source if self._call.start else 0
        if self._packer is None:
            end = first + 1 if self._call.bulk else self._find_bulk(first)
            self._packer = Packer(sources[:end], self._call.start)
        parcel = self._packer.pack()
        if parcel.rest is None and self._call.bulk and first < len(sources):
            return replace(parcel, bulk=Bulk(first, _survey(sources[first]).version))
        if parcel.rest is None and (bulk := self._next_bulk):
            rest = Bookmark(bulk.source + 1, b"") if bulk.source + 1 < len(sources) else None
            return Parcel(parcel.pieces, rest, bulk)
        return parcel

    def _find_bulk(self, first: int) -> int:
        sources, start = self._call.sources, self._call.start
        begun = bool(start and start.name)
        for index in range(first + begun, len(sources)):
            if (survey := _survey(sources[index])).size >= BULK_BYTES:
                time.sleep(min(max(survey.settled_at - time.time(), 0), _COARSE_TICK_S))
                self._next_bulk = Bulk(index, survey.version)
                return index
        return len(sources)


def _survey(source: Source) -> _Survey:
    """No program can set a file's ctime, so an edit shows even if size and mtime are put back."""
    digest = hashlib.sha256(b"%d" % os.geteuid())  # what another account has read proves nothing
    size = changed_ns = 0
    for entry in walk([source], Bookmark(0, b"")):
        status = entry.status
        identity = status.st_dev, status.st_ino, status.st_mode, status.st_size
        digest.update(repr((entry.name, identity, status.st_mtime_ns, status.st_ctime_ns)).encode())
        size += status.st_size
        changed_ns = max(changed_ns, status.st_ctime_ns)
    tick_s = _FINE_TICK_S if changed_ns % 10**9 else _COARSE_TICK_S
    return _Survey(size, digest.hexdigest(), changed_ns / 1e9 + tick_s)
