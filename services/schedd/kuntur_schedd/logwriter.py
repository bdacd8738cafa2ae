"""Writing committed notices to user logs. Each owner has a line of their own to wait in.

Events that a full or failing disk has refused are tried again. They stay in the outbox meanwhile,
so they outlast a restart, while the owner's other logs are written ahead.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from kuntur_bus.aside import aside, at_once
from kuntur_bus.clock import monotonic
from kuntur_bus.courier import Courier
from kuntur_bus.service import Shell
from kuntur_pool.appending import Passage
from kuntur_proto.users import User
from kuntur_schedd.files import JobFiles
from kuntur_schedd.outbox import Notice, logs_of
from kuntur_schedd.standby import SEAT
from kuntur_schedd.userlog import passages
from kuntur_schedd.work import PART

log = logging.getLogger(__name__)

MAX_KEPT = 100_000
"""Of one owner's notices, counted from the oldest that a log has refused."""
_RETRY_S = 2.0
_RETRY_REST_FACTOR = 20
_HANGING_S = 5.0
_MAX_LOSSES = 1000


@dataclass(slots=True)
class _Backlog:
    """What one log is to be given."""

    after: int
    """The number of a notice before all of these."""
    ordinal: int
    """How many notices the owner had had by then."""
    passages: list[Passage] = field(default_factory=list)
    clusters: set[int] = field(default_factory=set)
    trouble: str = ""


class LogWriter:
    def __init__(
        self,
        shell: Shell,
        files: JobFiles,
        recovered_up_to: int,
        on_written: Callable[[str, int], None],
    ) -> None:
        """Notices up to `recovered_up_to` may have been written before the restart."""
        self._open_line = partial(_Line, shell, files, recovered_up_to, on_written, self._lose)
        self._lines: dict[str, _Line] = {}
        self._losses: dict[int, str] = {}

    def add(self, notice: Notice) -> None:
        if notice.owner not in self._lines:
            self._lines[notice.owner] = self._open_line()
        self._lines[notice.owner].add(notice)

    async def flush(self, owner: str | None = None) -> None:
        """Returns when each log has taken its events, or refused them."""
        lines = [line for who, line in self._lines.items() if owner in (None, who)]
        await asyncio.gather(*(line.courier.flush() for line in lines))

    def trouble(self, cluster: int) -> str | None:
        """Why a log of these jobs lacks events."""
        troubles = (line.trouble(cluster) for line in self._lines.values())
        return next(filter(None, troubles), self._losses.get(cluster))

    def _lose(self, backlog: _Backlog) -> None:
        log.warning("%s; its events are dropped", backlog.trouble)
        text = f"Events are missing from its log for good: {backlog.trouble}"
        self._losses |= dict.fromkeys(backlog.clusters, text)
        while len(self._losses) > _MAX_LOSSES:
            del self._losses[next(iter(self._losses))]


class _Line:
    def __init__(
        self,
        shell: Shell,
        files: JobFiles,
        recovered_up_to: int,
        on_written: Callable[[str, int], None],
        lose: Callable[[_Backlog], None],
    ) -> None:
        self._shell, self._files = shell, files
        self._recovered_up_to = recovered_up_to
        self._on_written, self._lose = on_written, lose
        self._user = User("")
        self._last = self._told = self._count = 0
        self._kept: dict[bytes, _Backlog] = {}
        self._is_retrying = False
        self._turn = asyncio.Lock()
        self._writing_since: float | None = None
        self._waiting: dict[int, int] = {}
        """For each cluster, its latest notice that has not been tried."""
        # No limit on a batch: what was recovered must be compared with the file as a whole.
        self.courier = Courier(self._write, batch_items=2**62, rest_s=0.1)
        shell.spawn(self.courier.run())

    def add(self, notice: Notice) -> None:
        self._waiting[notice.job.cluster] = notice.number
        self.courier.add(notice)

    def trouble(self, cluster: int) -> str | None:
        for backlog in self._kept.values():
            if cluster in backlog.clusters:
                return f"Its events wait, and are tried again: {backlog.trouble}"
        silent_s = 0 if self._writing_since is None else monotonic() - self._writing_since
        if cluster in self._waiting and silent_s > _HANGING_S:
            return (
                f"Its events wait: a write to the logs of {self._user.name} has not returned for "
                f"{silent_s:.0f} s, so a file system may hang"
            )
        return None

    async def _write(self, notices: list[Notice]) -> None:
        schedd = self._shell.bus.principal.name
        async with self._turn:
            fresh: dict[bytes, _Backlog] = defaultdict(
                lambda: _Backlog(notices[0].number - 1, self._count)
            )
            for notice in notices:
                run = aside if len(notice.logs) > PART else at_once
                for path, own in (await run(partial(passages, [notice], schedd))).items():
                    backlog = self._kept.get(path) or fresh[path]
                    backlog.passages += own
                    backlog.clusters.add(notice.job.cluster)
            self._user = User(notices[-1].owner, notices[-1].owner_uid)
            self._last, self._count = notices[-1].number, self._count + len(notices)
            await self._append(fresh, reconcile=notices[0].number <= self._recovered_up_to)
            self._waiting = {c: last for c, last in self._waiting.items() if last > self._last}
        if self._kept and not self._is_retrying:
            self._is_retrying = True
            self._shell.spawn(self._retry())

    async def _retry(self) -> None:
        took_s = 0.0
        while self._kept:
            await asyncio.sleep(max(_RETRY_S, min(_RETRY_REST_FACTOR * took_s, 60)))
            async with self._turn:
                began = monotonic()
                await self._append(dict(self._kept), reconcile=True)
                took_s = monotonic() - began
        self._is_retrying = False

    async def _append(self, backlogs: dict[bytes, _Backlog], *, reconcile: bool) -> None:
        # A schedd that was frozen may have a successor, which has written these events.
        await self._shell.seats.sure()
        if not self._shell.seats.holds(SEAT):
            return
        self._writing_since = monotonic()
        logs = {path: backlog.passages for path, backlog in backlogs.items()}
        problems = await self._files.append_logs(self._user, logs, reconcile=reconcile)
        self._writing_since = None
        for path, backlog in backlogs.items():
            was_kept = self._kept.pop(path, None)
            if not (problem := problems.get(path)):
                continue
            backlog.trouble = problem.text
            if not problem.may_pass or self._count - backlog.ordinal > MAX_KEPT:
                self._lose(backlog)
                continue
            self._kept[path] = backlog
            if not was_kept:
                log.warning("%s; its events wait", problem.text)
        written = min((backlog.after for backlog in self._kept.values()), default=self._last)
        if written > self._told:
            self._told = written
            self._on_written(logs_of(self._user.name), written)
