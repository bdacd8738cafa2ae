"""JobEventLog and its events."""

import contextlib
import math
import os
import time
from collections import deque
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from kuntur.htcondor.classad import ClassAd
from kuntur.htcondor.enums import JobEventType
from kuntur.htcondor.errors import HTCondorIOError, translated
from kuntur.htcondor.eventads import event_ad
from kuntur.logreading import LogEvent, LogReader

_POLL_S = 0.05  # a shared filesystem tells no one of another machine's writes


class JobEvent(Mapping[str, Any]):
    """Its text is `str(event)`."""

    def __init__(self, event: LogEvent) -> None:
        self._event = event

    @property
    def type(self) -> JobEventType:
        try:
            return JobEventType(self._event.number)
        except ValueError:
            return JobEventType.NONE

    @property
    def cluster(self) -> int:
        return self._event.job.cluster

    @property
    def proc(self) -> int:
        return self._event.job.proc

    @property
    def timestamp(self) -> int:
        return int(self._event.at)

    @cached_property
    def _ad(self) -> ClassAd:
        return ClassAd._of(event_ad(self._event, self.type))

    def __getitem__(self, key: str) -> Any:
        return self._ad[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._ad)

    def __len__(self) -> int:
        return len(self._ad)

    def __repr__(self) -> str:
        job = f"cluster={self.cluster}, proc={self.proc}"
        return f"JobEvent(type={self.type}, {job}, timestamp={self.timestamp})"

    def __str__(self) -> str:
        return self._event.text


class JobEventLog:
    """Iterates over a user log, and waits for more at its end. A pickled one keeps its place."""

    def __init__(self, filename: str | os.PathLike[str]) -> None:
        self._path = Path(filename).absolute()
        self._reader: LogReader | None = LogReader(self._path)
        self._unread: deque[LogEvent] = deque()
        self._offset = 0
        self._deadline = math.inf
        with self._reading():
            self._path.open("rb").close()

    def events(self, stop_after: float | None = None) -> Self:
        """Iteration then waits for new events until `stop_after` seconds from now, or for ever."""
        self._deadline = math.inf if stop_after is None else time.time() + stop_after
        return self

    def close(self) -> None:
        self._reader = None
        self._unread.clear()

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> JobEvent:
        while not self._unread:
            if self._reader is None:
                raise StopIteration
            left_s = self._deadline - time.time()
            with self._reading():
                self._unread.extend(self._reader.read())
            if not self._unread:
                if left_s <= 0:
                    raise StopIteration
                time.sleep(min(left_s, _POLL_S))
        event = self._unread.popleft()
        self._offset = event.end
        return JobEvent(event)

    def __enter__(self) -> Self:
        return self.events()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getstate__(self) -> tuple[str, int, float]:
        return str(self._path), self._offset, self._deadline

    def __setstate__(self, state: tuple[str, int, float]) -> None:
        path, self._offset, self._deadline = state
        self._path, self._reader, self._unread = Path(path), LogReader(path, self._offset), deque()

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        with translated(HTCondorIOError):
            try:
                yield
            except OSError as error:
                message = f"cannot read the user log {self._path}: {error.strerror}"
                raise HTCondorIOError(message) from error
