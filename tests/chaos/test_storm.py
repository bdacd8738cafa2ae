"""The short form of `just chaos`, and proof that each of its checks can fail."""

import copy

import pytest
from msgspec.structs import replace

from tests.chaos.checks import Audit
from tests.chaos.faults import BRIEF, KILL, LONG
from tests.chaos.jobs import Run
from tests.chaos.storm import Plan, weather

DECK = (
    *((victim, KILL) for victim in ("nats", "schedd", "schedd 2", "job-router", "startd")),
    *(("schedd/deputy", KILL), ("startd 2/deputy", KILL), ("nats", BRIEF), ("startd 2", LONG)),
)


@pytest.fixture(scope="module")
def evidence(tmp_path_factory, nats_program):
    return weather(Plan(1, 300, len(DECK), lease_s=6, deck=DECK), tmp_path_factory.mktemp("storm"))


def a_job(e, routed=False):
    """One that has run once: its name and id."""
    return next(
        (name, (one.cluster, proc))
        for one in e.submissions
        for proc, name in enumerate(one.names)
        if one.routed == routed and len(e.runs[name]) == 1
    )


def ad_of(ads, name):
    return next(ad for ad in ads if ad["Tag"] == name)


def finish_of(e, id):
    place = "main", *id
    finishes = (event for event in e.events if event.type == "kuntur.job.finished")
    return next(
        f for f in finishes if (f.data["schedd"], f.data["cluster"], f.data["proc"]) == place
    )


FORGERIES = {
    "lost": lambda e, name, id: e.history.remove(ad_of(e.history, name)),
    "queued twice": lambda e, name, id: e.history.append(ad_of(e.history, name) | {"ClusterId": 0}),
    "overlap": lambda e, name, id: setattr(e.runs[name][0], "overlaps", True),
    "history": lambda e, name, id: e.history.append(ad_of(e.history, name)),
    "events": lambda e, name, id: e.events.append(replace(finish_of(e, id), id="another")),
    "user log": lambda e, name, id: e.logged.append(next(x for x in e.logged if x[:2] == id)),
    "output": lambda e, name, id: e.files.update({f"{name}.result": "of another run\n"}),
    "litter": lambda e, name, id: e.files.update({".staged": None}),
    "copies": lambda e, name, id: e.copies.append(ad_of(e.copies, a_job(e, routed=True)[0])),
    "copy left": lambda e, name, id: e.copies_left.append(e.copies[0]),
    "rerun": lambda e, name, id: e.runs[name].insert(0, Run("0", e.runs[name][0].began - 1)),
}


@pytest.mark.timeout(600)
def test_the_promises_hold_and_each_check_can_fail(evidence):
    """One test, so that one worker makes the evidence."""
    audit = Audit(evidence)
    assert audit.complaints == []
    assert audit.reruns.total() > 0, "the faults hit nothing"

    for check, forge in FORGERIES.items():
        forged = copy.deepcopy(evidence)
        forge(forged, *a_job(forged))
        assert check in dict(Audit(forged).complaints)

    evidence.faults = []
    unexcused = Audit(evidence).complaints
    assert [check for check, _ in unexcused] == ["rerun"] * audit.reruns.total()
