"""`kuntur q` and `kuntur history`."""

import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache, partial

from kuntur.selection import parse_target
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd
from kuntur_cli import wording
from kuntur_cli.arguments import Parser, add_schedd, checked_by
from kuntur_cli.cells import for_each
from kuntur_cli.commands import Action
from kuntur_cli.listing import View, add_listing_options, show_listing
from kuntur_cli.output import report
from kuntur_cli.slips import report_slips
from kuntur_cli.table import Column
from kuntur_proto.itinerary import SOURCE_ID, source_of
from kuntur_proto.jobs import JobStatus

_COMMAND_CHARS = 32


def q_command(parser: Parser) -> Action:
    """List the jobs in the queue, with the reason why a job is held or finds no machine.

    Example:
      kuntur q
      kuntur q --watch
      kuntur q 12 --attributes ProcId,RequestMemory,RemoteHost
      kuntur q alice --constraint 'RequestCpus > 4' --json
    """
    _add_arguments(parser)
    parser.add_argument(
        "-w", "--watch", action="store_true", help="keep it up to date until Ctrl-C"
    )
    return partial(_list, finished=False)


def history_command(parser: Parser) -> Action:
    """List the jobs that have completed or were removed, the latest first.

    Example:
      kuntur history --limit 20
      kuntur history 12 --constraint 'ExitCode != 0'
    """
    _add_arguments(parser)
    return partial(_list, finished=True)


def _add_arguments(parser: Parser) -> None:
    parser.add_argument(
        "targets",
        metavar="ID|OWNER",
        nargs="*",
        type=checked_by(parse_target),
        help="a cluster (12), a job (12.0) or an owner; without any, all jobs",
    )
    add_listing_options(parser, "jobs")
    add_schedd(parser)


async def _list(arguments: Namespace, *, finished: bool) -> int:
    async with ToolClient(schedd=arguments.schedd) as client:

        async def fetch(attributes: Sequence[str] | None) -> Sequence[ClassAd]:
            targets, constraint, limit = arguments.targets, arguments.constraint, arguments.limit
            if not finished:
                return await client.listing(targets, constraint, attributes, limit)
            ads = await client.history(
                targets, constraint=constraint, attributes=attributes, limit=limit
            )
            return [ad.classad for ad in ads]

        view = _HISTORY if finished else _QUEUE
        if arguments.targets or arguments.constraint or arguments.limit == 0:
            view = _narrowed(view, "finished jobs" if finished else "jobs in the queue")
        ids = [target for target in arguments.targets if not isinstance(target, str)]
        if not finished and arguments.watch:
            from kuntur_cli.watching import watch_listing

            if ids:
                await client.count(ids)
            await watch_listing(client, arguments, fetch, view)
        found = await show_listing(arguments, fetch, view)
        if not found:
            report_slips(arguments.constraint)
        if ids and (not found or len(arguments.targets) > 1):
            tally = await client.count(ids)  # refuses an id that the schedd has never had
            queued = tally.idle + tally.running + tally.held
            ended = tally.succeeded + tally.failed + tally.removed
            named = " ".join(map(str, ids))
            if not found and not arguments.json and not (ended if finished else queued):
                state, command = ("still queued", "q") if finished else ("finished", "history")
                report(f"note: {state}; see 'kuntur {command} {named}'")
    return 0


def _narrowed(view: View, things: str) -> View:
    """That nothing was selected does not mean that there is nothing."""
    return view._replace(summary=lambda jobs: view.summary(jobs) if jobs else f"No {things} match.")


def _command(job: ClassAd) -> str:
    job_argv, join = _quoting()
    try:
        words = job_argv(job)
    except ValueError:
        words = [job.string("Arguments")]
    text = join([job.string("Cmd").rpartition("/")[2], *words])
    return text if len(text) <= _COMMAND_CHARS else f"{text[: _COMMAND_CHARS - 3]}..."


@cache
def _quoting() -> tuple[Callable[[ClassAd], list[str]], Callable[[list[str]], str]]:
    """Only a table with rows needs these, and importing them for each row would be slow."""
    import shlex

    from kuntur_jobspec.arguments import job_argv

    return job_argv, shlex.join


def _run_time(job: ClassAd) -> str:
    seconds = job.integer("RemoteWallClockTime")
    if job.integer("JobStatus") in (JobStatus.RUNNING, JobStatus.SUSPENDED):
        now = int(time.time())
        seconds += now - job.integer("JobCurrentStartDate", now)
    return wording.duration(seconds)


def _detail(job: ClassAd) -> str:
    attribute = _DETAILS.get(job.integer("JobStatus"))
    return job.string(attribute).strip() if attribute else ""


def _source(job: ClassAd) -> str:
    if (source := source_of(job)) is None:
        return ""
    is_here = job.string("GlobalJobId").startswith(f"{source.schedd}#")
    return source.job if is_here else f"{source.job} in {source.schedd}"


def _result(job: ClassAd) -> str:
    if job.integer("JobStatus") != JobStatus.COMPLETED:
        return wording.status(job)
    if job.boolean("ExitBySignal"):
        return f"signal {job.integer('ExitSignal')}"
    return f"exit {job.integer('ExitCode')}"


def _ending(job: ClassAd) -> str:
    return {"exit 0": "succeeded", "removed": "removed"}.get(_result(job), "failed")


def _summary(states: list[str], nothing: str) -> str:
    if not states:
        return nothing
    return f"{wording.plural(len(states), 'job')}: {wording.breakdown(Counter(states))}"


_DETAILS: dict[int, str] = {
    JobStatus.IDLE: "LastRejMatchReason",
    JobStatus.RUNNING: "RemoteHost",
    JobStatus.SUSPENDED: "RemoteHost",
    JobStatus.REMOVED: "RemoveReason",
    JobStatus.HELD: "HoldReason",
}
_RESULT = ("JobStatus", "ExitBySignal", "ExitSignal", "ExitCode")
_ID = Column("ID", wording.job_id, reads=("ClusterId", "ProcId"))
_COPY_OF = Column("COPY_OF", _source, optional=True, reads=("GlobalJobId", SOURCE_ID))
_OWNER = Column[ClassAd]("OWNER", lambda job: job.string("Owner"), reads=("Owner",))
_RUN_TIME = Column(
    "RUN_TIME",
    _run_time,
    right=True,
    reads=("JobStatus", "RemoteWallClockTime", "JobCurrentStartDate"),
)
_COMMAND = Column("COMMAND", _command, reads=("Cmd", "Args", "Arguments"))
_DETAIL = Column("DETAIL", _detail, optional=True, reads=("JobStatus", *_DETAILS.values()))


def _date(title: str, name: str) -> Column[ClassAd]:
    return Column(title, lambda job: wording.date(job.integer(name)), reads=(name,))


def _view(
    date: Column[ClassAd], state: Column[ClassAd], summary: Callable[[Sequence[ClassAd]], str]
) -> View:
    columns = (_ID, _COPY_OF, _OWNER, date, _RUN_TIME, state, _COMMAND, _DETAIL)
    return View(sorted({name for it in columns for name in it.reads or ()}), columns, summary)


_QUEUE = _view(
    _date("SUBMITTED", "QDate"),
    Column("STATUS", wording.status, reads=("JobStatus",)),
    lambda jobs: _summary(for_each(jobs, ["JobStatus"], wording.status), "No jobs in the queue."),
)
_HISTORY = _view(
    _date("FINISHED", "EnteredCurrentStatus"),
    Column("RESULT", _result, reads=_RESULT),
    lambda jobs: _summary(for_each(jobs, _RESULT, _ending), "No finished jobs."),
)
