"""The shell of one core: watches its schedd, sends its moves, and carries out its instructions."""

import asyncio
import itertools
import logging
from collections import Counter
from collections.abc import Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

from kuntur.plugins import SiteContext
from kuntur_bus import clock
from kuntur_bus.connection import Bus
from kuntur_bus.errors import NoAnswerError, NoConnectionError
from kuntur_classad import ClassAd
from kuntur_job_router.core import Core
from kuntur_job_router.core.instructions import (
    Fetch,
    HookFailure,
    Open,
    Parcel,
    RunHook,
    SiteInstruction,
    Submit,
    Words,
)
from kuntur_job_router.hooks import HookError, Hooks, Kind
from kuntur_job_router.links import Link
from kuntur_pool.log_lines import about
from kuntur_proto.handover import Attached, Changes, Detached, Steer, Steered, Watch
from kuntur_proto.reasons import clip
from kuntur_proto.subjects import Address, Role
from kuntur_proto.wire import Message

log = logging.getLogger(__name__)
_T = TypeVar("_T")

_WATCH_S = 5.0
_FIRST_ANSWER_S, _LONGEST_ANSWER_S = 5.0, 60.0
_RETRY_S = 0.2
_GATHER_S = 0.05
"""Hooks end one by one, and a job that went alone would cost three commits and a cluster."""


class DetachedError(Exception):
    """The schedd has restarted, or another router has attached to it."""


class Attachment:
    def __init__(
        self,
        bus: Bus,
        schedd: str,
        attached: Attached,
        core: Core,
        hooks: Hooks,
        site_context: Callable[[Words], SiteContext],
        counters: Counter[str],
    ) -> None:
        self.core = core
        self._bus = bus
        self._schedd = schedd
        self._fence = attached.fence
        self._hooks = hooks
        self._site_context = site_context
        self._counters = counters
        self._links: dict[Words, Link] = {}
        self._tasks = asyncio.TaskGroup()
        self._news = asyncio.Event()
        self._moves = asyncio.Event()
        self._all_sent = asyncio.Event()

    async def run(self) -> None:
        """Ends only by an exception, and leaves no task behind."""
        async with self._tasks:
            for work in (self._watch(), self._steer(), self._work()):
                self.spawn(work)

    def wake(self) -> None:
        self._news.set()

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        return self._tasks.create_task(work)

    async def confirm(self) -> None:
        """In a task of its own, so that a refusal ends them all and is blamed on no site."""
        await self._tasks.create_task(self._ask(Steer(self._fence, ()), Steered))

    async def flush(self) -> None:
        await self._all_sent.wait()

    async def _watch(self) -> None:
        seen = 0
        while True:
            changes = await self._ask(Watch(self._fence, seen, _WATCH_S), Changes, _WATCH_S)
            seen = changes.number
            self.core.on_changes(changes, clock.now())
            self.wake()

    async def _steer(self) -> None:
        while True:
            if moves := self.core.take_moves():
                await self._ask(Steer(self._fence, moves), Steered)
                self._counters["moves"] += len(moves)
                if self.core.intake.is_translating:
                    await asyncio.sleep(_GATHER_S)
            else:
                self._all_sent.set()
                self._moves.clear()
                await self._moves.wait()

    async def _work(self) -> None:
        loop = asyncio.get_running_loop()
        while True:
            self._news.clear()
            for instruction in self.core.work(clock.now()):
                if isinstance(instruction, RunHook):
                    self.spawn(self._run_hook(instruction))
                    continue
                words = instruction.site
                self._log(instruction)
                if isinstance(instruction, Open):
                    self._links = {w: link for w, link in self._links.items() if not link.failed}
                    self._links[words] = Link(self, self._site_context(words))
                if link := self._links.get(words):
                    link.carry_out(instruction)
            if self.core.desk.has_moves:
                self._all_sent.clear()
                self._moves.set()
            due_at = self.core.due_at
            alarm = (
                None if due_at is None else loop.call_later(due_at - clock.monotonic(), self.wake)
            )
            await self._news.wait()
            if alarm:
                alarm.cancel()

    def _log(self, instruction: SiteInstruction) -> None:
        site = " ".join(instruction.site)
        if isinstance(instruction, Fetch):
            run, whose = instruction.parcel.run, about(self._schedd, instruction.parcel.job)
            log.info("the outputs of run %d are fetched from '%s'", run, site, extra=whose)
        elif isinstance(instruction, Submit):
            for first, last in _stretches(instruction.parcels):
                text, job = f"run {first.run} is", str(first.job)
                if last is not first:
                    text = f"procs={first.job.proc}-{last.job.proc} runs {first.run}-{last.run} are"
                    job = f"{first.job.cluster}.*"
                log.info("%s sent to '%s'", text, site, extra=about(self._schedd, job))

    async def _run_hook(self, call: RunHook) -> None:
        hooks = self._hooks
        result: ClassAd | HookFailure | None = None
        try:
            match call.hook:
                case Kind.TRANSLATE:
                    result = await hooks.translate(call.source, call.route_text)
                case Kind.UPDATE:
                    result = await hooks.update(call.source, call.copy)
                case Kind.FINALIZE:
                    result = await hooks.finalize(call.source, call.copy)
                case Kind.CLEANUP:
                    await hooks.cleanup(call.source, call.copy)
        except HookError as error:
            log.warning("%s", error, extra=about(self._schedd, call.job))
            result = HookFailure(str(error))
        except Exception as error:
            log.exception("a hook could not be run", extra=about(self._schedd, call.job))
            result = HookFailure(clip(f"the {call.hook.value} hook could not be run: {error!r}"))
        self.core.on_hook(call, result, clock.now())
        self.wake()

    async def _ask(self, request: Message, answer: type[_T], wait_s: float = 0) -> _T:
        """Asks through lost messages and the bus's restarts, but not through the schedd's."""
        to, timeout_s = Address(Role.SCHEDD, self._schedd), _FIRST_ANSWER_S
        while True:
            try:
                got: _T = await self._bus.request_any(
                    to, request, answer | Detached, wait_s + timeout_s
                )
            except (NoAnswerError, NoConnectionError):
                timeout_s = min(2 * timeout_s, _LONGEST_ANSWER_S)
                await asyncio.sleep(_RETRY_S)
                continue
            if isinstance(got, Detached):
                raise DetachedError("it has restarted, or another router has attached")
            return got


def _stretches(parcels: Iterable[Parcel]) -> Iterator[tuple[Parcel, Parcel]]:
    """The first and last of each stretch of consecutive jobs with consecutive runs."""

    def offsets(numbered: tuple[int, Parcel]) -> tuple[int, int, int]:
        index, parcel = numbered
        return parcel.job.cluster, parcel.job.proc - index, parcel.run - index

    for _, group in itertools.groupby(enumerate(parcels), offsets):
        stretch = [parcel for _, parcel in group]
        yield stretch[0], stretch[-1]
