"""Dividing a machine, and claiming its slots."""

import os

import pytest

from kuntur_classad import InputError
from kuntur_config.checks import check_config
from kuntur_pool.configs import find_mistakes
from kuntur_proto.jobs import JobId, Resources
from kuntur_startd.slots import MisfitError
from kuntur_startd.vacancy import Vacancy
from tests.slots.ads import claim, job, table, values

P, S = "Partitionable", "Static"


def of_type(shares, count=1):
    return f"SLOT_TYPE_1 = {shares}\nNUM_SLOTS_TYPE_1 = {count}\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [(P, 8, 8192, 1_000_000)]),
        ("NUM_SLOTS = 2", [(S, 4, 4096, 500_000)] * 2),
        ("NUM_SLOTS = 2\nSLOT_TYPE_0_PARTITIONABLE = true", [(P, 4, 4096, 500_000)] * 2),
        ("use FEATURE : StaticSlots", [(S, 1, 1024, 125_000)] * 8),
        ("NUM_SLOTS = 1\nuse FEATURE : PartitionableSlot", [(P, 8, 8192, 1_000_000)]),
        (of_type("1/4", 2), [(S, 2, 2048, 250_000)] * 2),
        (of_type("c=2, Mem = 1.5 GB, 10%"), [(S, 2, 1536, 100_000)]),
        (of_type("cpus=1 ram=100 disk=1M swap=5%"), [(S, 1, 100, 1024)]),
        (of_type("1%"), [(S, 1, 81, 10_000)]),
        ("NUM_SLOTS_TYPE_1 = 1\nSLOT_TYPE_1 @=end\n cpus=3\n 50%\n@end", [(S, 3, 4096, 500_000)]),
        (
            "use FEATURE : PartitionableSlot(2, auto)\nuse FEATURE : PartitionableSlot(10, auto)\n"
            + of_type("cpus=2, 25%"),
            [(S, 2, 2048, 250_000), *[(P, 3, 3072, 375_000)] * 2],
        ),
    ],
)
def test_division(slots_of, text, expected):
    assert table(slots_of(text), "SlotType Cpus Memory Disk") == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("NUM_SLOTS = 9", "NUM_SLOTS does not fit: the slots need 9 of Cpus, out of 8"),
        (of_type("cpus=1, memory=5GB", 2), "need 10240 MiB of Memory, out of 8192"),
        (of_type("gpus=1"), "need 1 of GPUs, out of 0"),
        (of_type("cogs=1"), "names 'cogs', which is no resource"),
        (of_type("cpus=lots"), "cannot give 'lots' of Cpus"),
        (of_type("cpus=1/0"), "cannot give '1/0'"),
        (of_type("cpus=1.5"), "cannot give '1.5'"),
        (of_type("2"), "cannot give '2' of every resource"),
        (of_type("auto", 10**9), "more than 10000 slots"),
        ("MACHINE_RESOURCE_Cogs = -1", "neither a whole number nor a list"),
        ("MACHINE_RESOURCE_Cogs = 2 * 4", "neither a whole number nor a list"),
        ("MACHINE_RESOURCE_Cogs = 8 - 1", "neither a whole number nor a list"),
        ("MACHINE_RESOURCE_Cogs = a, A", "names A twice"),
        ("MACHINE_RESOURCE_Memory = 4", "no custom resource"),
        ("MACHINE_RESOURCE_DETECTOR_GPUs = nvidia", "not an installed detector"),
        ("MACHINE_RESOURCE_INVENTORY_Cogs = /bin/echo Cogs = 2", "a usable DetectedCogs"),
        ("MACHINE_RESOURCE_INVENTORY_Cogs = /bin/false", "exited with status 1"),
        ("MACHINE_RESOURCE_INVENTORY_GPUs = /x/condor_gpu_discovery", "use FEATURE : GPUs"),
        ("ENVIRONMENT_FOR_AssignedCogs = A=/(//\nMACHINE_RESOURCE_Cogs = a", "cannot be read"),
        ("SLOT1_USER = no-such-one", "there is no account 'no-such-one'"),
        ("SLOT1_USER = root", "rights of root" if os.geteuid() == 0 else "runs as root"),
    ],
)
def test_what_cannot_be_is_refused_at_its_line(slots_of, text, words):
    with pytest.raises(InputError) as refusal:
        slots_of(text)
    assert "site.conf:1: error" in str(refusal.value)
    assert words in str(refusal.value)


def test_config_check_reads_slot_types_but_does_not_judge_their_fit(load):
    assert not find_mistakes(load(of_type("cpus=64")))
    assert "cannot give 'x'" in find_mistakes(load(of_type("cpus=x")))[0].message


