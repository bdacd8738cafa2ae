"""Hold, release, remove and vacate: which of the named jobs a user may change."""

from collections import Counter
from collections.abc import Iterator

from kuntur_proto.commands import Act, Action, Obstacle
from kuntur_proto.jobs import JobId, JobStatus
from kuntur_proto.reasons import clip
from kuntur_schedd import spans, work
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queue import Changes, Job, Queue
from kuntur_schedd.records import JobsActedOn, Unfinished
from kuntur_schedd.selection import FIRST, Constraint, named_jobs
from kuntur_schedd.work import Work

_MAX_PROBLEMS = 100
_NOT_SELECTED = Obstacle.NOT_SELECTED, "does not meet the constraint"


class Plan:
    """All the jobs are chosen before any is changed, so a refusal changes nothing."""

    def __init__(
        self, queue: Queue, act: Act, key: str, user: str, is_admin: bool, at: float
    ) -> None:
        self.jobs: dict[Job, Changes | None] = {}
        """Each with its changes as they were when it was chosen."""
        self._queue = queue
        self._act = act
        self._key = key
        self._user = user
        self._is_admin = is_admin
        self._constraint = Constraint(act.selection, at, view_of(user, is_admin))
        self._problems: list[str] = []
        self._obstacles: list[tuple[JobId, Obstacle]] = []
        self._passed_over: Counter[Obstacle] = Counter()

    @property
    def is_large(self) -> bool:
        return len(self.jobs) > work.PART

    def choose(self) -> Work[None]:
        selection, begun = self._act.selection, self._queue.answers.get(self._key)
        done = begun and begun.done_up_to
        start = JobId(done.cluster, done.proc + 1) if done else FIRST
        for id in selection.jobs:
            if not self._queue.job(id):
                self._pass_over(id, Obstacle.NOT_FOUND, "is not in the queue")
        named, changed = set(selection.jobs), set[int]()
        in_clusters: dict[int, str] = {}
        for job in named_jobs(self._queue, selection, start):
            if begun and begun.unfinished and job.id > begun.unfinished.last:
                break
            hindrance = self._hindrance(job) if self._constraint.takes(job) else _NOT_SELECTED
            if hindrance is None:
                self.jobs[job] = job.changes
                changed.add(job.cluster.id)
            elif named and job.id in named:
                self._pass_over(job.id, *hindrance)
            else:
                if job.cluster.id not in in_clusters:
                    in_clusters[job.cluster.id] = f"job {job.id} {hindrance[1]}"
                if hindrance is not _NOT_SELECTED:
                    self._passed_over[hindrance[0]] += 1
            yield None
        in_part = {id.cluster for id in named}
        for cluster in selection.clusters:
            if cluster in in_clusters and cluster not in changed:
                none = f"cluster {cluster} has no job to {self._act.action}"
                self._problems.append(f"{none}: {in_clusters[cluster]}")
            elif cluster not in changed and cluster not in in_part:
                self._problems.append(f"cluster {cluster} is not in the queue")
        if len(self._problems) > _MAX_PROBLEMS:
            self._problems[_MAX_PROBLEMS:] = [f"and {len(self._problems) - _MAX_PROBLEMS} more"]

    def parts(self) -> Iterator[tuple[list[Job], bool]]:
        """At least one, each with whether it is the last."""
        left = len(self.jobs)
        for part in work.parts(self.jobs) if left else [[]]:
            left -= len(part)
            yield part, not left

    def record(self, part: list[Job], is_last: bool, at: float) -> JobsActedOn:
        act, jobs = self._act, filter(self._still_applies, part)
        command = "rm" if act.action is Action.REMOVE else act.action
        unfinished = None
        if not is_last and self._key not in self._queue.answers:
            unfinished = Unfinished(act, self._user, self._is_admin, next(reversed(self.jobs)).id)
        record = JobsActedOn(
            at,
            self._key,
            act.action,
            list(spans.alike(jobs)) if self.is_large else spans.singly(jobs),
            clip(f"{act.reason or f'via kuntur {command}'} (by user {self._user})"),
            tuple(self._problems),
            tuple(self._obstacles),
            dict(self._passed_over),
            act.fast,
            act.subcode,
            act.force,
            act.marks,
            None if is_last else part[-1].id,
            unfinished,
        )
        self._problems, self._obstacles, self._passed_over = [], [], Counter()
        return record

    def _still_applies(self, job: Job) -> bool:
        if not job.is_queued or self._hindrance(job):
            return False
        return job.changes is self.jobs[job] or self._constraint.still_takes(job)

    def _hindrance(self, job: Job) -> tuple[Obstacle, str] | None:
        return _hindrance(job, self._act, self._user, self._is_admin)

    def _pass_over(self, id: JobId, obstacle: Obstacle, words: str) -> None:
        self._problems.append(f"job {id} {words}")
        self._obstacles.append((id, obstacle))
        self._passed_over[obstacle] += 1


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
