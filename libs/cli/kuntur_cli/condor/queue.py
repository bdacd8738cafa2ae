"""condor_q."""

import time
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kuntur.projecting import Fetch, fetch_to_evaluate
from kuntur.selection import Target
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Stored
from kuntur_classad.table import AdChain
from kuntur_cli.condor import job_tables as tables
from kuntur_cli.condor.forms import FORM_OPTIONS, constraint_of, has_form, print_form
from kuntur_cli.condor.job_lists import (
    LIST_OPTIONS,
    all_of,
    at_hand,
    chosen,
    id_of,
    print_lines,
    read_jobs,
    targets_of,
)
from kuntur_cli.condor.options import Given, Line, Option, Syntax, lacking
from kuntur_cli.condor.printf import quoted
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.output import report, say
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.subjects import Address, Role

_WHY = "'kuntur why JOB' says what stands between a job and the pool's machines"
OPTIONS = (
    *LIST_OPTIONS,
    *SCHEDD_OPTIONS,
    *FORM_OPTIONS,
    Option("al[l-users]|al[lusers]", "everybody's jobs, not only yours"),
    Option("g[lobal]", "the jobs of every schedd"),
    Option("s[ubmitter] NAME", "this owner's or accounting group's jobs, in every schedd"),
    Option("sched[d-constraint] EXPR", "the jobs of the schedds for which this is true"),
    Option("j[obads]:FORM FILE", "the jobs in this file, not those of a schedd"),
    Option("lim[it] N", "at most this many jobs"),
    Option("pro[gress]|ba[tch]:HOW", "a line for each batch, which is the default"),
    Option("nob[atch]", "a line for each job"),
    Option("r[un]", "running jobs, and where"),
    Option("idl[e]", "idle jobs, and what they ask for"),
    Option("he[ld]|ho[ld]", "held jobs, and why"),
    Option("gr[id]", "grid jobs, and where they are"),
    Option("io", "the bytes that jobs have transferred"),
    Option("tot[als]", "only the totals"),
    Option("cp[utime]", "CPU time in place of run time"),
    Option("cur[rentrun]", "the time of the latest run only"),
    Option("cum[ulative-time]", "the time of all runs, which is the default"),
    Option("an[alyse]|an[alyze]:summary", "why jobs run or do not"),
    Option("be[tter-analyse]|be[tter-analyze]:summary", "the same, with each condition"),
    Option("ma[chine] NAME", "analyze against this machine or slot only"),
    Option("slotc[onstraint]|mc[onstraint] EXPR", "analyze against these slots only"),
    Option("da[g]", "accepted; no job here belongs to a DAG"),
    *(
        Option(form, "accepted, and ignored")
        for form in ("e[xpert]", "str[eam-results]", "verb[ose]", "nouserp[rios]")
    ),
    lacking("rev[erse-analyze]", "'kuntur why JOB --machine NAME' says what a machine objects to"),
    lacking("unmat[chable]", _WHY),
    lacking("userp[rios]", _WHY),
    lacking("sl[otads]", "analysis is against the pool's own slots; narrow them with -mconstraint"),
    lacking("u[serlog]", "'condor_wait -status LOG' reads a user log"),
    lacking("holdc[odes]|hold-c[odes]", "use -hold -af:j HoldReasonCode HoldReasonSubCode"),
    lacking("au[tocluster]", "use -idle -af AutoClusterId"),
    lacking("gro[up-by]", "use -af, with sort and uniq"),
    lacking("fact[ory]", "every job of a cluster is in the queue from the start; use -batch"),
    lacking("jobse[t]", "group jobs with batch_name"),
    lacking("go[odput]", "use -af:j CommittedTime RemoteWallClockTime"),
    lacking("dir[ect]", "the schedd is always asked; leave it out"),
)
_SYNTAX = Syntax("condor_q [OPTION...] [CLUSTER | JOB | OWNER]...", *OPTIONS)

