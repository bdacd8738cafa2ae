"""`kuntur status`."""

import re
from argparse import Namespace
from collections.abc import Callable, Coroutine, Sequence

import kuntur_classad as classad
from kuntur import Client, RefusedError
from kuntur.selection import checked_constraint
from kuntur_classad import ClassAd
from kuntur_cli import wording
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.listing import View, add_listing_options, print_view, show_listing
from kuntur_cli.output import say
from kuntur_cli.slips import report_slips
from kuntur_cli.table import Column
from kuntur_proto import sites

_DIGITS = re.compile("[0-9]+")


def status_command(parser: Parser) -> Action:
    """List the pool's slots and sites. A machine's own slot shows what is free, out of its total,
    and each job runs in a slot that is carved from it. A site shows what it last said of itself,
    and the matches that it has had since.

    Example:
      kuntur status
      kuntur status --sites
      kuntur status --services
      kuntur status --constraint 'Cpus >= 4' --attributes Name,Cpus,Memory
    """
    parser.add_argument("names", metavar="NAME", nargs="*", help="a slot, a machine or a site")
    subject = parser.add_mutually_exclusive_group()
    subject.add_argument("--sites", action="store_true", help="only the sites")
    subject.add_argument(
        "--services", action="store_true", help="each instance of each service, and what it holds"
    )
    parser.add_argument(
        "--targets", action="store_true", help="--services: print them as targets for Prometheus"
    )
    add_listing_options(parser, "slots and sites")

    def carry_out(arguments: Namespace) -> Coroutine[None, None, int]:
        if arguments.targets and not arguments.services:
            parser.error("--targets goes with --services")
        if not arguments.services:
            return _status(arguments)
        if arguments.long or arguments.attributes:
            parser.error("--services lists no ads; use --json in place of --long or --attributes")
        from kuntur_cli.services import show_services

        return show_services(arguments)

    return carry_out


async def _status(arguments: Namespace) -> int:
    clauses = (
        arguments.sites and sites.SITES_ONLY,
        arguments.names and named(arguments.names),
        checked_constraint(arguments.constraint),
    )
    constraint = " && ".join(f"({clause}\n)" for clause in clauses if clause) or None
    async with Client() as client:

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            ads = await client.ads(
                "Machine", constraint=constraint, attributes=attributes, limit=arguments.limit
            )
            if not ads:
                report_slips(arguments.constraint)
            return [ad.classad for ad in ads]

        if arguments.json or arguments.long or arguments.attributes:
            await show_listing(arguments, fetch, _SLOTS)
        else:
            found = await fetch((*_SLOTS.attributes, sites.IS_SITE))
            slots = sorted(
                (ad for ad in found if ad.get(sites.IS_SITE) is not True), key=by_machine
            )
            names = [ad.string("Name") for ad in found if ad.get(sites.IS_SITE) is True]
            if not arguments.sites and (slots or not names):
                print_view(_SLOTS, slots)
            if names or arguments.sites:
                if slots:
                    say("")
                print_sites(await _whole_sites(client, set(names)))
        await require_known(client, arguments.names)
    return 0


def print_sites(ads: list[ClassAd]) -> None:
    print_view(_SITES, ads)


async def _whole_sites(client: Client, names: set[str]) -> list[ClassAd]:
    """What people write may be expressions of any other attribute."""
    ads = await client.ads("Machine", constraint=sites.SITES_ONLY)
    return sorted((ad.classad for ad in ads if ad.string("Name") in names), key=by_machine)


async def require_known(client: Client, names: list[str]) -> None:
    for name in names:
        if not await client.ads("Machine", constraint=named([name]), attributes=(), limit=1):
            message = f"the pool has no slot or machine named '{name}'"
            raise RefusedError(message, "'kuntur status' lists them")


