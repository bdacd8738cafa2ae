"""The shell that every service shares: connect, run until told to stop, say why it stopped."""

import asyncio
import contextlib
import gc
import logging
import os
import signal
import socket
import sys
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any, NamedTuple, Protocol

import uvloop

from kuntur_bus.connection import Bus
from kuntur_bus.credentials import Credentials
from kuntur_bus.errors import BusError, DeposedError, RefusedError
from kuntur_bus.heap import keep_heap_warm
from kuntur_bus.inbound import Delivery, Handler
from kuntur_bus.introduction import Introduction
from kuntur_bus.lobby import is_outsider
from kuntur_bus.seating import Member
from kuntur_bus.seats import Seats
from kuntur_bus.vitals import Figure, Vitals
from kuntur_proto.admin import NO_RESTART, Instance, State
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message, Refusal

log = logging.getLogger(__name__)

TICK_S = 0.5
"""How often a core looks for lost messages and ended leases. No work waits for this."""
_DEPART_S = 2.0
_INSIST_S = 5.0
_EARLY_S = 0.01
"""A timer may go off a little before its time."""
_SWITCH_S = 0.001
"""How long the event loop waits for work that runs `aside`, each time that it wakes."""


class Replication(NamedTuple):
    """How an instance stands among its peers."""

    home: str = ""
    """Names its state directory."""
    seat_timeout_s: float = 15.0
    stream_replicas: int = 0


class Shell:
    """A service's connection and tasks. If any task fails, the service exits."""

    def __init__(self, bus: Bus, tasks: asyncio.TaskGroup) -> None:
        self.bus = bus
        self.seats: Seats
        """Set by `run_service`. A startd takes no part, and is its own only peer."""
        self.counters: Counter[str] = Counter()
        """Work done, for `kuntur status --services` and the metrics."""
        self.vitals = Vitals()
        self.stopping = asyncio.Event()
        """Set by SIGTERM and SIGINT."""
        self.exit_status = 0
        self.answerers: dict[type[Message], Callable[[Delivery], Coroutine[Any, Any, Message]]] = {}
        """Requests of these types are answered here, and never reach a listener's handler."""
        self.announce: Callable[..., None] = lambda kind, **fields: None
        """Makes an event about this instance, of a kind of `ServiceDetail` with these fields."""
        self._group = tasks
        self._has_ended = False
        self._tasks: set[asyncio.Task[None]] = set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Once the service has ended, what still arrives is dropped."""
        if self._has_ended:
            work.close()
            return
        task = self._group.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def every(self, period_s: float, action: Callable[[], None]) -> None:
        """On multiples of the period, so that an idle machine wakes once for all its timers."""

        async def repeat() -> None:
            while True:
                await asyncio.sleep(period_s - (time.monotonic() + _EARLY_S) % period_s + _EARLY_S)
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
        await self.bus.listen(address, self._contained(handler), shared=shared, senders=senders)

    async def listen_as_standby(self, handler: Handler | None = None) -> None:
        """Until `listen` is called for this instance's address, only what is sent to it in person
        is heard: by `answerers`, and by the handler if there is one."""

        def refuse(delivery: Delivery) -> None:
            reason = f"this instance of the {self.bus.principal.role} is not at work yet"
            self.spawn(self.bus.reply(delivery.reply_to, Refusal(reason, "try again")))

        me = Address(*self.bus.principal)
        await self.bus.listen_in_person(me, self._contained(handler or refuse))

    async def work_from_seat(
        self,
        seat: str,
        begin: Callable[[], Awaitable[None]],
        stand_by: Callable[[], Coroutine[Any, Any, None]] | None = None,
        states: tuple[State, State] = (State.STANDBY, State.ACTIVE),
    ) -> None:
        """For work that is one instance's alone. If the seat is vacant, returns after `begin`.
        If not, returns at once, and begins when it is. The service exits if it loses the seat.

        `stand_by` is run meanwhile, and is to return soon after the seat has been taken.
        `states` are the instance's without the seat, and with it.
        """
        seats = self.seats

        async def depose() -> None:
            raise DeposedError(f"another instance has taken the seat '{seat}'")

        async def take_up() -> None:
            seats.on_change.append(lambda: None if seats.holds(seat) else self.spawn(depose()))
            seats.state = lambda: State.STARTING
            await begin()
            seats.state = lambda: states[1]

        async def wait() -> None:
            if stand_by:
                await stand_by()
            await seats.take(seat)
            await take_up()

        if await seats.try_to_take(seat):
            await take_up()
        else:
            log.info("another instance holds the seat '%s'; standing by to take over", seat)
            seats.state = lambda: states[0]
            self.spawn(wait())

    def answer(self, delivery: Delivery, work: Coroutine[Any, Any, Any]) -> None:
        """Replies with the message that `work` returns, without holding up other messages."""

        async def contained() -> None:
            try:
                await self.bus.reply(delivery.reply_to, await work)
            except RefusedError as refused:
                await self.bus.reply(delivery.reply_to, refused.refusal)
            except Exception as error:
                await self._report_fault(delivery, error)

        if self._has_ended:
            work.close()
        elif is_outsider(delivery.sender):
            self.spawn(self.bus.inbound.lobby.on_account(delivery.sender, contained()))
        else:
            self.spawn(contained())

    async def briefly(self, work: Awaitable[object], timeout_s: float = 2.0) -> None:
        """Waits for what is good to have but must not be waited for without end."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(work, timeout_s)

    def pressure(self) -> Iterator[Figure]:
        inbound = self.bus.inbound
        yield Figure(
            "requests_waiting", "Requests that await their turn.", len(inbound.lobby.turns)
        )
        meaning = "Requests whose senders were told to slow down."
        yield Figure("requests_slowed", meaning, inbound.slowed, kind="counter")

    def stop_for_good(self) -> None:
        self.exit_status = NO_RESTART
        self.stopping.set()

    def cancel_tasks(self) -> None:
        self._has_ended = True
        for task in self._tasks:
            task.cancel()

    def _contained(self, handler: Handler) -> Handler:
        """A fault in handling one message is that sender's problem, and stops nothing else."""

        def contained(delivery: Delivery) -> None:
            if answerer := self.answerers.get(type(delivery.message)):
                self.answer(delivery, answerer(delivery))
                return
            try:
                handler(delivery)
            except Exception as error:
                self.spawn(self._report_fault(delivery, error))

        return contained

    async def _report_fault(self, delivery: Delivery, error: Exception) -> None:
        what = f"{type(delivery.message).__name__} from {delivery.sender}"
        log.error("failed to handle %s", what, exc_info=error)
        reason = f"the {self.bus.principal.role} failed to handle this request: {error!r}"
        await self.bus.reply(delivery.reply_to, Refusal(reason, "its log has the details"))


