"""A deputy: a small process that does a service's work as one account, without its credentials.

The kernel then does all the checking of permissions, and an account's hung filesystem stalls no
other account. Calls run side by side, and may be answered in any order.
"""

import asyncio
import contextlib
import itertools
import logging
import os
import socket
import subprocess
import sys
import traceback
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NoReturn, Protocol

import msgpack
import uvloop

from kuntur_bus.clock import monotonic
from kuntur_bus.heap import keep_heap_warm
from kuntur_pool.accounts import Account
from kuntur_proto.wire import Message, Refusal, decode_any, encode

log = logging.getLogger(__name__)

IDLE_S = 60
"""A deputy that has had no work for this long is dismissed."""

_NOTICE = 0
_RIDE_S = 0.005
_MAX_ANSWER_BYTES = 256 * 1024 * 1024
_MAX_CALL_BYTES = 2**31 - 1
"""A call may name a log for each of a million jobs."""
_THREADS = 32
_COMPLAINT_BYTES = 64 * 1024
_INTERPRETER_VARIABLES = ("PYTHONPATH", "PYTHONHOME", "PYTHONUSERBASE", "LD_LIBRARY_PATH", "HOME")


class DeputyLostError(Exception):
    """The deputy has died. The call may or may not have been carried out."""


class DeputyFaultError(Exception):
    """The deputy lives, but met an error that it has no answer for."""


def start_module(
    module: str,
    *arguments: str,
    stdin: int,
    stderr: int | None = None,
    variables: Mapping[str, str] | None = None,
) -> subprocess.Popen[bytes]:
    """Runs a module of Kuntur in a session of its own, with next to none of our environment."""
    needed = {name: os.environ[name] for name in _INTERPRETER_VARIABLES if name in os.environ}
    return subprocess.Popen(
        [sys.executable, "-P", "-X", "utf8", "-m", module, *arguments],
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        cwd="/",
        # A heap for each thread would cost megabytes, and Python's threads take turns anyway.
        env={**needed, "MALLOC_ARENA_MAX": "1", **(variables or {})},
        start_new_session=True,
    )


async def until_exit(pid: int) -> None:
    """Returns when a child process can be reaped."""
    loop = asyncio.get_running_loop()
    exited = asyncio.Event()
    descriptor = os.pidfd_open(pid)
    loop.add_reader(descriptor, exited.set)
    try:
        await exited.wait()
    finally:
        loop.remove_reader(descriptor)
        os.close(descriptor)


class _Channel(asyncio.Protocol):
    """Numbered messages, in both directions, over a socket."""

    def __init__(self, kinds: object, receive: Callable[[int, Any], None], most_bytes: int) -> None:
        self.closed = asyncio.Event()
        self._kinds = kinds
        self._receive = receive
        self._frames = msgpack.Unpacker(max_buffer_size=most_bytes)
        self._transport: asyncio.Transport | None = None
        self._unsent: list[bytes] = []

    async def run(self, end: socket.socket) -> None:
        """Returns when the other side has gone."""
        await asyncio.get_running_loop().create_unix_connection(lambda: self, sock=end)
        try:
            await self.closed.wait()
        finally:
            if self._transport:
                self._transport.abort()

    def send(self, number: int, message: Message) -> None:
        """A notice waits a moment for company, since each write wakes the other side."""
        self._unsent.append(msgpack.packb((number, encode(message))))
        if number != _NOTICE:
            self._flush()
        elif len(self._unsent) == 1:
            asyncio.get_running_loop().call_later(_RIDE_S, self._flush)

    def _flush(self) -> None:
        if self._transport and self._unsent:
            if not self._transport.is_closing():
                self._transport.write(b"".join(self._unsent))
            self._unsent.clear()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self._flush()

    def data_received(self, data: bytes) -> None:
        # What cannot be read raises, at which the event loop logs it and closes the connection.
        self._frames.feed(data)
        for number, body in self._frames:
            self._receive(number, decode_any(body, self._kinds))

    def connection_lost(self, error: Exception | None) -> None:
        self.closed.set()