_NO_RECORD = "Error: Collector has no record of schedd/submitter"
_ANALYSES = ("analyze", "better-analyze")
_STATUSES = ("Completed", "Removed", "Idle", "Running", "Held", "Suspended")


class _View(NamedTuple):
    columns: Sequence[tables.Column]
    constraint: str | None = None
    has_totals: bool = True


_VIEWS = {
    "hold": _View(tables.HELD, "JobStatus == 5"),
    "run": _View(tables.RUNNING, "JobStatus == 2 || JobStatus == 6 || JobStatus == 7", False),
    "idle": _View(tables.IDLE, "JobStatus == 1", False),
    "grid": _View(tables.GRID, "JobUniverse == 9", False),
    "io": _View(tables.TRANSFERS),
}


class _Queue(NamedTuple):
    """The jobs that a command line selects in one place."""

    title: str
    fetch: Fetch
    others: Mapping[str, Counter[int]]
    """The counts by status for each further line of totals."""
    counts: Counter[int] | None = None
    """Those of the selected jobs, if they are known without fetching any."""


async def condor_q(argv: list[str]) -> int:
    return await list_queue(_SYNTAX.read(argv))


async def list_queue(line: Line) -> int:
    if sum(line.has(name) for name in ("run", "hold", "idle")) > 1:
        raise _SYNTAX.error("-run and -hold/held or -idle are incompatible")
    if line.whole("limit") == 0:
        raise _SYNTAX.error("-limit needs a count of 1 or more")
    views = [view.constraint for name, view in _VIEWS.items() if line.has(name)]
    targets, constraint = targets_of(line), all_of(constraint_of(line), *views)
    if (path := line.value("jobads")) is not None:
        if line.has(*_ANALYSES):
            raise _SYNTAX.error("only jobs in a queue can be analyzed, not those of -jobads")
        jobs = sorted(chosen(read_jobs(path), targets, constraint), key=id_of)
        await _show(line, [_Queue(f"Jobads: {path}", at_hand(jobs[: line.whole("limit")]), {})])
        return 0
    async with client_of(line) as client:
        if not (names := await _schedds(client, line)):
            report(_NO_RECORD, "  'condor_status -schedd' lists the pool's schedds")
            return 1
        queues = []
        for name in names:
            schedd = client.of_schedd(name)
            queues.append(queue := await _select(schedd, line, targets, constraint))
            if line.has(*_ANALYSES):
                from kuntur_cli.condor.analysis import analyze

                say(f"\n\n-- {queue.title}")
                await analyze(schedd, line, await queue.fetch(None))
        if not line.has(*_ANALYSES):
            await _show(line, queues)
    return 0


async def _schedds(client: ToolClient, line: Line) -> list[str]:
    """Empty if the pool lacks one that is named. Those that answer need no collector."""
    named = line.values("name")
    if not named and not line.has("global", "submitter", "schedd-constraint"):
        return [await client.schedd_name()]
    silent = {name for name in named if not await client.listens(Address(Role.SCHEDD, name))}
    if named and not silent:
        return named
    wanted = all_of(*line.values("schedd-constraint"))
    ads = await client.ads("Scheduler", constraint=wanted, attributes=["Name"])
    known = [ad.string("Name") for ad in ads]
    return [] if silent.difference(known) else named or known


async def _select(
    client: ToolClient, line: Line, targets: Sequence[Target], constraint: str | None
) -> _Queue:
    """Without a target, a user who is no admin gets only their own jobs."""
    census, me, limit = await client.census(), client.user(), line.whole("limit")
    owners = {
        owner: Counter[int]({JobStatus[name]: count for name, count in counts.items()})
        for owner, counts in census.owners.items()
    }
    others = {"all users": sum(owners.values(), Counter[int]())}
    if submitters := line.values("submitter"):
        names = [quoted(name.partition("@")[0]) for name in submitters]
        tests = [f"{it} =?= {name}" for name in names for it in ("Owner", "AccountingGroup")]
        constraint = all_of(constraint, " || ".join(tests))
    elif not (targets or line.has("allusers") or (census.is_admin and owners)):
        targets, others = [me], {me: owners.get(me, Counter()), **others}

    async def fetch(attributes: Sequence[str] | None) -> Sequence[ClassAd]:
        return await client.listing(targets, constraint, attributes, limit)

    counts = None
    if not constraint and limit is None and all(isinstance(it, str) for it in targets):
        counts = sum((owners[it] for it in owners if it in targets or not targets), Counter[int]())
    title = f"Schedd: {await client.schedd_name()} : <{client.address()}?..."
    return _Queue(title, fetch, others, counts)


