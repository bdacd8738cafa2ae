"""`batch slurm`: the cluster that the router's machine submits to, and shares files with.

A job's exit is read from its work directory, so it outlasts Slurm's memory without accounting.
"""

import contextlib
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from kuntur.plugins import (
    Errand,
    Sighting,
    Site,
    SiteContext,
    State,
    UnreachableError,
)
from kuntur_classad import ClassAd
from kuntur_config import Config
from kuntur_job_router.backends.batch_system import Commands, Copy, Owner, one_line
from kuntur_job_router.backends.commanded import CommandedSite
from kuntur_job_router.backends.script import read_exit
from kuntur_job_router.deputy.workdirs import LOG, SCRIPT, Traces
from kuntur_jobspec.grid import Survey
from kuntur_proto.jobs import Evicted, Failed, HoldCode
from kuntur_proto.reasons import clip

_FAULTS = {
    "TIMEOUT": ("ran out of time; raise batch_runtime", HoldCode.EXECUTE_DURATION_EXCEEDED),
    "DEADLINE": ("could not finish by its deadline", HoldCode.MISSED_DEFERRAL),
    "OUT_OF_MEMORY": ("ran out of memory; raise request_memory", HoldCode.OUT_OF_RESOURCES),
}
_EVICTIONS = {
    "CANCELLED": "was cancelled",
    "PREEMPTED": "was preempted",
    "NODE_FAIL": "lost its node",
    "BOOT_FAIL": "lost its node",
}
_ENDED = {"COMPLETED", "FAILED", *_FAULTS, *_EVICTIONS}
_IN_THE_LOG = {
    "DUE TO TIME LIMIT": "TIMEOUT",
    "oom_kill event": "OUT_OF_MEMORY",
    " CANCELLED AT ": "CANCELLED",
}
"""What Slurm writes to a job's own output as it ends the job."""
_SEVERAL_OR_ELSEWHERE = re.compile(r"-[aMW]|--(ar|clusters?(=|$)|wait$|test)")
_IDS_AT_ONCE = 1000


class _Job(NamedTuple):
    id: str = ""
    state: str = ""
    reason: str = ""
    host: str = ""
    elapsed: str = "0"


def open_site(context: SiteContext) -> Site:
    return CommandedSite(context, Slurm())


def survey(words: Sequence[str], config: Config) -> Survey:
    commands = Commands.read(config, Slurm.folder_knob)
    rows = commands.run_here("sinfo", "--noheader", "--Node", "--format=%N %C")
    nodes = {row[0]: row[-1] for row in rows}  # a node is listed once for each partition
    cpus = [[int(count) for count in counts.split("/")] for counts in nodes.values()]
    jobs = commands.run_here("squeue", "--noheader", "--array", "--format=%T")
    return Survey(
        total_cpus=sum(busy + free for busy, free, *_ in cpus),
        free_cpus=sum(free for _, free, *_ in cpus),
        running_jobs=jobs.count(["RUNNING"]),
        waiting_jobs=jobs.count(["PENDING"]),
    )


class Slurm:
    folder_knob = "GRID_SLURM_BIN"
    busy = r"Unable to contact|Socket timed out|[Tt]emporarily|Zero Bytes|Connection re"

    def submission(self, errand: Errand, copy: Copy) -> tuple[list[str], str]:
        # Kuntur starts an evicted job again itself, with fresh inputs.
        ours = [f"--job-name={copy.tag}", "--chdir=.", f"--output={LOG}", f"--error={LOG}"]
        argv = ["sbatch", *_requests(errand.ad), *ours, "--no-requeue", "--parsable"]
        directory = shlex.quote(str(copy.directory))
        return argv, f"#!/bin/sh\ncd {directory} && exec /bin/sh {SCRIPT}\n"

    async def look(self, owner: Owner, copies: Sequence[Copy]) -> Sequence[Sighting | None]:
        asked = ["squeue", "--me", "--all", "--states=all", "--noheader"]
        jobs = _by_tag(await owner.run([*asked, "--format=%i|%T|%r|%B|%M|%Z"]))
        return [await _sighting(owner, copy, jobs.get(copy.tag, _Job())) for copy in copies]

    async def cancel(self, owner: Owner, copies: Sequence[Copy]) -> None:
        ids = (copy.sighting.remote_id for copy in copies)
        while some := list(islice(ids, _IDS_AT_ONCE)):
            await owner.run(["scancel", "--quiet", *some])

    async def retrieve(self, owner: Owner, copy: Copy) -> None:
        """The job has run in its work directory."""

    async def release(self, owner: Owner, copies: Sequence[Copy]) -> None:
        """Slurm forgets by itself."""


