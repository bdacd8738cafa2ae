"""condor_prio."""

import re
from collections import defaultdict

from kuntur import RefusedError
from kuntur.ads import job_id
from kuntur.selection import Target, parse_target
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd
from kuntur_cli.condor.options import Option, Syntax
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.output import report
from kuntur_proto.commands import Selection
from kuntur_proto.jobs import JobId, JobStatus

_SYNTAX = Syntax(
    "condor_prio {+N | -N | -p N} [OPTION ...] [CLUSTER | CLUSTER.PROC | OWNER] ...",
    Option("p N", "the new priority; +N and -N add to the old one"),
    Option("a[ll]", "all the jobs in the queue"),
    *SCHEDD_OPTIONS,
)
_ADJUSTMENT = re.compile("[-+][0-9]{1,9}")


async def condor_prio(argv: list[str]) -> int:
    """As in HTCondor, a job that cannot be changed is reported, and the status is still 0."""
    adjustment, rest = None, []
    for before, word in zip(["", *argv], argv, strict=False):
        if _ADJUSTMENT.fullmatch(word) and before != "-p":
            adjustment = int(word)
        else:
            rest.append(word)
    line = _SYNTAX.read(rest)
    priority, targets = line.integer("p"), list(map(parse_target, line.words))
    if priority is None and adjustment is None:
        raise _SYNTAX.error("You must specify a new priority or priority adjustment.")
    if not targets and not line.has("all"):
        raise _SYNTAX.error("You did not specify any jobs")
    async with client_of(line) as client:
        groups = await _by_owner_and_priority(client, targets, everything=line.has("all"))
        for (_, old), ids in groups.items():
            changes = ClassAd(
                {"JobPrio": old + (adjustment or 0) if priority is None else priority}
            )
            try:
                await _set(client, ids, changes)
            except RefusedError as error:
                report(*(f"Couldn't set new priority for {id}." for id in ids), error)
    return 0


async def _by_owner_and_priority(
    client: ToolClient, targets: list[Target], *, everything: bool
) -> dict[tuple[str, int], list[JobId]]:
    ads = await client.queue(
        () if everything else targets,
        constraint=f"JobStatus != {JobStatus.REMOVED:d}",
        attributes=["ClusterId", "ProcId", "Owner", "JobPrio"],
    )
    groups: dict[tuple[str, int], list[JobId]] = defaultdict(list)
    for ad in ads:
        groups[ad.string("Owner"), ad.integer("JobPrio")].append(job_id(ad))
    found = {id for ids in groups.values() for id in ids}
    for target in targets:
        if isinstance(target, JobId) and target not in found:
            report(f"Couldn't retrieve current priority for {target}.")
    return groups


async def _set(client: ToolClient, ids: list[JobId], changes: ClassAd) -> None:
    """An edit is of all its jobs or none, so those that have left meanwhile are taken out."""
    while ids:
        try:
            await client.change(Selection(jobs=tuple(ids)), changes)
            return
        except RefusedError:
            left = await client.editable(ids)
            if len(left) == len(ids):
                raise
            ids = left
