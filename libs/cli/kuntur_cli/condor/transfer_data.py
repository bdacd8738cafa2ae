"""condor_transfer_data."""

from kuntur.ads import job_id
from kuntur.selection import Target, parse_target
from kuntur.tools import ToolClient
from kuntur_classad import unparse
from kuntur_cli.commands.fetch import report_problems
from kuntur_cli.condor.options import Option, Syntax
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.output import report, say

_SYNTAX = Syntax(
    "condor_transfer_data [OPTION ...] [CLUSTER | CLUSTER.PROC | OWNER] ...",
    Option("c[onstraint] EXPR", "also the jobs in the queue for which this is true"),
    Option("a[ll]", "all your jobs in the queue"),
    *SCHEDD_OPTIONS,
)


async def condor_transfer_data(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    targets = list(map(parse_target, line.words))
    constraints = ["true"] if line.has("all") else line.values("constraint")
    if not targets and not constraints:
        raise _SYNTAX.error("You did not specify any jobs")
    constraints += [f"Owner == {unparse(it)}" for it in targets if isinstance(it, str)]
    async with client_of(line) as client:
        ids: list[Target] = [it for it in targets if not isinstance(it, str)]
        for constraint in constraints:
            ids += await _own_jobs(client, constraint)
        say("Fetching data files...")
        delivery = await client.fetch(ids)
    if report_problems(delivery):
        report("ERROR: Failed to spool job files.")
        return 1
    return 0


async def _own_jobs(client: ToolClient, constraint: str) -> list[Target]:
    """Nobody can fetch another's outputs."""
    ads = await client.queue(constraint=constraint, attributes=["ClusterId", "ProcId", "Owner"])
    user = client.user()
    return [job_id(ad) for ad in ads if ad.string("Owner") == user]
