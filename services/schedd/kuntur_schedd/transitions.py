"""How each record changes the queue, the same way when it is written and when it is replayed."""

import itertools
from collections.abc import Iterable

from msgspec.structs import replace

from kuntur_classad import ClassAd
from kuntur_jobspec.attributes.rules import has_rules
from kuntur_proto import events
from kuntur_proto.commands import KEY_LIFETIME_S, Acted, Edited, Submitted
from kuntur_proto.jobs import Evicted, Exited, Failed, HoldCode, JobStatus
from kuntur_proto.privacy import HIDDEN, is_private
from kuntur_proto.reasons import clip
from kuntur_proto.verdicts import Verdict, verdicts_on
from kuntur_schedd import attributes, spans, throttle
from kuntur_schedd.admission.wording import show
from kuntur_schedd.copies import changes as copies
from kuntur_schedd.handover import changes as handover
from kuntur_schedd.notices import LOGGED, log_path, notify, notify_end, user_log
from kuntur_schedd.outbox import HISTORY, NO_ASIDES, Asides, Departure, LogSpan
from kuntur_schedd.queue import Cluster, Job, Queue, Remembered, Run, split_changes
from kuntur_schedd.records import (
    NO_KEY,
    Checkpointed,
    ClusterSubmitted,
    CopiesForgotten,
    CopiesPlaced,
    CopySeen,
    Delivered,
    Effect,
    GuestAllowed,
    JobsActedOn,
    JobsEdited,
    JobsJudged,
    OutputsSpooled,
    OutputsStaged,
    Record,
    Restored,
    RouterChanged,
    RuleFired,
    Ruling,
    RunAssigned,
    RunEnded,
    RunStarted,
    RunTurned,
    SessionOpened,
    SpoolFetched,
    SpoolSwept,
)
from kuntur_schedd.spool import changes as spool

_CLUSTER_GAP = 100_000
"""Skipped at a restore, for the clusters that came after the backup."""
_KEYS_KEPT = 100
_HELD = (JobStatus.HELD,)
_STOPS = {JobStatus.HELD: Effect.HOLD, JobStatus.REMOVED: Effect.REMOVE}


def apply(queue: Queue, record: Record) -> Iterable[Job]:
    """Returns the jobs whose status, run or prospects of a match have changed."""
    jobs = _apply(queue, record)
    for cluster in dict.fromkeys(job.cluster for job in jobs):
        jobs += throttle.advance(cluster)
    queue.replay_work += len(jobs)
    return jobs


def _apply(queue: Queue, record: Record) -> list[Job]:
    match record:
        case ClusterSubmitted():
            return _submit(queue, record)
        case JobsActedOn():
            return _act(queue, record)
        case JobsEdited():
            return _edit(queue, record)
        case RunAssigned() if record.handed:
            return handover.open_attempts(queue, record, record.handed)
        case RunAssigned():
            return [_assign(queue, record)]
        case RunStarted():
            _start(queue, queue.runs[record.run], record)
        case RunTurned():
            _turn(queue, queue.runs[record.run], record)
        case OutputsStaged():
            queue.runs[record.result.run].staged = record.result
        case RunEnded():
            return [_end(queue, record)]
        case RuleFired() if job := queue.job(record.job):
            _enforce(queue, job, record.ruling, record.at)
            return [job]
        case Checkpointed():
            job = queue.runs[record.run].job
            notify(queue, job, record.at, spool.keep_checkpoint(queue, job, record), [])
        case OutputsSpooled():
            spool.apply(queue, record)
            copies.on_outputs_spooled(queue, record)
        case SpoolFetched() | SpoolSwept():
            spool.apply(queue, record)
        case SessionOpened() | CopiesPlaced() | CopiesForgotten() | GuestAllowed():
            copies.apply(queue, record)
        case RouterChanged():
            queue.router = record
        case JobsJudged():
            return handover.judge(queue, record)
        case CopySeen():
            return [handover.mirror(queue, queue.runs[record.run], record)]
        case Delivered():
            _forget_delivered(queue, record)
        case Restored():
            queue.last_run = queue.outbox.last_number = queue.copies.last_session = record.floor
            queue.last_cluster += _CLUSTER_GAP
    return []


