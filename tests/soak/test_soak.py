"""A small soak, its rule for flatness, and tables that must not grow."""

import gc
import weakref

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_classad.columns.evaluation import Evaluation
from kuntur_classad.columns.table import Table
from kuntur_proto.jobs import JobStatus
from kuntur_schedd.queue import Cluster, Job
from kuntur_schedd.shapes import Shapes
from tests.soak.flatness import MIB, judge
from tests.soak.gauges import Gauge
from tests.soak.run import SAMPLES, soak

MEMORY = Gauge("memory", "schedd")


def test_a_thousand_jobs_of_every_kind_leave_nothing_behind(tmp_path, nats_program):
    report = soak(tmp_path, jobs=1000, retention_s=15)
    # The dashboard's memory takes one step of nearly 2 MiB after some 15 s, which may come late.
    assert set(report.faults) <= {"the memory of web is not flat"}
    (web,) = (it for it in report.judgements if it.gauge == Gauge("memory", "web"))
    assert web.last - web.middle < 4 * MIB
    assert report.ended == 1000
    assert 0 < report.in_history < 1000
    watched = {gauge.of for gauge in report.samples[-1] if gauge.kind == "memory"}
    assert watched >= {"nats", "web", "job-router", "schedd's deputy", "startd's watchdog"}


@pytest.mark.parametrize(
    ("mib_at", "limit_mib", "passes"),
    [
        pytest.param(lambda n: min(n, 30), None, True, id="warm-up"),
        pytest.param(lambda n: 50 + n % 20, None, True, id="sawtooth"),
        pytest.param(lambda n: 500 if n == 90 else 50, None, True, id="spike"),
        pytest.param(lambda n: 50 + n / 6, None, False, id="leak"),
        pytest.param(lambda n: 50 if n < 70 else 55, None, False, id="late step"),
        pytest.param(lambda n: n, 100, True, id="filling up"),
        pytest.param(lambda n: 101 if n == 3 else 50, 100, False, id="once past its limit"),
    ],
)
def test_what_counts_as_flat(mib_at, limit_mib, passes):
    samples = [{MEMORY: mib_at(number) * MIB} for number in range(SAMPLES)]
    [judgement] = judge(samples, {MEMORY: limit_mib * MIB} if limit_mib else {})
    assert judgement.passes is passes


def test_a_shape_whose_first_job_waits_does_not_grow_as_the_others_are_edited():
    cluster = Cluster(1, "ann", ClassAd({"Owner": "ann"}), (), "s#1.\0#0", frontier=3)
    first, *others = (Job(cluster, proc, (), JobStatus.IDLE) for proc in range(3))
    shapes = Shapes()
    shapes.refresh([first])
    for _ in range(100):
        shapes.refresh(others)
    shape = shapes.of(first)
    assert len(shape.line) <= 6
    assert shape.first() is first


def test_the_negotiator_keeps_no_plan_of_a_job_that_is_gone():
    table = Table()
    for memory in (5, 6):
        table.put(memory, ClassAd({"Memory": memory}))
    requirements = Expr("TARGET.Memory > 1 && TARGET.Memory < 77")
    assert Evaluation(table, ClassAd(), 0.0).holds(requirements, None).all()
    reference = weakref.ref(requirements)
    del requirements
    for number in range(5000):
        Expr(f"Memory > {number}")
    gc.collect()
    assert reference() is None