class Service(Protocol):
    async def start(self) -> None:
        """Returns when the service is at work."""

    async def stop(self) -> None: ...


def collect_garbage_rarely(at_once: int = 50_000) -> None:
    """A service holds many long-lived objects and makes few cycles. At Python's default pace,
    looking for cycles takes a quarter of the time of a large submission or a matching pass.

    It looks at `at_once` new objects in one pause, and at older ones after a million."""
    gc.set_threshold(at_once, 1_000_000 // at_once, 20)


def run_service(
    servers: Sequence[str],
    credentials: Credentials,
    make: Callable[[Shell], Service],
    ready: Callable[[], None] = lambda: None,
    replication: Replication = Replication(),  # noqa: B008
    ca: str | None = None,
    watching: AbstractAsyncContextManager[Vitals] | None = None,
) -> int:
    """Runs the service in the foreground, calls `ready` once it is at work, returns its status."""

    async def run() -> int:
        async with watching or contextlib.nullcontext(Vitals()) as vitals:
            return await _run(servers, credentials, make, ready, replication, ca, vitals)

    keep_heap_warm()
    collect_garbage_rarely()
    sys.setswitchinterval(_SWITCH_S)
    status = 0
    try:
        status = uvloop.run(run())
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
    replication: Replication,
    ca: str | None,
    vitals: Vitals,
) -> int:
    starting = asyncio.current_task()
    assert starting is not None
    stop = _StopSignal(starting.cancel)
    bus = await Bus.connect(servers, credentials, patient=True, ca=ca)
    bus.stream_replicas = replication.stream_replicas
    me = Instance(bus.instance, socket.gethostname(), os.getpid(), time.time())
    seats = Seats(bus, Member(me, replication.home, replication.seat_timeout_s))
    try:
        async with asyncio.TaskGroup() as tasks:
            shell = Shell(bus, tasks)
            shell.seats, shell.vitals = seats, vitals
            vitals.figures.append(shell.pressure)
            try:
                await _serve(shell, make(shell), ready, stop)
            finally:
                shell.cancel_tasks()
    finally:
        # Only now that all its tasks have ended, and also after a failure.
        with contextlib.suppress(TimeoutError, BusError):
            await asyncio.wait_for(seats.depart(), _DEPART_S)
        await bus.close()
    log.info("stopped")
    return shell.exit_status


async def _serve(
    shell: Shell, service: Service, ready: Callable[[], None], stop: "_StopSignal"
) -> None:
    shell.spawn(_fail_when_closed(shell.bus))
    introduction = Introduction(shell)
    await introduction.arrive()
    await service.start()
    introduction.is_ready = True
    stop.action = shell.stopping.set
    if stop.has_come:
        shell.stopping.set()
    log.info("%s is ready", shell.bus.principal)
    ready()
    await shell.stopping.wait()
    await service.stop()
    await shell.briefly(introduction.say_goodbye())


class _StopSignal:
    """Acts on SIGTERM and SIGINT, and goes on acting: libraries can swallow a cancellation."""

    def __init__(self, action: Callable[[], object]) -> None:
        self.action = action
        self.has_come = False
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._act)

    def _act(self) -> None:
        self.has_come = True
        self.action()
        asyncio.get_running_loop().call_later(_INSIST_S, self._act)


async def _fail_when_closed(bus: Bus) -> None:
    await bus.closed.wait()
    assert bus.why_closed is not None
    raise bus.why_closed
