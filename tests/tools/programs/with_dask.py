"""Scales a Dask cluster up and down, and prints what it saw as JSON."""

import json
import subprocess
import time

from dask_jobqueue import HTCondorCluster
from distributed import Client


def queued():
    listing = ["condor_q", "-af", "JobId", "JobStatus", "RequestCpus", "RequestMemory"]
    return subprocess.check_output(listing, text=True).splitlines()


def shrunk_to(jobs):
    while len(lines := queued()) > jobs:
        time.sleep(0.5)
    return lines


def job_id():
    import os
    import re
    from pathlib import Path

    ad = Path(os.environ["_CONDOR_JOB_AD"]).read_text()
    return re.search(r'^JobId = "(.*)"', ad, re.MULTILINE)[1], os.environ["GREETING"]


cluster = HTCondorCluster(
    cores=1,
    memory="512MiB",
    disk="10MB",
    nanny=False,
    log_directory="logs",
    job_script_prologue=['export GREETING="it\'s me"'],
    job_extra_directives={"getenv": "true", "+Team": '"red"'},
    worker_extra_args=[
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ],
    scheduler_options={"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"},
)
with cluster, Client(cluster) as client:
    cluster.scale(jobs=2)
    client.wait_for_workers(2)
    seen = {"up": queued(), "workers": sorted(client.run(job_id).values())}
    seen["sum"] = client.submit(sum, client.map(lambda n: n * n, range(100))).result()
    cluster.scale(jobs=1)
    seen["down"] = shrunk_to(1)
    seen["after"] = client.submit(pow, 2, 10).result()
seen["closed"] = shrunk_to(0)
print(json.dumps(seen))
