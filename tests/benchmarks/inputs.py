"""The work that every system is given: submit files, slot ads and a route."""

import random
from pathlib import Path

from kuntur_classad import parse_ads

SITES = ("north", "south", "east", "west", "harbour")
RACKS = 200
HOOK = "#!/bin/sh\nsed '1,/^------$/d'\necho 'Translated = true'\n"
ROUTE = """\
START = false
JOB_ROUTER_ROUTE_NAMES = Near
JOB_ROUTER_ROUTE_Near @=end
  UNIVERSE VANILLA
  REQUIREMENTS Place is undefined
  MaxJobs = 100000
  MaxIdleJobs = 100000
  SET Place "near"
@end
"""


def jobs(count, executable="/bin/true", **commands):
    """They run where their files are."""
    commands = {"executable": executable, "should_transfer_files": "NO", **commands}
    return "".join(f"{name} = {value}\n" for name, value in commands.items()) + f"queue {count}\n"


def held_jobs(count, log):
    own = {"arguments": "part-$(Process)", "output": "out.$(Process)", "error": "err.$(Process)"}
    return jobs(count, "/bin/echo", **own, log=log, hold="true")


def shapes(count):
    """Each job has a memory request, requirements and a rank of its own."""
    chance = random.Random(count)
    rows = "".join(
        f"{512 + 8 * n} {chance.choice(SITES)} {10_000 + 20 * n} {n + 1}\n" for n in range(count)
    )
    return f"""\
executable = /bin/true
should_transfer_files = YES
request_memory = $(mib)
requirements = TARGET.Arch == "X86_64" && TARGET.Site != "$(shunned)" && TARGET.Mips > $(least)
rank = TARGET.Mips + $(weight) * TARGET.Rack
queue mib, shunned, least, weight from (
{rows})
"""


def slots(count):
    """Varied copies of a real slot's ad, by name. Each is a machine of its own."""
    (sample,) = parse_ads(Path(__file__).with_name("slot-partitionable.ad").read_text())
    chance, ads = random.Random(count), {}
    for number in range(count):
        ad, cpus = sample.copy(), chance.choice([4, 8, 16, 32, 64, 128])
        amounts = {
            "Cpus": cpus,
            "Memory": cpus * chance.randrange(1024, 8192),
            "Disk": chance.randrange(10**7, 10**9),
        }
        ad.update(amounts | {f"TotalSlot{name}": amount for name, amount in amounts.items()})
        ad.update(Mips=chance.randrange(10_000, 40_000), Site=chance.choice(SITES))
        ad.update(Rack=chance.randrange(RACKS), Machine=f"node{number}", Name=f"slot1@node{number}")
        ad.update(WantClaiming=False)  # Or HTCondor matches no slot that lacks a private ad.
        ads[ad["Name"]] = ad
    return ads
