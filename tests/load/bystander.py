"""Another user, in a process of their own, who keeps asking small things and notes each wait."""

import asyncio
import contextlib
import multiprocessing
import time
from typing import NamedTuple

import psutil

from kuntur import Client
from kuntur_pool import nats_server
from kuntur_pool.tickets import Ticket, write_ticket
from kuntur_proto.subjects import Principal, Role

_PAUSE_S = 0.05


class Wait(NamedTuple):
    ended: float
    wall_s: float
    cpu_s: float
    """What the schedd used meanwhile. Unlike `wall_s`, it does not grow on a busy machine."""
    error: str


class Bystander:
    def __init__(self, pool):
        credentials = nats_server.enrol(pool.directory, Principal(Role.USER, "bystander"))
        ticket = pool.work / "bystander.json"
        write_ticket(ticket, Ticket(tuple(pool.directory.servers()), (credentials,)))
        context = multiprocessing.get_context("spawn")
        self.schedd_pid = context.Value("i", pool.pid("schedd"))
        self._waits = context.Queue()
        arguments = ticket, self.schedd_pid, self._waits
        self._process = context.Process(target=_main, args=arguments, daemon=True)
        self._process.start()

    def waits_until_now(self):
        """Since the last call, and with the one that is under way."""
        now, waits = time.monotonic(), [self._waits.get(timeout=600)]
        while waits[-1].ended < now:
            waits.append(self._waits.get(timeout=600))
        return waits

    def close(self):
        self._process.kill()
        self._process.join()


def _main(*arguments):
    asyncio.run(_keep_asking(*arguments))


async def _keep_asking(ticket, schedd_pid, waits):
    async with Client(ticket, patience_s=120) as client:
        requests = (
            lambda: client.queue("1.0", attributes=["JobStatus"]),
            lambda: client.act("hold", "999999999.0"),  # It is committed, though it finds no job.
            lambda: client.ads("Machine", attributes=["Name"]),
        )
        while True:
            for request in requests:
                pid, error = schedd_pid.value, ""
                began, used_s = time.monotonic(), cpu_s(pid)
                try:
                    if not await request():
                        error = "an empty answer"
                except Exception as failure:
                    error = repr(failure)
                now = time.monotonic()
                waits.put(Wait(now, now - began, max(cpu_s(pid) - used_s, 0), error))
                await asyncio.sleep(_PAUSE_S)


def cpu_s(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return sum(psutil.Process(pid).cpu_times()[:2])
    return 0.0
