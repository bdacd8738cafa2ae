"""URLs, the input cache, streaming and `kuntur tail`, as a user meets them."""

from tests.services.jobs import script
from tests.waiting import eventually


def test_files_of_a_job_from_submit_to_tail(make_pool):
    pool = make_pool()
    (pool.work / "shared").write_bytes(bytes(1_000_000))
    (pool.work / "source").write_text("fetched\n")
    gate = pool.work / "go"
    script(pool, "job", f"cat source; until [ -e {gate} ]; do sleep 0.05; done; echo last")
    pool.submit(
        f"executable = job\ntransfer_input_files = shared, file://{pool.work}/source\n"
        "output = out.$(Process)\nstream_output = true\nhold = true\nqueue 3\n"
    )
    assert "1.0 is held, not running" in pool.kuntur("tail", "1", check=False).stderr
    pool.kuntur("release", "1")
    follower = pool.spawn("tail", "--follow", "1.0")
    assert follower.stdout.readline() == "fetched\n"
    assert pool.kuntur("tail", "1.0", "source", "--bytes", "3").stdout == "ed\n"
    streamed = pool.work / "out.1"
    eventually(lambda: streamed.exists() and streamed.read_text() == "fetched\n")
    gate.touch()
    assert (follower.stdout.read(), follower.wait()) == ("last\n", 0)
    pool.kuntur("wait", "1")
    assert streamed.read_text() == "fetched\nlast\n"
    assert 1_000_000 < sum(job["BytesRecvd"] for job in pool.json("history")) < 1_010_000
    assert "is not in the queue" in pool.kuntur("tail", "1.0", check=False).stderr


def test_a_missing_folder_is_named_as_the_cause(pool):
    done = pool.kuntur("backup", "absent/pool.backup", check=False)
    assert (done.returncode, "absent first" in done.stderr) == (1, True)
