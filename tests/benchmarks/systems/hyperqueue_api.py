"""Calls to HyperQueue, whose server and worker are threads of this process."""

import time

from hyperqueue import Job, LocalCluster
from hyperqueue.cluster import WorkerConfig

from tests.benchmarks.systems.remote import serve

running = {}


def start(folder, cpus):
    running["cluster"] = cluster = LocalCluster(folder, WorkerConfig(cores=cpus))
    running["client"] = cluster.client()


def run(count, output):
    """`count` tasks, of which the last writes the time. Returns when the submission began, and
    how many have succeeded."""
    job, client, succeeded = Job(), running["client"], []
    for _ in range(count - 1):
        job.program(["/bin/true"], stdout=None, stderr=None)
    job.program(["/bin/date", "+%s.%N"], stdout=output, stderr=None, priority=-1)
    began = time.time()
    id = client.submit(job).id
    client.connection.wait_for_jobs((id,), lambda jobs: succeeded.append(jobs[id]["finished"]))
    return began, succeeded[-1]


serve(start, run)
