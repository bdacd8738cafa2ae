"""The pool's machines, each added up from its slots, and its sites."""

import asyncio
import re
import time
from collections import Counter
from dataclasses import dataclass, field

import kuntur
from kuntur_web.pool import Json, Pool, Query, plain

_REST_FACTOR, _LONGEST_REST_S = 20, 30.0
_MACHINES = 60
_RESOURCES = {"cpus": "Cpus", "memory": "Memory", "gpus": "GPUs"}
_SLOT = (
    *("Name", "State", "PartitionableSlot", "RemoteOwner", "Draining", "OpSys", "Arch"),
    *_RESOURCES.values(),
    *(f"TotalSlot{name}" for name in _RESOURCES.values()),
)
_SITE = (
    *("Name", "GridResource", "GlueCEStateStatus", "GlueCEStateTotalCPUs", "GlueCEStateFreeCPUs"),
    *("GlueCEStateRunningJobs", "GlueCEStateWaitingJobs", "CurMatches"),
)


@dataclass(slots=True)
class Machine:
    name: str
    platform: str
    states: set[str] = field(default_factory=set)
    amounts: Counter[str] = field(default_factory=Counter)
    """`cpus` and `cpus_used`, and likewise for memory and GPUs."""

    def add(self, slot: kuntur.Ad) -> None:
        self.states.add("Drained" if slot.boolean("Draining") else slot.string("State"))
        for key, name in _RESOURCES.items():
            free = slot.integer(name)
            total = slot.integer(f"TotalSlot{name}", free)
            self.amounts[key] += total
            self.amounts[f"{key}_used"] += total if "RemoteOwner" in slot else total - free

    @property
    def state(self) -> str:
        if "Drained" in self.states:
            return "draining" if self.amounts["cpus_used"] else "drained"
        if self.amounts["cpus_used"]:
            return "full" if self.amounts["cpus_used"] >= self.amounts["cpus"] else "busy"
        return "owner" if self.states == {"Owner"} else "free"


class Machines:
    def __init__(self, pool: Pool) -> None:
        self._client = pool.client
        self._known: list[Machine] = []
        self._stale_at = 0.0
        self._turn = asyncio.Lock()

    async def everyone(self) -> list[Machine]:
        """The longer that they take to read, the longer one reading has to do."""
        async with self._turn:
            if (began := time.monotonic()) >= self._stale_at:
                self._known = await self._read()
                rest_s = _REST_FACTOR * (time.monotonic() - began)
                self._stale_at = began + min(rest_s, _LONGEST_REST_S)
            return self._known

    async def search(self, query: Query) -> Json:
        text, everyone = query.get("text", "").strip().casefold(), await self.everyone()
        found = [it for it in everyone if text in it.name.casefold() or text == it.state]
        sites = await self._client.ads("Machine", constraint="IsSite =?= true")
        return {
            "machines": [
                {"name": it.name, "platform": it.platform, "state": it.state, **it.amounts}
                for it in found[:_MACHINES]
            ],
            "found": len(found),
            "states": Counter(it.state for it in everyone),
            "sites": [plain(ad, _SITE) for ad in sites if text in ad.string("Name").casefold()],
        }

    async def _read(self) -> list[Machine]:
        """A slot that is carved from another adds nothing to what that one says."""
        whole = "IsSite =!= true && DynamicSlot =!= true"
        found: dict[str, Machine] = {}
        for slot in await self._client.ads("Machine", constraint=whole, attributes=_SLOT):
            name = slot.string("Name").split("@", 1)[-1]
            platform = f"{slot.string('OpSys')} {slot.string('Arch')}".lower()
            found.setdefault(name, Machine(name, platform)).add(slot)
        return [found[name] for name in sorted(found, key=_node2_before_node10)]


def _node2_before_node10(name: str) -> str:
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), name)
