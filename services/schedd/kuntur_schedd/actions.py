"""Hold, release, remove and vacate: which of the named jobs a user may change."""

from collections import Counter

from kuntur_proto.commands import Act, Action, Obstacle
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.reasons import clip
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queue import Job, Queue
from kuntur_schedd.records import JobsActedOn
from kuntur_schedd.selection import Constraint, named_jobs

_MAX_PROBLEMS = 100
_NOT_SELECTED = Obstacle.NOT_SELECTED, "does not meet the constraint"


def decide(queue: Queue, act: Act, key: str, user: str, is_admin: bool, at: float) -> JobsActedOn:
    selection = act.selection
    constraint = Constraint(selection, at, view_of(user, is_admin))
    chosen: list[JobId] = []
    in_clusters: dict[int, str] = {}
    obstacles = [(id, Obstacle.NOT_FOUND) for id in selection.jobs if not queue.job(id)]
    passed_over = Counter(obstacle for _, obstacle in obstacles)

    problems = [f"job {id} is not in the queue" for id, _ in obstacles]
    named = set(selection.jobs)
    for job in named_jobs(queue, selection):
        hindrance = _hindrance(job, act, user, is_admin) if constraint.takes(job) else _NOT_SELECTED
        if hindrance is None:
            chosen.append(job.id)
            continue
        obstacle, words = hindrance
        if job.id in named:
            problems.append(f"job {job.id} {words}")
            obstacles.append((job.id, obstacle))
        else:
            in_clusters.setdefault(job.cluster.id, f"job {job.id} {words}")
        if job.id in named or obstacle is not Obstacle.NOT_SELECTED:
            passed_over[obstacle] += 1
    changed = {id.cluster for id in chosen}
    for cluster in selection.clusters:
        if cluster in in_clusters and cluster not in changed:
            first = in_clusters[cluster]
            problems.append(f"cluster {cluster} has no job to {act.action}: {first}")
        elif cluster not in changed and not any(id.cluster == cluster for id in named):
            problems.append(f"cluster {cluster} is not in the queue")
    if len(problems) > _MAX_PROBLEMS:
        problems[_MAX_PROBLEMS:] = [f"and {len(problems) - _MAX_PROBLEMS} more"]
    command = "rm" if act.action is Action.REMOVE else act.action
    reason = clip(f"{act.reason or f'via kuntur {command}'} (by user {user})")
    return JobsActedOn(
        at,
        key,
        act.action,
        chosen,
        reason,
        tuple(problems),
        tuple(obstacles),
        dict(passed_over),
        act.fast,
        act.subcode,
        act.force,
        act.marks,
    )


def _hindrance(job: Job, act: Act, user: str, is_admin: bool) -> tuple[Obstacle, str] | None:
    action, run = act.action, job.run
    is_away = run is not None and run.assigned.handed is not None
    if job.cluster.owner != user and not is_admin:
        return Obstacle.NOT_PERMITTED, f"belongs to {job.cluster.owner}, and {user} is not an admin"
    if job.status is JobStatus.REMOVED:
        if action is not Action.REMOVE:
            return Obstacle.WRONG_STATUS, "is already being removed"
        if run is None:  # leave_in_queue keeps it
            return None if act.force or not act.marks else (Obstacle.ALREADY_DONE, "is removed")
        if act.force if is_away else act.fast:
            return None
        waiting = "waits for its copy to end; --force gives the copy up"
        return Obstacle.ALREADY_DONE, waiting if is_away else "is already being removed"
    if action is Action.RELEASE:
        return None if job.status is JobStatus.HELD else (Obstacle.WRONG_STATUS, "is not held")
    if action is Action.HOLD and job.status is JobStatus.HELD:
        return Obstacle.ALREADY_DONE, "is already held"
    if action is Action.VACATE and job.status is not JobStatus.RUNNING and not is_away:
        return Obstacle.WRONG_STATUS, "is not running"
    if action is not Action.REMOVE and (job.status is JobStatus.COMPLETED or (run and run.staged)):
        return Obstacle.WRONG_STATUS, "has already finished"
    return None
