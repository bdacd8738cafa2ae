"""The tables of `condor_status`, and the totals under them."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_cli.condor.printf import duration
from kuntur_cli.output import printable

Cell = Callable[[ClassAd], str]


class Column(NamedTuple):
    """It is as wide as its heading, or as its widest cell."""

    heading: str
    cell: Cell
    right: bool = False
    gap: str = " "


class Totals(NamedTuple):
    key: Cell | None
    sums: Sequence[tuple[str, Callable[[list[ClassAd]], object]]]
    """Each heading has the blanks that set it apart."""


class Table(NamedTuple):
    attributes: str
    columns: Sequence[Column]
    totals: Totals | None = None


def rows(columns: Sequence[Column], ads: Sequence[ClassAd]) -> Iterator[str]:
    """The headings first."""
    cells = [[printable(column.cell(ad)) for ad in ads] for column in columns]
    padded: list[list[str]] = []
    for column, texts in zip(columns, cells, strict=True):
        width, gap = max(map(len, [column.heading, *texts])), column.gap if padded else ""
        pad = str.rjust if column.right else str.ljust
        padded.append([gap + column.heading.ljust(width), *(gap + pad(t, width) for t in texts)])
    return map("".join, zip(*padded, strict=True))


def summary(totals: Totals, ads: list[ClassAd]) -> list[str]:
    groups: dict[str, list[ClassAd]] = {}
    if totals.key:
        for ad in ads:
            groups.setdefault(printable(totals.key(ad)), []).append(ad)
    width = max([14, *map(len, groups)])

    def row(key: str, members: list[ClassAd]) -> str:
        sums = (f" {add(members)}".rjust(len(heading)) for heading, add in totals.sums)
        return key.rjust(width) + "".join(sums)

    headings = " " * width + "".join(heading for heading, _ in totals.sums)
    parts = [row(key, groups[key]) for key in sorted(groups)]
    return ["", headings, "", *parts, "" if groups else " " * width, row("Total", ads)]


def elapsed(since: float) -> str:
    return duration(max(0, time.time() - since))


def text(heading: str, name: str = "") -> Column:
    return Column(heading, lambda ad: ad.string(name or heading.strip(), "undefined"))


def _number(heading: str, name: str = "", form: str = ".0f", unit: int = 1) -> Column:
    name = name or heading.strip()
    return Column(heading, lambda ad: f"{ad.real(name) / unit:{form}}" if name in ad else "?", True)


def _timer(heading: str, name: str, gap: str = "") -> Column:
    return Column(heading, lambda ad: elapsed(ad.real(name)) if name in ad else "?", True, gap)


def _sum(name: str) -> Callable[[list[ClassAd]], int]:
    return lambda ads: sum(ad.integer(name) for ad in ads)


def _in_state(*states: str) -> Callable[[list[ClassAd]], int]:
    return lambda ads: sum(ad.string("State") in states for ad in ads)


def _by_state(key: Cell, order: str) -> Totals:
    sums = [(f" {state}", _in_state(state)) for state in order.split()]
    last = [("  Drain", _in_state("Drained")), (" Backfill", _in_state("Backfill"))]
    return Totals(key, [(" Total", len), *sums, *last, (" BkIdle", _in_state())])


def _system(ad: ClassAd) -> str:
    return f"{ad.string('Arch')}/{ad.string('OpSys')}"


def _platform(ad: ClassAd) -> str:
    return f"{ad.string('Arch').replace('X86_64', 'x64')}/{ad.string('OpSysAndVer')}"


def _code(ad: ClassAd) -> str:
    activity = ad.string("Activity", "?")
    return ad.string("State", "?")[:1] + ("r" if activity == "Retiring" else activity[:1].lower())


def carved_from(slot: ClassAd) -> str:
    name, _, startd = slot.string("Name").partition("@")
    return f"{name.partition('_')[0]}@{startd}"


def roll_up(slots: list[ClassAd]) -> list[ClassAd]:
    """Leaves out the dynamic slots, and sums them up in the slots that they were carved from."""
    carved: dict[str, list[ClassAd]] = {}
    for slot in slots:
        if slot.boolean("DynamicSlot"):
            carved.setdefault(carved_from(slot), []).append(slot)
    wholes = [slot.copy() for slot in slots if not slot.boolean("DynamicSlot")]
    for slot in wholes:
        parts = carved.get(slot.string("Name"), [])
        is_spent = parts and not (slot.integer("Cpus") and slot.integer("Memory"))
        codes = map(_code, parts if is_spent else [slot, *parts])
        slot["Code"] = "".join(
            letters[0] if len(set(letters)) == 1 else "*" for letters in zip(*codes, strict=True)
        )
        if parts:
            slot["MaxSlotGb"] = f"{max(part.integer('Memory') for part in parts) / 1024:.2f}"
    return wholes


def _load_per_cpu(ad: ClassAd) -> str:
    return f"{ad.real('TotalLoadAvg') / (ad.real('TotalCpus') or 1):.2f}"


def _mean_load(ads: list[ClassAd]) -> str:
    return f"{sum(ad.real('LoadAvg') for ad in ads) / len(ads):.3f}"


def _gigabytes(ad: ClassAd) -> str:
    return f"{ad.real('DetectedMemory') / 1024:.1f} GB" if "DetectedMemory" in ad else "?"


_STATES = "Owner Claimed Unclaimed Matched Preempting"
_LOAD = "LoadAvg CondorLoadAvg TotalLoadAvg TotalCondorLoadAvg"
_NAME = text("Name")
_LOAD_AVG = Column("LoadAv", lambda ad: f"{ad.real('LoadAvg'):.3f}", True)
_ACTIVITY_TIME = _timer("  ActvtyTime", "EnteredCurrentActivity")
_RELEASE = Column("Version       ", lambda ad: ad.string("CondorVersion", "? ?").split(" ")[1])
_UPTIME = _timer("   Uptime    ", "DaemonStartTime", " ")
_JOBS = ("RunningJobs", "  IdleJobs", "  HeldJobs")

SLOTS = Table(
    f"OpSys Arch State Activity Memory EnteredCurrentActivity {_LOAD}",
    (
        *(_NAME, text("OpSys     "), text("Arch  "), text("State    "), text("Activity")),
        *(_LOAD_AVG, _number("Mem ", "Memory"), _ACTIVITY_TIME),
    ),
    _by_state(_system, _STATES),
)
COMPACT = Table(
    """Arch OpSysAndVer State Activity DynamicSlot NumDynamicSlots TotalSlotCpus TotalSlotGPUs
    TotalSlotMemory Cpus Memory TotalLoadAvg TotalCpus RecentJobStarts""",
    (
        text("Machine"),
        Column("Platform", _platform),
        Column("Slots", lambda ad: f"{ad.get('NumDynamicSlots', '_')} ", True),
        _number("Cpus", "TotalSlotCpus"),
        Column("Gpus", lambda ad: str(ad.integer("TotalSlotGPUs")), True),
        _number(" TotalGb", "TotalSlotMemory", ".2f", 1024),
        _number("FreCpu", "Cpus"),
        _number(" FreeGb ", "Memory", ".2f", 1024),
        Column("CpuLoad", _load_per_cpu, True),
        text("ST", "Code"),
        _number("Jobs/Min", "RecentJobStarts", ".2f", 20),
        Column("MaxSlotGb", lambda ad: ad.string("MaxSlotGb", "*"), True),
    ),
    _by_state(_platform, _STATES),
)
CLAIMED = Table(
    f"OpSys Arch RemoteUser RemoteScheddName Mips KFlops {_LOAD}",
    (
        *(_NAME, text("OpSys      "), text("Arch  "), _LOAD_AVG, text("RemoteUser          ")),
        text("ClientMachine   ", "RemoteScheddName"),
    ),
    Totals(
        _system,
        (
            *((" Machines", len), ("         MIPS", _sum("Mips"))),
            *(("       KFLOPS", _sum("KFlops")), ("   AvgLoadAvg", _mean_load)),
        ),
    ),
)
STATE = Table(
    f"Cpus Memory KeyboardIdle State Activity EnteredCurrentState EnteredCurrentActivity {_LOAD}",
    (
        *(_NAME, _number("Cpu", "Cpus"), _number(" Mem ", "Memory"), _LOAD_AVG),
        Column(
            "  KbdIdle    ", lambda ad: elapsed(time.time() - ad.real("KeyboardIdle")), True, ""
        ),
        *(text("State    "), _timer("   StateTime ", "EnteredCurrentState")),
        *(text("Activ", "Activity"), _ACTIVITY_TIME),
    ),
    _by_state(lambda ad: ad.string("Activity"), "Owner Unclaimed Claimed Preempting Matched"),
)
SERVER = Table(
    f"OpSys Arch State Memory Disk Mips KFlops {_LOAD}",
    (
        *(_NAME, text("OpSys      "), text("Arch  "), _LOAD_AVG, _number("Memory  ")),
        *(_number("Disk     "), _number("Mips   "), _number("KFlops   ")),
    ),
    Totals(
        _system,
        (
            *((" Machines", len), (" Avail", _in_state("Claimed", "Unclaimed"))),
            *(("  Memory", _sum("Memory")), ("        Disk", _sum("Disk"))),
            *(("        MIPS", _sum("Mips")), ("      KFLOPS", _sum("KFlops"))),
        ),
    ),
)
GPUS = Table(
    "Arch OpSys State Activity RemoteUser GPUs GPUs_GlobalMemoryMb GPUs_DeviceName",
    (
        *(_NAME, Column("ST", _code), Column("User", lambda ad: ad.string("RemoteUser", "_"))),
        *(_number("GPUs"), _number("GPU-Memory", "GPUs_GlobalMemoryMb", ".1f", 1024)),
        Column("GPU-Name", lambda ad: ad.string("GPUs_DeviceName", "*")),
    ),
    SLOTS.totals,
)
SCHEDDS = Table(
    "TotalRunningJobs TotalIdleJobs TotalHeldJobs",
    (_NAME, text("Machine"), *(_number(title, f"Total{title.strip()}") for title in _JOBS)),
    Totals(
        None,
        (
            ("  TotalRunningJobs", _sum("TotalRunningJobs")),
            ("      TotalIdleJobs", _sum("TotalIdleJobs")),
            ("      TotalHeldJobs", _sum("TotalHeldJobs")),
        ),
    ),
)
RUNNING = Table(
    "TotalJobAds TotalRunningJobs",
    (
        *(text("Name           "), _number("TotalJobs", "TotalJobAds")),
        _number("Shadows", "TotalRunningJobs"),
    ),
)
SUBMITTERS = Table(
    "RunningJobs IdleJobs HeldJobs",
    (_NAME, text("Machine"), *map(_number, _JOBS)),
    Totals(_NAME.cell, [(title.rjust(11), _sum(title.strip())) for title in _JOBS]),
)
ANY = Table(
    "MyType TargetType",
    (
        text("MyType            "),
        Column("TargetType        ", lambda ad: ad.string("TargetType", "None")),
        text("Name".ljust(41)),
    ),
)
HOSTS = Table(
    "CondorVersion DetectedCpus DetectedMemory DaemonStartTime",
    (
        _NAME,
        _RELEASE,
        _number("Cpus", "DetectedCpus"),
        Column("  Memory  ", _gigabytes, True),
        _UPTIME,
    ),
)
COLLECTORS = Table(
    "RunningJobs IdleJobs HostsTotal",
    (_NAME, text("Machine           "), *map(_number, ("RunningJobs", "IdleJobs", "HostsTotal"))),
)
NEGOTIATORS = Table("State DaemonStartTime", (_NAME, text("Machine"), text("State"), _UPTIME))
