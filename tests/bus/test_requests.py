import asyncio

import msgpack
import pytest

from kuntur_bus.errors import NoListenerError, RefusedError
from kuntur_classad import ClassAd
from kuntur_proto.ads import QueryAds
from kuntur_proto.claims import Booted
from kuntur_proto.commands import AdPage, QueryQueue, Selection
from kuntur_proto.subjects import (
    COLLECTOR,
    Address,
    Principal,
    inbox_prefix,
    message_subject,
    store_subject,
)
from kuntur_proto.wire import encode
from tests.bus.connections import OTHER_USER, SCHEDD, STARTD, USER, with_connections

QUEUE = Address(*SCHEDD)


async def echo(connect, principal=SCHEDD, *, shared=False):
    """Answers each query with its sender and its constraint. Returns what it has been sent."""
    bus, heard, replies = await connect.bus(principal), [], set()

    def answer(delivery):
        heard.append(delivery)
        query = getattr(delivery.message, "selection", delivery.message)
        ad = ClassAd({"Sender": delivery.sender.name, "Constraint": query.constraint or ""})
        replies.add(asyncio.create_task(bus.reply(delivery.reply_to, AdPage([ad]))))

    await bus.listen(Address(*principal), answer, shared=shared)
    await bus.call("$JS.API.STREAM.INFO.KUNTUR_EVENTS", b"", 5)  # The server has the subscription.
    return heard


@with_connections
async def test_a_service_learns_the_sender_from_the_subject(connect):
    await echo(connect)
    for user in (USER, OTHER_USER):
        page = await (await connect.bus(user)).request(QUEUE, QueryQueue(), AdPage, 5)
        assert page.ads[0]["Sender"] == user.name


@with_connections
async def test_a_large_request_reaches_one_replica_whole_and_so_does_its_answer(connect):
    replicas = [await echo(connect, Principal(*COLLECTOR), shared=True) for _ in range(2)]
    bus, text = await connect.bus(USER), "é" * 3_000_000
    for _ in range(4):
        page = await bus.request(COLLECTOR, QueryAds(constraint=text), AdPage, 20)
        assert page.ads[0]["Constraint"] == text
    assert sum(map(len, replicas)) == 4


@with_connections
async def test_a_service_that_is_not_running_is_named(connect):
    with pytest.raises(NoListenerError, match=r"the schedd queue\.example is not running"):
        await (await connect.bus(USER)).request(QUEUE, QueryQueue(), AdPage, 30)


@with_connections
async def test_garbage_gets_one_refusal_and_the_service_goes_on(connect):
    heard = await echo(connect)
    client, _ = await connect.plain(USER)
    garbage = {
        b"": "truncated",
        b"\xc1": "malformed",
        b"\x92\x01" + b"\x91" * 100_000: "",
        msgpack.packb([2, {"type": "QueryQueue"}]): "format version 2",
        msgpack.packb([1, {"type": "QueryQueue", "limit": -1}]): "$.limit",
        msgpack.packb([1, {"type": "Submit", "key": "k", "cluster": 1, "jobs": 7}]): "a map",
        msgpack.packb(
            [1, {"type": "Chunk", "id": "c", "index": 3, "count": 4, "data": b""}]
        ): "part",
    }
    for data, cause in garbage.items():
        reply = await client.request(message_subject(QUEUE, USER), data, timeout=5)
        _, answer = msgpack.unpackb(reply.data)
        assert answer["type"] == "Refusal"
        assert cause in answer["reason"]
    query = msgpack.packb([1, {"type": "QueryQueue", "selection": {"type": "Selection"}}])
    await client.request(message_subject(QUEUE, USER), query, timeout=5)
    assert [delivery.message for delivery in heard] == [QueryQueue(Selection())]


@with_connections
async def test_a_user_cannot_send_what_only_a_startd_may(connect):
    await echo(connect)
    with pytest.raises(RefusedError, match="Booted"):
        await (await connect.bus(USER)).request(QUEUE, Booted(), AdPage, 5)


@with_connections
async def test_a_request_whose_reply_subject_is_not_the_senders_inbox_is_dropped(connect):
    heard = await echo(connect)
    client, _ = await connect.plain(USER)
    subject = message_subject(QUEUE, USER)
    for reply in (store_subject("queue", SCHEDD), f"{inbox_prefix(OTHER_USER)}.x"):
        await client.publish(subject, encode(QueryQueue()), reply)
    await client.request(subject, encode(QueryQueue(limit=1)), timeout=5)
    assert [delivery.message.limit for delivery in heard] == [1]


@with_connections
async def test_users_and_startds_can_speak_only_as_themselves(connect):
    for principal in (USER, STARTD):
        client, errors = await connect.plain(principal)
        for subject in (
            message_subject(QUEUE, OTHER_USER),
            store_subject("queue", SCHEDD),
            "$JS.API.STREAM.INFO.KUNTUR_EVENTS",
            "kuntur.event.job.someone.finished",
            f"{inbox_prefix(SCHEDD)}.x",
        ):
            await client.publish(subject, b"")
            assert "permissions violation for publish" in str(await errors.get()).lower()
        for subject in (">", f"{inbox_prefix(OTHER_USER)}.>", f"kuntur.msg.{SCHEDD.token}.>"):
            await client.subscribe(subject)
            assert "permissions violation for subscription" in str(await errors.get()).lower()
