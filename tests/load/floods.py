"""One user asks as fast as they can."""

import asyncio
import time

from kuntur_bus.connection import Bus
from kuntur_proto.commands import QueryQueue
from kuntur_proto.subjects import Address, Role
from tests.load.large_queue import NEVER

AT_ONCE = 300
COSTLY = "[" + "".join(f"a{n} = a{n + 1} + a{n + 1}; " for n in range(9)) + "a9 = 1].a0 < 0"


async def flood(trial, client, cluster, seconds):
    """`cluster` has many jobs."""
    some = [f"{cluster}.{proc}" for proc in range(10)]
    requests = {
        "cheap queries": ("schedd", lambda: client.queue("1.0", attributes=["ProcId"]), 1),
        "costly queries": ("schedd", lambda: client.queue(some, constraint=COSTLY), 0),
        "cheap ad queries": ("collector", lambda: client.ads("Scheduler", attributes=["Name"]), 1),
        "costly ad queries": ("collector", lambda: client.ads(constraint=COSTLY), 0),
    }
    for name, (service, request, ads) in requests.items():
        slowed = trial.metric(service, "requests_slowed_total")
        with trial.phase(f"flood: {name}"):
            answers = await _again_and_again(request, seconds)
        trial.check(f"{name}: ads in each answer", set(map(len, answers)), {ads})
        slowed = trial.metric(service, "requests_slowed_total") - slowed
        print(f"    {len(answers):,} answered, {slowed:,.0f} times told to slow down")
        if "costly" in name:
            trial.check(f"{name}: there was back-pressure", slowed > 0, True)

    slowed = trial.metric("schedd", "requests_slowed_total")
    with trial.phase("flood: submissions"):
        text = f"executable = /bin/true\nrequirements = {NEVER}\n+Flood = true\nqueue 10\n"
        made = await _again_and_again(lambda: client.submit(text=text), seconds)
    ids = sorted(one.id for one in made)
    slowed = trial.metric("schedd", "requests_slowed_total") - slowed
    print(f"    {len(ids):,} answered, {slowed:,.0f} times told to slow down")
    newer = list(range(cluster + 1, ids[-1] + AT_ONCE))
    queued = [ad["ClusterId"] for ad in await client.queue(newer, attributes=["ClusterId"])]
    trial.check("each acknowledged job is queued once", queued == sorted(ids * 10), True)
    await client.act("remove", ids)

    with trial.phase("flood: a client that never waits"):
        sent = await _without_waiting(trial.pool.directory.ticket(), seconds)
    print(f"    {sent:,} sent")


async def _again_and_again(request, seconds):
    until, answers = time.monotonic() + seconds, []

    async def ask():
        while time.monotonic() < until:
            answers.append(await request())

    await asyncio.gather(*(ask() for _ in range(AT_ONCE)))
    return answers


async def _without_waiting(ticket, seconds):
    bus = await Bus.connect(ticket.servers, ticket.credentials_of(Role.USER))
    until, sent = time.monotonic() + seconds, 0
    try:
        while time.monotonic() < until:
            for _ in range(1000):
                await bus.send(Address(Role.SCHEDD, "queue"), QueryQueue())
            sent += 1000
            await asyncio.sleep(0)
    finally:
        await bus.close()
    return sent