def _submit(queue: Queue, record: ClusterSubmitted) -> list[Job]:
    table, at = record.jobs, record.at
    global_id = f"{queue.name}#{record.cluster}.\0#{int(at)}"
    cluster = Cluster(record.cluster, record.owner, table.shared, table.columns, global_id)
    idle = JobStatus.IDLE
    jobs = [Job(cluster, proc, row, idle) for proc, row in enumerate(table.rows)]
    cluster.jobs += jobs
    held = list(itertools.compress(jobs, map(_HELD.__contains__, _column(cluster, "JobStatus"))))
    for job in held:
        job.status = JobStatus.HELD
    cluster.unarchived = len(jobs)
    cluster.frontier = 0 if throttle.is_throttled(cluster) else len(jobs)
    queue.add_cluster(cluster)
    if record.spooled:
        spool.open_sandbox(queue, cluster, record.spooled)
    _remember(queue, record.key, at, Submitted(cluster.id, len(jobs), record.warnings))

    logs, proc = [], 0
    columns = (_column(cluster, name) for name in LOGGED)
    for (stored, *notes), group in itertools.groupby(zip(*columns, strict=True)):
        count = sum(1 for _ in group)
        if path := log_path(stored):
            said = tuple(clip(note) for note in notes if note and isinstance(note, str))
            logs.append(LogSpan(path, proc, count, said))
        proc += count
    notify(queue, jobs[0], at, events.JobSubmitted(len(held)), logs, len(jobs))
    return jobs


def _column(cluster: Cluster, name: str) -> Iterable[object]:
    """The attribute as it was submitted, for each job of a new cluster."""
    names = [column.lower() for column in cluster.columns]
    if name.lower() not in names:
        return itertools.repeat(cluster.shared.get(name), len(cluster.jobs))
    index = names.index(name.lower())
    return (job.row[index] for job in cluster.live())


def _act(queue: Queue, record: JobsActedOn) -> list[Job]:
    cause, jobs = Failed(record.reason, HoldCode.USER_REQUEST, record.subcode), []
    for span in record.jobs:
        if alike := spans.jobs_in(queue, span):
            _act_on(queue, alike, record, cause)
            jobs += alike
    acted = Acted(len(jobs), record.problems, record.obstacles, record.passed_over)
    unfinished = record.unfinished
    if (begun := queue.answers.pop(record.key, None)) and isinstance(begun.answer, Acted):
        unfinished = begun.unfinished
        acted = replace(begun.answer, changed=begun.answer.changed + len(jobs))
    _remember(queue, record.key, record.at, acted)
    if record.done_up_to:
        queue.answers[record.key] = Remembered(record.at, acted, record.done_up_to, unfinished)
    return jobs


def _act_on(queue: Queue, alike: list[Job], record: JobsActedOn, cause: Failed) -> None:
    job, effect, at = alike[0], Effect(record.action), record.at
    if record.force and effect is Effect.REMOVE and _is_kept_if_removed(job):
        spans.change_all(alike, {"LeaveJobInQueue": False})
    if len(alike) > 1:
        spans.act_on_alike(queue, alike, record.action, cause, at)
        if effect is Effect.REMOVE and not _is_kept_if_removed(job):
            for sibling in alike:
                _leave(queue, sibling, "removed", at)
    elif record.marks and job.status is JobStatus.COMPLETED and _is_kept_if_removed(job):
        job.cluster.failed.discard(job.proc)
        _remove(queue, job, cause.reason, at)
    else:
        _impose(queue, job, effect, cause, at)
    if job.run:
        job.run.stop_fast |= record.fast


def _enforce(queue: Queue, job: Job, ruling: Ruling, at: float) -> None:
    job.change(attributes.on_verdict(job.ad(), ruling.verdict, at))
    if ruling.changes:
        job.change(dict(ruling.changes.items()))
    cause = Failed(ruling.reason, ruling.code, ruling.subcode, ruling.verdict)
    _impose(queue, job, ruling.effect, cause, at)


def _impose(queue: Queue, job: Job, effect: Effect, cause: Failed, at: float) -> None:
    """What a person or a rule has decided. Only a hold keeps the codes of its cause."""
    reason = cause.reason
    if job.run and effect in (Effect.HOLD, Effect.REMOVE, Effect.VACATE):
        job.run.stop_reason = job.run.stop_reason or reason
    match effect:
        case Effect.HOLD:
            _hold(queue, job, cause, at)
        case Effect.RELEASE:
            ad = job.ad()
            job.change(attributes.on_released(ad, reason))
            queue.set_status(job, JobStatus.IDLE, at)
            notify(queue, job, at, events.JobReleased(reason, cause.verdict), user_log(job, ad))
        case Effect.REMOVE if job.status is JobStatus.COMPLETED:
            notify(queue, job, at, events.JobLeft(reason, cause.verdict), [])
            _leave_completed(queue, job, at)
        case Effect.REMOVE if job.status is not JobStatus.REMOVED:
            _remove(queue, job, reason, at)
        case Effect.REMOVE if job.run is None:
            notify(queue, job, at, events.JobLeft(reason), [])
            _leave(queue, job, "removed", at)
        case Effect.RETRY:
            queue.set_status(job, JobStatus.IDLE, at)
        case Effect.DEFER if cause.verdict:
            deferred = events.JobDeferred(job.ad().integer("DeferralTime"), cause.verdict)
            notify(queue, job, at, deferred, [])


