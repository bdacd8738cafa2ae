"""condor_rm, condor_hold, condor_release and condor_vacate_job."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from kuntur.ads import job_id
from kuntur.selection import Target, parse_target, select
from kuntur.tools import ToolClient
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.reaching import SCHEDD_OPTIONS, client_of
from kuntur_cli.output import report, say
from kuntur_proto.commands import Acted, Action, Obstacle, Selection
from kuntur_proto.jobs import JobId, JobStatus


class _Verb(NamedTuple):
    action: Action
    number: int
    """HTCondor's JobAction."""
    do: str
    done: str
    via: str
    wrong_status: str = ""
    already_done: str = ""
    force: bool = False
    fast: bool = False


_HOLD = _Verb(Action.HOLD, 1, "hold", "held", "condor_hold", already_done="already held")
_RELEASE = _Verb(
    Action.RELEASE, 2, "release", "released", "condor_release", "not held to be released"
)
_REMOVE = _Verb(
    Action.REMOVE,
    3,
    "remove",
    "marked for removal",
    "condor_rm",
    already_done="already marked for removal",
)
_FORCE = _Verb(
    Action.REMOVE,
    4,
    "remove",
    "removed locally (remote state unknown)",
    "condor_rm -forcex",
    "not in `X' state to be forcibly removed",
    force=True,
    fast=True,
)
_VACATE = _Verb(
    Action.VACATE, 5, "vacate", "vacated", "condor_vacate_job", "not running to be vacated"
)
_KILL = _Verb(
    Action.VACATE,
    6,
    "fast-vacate",
    "fast-vacated",
    "condor_vacate_job -fast",
    "not running to be fast-vacated",
    fast=True,
)

_RESULT_CODES = {
    None: 1,
    Obstacle.NOT_FOUND: 2,
    Obstacle.NOT_SELECTED: 3,
    Obstacle.WRONG_STATUS: 3,
    Obstacle.ALREADY_DONE: 4,
    Obstacle.NOT_PERMITTED: 5,
}
_TOTALS = {
    1: "Succeeded",
    0: "Failed",
    2: "Not Found",
    3: "Bad Status",
    4: "Already Done",
    5: "Permission Denied",
}


async def condor_rm(argv: list[str]) -> int:
    line = _read(
        "condor_rm",
        argv,
        Option("f[orcex]", "end removed jobs at once: kill them, or give up their copies"),
        lacking("tr[ansfer]", "copy what you need with 'kuntur tail', then remove the job"),
    )
    return await _act(line, _FORCE if line.has("forcex") else _REMOVE)


async def condor_hold(argv: list[str]) -> int:
    subcode = Option("s[ubcode] NUMBER", "the jobs' HoldReasonSubCode")
    return await _act(_read("condor_hold", argv, subcode), _HOLD)


async def condor_release(argv: list[str]) -> int:
    return await _act(_read("condor_release", argv), _RELEASE)


async def condor_vacate_job(argv: list[str]) -> int:
    line = _read("condor_vacate_job", argv, Option("f[ast]", "kill them, with no time to vacate"))
    return await _act(line, _KILL if line.has("fast") else _VACATE)


def _read(command: str, argv: list[str], *own: Option) -> Line:
    syntax = Syntax(
        f"{command} [OPTION ...] [CLUSTER | CLUSTER.PROC | OWNER] ...",
        Option("c[onstraint] EXPR", "the jobs for which this is true"),
        Option("a[ll]", "all the jobs that you may change"),
        Option("hol[d]|hel[d]", "only those that are held"),
        Option("r[eason] TEXT", "recorded with each job"),
        Option("l[ong]", "print the result for each job, as an ad"),
        Option("tot[als]", "print how many jobs had each result"),
        *own,
        *SCHEDD_OPTIONS,
    )
    line = syntax.read(argv)
    is_narrowed = bool(line.words) or line.has("constraint")
    if line.has("all") and is_narrowed:
        raise syntax.error("can't mix -all with other constraints")
    if not is_narrowed and not line.has("all", "held"):
        raise syntax.error("You did not specify any jobs")
    return line


async def _act(line: Line, verb: _Verb) -> int:
    """As in HTCondor, jobs named by id are one request, and all else is another."""
    targets = list(map(parse_target, line.words))
    ids = [it for it in targets if isinstance(it, JobId) and not line.has("held")]
    groups = [it for it in targets if not isinstance(it, JobId) or line.has("held")]
    constraints = line.values("constraint")
    for text in constraints:
        select((), text)
    succeeded = True
    async with client_of(line) as client:
        if ids:
            if constraints:
                report("Warning, -constraint is ignored for fully qualified job ids")
            succeeded = await _on_ids(client, line, verb, ids)
        if groups or constraints or not ids:
            succeeded &= await _on_groups(client, line, verb, groups)
    return 0 if succeeded else 1


