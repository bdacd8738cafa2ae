"""Two schedds in one pool, of which the second cannot see the users' files."""

import os
import subprocess

import pytest

from tests.pool_fixture import KUNTUR, Pool
from tests.services.jobs import HELD, RUNNING, script
from tests.spool.looking import bundles, parts_ever_stored
from tests.waiting import eventually

CONFIG = """
SCHEDD_NAME = front
JOB_ROUTER_SCHEDD2_NAME = queue
JOB_ROUTER_ROUTE_NAMES = Onward
JOB_ROUTER_ROUTE_Onward @=end
  UNIVERSE vanilla
  SET Iwd "/nowhere"
  SET Err "route.err"
  SET TransferErr true
@end
queue.MAX_SPOOL_PER_OWNER = 24
"""
PATIENCE_S = 120


class BlindSchedd:
    def __init__(self, pool):
        self._pool = pool
        self.start()

    def start(self):
        commands = 'mount -t tmpfs none "$1"; exec "$0" serve schedd --name queue'
        with self._pool.directory.log_file("second").open("a") as log:
            self.process = subprocess.Popen(
                ["unshare", "-m", "sh", "-ec", commands, KUNTUR, self._pool.work],
                env=self._pool.environ,
                stderr=log,
            )

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        self.start()


@pytest.fixture(scope="module")
def pool(tmp_path_factory, nats_program):
    if subprocess.run(["unshare", "-m", "true"], capture_output=True).returncode:
        pytest.skip("this account cannot make a mount namespace")
    pool = Pool(tmp_path_factory.mktemp("two-schedds"), CONFIG)
    try:
        pool.up().second = BlindSchedd(pool)
        yield pool
        pool.second.kill()
    finally:
        pool.close()


def finish(pool, cluster):
    pool.kuntur("wait", cluster, "--timeout", PATIENCE_S - 10)
    eventually(lambda: not bundles(pool))
    return pool.json("history", cluster)


def copies_of(pool, cluster):
    mine = f'regexp("^{cluster}[.]", RoutedFromJobId)'
    return pool.json("history", "--schedd", "queue", "-c", mine)


def test_files_of_every_kind_go_there_and_back(pool):
    work = pool.work
    (work / "tree/deep").mkdir(parents=True)
    (work / "tree/deep/leaf").write_text("leaf\n")
    (work / "flat").mkdir()
    (work / "flat/loose").write_text("loose\n")
    (work / "large").write_bytes(large := os.urandom(1_500_000))
    (work / "stdin").write_text("typed\n")
    body = "cat - tree/deep/leaf loose; echo oops >&2; mkdir -p made/in; cp large made/in/it; :>nil"
    script(pool, "everything", body)
    cluster = pool.submit(
        "executable = everything\ninput = stdin\noutput = all.out\nerror = all.err\n"
        "transfer_input_files = tree, flat/, large\ntransfer_output_files = made, nil\n"
        'transfer_output_remaps = "nil = kept/empty"\nstream_output = true\nqueue\n'
    )
    (job,) = finish(pool, cluster)
    assert (work / "all.out").read_text() == "typed\nleaf\nloose\n"
    assert (work / "all.err").read_text() == "oops\n"
    assert (work / "made/in/it").read_bytes() == large
    assert (work / "kept/empty").read_bytes() == b""
    assert job["BytesRecvd"] > len(large) < job["BytesSent"]


def test_a_shared_input_crosses_once_and_unasked_outputs_stay_behind(pool):
    (pool.work / "shared").write_bytes(os.urandom(2_000_000))
    script(pool, "measure", 'wc -c < shared > "size.$1"; echo noise >&2')
    before = parts_ever_stored(pool)
    cluster = pool.submit(
        "executable = measure\narguments = $(Process)\ntransfer_input_files = shared\nqueue 8\n"
    )
    finish(pool, cluster)
    assert [(pool.work / f"size.{n}").read_text() for n in range(8)] == ["2000000\n"] * 8
    assert parts_ever_stored(pool) - before < 8 * 3  # the input alone has five
    assert not [*pool.work.glob("*_condor_*"), *pool.work.glob("route.err")]


def test_outputs_are_named_as_the_copys_machine_has_it(pool):
    script(pool, "named", 'echo said; echo made > "made.$1"')
    cluster = pool.submit(
        "executable = named\narguments = $$(OpSys)\noutput = said.$$(OpSys)\n"
        "transfer_output_files = made.$$([TARGET.OpSys])\nqueue\n"
    )
    finish(pool, cluster)
    texts = [(pool.work / f"{name}.LINUX").read_text() for name in ("said", "made")]
    assert texts == ["said\n", "made\n"]