def _edit(queue: Queue, record: JobsEdited) -> list[Job]:
    changes, jobs = dict(record.attributes.items()), []
    sets_rules = has_rules(changes.items())
    shown = {name: HIDDEN if is_private(name) else show(new) for name, new in changes.items()}
    edited = events.JobEdited(record.user, shown)
    for span in record.jobs:
        if siblings := spans.jobs_in(queue, span):
            siblings[0].cluster.has_rules |= sets_rules
            notify(queue, siblings[0], record.at, edited, [], len(siblings))
            jobs += siblings
    spans.change_all(jobs, changes)
    _remember(queue, record.key, record.at, Edited(len(jobs), record.warnings))
    return jobs


def _assign(queue: Queue, record: RunAssigned) -> Job:
    job = queue.job(record.job)
    assert job is not None
    assert job.runnable
    job.run = queue.runs[record.run] = Run(record, job)
    queue.last_run = record.run
    job.change(attributes.on_assigned(job.ad(), record))
    queue.set_status(job, JobStatus.RUNNING, record.at)
    notify(queue, job, record.at, events.JobMatched(record.slot.name), [])
    return job


def _start(queue: Queue, run: Run, record: RunStarted) -> None:
    ad, slot, at = run.job.ad(), run.assigned.slot, record.at
    run.started = True
    run.job.change(attributes.on_started(ad, at))
    started, logs = events.JobStarted(slot.name, slot.resources), user_log(run.job, ad)
    asides = Asides(run.assigned.at) if logs and record.fetched else NO_ASIDES
    notify(queue, run.job, at, started, logs, asides=asides)


def _turn(queue: Queue, run: Run, record: RunTurned) -> None:
    """If two turns were missed, the job is as it was."""
    job, slot, at = run.job, run.host, record.at
    changed, run.turns = (record.turns - run.turns) % 2, record.turns
    if changed:
        ad, suspended = job.ad(), run.turns % 2
        job.change((attributes.on_suspended if suspended else attributes.on_continued)(ad, at))
        job.change(attributes.on_verdict(ad, record.verdict, at))
        kind = events.JobSuspended if suspended else events.JobUnsuspended
        notify(queue, job, at, kind(slot, record.verdict), user_log(job, ad))


def _end(queue: Queue, record: RunEnded) -> Job:
    result, ruling, at = record.result, record.ruling, record.at
    run = queue.runs.pop(result.run)
    job, outcome, usage = run.job, result.outcome, result.usage
    ad, resources = job.ad(), run.assigned.slot.resources
    requested, total = attributes.requested(ad, resources), attributes.total_usage(ad, usage)
    job.run = None
    if run.turns % 2:
        job.change(attributes.on_continued(ad, at))
    job.change(attributes.on_run_over(ad, run.host, usage, total))
    if run.assigned.handed:
        handover.close_attempt(queue, run, outcome, at)

    # A hold or removal that was acknowledged stands, even if the job got to its end first.
    if job.status in (JobStatus.HELD, JobStatus.REMOVED):
        outcome = Evicted(run.stop_reason or "")
    if isinstance(outcome, Exited):
        job.change(attributes.on_exited(ad, outcome, usage))
    match outcome:
        case Exited() | Failed() if ruling:
            if isinstance(outcome, Failed):
                job.change(attributes.on_verdict(ad, outcome.verdict, at))
            if ruling.effect is Effect.RETRY:
                evicted = events.JobEvicted(
                    ruling.reason, usage, requested, resources, ruling.verdict
                )
                notify_end(queue, run, ad, at, evicted, result)
                job.change(attributes.on_evicted(ruling.reason, at))
            _enforce(queue, job, ruling, at)
        case Exited(code, signal):
            job.change({"CompletionDate": int(at)})
            if run.assigned.handed:
                job.change({"Managed": "ScheddDone"})
            queue.set_status(job, JobStatus.COMPLETED, at)
            exit_code = code if signal is None else None
            finished = events.JobFinished(exit_code, signal, usage, total, requested, resources)
            notify_end(queue, run, ad, at, finished, result)
            if not attributes.has_succeeded(ad, outcome):
                job.cluster.failed.add(job.proc)
            if not record.stays:
                _leave_completed(queue, job, at)
        case Failed():
            job.change(attributes.on_verdict(ad, outcome.verdict, at))
            _hold(queue, job, outcome, at)
        case Evicted(reason):
            job.change(attributes.on_evicted(reason, at))
            job.change(attributes.on_verdict(ad, outcome.verdict, at))
            verdict = outcome.verdict
            if verdict is None and run.stop_reason is not None:
                verdict = _latest_verdict(
                    ad, _STOPS.get(job.status, Effect.VACATE), run.assigned.at
                )
            evicted = events.JobEvicted(reason, usage, requested, resources, verdict)
            notify_end(queue, run, ad, at, evicted, result)
            if job.status is JobStatus.RUNNING:
                queue.set_status(job, JobStatus.IDLE, at)
            elif job.status is JobStatus.REMOVED:
                _end_removed(queue, job, at)
    if job.status in (JobStatus.IDLE, JobStatus.HELD):
        job.change(attributes.on_staying(ad, run.assigned))
    return job


