"""Finding the job that kills its deputy, and with it all the other jobs of that deputy."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from kuntur_proto.jobs import Failed, HoldCode, JobId

_WAYS = 8
"""Each deputy is a process, so 200 suspects do not get one each at once."""
_STRIKES = 3
_MOST_SUSPECTS = 10_000

Job = tuple[str, JobId]
"""With the name of its schedd."""


class _Record(NamedTuple):
    group: int = 0
    strikes: int = 0
    """How often a deputy has died with this job alone."""


class Suspects:
    """The jobs of a dead deputy are split into groups, which get a deputy each if they return."""

    def __init__(self) -> None:
        self._records: dict[Job, _Record] = {}
        self._groups = itertools.count(1)

    def group(self, job: Job) -> int:
        """0 for all that are not under suspicion."""
        return self._records.get(job, _Record()).group

    def on_death(self, jobs: Sequence[Job]) -> Failed | None:
        """Gives the hold of a job that has been the only one too often."""
        groups = itertools.cycle(itertools.islice(self._groups, _WAYS))
        for job, group in zip(jobs, groups, strict=False):
            strikes = self._records.pop(job, _Record()).strikes + (len(jobs) == 1)
            if strikes == _STRIKES:
                reason = (
                    f"the process that supervises the job on the execute machine died {strikes} "
                    "times with only this job in its care; the job must not signal its parent, "
                    "nor all of its account's processes"
                )
                return Failed(reason, HoldCode.STARTD_HELD_JOB)
            self._records[job] = _Record(group, strikes)
        while len(self._records) > _MOST_SUSPECTS:
            del self._records[next(iter(self._records))]
        return None

    def acquit(self, job: Job) -> None:
        self._records.pop(job, None)
