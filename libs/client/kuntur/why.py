"""Puts into words why a job is idle, running, held or gone."""

import asyncio
from pathlib import PurePath

from msgspec.structs import replace

from kuntur.errors import RefusedError, UnavailableError
from kuntur.link import Link
from kuntur.why_routed import in_routers_hands, routing_evidence, while_recalled
from kuntur.wording import moment, sentence
from kuntur_classad import ClassAd, Expr
from kuntur_proto.commands import QueryHistory, QueryQueue, Selection
from kuntur_proto.itinerary import QueryItinerary, Whereabouts
from kuntur_proto.jobs import EXPANDED, HoldCode, JobId, JobStatus, signal_name
from kuntur_proto.machines import ExplainRun
from kuntur_proto.matching import ExplainShape
from kuntur_proto.subjects import NEGOTIATOR, Address, Role
from kuntur_proto.verdicts import Verdict, verdicts_on
from kuntur_proto.why import Explanation, describe

_HEARING_PAUSES_S = (0.02, 0.1, 0.4, 1.0, 1.5)
_NEGOTIATOR_S = 2.0
_BY_MACHINE = (HoldCode.STARTD_HELD_JOB, HoldCode.OUT_OF_RESOURCES)


async def find_job(link: Link, schedd: Address, id: JobId) -> ClassAd:
    selection = Selection(jobs=(id,))
    # In this order, since a job only ever moves from the queue to history.
    found = await link.pages(schedd, QueryQueue(selection))
    found = found or await link.pages(schedd, QueryHistory(selection))
    if not found:
        raise RefusedError(f"there is no job {id} in the queue or in history")
    return found[0]


async def why(link: Link, schedd: Address, id: JobId, machine: str | None = None) -> Explanation:
    """A question can overtake a new job on its way to the negotiator, or a change of its shape."""
    for pause_s in _HEARING_PAUSES_S:
        if (found := await _why_now(link, schedd, id, machine)).cause != "unheard":
            return found
        await asyncio.sleep(pause_s)
    return await _why_now(link, schedd, id, machine)


async def _why_now(link: Link, schedd: Address, id: JobId, machine: str | None) -> Explanation:
    job = await find_job(link, schedd, id)
    where: Whereabouts = await link.ask(schedd, QueryItinerary(id), Whereabouts)
    match job.integer("JobStatus"):
        case JobStatus.IDLE | JobStatus.RUNNING | JobStatus.SUSPENDED if routed := in_routers_hands(
            id, job, where
        ):
            present = routed
        case JobStatus.IDLE:
            present = await _idle(link, schedd, id, job, machine)
        case JobStatus.RUNNING | JobStatus.SUSPENDED:
            present = await _running(link, schedd, id, job)
        case JobStatus.HELD:
            present = _held(id, job)
        case JobStatus.REMOVED:
            present = _removed(id, job)
        case _:
            present = _finished(id, job)
    facts, advice = while_recalled(id, where)
    if where.log_trouble:
        facts.append(sentence(where.log_trouble))
    present = replace(
        present,
        evidence=(*present.evidence, *facts, *routing_evidence(job, where.itinerary)),
        advice=(*present.advice, *advice),
        routing=where.itinerary.legs,
        routing_cut=where.itinerary.cut,
    )
    return _with_past(present, job)


async def _idle(
    link: Link, schedd: Address, id: JobId, job: ClassAd, machine: str | None
) -> Explanation:
    """A job has a shape once the schedd has no reason of its own to keep it back."""
    if (shape := job.integer("AutoClusterId")) <= 0:
        found = Explanation(job.string("LastRejMatchReason"), cause="schedd")
    else:
        question = ExplainShape(schedd.name or "", shape, machine)
        try:
            found = await link.ask(NEGOTIATOR, question, Explanation, patience_s=_NEGOTIATOR_S)
        except UnavailableError as error:
            advice = "Start a negotiator. 'kuntur status --services' shows what runs."
            summary = f"no job can be matched, because {error.diagnostic.message}"
            found = Explanation(summary, (), (advice,), cause="no_negotiator")
    return replace(found, summary=sentence(f"Job {id} is idle: {found.summary}"))


async def _running(link: Link, schedd: Address, id: JobId, job: ClassAd) -> Explanation:
    """Only the startd knows how its policy stands."""
    slot = job.string("RemoteHost")
    startd = Address(Role.STARTD, slot.partition("@")[2] or slot)
    try:
        question = ExplainRun(schedd.name or "", id)
        answer: Explanation = await link.ask(startd, question, Explanation, patience_s=0)
    except RefusedError:
        fact = "The machine is not running it: it is about to start there, or has just ended."
    except UnavailableError:
        fact = "The machine does not answer. If its lease ends, the job is evicted and runs again."
    else:
        return answer
    state = "running" if job.integer("JobStatus") == JobStatus.RUNNING else "suspended"
    return Explanation(f"Job {id} is {state} on {slot}, as far as the schedd knows.", (fact,))