def _requests(ad: ClassAd) -> Iterator[str]:
    yield from ("--nodes=1", "--ntasks=1")
    for option, attribute, unit in (
        ("cpus-per-task", "RequestCpus", 1),
        ("mem", "RequestMemory", 1),
        ("gpus", "RequestGPUs", 1),
        ("time", "BatchRuntime" if "BatchRuntime" in ad else "AllowedExecuteDuration", 60),
    ):
        if 0 < (amount := ad.real(attribute)) < math.inf:
            yield f"--{option}={math.ceil(amount / unit)}"
    for option, attribute in (("partition", "BatchQueue"), ("account", "BatchProject")):
        if name := ad.string(attribute):
            yield f"--{option}={name}"
    try:
        extra = shlex.split(ad.string("BatchExtraSubmitArgs"))
    except ValueError as error:
        raise ValueError(f"in batch_extra_submit_args: {str(error).lower()}") from None
    for word in filter(_SEVERAL_OR_ELSEWHERE.match, extra):
        raise ValueError(f"with '{word}' it could not be followed; take that out of its options")
    yield from extra


def _by_tag(listing: str) -> dict[str, _Job]:
    """A line ends with the job's directory, which stays as it is when the job is renamed."""
    rows = (line.split("|", 5) for line in listing.splitlines())
    return {row[5].rstrip("/.").rpartition("/")[2]: _Job(*row[:5]) for row in rows if len(row) == 6}


async def _sighting(owner: Owner, copy: Copy, job: _Job) -> Sighting | None:
    seen = replace(copy.sighting, remote_id=job.id or copy.sighting.remote_id, outcome=None)
    if job.host not in ("", "n/a"):
        seen = replace(seen, host=job.host)
    match job.state:
        case "RUNNING" | "SIGNALING" | "STAGE_OUT" | "RESIZING":
            return replace(seen, state=State.RUNNING, starts=1)
        case "SUSPENDED" | "STOPPED":
            return replace(seen, state=State.SUSPENDED, starts=1)
        case "COMPLETING":
            return seen
        case "PENDING" if "held" in job.reason.lower():
            held = Failed(f"Slurm holds job {job.id}: {job.reason}", HoldCode.UNSPECIFIED)
            return replace(seen, state=State.HELD, outcome=held)
        case state if state and state not in _ENDED:
            return replace(seen, state=State.IDLE)
    if not job.state and copy.submission.in_flight:
        return None
    traces = await owner.traces(copy)
    if not (job.state or traces.started or seen.remote_id):
        return None
    if not (job.state or traces.exit) and seen.remote_id:
        with contextlib.suppress(UnreachableError):  # many clusters have no accounting
            asked = ["sacct", "--allocations", "--noheader", "--parsable2", "--format=State"]
            said = await owner.run([*asked, f"--jobs={seen.remote_id}", f"--name={copy.tag}"])
            job = job._replace(state=next(iter(said.split()), ""))
    return _ending(replace(seen, starts=int(traces.started)), job, traces)


def _ending(seen: Sighting, job: _Job, traces: Traces) -> Sighting:
    logged = (state for sign, state in _IN_THE_LOG.items() if sign in traces.log)
    state, name = job.state or next(logged, ""), f"Slurm's job {seen.remote_id}".strip()
    ending = read_exit(traces.exit, _seconds(job.elapsed))
    was_killed = ending and ending[0].signal and (state in _FAULTS or state in _EVICTIONS)
    if ending and not was_killed:
        return replace(seen, state=State.DONE, outcome=ending[0], usage=ending[1])
    said = f": {one_line(traces.log)}" if traces.log else ""
    outcome: Evicted | Failed
    if state in _FAULTS:
        outcome = Failed(f"{name} {_FAULTS[state][0]}", _FAULTS[state][1])
    elif state in _EVICTIONS:
        outcome = Evicted(f"{name} {_EVICTIONS[state]}")
    elif state and not traces.started:
        reason = f"{name} did not start; do the nodes share GRID_WORK_DIR with the router?{said}"
        outcome = Failed(clip(reason), HoldCode.INITIAL_DIRECTORY_ERROR)
    elif state:
        outcome = Failed(clip(f"{name} left no results{said}"), HoldCode.TRANSFER_OUTPUT_ERROR)
    else:
        outcome = Evicted(clip(f"{name} has gone without a result{said}"))
    return replace(seen, state=State.GONE, outcome=outcome)


def _seconds(elapsed: str) -> int:
    """Of `[[days-]hours:]minutes:seconds`."""
    numbers = map(int, reversed(re.findall(r"\d+", elapsed)))
    return sum(n * unit for n, unit in zip(numbers, (1, 60, 3600, 86400), strict=False))
