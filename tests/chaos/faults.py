"""Killing and freezing one pool's processes. Each is found through that pool, never by name."""

import asyncio
import contextlib
import signal
import subprocess
import time
from collections import defaultdict
from dataclasses import dataclass

import psutil

from kuntur_pool.pulse import pulses
from kuntur_pool.roster import Process

KILL, BRIEF, LONG = "killed", "frozen briefly", "frozen past the lease"
SECOND = {"schedd 2": ("schedd", "batch"), "startd 2": ("startd", "spare")}
"""Beside those of `kuntur up`: a schedd for routed copies, and a machine for reruns."""
SERVICES = ("nats", "collector", "negotiator", "schedd", "startd", "job-router", "web", *SECOND)
DEPUTIES = ("schedd/deputy", "schedd 2/deputy", "startd/deputy", "startd 2/deputy")
DECK = (
    *((victim, kind) for victim in (*SERVICES, *DEPUTIES) for kind in (KILL, BRIEF, LONG)),
    *((victim, KILL) for victim in ("nats", "schedd", "schedd", "schedd 2", "job-router")),
    ("startd/watchdog", KILL),
)
BEYOND = ("startd+watchdog", LONG)
"""What the guarantees do not cover."""
RETURN_S = 120
_LOOK_S = 0.2


@dataclass
class Fault:
    victim: str
    kind: str
    began: float
    ended: float = float("inf")
    """When the victim was at work again."""


class Saboteur:
    def __init__(self, pool):
        self.faults = []
        self._pool = pool
        self._second = {}
        self._turns = defaultdict(asyncio.Lock)

    async def start_second_services(self):
        for victim in SECOND:
            self._start(victim)
        for victim in SECOND:
            await self._until_at_work(victim, 0)

    async def strike(self, victim, kind, frozen_s):
        """Returns when the victim is back. A deputy that has had no work yet is spared."""
        service = victim.partition("/")[0].partition("+")[0]
        # A startd and its watchdog must not fail together.
        async with self._turns[victim if victim in DEPUTIES else service]:
            if not (processes := self._processes(victim)):
                return
            self.faults.append(fault := Fault(victim, kind, time.time()))
            if kind == KILL:
                for process in processes:
                    process.signal(signal.SIGKILL)
                await _until(lambda: not any(p.is_alive() for p in processes), f"{victim} lives")
            else:
                with frozen(*processes):
                    await asyncio.sleep(frozen_s)
            if victim.endswith("/watchdog"):
                await _until(lambda: self._processes(victim), "there is no new watchdog")
            elif victim not in DEPUTIES:
                await self._until_at_work(service, time.time())
            fault.ended = time.time()

    async def keep_second_services(self):
        """As the supervisor keeps the others."""
        while True:
            for victim, process in self._second.items():
                if process.poll() is not None:
                    self._start(victim)
            await asyncio.sleep(_LOOK_S)

    def _start(self, victim):
        role, name = SECOND[victim]
        with self._pool.directory.log_file(name).open("ab") as log:
            outputs = {"stdout": log, "stderr": subprocess.STDOUT}
            self._second[victim] = self._pool.spawn("serve", role, "--name", name, **outputs)

    def _processes(self, victim):
        if victim == BEYOND[0]:
            return self._processes("startd") + self._processes("startd/watchdog")
        service, _, helper = victim.partition("/")
        if service in SECOND:
            found = [Process.of(self._second[service].pid)]
        else:
            roster = self._pool.directory.roster()
            found = [member.process for member in roster.members if member.service == service]
        found = [process for process in found if process.is_alive()]
        return [child for one in found for child in _helpers(one, helper)] if helper else found

    async def _until_at_work(self, service, since):
        def is_at_work():
            # The server counts as back once a service has found it again.
            wanted = self._processes("negotiator" if service == "nats" else service)
            return any(
                pulse.process in wanted and not pulse.trouble and time.time() - silent_s > since
                for pulse, silent_s in pulses(self._pool.directory.state_folder)
            )

        await _until(is_at_work, f"{service} is not at work")


@contextlib.contextmanager
def frozen(*processes):
    try:
        for process in processes:
            process.signal(signal.SIGSTOP)
        yield
    finally:
        for process in processes:
            process.signal(signal.SIGCONT)


def _helpers(parent, kind):
    found = []
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(parent.pid).children():
            with contextlib.suppress(psutil.Error):
                if any(word.endswith(f".{kind}") for word in child.cmdline()):
                    found.append(Process.of(child.pid))
    return found


async def _until(condition, complaint):
    deadline = time.monotonic() + RETURN_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"{complaint} after {RETURN_S} s")
        await asyncio.sleep(_LOOK_S)
