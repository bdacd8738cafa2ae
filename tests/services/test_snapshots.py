"""When the schedd folds its log into a snapshot."""

import asyncio

from kuntur_bus.connection import Bus
from kuntur_bus.credentials import stream_name
from kuntur_bus.streams import NatsStream
from kuntur_pool import nats_server
from kuntur_proto.subjects import Principal, Role
from tests.services.jobs import kill
from tests.waiting import eventually


async def first_message_of_the_log(pool, schedd):
    credentials = nats_server.enrol(pool.directory, Principal(Role.SCHEDD, schedd))
    bus = await Bus.connect(pool.directory.servers(), credentials)
    try:
        return (await NatsStream(bus, stream_name("queue", schedd), "").bounds()).first
    finally:
        await bus.close()


def test_jobs_that_are_long_gone_are_not_replayed_at_every_start(make_pool):
    pool = make_pool("SCHEDD_NAME = queue")
    pool.submit("executable = /bin/true\nhold = true\nqueue 6000\n")
    pool.kuntur("rm", 1)
    eventually(lambda: asyncio.run(first_message_of_the_log(pool, "queue")) > 1)
    kill(pool, "schedd")
    assert "6000 removed" in pool.kuntur("wait", 1, check=False).stdout
