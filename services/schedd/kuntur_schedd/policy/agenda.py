"""Which job is tested next, and for how long, so that no rule and no queue holds up the schedd.

Each cluster that has rules has up to three *lanes*: the jobs that have just changed, those whose
rules read the clock, and those that are still as they were submitted. Lanes take turns, a job each.
"""

import heapq
import itertools
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator

from kuntur_bus.clock import Now
from kuntur_proto.jobs import JobStatus
from kuntur_schedd.policy.periodic import Finding, examine
from kuntur_schedd.policy.site import SitePolicy
from kuntur_schedd.queue import Cluster, Job, Queue
from kuntur_schedd.records import RuleFired

_Lane = Iterator[float]
"""Tests a job at each step, and yields the seconds until its next turn."""

_SLICE_S = 0.01
_REST_PER_SLICE = 3
"""Rules get at most a quarter of the schedd's time."""
_REST_PER_SLOW_TEST = 20
_SHORTEST_ROUND_S = 1.0
_ROUND_S_PER_TEST = 0.001


class Agenda:
    def __init__(
        self, queue: Queue, site: SitePolicy, carry_out: Callable[[RuleFired, Now], None]
    ) -> None:
        self.releasing: set[Job] = set()
        """Held jobs that a rule is about to release, or that are yet to be tested."""
        self._queue = queue
        self._site = site
        self._carry_out = carry_out
        self._turns: list[tuple[float, int, _Lane]] = []
        self._tickets = itertools.count()
        self._changed: dict[Cluster, OrderedDict[Job, None]] = {}
        self._timed: dict[Cluster, dict[Job, None]] = {}
        self._tests_per_round = 0
        self._now = Now(0.0, 0.0)
        self._rest_until = 0.0
        for cluster in queue.clusters.values():
            self.add(cluster)
            self.stir(cluster.live() if self._applies(cluster) else ())

    def add(self, cluster: Cluster) -> None:
        if self._applies(cluster):
            self._line_up(self._untouched_lane(cluster), self._now.mono)

    def stir(self, jobs: Iterable[Job]) -> None:
        """These have changed, or there is a new sample of their usage."""
        for job in jobs:
            cluster = job.cluster
            if job.changes is None or not self._applies(cluster):
                continue
            if cluster not in self._changed:
                self._changed[cluster] = OrderedDict()
                self._line_up(self._changed_lane(cluster), self._now.mono)
            self._changed[cluster][job] = None
            if job.status is JobStatus.HELD:
                self.releasing.add(job)

    def test_at_once(self, job: Job, now: Now) -> None:
        if self._applies(job.cluster):
            self._test(job, now)

    def work(self, clock: Callable[[], Now]) -> float | None:
        """Tests jobs for one slice of time. Returns how soon to go on, if more are due already.

        The clock is lent because only it can tell what an expression costs.
        """
        if not self._turns:
            return None
        self._now = began = clock()
        while self._is_due() and self._rest_until <= self._now.mono < began.mono + _SLICE_S:
            _, _, lane = heapq.heappop(self._turns)
            pause_s = next(lane, None)
            before, self._now = self._now, clock()
            if pause_s is not None:
                spent_s = self._now.mono - before.mono
                rest_s = spent_s * _REST_PER_SLOW_TEST if spent_s > _SLICE_S else 0
                self._line_up(lane, self._now.mono + max(pause_s, rest_s))
        if spent_s := self._now.mono - began.mono:
            self._rest_until = self._now.mono + spent_s * _REST_PER_SLICE
        return max(self._rest_until - self._now.mono, 0) if self._is_due() else None

    def _applies(self, cluster: Cluster) -> bool:
        return cluster.has_rules or bool(self._site.rules)

    def _is_due(self) -> bool:
        return bool(self._turns) and self._turns[0][0] <= self._now.mono

    def _line_up(self, lane: _Lane, due: float) -> None:
        heapq.heappush(self._turns, (due, next(self._tickets), lane))

    def _changed_lane(self, cluster: Cluster) -> _Lane:
        jobs = self._changed[cluster]
        while jobs:
            job, _ = jobs.popitem(last=False)
            if self._test(job, self._now).timed:
                if cluster not in self._timed:
                    self._timed[cluster] = {}
                    self._line_up(self._timed_lane(cluster), self._now.mono)
                self._timed[cluster][job] = None
            yield 0
        del self._changed[cluster]

    def _timed_lane(self, cluster: Cluster) -> _Lane:
        jobs = self._timed[cluster]
        while jobs:
            yield from self._between_rounds(len(jobs))
            for job in list(jobs):
                if not self._test(job, self._now).timed:
                    del jobs[job]
                yield 0
        del self._timed[cluster]

    def _untouched_lane(self, cluster: Cluster) -> _Lane:
        """Where the rules cannot tell these jobs apart, one test does for a million."""
        first = 0
        while True:
            tests, first_timed = 0, None
            for job in cluster.live(first):
                if job.changes is None:
                    finding = self._test(job, self._now)
                    tests += 1
                    if finding.timed and first_timed is None:
                        first_timed = job.proc
                    yield 0
                    if finding.alike:
                        break
            if first_timed is None:
                return
            first = first_timed
            yield from self._between_rounds(tests)

    def _between_rounds(self, tests: int) -> _Lane:
        self._tests_per_round += tests
        pause_s = min(self._tests_per_round * _ROUND_S_PER_TEST, self._site.interval_s)
        yield max(pause_s, _SHORTEST_ROUND_S)
        self._tests_per_round -= tests

    def _test(self, job: Job, now: Now) -> Finding:
        self.releasing.discard(job)
        if job.cluster.jobs[job.proc] is None:
            return Finding()
        finding = examine(job, self._site, now.wall)
        if finding.ruling:
            self._carry_out(RuleFired(now.wall, job.id, finding.ruling), now)
        elif finding.releasing:
            self.releasing.add(job)
        return finding