async def _on_ids(client: ToolClient, line: Line, verb: _Verb, ids: list[JobId]) -> bool:
    """One job that was changed makes it a success."""
    acted = await _ask(client, line, verb, _selection(verb, ids, []))
    if not acted.changed:
        report("")
    obstacles = dict(acted.obstacles)
    for id in ids:
        if id in obstacles:
            report(_complaint(verb, id, obstacles[id]))
        else:
            say(f"Job {id} {verb.done}")
    return acted.changed > 0


async def _on_groups(client: ToolClient, line: Line, verb: _Verb, groups: list[Target]) -> bool:
    constraints = line.values("constraint")
    jobs = ("held jobs" if line.has("held") else "jobs") + _described(groups, constraints)
    if line.has("held"):
        constraints.append(f"JobStatus == {JobStatus.HELD:d}")
    if (await _ask(client, line, verb, _selection(verb, groups, constraints))).changed:
        say(f"All {jobs} have been {verb.done}")
        return True
    if not await _queue_length(client):
        report(f"{verb.via.split()[0]}:0:There are no jobs in the queue")
        return True
    report("", f"Couldn't find/{verb.do} all {jobs}")
    return False


def _selection(verb: _Verb, targets: Sequence[Target], constraints: list[str]) -> Selection:
    if verb.force:
        constraints = [*constraints, f"JobStatus == {JobStatus.REMOVED:d}"]
    return select(targets, " && ".join(f"({text}\n)" for text in constraints) or None)


async def _ask(client: ToolClient, line: Line, verb: _Verb, selection: Selection) -> Acted:
    """Prints what -long and -totals ask for."""
    subcode = line.integer("subcode") or 0
    length = await _queue_length(client) if line.has("long") else 0
    if line.has("long") and (selection.clusters or selection.owners or not selection.jobs):
        # The schedd tells what became of each job only if they are named one by one.
        targets: list[Target] = [*selection.clusters, *selection.jobs, *selection.owners]
        wanted = ["ClusterId", "ProcId"]
        ads = await client.queue(targets, constraint=selection.constraint, attributes=wanted)
        ids = tuple(map(job_id, ads))
        selection = Selection(jobs=ids, constraint=selection.constraint if ids else "false")
    reason = line.value("reason") or f"via {verb.via}"
    acted = await client.act_on(
        verb.action, selection, reason, force=verb.force, fast=verb.fast, subcode=subcode
    )
    if line.has("long"):
        _print_results(verb, acted, selection.jobs, length)
    elif line.has("totals"):
        _print_totals(acted.changed, acted.passed_over)
    return acted


def _print_results(verb: _Verb, acted: Acted, ids: tuple[JobId, ...], length: int) -> None:
    say(f"ActionResult = {min(acted.changed, 1)}\nActionResultType = 1")
    say(f"JobAction = {verb.number}\nTotalJobAds = {length}")
    obstacles = dict(acted.obstacles)
    results = (f"job_{id.cluster}_{id.proc} = {_RESULT_CODES[obstacles.get(id)]}" for id in ids)
    say("\n".join([*sorted(results), ""]))


def _print_totals(changed: int, passed_over: Mapping[Obstacle, int]) -> None:
    totals = Counter({_RESULT_CODES[None]: changed})
    for obstacle, count in passed_over.items():
        totals[_RESULT_CODES[obstacle]] += count
    say(", ".join(f"{totals[code]} {name}" for code, name in _TOTALS.items()))


async def _queue_length(client: ToolClient) -> int:
    return sum(queued.total for queued in (await client.summary()).owners.values())


def _complaint(verb: _Verb, id: JobId, obstacle: Obstacle) -> str:
    if obstacle is Obstacle.NOT_FOUND:
        return f"Job {id} not found"
    if obstacle is Obstacle.NOT_PERMITTED:
        return f"Permission denied to {'force removal of' if verb.force else verb.do} job {id}"
    if words := verb.already_done if obstacle is Obstacle.ALREADY_DONE else verb.wrong_status:
        return f"Job {id} {words}"
    return f"Invalid result for job {id}\n  it has finished, or is being removed"


def _described(groups: list[Target], constraints: list[str]) -> str:
    match groups, constraints:
        case [], []:
            return ""
        case [int(cluster)], []:
            return f" in cluster {cluster}"
        case [str(owner)], []:
            return f' of user "{owner}"'
    parts = [*constraints, " || ".join(map(_as_constraint, groups))] if groups else constraints
    text = parts[0] if len(parts) == 1 else " && ".join(f"({part})" for part in parts)
    return f" matching constraint ({text})"


def _as_constraint(target: Target) -> str:
    if isinstance(target, JobId):
        return f"(ClusterId == {target.cluster} && ProcId == {target.proc})"
    return f'Owner == "{target}"' if isinstance(target, str) else f"ClusterId == {target}"
