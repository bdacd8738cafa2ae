"""The shell that every service shares: connect, run until told to stop, say why it stopped."""

import asyncio
import contextlib
import gc
import logging
import signal
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Protocol

import uvloop

from kuntur_bus.connection import Bus, Delivery, Handler
from kuntur_bus.credentials import Credentials
from kuntur_bus.errors import BusError, RefusedError
from kuntur_bus.heap import keep_heap_warm
from kuntur_proto.admin import NO_RESTART
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message, Refusal

log = logging.getLogger(__name__)

TICK_S = 0.5
"""How often a core looks for lost messages and ended leases. No work waits for this."""


class Shell:
    """A service's connection and tasks. If any task fails, the service exits."""

    def __init__(self, bus: Bus, tasks: asyncio.TaskGroup) -> None:
        self.bus = bus
        self.stopping = asyncio.Event()
        """Set by SIGTERM and SIGINT."""
        self.exit_status = 0
        self.answerers: dict[type[Message], Callable[[Delivery], Coroutine[Any, Any, Message]]] = {}
        """Requests of these types are answered here, and never reach a listener's handler."""
        self._group = tasks
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def every(self, period_s: float, action: Callable[[], None]) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(period_s)
                action()

        self.spawn(repeat())

    async def listen(
        self,
        address: Address,
        handler: Handler,
        *,
        shared: bool = False,
        senders: Role | None = None,
    ) -> None:
        """A fault in handling one message is that sender's problem, and stops nothing else."""

        def contained(delivery: Delivery) -> None:
            if answerer := self.answerers.get(type(delivery.message)):
                self.answer(delivery, answerer(delivery))
                return
            try:
                handler(delivery)
            except Exception as error:
                self.spawn(self._report_fault(delivery, error))

        await self.bus.listen(address, contained, shared=shared, senders=senders)

    def answer(self, delivery: Delivery, work: Coroutine[Any, Any, Any]) -> None:
        """Replies with the message that `work` returns, without holding up other messages."""

        async def contained() -> None:
            try:
                await self.bus.reply(delivery.reply_to, await work)
            except RefusedError as refused:
                await self.bus.reply(delivery.reply_to, refused.refusal)
            except Exception as error:
                await self._report_fault(delivery, error)

        self.spawn(contained())

    async def briefly(self, work: Awaitable[object], timeout_s: float = 2.0) -> None:
        """Waits for what is good to have but must not be waited for without end."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(work, timeout_s)

    def stop_for_good(self) -> None:
        self.exit_status = NO_RESTART
        self.stopping.set()

    def cancel_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()

    async def _report_fault(self, delivery: Delivery, error: Exception) -> None:
        what = f"{type(delivery.message).__name__} from {delivery.sender}"
        log.error("failed to handle %s", what, exc_info=error)
        reason = f"the {self.bus.principal.role} failed to handle this request: {error!r}"
        await self.bus.reply(delivery.reply_to, Refusal(reason, "its log has the details"))


class Service(Protocol):
    async def start(self) -> None:
        """Returns when the service is at work."""

    async def stop(self) -> None: ...


def collect_garbage_rarely() -> None:
    """A service holds many long-lived objects and makes few cycles. At Python's default pace,
    looking for cycles takes a quarter of the time of a large submission or a matching pass."""
    gc.set_threshold(50_000, 20, 20)


def run_service(
    servers: Sequence[str],
    credentials: Credentials,
    make: Callable[[Shell], Service],
    ready: Callable[[], None] = lambda: None,
) -> int:
    """Runs the service in the foreground, calls `ready` once it is at work, returns its status."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    keep_heap_warm()
    collect_garbage_rarely()
    status = 0
    try:
        status = uvloop.run(_run(servers, credentials, make, ready))
    except* BusError as failures:
        log.error("stopped: %s", failures.exceptions[0])
        status = 1
    except* asyncio.CancelledError:
        log.info("stopped before it was ready")
    return status


async def _run(
    servers: Sequence[str],
    credentials: Credentials,
    make: Callable[[Shell], Service],
    ready: Callable[[], None],
) -> int:
    starting = asyncio.current_task()
    assert starting is not None
    _on_stop_signal(starting.cancel)
    bus = await Bus.connect(servers, credentials, patient=True)
    try:
        async with asyncio.TaskGroup() as tasks:
            shell = Shell(bus, tasks)
            shell.spawn(_fail_when_closed(bus))
            service = make(shell)
            await service.start()
            _on_stop_signal(shell.stopping.set)
            log.info("%s is ready", bus.principal)
            ready()
            await shell.stopping.wait()
            await service.stop()
            shell.cancel_tasks()
    finally:
        await bus.close()
    log.info("stopped")
    return shell.exit_status


def _on_stop_signal(action: Callable[[], object]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, action)


async def _fail_when_closed(bus: Bus) -> None:
    await bus.closed.wait()
    raise BusError("the server has closed the connection for good")
