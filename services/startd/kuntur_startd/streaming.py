"""stream_output and stream_error: the submit machine's copy grows while the job runs.

This is only a preview, and never fails a run. The transfer at the end replaces the copy, and
reports whatever is wrong with its place.
"""

import asyncio
import contextlib
import errno
import os
import zlib
from collections.abc import AsyncIterator

from kuntur_bus.errors import BusError
from kuntur_bus.service import Shell
from kuntur_pool.deputy import Deputy, DeputyFaultError, DeputyLostError
from kuntur_proto.files import Piece, Stored, StreamOutput
from kuntur_proto.jobs import Failed
from kuntur_proto.subjects import Address, Role
from kuntur_startd.deputy.calls import Peek
from kuntur_startd.instructions import RunKey

_INTERVAL_S = 0.5
_ANSWER_S = 10.0


class Streamer:
    def __init__(
        self, shell: Shell, deputy: Deputy, key: RunKey, scratch: bytes, names: list[bytes]
    ) -> None:
        self._shell = shell
        self._deputy = deputy
        self._key = key
        self._scratch = scratch
        self._sent: dict[bytes, int | None] = dict.fromkeys(names)
        """How much of each the schedd has. None until an earlier run's copy has been emptied."""

    @contextlib.asynccontextmanager
    async def at_work(self) -> AsyncIterator[None]:
        """Ends with a last round, which is all that an evicted job leaves."""
        if not self._sent:
            yield
            return
        task = asyncio.create_task(self._keep_up())
        try:
            yield
        finally:
            task.cancel()
        await self._shell.briefly(self._catch_up())

    async def _keep_up(self) -> None:
        while True:
            await asyncio.sleep(_INTERVAL_S)
            await self._catch_up()

    async def _catch_up(self) -> None:
        with contextlib.suppress(BusError, DeputyLostError, DeputyFaultError):
            behind = True
            while behind:
                behind = False
                for name in self._sent:
                    behind |= await self._send(name)

    async def _send(self, name: bytes) -> bool:
        """Returns whether there is more."""
        schedd, claim, run = self._key
        found = await self._deputy.call(
            Peek(os.path.join(self._scratch, name), self._sent[name] or 0)
        )
        if isinstance(found, Failed) or (not found.data and found.offset == self._sent[name]):
            return False
        piece = Piece(
            name, 0o644, offset=found.offset, data=found.data, crc32=zlib.crc32(found.data)
        )
        answer = await self._shell.bus.request_any(
            Address(Role.SCHEDD, schedd),
            StreamOutput(claim, run, piece),
            Stored | Failed,
            _ANSWER_S,
        )
        if isinstance(answer, Stored):
            self._sent[name] = found.end
            return bool(found.more)
        if answer.subcode == errno.ENODATA:  # someone has removed or shortened the copy
            self._sent[name] = None
        return False
