"""The schedd's core on a bench, with the test as its router."""

import pytest

from kuntur_bus.log import Recovery
from kuntur_proto.decisions import Decision, RouteVerdict, Standing
from kuntur_proto.handover import Attach, Pass, Steer, Take, Watch
from kuntur_proto.subjects import Role
from kuntur_schedd.core import Core
from kuntur_schedd.snapshot import recover
from tests.job_policy.conftest import Bench

CHOSEN = Decision("v1", (RouteVerdict("Far", Standing.CHOSEN, "routes.conf:1"),))
UNMATCHED = Decision(
    "v1", (RouteVerdict("Far", Standing.UNMATCHED, "routes.conf:1", "Big", (("Big", "false"),)),)
)


def full(count):
    verdict = RouteVerdict("Far", Standing.FULL, rule="MaxJobs", count=count, limit=2)
    return Decision("v1", (verdict,), waits=True)


class RouterBench(Bench):
    def attach(self, wants="true", reserves="false"):
        self.attached = self.tell(Role.ROUTER, "pool", Attach("jobrouter", wants, reserves))
        self.seen, self.known = 0, {}
        return self.attached

    def watch(self):
        """Returns the changes, and keeps `known`, by proc."""
        changes = self.tell(Role.ROUTER, "pool", Watch(self.attached.fence, self.seen, 0))
        self.seen = changes.number
        self.known |= {job.id.proc: job for job in changes.jobs}
        for id in changes.gone:
            self.known.pop(id.proc, None)
        return changes

    def steer(self, *moves):
        return self.tell(Role.ROUTER, "pool", Steer(self.attached.fence, moves))

    def pass_all(self, decision=UNMATCHED, trouble=""):
        self.watch()
        self.steer(*(Pass(j.id, j.revision, decision, trouble) for j in self.known.values()))

    def take(self, proc=0, decision=CHOSEN, destination=("kuntur", "batch")):
        """Returns the number of the run."""
        self.watch()
        self.steer(Take(self.known[proc].id, self.known[proc].revision, destination, decision))
        self.watch()
        return self.known[proc].handover.run

    def restart(self):
        queue = recover("queue", Recovery(2, None, self._entries))
        self.core = Core(queue, self.core.settings, 2, self.now)

    def legs(self, proc=0):
        return (self.job(proc) or self.departures()[proc]).itinerary.legs

    def told(self):
        return [type(notice.detail).__name__ for notice in self.notices()]


@pytest.fixture
def bench(tmp_path):
    bench = RouterBench(tmp_path, "SCHEDD_ROUTER_TIMEOUT = 10")
    bench.attach()
    return bench
