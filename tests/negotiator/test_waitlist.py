"""A step goes through no more shapes than a change concerns, and decides as if it did."""

import random

import pytest

from kuntur_classad import ClassAd, Expr
from kuntur_negotiator.matchmaker import Matchmaker
from kuntur_negotiator.tally import rows_of
from kuntur_negotiator.waitlist import Waitlist, asks_of, in_order
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.jobs import JobId
from kuntur_proto.matching import Demand, ShapeDemand
from kuntur_proto.slots import resources_of, total
from kuntur_proto.subjects import Principal, Role
from tests.negotiator.rig import NOW, Rig, job, slot


def tell(rig, number, *shapes, seen=0):
    demand = Demand(Position("boot", number), 60, 1, (1, seen), shapes=shapes)
    rig.core.on_message(Principal(Role.SCHEDD, "queue"), demand, NOW)
    return rig.settle()


def change(rig, node, edition, **values):
    changes = (AdChange(f"slot1@node{node}", ClassAd(values)),)
    update = AdUpdate(Position("boot", edition), 900, changes)
    rig.core.on_message(Principal(Role.STARTD, f"node{node}"), update, NOW)


def machine(chance):
    load, near = chance.randrange(8), Expr("MY.Load < 4")
    ad = slot(chance.choice([0, 2, 4]), Rack=chance.randrange(6), Load=load, Near=near)
    ad.update(MachineResources="GPUs", GPUs=chance.randrange(2))
    ad.update(State=chance.choice(["Unclaimed"] * 5 + ["Owner", "Claimed"]))
    return ad


def play(seed):
    chance, made = random.Random(seed), []
    rig = Rig([machine(chance) for _ in range(chance.choice([4, 20]))], LICENCE_LIMIT=3)
    rig.offers([])
    market, editions = rig.core.market, [1] * 20
    for number in range(2, 80):
        node, roll = chance.randrange(20), chance.random()
        editions[node] += roll < 0.7
        if roll < 0.2:
            rig.advertise(node, machine(chance), [rig.core], editions[node])
        elif roll < 0.7:
            name = chance.choice(["Rack", "Load", "Cpus", "Unread"])
            change(rig, node, editions[node], **{name: chance.randrange(8)})
        more = chance.choice(["", " && Near"])
        ad = job(
            chance.choice("ab"),
            JobPrio=chance.randrange(3),
            RequestCpus=chance.choice([1, 1, 4]),
            Requirements=Expr(f"TARGET.Rack == {chance.randrange(8)}{more}"),
            ConcurrencyLimits=chance.choice(["", "", "licence"]),
        )
        idle, first = chance.choice([0, 1, 1, 5]), JobId(1, chance.randrange(50))
        told = ShapeDemand(chance.randrange(30), idle, first if idle else None, ad)
        seen = max(0, market.schedds["queue"].sent - chance.choice([0, 3, 3, 3]))
        made.append([(o.shape, o.slot, o.count) for o in tell(rig, number, told, seen=seen)])

        waiting = [shape for shape in market.shapes() if shape.unserved]
        lines = {name: list(line) for name, line in in_order(waiting).items()}
        assert market.waitlist.lines == lines
        asks = dict.fromkeys(lines, 0) | asks_of(shape for shape in waiting if shape.contends)
        assert market.waitlist.asks() == asks

        slots = [market.supply.slots[key] for key in market.supply.empty.table.keys[::2]]
        found = market.supply.census.tally(rows_of(market.supply, (slot.key for slot in slots)))
        assert found.free == total([resources_of(s.free_ad()) for s in slots if s.is_open])
        assert found.states == {slot.ad["State"] for slot in slots}
        assert found.in_use == any(slot.claims or slot.offered.cpus for slot in slots)
    return made


@pytest.mark.parametrize("seed", range(8))
def test_the_offers_are_those_of_a_negotiator_that_tries_every_shape_each_time(seed, monkeypatch):
    made = play(seed)
    monkeypatch.setattr(Waitlist, "set_stuck", lambda *_: None)
    assert made == play(seed)
    assert any(made)


@pytest.fixture
def tried(monkeypatch):
    """The ids of the shapes for which a slot has been sought."""
    ids, best = set(), Matchmaker.best

    def noting(self, shape, *rest):
        ids.add(shape.id)
        return best(self, shape, *rest)

    monkeypatch.setattr(Matchmaker, "best", noting)
    return ids


def test_shapes_that_no_slot_suits_are_left_alone_until_a_free_one_changes_in_what_is_read(tried):
    rig = Rig([slot(1), slot(1, Fast=True)])
    assert rig.offers([(job(RequestCpus=2, RequestMemory=n + 1), 1) for n in range(50)]) == []
    rig.core.on_tick(NOW)
    rig.settle()
    tried.clear()
    fast = job(Requirements=Expr("TARGET.Fast"))
    assert len(tell(rig, 2, ShapeDemand(50, 1, JobId(2, 0), fast))) == 1
    change(rig, 0, 2, LoadAvg=0.5)
    rig.core.on_tick(NOW)
    rig.settle()
    assert tried == {50}
    rig.advertise(2, slot(2), [rig.core])
    assert [offer.shape for offer in rig.settle()] == [0]
    assert tried == {50, 0}
