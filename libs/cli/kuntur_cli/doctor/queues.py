"""What many jobs suffer from: one cause of holds, or requirements that nothing meets."""

import contextlib
from collections import defaultdict
from collections.abc import Sequence

from kuntur import Client, RefusedError
from kuntur_classad import ClassAd
from kuntur_cli.wording import job_id, plural
from kuntur_proto.admin import Finding
from kuntur_proto.jobs import HoldCode, JobStatus

_LOOKED_AT = 20_000
_MANY_HELD = 10
_MOST_ASKED = 20
_HOPELESS = ("requirements", "too_large", "start")
_ON_PURPOSE = (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD)


async def check_queue(client: Client, schedd: str) -> list[Finding]:
    """These are warnings: the pool does what it should, and the jobs are their owners' to mend."""
    findings, where = [], f"schedd {schedd}"
    unwanted = "".join(f" && HoldReasonCode != {code:d}" for code in _ON_PURPOSE)
    held = f"JobStatus == {JobStatus.HELD:d}{unwanted}"
    for jobs, count in await _alike(client, held, ("HoldReasonCode", "HoldReasonSubCode")):
        if len(jobs) >= _MANY_HELD:
            first = jobs[0]
            code, subcode = first.integer("HoldReasonCode"), first.integer("HoldReasonSubCode")
            reason = "".join(
                ad.classad.string("HoldReason")
                for ad in await client.queue([job_id(first)], attributes=["HoldReason"])
            )
            text = f"{count} are held for one cause, such as {job_id(first)}: {reason}"
            same = f"HoldReasonCode == {code} && HoldReasonSubCode == {subcode}"
            cure = f"mend that, then run: kuntur release --constraint '{same}'"
            findings.append(Finding("held", text, cure, "warning", where))
    idle = f"JobStatus == {JobStatus.IDLE:d} && AutoClusterId > 0"
    for jobs, count in await _alike(client, idle, ("AutoClusterId",)):
        with contextlib.suppress(RefusedError):  # It has just left.
            why = await client.why(id := job_id(jobs[0]))
            if why.cause == "no_negotiator":
                break
            if why.cause in _HOPELESS:
                text = f"{count} cannot match in the pool as it is. {why.summary}"
                cure = f"'kuntur why {id}' says what would help"
                findings.append(Finding("unmatchable", text, cure, "warning", where))
    return findings


async def _alike(
    client: Client, constraint: str, names: Sequence[str]
) -> list[tuple[list[ClassAd], str]]:
    """The largest groups of jobs that agree in these attributes, each with its size in words."""
    attributes = ["ClusterId", "ProcId", *names]
    jobs = await client.queue(constraint=constraint, attributes=attributes, limit=_LOOKED_AT)
    groups: dict[tuple[int, ...], list[ClassAd]] = defaultdict(list)
    for job in jobs:
        groups[tuple(map(job.classad.integer, names))].append(job.classad)
    bound = "at least " if len(jobs) == _LOOKED_AT else ""
    largest = sorted(groups.values(), key=len, reverse=True)[:_MOST_ASKED]
    return [(group, bound + plural(len(group), "job")) for group in largest]
