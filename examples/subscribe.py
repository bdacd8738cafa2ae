#!/usr/bin/env python3
"""Prints live events: subscribe.py TICKET [SUBJECT]. `kuntur user add NAME` makes a ticket."""

import asyncio
import json
import ssl
import sys
from pathlib import Path

import nats


async def print_events(ticket, subject="kuntur.event.>"):
    seed = ticket["credentials"][0]["seed"]
    tls = ssl.create_default_context(cadata=ticket["ca"]) if ticket["ca"] else None
    connection = await nats.connect(ticket["servers"], nkeys_seed_str=seed, tls=tls)
    async for event in (await connection.subscribe(subject)).messages:
        print(event.data.decode(), flush=True)


if len(sys.argv) not in (2, 3):
    sys.exit(__doc__)
try:
    asyncio.run(print_events(json.loads(Path(sys.argv[1]).read_text()), *sys.argv[2:]))
except KeyboardInterrupt:
    sys.exit(130)
