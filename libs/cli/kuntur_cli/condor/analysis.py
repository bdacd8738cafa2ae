"""condor_q -analyze: the counts that HTCondor prints, and then what `kuntur why` says."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence

from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Expr, is_true
from kuntur_cli.condor.job_lists import all_of, id_of
from kuntur_cli.condor.job_tables import ACTIVE
from kuntur_cli.condor.options import Line
from kuntur_cli.condor.printf import quoted
from kuntur_cli.output import say
from kuntur_proto.jobs import JobStatus
from kuntur_proto.sites import SLOTS_ONLY

_STANDINGS = (
    "are rejected by your job's requirements",
    "reject your job because of their own requirements",
    "match and are already running your jobs",
    "match but are serving other users",
    "are able to run your job",
)
"""From worst to best. A machine stands as its best slot does."""
_UNITS = {"requestdisk": " (kb)", "requestmemory": " (mb)"}
_LINE_CHARS = 80


async def analyze(client: ToolClient, line: Line, jobs: Sequence[ClassAd]) -> None:
    machine = line.value("machine")
    named = machine and f"Name == {quoted(machine)} || Machine == {quoted(machine)}"
    wanted = all_of(SLOTS_ONLY, named, *line.values("mconstraint"))
    slots = [ad.classad for ad in await client.ads("Machine", constraint=wanted)] if jobs else []
    how = [given.modifiers for given in line if given.name.endswith("analyze")]
    if any(word.startswith("sum") for words in how for word in words.split(",")):
        say("\n".join(_summary(jobs, slots)))
        return
    for job in jobs:
        say("\n".join(_report(job, slots, is_detailed=line.has("better-analyze"))))
        say(f"{await client.why(id_of(job), machine=machine)}\n")


def _report(job: ClassAd, slots: Sequence[ClassAd], *, is_detailed: bool) -> Iterator[str]:
    id, status = id_of(job), job.integer("JobStatus")
    name, label = f"{id.cluster}.{id.proc:03}", f"{id.cluster:03}.{id.proc:03}"
    stored = job.get("Requirements", True)
    requirements = stored if isinstance(stored, Expr) else Expr(quoted(stored))
    machines: dict[str, int] = {}
    for slot in slots:
        host = slot.string("Machine")
        machines[host] = max(machines.get(host, 0), _standing(job, slot))
    counts = Counter(machines.values())
    is_unmatched = counts[0] == len(machines)
    if is_detailed or is_unmatched:
        yield f"The Requirements expression for job {name} is\n\n{_wrapped(requirements)}\n"
    if is_detailed:
        yield f"Job {name} defines the following attributes:\n"
        for key, value in sorted(job.project(job.references(["Requirements"]).my).items()):
            if key.lower() != "requirements":
                yield f"    {key} = {quoted(value)}{_UNITS.get(key.lower(), '')}"
        yield f"\nThe Requirements expression for job {name} reduces to these conditions:\n"
        yield "         Slots\nStep    Matched  Condition\n-----  --------  ---------"
        yield from _steps(job, requirements, slots)
    if status != JobStatus.IDLE:
        state = "running" if status in ACTIVE else JobStatus(status).name.lower()
        yield "\n" * is_detailed + f"\n{label}:  Job is {state}."
    if status == JobStatus.HELD:
        yield f"\nHold reason: {job.string('HoldReason')}\n"
    elif matched_at := job.integer("LastMatchTime"):
        yield f"\nLast successful match: {time.ctime(matched_at)}\n"
    else:
        yield "\nNo successful match recorded."
    if status == JobStatus.IDLE and (rejected_at := job.integer("LastRejMatchTime")):
        yield f"Last failed match: {time.ctime(rejected_at)}"
    if status == JobStatus.IDLE and (reason := job.string("LastRejMatchReason")):
        yield f"\nReason for last match failure: {reason} "
    yield f"\n{label}:  Run analysis summary ignoring user priority.  Of {len(machines)} machines,"
    yield from (f"{counts[rank]:7} {words}" for rank, words in enumerate(_STANDINGS))
    if is_unmatched:
        yield "\nWARNING:  Be advised:\n   No machines matched the jobs's constraints"
    yield ""


def _standing(job: ClassAd, slot: ClassAd) -> int:
    """An index into `_STANDINGS`."""
    if not is_true(job.evaluate("Requirements", slot)):
        return 0
    if not is_true(slot.evaluate("Requirements", job)):
        return 1
    if user := slot.string("RemoteOwner") or slot.string("RemoteUser"):
        return 2 if user.partition("@")[0] == job.string("Owner") else 3
    return 4


def _wrapped(requirements: Expr) -> str:
    clauses, lines = requirements.clauses(), ["   "]
    for number, clause in enumerate(clauses, 1):
        text = f" ({quoted(clause)})" if len(clauses) > 1 else f" {quoted(clause)}"
        text += " &&" * (number < len(clauses))
        if lines[-1].strip() and len(lines[-1] + text) > _LINE_CHARS:
            lines.append("   ")
        lines[-1] += text
    return "\n".join(lines)


def _steps(job: ClassAd, requirements: Expr, slots: Sequence[ClassAd]) -> Iterator[str]:
    """Up to the one that leaves no slot. As in HTCondor, each && has a number too."""
    left = set(range(len(slots)))
    for number, clause in enumerate(requirements.clauses()):
        step = max(2 * number - 1, 0)
        passing = {at for at, slot in enumerate(slots) if is_true(clause.evaluate(job, slot))}
        yield f"{f'[{step}]':5}{len(passing):10}  {quoted(clause)}"
        if not (left := left & passing):
            if passing:
                yield f"{f'[{step + 1}]':5}{0:10}  [{step - 1}] && [{step}]"
            return


def _summary(jobs: Sequence[ClassAd], slots: Sequence[ClassAd]) -> Iterator[str]:
    yield f"Analyzing matches for {len(slots)} slots"
    yield "               Autocluster    Matches     Machine     Running     Serving"
    yield (
        " JobId        Members/Idle Requirements Rejects Job  Users Job  Other User Available Owner"
    )
    yield " ".join("-" * width for width in (13, 12, 12, 11, 11, 10, 9, 5))
    alike: dict[object, list[ClassAd]] = {}
    for job in jobs:
        shape = job.integer("AutoClusterId")
        alike.setdefault((job.string("Owner"), shape, shape or id_of(job).cluster), []).append(job)
    for members in alike.values():
        job, idle = members[0], sum(it.integer("JobStatus") == JobStatus.IDLE for it in members)
        counts = Counter(_standing(job, slot) for slot in slots)
        yield (
            f"{id_of(job)!s:13} {f'{len(members)}/{idle}':12} {len(slots) - counts[0]:12} "
            f"{counts[1]:11} {counts[2]:11} {counts[3]:10} {counts[4]:9} {job.string('Owner')}"
        )
