"""Several negotiators decide what one alone would, whatever each has heard."""

import random

import pytest

from kuntur_classad import Expr
from kuntur_negotiator.lookout import Lookout
from kuntur_negotiator.step import EXPLAINED, MATCHED
from kuntur_proto.matching import SetPriority
from tests.negotiator.rig import NOW, Rig, job, slot


def machine(chance):
    """No two rank alike, since a tie may be broken either way."""
    state = chance.choice(["Unclaimed"] * 5 + ["Owner"])
    kind = {"PartitionableSlot": chance.random() < 0.5, "State": state}
    return slot(chance.choice([1, 2, 4]), Speed=chance.random(), Rack=chance.randrange(4), **kind)


def play(seed, scouts):
    chance = random.Random(seed)
    count = chance.choice([5, 30, 90])
    rig = Rig([machine(chance) for _ in range(count)], scouts=scouts, LICENCE_LIMIT=5)
    for number in chance.sample(range(count + 5), count // 3):
        ad, news_to_leader = machine(chance), chance.random() < 0.5
        rig.advertise(number, ad, [rig.core] if news_to_leader else rig.scouts.values(), edition=2)
    wanted = []
    for _ in range(20):
        ad = job(
            chance.choice("abc"),
            RequestCpus=chance.choice([1, 1, 2, 8]),
            Requirements=Expr(f"TARGET.Rack != {chance.randrange(5)}"),
            Rank=Expr(f"TARGET.Speed * {chance.choice([1, -1])} + (TARGET.Cpus == 2)"),
            ConcurrencyLimits=chance.choice(["", "", "licence"]),
        )
        wanted.append((ad, chance.choice([1, 1, 3, 20])))
    slots = [(offer.shape, offer.slot) for offer in rig.offers(wanted) for _ in range(offer.count)]
    return sorted(slots)


@pytest.mark.parametrize("seed", range(12))
def test_each_job_gets_the_slot_that_one_negotiator_would_give_it(seed):
    assert play(seed, scouts=1 + seed % 3) == play(seed, scouts=0) != []


def test_that_fails_if_the_leader_believes_a_scout_with_other_ads(monkeypatch):
    monkeypatch.setattr(Lookout, "differing", lambda *_: set())
    assert any(play(seed, scouts=2) != play(seed, scouts=0) for seed in range(12))


def test_each_shape_is_tried_by_just_one_of_them():
    rig = Rig([slot(8) for _ in range(20)], scouts=2)
    assert rig.granted([(job(RequestMemory=1 + n), 1) for n in range(90)]) == [1] * 90
    tried = [counts[MATCHED] for counts in rig.counts.values()]
    assert sum(tried) == 90
    assert len(tried) == 3
    assert min(tried) > 15


def test_a_shape_gets_the_same_explanation_from_whoever_has_it():
    def explanations(scouts):
        slots = [slot(2), slot(2), slot(4, State="Owner"), slot(1, Far=True)]
        rig = Rig(slots, scouts=scouts)
        kinds = [
            job(Requirements=Expr("TARGET.Cpus > 100")),
            job(RequestCpus=4),
            job(RequestCpus=2),
            job(RequestMemory=10**6),
        ]
        rig.offers([(ad, 9) for ad in kinds * 4])
        before = rig.counts["scout0"][EXPLAINED]
        return [rig.why(id) for id in range(16)], rig.counts["scout0"][EXPLAINED] - before

    (alone, _), (together, by_scout) = explanations(0), explanations(1)
    assert together == alone
    assert {found.cause for found in alone} >= {"requirements", "unavailable", "busy"}
    assert 0 < by_scout < 16


@pytest.mark.parametrize("cause", ["quota", "ceiling", "concurrency_limit"])
def test_a_new_leader_gives_out_no_cap_that_an_unheard_schedd_may_be_using(cause):
    knobs = {"GROUP_NAMES": "x", "GROUP_QUOTA_x": 2, "LICENCE_LIMIT": 2}
    capped = {
        "quota": job(AccountingGroup="x.one"),
        "ceiling": job("low"),
        "concurrency_limit": job(ConcurrencyLimits="licence"),
    }[cause]
    old = Rig([slot(8)], **knobs)
    old.core.set_priority(SetPriority("low", ceiling=2), NOW)
    assert old.granted([(capped, 5)], "other") == [2]

    new = Rig([slot(8)], books=old.books, **knobs)
    assert new.granted([(capped, 5), (job("free"), 1)]) == [0, 1]
    found = new.why(0)
    assert found.cause == cause
    assert "the schedd other may be using" in found.summary
    assert [offer.count for offer in new.offers([], "other")] == [2]
