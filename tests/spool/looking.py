"""Talking to a pool's schedd, and looking into its spool, from a test."""

import asyncio

from kuntur_bus.bundles import Bundles
from kuntur_bus.connection import Bus
from kuntur_bus.credentials import stream_name
from kuntur_pool import nats_server
from kuntur_proto.subjects import Address, Principal, Role, store_subject

CONFIG = "SCHEDD_NAME = queue\n"
SCHEDD = Principal(Role.SCHEDD, "queue")


def _as(pool, principal, work):
    async def main():
        credentials = nats_server.enrol(pool.directory, principal)
        bus = await Bus.connect(pool.directory.servers(), credentials, patient=True)
        try:
            return await work(bus)
        finally:
            await bus.close()

    return asyncio.run(main())


def ask(pool, user, message, answers):
    to = Address(*SCHEDD)
    return _as(pool, Principal(Role.USER, user), lambda b: b.request_any(to, message, answers, 20))


def _in_spool(pool, work):
    name, subject = stream_name("spool", "queue"), store_subject("spool", SCHEDD) + ".>"
    return _as(pool, SCHEDD, lambda bus: work(Bundles(bus, name, subject)))


def bundles(pool):
    return _in_spool(pool, Bundles.names)


def parts_ever_stored(pool):
    return _in_spool(pool, Bundles.bounds).last
