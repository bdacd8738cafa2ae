"""Job routers: all that serves one schedd is real, down to the kuntur back end and its retries.

Only the bus, the hooks' programs and the seats are simulated.
"""

import asyncio
import logging
import traceback
from collections import Counter
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from kuntur_bus.connection import Bus
from kuntur_bus.errors import NoAnswerError, NoConnectionError, NoListenerError, RefusedError
from kuntur_classad import ClassAd
from kuntur_job_router.hooks import HookError
from kuntur_job_router.settings import Settings
from kuntur_job_router.source import Source, Workshop
from kuntur_jobspec.routes import read_routes
from kuntur_proto.subjects import ADS, ROUTER, Principal, Role
from kuntur_proto.wire import Refusal
from tests.simulation.ledger import HOME
from tests.simulation.loop import Loop
from tests.simulation.world import Inbox, Process

_routes = cache(read_routes)


class Router(Process):
    def __init__(self, world, config, *, has_hooks):
        super().__init__(world, Principal(*ROUTER))
        self.loop = Loop(self)
        self.source = None
        self.addresses = [ADS]
        self.dies_at = set()
        """The kinds of request that it does not live to send."""
        self._boots = {}
        hooks, settings = Hooks(world, has_hooks), Settings.read(config)
        workshop = Workshop(Shell(self), Path(), None, hooks, config, settings, _routes(config))
        self.tell("starts")
        self.loop.run(lambda: setattr(self, "source", Source(workshop, HOME)))

    @property
    def is_idle(self):
        core = self.source.core
        if core is None or not core.oriented:
            return False
        loads = core.desk.loads
        return not any([*loads.jobs.values(), *loads.idle.values(), *core.attempts.by_run])

    def listens_at(self, address, sender):
        return address == ADS and sender.role is Role.SCHEDD

    def receive(self, sender, message, reply_to):
        """An ad tells it that a schedd has started."""
        source, boot = self.source, message.position.boot
        before, self._boots[sender.name] = self._boots.get(sender.name), boot
        is_pausing = source.tried.is_set() and not source.attached.is_set()
        if sender.name == HOME and (before not in (None, boot) or is_pausing):
            self.loop.run(source.start_over)
        if before != boot:
            self.loop.run(source.retry_sites)

    def on_reconnect(self):
        self.loop.run(self.source.retry_sites)

    def crash(self, how="crashes"):
        super().crash(how)
        self.loop.close()

    def fail(self, complaint):
        """Outside the loop, where nothing catches the error."""
        self.after(0, lambda: self.world.require(False, f"{self.id} fails: {complaint}"))


class Shell:
    """What a source uses of the service's shell."""

    def __init__(self, router):
        self.bus = SimulatedBus(router)
        self.counters = Counter()
        self._router = router

    def spawn(self, work):
        task = self._router.loop.create_task(work)
        task.add_done_callback(lambda _: task.cancelled() or task.result())


class SimulatedBus(Bus):
    """It only makes requests."""

    def __init__(self, router):
        self._router = router

    async def request_any(self, to, message, answers, timeout_s):
        router, world = self._router, self._router.world
        if world.bus_is_away or not router.alive:
            raise NoConnectionError("the bus is away")
        future = router.loop.create_future()

        def settle(answer):
            if not future.done():
                router.loop.run(lambda: future.set_result(answer))

        if type(message) in router.dies_at:
            world.tally["job-router crashes before a request"] += 1
            router.dies_at = set()
            router.after(0, router.crash)
        elif world.send(router, to, message, Inbox(router, answers, settle)):
            router.after(timeout_s, lambda: settle(NoAnswerError(f"the {to} did not answer")))
        else:
            router.after(0.002, lambda: settle(NoListenerError(f"the {to} is not running")))
        answer = await future
        if isinstance(answer, Refusal):
            raise RefusedError(answer)
        if isinstance(answer, Exception):
            raise answer
        return answer


class Hooks:
    """They take their time, and in bad weather they fail."""

    def __init__(self, world, exist):
        self._world, self._exist = world, exist

    def keyword(self, source):
        return "K"

    def has(self, keyword, kind):
        return self._exist

    def attrs_to_copy(self, keyword):
        return ()

    async def translate(self, source, route_text):
        return await self._answer(source.copy())

    async def update(self, source, copy):
        return await self._answer(ClassAd({"Seen": 1}))

    finalize = cleanup = update

    async def _answer(self, ad):
        await asyncio.sleep(self._world.random.random())
        if self._world.strikes(self._world.weather.lost, "hooks failed"):
            raise HookError("it crashed")
        return ad


class _Listener(logging.Handler):
    def emit(self, record):
        router = asyncio.get_running_loop().process
        if record.levelno >= logging.ERROR:
            lines = traceback.format_exception(record.exc_info[1]) if record.exc_info else []
            router.fail("\n".join([record.getMessage(), *lines]))
        elif router.alive:
            router.tell(f"says: {record.getMessage()}")


@contextmanager
def logs_in_the_story():
    """A router survives its own bugs and only logs them. Here they fail the seed."""
    logger, listener = logging.getLogger("kuntur_job_router"), _Listener()
    before = logger.level, logger.propagate
    logger.addHandler(listener)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(listener)
        logger.setLevel(before[0])
        logger.propagate = before[1]
