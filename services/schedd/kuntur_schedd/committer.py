"""Making each step durable, and folding the log into snapshots as it grows."""

from collections.abc import Callable, Coroutine

from kuntur_bus.aside import Aside, at_once
from kuntur_bus.clock import Now
from kuntur_bus.log import Log, Snapshot
from kuntur_schedd.core import Core
from kuntur_schedd.queue import Queue
from kuntur_schedd.snapshot import encode_records, freeze
from kuntur_schedd.step import Step

_QUICK_REPLAY_JOBS = 10_000


class Committer:
    def __init__(
        self,
        core: Core,
        log: Log,
        spawn: Callable[[Coroutine[None, None, None]], None],
        aside: Aside = at_once,
    ) -> None:
        self._core = core
        self._log = log
        self._spawn = spawn
        self._aside = aside
        self._snapshotting = False
        self._shelved: Snapshot | None = None

    async def commit(self, now: Now) -> Step:
        """The core's next step, once it is safe to let out. Call it again only after it returns.

        The core goes on meanwhile, so whatever arrives during one commit shares the next.
        """
        step = self._core.take_step(now)
        state = None
        queue = self._core.queue
        if not self._snapshotting and (self._log.wants_snapshot or _slow_to_replay(queue)):
            state, self._snapshotting = freeze(queue), True
            queue.replay_work = queue.size
        if step.must_commit:
            await self._log.append(encode_records(step.records))
        if state is not None:
            self._spawn(self._shelve(state, self._log.last))
        elif self._shelved:
            await self._log.compact(self._shelved)
            self._shelved, self._snapshotting = None, False
        return step

    async def _shelve(self, state: Callable[[], bytes], covers: int) -> None:
        self._shelved = await self._log.shelve(await self._aside(state), covers)


def _slow_to_replay(queue: Queue) -> bool:
    """Bytes alone mislead: a few can hold or remove a great many jobs."""
    return queue.replay_work > 2 * queue.size + _QUICK_REPLAY_JOBS
