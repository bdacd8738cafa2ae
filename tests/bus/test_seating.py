"""The rules of seats, on a simulated clock and store."""

import random

import pytest

from kuntur_bus.seating import BEATS, Member, Seating, Table, owner
from kuntur_proto.admin import Instance
from kuntur_proto.subjects import Principal, Role
from tests.simulation.storage import Disk, SimulatedStream
from tests.simulation.world import Process, World

TIMEOUT_S = 15.0
SEAT = "queue"


def seating(id, home=None, offers=()):
    return Seating(Member(Instance(id, "host", 1, 0.0), home or id, TIMEOUT_S, offers=offers))


def take_round(one, table, now):
    one.observe(table, now)
    proposal = one.propose()
    one.confirm(proposal, now)
    return proposal


class Pool:
    def __init__(self, seed):
        self.world = World(seed)
        self.disk = Disk("seats")
        self.away_until = 0.0
        self.replicas = {home: Replica(self, home) for home in "abc"}

    @property
    def table(self):
        return self.disk.messages.get(self.disk.last, Table())

    def run(self, duration_s):
        self.world.after(duration_s, lambda: None)
        self.world.run(self.world.time + duration_s)

    def living(self):
        return [replica for replica in self.replicas.values() if replica.alive]

    def holders(self):
        return [replica for replica in self.living() if replica.seating.holds(SEAT)]


class Replica(Process):
    def __init__(self, pool, home):
        super().__init__(pool.world, Principal(Role.SCHEDD, home))
        self.pool = pool
        self.seating = seating(self.id, home)
        self.seating.wanted.add(SEAT)
        self.spawn(self._keep(SimulatedStream(pool.disk, self)))

    def is_sure(self):
        return self.seating.holds(SEAT) and self.clock.now().mono < self.seating.sure_until

    async def _keep(self, stream):
        while True:
            began = self.clock.now().mono
            while self.world.time < self.pool.away_until:
                await self.sleep(self.world.random.uniform(0.1, 5))
            revision = (await stream.bounds()).last
            found = (await stream.read(range(revision, revision + 1)))[0] or Table()
            self.seating.observe(found, self.clock.now().mono)
            proposal = self.seating.propose()
            if proposal == found or await stream.append_after(revision, proposal):
                self.seating.confirm(proposal, began)
                sure = [replica.id for replica in self.pool.living() if replica.is_sure()]
                self.world.require(len(sure) <= 1, f"{sure} are all sure of the seat")
                await self.sleep(self.seating.rest_s)


@pytest.mark.parametrize("seed", range(40))
def test_two_are_never_sure_of_one_seat_and_the_table_heals(seed):
    pool, dice = Pool(seed), random.Random(seed)
    pool.world.weather.lost_receipt, pool.world.weather.crash_at_commit = 0.1, 0.005
    for _ in range(30):
        home = dice.choice(sorted(pool.replicas))
        match dice.choice(["crash", "restart", "pause", "outage", "new"]):
            case "crash":
                pool.replicas[home].crash()
            case "restart":
                pool.replicas[home].crash()
                pool.replicas[home] = Replica(pool, home)
            case "pause":
                pool.replicas[home].pause(dice.uniform(0, 40))
            case "outage":
                pool.away_until = pool.world.time + dice.uniform(0, 40)
            case "new":
                pool.replicas[f"{home}+"] = pool.replicas.get(f"{home}+") or Replica(
                    pool, f"{home}+"
                )
        pool.run(dice.uniform(0, 30))
    pool.world.weather.lost_receipt = pool.world.weather.crash_at_commit = 0
    pool.replicas["last"] = Replica(pool, "last")
    pool.run(45 + 2 * TIMEOUT_S)
    ids = sorted(replica.id for replica in pool.living())
    assert sorted(pool.table.members) == ids
    assert all(replica.seating.peers == ids for replica in pool.living())
    assert [replica.id for replica in pool.holders()] == [pool.table.holders[SEAT]]


@pytest.mark.parametrize("seed", range(40))
def test_an_outage_of_the_bus_unseats_nobody(seed):
    pool = Pool(seed)
    pool.run(20 + seed / 10)
    before = pool.table
    pool.away_until = pool.world.time + random.Random(seed).uniform(4, 300)
    while pool.world.time < pool.away_until + 60:
        pool.run(1)
        assert [holder.id for holder in pool.holders()] == [before.holders[SEAT]]
        assert pool.table.members.keys() == before.members.keys()


@pytest.mark.parametrize("seed", range(10))
def test_a_dead_holder_is_replaced_soon_after_its_timeout_and_not_before(seed):
    pool = Pool(seed)
    pool.run(20 + seed / 3)
    pool.holders()[0].crash()
    pool.run(TIMEOUT_S * (1 - 1 / BEATS) - 0.5)
    assert not pool.holders()
    pool.run(3 * TIMEOUT_S / BEATS + 1)
    assert len(pool.holders()) == 1


def test_an_instance_that_is_alone_writes_nothing():
    alone = seating("a")
    table = take_round(alone, Table(), 0)
    assert take_round(alone, table, 1000) == table
    assert alone.sure_until > 1000


def test_the_users_of_a_copied_directory_do_not_strike_each_other_off_for_ever():
    first, second = seating("first", "same"), seating("second", "same")
    table = take_round(second, take_round(first, Table(), 0), 0)
    assert list(table.members) == ["second"]
    table = take_round(second, take_round(first, table, 3), 3)
    assert sorted(table.members) == ["first", "second"]


@pytest.mark.parametrize(("count", "seats"), [(2, 1), (2, 2), (3, 4), (4, 14), (5, 3)])
def test_offered_seats_are_divided_evenly_and_only_a_newcomers_share_moves(count, seats):
    offers = tuple(f"schedd {number}" for number in range(seats))
    everyone, table = [], Table()
    for number in range(count):
        before = table.holders
        everyone.append(seating(f"router {number}", offers=offers))
        for one in everyone * 4:
            one.observe(table, 0)
            one.wanted = one.allotted()
            table = take_round(one, table, 0)
        shares = [list(table.holders.values()).count(one.id) for one in everyone]
        assert sum(shares) == seats
        assert max(shares) - min(shares) <= 1
        assert {id for seat, id in table.holders.items() if before.get(seat) != id} <= {
            everyone[-1].id
        }


def test_a_seat_goes_only_to_an_instance_that_offers_to_take_it():
    knowing, new = seating("a", offers=("x", "y", "z")), seating("b")
    take_round(knowing, take_round(new, take_round(knowing, Table(), 0), 0), 0)
    assert (knowing.allotted(), new.allotted()) == ({"x", "y", "z"}, set())


def test_only_the_keys_of_an_instance_that_goes_are_moved():
    keys = [str(number) for number in range(300)]
    before = {key: owner(key, "abc") for key in keys}
    assert min(list(before.values()).count(id) for id in "abc") > 70
    assert all(owner(key, "ab") == id for key, id in before.items() if id != "c")