async def _show(line: Line, queues: Sequence[_Queue]) -> None:
    async def fetch_all(attributes: Sequence[str] | None) -> Sequence[ClassAd]:
        return AdChain([await queue.fetch(attributes) for queue in queues])

    if not has_form(line):
        for queue in queues:
            await _show_table(line, queue)
    elif line.has("totals"):
        await print_form(line, at_hand([await _summary_ad(queue) for queue in queues]))
    else:
        # Whole ads that -af narrows keep their ids.
        ids = Given("attributes", ("ClusterId,ProcId",))
        await print_form(
            Line((*line, ids)) if line.has("autoformat", "format") else line, fetch_all
        )


async def _show_table(line: Line, queue: _Queue) -> None:
    heading = f"\n\n-- {queue.title} @ {time.strftime('%m/%d/%y %H:%M:%S')}"
    if line.has("totals"):
        say(f"{heading}\n{_totals(await _count(queue), queue)}")
        return
    view = next((_VIEWS[it.name] for it in reversed(line) if it.name in _VIEWS), None)
    layout = next((it.name for it in reversed(line) if it.name in ("batch", "nobatch")), None)
    if layout == "batch" or not (view or layout):
        jobs = await queue.fetch(tables.BATCH_ATTRIBUTES)
        whole = not (view or line.has("constraint", "limit"))
        whole &= not any(isinstance(target, JobId) for target in targets_of(line))
        lines = tables.batch_lines(jobs, whole_clusters=whole, always_hold=line.has("global"))
    else:
        clock = tables.CURRENT_RUN if line.has("currentrun") else tables.RUN_TIME
        clock = tables.CPU_TIME if line.has("cputime") else clock
        columns = [clock if it is tables.RUN_TIME else it for it in (view or _View(tables.JOBS))[0]]
        jobs = await fetch_to_evaluate(queue.fetch, tables.attributes_of(columns))
        lines = tables.job_lines(columns, jobs)
    say(heading)
    print_lines(line, lines, margin=1)
    if view is None or view.has_totals:
        say(f"\n{_totals(_by_status(jobs), queue)}")


async def _count(queue: _Queue) -> Counter[int]:
    return _by_status(await queue.fetch(["JobStatus"])) if queue.counts is None else queue.counts


def _by_status(jobs: Sequence[ClassAd]) -> Counter[int]:
    return Counter(tables.integers(jobs, "JobStatus"))


def _totals(selected: Counter[int], queue: _Queue) -> str:
    lines = [
        f"Total for {whom}: {counts.total()} jobs; "
        + ", ".join(f"{counts[JobStatus[name.upper()]]} {name.lower()}" for name in _STATUSES)
        for whom, counts in [("query", selected), *queue.others.items()]
    ]
    return " \n".join(lines) + "\n"


async def _summary_ad(queue: _Queue) -> ClassAd:
    ad: dict[str, Stored] = {"MyType": "Summary", "ServerTime": int(time.time())}
    groups = {"": await _count(queue)}
    for whom, counts in queue.others.items():
        groups["Allusers" if whom == "all users" else "My"] = counts
    for prefix, counts in groups.items():
        ad[f"{prefix}Jobs"] = counts.total()
        ad |= {prefix + name: counts[JobStatus[name.upper()]] for name in _STATUSES}
    return ClassAd(ad)