def test_static_slot_is_taken_whole_and_once(slots_of):
    slots = slots_of("NUM_SLOTS = 2")
    taken = claim(slots, slot="slot2@node")
    assert (taken.name, taken.resources) == ("slot2@node", Resources(4, 4096, 500_000))
    assert table(slots, "State SlotType Cpus") == [("Unclaimed", S, 4), ("Claimed", S, 4)]
    with pytest.raises(MisfitError, match="not on offer"):
        claim(slots, slot="slot2@node")
    with pytest.raises(MisfitError, match="RequestCpus"):
        claim(slots, "RequestCpus = 5")
    slots.release(taken)
    assert table(slots, "State") == [("Unclaimed",)] * 2


def test_each_partitionable_slot_gives_of_its_own(slots_of):
    slots = slots_of(
        "NUM_SLOTS_TYPE_1 = 2\nSLOT_TYPE_1_PARTITIONABLE = true\nMACHINE_RESOURCE_Cogs = 5"
    )
    taken = claim(slots, "RequestCogs = 2", "slot2@node")
    assert values(slots.ad("slot2_1@node"), "SlotID SlotType Cogs") == (2, "Dynamic", 2)
    assert table(slots, "Cpus Cogs TotalSlotCogs TotalCogs") == [(4, 3, 3, 5), (3, 0, 2, 5)]
    with pytest.raises(MisfitError, match="RequestCogs"):
        claim(slots, "RequestCogs = 1", "slot2@node")
    slots.release(taken)
    assert table(slots, "Cogs") == [(3,), (2,)]


def test_slot_smaller_than_the_request_is_refused_with_the_knob(slots_of):
    text = """NodeDisk = 1024
        DiskPerCore = {}
        chunks = ifThenElse(RequestDisk <= ($(DiskPerCore) * RequestCpus), \\
          quantize(RequestCpus, {{1}}), quantize(RequestDisk, {{$(DiskPerCore)}}) / $(DiskPerCore))
        MODIFY_REQUEST_EXPR_REQUESTDISK = $(chunks) * $(DiskPerCore)"""
    assert claim(slots_of(text.format("($(NodeDisk) / $(NUM_CPUS))"))).resources.disk_kib == 1024
    reason = r"RequestDisk is 1024, .* get 1 from MODIFY_REQUEST_EXPR_REQUESTDISK \(.*site.conf:5\)"
    with pytest.raises(MisfitError, match=reason):
        claim(slots_of(text.format("$(NodeDisk) / $(NUM_CPUS)")))


def test_a_slot_has_its_own_form_of_an_attribute_or_else_its_types(slots_of, load):
    text = """NUM_SLOTS_TYPE_1 = 2
        NUM_SLOTS_TYPE_2 = 1
        STARTD_ATTRS = Colour, Odd
        Colour = "grey"
        SLOT_TYPE_1_Colour = "red"
        SLOT2_Colour = "blue"
        SLOT1_Odd = true
        SLOT3_STARTD_ATTRS = Size
        Size = 3
        SLOT_TYPE_2_START = false"""
    assert table(slots_of(text), "Colour Odd Size Start") == [
        ("red", True, None, True),
        ("blue", None, None, True),
        ("grey", None, 3, False),
    ]
    assert not check_config(load(text))


def test_busy_slot_shows_its_jobs_attributes_but_keeps_its_own(slots_of):
    slots = slots_of("STARTD_JOB_ATTRS = Team Absent Cpus DiskUsage")
    slot = claim(slots)
    ad = job('Team = "a"; Cpus = 99; DiskUsage = 5; RequestDisk = DiskUsage * 2')
    slots.note_job(slot, ad, slots.ad(slot.name), 0)
    slot.job = JobId(1, 0)
    names = "Team Absent Cpus DiskUsage RequestDisk Disk"
    assert values(slots.ad(slot.name), names) == ("a", None, 1, None, 10, 1024)
    slot.job = None
    assert "Team" not in slots.ad(slot.name)


def test_reload_resizes_slots_but_leaves_their_number_to_the_next_start(slots_of, load):
    slots = slots_of("NUM_SLOTS = 2")
    for text, cpus, warned in [
        ("NUM_SLOTS = 2\nNUM_CPUS = 6", 3, False),
        ("NUM_SLOTS = 3", 3, True),
        ("NUM_SLOTS = 2\nMACHINE_RESOURCE_Cogs = 2", 3, True),
        ("NUM_SLOTS = 2", 4, False),
    ]:
        machine, warnings = slots.machine.reread(load(text))
        slots.configure(machine)
        assert (table(slots, "Cpus"), bool(warnings)) == ([(cpus,)] * 2, warned)


def test_vacancy_counts_from_the_last_claim_however_brief():
    vacancy = Vacancy(10)
    calls = [(0, True, 0), (0, True, 9), (1, True, 10), (1, False, 25), (1, True, 34)]
    assert not any(vacancy.is_over(*call) for call in calls)
    assert vacancy.is_over(1, True, 35)
    vacancy.limit_s = 0
    assert not vacancy.is_over(1, True, 1e9)
