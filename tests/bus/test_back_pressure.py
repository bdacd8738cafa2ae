import asyncio
from collections import Counter

import pytest

from kuntur_bus import turns as limits
from kuntur_bus.chunks import CHUNK_BYTES, Assembler
from kuntur_bus.sieve import take_frames
from kuntur_bus.turns import Turns
from kuntur_proto.claims import Booted
from kuntur_proto.commands import AdPage, QueryQueue
from kuntur_proto.subjects import Address
from kuntur_proto.wire import Chunk, SlowDown
from tests.bus.connections import OTHER_USER, SCHEDD, STARTD, USER, with_connections

QUEUE = Address(*SCHEDD)


def serve(turns, costs_s, count):
    served = []
    for _ in range(count):
        sender, _ = turns.take()
        turns.charge(sender, costs_s[sender])
        served.append(sender)
    return served


def fill(turns, *senders):
    for sender in senders:
        for number in range(limits.MAX_WAITING):
            assert turns.offer(sender, number, 0.0)


def test_senders_get_equal_time_and_not_equal_turns():
    turns = Turns()
    fill(turns, "costly", "cheap")
    assert Counter(serve(turns, {"costly": 8, "cheap": 1}, 90)) == {"costly": 10, "cheap": 80}


def test_newcomer_goes_ahead_of_a_flood_but_has_saved_nothing_up():
    turns = Turns()
    fill(turns, "flood")
    serve(turns, {"flood": 1}, 50)
    fill(turns, "newcomer")
    assert serve(turns, {"flood": 1, "newcomer": 1}, 4) == ["newcomer", "flood"] * 2


def test_full_line_refuses_only_its_own_sender_and_no_work_that_has_begun():
    turns = Turns()
    fill(turns, "flood")
    turns.count_open("watcher", limits.MAX_OPEN)
    assert [turns.offer(who, 0, 0.0) for who in ("flood", "watcher", "ann")] == [False, False, True]
    turns.resume("flood", "second half")
    assert len(turns.overdue(limits.LONGEST_WAIT_S)) == 0
    assert len(turns.overdue(limits.LONGEST_WAIT_S + 1)) == limits.MAX_WAITING + 1
    assert [turns.take(), turns.take()] == [("flood", "second half"), None]


def test_sender_that_does_not_wait_is_ignored_for_a_while():
    turns = Turns()
    fill(turns, "deaf")
    for _ in range(limits.MAX_REFUSED):
        assert turns.ignored(0.0) == []
        turns.offer("deaf", 0, 0.0)
    assert (turns.ignored(1.0), turns.ignored(limits.IGNORED_S)) == (["deaf"], [])


@pytest.mark.parametrize("read_bytes", [1, 7, 1000])
def test_sieve_drops_whole_frames_of_one_sender_whatever_their_payloads_say(read_bytes):
    decoy = b"\r\nMSG a.user.deaf 1 0\r\n\r\n"
    wanted = [
        b"MSG a.user.ann 1 inbox %d\r\n%s\r\n" % (len(decoy), decoy),
        b"PING\r\n",
        b"HMSG a.user.notdeaf 1 2 3\r\nabc\r\n",
    ]
    stream = b"MSG a.user.deaf 1 6\r\nPING\r\n\r\n".join([b"", *wanted, b""])
    buffer, kept = bytearray(), b""
    for at in range(0, len(stream), read_bytes):
        buffer += stream[at : at + read_bytes]
        kept += take_frames(buffer, (b".user.deaf",))
    assert (kept, buffer) == (b"".join(wanted), b"")


def test_long_work_and_the_same_senders_requests_alternate():
    turns = Turns()
    for number in range(2):
        turns.resume("ann", "part")
        turns.offer("ann", number, 0.0)
    assert [turns.take()[1] for _ in range(4)] == ["part", 0, "part", 1]


def test_large_message_on_its_way_leaves_room_for_other_senders_only():
    assembler = Assembler()
    assembler.add("ann", Chunk("large", 0, 200, b"x"), 0.0)
    assert (assembler.has_room("ann", 1.0), assembler.has_room("bob", 1.0)) == (False, True)
    assert assembler.has_room("ann", 100.0), "it was abandoned"


@with_connections
async def test_flood_is_slowed_and_served_once_while_others_pass_it(connect):
    schedd, flooder = await connect.bus(SCHEDD), await connect.bus(USER)
    other, startd = await connect.bus(OTHER_USER), await connect.bus(STARTD)
    heard, replies, news = [], [], asyncio.Event()

    def handle(delivery):
        heard.append((delivery.sender, getattr(delivery.message, "cursor", None)))
        replies.append(asyncio.ensure_future(schedd.reply(delivery.reply_to, AdPage([]))))
        news.set()

    await schedd.listen(QUEUE, handle)
    turns, count = schedd.inbound.lobby.turns, 3 * limits.MAX_WAITING
    take = turns.take
    with pytest.MonkeyPatch.context() as paused:
        paused.setattr(turns, "take", lambda: None)
        paused.setattr(limits, "LONGEST_WAIT_S", 1000)
        asked = (
            flooder.request(QUEUE, QueryQueue(cursor=str(n)), AdPage, 50) for n in range(count)
        )
        flood = asyncio.gather(*asked)
        await until(lambda: schedd.inbound.slowed >= count - limits.MAX_WAITING)
        assert len(turns) == limits.MAX_WAITING
        await startd.send(QUEUE, Booted())
        await news.wait()
        assert heard == [(STARTD, None)]
        small = asyncio.ensure_future(other.request(QUEUE, QueryQueue(), AdPage, 50))
        await until(lambda: len(turns) > limits.MAX_WAITING)
        paused.setattr(turns, "take", take)
        await schedd.inbound.lobby.next_turn(USER)
        await asyncio.gather(flood, small)
    assert heard.index((OTHER_USER, None)) <= 2
    assert sorted(int(cursor) for _, cursor in heard if cursor) == list(range(count))


@with_connections
async def test_chunked_command_that_is_under_way_is_sent_again_whole(connect):
    schedd, user = await connect.bus(SCHEDD), await connect.bus(USER)
    query, answers = QueryQueue(cursor="x" * 2 * CHUNK_BYTES), [AdPage([]), SlowDown(0.01, True)]
    heard, replies = [], []

    def handle(delivery):
        heard.append(delivery.message)
        replies.append(asyncio.ensure_future(schedd.reply(delivery.reply_to, answers.pop())))

    await schedd.listen(QUEUE, handle)
    assert await user.request(QUEUE, query, AdPage, 50) == AdPage([])
    assert heard == [query, query]


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.005)
