"""`kuntur status`."""

import re
from argparse import Namespace
from collections.abc import Callable, Sequence

from kuntur import Client, RefusedError
from kuntur.selection import checked_constraint
from kuntur_classad import ClassAd, unparse
from kuntur_cli import wording
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.listing import View, add_listing_options, show_listing
from kuntur_cli.table import Column


def status_command(parser: Parser) -> Action:
    """List the pool's slots. A machine's own slot shows what is free, out of its total, and
    each job runs in a slot that is carved from it.

    Example:
      kuntur status
      kuntur status --constraint 'Cpus >= 4' --attributes Name,Cpus,Memory
    """
    parser.add_argument("names", metavar="NAME", nargs="*", help="a slot or a machine")
    add_listing_options(parser, "slots")
    return _status


async def _status(arguments: Namespace) -> int:
    constraint = checked_constraint(arguments.constraint)
    if arguments.names:
        chosen = named(arguments.names)
        constraint = f"({chosen}) && ({constraint}\n)" if constraint else chosen
    async with Client() as client:

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            slots = await client.ads(
                "Machine", constraint=constraint, attributes=attributes, limit=arguments.limit
            )
            return sorted(slots, key=by_machine) if attributes is _SLOTS.attributes else slots

        await show_listing(arguments, fetch, _SLOTS)
        await require_known(client, arguments.names)
    return 0


async def require_known(client: Client, names: list[str]) -> None:
    for name in names:
        if not await client.ads("Machine", constraint=named([name]), attributes=(), limit=1):
            message = f"the pool has no slot or machine named '{name}'"
            raise RefusedError(message, "'kuntur status' lists them")


def named(names: list[str]) -> str:
    listed = ", ".join(map(unparse, names))
    return f"member(Name, {{{listed}}}) || member(Machine, {{{listed}}})"


def by_machine(slot: ClassAd) -> str:
    """node2 before node10, and each machine's slots together."""
    name, _, machine = slot.string("Name").partition("@")
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(12), f"{machine} {name}")


def _amount(name: str, show: Callable[[int], str]) -> Column[ClassAd]:
    def cell(slot: ClassAd) -> str:
        if name not in slot:
            return ""
        if slot.boolean("PartitionableSlot"):
            return f"{show(slot.integer(name))}/{show(slot.integer(f'TotalSlot{name}'))}"
        return show(slot.integer(name))

    return Column(name.upper(), cell, right=True, optional=name == "GPUs")


def _summary(slots: list[ClassAd]) -> str:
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
        Column("STATE", lambda slot: slot.string("State")),
        Column("ACTIVITY", lambda slot: slot.string("Activity")),
        _amount("Cpus", str),
        _amount("Memory", lambda mib: wording.size(mib * 1024)),
        _amount("Disk", wording.size),
        _amount("GPUs", str),
        Column("JOB", lambda slot: slot.string("JobId"), optional=True),
        Column("OWNER", lambda slot: slot.string("RemoteOwner").partition("@")[0], optional=True),
    ),
    _summary,
)
