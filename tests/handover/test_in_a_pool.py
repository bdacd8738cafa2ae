"""A real schedd and the commands, with the test as the router."""

import asyncio
import json
import zlib

import pytest

from kuntur_bus.connection import Bus
from kuntur_pool.keys import create_credentials
from kuntur_proto.files import FetchInputs, Parcel, Piece, StageOutputs, Stored
from kuntur_proto.handover import (
    HANDOVER_CLAIM,
    Attach,
    Attached,
    Changes,
    Close,
    Mirror,
    Pass,
    Steer,
    Steered,
    Take,
    Watch,
)
from kuntur_proto.jobs import Evicted, Exited, JobStatus
from kuntur_proto.subjects import POOL, Address, Principal, Role
from tests.handover.conftest import CHOSEN, UNMATCHED, full
from tests.pool_fixture import Pool
from tests.services.jobs import kill, logged, logged_types
from tests.waiting import eventually

JOB = "executable = /bin/true\nrequest_disk = 1MB\n+Far = true\n"


class Router:
    def __init__(self, pool, credentials):
        self.pool = pool
        self._credentials = credentials
        self._schedd = Address(Role.SCHEDD, "entry")

    def ask(self, message, answer):
        async def ask():
            bus = await Bus.connect(self.pool.directory.servers(), self._credentials)
            try:
                return await bus.request(self._schedd, message, answer, 60)
            finally:
                await bus.close()

        return asyncio.run(ask())

    def look(self, cluster):
        """Attaches afresh. Returns the cluster's job and its shared ad."""
        self._fence = self.ask(Attach("jobrouter", "Far"), Attached).fence
        changes = self.ask(Watch(self._fence, 0, 0), Changes)
        job = next(job for job in changes.jobs if job.id.cluster == cluster)
        return job, changes.clusters[cluster]

    def steer(self, *moves):
        self.ask(Steer(self._fence, moves), Steered)

    def take(self, cluster, decision=CHOSEN, destination=("kuntur", "batch")):
        job, _ = self.look(cluster)
        self.steer(Take(job.id, job.revision, destination, decision))
        return self.look(cluster)[0].handover.run

    def why(self, cluster):
        return self.pool.kuntur("why", cluster).stdout


@pytest.fixture(scope="module")
def router(tmp_path_factory):
    pool = Pool(tmp_path_factory.mktemp("handover"), "SCHEDD_NAME = entry\n")
    credentials = create_credentials(
        pool.directory.credentials_folder, Principal(Role.ROUTER, POOL)
    )
    try:
        router = Router(pool.up(), credentials)
        router.ask(Attach("jobrouter", "Far"), Attached)
        yield router
    finally:
        pool.close()


def test_why_follows_a_job_from_its_verdict_into_history(router):
    pool = router.pool
    cluster = pool.submit(f"{JOB}log = story.log\nqueue")
    assert "waits for the job router's verdict" in router.why(cluster)
    job, _ = router.look(cluster)
    router.steer(Pass(job.id, job.revision, full(2)))
    assert "Far is full: MaxJobs is 2, and it has 2" in router.why(cluster)
    router.steer(Pass(job.id, job.revision, CHOSEN, "the hook exited with status 3\nits stderr"))
    said = router.why(cluster)
    assert "route Far could not take it: the hook exited with status 3." in said
    assert "its stderr" in said

    first = router.take(cluster)
    router.steer(Mirror(first, trouble="batch does not answer"))
    assert "batch does not answer" in router.why(cluster).splitlines()[0]
    router.steer(Mirror(first, "7.0"), Close(first, Evicted("its copy was removed")))
    second = router.take(cluster)
    router.steer(Mirror(second, "8.0", JobStatus.RUNNING, 1, "slot1@far"))
    kill(pool, "schedd")
    said = router.why(cluster)
    assert "is running on slot1@far, as copy 8.0 at 'kuntur batch', by route Far" in said
    assert "No job router is running" in said
    router.look(cluster)
    router.steer(Close(second, Exited(0), True))
    pool.kuntur("wait", cluster)

    attempts = [leg for leg in pool.json("why", cluster)["routing"] if leg["attempt"]]
    assert [(leg["route"], leg["version"], leg["copy"], leg["ending"]) for leg in attempts] == [
        ("Far", "v1", "7.0", "its copy was removed"),
        ("Far", "v1", "8.0", "it exited with code 0"),
    ]
    assert logged_types(pool.work / "story.log") == ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]
    lines = pool.kuntur("events", "--job", cluster, "--type", "route", "--json").stdout.splitlines()
    assert [json.loads(line)["type"].removeprefix("kuntur.route.") for line in lines] == [
        *("decided", "decided", "decided", "stalled", "placed", "ended"),
        *("decided", "placed", "ended"),
    ]


def test_huge_job_that_no_route_takes_runs_here(router):
    data = "x" * 10_000_000
    cluster = router.pool.submit(f'{JOB}+Data = "{data}"\nqueue')
    job, shared = router.look(cluster)
    assert shared["Data"] == data
    router.steer(Pass(job.id, job.revision, UNMATCHED))
    router.pool.kuntur("wait", cluster)
    assert "Far (routes.conf:1) does not match: Big is not true" in router.why(cluster)


@pytest.mark.parametrize("flags", [(), ("--spool",)])
def test_files_travel_under_the_handover(router, flags):
    pool, name = router.pool, f"result{len(flags)}"
    (pool.work / "data").write_text("given")
    files = "should_transfer_files = YES\ntransfer_executable = false\ntransfer_input_files = data"
    (pool.work / "files.sub").write_text(f"{JOB}{files}\nqueue")
    cluster = int(pool.kuntur("submit", *flags, "files.sub").stdout.split()[-1].rstrip("."))
    run = router.take(cluster)
    parcel = router.ask(FetchInputs(HANDOVER_CLAIM, run), Parcel)
    assert [piece.data for piece in parcel.pieces] == [b"given"]
    piece = Piece(name.encode(), 0o644, data=b"made", crc32=zlib.crc32(b"made"))
    router.ask(StageOutputs(HANDOVER_CLAIM, run, (piece,)), Stored)
    assert not (pool.work / name).exists()
    router.steer(Close(run, Exited(0), True, outputs=(name,)))
    pool.kuntur("wait", cluster)
    assert (pool.work / name).read_text() == "made"


def test_grid_job_at_a_lost_site_is_removed_by_force(router):
    pool = router.pool
    grid = "universe = grid\ngrid_resource = batch slurm\nlog = grid.log"
    cluster = pool.submit(f"{JOB}{grid}\nqueue")
    run = router.take(cluster, None, ("batch", "slurm"))
    router.steer(Mirror(run, "41", trouble="squeue has failed"))
    (ad,) = pool.json("q", cluster)
    assert (ad["GridJobId"], ad["GridJobStatus"]) == ("batch slurm 41", "IDLE")
    pool.kuntur("rm", cluster)
    assert f"kuntur rm --force {cluster}.0" in router.why(cluster)
    assert "--force" in pool.kuntur("rm", cluster, check=False).stderr
    pool.kuntur("rm", "--force", cluster)
    assert pool.json("q", cluster) == []
    assert "may still exist" in router.why(cluster)
    log = pool.work / "grid.log"
    eventually(lambda: logged_types(log) == ["SUBMIT", "GRID_SUBMIT", "JOB_ABORTED"])
    assert logged(log)[1]["GridJobId"] == "batch slurm 41"
