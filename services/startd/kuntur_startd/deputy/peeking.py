"""Reading a file that a job is still writing."""

import asyncio
import errno
import os
import stat

from kuntur_pool.parcels import NEVER_BLOCK, PARCEL_BYTES, FileError, blaming
from kuntur_proto.jobs import Failed, HoldCode
from kuntur_proto.tail import Excerpt
from kuntur_startd.deputy.calls import HOLD_S, Peek

_MAX_HELD = 256


class Peeker:
    def __init__(self) -> None:
        self._held: dict[bytes, tuple[int, asyncio.TimerHandle]] = {}
        """Open files that are being followed, so that their last lines outlast scratch."""

    async def peek(self, call: Peek) -> Excerpt | Failed:
        try:
            with blaming(call.path):
                descriptor = await self._open(call.path)
                try:
                    excerpt = await asyncio.to_thread(_read, descriptor, call)
                    if call.hold:
                        self._hold(call.path, descriptor)
                    return excerpt
                finally:
                    os.close(descriptor)
        except FileError as error:
            return error.failure("read", "execute", HoldCode.TRANSFER_OUTPUT_ERROR)

    async def _open(self, path: bytes) -> int:
        try:
            return await asyncio.to_thread(os.open, path, os.O_RDONLY | NEVER_BLOCK)
        except FileNotFoundError:
            if path not in self._held:
                raise
            return os.dup(self._held[path][0])

    def _hold(self, path: bytes, descriptor: int) -> None:
        self._let_go(path)
        if len(self._held) < _MAX_HELD:
            timer = asyncio.get_running_loop().call_later(HOLD_S, self._let_go, path)
            self._held[path] = os.dup(descriptor), timer

    def _let_go(self, path: bytes) -> None:
        if held := self._held.pop(path, None):
            os.close(held[0])
            held[1].cancel()


def _read(descriptor: int, call: Peek) -> Excerpt:
    status = os.fstat(descriptor)
    if not stat.S_ISREG(status.st_mode):
        raise FileError(call.path, errno.EINVAL, "it is not a regular file")
    size, start = status.st_size, call.start
    offset = max(size + start, 0) if start < 0 else start if start <= size else 0
    data = os.pread(descriptor, min(size - offset, PARCEL_BYTES), offset)
    return Excerpt(offset, data, more=bool(data) and offset + len(data) < size)
