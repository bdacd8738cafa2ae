"""Answers people: admins who drain the machine, and anyone who asks about a job on it."""

import logging
from collections.abc import Callable

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_config import Config
from kuntur_pool.reloading import require_admin
from kuntur_proto.machines import CancelDrain, Drain, ExplainRun
from kuntur_proto.wire import Message, Refusal
from kuntur_startd.core import Core

log = logging.getLogger(__name__)


class Desk:
    def __init__(self, core: Core, config: Callable[[], Config], wake: Callable[[], None]) -> None:
        self._core = core
        self._config = config
        self._wake = wake
        self._last: dict[tuple[str, str], Message] = {}
        """The answer to the latest command, which is repeated if the answer was lost."""

    async def answer(self, delivery: Delivery) -> Message:
        request, user = delivery.message, delivery.sender.name
        if isinstance(request, ExplainRun):
            explanation = self._core.explain(request.schedd, request.job, clock.now())
            return explanation or Refusal(f"job {request.job} is not running here")
        assert isinstance(request, Drain | CancelDrain)
        require_admin(user, self._config())
        if (user, request.key) not in self._last:
            self._last = {(user, request.key): self._obey(request, user)}
            self._wake()
        return self._last[user, request.key]

    def _obey(self, command: Drain | CancelDrain, user: str) -> Message:
        name, now = self._core.slots.machine.name, clock.now()
        if isinstance(command, CancelDrain):
            if (answer := self._core.cancel_drain(now)) is None:
                return Refusal(f"{name} is not being drained")
            log.info("%s has cancelled the drain", user)
            return answer
        reason = f"{user} drained {name}" + (f": {command.reason}" if command.reason else "")
        log.info("%r (%s)", reason, command.speed)
        return self._core.drain(reason, None, now, command.speed, resume=command.resume)
