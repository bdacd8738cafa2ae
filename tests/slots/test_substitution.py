"""`$$()` in a job's attributes."""

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_proto.claims import Boot, Slot
from kuntur_proto.jobs import JobId, JobStatus, Resources
from kuntur_proto.wire import decode_any, encode
from kuntur_schedd.queue import Cluster, Job, Run
from kuntur_schedd.records import RunAssigned
from kuntur_schedd.substitution import substitutions

SLOT = ClassAd({"Name": "slot1@node", "Memory": 512, "Half": Expr("Memory / 2")})
SLOT.update({"Tricky": 'a"b\\ $$(Memory)', "Long": "x" * 10_000})


def job_with(value, where="shared"):
    cluster = Cluster(1, "ada", ClassAd({"N": 3}), ("X",) if where == "row" else (), "id")
    job = Job(cluster, 0, (value,) if where == "row" else (), JobStatus.IDLE)
    if where == "shared":
        cluster.shared["X"] = value
    elif where == "edit":
        job.change({"X": value})
    return job


def as_run(job):
    slot = Slot("claim", "slot1@node", Resources())
    found = substitutions(job, SLOT, 0)
    assigned = RunAssigned(0, 1, JobId(1, 0), "node", Boot("a", "b"), slot, 60, substitutions=found)
    return Run(decode_any(encode(assigned), RunAssigned), job).ad()


@pytest.mark.parametrize("where", ["shared", "row", "edit"])
@pytest.mark.parametrize(
    ("written", "expanded"),
    [
        ("$$(memory)M on $$(Name) $$(Half)", "512M on slot1@node 256"),
        ("$$(Memory:1) $$(Site:no where) [$$(Site:)]", "512 no where []"),
        ('$$([TARGET.Memory * N]) $$([strcat("a", {1, 2}[1])])', "1536 a2"),
        ("$$(DOLLARDOLLAR)(Memory) $$(ls -l) $$", "$$(Memory) $$(ls -l) $$"),
        ("$$(Tricky)", 'a"b\\ $$(Memory)'),
        (Expr('strcat("$$(Tricky)", "/$$([\\"q\\"])")'), 'a"b\\ $$(Memory)/q'),
    ],
)
def test_run_gets_the_slots_values_and_the_queue_keeps_the_text(written, expanded, where):
    job = job_with(written, where)
    assert as_run(job).evaluate("X") == expanded
    assert job.ad()["X"] == written


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("$$(Site)", "(Site). It is in X, and slot1@node has no value for Site"),
        ("$$([Site + 1])", "it is undefined on slot1@node"),
        ("$$([1 +])", "it is no expression"),
        ("$$(Long)" * 200, "more than 1 MiB"),
        ("$$([" * 2000, "at most 1000"),
    ],
    ids=range(5),
)
def test_what_cannot_be_expanded_holds_the_job(written, words):
    failed = substitutions(job_with(written), SLOT, 0)
    assert failed.reason.startswith("Cannot expand $$ expression (")
    assert words in failed.reason


def test_what_the_schedd_wrote_is_not_expanded():
    job = job_with("plain")
    job.change({"LastHoldReason": "as in $$(Site)", "MATCH_EXP_X": "$$(Site)"})
    assert substitutions(job, SLOT, 0) is None
    assert as_run(job)["X"] == "plain"