def _hold(queue: Queue, job: Job, cause: Failed, at: float) -> None:
    ad = job.ad()
    job.change(attributes.on_held(ad, cause))
    queue.set_status(job, JobStatus.HELD, at)
    notify(
        queue,
        job,
        at,
        events.JobHeld(cause.reason, cause.code, cause.subcode, cause.verdict),
        user_log(job, ad),
    )


def _remove(queue: Queue, job: Job, reason: str, at: float) -> None:
    job.change({"RemoveReason": reason})
    queue.set_status(job, JobStatus.REMOVED, at)
    if job.run is None:
        _end_removed(queue, job, at)


def _is_kept_if_removed(job: Job) -> bool:
    """Parsl learns of a removal only from the queue. Only a literal counts, for replay's sake."""
    return job.ad().get("LeaveJobInQueue") is True


def _end_removed(queue: Queue, job: Job, at: float) -> None:
    ad = job.ad()
    verdict = _latest_verdict(ad, Effect.REMOVE, ad.integer("EnteredCurrentStatus"))
    notify(
        queue,
        job,
        at,
        events.JobRemoved(clip(ad.string("RemoveReason")), verdict),
        user_log(job, ad),
    )
    if not _is_kept_if_removed(job):
        _leave(queue, job, "removed", at)


def _latest_verdict(ad: ClassAd, effect: Effect, since: float) -> Verdict | None:
    """A running job stops some time after a rule has said that it must."""
    for noted in reversed(verdicts_on(ad)):
        if noted.string("Action") == effect and noted.integer("When") >= int(since):
            return Verdict.from_ad(noted)
    return None


def _leave_completed(queue: Queue, job: Job, at: float) -> None:
    _leave(queue, job, "failed" if job.proc in job.cluster.failed else "succeeded", at)
    job.cluster.failed.discard(job.proc)


def _leave(queue: Queue, job: Job, ending: str, at: float) -> None:
    queue.count(job, -1)
    job.cluster.jobs[job.proc] = None
    spool.on_job_left(queue, job, at)
    own, dropped = split_changes(job.own())
    dropped = tuple(name for name in dropped if name in job.cluster.shared)
    copies.on_job_left(queue, job, own, dropped)
    number = queue.outbox.next_number()
    departure = Departure(number, job.cluster.owner, job.id, ending, own, dropped, job.itinerary)
    queue.outbox.add(HISTORY, departure)


def _forget_delivered(queue: Queue, record: Delivered) -> None:
    for reader, mark in record.marks.items():
        for item in queue.outbox.drop(reader, mark):
            if reader == HISTORY:
                cluster = queue.clusters[item.job.cluster]
                cluster.unarchived -= 1
                if not cluster.unarchived:
                    del queue.clusters[cluster.id]


def _remember(queue: Queue, key: str, at: float, answer: Submitted | Acted | Edited) -> None:
    """A wall clock that jumps makes every key look old, so they go by twos, and the last stay."""
    answers = queue.answers
    for _ in range(min(2, len(answers) + 1 - _KEYS_KEPT)):
        if abs(at - next(iter(answers.values())).at) > KEY_LIFETIME_S:
            answers.popitem(last=False)
    if key != NO_KEY:
        answers[key] = Remembered(at, answer)
