"""`kuntur who`."""

import time
from argparse import Namespace
from collections.abc import Sequence

from kuntur import Client, RefusedError
from kuntur.selection import checked_constraint
from kuntur_classad import ClassAd
from kuntur_cli import wording
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.commands.status import by_machine, named, require_known
from kuntur_cli.listing import View, add_listing_options, show_listing
from kuntur_cli.table import Column
from kuntur_pool.directory import PoolDirectory
from kuntur_proto.sites import SLOTS_ONLY


def who_command(parser: Parser) -> Action:
    """List the jobs on this machine, with what each uses, asked for and was given.

    The ads are those of the slots. STARTD_JOB_ATTRS adds attributes of the jobs to them.

    Example:
      kuntur who
      kuntur who node7.example.org --attributes RequestDisk,DiskUsage,Disk
    """
    where = parser.add_mutually_exclusive_group()
    where.add_argument("names", metavar="NAME", nargs="*", default=[], help="a machine or a slot")
    where.add_argument("--all", action="store_true", help="the jobs on every machine")
    add_listing_options(parser, "jobs")
    return _who


async def _who(arguments: Namespace) -> int:
    constraint = checked_constraint(arguments.constraint)
    async with Client() as client:
        constraint = await jobs_on(client, arguments.names, constraint, everywhere=arguments.all)

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            ads = await client.ads(
                "Machine", constraint=constraint, attributes=attributes, limit=arguments.limit
            )
            slots = [ad.classad for ad in ads]
            return sorted(slots, key=by_machine)

        await show_listing(arguments, fetch, _JOBS)
    return 0


async def jobs_on(
    client: Client, names: list[str], constraint: str | None, *, everywhere: bool
) -> str:
    """The constraint for the busy slots of these machines, or else of this one."""
    await require_known(client, names)
    if not (names or everywhere):
        names = [PoolDirectory.locate().config("startd").text("FULL_HOSTNAME")]
        if not await client.ads("Machine", constraint=named(names), attributes=(), limit=1):
            message = f"this machine, {names[0]}, has no slots in the pool"
            raise RefusedError(message, "name a machine, or add --all")
    clauses = (SLOTS_ONLY, "JobId =!= undefined", names and named(names), constraint)
    return " && ".join(f"({clause}\n)" for clause in clauses if clause)


def _size(heading: str, attribute: str, unit_kib: int = 1) -> Column[ClassAd]:
    def cell(slot: ClassAd) -> str:
        return wording.size(unit_kib * slot.real(attribute)) if attribute in slot else "-"

    return Column(heading, cell, right=True)


def _run_time(slot: ClassAd) -> str:
    return wording.duration(time.time() - slot.integer("JobStart"))


_JOBS = View(
    (
        *("Name", "JobId", "RemoteOwner", "Activity", "JobStart", "Cpus", "AssignedGPUs"),
        *("MemoryUsage", "Memory", "RequestDisk", "DiskUsage", "Disk"),
    ),
    (
        Column("SLOT", lambda slot: slot.string("Name")),
        Column("JOB", lambda slot: slot.string("JobId")),
        Column("OWNER", lambda slot: slot.string("RemoteOwner").partition("@")[0]),
        Column("ACTIVITY", lambda slot: slot.string("Activity")),
        Column("RUN_TIME", _run_time, right=True),
        Column("CPUS", lambda slot: str(slot.integer("Cpus")), right=True),
        _size("MEM_USED", "MemoryUsage", 1024),
        _size("MEMORY", "Memory", 1024),
        _size("DISK_ASKED", "RequestDisk"),
        _size("DISK_USED", "DiskUsage"),
        _size("DISK", "Disk"),
        Column("GPUS", lambda slot: slot.string("AssignedGPUs"), optional=True),
    ),
    lambda slots: wording.plural(len(slots), "job") if slots else "No jobs.",
)
