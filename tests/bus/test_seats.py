"""Seats against a real server."""

import asyncio

from kuntur_bus.seating import Member
from kuntur_bus.seats import Seats
from kuntur_proto.admin import Instance
from kuntur_proto.events import ServiceGone
from tests.bus.connections import SCHEDD, with_connections

SEAT = "queue"
HOUR_S = 3600
"""A timeout that no test could sit out."""


async def join(connect, home, timeout_s=HOUR_S):
    """The seats, and the task that keeps them. To cancel it is to die."""
    bus = await connect.bus(SCHEDD)
    seats = Seats(bus, Member(Instance(bus.instance, "host", 1, 0.0), home, timeout_s))
    await seats.join()
    return seats, asyncio.create_task(seats.keep())


@with_connections
async def test_a_seat_that_is_left_is_taken_at_once(connect):
    (first, keeping), (second, _) = await join(connect, "a"), await join(connect, "b")
    assert await first.try_to_take(SEAT)
    assert not await second.try_to_take(SEAT)
    first.leave(SEAT)
    await second.take(SEAT)
    assert not await first.try_to_take(SEAT)
    await second.depart()
    await first.take(SEAT)
    assert first.peers == [first.me.id]
    assert not keeping.done()


@with_connections
async def test_of_many_that_want_a_seat_one_gets_it(connect):
    everyone = [seats for seats, _ in await asyncio.gather(*(join(connect, h) for h in "abcde"))]
    assert sum(await asyncio.gather(*(seats.try_to_take(SEAT) for seats in everyone))) == 1
    assert all(len(seats.peers) == 5 for seats in everyone)


@with_connections
async def test_a_restart_in_the_same_directory_does_not_wait_for_its_old_seat(connect):
    old, keeping = await join(connect, "a")
    await old.take(SEAT)
    keeping.cancel()
    new, _ = await join(connect, "a")
    assert await new.try_to_take(SEAT)
    assert new.peers == [new.me.id]


@with_connections
async def test_a_silent_holder_is_struck_off_and_learns_it_before_it_acts(connect):
    (silent, keeping), (other, _) = await join(connect, "a", 1), await join(connect, "b", 1)
    news = []
    other.on_news.append(news.append)
    await silent.take(SEAT)
    keeping.cancel()
    await other.take(SEAT)
    assert ServiceGone.of(SCHEDD, silent.me) in news
    assert silent.holds(SEAT)
    keeping = asyncio.create_task(silent.keep())
    await silent.sure()
    assert not silent.holds(SEAT)
    assert not keeping.done()


@with_connections
async def test_the_holder_keeps_its_seat_while_the_server_is_away(connect):
    (holder, _), (other, _) = await join(connect, "a", 3), await join(connect, "b", 3)
    await holder.take(SEAT)
    other.want(SEAT)
    connect.server.kill()
    await asyncio.sleep(3.5)
    assert holder.holds(SEAT)
    await asyncio.to_thread(connect.server.start)
    await asyncio.gather(other.sure(), holder.sure())
    assert (holder.holds(SEAT), other.holds(SEAT)) == (True, False)
