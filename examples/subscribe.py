#!/usr/bin/env python3
"""Prints a pool's live events with a plain NATS client, and none of Kuntur.

subscribe.py TICKET [SUBJECT]
"""

import asyncio
import contextlib
import json
import ssl
import sys
from pathlib import Path

import nats


async def print_events(ticket, subject="kuntur.event.>"):
    connection = await nats.connect(
        ticket["servers"],
        nkeys_seed_str=ticket["credentials"][0]["seed"],
        tls=ssl.create_default_context(cadata=ticket["ca"]) if ticket["ca"] else None,
    )
    events = await connection.subscribe(subject)
    async for event in events.messages:
        print(event.data.decode(), flush=True)


if __name__ == "__main__":
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    with contextlib.suppress(KeyboardInterrupt):
        asyncio.run(print_events(json.loads(Path(sys.argv[1]).read_text()), *sys.argv[2:]))