def test_source_and_copy_lead_to_each_other(pool):
    script(pool, "talk", "echo talking; exec sleep 600")
    cluster = pool.submit("executable = talk\noutput = talk.out\nqueue\n")
    eventually(lambda: pool.json("q", "-c", f"JobStatus == {RUNNING}"), PATIENCE_S)
    eventually(lambda: pool.kuntur("tail", cluster).stdout == "talking\n")
    assert f" {cluster}.0 in front " in pool.kuntur("q", "--schedd", "queue").stdout
    assert "COPY_OF" not in pool.kuntur("q").stdout
    said = pool.kuntur("why", "--schedd", "queue", pool.json("q")[0]["RoutedToJobId"]).stdout
    assert f"It is a copy of job {cluster}.0 in the schedd front" in said
    pool.kuntur("rm", cluster)
    eventually(lambda: not pool.json("q") and not bundles(pool), PATIENCE_S)


def test_a_spooled_source_gets_its_outputs_into_its_own_spool(pool):
    script(pool, "greet", "echo hello")
    (pool.work / "job.sub").write_text("executable = greet\noutput = greeting\nqueue\n")
    cluster = pool.kuntur("submit", "--spool", "job.sub").stdout.split("cluster ")[1].split(".")[0]
    finish(pool, cluster)
    pool.kuntur("fetch", cluster)
    assert (pool.work / "greeting").read_text() == "hello\n"


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [
        ("should_transfer_files = NO", "does not see its files"),
        ("transfer_input_files = huge", "MAX_SPOOL_PER_OWNER"),
    ],
)
def test_a_job_whose_files_cannot_go_says_why(pool, lines, complaint):
    with (pool.work / "huge").open("wb") as file:
        file.truncate(25 << 20)
    cluster = pool.submit(f"executable = /bin/true\n{lines}\nqueue\n")
    eventually(lambda: complaint in pool.kuntur("why", f"{cluster}.0").stdout, PATIENCE_S)
    pool.kuntur("rm", cluster)
    eventually(lambda: not pool.json("q") and not bundles(pool), PATIENCE_S)
    assert not copies_of(pool, cluster)


def test_a_missing_input_stops_only_its_own_job(pool):
    for name in "ab":
        (pool.work / name).touch()
    cluster = pool.submit(
        "executable = /bin/true\nhold = true\ntransfer_input_files = $(Item)\nqueue in a, b\n"
    )
    (pool.work / "a").unlink()
    pool.kuntur("release", cluster)
    pool.kuntur("wait", f"{cluster}.1", "--timeout", PATIENCE_S - 10)
    (job,) = eventually(lambda: pool.json("q", "-c", f"JobStatus == {HELD}"))
    assert f"cannot read the input '{pool.work}/a'" in job["HoldReason"]
    pool.kuntur("rm", cluster)


def test_the_job_runs_once_wherever_its_destination_is_killed(pool, tmp_path):
    (pool.work / "bulk").write_bytes(bulk := os.urandom(10 << 20))
    body = f"echo >> {tmp_path}/starts; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    script(pool, "patient", f"{body}; cp bulk result")
    before = parts_ever_stored(pool)
    (pool.work / "job.sub").write_text("executable = patient\ntransfer_input_files = bulk\nqueue\n")
    submit = pool.spawn("submit", "job.sub")
    eventually(lambda: parts_ever_stored(pool) > before, PATIENCE_S)
    pool.second.restart()
    cluster = submit.communicate()[0].split("cluster ")[1].split(".")[0]

    eventually(lambda: pool.json("q", "-c", f"JobStatus == {RUNNING}"), PATIENCE_S)
    pool.second.restart()
    (tmp_path / "go").touch()

    def outputs_are_arriving():
        return [*pool.work.glob(".kuntur-staging-*"), *pool.work.glob("result")]

    eventually(outputs_are_arriving, PATIENCE_S)
    pool.second.restart()
    (job,) = finish(pool, cluster)
    assert (pool.work / "result").read_bytes() == bulk
    assert ((tmp_path / "starts").read_text(), job["NumJobStarts"]) == ("\n", 1)
    assert len(copies_of(pool, cluster)) == 1
