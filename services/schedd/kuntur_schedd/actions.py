"""Hold, release, remove and vacate: which of the named jobs a user may change."""

from kuntur_proto.commands import Act, Action
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.reasons import clip
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queue import Job, Queue
from kuntur_schedd.records import JobsActedOn
from kuntur_schedd.selection import Constraint, named_jobs

_MAX_PROBLEMS = 100


def decide(queue: Queue, act: Act, key: str, user: str, is_admin: bool, at: float) -> JobsActedOn:
    selection = act.selection
    constraint = Constraint(selection, at, view_of(user, is_admin))
    chosen: list[JobId] = []
    obstacles: dict[int, str] = {}

    problems = [f"job {id} is not in the queue" for id in selection.jobs if not queue.job(id)]
    named = set(selection.jobs)
    for job in named_jobs(queue, selection):
        if not constraint.takes(job):
            obstacle: str | None = "does not meet the constraint"
        else:
            obstacle = _obstacle(job, act, user, is_admin)
        if obstacle is None:
            chosen.append(job.id)
        elif job.id in named:
            problems.append(f"job {job.id} {obstacle}")
        else:
            obstacles.setdefault(job.cluster.id, f"job {job.id} {obstacle}")
    changed = {id.cluster for id in chosen}
    for cluster in selection.clusters:
        if cluster in obstacles and cluster not in changed:
            problems.append(f"cluster {cluster} has no job to {act.action}: {obstacles[cluster]}")
        elif cluster not in changed and not any(id.cluster == cluster for id in named):
            problems.append(f"cluster {cluster} is not in the queue")
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS:] = [f"and {len(problems) - _MAX_PROBLEMS} more"]
    command = "rm" if act.action is Action.REMOVE else act.action
    reason = clip(f"{act.reason or f'via kuntur {command}'} (by user {user})")
    return JobsActedOn(at, key, act.action, chosen, reason, tuple(problems))


def _obstacle(job: Job, act: Act, user: str, is_admin: bool) -> str | None:
    action, run = act.action, job.run
    is_away = run is not None and run.assigned.handed is not None
    if job.cluster.owner != user and not is_admin:
        return f"belongs to {job.cluster.owner}, and {user} is not an admin"
    if job.status is JobStatus.REMOVED and is_away and action is Action.REMOVE:
        return None if act.force else "waits for its copy to end; --force gives the copy up"
    if job.status is JobStatus.REMOVED:
        return "is already being removed"
    if action is Action.RELEASE:
        return None if job.status is JobStatus.HELD else "is not held"
    if action is Action.HOLD and job.status is JobStatus.HELD:
        return "is already held"
    if action is Action.VACATE and job.status is not JobStatus.RUNNING and not is_away:
        return "is not running"
    if action is not Action.REMOVE and (job.status is JobStatus.COMPLETED or (run and run.staged)):
        return "has already finished"
    return None
