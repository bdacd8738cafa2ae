"""Connections of any principal to a test's own server."""

import asyncio
import contextlib
import functools

import nats

from kuntur_bus.connection import Bus
from kuntur_proto.subjects import Principal, Role, inbox_prefix

USER = Principal(Role.USER, "first.user")
OTHER_USER = Principal(Role.USER, "second *>")
SCHEDD = Principal(Role.SCHEDD, "queue.example")
STARTD = Principal(Role.STARTD, "node.example")


class Connections:
    def __init__(self, server, closing):
        self.server = server
        self._closing = closing

    async def bus(self, principal):
        bus = await Bus.connect(self.server.servers, self.server.credentials(principal))
        self._closing.push_async_callback(bus.close)
        return bus

    async def plain(self, principal):
        """A bare nats-py client, and a queue of the errors that the server sends it."""
        errors = asyncio.Queue()
        client = await nats.connect(
            self.server.servers,
            nkeys_seed_str=self.server.credentials(principal).seed,
            inbox_prefix=inbox_prefix(principal),
            error_cb=errors.put,
        )
        self._closing.push_async_callback(client.close)
        return client, errors


def with_connections(test):
    """Runs `async def test(connect)` against a new server."""

    def run(nats_only):
        async def main():
            async with contextlib.AsyncExitStack() as closing, asyncio.timeout(60):
                await test(Connections(nats_only, closing))

        asyncio.run(main())

    functools.update_wrapper(run, test)
    del run.__wrapped__
    return run
