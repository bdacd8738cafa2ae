"""condor_wait. It reads the user log, and needs no pool."""

import asyncio
import contextlib
import math
import re
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

import kuntur_classad as classad
from kuntur.logreading import LogEvent, LogReader
from kuntur_classad.diagnostic import KunturError
from kuntur_cli.condor.options import Line, Option, Syntax
from kuntur_cli.output import emit, report, say
from kuntur_proto.jobs import JobId, JobStatus

_SYNTAX = Syntax(
    "condor_wait [OPTION ...] LOG [CLUSTER | CLUSTER.PROC]",
    Option("wait SECONDS", "give up after this long; with 0, read what is there and stop"),
    Option("num N", "wait only until this many jobs have ended"),
    Option("status", "print a line when a job is submitted, starts and ends"),
    Option("echo:ISO_DATE,UTC", "print the jobs' events"),
    Option("all[events]", "read to the end of the log, even if all jobs have ended"),
    Option("event-id:N NUMBER", "wait for N events of this number, or one"),
    Option("log LOG", "the user log"),
    Option("d[ebug]:FLAGS", "accepted, and ignored"),
)
_SUBMITTED, _EXECUTING = 0, 1
_ENDINGS = {5: "completed", 9: "aborted"}
_POLL_S, _POLL_QUEUE_S, _QUEUE_ANSWER_S = 0.1, 0.5, 5.0
_JOB = re.compile(r"(-1|[0-9]{1,18})(?:\.(-1|[0-9]{1,18})(?:\.[0-9]+)?)?")


@dataclass(slots=True)
class _Watch:
    """What the log has said so far of the jobs in question."""

    ends_wanted: int | None
    event_number: int | None
    events_wanted: int
    waiting: set[JobId] = field(default_factory=set)
    submitted: int = 0
    ended: int = 0
    events: int = 0

    def note(self, event: LogEvent) -> str | None:
        """Returns what -status says of it."""
        self.events += event.number == self.event_number
        if event.number == _SUBMITTED:
            self.waiting.add(event.job)
            self.submitted += 1
            return "submitted"
        if event.number in _ENDINGS:
            self.waiting.discard(event.job)
            self.ended += 1
            return _ENDINGS[event.number]
        if event.number == _EXECUTING:
            return "executing on host " + event.body.partition("\n")[0].partition("host: ")[2]
        return f"event {event.number} found" if event.number == self.event_number else None

    def count_reached(self) -> str | None:
        if self.ends_wanted and self.ended >= self.ends_wanted:
            return f"Specifed number of jobs ({self.ends_wanted}) done."  # as HTCondor spells it
        if self.event_number is not None and self.events >= self.events_wanted:
            return f"Got {self.events} events of id {self.event_number}"
        return None

    def is_all_done(self) -> bool:
        return not self.waiting and self.ends_wanted is None and self.event_number is None


def condor_wait(argv: list[str]) -> int:
    line = _SYNTAX.read([word for word in argv if word != "-1"])  # as a job, -1 is any
    words = [*line.values("log"), *line.words]
    if not 1 <= len(words) <= 2:
        raise _SYNTAX.error(f"Extra argument: {words[2]}" if words else "name the user log")
    job = _JOB.fullmatch(words[1] if words[1:] else "-1")
    if job is None:
        report(f"Couldn't understand job number: {words[1]}")
        return 1
    watch, time_form, wait_s = _watch(line), _time_form(line), line.whole("wait")
    if wait_s is None and line.has("allevents"):
        wait_s = 0
    try:
        Path(words[0]).open("rb").close()
    except OSError as error:
        report(f"Couldn't open {words[0]}: {error.strerror}")
        return 1
    cluster, proc = int(job[1]), int(job[2] or -1)
    reader, deadline = LogReader(words[0]), time.monotonic() + (wait_s or math.inf)
    paths, is_queued = {str(Path(words[0]).absolute()), str(Path(words[0]).resolve())}, False
    while True:
        for event in reader.read():
            if cluster in (-1, event.job.cluster) and proc in (-1, event.job.proc):
                _tell(line, event, watch.note(event), time_form)
                if reached := watch.count_reached():
                    say(reached)
                    return 0
        sys.stdout.flush()
        seems_done = watch.is_all_done() and not line.has("allevents")
        if seems_done:
            with contextlib.suppress(KunturError, TimeoutError):  # the last answer stands
                is_queued = asyncio.run(_is_queued(paths, cluster, proc))
            if not is_queued:
                say("All jobs done.")
                return 0
        if wait_s == 0:
            return 0
        if time.monotonic() > deadline:
            if watch.submitted or seems_done:
                say("Time expired.")
            else:
                report(f"This log does not mention {'any jobs' if cluster < 0 else 'that job'}!")
            return 1
        time.sleep(_POLL_QUEUE_S if seems_done else _POLL_S)


async def _is_queued(logs: set[str], cluster: int, proc: int) -> bool:
    """Whether a job of this log has yet to end. Of a spooled one, the log itself says nothing."""
    from kuntur.tools import ToolClient

    names = " || ".join(f"UserLog =?= {classad.unparse(log)}" for log in logs)
    unended = f"JobStatus != {JobStatus.REMOVED:d} && JobStatus != {JobStatus.COMPLETED:d}"
    async with asyncio.timeout(_QUEUE_ANSWER_S), ToolClient(patience_s=0) as client:
        jobs = client.user() if cluster < 0 else cluster if proc < 0 else JobId(cluster, proc)
        constraint = f"{unended} && ({names})"
        return bool(
            await client.queue([jobs], constraint=constraint, attributes=["ProcId"], limit=1)
        )


def _watch(line: Line) -> _Watch:
    if line.has("num") and line.has("allevents"):
        raise _SYNTAX.error("-num cannot be used with -allevents")
    if line.whole("num") == 0:
        raise _SYNTAX.error("-num must be greater than zero")
    typed = "".join([given.modifiers for given in line if given.name == "event-id"][-1:]) or "1"
    if not re.fullmatch("[0-9]{1,18}", typed):
        raise _SYNTAX.error(f"-event-id takes a count after its colon, and got '{typed}'")
    return _Watch(line.whole("num"), line.whole("event-id"), int(typed))


def _time_form(line: Line) -> str:
    typed = ",".join(given.modifiers for given in line if given.name == "echo")
    formats = set(filter(None, typed.upper().split(",")))
    if others := formats - {"ISO_DATE", "UTC"}:
        raise _SYNTAX.error(f"Kuntur's condor_wait lacks -echo:{min(others)}")
    date = "%Y-%m-%d" if "ISO_DATE" in formats else "%m/%d"
    return f"{date} %H:%M:%S{'Z' if 'UTC' in formats else ''}"


def _tell(line: Line, event: LogEvent, status: str | None, time_form: str) -> None:
    if line.has("echo"):
        in_zone = time.gmtime if time_form.endswith("Z") else time.localtime
        when = time.strftime(time_form, in_zone(event.at))
        emit(f"{event.text.partition(') ')[0]}) {when} {event.body}...")
    if status and line.has("status"):
        say(f"{event.job}.0 {status}")
