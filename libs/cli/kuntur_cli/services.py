"""`kuntur status --services`: every instance of every service, and who holds what."""

import dataclasses
import time
from argparse import Namespace
from collections import Counter

from kuntur.instances import ServiceInstance
from kuntur.tools import ToolClient
from kuntur_cli import wording
from kuntur_cli.output import say
from kuntur_cli.records import print_json, record_filter
from kuntur_cli.table import Column, print_table


def _done(one: ServiceInstance) -> str:
    return " ".join(f"{name}={count}" for name, count in sorted(one.counters.items()) if count)


_COLUMNS: list[Column[ServiceInstance]] = [
    Column("SERVICE", lambda one: one.service),
    Column("NAME", lambda one: one.name),
    Column("HOST", lambda one: one.host),
    Column("PID", lambda one: str(one.pid), right=True),
    Column("UP", lambda one: wording.duration(time.time() - one.started), right=True),
    Column("STATE", lambda one: one.state),
    Column("DONE", _done, optional=True),
    Column("HOLDS", lambda one: ", ".join(one.holds)),
]


async def show_services(arguments: Namespace) -> int:
    wanted, names = record_filter(arguments.constraint), set(arguments.names)
    async with ToolClient() as client:
        found = [
            one
            for one in await client.instances()
            if not names or names & {one.service, one.name, one.host}
            if wanted(dataclasses.asdict(one))
        ][: arguments.limit]
    if arguments.targets:
        from kuntur_pool.scraping import target

        print_json(
            [target(i.metrics, i.service, i.name) for i in found if i.metrics], indented=True
        )
    elif arguments.json:
        print_json([dataclasses.asdict(one) for one in found], indented=True)
    elif found:
        print_table(_COLUMNS, found)
        states = wording.breakdown(Counter(one.state for one in found))
        say(f"\n{wording.plural(len(found), 'instance')}: {states}")
    else:
        say("No instances.")
    return 0
