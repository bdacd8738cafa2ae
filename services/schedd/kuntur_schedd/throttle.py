"""max_idle and max_materialize: a cluster's jobs come into play in order, as there is room.

All of them are in the queue from the start. Those behind the cluster's frontier are not matched.
"""

from kuntur_proto.jobs import JobStatus
from kuntur_schedd.queue import Cluster, Job

MAX_IDLE = "JobMaterializeMaxIdle"
MAX_IN_PLAY = "JobMaterializeLimit"


def is_throttled(cluster: Cluster) -> bool:
    columns = {name.lower() for name in cluster.columns}
    return any(n in cluster.shared or n.lower() in columns for n in (MAX_IDLE, MAX_IN_PLAY))


def advance(cluster: Cluster) -> list[Job]:
    """Brings jobs into play while the limits of the next one allow, and returns them."""
    arrivals = []
    while cluster.frontier < len(cluster.jobs):
        if job := cluster.jobs[cluster.frontier]:
            if obstacle(job):
                break
            cluster.waiting[job.status] -= 1
            arrivals.append(job)
        cluster.frontier += 1
    return arrivals


def obstacle(job: Job) -> str | None:
    """The limit that leaves no room for one more job. Only literals count, for replay's sake."""
    ad, in_play = job.ad(), job.cluster.statuses - job.cluster.waiting
    for command, name, count in (
        ("max_materialize", MAX_IN_PLAY, in_play.total() - in_play[JobStatus.COMPLETED]),
        ("max_idle", MAX_IDLE, in_play[JobStatus.IDLE] + in_play[JobStatus.HELD]),
    ):
        if isinstance(limit := ad.get(name), int) and count >= limit > 0:
            return f"{command} is {limit}"
    return None
