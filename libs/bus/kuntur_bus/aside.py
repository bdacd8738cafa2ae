"""Long computations, in a thread, so that leases, seats and requests are served meanwhile."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any, TypeVar

T = TypeVar("T")

Aside = Callable[[Callable[[], Any]], Awaitable[Any]]


async def aside(work: Callable[[], T]) -> T:
    """The work must read nothing that may change meanwhile, and change nothing that others read.

    Unlike `asyncio.to_thread`, it does not keep a service that has to exit from doing so.
    """
    outcome = Future[T]()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(outcome)


async def at_once(work: Callable[[], T]) -> T:
    """In place of `aside`, where there is little to do or no event loop."""
    return work()
