"""A seeded stream of clusters, no two alike, and what must become of each of their jobs."""

import random
from dataclasses import dataclass

ROUTE = """\
JOB_ROUTER_ROUTE_NAMES = Away
JOB_ROUTER_ROUTE_Away @=end
    UNIVERSE VANILLA
    REQUIREMENTS WantsAway =?= true
    WaitWhenFull = true
@end
"""
LEDGER = "ledger"
"""Each job appends its id to this file when it runs."""
USER_LOGS = 10
SUBMITTERS = 40
LARGE_CLUSTERS = 24
KINDS = {
    "plain": 60,
    "failing": 6,
    "ruled": 6,
    "held": 5,
    "self-held": 3,
    "removed": 5,
    "killed": 1,
    "transfer": 5,
    "spooled": 3,
    "routed": 6,
}
"""The share of the small clusters, in percent."""


@dataclass(frozen=True)
class Order:
    number: int
    kind: str
    size: int

    @property
    def runs(self):
        """How often each job must run its command."""
        return {"removed": 0, "killed": 0, "self-held": 2}.get(self.kind, 1)

    @property
    def ending(self):
        """An exit code, or None for a removal."""
        return {"removed": None, "killed": None, "failing": 3}.get(self.kind, 0)

    @property
    def returns_files(self):
        return self.kind in ("transfer", "spooled")

    def submit_text(self, work):
        number = self.number
        script = f"echo $(Cluster).$(Process) >> {work / LEDGER}"
        lines = [
            "executable = /bin/sh",
            "transfer_executable = false",
            f"initialdir = {work}",
            f"log = user{number % USER_LOGS}.log",
            f"accounting_group = team{number % SUBMITTERS}",
            f"environment = ORDER={number}",
            f"request_memory = {1 + number % 100}",
            f'requirements = Memory > 0 && Machine != "away{number}"',
            f"rank = Cpus * {number}",
            f"+Order{number} = ProcId + {number}",
        ]
        match self.kind:
            case "failing":
                script += "; exit 3"
            case "ruled":
                lines.append(f"periodic_remove = time() - QDate > {86400 + number}")
                lines.append(f"concurrency_limits = licence{number}")
            case "held":
                lines.append("hold = true")
            case "self-held":
                lines.append("on_exit_hold = NumJobStarts < 2")
                lines.append(f"periodic_release = NumJobStarts < {2 + number}")
            case "removed":
                lines.append(f"requirements = Cpus > {1000 + number}")
            case "killed":
                script = "exec sleep 3600"
            case "transfer" | "spooled":
                script += "; cat input"
                lines += ["should_transfer_files = YES", "transfer_input_files = input"]
                lines.append("output = out/$(Cluster).$(Process)")
            case "routed":
                lines.append("+WantsAway = true")
        return "\n".join([*lines, f"arguments = \"-c '{script}'\"", f"queue {self.size}"])


def orders(jobs, seed):
    """Large clusters come at even steps, and hold about a quarter of the jobs."""
    rng, step = random.Random(seed), jobs / LARGE_CLUSTERS
    kinds = list(KINDS)  # The smallest run has each kind too.
    number = made = large = 0
    while made < jobs:
        if made >= large * step:
            kind, size, large = "plain", max(int(step / 4), 1), large + 1
        else:
            kind = kinds.pop() if kinds else rng.choices(list(KINDS), list(KINDS.values()))[0]
            size = rng.choice((1, 2, 5, 10, 20, 50, 100) if kind == "plain" else (1, 2, 5, 20))
            size = 1 if kind == "killed" else min(size, max(int(step / 8), 1))
        number, size = number + 1, min(size, jobs - made)
        made += size
        yield Order(number, kind, size)