class Deputy:
    """The service's end. Calls may be made at once, and are answered while `attend` runs."""

    def __init__(
        self,
        module: str,
        account: Account,
        answers: Any,
        *,
        variables: Mapping[str, str] | None = None,
        on_notice: Callable[[Any], None] = lambda notice: None,
    ) -> None:
        """`module` calls `serve`, and `answers` is the union of all that it sends."""
        self.account = account
        self.variables = variables or {}
        self._on_notice = on_notice
        self._channel = _Channel(answers | Refusal, self._receive, _MAX_ANSWER_BYTES)
        self._numbers = itertools.count(_NOTICE + 1)
        self._waiting: dict[int, asyncio.Future[Any]] = {}
        self._used_at = monotonic()
        self._end, far_end = socket.socketpair()
        with far_end:
            name = "" if account.is_assigned else account.name
            identity = name, str(account.uid), str(account.gid)
            # Our own stderr would let its jobs at the service's log, or at root's terminal.
            self._process = start_module(
                module,
                *identity,
                stdin=far_end.fileno(),
                stderr=subprocess.PIPE,
                variables=variables,
            )

    @property
    def pid(self) -> int:
        """Also of its process group and its session."""
        return self._process.pid

    @property
    def status(self) -> int | None:
        """Once `attend` has returned: its exit code, or minus the signal that ended it."""
        return self._process.returncode

    @property
    def lost(self) -> bool:
        return self._channel.closed.is_set()

    @property
    def idle(self) -> bool:
        return not self._waiting and monotonic() - self._used_at > IDLE_S

    async def attend(self, wind_up: Callable[[], Awaitable[None]] | None = None) -> None:
        """Returns when the deputy is gone. `wind_up` comes just before it is killed."""
        assert self._process.stderr is not None
        loop = asyncio.get_running_loop()
        os.set_blocking(complaints := self._process.stderr.fileno(), False)
        loop.add_reader(complaints, self._pass_on, complaints)
        try:
            await self._channel.run(self._end)
            for waiter in self._waiting.values():
                if not waiter.done():
                    waiter.set_exception(DeputyLostError())
            if wind_up:
                await wind_up()
        finally:
            self._process.kill()
            self._pass_on(complaints)
            loop.remove_reader(complaints)
            self._process.stderr.close()
        if self._process.returncode is None:
            await until_exit(self._process.pid)
            self._process.wait()

    async def call(self, message: Message) -> Any:
        if self.lost:
            raise DeputyLostError
        number = next(self._numbers)
        self._channel.send(number, message)
        self._waiting[number] = waiter = asyncio.get_running_loop().create_future()
        try:
            answer = await waiter
        finally:
            del self._waiting[number]
            self._used_at = monotonic()
        if isinstance(answer, Refusal):
            raise DeputyFaultError(answer.reason)
        return answer

    def dismiss(self) -> None:
        self._channel.closed.set()

    def _pass_on(self, complaints: int) -> None:
        with contextlib.suppress(BlockingIOError):
            if not (text := os.read(complaints, _COMPLAINT_BYTES)):
                asyncio.get_running_loop().remove_reader(complaints)
            for line in text.decode(errors="replace").splitlines():
                log.warning("a deputy of '%s' says: %s", self.account.name, ascii(line)[1:-1])

    def _receive(self, number: int, message: Message) -> None:
        if number == _NOTICE:
            self._on_notice(message)
        elif (waiter := self._waiting.get(number)) and not waiter.done():
            waiter.set_result(message)


Notify = Callable[[Message], None]


class Duty(Protocol):
    """What one kind of deputy does."""

    def answer(self, call: Any) -> Awaitable[Message]: ...

    def abandon(self) -> None:
        """The service has died, or has dismissed the deputy."""


def serve(calls: object, make_duty: Callable[[Notify], Duty]) -> NoReturn:
    """The deputy's end. Import everything first: the account may be unable to read the modules."""
    end = socket.socket(fileno=os.dup(0))
    _vacate_standard_streams()
    keep_heap_warm()
    uvloop.run(_serve(end, calls, make_duty))
    raise AssertionError("a deputy leaves by os._exit")


async def _serve(end: socket.socket, calls: object, make_duty: Callable[[Notify], Duty]) -> None:
    tasks: set[asyncio.Task[None]] = set()

    async def answer(number: int, call: Message) -> None:
        try:
            channel.send(number, await duty.answer(call))
        except Exception as error:
            traceback.print_exc()
            channel.send(number, Refusal(ascii(error)))

    def receive(number: int, call: Message) -> None:
        tasks.add(task := asyncio.create_task(answer(number, call)))
        task.add_done_callback(tasks.discard)

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
    channel = _Channel(calls, receive, _MAX_CALL_BYTES)
    _become(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
    duty = make_duty(lambda notice: channel.send(_NOTICE, notice))
    await channel.run(end)
    try:
        duty.abandon()
    finally:
        os._exit(0)  # without waiting for threads, which may hang on a filesystem


def _vacate_standard_streams() -> None:
    """A job that names /dev/stdin or /dev/stderr must not reach our channel or the log."""
    sys.stderr = os.fdopen(os.dup(2), "w", buffering=1, errors="backslashreplace")
    os.dup2(nothing := os.open(os.devnull, os.O_RDWR), 0)
    os.dup2(nothing, 2)
    os.close(nothing)


def _become(name: str, uid: int, gid: int) -> None:
    """Without a name, it joins no group: one that lists the owner's name means someone else."""
    if uid != os.geteuid():
        os.setgroups(os.getgrouplist(name, gid) if name else [gid])
        os.setresgid(gid, gid, gid)
        os.setresuid(uid, uid, uid)
