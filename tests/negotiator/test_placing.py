"""Who gets which slot in one pass."""

from collections import Counter

import pytest

from kuntur_classad import Expr
from kuntur_config import load_files
from kuntur_config.checks import check_config
from kuntur_negotiator.matchmaker import Matchmaker
from kuntur_proto.matching import SetPriority
from tests.negotiator.rig import NOW, Rig, job, slot
from tests.pool_fixture import ROOT

HEP = ROOT.parent / "shared/field/config/cm-hep-groups.conf"
needs_field = pytest.mark.skipif(not HEP.exists(), reason="the field files are not here")


def chosen(rig, ad):
    (offer,) = rig.offers([(ad, 1)])
    return offer.startd


def test_the_pre_rank_goes_before_the_jobs_rank_and_the_post_rank_breaks_ties():
    def pool():
        return [
            slot(4, Tier=t, Speed=s, Age=a)
            for t, s, a in ((1, 9, 9), (2, 1, 9), (2, 5, 1), (2, 5, 2))
        ]

    picky = job(Rank=Expr("TARGET.Speed"))
    assert chosen(Rig(pool()), picky) == "node0"
    assert chosen(Rig(pool(), NEGOTIATOR_PRE_JOB_RANK="Tier"), picky) == "node2"
    both = Rig(pool(), NEGOTIATOR_PRE_JOB_RANK="Tier", NEGOTIATOR_POST_JOB_RANK="Age")
    assert chosen(both, picky) == "node3"


def test_many_jobs_are_carved_from_one_slot_until_any_resource_runs_out():
    gpus = {"MachineResources": "Cpus Memory Disk GPUs", "GPUs": 3}
    rig = Rig([slot(16, **gpus)])
    wanted = [(job(RequestGPUs=1), 9), (job(RequestMemory=5000), 9), (job(), 99)]
    assert rig.granted(wanted) == [3, 3, 10]


def test_a_static_slot_takes_one_job_and_counts_whole():
    rig = Rig([slot(4, PartitionableSlot=False)])
    (offer,) = rig.offers([(job(), 9)])
    assert (offer.count, offer.charge.weight) == (1, 4)


def test_a_users_jobs_go_by_priority_and_then_by_age():
    wanted = [(job(), 2), (job(JobPrio=1), 2), (job(RequestMemory=2), 2)]
    assert Rig([slot(3)]).granted(wanted) == [1, 2, 0]


def test_matching_stops_when_the_last_cpu_is_on_offer(monkeypatch):
    asked, best = [], Matchmaker.best
    monkeypatch.setattr(Matchmaker, "best", lambda *args: asked.append(args) or best(*args))
    assert len(Rig([slot(2)]).offers([(job(), 1)] * 100)) == len(asked) == 2


def test_shares_follow_factors_floors_ceilings_and_slot_weight():
    def granted(settings, **knobs):
        rig = Rig([slot(70)], **knobs)
        for name, values in settings.items():
            rig.core.set_priority(SetPriority(name, **values), NOW)
        return rig.granted([(job(name, RequestMemory=500), 99) for name in "abc"])

    factors = {"a": {"factor": 1}, "b": {"factor": 2}, "c": {"factor": 4}}
    assert granted(factors) == [40, 20, 10]
    assert granted(factors | {"a": {"factor": 1, "ceiling": 10}}) == [10, 40, 20]
    assert granted(factors | {"c": {"factor": 4, "floor": 40}}) == [20, 10, 40]
    assert granted({"a": {"ceiling": 1000}}, SLOT_WEIGHT="Memory")[0] == 2


def test_past_usage_counts_against_a_user_and_halves_with_each_half_life():
    rig = Rig([slot(100)], PRIORITY_HALFLIFE=100)
    accounts = rig.core.market.accounts
    accounts.of("heavy@site", NOW.wall - 200)
    assert accounts.advance("heavy@site", 8, NOW.wall - 100).real_priority == 4
    assert accounts.advance("heavy@site", 0, NOW.wall).real_priority == 2
    assert rig.granted([(job("heavy"), 999), (job("new"), 999)]) == [20, 80]


def test_a_concurrency_limit_holds_across_schedds():
    rig = Rig([slot(50)], DB_LIMIT=7, CONCURRENCY_LIMIT_DEFAULT_small=1)
    assert rig.granted([(job(ConcurrencyLimits="db:2"), 2)], "first") == [2]
    wanted = [(job(ConcurrencyLimits=limits), 9) for limits in ("DB", "small.x", "free")]
    assert rig.granted(wanted, "second") == [3, 1, 9]


def test_a_limit_that_depends_on_the_machine_leaves_other_machines_open():
    rig = Rig([slot(9, Rack="a"), slot(9, Rack="b")], A_LIMIT=1, B_LIMIT=2)
    assert rig.granted([(job(ConcurrencyLimits=Expr("TARGET.Rack")), 9)]) == [3]


def member(group, count):
    return job(AccountingGroup=f"{group}.someone"), count


def test_dynamic_quotas_share_what_static_ones_leave_and_surplus_stays_in_the_family():
    knobs = {"GROUP_NAMES": "fixed lab lab.a lab.b other", "GROUP_QUOTA_fixed": 20}
    knobs |= {"GROUP_QUOTA_DYNAMIC_lab": 0.5, "GROUP_QUOTA_DYNAMIC_other": 0.5}
    knobs |= {"GROUP_QUOTA_DYNAMIC_lab.a": 0.25, "GROUP_QUOTA_DYNAMIC_lab.b": 0.75}
    wanted = [member("fixed", 99), member("LAB.a", 99), member("lab.b", 5)]
    assert Rig([slot(100)], **knobs).granted(wanted) == [20, 10, 5]
    knobs["GROUP_ACCEPT_SURPLUS_lab.a"] = True
    assert Rig([slot(100)], **knobs).granted([*wanted, (job(), 99)]) == [20, 35, 5, 40]


def hep(wanted, **knobs):
    rig = Rig([slot(100) for _ in range(100)], [HEP], **knobs)
    jobs = [(job(AccountingGroup=f"{g}.user", RequestCpus=4), 9999) for g in wanted]
    return rig, Counter(dict(zip(wanted, (4 * n for n in rig.granted(jobs)), strict=True)))


@needs_field
def test_a_real_sites_groups_get_their_quotas_of_ten_thousand_cores():
    quotas = {"group_CMS.prodcms": 7866, "group_CMS.cms": 331, "group_LHCB.lhcb_pilot": 980}
    quotas |= {"group_ALICE.alice": 100, "group_ATLAS.prodatls": 60, "group_NONLHC.t2k": 0}
    rig, cores = hep(list(quotas))
    assert cores == {group: quota // 4 * 4 for group, quota in quotas.items()}
    assert rig.why(5).summary == "its group group_NONLHC.t2k has a quota of zero"
    (finding,) = [f for f in check_config(load_files([HEP], environ={})) if "zero" in f.message]
    assert "group_NONLHC.t2k" in finding.message
    assert "group_CMS" not in finding.message


@needs_field
def test_with_surplus_the_groups_that_have_work_share_the_rest_by_quota():
    wanted = ["group_CMS.prodcms", "group_LHCB.lhcb_pilot", "group_NONLHC.t2k"]
    _, cores = hep(wanted, GROUP_ACCEPT_SURPLUS=True)
    assert cores.total() == 10_000
    for group, share in zip(wanted, (0.828, 0.10, 0.05), strict=True):
        assert cores[group] == pytest.approx(10_000 * share / 0.978, abs=4)
