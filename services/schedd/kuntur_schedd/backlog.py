"""Jobs that are too many to be filed for matching and routing at once."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator

from kuntur_bus.clock import Now
from kuntur_schedd import work
from kuntur_schedd.queue import Job

MANY = 20_000
"""More than a `work.PART`, or filing a part would put it off again."""

Filing = Callable[[list[Job], Now], None]


class Backlog:
    """Each step files a part. Until its turn, a job is in no shape, and so cannot start."""

    def __init__(self) -> None:
        self._heaps: deque[tuple[Iterator[Job], Filing]] = deque()

    def __bool__(self) -> bool:
        return bool(self._heaps)

    def add(self, jobs: Iterable[Job], file: Filing) -> None:
        self._heaps.append((iter(jobs), file))

    def file_some(self, now: Now) -> None:
        """The heaps take turns. A job that has a run by now has been filed for another reason."""
        room = work.PART
        while self._heaps and room > 0:
            jobs, file = heap = self._heaps.popleft()
            part = list(itertools.islice(jobs, work.PART))
            if len(part) == work.PART:
                self._heaps.append(heap)
            file([job for job in part if not job.run], now)
            room -= len(part) + 1
