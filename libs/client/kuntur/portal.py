"""An event loop in a thread of its own, through which blocking code runs coroutines."""

import asyncio
import concurrent.futures
import contextlib
import os
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import TypeVar

from kuntur.errors import OutcomeUnknownError

_T = TypeVar("_T")


class Portal:
    """The thread starts with the first call, and again with the first after `close` or a fork.

    `on_start` runs before that call. `on_close` is the last thing that the loop runs.
    """

    def __init__(self, on_start: Callable[[], None], on_close: Callable[[], Awaitable[None]]):
        self._on_start = on_start
        self._on_close = on_close
        self._lock = threading.RLock()
        self._running: _Running | None = None

    def call(self, make: Callable[[], Awaitable[_T]]) -> _T:
        """Ctrl-C cancels the coroutine, and leaves the portal fit for further calls."""
        with self._lock:
            future = self._current().start(make)
        return _result(future)

    def iterate(self, make: Callable[[], AsyncGenerator[_T, None]]) -> Generator[_T, None, None]:
        """A generator that is left unfinished is closed by the loop, once nothing refers to it."""
        with self._lock:
            running = self._current()
        items = make()
        while True:
            with self._lock:
                if self._running is not running:
                    raise _closed()
                future = running.start(items.__anext__)
            try:
                yield _result(future)
            except StopAsyncIteration:
                return

    def close(self) -> None:
        with self._lock:
            running, self._running = self._running, None
            if running is None or running.pid != os.getpid():
                return
            running.loop.call_soon_threadsafe(running.stop.set)
            # The garbage collector may close a portal from any thread, even from its own.
            if running.thread is not threading.current_thread():
                running.thread.join()

    def _current(self) -> "_Running":
        if self._running is None or self._running.pid != os.getpid():
            self._on_start()
            self._running = _Running(self._on_close)
        return self._running


class _Running:
    def __init__(self, on_close: Callable[[], Awaitable[None]]) -> None:
        self.pid = os.getpid()
        self.loop = asyncio.new_event_loop()
        self.stop = asyncio.Event()
        self._calls: set[asyncio.Task[object]] = set()
        self.thread = threading.Thread(
            target=self._run, args=(on_close,), name="kuntur", daemon=True
        )
        self.thread.start()

    def start(self, make: Callable[[], Awaitable[_T]]) -> concurrent.futures.Future[_T]:
        async def tracked() -> _T:
            task = asyncio.current_task()
            assert task is not None
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
            return await make()

        return asyncio.run_coroutine_threadsafe(tracked(), self.loop)

    def _run(self, on_close: Callable[[], Awaitable[None]]) -> None:
        async def serve() -> None:
            await self.stop.wait()
            # Calls end first, or one of them might connect again.
            for task in self._calls:
                task.cancel()
            await asyncio.gather(*self._calls, return_exceptions=True)
            await on_close()

        with asyncio.Runner(loop_factory=lambda: self.loop) as runner:
            runner.run(serve())


def _result(future: concurrent.futures.Future[_T]) -> _T:
    try:
        # In slices, since a notebook may interrupt by a flag that wakes no thread.
        while not future.done():
            with contextlib.suppress(TimeoutError, concurrent.futures.CancelledError):
                future.exception(0.2)
        return future.result()
    except concurrent.futures.CancelledError:
        raise _closed() from None
    finally:
        future.cancel()


def _closed() -> Exception:
    hint = "if it was asking for a change, look at the queue before you ask again"
    return OutcomeUnknownError("the client was closed during this call", hint)
