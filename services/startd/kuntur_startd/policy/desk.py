"""Answers people: admins who drain the machine, and anyone who asks about a job on it."""

import logging
from collections.abc import Callable
from pathlib import Path

from kuntur_bus import clock
from kuntur_bus.connection import Delivery
from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_pool.disk import CHECK_DISK, Stored, load, store
from kuntur_pool.errors import PoolError, explained
from kuntur_pool.reloading import require_admin
from kuntur_proto.events import ServiceDraining, ServiceUndrained
from kuntur_proto.machines import CancelDrain, Drain, ExplainRun
from kuntur_proto.reasons import clip
from kuntur_proto.wire import Message, Refusal
from kuntur_startd.core import Core

log = logging.getLogger(__name__)


class _KeptDrain(Stored, frozen=True):
    reason: str
    since: int


class Desk:
    def __init__(
        self,
        core: Core,
        config: Callable[[], Config],
        wake: Callable[[], None],
        state: Path,
        announce: Callable[..., None],
    ) -> None:
        self._core = core
        self._drain_file = state / "drain.json"
        self._config = config
        self._wake = wake
        self._announce = announce
        self._last: dict[tuple[str, str], Message] = {}
        """The answer to the latest command, which is repeated if the answer was lost."""

    def restore_drain(self) -> None:
        try:
            kept = load(self._drain_file, _KeptDrain, "delete it, which cancels the drain")
        except PoolError as error:
            raise InputError(Diagnostic(str(error))) from None
        if kept:
            log.info("the machine takes no jobs until 'kuntur drain --cancel': %r", kept.reason)
            self._core.drain(kept.reason, None, clock.now(), since=kept.since)

    async def answer(self, delivery: Delivery) -> Message:
        request, user = delivery.message, delivery.sender.name
        if isinstance(request, ExplainRun):
            explanation = self._core.explain(request.schedd, request.job, clock.now())
            return explanation or Refusal(f"job {request.job} is not running here")
        assert isinstance(request, Drain | CancelDrain)
        require_admin(delivery.sender, self._config())
        if (user, request.key) not in self._last:
            self._last = {(user, request.key): self._obey(request, user)}
            self._wake()
        return self._last[user, request.key]

    def _obey(self, command: Drain | CancelDrain, user: str) -> Message:
        name, now = self._core.slots.machine.name, clock.now()
        if isinstance(command, CancelDrain):
            if (answer := self._core.cancel_drain(now)) is None:
                return Refusal(f"{name} is not being drained")
            self._keep(None)
            log.info("%s has cancelled the drain", user)
            self._announce(ServiceUndrained, user=clip(user))
            return answer
        reason = f"{user} drained {name}" + (f": {command.reason}" if command.reason else "")
        log.info("%r (%s)", reason, command.speed)
        self._announce(
            ServiceDraining,
            user=clip(user),
            reason=command.reason,
            speed=command.speed,
            resume=command.resume,
        )
        # A restart empties the machine, which is all that a drain that resumes is waiting for.
        self._keep(None if command.resume else _KeptDrain(clip(reason), int(now.wall)))
        return self._core.drain(reason, None, now, command.speed, resume=command.resume)

    def _keep(self, drain: _KeptDrain | None) -> None:
        """A failing disk is a reason to drain a machine, so it must not prevent that."""
        try:
            if drain:
                store(self._drain_file, drain)
            else:
                with explained(f"delete {self._drain_file}", CHECK_DISK):
                    self._drain_file.unlink(missing_ok=True)
        except PoolError as error:
            log.warning("a restart will undo this command: %s", error)
