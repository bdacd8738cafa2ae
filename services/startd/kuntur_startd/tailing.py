"""`kuntur tail`: a job's owner reads its files while it runs."""

import asyncio
import contextlib
import errno
import os
from collections.abc import Callable

from msgspec.structs import replace

from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Delivery
from kuntur_bus.errors import RefusedError
from kuntur_pool.deputy import Deputy, DeputyLostError
from kuntur_pool.manifest import NOWHERE
from kuntur_pool.parcels import FileError, name_parts
from kuntur_proto.jobs import Failed, JobId
from kuntur_proto.reasons import clip
from kuntur_proto.tail import Excerpt, NoSuchRun, Tail
from kuntur_proto.wire import Refusal
from kuntur_startd.deputy.calls import HOLD_S, Peek, Program
from kuntur_startd.instructions import Launch

_WAIT_S = 1.0
_LOOK_S = 0.1


class Window:
    """A run's files, as its owner may see them."""

    def __init__(self, launch: Launch, deputy: Deputy) -> None:
        self.launch = launch
        self.program: Program | None = None
        self.opened = False
        """The job's process has started. Until then its files may be an earlier run's."""
        self._deputy = deputy
        self._followed: set[bytes] = set()
        self._closed = False

    async def close(self) -> None:
        """No process is left, and scratch is about to go."""
        for path in list(self._followed) if self.opened else ():
            await self._deputy.call(Peek(path, -1, hold=True))
        self._closed = True

    async def read(self, request: Tail) -> Excerpt:
        closed, run = self._closed, self.launch.key.run
        if self.program is None:
            return Excerpt(run=run, final=closed)
        path = _path(self.program, request)
        if request.follow:
            self._followed.add(path)
        if not self.opened:
            return Excerpt(run=run, final=closed)
        found: Excerpt | Failed = await self._deputy.call(Peek(path, request.start, request.follow))
        if isinstance(found, Excerpt):
            return replace(found, run=run, final=closed and not found.more)
        if request.follow and found.subcode == errno.ENOENT and not closed:
            return Excerpt(run=run)
        raise RefusedError(Refusal(found.reason))


class Tails:
    def __init__(self, find: Callable[[str, JobId], Window | None]) -> None:
        self._find = find
        self._followed: dict[tuple[str, JobId, int], tuple[Window, asyncio.TimerHandle]] = {}
        """These can be read to their end after their run has gone."""

    async def answer(self, delivery: Delivery) -> Excerpt | NoSuchRun:
        request = delivery.message
        assert isinstance(request, Tail)
        if (window := self._window(request)) is None:
            return NoSuchRun()
        if (owner := window.launch.ad.string("Owner")) != delivery.sender.name:
            reason = f"job {request.job} belongs to {owner}, who alone may read its files"
            raise RefusedError(Refusal(clip(reason)))
        if request.follow:
            self._remember(window)
        until = monotonic() + _WAIT_S
        with contextlib.suppress(DeputyLostError):
            while True:
                excerpt = await window.read(request)
                if excerpt.data or excerpt.final or not request.follow or monotonic() > until:
                    return excerpt
                await asyncio.sleep(_LOOK_S)
        return NoSuchRun()

    def _window(self, request: Tail) -> Window | None:
        if request.run is None:
            return self._find(request.schedd, request.job)
        if followed := self._followed.get((request.schedd, request.job, request.run)):
            return followed[0]
        window = self._find(request.schedd, request.job)
        return window if window and window.launch.key.run == request.run else None

    def _remember(self, window: Window) -> None:
        key = window.launch.key.schedd, window.launch.job, window.launch.key.run
        if key in self._followed:
            self._followed[key][1].cancel()
        timer = asyncio.get_running_loop().call_later(HOLD_S, self._followed.pop, key)
        self._followed[key] = window, timer


def _path(program: Program, request: Tail) -> bytes:
    name = request.file or (program.stderr if request.stderr else program.stdout)
    if request.file:
        try:
            name_parts(os.path.normpath(name))
        except FileError:
            reason = f"'{os.fsdecode(name)}' is not a file below the job's directory"
            raise RefusedError(Refusal(clip(reason))) from None
    elif name == NOWHERE:
        stream, command = ("stderr", "error") if request.stderr else ("stdout", "output")
        hint = f"to keep it, submit the job with '{command} = FILE'"
        raise RefusedError(Refusal(f"job {request.job} throws its {stream} away", hint))
    return os.path.join(program.directory, name)
