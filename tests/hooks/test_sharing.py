"""Hanging translate hooks hold places on a route, and must leave some to other owners."""

from kuntur_bus.clock import Now
from kuntur_job_router.core import Core
from kuntur_job_router.core.desk import Policy
from kuntur_job_router.core.instructions import HookFailure, RunHook
from kuntur_job_router.core.memory import Memory
from kuntur_jobspec.routes import read_routes
from kuntur_proto.handover import Changes, WatchedJob
from kuntur_proto.jobs import JobId
from tests.hooks.conftest import job

NOW = Now(wall=1_700_000_000.0, mono=100.0)
ROUTES = """
JOB_ROUTER_ROUTE_NAMES = A
JOB_ROUTER_ROUTE_A @=end
  UNIVERSE VANILLA
  MaxIdleJobs = 10
@end
"""


def test_one_owners_translations_take_half_a_route_and_go_on_in_order(bench):
    table = read_routes(bench.config(ROUTES))
    core = Core(Policy(table, bench.hooks(TRANSLATE_JOB=""), ("kuntur",)), Memory(), NOW, ())

    def submit(cluster, owner, count):
        shared = job(Owner=owner, ClusterId=cluster, JobUniverse=5, JobStatus=1)
        jobs = [WatchedJob(JobId(cluster, n), 1, shared.project(())) for n in range(count)]
        core.on_changes(Changes(cluster, {cluster: shared}, tuple(jobs)), NOW)
        return [call for call in core.work(NOW) if isinstance(call, RunHook)]

    hanging = submit(1, "ann", 30)
    assert [call.job.proc for call in hanging] == [0, 1, 2, 3, 4]
    assert [call.job for call in submit(2, "bob", 1)] == [JobId(2, 0)]
    core.on_changes(Changes(3, {}, gone=(JobId(1, 0), JobId(1, 5))), NOW)
    assert core.work(NOW) == []
    for proc in range(6, 30):
        core.on_hook(hanging.pop(0), HookFailure("it was killed"), NOW)
        hanging += core.work(NOW)
        assert (len(hanging), hanging[-1].job.proc) == (5, proc)