def _held(id: JobId, job: ClassAd) -> Explanation:
    code, subcode = job.integer("HoldReasonCode"), job.integer("HoldReasonSubCode")
    release = f"'kuntur release {id}' lets it run"
    if code not in (HoldCode.USER_REQUEST, HoldCode.SUBMITTED_ON_HOLD):
        release = f"Once the cause is mended, {release} again"
    return Explanation(
        sentence(f"Job {id} is held: {job.string('HoldReason', 'no reason was given')}"),
        (f"It was held {_since(job)}, with code {code} and subcode {subcode}.", *_last_run(job)),
        (*(_larger_requests(id, job) if code in _BY_MACHINE else ()), f"{release}."),
    )


def _larger_requests(id: JobId, job: ClassAd) -> list[str]:
    """The job was stopped on its way up, so what it had reached is too little."""
    return [
        f"It needs more {name.lower()} than it asked for, such as: "
        f"kuntur edit {id} Request{name} {2 * used}"
        for name in ("Memory", "Disk")
        if (used := job.integer(f"{name}Usage")) > _allowance(job, name)[1] > 0
    ]


def _allowance(job: ClassAd, resource: str) -> tuple[str, int]:
    """A request that is an expression may have followed the job's usage since."""
    if isinstance(job.get(f"Request{resource}"), Expr):
        return "its slot had", job.integer(f"{resource}Provisioned")
    return "it asked for", job.integer(f"Request{resource}")


def _removed(id: JobId, job: ClassAd) -> Explanation:
    reason = job.string("RemoveReason", "no reason was given")
    evidence = [f"It was removed {_since(job)}.", *_last_run(job)]
    if job.integer("LastJobStatus") == JobStatus.HELD:
        evidence.append(sentence(f"Until then it was held: {job.string('HoldReason')}"))
    return Explanation(sentence(f"Job {id} was removed: {reason}"), tuple(evidence))


def _finished(id: JobId, job: ClassAd) -> Explanation:
    if job.boolean("ExitBySignal"):
        ending = f"it was killed by {signal_name(job.integer('ExitSignal'))}"
    else:
        ending = f"it exited with code {job.integer('ExitCode')}"
    advice = []
    if job.boolean("ExitBySignal") or job.integer("ExitCode"):
        stderr, iwd = _as_run(job, "Err") or "/dev/null", _as_run(job, "Iwd")
        if stderr == "/dev/null":
            advice.append("Set 'error = FILE' in the submit file to keep what the job says.")
        else:
            advice.append(f"Its standard error is in {PurePath(iwd, stderr)}.")
    evidence = (f"It ended {_since(job)}.", *_last_run(job))
    return Explanation(f"Job {id} has finished: {ending}.", evidence, tuple(advice))


def _as_run(job: ClassAd, name: str) -> str:
    return job.string(EXPANDED + name) or job.string(name)


def _with_past(present: Explanation, job: ClassAd) -> Explanation:
    """Adds what has happened to the job before, whatever its status is now."""
    evidence = list(present.evidence)
    recorded = verdicts_on(job)
    verdicts = tuple(map(Verdict.from_ad, recorded))
    for ad, verdict in reversed(list(zip(recorded, verdicts, strict=True))):
        heading = f"The verdict {moment(ad.integer('When'))} was: {verdict.action}."
        evidence.append(describe(heading, verdict))
    if reason := job.string("VacateReason"):
        when = moment(job.integer("LastVacateTime"))
        evidence.append(sentence(f"It was last evicted {when}: {reason}"))
    if reason := job.string("LastHoldReason"):
        evidence.append(sentence(f"It was released from an earlier hold: {reason}"))
    return replace(present, evidence=tuple(evidence), verdicts=verdicts)


def _last_run(job: ClassAd) -> list[str]:
    if not (slot := job.string("LastRemoteHost")):
        return []
    starts, seconds = job.integer("NumJobStarts"), job.real("LastRemoteWallClockTime")
    if not starts:
        return [f"It was given {slot}, but its program has never started."]
    run = "Its run" if starts == 1 else f"The last of its {starts} runs"
    return [f"{run}, on {slot}, took {seconds:.0f} s.", *_usage(job)]


def _usage(job: ClassAd) -> list[str]:
    amounts = []
    for name, unit in (("Memory", "MiB"), ("Disk", "KiB")):
        if used := job.integer(f"{name}Usage"):
            source, allowed = _allowance(job, name)
            against = f" ({source} {allowed})" if allowed else ""
            amounts.append(f"{used} {unit} of {name.lower()}{against}")
    return [f"It used up to {' and '.join(amounts)}."] if amounts else []


def _since(job: ClassAd) -> str:
    return moment(job.integer("EnteredCurrentStatus", job.integer("QDate")))
