"""condor_history."""

from collections.abc import Sequence
from itertools import takewhile

import kuntur_classad as classad
from kuntur.projecting import Fetch
from kuntur.selection import Target, parse_id
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Place
from kuntur_cli.condor import job_tables as tables
from kuntur_cli.condor.forms import FORM_OPTIONS, constraint_of, print_form
from kuntur_cli.condor.job_lists import (
    LIST_OPTIONS,
    at_hand,
    chosen,
    id_of,
    print_lines,
    read_jobs,
    targets_of,
)
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_proto.jobs import JobId

_RUNS = "'kuntur events JOB' shows each of a job's runs"
_SYNTAX = Syntax(
    "condor_history [OPTION...] [CLUSTER | JOB | OWNER]...",
    *LIST_OPTIONS,
    *SCHEDD_OPTIONS,
    *FORM_OPTIONS,
    Option("m[atch]|lim[it] N", "at most this many jobs"),
    Option("b[ackwards]", "the latest first, which is the default"),
    Option("nob[ackwards]|forw[ards]", "the oldest first"),
    Option("sinc[e] JOB|EXPR", "only what ended after this job, or the latest that fits"),
    Option("com[pletedsince] TIME", "only what ended after this time, in seconds since 1970"),
    Option("scan[limit] N", "look only at the latest N jobs"),
    Option("fi[le] FILE", "the jobs in this history file of HTCondor's"),
    Option("lo[cal]|stream[-results]|sch[edd]", "accepted; the schedd is always asked"),
    lacking("u[serlog]", "name the jobs, which the schedd remembers"),
    lacking("sta[rtd]", "use -constraint on LastRemoteHost"),
    lacking("ep[ochs]", _RUNS),
    lacking("dir[ectory]", _RUNS),
    lacking("tr[ansfer-history]", "use -af:j BytesRecvd BytesSent"),
    lacking("dae[mon]", "'kuntur status --services' shows the services as they are now"),
    lacking("sea[rch]", "give one file with -file"),
    lacking("ex[tract]", "send the output of -long to a file"),
)

_Stop = tuple[list[Target], str | None]
"""Selects the jobs of which the latest ends the search."""


async def condor_history(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    targets, constraint, stops = targets_of(line), constraint_of(line), _stops(line)
    limit = None if line.value("limit") == "-1" else line.whole("limit") or None
    orders = [given.name for given in line if given.name in ("forwards", "backwards")]
    forwards = orders[-1:] == ["forwards"]
    if (path := line.value("file")) is not None:
        latest = read_jobs(path)[::-1][: line.whole("scanlimit") or None]
        recent = takewhile(lambda job: not any(chosen([job], *stop) for stop in stops), latest)
        jobs = chosen(list(recent), targets, constraint)[:: -1 if forwards else 1][:limit]
        return await _show(line, at_hand(jobs))
    async with client_of(line) as client:
        after = await _bounds(client, stops, line.whole("scanlimit"))

        async def fetch(names: Sequence[str] | None) -> list[ClassAd]:
            return await client.history_after(
                after, targets, constraint, attributes=names, limit=limit, forwards=forwards
            )

        return await _show(line, fetch)


def _stops(line: Line) -> list[_Stop]:
    stops: list[_Stop] = []
    for text in line.values("since"):
        if text.replace(".", "", 1).isdigit():
            stops.append(([parse_id(text.removesuffix("."))], None))
        else:
            stops.append(
                ([], classad.parse_expr(text, old_syntax=True, place=Place("-since")).text)
            )
    for text in line.values("completedsince"):
        moment = classad.parse_expr(text, old_syntax=True, place=Place("-completedsince"))
        stops.append(([], f"CompletionDate <= ({moment.text})"))
    return stops


async def _bounds(client: ToolClient, stops: list[_Stop], scan_limit: int | None) -> list[JobId]:
    """The jobs at which HTCondor would stop reading."""
    ids, found = ["ClusterId", "ProcId"], []
    for targets, constraint in stops:
        found += await client.history(targets, constraint=constraint, attributes=ids, limit=1)
    if scan_limit:
        found += (await client.history(attributes=ids, limit=scan_limit + 1))[scan_limit:]
    return [id_of(ad.classad) for ad in found]


async def _show(line: Line, fetch: Fetch) -> int:
    if not await print_form(line, fetch, empty_json="[\n]\n", measured=False):
        jobs = await fetch(tables.attributes_of(tables.FINISHED))
        print_lines(line, tables.job_lines(tables.FINISHED, jobs), margin=0)
    return 0
