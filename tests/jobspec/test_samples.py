"""Checks that fetch only some of a pool's machines find what they would find with all."""

import asyncio
import random
from functools import partial

import pytest
from msgspec.structs import replace

from kuntur.machines import check_with_machines, first_sample
from kuntur_bus.clock import Now
from kuntur_collector.catalog import Catalog
from kuntur_jobspec.checks import check_submission
from kuntur_proto.ads import AdChange, AdUpdate, Position
from kuntur_proto.subjects import Principal, Role
from tests.jobspec.test_checks import machine

KINDS = [
    {},
    {"TotalSlotMemory": 1 << 20, "TotalSlotCpus": 2},
    {"TotalSlotCpus": 64, "Rack": 2},
    {"MachineResources": "Cpus Memory Disk Cups", "Cups": 0, "TotalSlotCups": 8},
    {"MachineResources": "Cpus Memory Disk GPUs", "GPUs": 0, "TotalSlotGPUs": 2, "Cooling": "oil"},
    {"Arch": "ARM", "Beamline": 7},
]
LINES = [
    *("request_memory = 100 GB", "request_memory = 9 TB", "request_memory = Beamline"),
    *("request_memory = lots", "request_cpus = 32", "request_cpus = 1 + 31 * $(Process)"),
    *("request_gpus = 1", "request_cups = 2", "request_cupps = 1", "request_cupps = 0"),
    *("requestCUPS = 1", "requirements = Rack == 2", 'requirements = TARGET.Arch == "ARM"'),
    *(
        "requirements = Beamlnie =!= 3",
        "rank = Beamline",
        "rank = TARGET.Coolign",
        "rank = MY.Ownr",
    ),
    "requirements = " + "(1 + " * 90 + "Rack" + ")" * 90 + " > 0",
]


class Collector:
    """The collector's core, in place of the link to it. It counts the ads that it gives out."""

    def __init__(self, config, machines):
        self.catalog, self.sent = Catalog(config), 0
        for number, ad in enumerate(machines):
            ad.update(MyType="Machine", Name=f"slot1@node{number:03}")
            changes = (AdChange(ad["Name"], ad),)
            update = AdUpdate(Position("boot", 1, whole=True), 60, changes)
            self.catalog.on_update(Principal(Role.STARTD, f"node{number:03}"), update, Now(1, 1))

    async def pages(self, _to, query, patience_s):
        ads = []
        while True:
            page = self.catalog.query(query, Now(1, 1))
            ads += page.ads
            if page.cursor is None:
                self.sent += len(ads)
                return ads
            query = replace(query, cursor=page.cursor)


def checked(desk, text, machines):
    file, collector = desk.read(f"{text}\nqueue 2"), Collector(desk.config, machines)
    check = partial(check_submission, file, file.jobs(1))
    sample = asyncio.run(first_sample(collector))
    assert asyncio.run(check_with_machines(collector, sample, check)) == check(machines), text
    return collector.sent


@pytest.mark.parametrize("seed", range(4))
def test_the_findings_are_those_of_the_whole_pool(desk, seed):
    rng = random.Random(seed)
    for _ in range(40):
        machines = [machine(**kind) for kind in rng.choices(KINDS, k=rng.randrange(9))]
        checked(desk, "\n".join(rng.sample(LINES, rng.randint(1, 2))), machines)


@pytest.mark.parametrize(
    "line",
    [
        *("", "request_memory = 100 GB", "request_gpus = 1", "request_cups = 2"),
        *("requirements = Rack == 2\nrequest_cpus = 32", "rank = Beamline"),
    ],
)
def test_a_job_that_can_run_needs_few_machines(desk, line):
    machines = [machine(**kind) for kind in KINDS for _ in range(20)]
    assert checked(desk, line, machines) == (2 if line else 1)
