"""From a submit file to a queued cluster: whole, once, or not at all."""

import asyncio
import contextlib
import os
from collections.abc import Awaitable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from kuntur import spooling
from kuntur.errors import RefusedError, UnavailableError
from kuntur.link import ANSWER_S, Link, new_key
from kuntur.machines import check_with_machines, first_sample
from kuntur.userlogs import check_logs, create_logs
from kuntur_classad import AdTable, ClassAd, Diagnostic, InputError, Place
from kuntur_config import Config
from kuntur_jobspec import SubmitContext, SubmitFile
from kuntur_jobspec.checks import check_submission
from kuntur_proto.commands import (
    CancelReservation,
    ClusterReserved,
    ReservationLost,
    ReserveCluster,
    Submit,
    Submitted,
)
from kuntur_proto.subjects import Address

_MAX_RESERVATIONS = 10
_JOBS_ADMITTED_PER_S = 10_000
"""A low estimate, so that a large submission is not sent again while the schedd works on it."""


@dataclass(frozen=True, slots=True)
class Submission:
    """Jobs `cluster.0` to `cluster.(count - 1)` are in the queue."""

    cluster: int
    count: int
    warnings: tuple[Diagnostic, ...]
    spooled: bool
    """Their outputs stay with the schedd until they are fetched."""
    jobs: AdTable

    def ads(self, owner: str) -> Iterator[ClassAd]:
        """As they were sent, before the schedd's transforms."""
        return _with_ids(self.jobs, self.cluster, owner)


@dataclass(frozen=True, slots=True)
class DryRun:
    """The jobs as they would be queued."""

    ads: list[ClassAd]
    warnings: tuple[Diagnostic, ...]


def submit_context(config: Config, user: str) -> SubmitContext:
    try:
        cwd = Path.cwd()
    except OSError as error:
        raise InputError(
            Diagnostic(f"cannot use the current directory: {error.strerror}")
        ) from None
    return SubmitContext(cwd=cwd, user=user, environ=os.environ, config=config)


def dry_run(file: SubmitFile, spool: bool, owner: str, cluster: int = 1) -> DryRun:
    jobs = file.jobs(cluster)
    warnings = _warnings(file, jobs, check_submission(file, jobs, None))
    if spool:
        jobs, doubts = spooling.prepare(file, jobs)
        warnings += doubts
    return DryRun(list(_with_ids(jobs, cluster, owner)), tuple(warnings))


def _with_ids(jobs: AdTable, cluster: int, owner: str) -> Iterator[ClassAd]:
    for proc, ad in enumerate(jobs):
        yield ClassAd({"ClusterId": cluster, "ProcId": proc, "Owner": owner}, ad)


async def submit(link: Link, schedd: Address, file: SubmitFile, spool: bool) -> Submission:
    key, precedent = new_key(), link.precedents[schedd]
    for attempt in range(_MAX_RESERVATIONS):
        guess = None if attempt or spool else precedent.guess(file.description.size)
        reserved, sampling = (guess, None) if guess else await _reserve(link, schedd, key)
        cluster, spooled = reserved.cluster, None
        try:
            if sampling:
                precedent.note_sample(await sampling)
            jobs = file.jobs(cluster)
            logs = check_logs(file, jobs)
            findings = await check_with_machines(
                link, precedent.sample, partial(check_submission, file, jobs)
            )
            warnings = _warnings(file, jobs, findings)
            if spool or await spooling.is_needed(link, schedd, reserved, jobs):
                if guess:
                    continue
                jobs, doubts = spooling.prepare(file, jobs)
                warnings += doubts
                if (
                    spooled := await spooling.upload(link, schedd, key, cluster, file, jobs)
                ) is None:
                    continue
        except (InputError, RefusedError, asyncio.CancelledError) as error:
            if guess and isinstance(error, InputError):
                continue  # It may be the guess that is at fault, as in `initialdir = $(Cluster)`.
            with contextlib.suppress(UnavailableError):
                await link.ask(schedd, CancelReservation(key), ReservationLost, patience_s=0)
            raise
        answer = await link.ask(
            schedd,
            Submit(key, cluster, jobs, spooled, guess),
            Submitted | ReservationLost,
            answer_s=ANSWER_S + len(jobs) / _JOBS_ADMITTED_PER_S,
            if_unsure=f"look for the jobs with 'kuntur q {cluster}' and 'kuntur history {cluster}'"
            " before you submit them again",
        )
        if isinstance(answer, Submitted):
            create_logs(logs)
            precedent.note_queued(reserved, spooled is not None)
            warnings += [Diagnostic(text, severity="warning") for text in answer.warnings]
            return Submission(cluster, answer.count, tuple(warnings), spooled is not None, jobs)
    raise UnavailableError(f"the {schedd} keeps restarting, and nothing was queued", "see its log")


async def _reserve(
    link: Link, schedd: Address, key: str
) -> tuple[ClusterReserved, Awaitable[list[ClassAd] | None]]:
    """Asks the collector for some machines meanwhile."""
    sampling = asyncio.create_task(first_sample(link))
    try:
        reserved: ClusterReserved = await link.ask(schedd, ReserveCluster(key), ClusterReserved)
    except BaseException:
        sampling.cancel()
        await asyncio.gather(sampling, return_exceptions=True)
        raise
    if sampling.done() and not sampling.exception() and sampling.result() is None:
        return reserved, first_sample(link)  # The whole pool may only just have come back.
    return reserved, sampling


def _warnings(file: SubmitFile, jobs: AdTable, checked: list[Diagnostic]) -> list[Diagnostic]:
    """The first error is raised, with all other findings as its notes."""
    findings = [*file.warnings, *checked]
    if not len(jobs):
        place = Place(file.description.source)
        findings.append(
            Diagnostic("there are no jobs to submit", place, "check the queue statement")
        )
    if first := next((found for found in findings if found.severity == "error"), None):
        error = InputError(first)
        for found in findings:
            if found is not first:
                error.add_note(str(found))
        raise error
    return findings