def named(names: list[str]) -> str:
    """A constraint. A startd's name, after the @, stands for its slots."""
    texts = list(map(classad.unparse, names))
    keys = "Name", "Machine", "splitSlotName(Name)[1]"
    return " || ".join(f"{key} == {text}" for key in keys for text in texts)


def by_machine(slot: ClassAd) -> str:
    """node2 before node10, and each machine's slots together."""
    name, _, machine = slot.string("Name").partition("@")
    return _DIGITS.sub(lambda digits: digits[0].zfill(12), f"{machine} {name}")


def _amount(name: str, show: Callable[[int], str]) -> Column[ClassAd]:
    def cell(slot: ClassAd) -> str:
        if name not in slot:
            return ""
        if slot.boolean("PartitionableSlot"):
            return f"{show(slot.integer(name))}/{show(slot.integer(f'TotalSlot{name}'))}"
        return show(slot.integer(name))

    reads = name, f"TotalSlot{name}", "PartitionableSlot"
    return Column(name.upper(), cell, right=True, optional=name == "GPUs", reads=reads)


def _text(title: str, name: str, *, optional: bool = False) -> Column[ClassAd]:
    return Column(title, lambda slot: slot.string(name), optional=optional, reads=(name,))


def _owner(slot: ClassAd) -> str:
    return slot.string("RemoteOwner").partition("@")[0]


def _summary(slots: Sequence[ClassAd]) -> str:
    if not slots:
        return "No slots."
    parts = [wording.plural(len(slots), "slot")]
    if whole := [slot for slot in slots if not slot.boolean("DynamicSlot")]:
        free = sum(slot.integer("Cpus") for slot in whole if "RemoteOwner" not in slot)
        total = sum(slot.integer("TotalSlotCpus") for slot in whole)
        machines = wording.plural(len({slot.string("Machine") for slot in slots}), "machine")
        parts.append(f"on {machines}: {free} of {wording.plural(total, 'CPU')} free")
    return " ".join(parts)


_SLOTS = View(
    (
        *("Name", "Machine", "State", "Activity", "PartitionableSlot", "RemoteOwner", "JobId"),
        *("DynamicSlot", "GPUs", "TotalSlotGPUs"),
        *("Cpus", "Memory", "Disk", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk"),
    ),
    (
        Column("NAME", lambda slot: slot.string("Name")),
        _text("STATE", "State"),
        _text("ACTIVITY", "Activity"),
        _amount("Cpus", str),
        _amount("Memory", lambda mib: wording.size(mib * 1024)),
        _amount("Disk", wording.size),
        _amount("GPUs", str),
        _text("JOB", "JobId", optional=True),
        Column("OWNER", _owner, optional=True, reads=("RemoteOwner",)),
    ),
    _summary,
)


def _count(title: str, name: str) -> Column[ClassAd]:
    def cell(site: ClassAd) -> str:
        count = sites.count_in(site, name)
        return "-" if count is None else str(count)

    return Column(title, cell, right=True)


def _site_summary(ads: Sequence[ClassAd]) -> str:
    if not ads:
        return "No sites."
    free, total = (
        sum(sites.count_in(ad, name) or 0 for ad in ads)
        for name in (sites.FREE_CPUS, sites.TOTAL_CPUS)
    )
    cpus = f": {free} of {wording.plural(total, 'CPU')} free" if total else ""
    return wording.plural(len(ads), "site") + cpus


_SITES = View(
    (),
    (
        Column("SITE", lambda site: site.string("Name")),
        Column("STATUS", lambda site: site.string("GlueCEStateStatus"), optional=True),
        _count("CPUS", sites.TOTAL_CPUS),
        _count("FREE", sites.FREE_CPUS),
        _count("RUNNING", sites.RUNNING_JOBS),
        _count("WAITING", sites.WAITING_JOBS),
        _count("MATCHES", sites.MATCHES),
        Column("RESOURCE", lambda site: site.string("GridResource"), optional=True),
    ),
    _site_summary,
)
