"""condor_router_q."""

from collections import Counter

from kuntur_cli.condor.forms import constraint_of
from kuntur_cli.condor.job_lists import all_of, targets_of
from kuntur_cli.condor.job_tables import status_letter
from kuntur_cli.condor.options import Given, Line, Option, Syntax
from kuntur_cli.condor.printf import quoted
from kuntur_cli.condor.queue import OPTIONS, list_queue
from kuntur_cli.condor.reaching import client_of
from kuntur_cli.output import say

_SYNTAX = Syntax(
    "condor_router_q [OPTION...] [CLUSTER | JOB | OWNER]...",
    Option("S", "count the routed jobs by route and status"),
    Option("R", "the same, for running jobs"),
    Option("I", "the same, for jobs that do not run"),
    Option("H", "the same, for held jobs"),
    Option("site|route NAME", "only the jobs on this route"),
    *OPTIONS,
)
_SUMMARIES = {"S": "true", "R": "JobStatus == 2", "I": "JobStatus != 2", "H": "JobStatus == 5"}
_FILTERS = {"idle": "JobStatus == 1", "hold": "JobStatus == 5", **_SUMMARIES}
"""Here -idle and -held select jobs, and leave the columns as they are."""


async def condor_router_q(argv: list[str]) -> int:
    typed = _SYNTAX.read(argv)
    tests = ["RouteName =!= undefined"]
    tests += [f"RouteName =?= {quoted(name)}" for name in typed.values("route")]
    tests += [test for name, test in _FILTERS.items() if typed.has(name)]
    kept = [given for given in typed if given.name not in _FILTERS]
    line = Line((*kept, Given("constraint", (all_of(*tests) or "",))))
    if not typed.has(*_SUMMARIES):
        return await list_queue(line)
    async with client_of(line) as client:
        names = ["JobStatus", "RouteName", "GridResource"]
        ads = await client.queue(targets_of(line), constraint=constraint_of(line), attributes=names)
    counts = Counter(
        (job.string("RouteName"), job.string("GridResource"), status_letter(job))
        for job in (ad.classad for ad in ads)
    )
    say(f"{'JOBS':>7} ST {'Route':20} GridResource")
    for (route, resource, status), count in sorted(counts.items()):
        say(f"{count:7} {status:>2} {route:20} {resource}")
    return 0
