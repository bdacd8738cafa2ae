"""`condor SCHEDD POOL`: an HTCondor pool. Files go through its schedd's spool, both ways."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice

from kuntur.plugins import (
    Errand,
    Sighting,
    Site,
    SiteContext,
    State,
    UnreachableError,
)
from kuntur_classad import ClassAd, InputError, parse_ads
from kuntur_config import Config
from kuntur_job_router.backends.batch_system import Commands, Copy, Owner
from kuntur_job_router.backends.commanded import CommandedSite
from kuntur_job_router.backends.htcondor_submit import TAG, submit_file
from kuntur_jobspec.grid import Survey
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobStatus, Usage
from kuntur_proto.reasons import clip

_TRANSFERRING_OUTPUT = 6
_IDS_AT_ONCE = 1000
_HISTORY_ADS = 10_000
"""How far back the reason for a removal is looked for."""


def open_site(context: SiteContext) -> Site:
    return CommandedSite(context, HTCondor(context.words))


def survey(words: Sequence[str], config: Config) -> Survey:
    commands, pool = Commands.read(config, HTCondor.folder_knob), HTCondor(words)
    slots = commands.run_here("condor_status", "-pool", words[2], "-af", "int(Cpus ?: 0)", "State")
    jobs = commands.run_here(*pool.command("condor_q", "-allusers", "-af", "JobStatus"))
    return Survey(
        total_cpus=sum(int(cpus) for cpus, *_ in slots),
        free_cpus=sum(int(cpus) for cpus, *state in slots if state == ["Unclaimed"]),
        running_jobs=jobs.count([f"{JobStatus.RUNNING:d}"]),
        waiting_jobs=jobs.count([f"{JobStatus.IDLE:d}"]),
    )


class HTCondor:
    folder_knob = "GRID_CONDOR_BIN"
    busy = r"Failed to connect|Can't find address|CEDAR:|SECMAN:200[37]|[Tt]imed out"

    def __init__(self, words: Sequence[str]) -> None:
        self._words = words

    def command(self, name: str, *arguments: str) -> list[str]:
        _, schedd, pool = self._words
        return [name, "-name", schedd, "-pool", pool, *arguments]

    def submission(self, errand: Errand, copy: Copy) -> tuple[list[str], str]:
        argv = self.command("condor_submit", "-spool", "-terse", "-")
        return argv, submit_file(errand.ad, copy.tag)

    async def look(self, owner: Owner, copies: Sequence[Copy]) -> Sequence[Sighting | None]:
        prefix = copies[0].tag.rpartition("-")[0]
        ours = ("-constraint", f'substr({TAG}, 0, {len(prefix)}) == "{prefix}"')
        ads = await self._ads(owner, "condor_q", "-allusers", *ours)
        left = [c for c in copies if c.tag not in ads and c.submission.accepted and not c.cancelled]
        past: dict[str, ClassAd] = {}
        if left:
            with contextlib.suppress(UnreachableError):  # it only adds the reason
                limits = "-scanlimit", str(_HISTORY_ADS), "-attributes", f"{TAG},RemoveReason"
                past = await self._ads(owner, "condor_history", *ours, *limits)
        return [
            _sighting(copy, ads[copy.tag]) if copy.tag in ads else _removal(copy, past)
            for copy in copies
        ]

    async def cancel(self, owner: Owner, copies: Sequence[Copy]) -> None:
        await self._remove(owner, copies, "its job in Kuntur has left, or is held")

    async def retrieve(self, owner: Owner, copy: Copy) -> None:
        await owner.run(self.command("condor_transfer_data", copy.sighting.remote_id))

    async def release(self, owner: Owner, copies: Sequence[Copy]) -> None:
        await self._remove(owner, copies, "Kuntur has its results")

    async def _remove(self, owner: Owner, copies: Sequence[Copy], reason: str) -> None:
        ids = (copy.sighting.remote_id for copy in copies)
        while some := list(islice(ids, _IDS_AT_ONCE)):
            try:
                await owner.run(self.command("condor_rm", "-reason", reason, *some))
            except UnreachableError as error:
                if not any(sign in str(error) for sign in ("not found", "already marked")):
                    raise

    async def _ads(self, owner: Owner, name: str, *arguments: str) -> dict[str, ClassAd]:
        listing = await owner.run(self.command(name, "-json", *arguments))
        try:
            ads = await asyncio.to_thread(parse_ads, listing.strip() or "[]", "json", source=name)
        except InputError as error:
            raise UnreachableError(f"cannot read what {name} prints: {error}") from None
        return {ad.string(TAG): ad for ad in ads}


def _sighting(copy: Copy, ad: ClassAd) -> Sighting:
    ad.pop("ServerTime", None)  # or every look would find a change
    remote_id = f"{ad.integer('ClusterId')}.{ad.integer('ProcId')}"
    host = (ad.string("RemoteHost") or ad.string("LastRemoteHost")).rpartition("@")[2]
    usage = Usage(
        wall_s=max(ad.real("RemoteWallClockTime"), 0),
        user_cpu_s=max(ad.real("RemoteUserCpu"), 0),
        system_cpu_s=max(ad.real("RemoteSysCpu"), 0),
        memory_kib=max(ad.integer("ResidentSetSize"), 0),
        disk_kib=max(ad.integer("DiskUsage"), 0),
    )
    starts = max(ad.integer("NumJobStarts"), 0)
    seen = Sighting(copy.run, State.IDLE, remote_id, None, starts, host, usage, ad)
    match ad.integer("JobStatus"):
        case status if status in (JobStatus.RUNNING, _TRANSFERRING_OUTPUT):
            return replace(seen, state=State.RUNNING, starts=max(starts, 1))
        case JobStatus.SUSPENDED:
            return replace(seen, state=State.SUSPENDED)
        case JobStatus.REMOVED:  # it may run until it has left the queue
            return replace(seen, state=copy.sighting.state, outcome=copy.sighting.outcome)
        case JobStatus.COMPLETED:
            by_signal = Exited(signal=ad.integer("ExitSignal"))
            exited = by_signal if ad.boolean("ExitBySignal") else Exited(ad.integer("ExitCode"))
            return replace(seen, state=State.DONE, outcome=exited, starts=max(starts, 1))
        case JobStatus.HELD if (code := ad.integer("HoldReasonCode")) != HoldCode.SPOOLING_INPUT:
            reason = clip(f"HTCondor holds job {remote_id}: {ad.string('HoldReason')}")
            held = Failed(reason, max(code, 0), max(ad.integer("HoldReasonSubCode"), 0))
            return replace(seen, state=State.HELD, outcome=held)
        case JobStatus.HELD if not any((copy.submission.in_flight, copy.submission.accepted)):
            copy.cancelled = True  # its submit command has died, so its inputs will never come
    return seen


def _removal(copy: Copy, past: dict[str, ClassAd]) -> Sighting | None:
    if copy.tag not in past or not (why := past[copy.tag].string("RemoveReason")):
        return None
    evicted = Evicted(clip(f"HTCondor's job {copy.sighting.remote_id} was removed: {why}"))
    return replace(copy.sighting, state=State.GONE, outcome=evicted)
