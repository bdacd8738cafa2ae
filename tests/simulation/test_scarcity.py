"""Sharing and preemption where what is short is not what SLOT_WEIGHT counts."""

import pytest

from kuntur_classad import Expr
from kuntur_config import load_config
from kuntur_negotiator.settings import Settings
from tests.simulation.test_sharing import Site

LIKES_VIPS = {"RANK": 'TARGET.Label =?= "vip"'}


@pytest.mark.parametrize("memory", [24_000, 60_000])
def test_a_newcomer_with_a_single_job_gets_in_where_memory_is_short(memory):
    site = Site(1, 16)
    site.submit("first", 500, 4, RequestMemory=memory)
    site.run(10)
    site.submit("newcomer", 1, 600, RequestMemory=memory)
    site.run(20)
    assert site.running()["newcomer"] == 1


def test_a_submitter_below_their_due_does_not_keep_what_is_scarce_by_reusing_claims():
    site = Site(1, 16, CLAIM_WORKLIFE=-1, NEGOTIATOR_RESERVE_AFTER=10)
    site.submit("first", 500, 4, RequestMemory=40_000)
    site.run(2)
    site.submit("small", 14, 6000)
    site.run(8)
    site.submit("newcomer", 1, 600, RequestMemory=40_000)
    site.run(40)
    assert site.running() == {"first": 1, "small": 14, "newcomer": 1}


def test_only_the_jobs_that_are_in_the_way_are_preempted():
    site = Site(1, 8, **LIKES_VIPS)
    site.submit("small", 7, 6000)
    site.run(5)
    site.submit("fat", 1, 6000, RequestMemory=80_000)
    site.run(5)
    site.submit("vip", 1, 6000, RequestMemory=80_000)
    site.run(30)
    assert site.running() == {"small": 7, "vip": 1}
    assert len(site.evictions()) == 1


def test_no_more_are_preempted_than_a_limit_lets_start():
    site = Site(4, 1, LICENCE_LIMIT=1, **LIKES_VIPS)
    site.submit("small", 4, 6000)
    site.run(5)
    site.submit("vip", 4, 6000, ConcurrencyLimits="licence")
    site.run(30)
    assert site.running() == {"small": 3, "vip": 1}
    assert len(site.evictions()) == 1


def test_nothing_is_preempted_for_a_job_that_would_refuse_the_slot_it_gets():
    site = Site(1, 4, NEGOTIATOR_RESERVE_AFTER=10, **LIKES_VIPS)
    site.submit("small", 4, 6000)
    site.run(5)
    site.submit("vip", 1, 6000, Requirements=Expr("TARGET.Cpus >= 4"))
    site.run(60)
    assert not site.evictions()


def test_preemption_between_groups_comes_to_rest_with_fractional_weights():
    quotas = {f"GROUP_QUOTA_{group}": 1 for group in "xyz"}
    site = Site(
        12,
        1,
        SLOT_WEIGHT="Cpus / 4.0",
        GROUP_NAMES="x y z",
        GROUP_ACCEPT_SURPLUS=True,
        PREEMPTION_REQUIREMENTS=True,
        **quotas,
    )
    for group, count in (("x", 4), ("y", 20), ("z", 20)):
        site.submit(group, count, 6000, AccountingGroup=f"{group}.user")
        site.run(5)
    site.run(60)
    assert site.running() == {"x": 4, "y": 4, "z": 4}
    assert len(site.evictions()) == 4


def test_a_limit_made_negative_while_in_use_counts_as_zero_and_holds_up_nobody_else():
    site = Site(1, 4, LICENCE_LIMIT=2)
    site.submit("licensed", 50, 5, ConcurrencyLimits="licence")
    site.run(5)
    config = load_config(None, environ={"_CONDOR_LICENCE_LIMIT": "-1"})
    site.negotiator.core.configure(Settings.read(config))
    site.submit("other", 1, 6000)
    site.run(20)
    assert site.running() == {"other": 1}


@pytest.mark.parametrize("owner", ["small", "other"])
def test_a_large_job_is_not_starved_within_a_full_quota(owner):
    site = Site(2, 4, GROUP_NAMES="x", GROUP_QUOTA_x=4, NEGOTIATOR_RESERVE_AFTER=10)
    site.submit("small", 8, 10, AccountingGroup="x.small")
    site.run(3)
    site.submit("large", 1, 60, RequestCpus=4, AccountingGroup=f"x.{owner}")
    site.run(3)
    site.submit("small", 200, 10, AccountingGroup="x.small")
    site.run(45)
    assert site.running() == {"large": 1}
    site.run(100)
    assert site.average(20)["small"] > 3


@pytest.mark.parametrize("takes", [1, 2])
def test_a_full_concurrency_limit_is_not_kept_for_ever_by_one_who_is_below_their_due(takes):
    site = Site(1, 16, LICENCE_LIMIT=2, CLAIM_WORKLIFE=-1, NEGOTIATOR_RESERVE_AFTER=10)
    site.submit("first", 200, 5, ConcurrencyLimits="licence")
    site.submit("unlicensed", 12, 6000)
    site.run(5)
    site.submit("newcomer", 1, 600, ConcurrencyLimits=f"licence:{takes}")
    site.run(40)
    assert site.running()["newcomer"] == 1


def test_emptying_a_machine_evicts_no_job_that_has_just_been_given_a_claim_there():
    site = Site(2, 4)
    site.submit("long", 5, 6000)
    site.run(5)
    site.submit("large", 1, 100, RequestCpus=4)
    site.run(40)
    site.submit("tiny", 2, 5)
    site.run(15)
    assert not site.evictions()


def test_a_job_that_would_fit_a_machine_that_is_being_emptied_is_told_so():
    site = Site(1, 4, NEGOTIATOR_RESERVE_AFTER=5)
    site.submit("long", 2, 6000)
    site.run(5)
    site.submit("large", 1, 100, RequestCpus=4)
    site.run(15)
    site.submit("tiny", 1, 5)
    site.run(5)
    reasons = {shape.submitter: shape.reason for shape in site.negotiator.core.market.shapes()}
    assert reasons["tiny@site"] == "slot1@node0 has room for it, but is being kept for another job"
