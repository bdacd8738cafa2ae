"""Spooled jobs in a whole pool."""

import os
import subprocess
import zlib

import pytest

from kuntur_bus.errors import RefusedError
from kuntur_classad import AdTable, ClassAd
from kuntur_proto.commands import ClusterReserved, ReservationLost, ReserveCluster, Submit
from kuntur_proto.files import Parcel, Piece, Stored
from kuntur_proto.spool import Download, Fetched, ListSpool, SpooledInput, SpoolPage, Upload
from tests.execution.rig import ME, tree, write
from tests.pool_fixture import KUNTUR
from tests.services.jobs import kill, logged_types, script
from tests.spool.looking import CONFIG, ask, bundles, parts_ever_stored
from tests.waiting import eventually


def spool(pool, text, check=True):
    return pool.kuntur("submit", "-", "--spool", input=f"request_disk = 50MB\n{text}", check=check)


def names(pool):
    return sorted(path.name for path in pool.work.iterdir())


def finished(pool, cluster, count=1):
    return eventually(lambda: len(jobs := pool.json("history", cluster)) == count and jobs)


def test_files_go_once_survive_a_killed_schedd_and_come_back_where_the_job_said(make_pool):
    pool = make_pool(CONFIG)
    big = os.urandom(1_500_000)
    (pool.work / "big").write_bytes(big)
    write(pool.work, {"in0": "zero", "in1": "one", "in2": "two", "data/deep/x": "x"})
    script(pool, "job", "mkdir r; cat in$1 data/deep/x > r/own$1; cp big copy; echo ran $1")
    spool(
        pool,
        "executable = job\narguments = $(Process)\ntransfer_input_files = big, in$(Process), data\n"
        'transfer_output_files = r, copy\ntransfer_output_remaps = "copy = far/$(Process)"\n'
        "output = out$(Process)\nlog = job.log\nhold = true\nqueue 3\n",
    )
    assert parts_ever_stored(pool) == 4 + 3 + 1 + 1
    subprocess.run("rm -r big in? data job", shell=True, cwd=pool.work, check=True)
    kill(pool, "schedd")
    pool.kuntur("release", 1)
    jobs = finished(pool, 1, 3)
    assert sum(job["BytesRecvd"] > len(big) for job in jobs) == 1, "the others use the cache"
    assert tree(pool.work) == {"job.log": ""}
    eventually(lambda: len(bundles(pool)) == 3)
    kill(pool, "schedd")

    assert pool.kuntur("fetch", "1.1").stdout == "Fetched the outputs of 1 job(s).\n"
    assert names(pool) == ["far", "job.log", "out1", "r"]

    (pool.work / "out2").mkdir()
    blocked = pool.kuntur("wait", 1, check=False)
    assert blocked.returncode == 1
    assert f"job 1.2: cannot write '{pool.work}/out2': Is a directory" in blocked.stderr
    (pool.work / "out2").rmdir()
    for fetch in [pool.spawn("fetch", 1, cwd="/") for _ in range(3)]:
        assert fetch.wait(60) == 0, fetch.stderr.read()

    assert names(pool) == ["far", "job.log", "out0", "out1", "out2", "r"]
    assert tree(pool.work / "r") == {"own0": "zerox", "own1": "onex", "own2": "twox"}
    assert [path.read_bytes() for path in (pool.work / "far").iterdir()] == [big] * 3
    assert (pool.work / "out2").read_text() == "ran 2\n"
    kinds = ["SUBMIT", "JOB_RELEASED", "EXECUTE", "JOB_TERMINATED"]
    assert sorted(logged_types(pool.work / "job.log")) == sorted(kinds * 3)
    eventually(lambda: not bundles(pool))
    assert "no job 7" in pool.kuntur("fetch", 7, check=False).stderr


def test_limits_and_bad_submissions_say_why_and_leave_nothing(make_pool):
    pool = make_pool(CONFIG + "MAX_SPOOL_PER_OWNER = 1\n")
    (pool.work / "big").write_bytes(bytes(2 << 20))
    for lines, complaint in {
        "transfer_input_files = big": "1 MiB there, which is MAX_SPOOL_PER_OWNER",
        "transfer_input_files = absent\nskip_filechecks = true": "absent': No such file",
        "transfer_input_files = $$(Arch).dat": "depends on the machine",
        "should_transfer_files = NO": ":3: error: a job with 'should_transfer_files = NO' cannot",
    }.items():
        refused = spool(pool, f"executable = /bin/true\n{lines}\nqueue", check=False)
        assert (refused.returncode, complaint in refused.stderr) == (1, True), refused.stderr
    assert pool.json("q") == []
    eventually(lambda: not bundles(pool))

    script(pool, "job", "echo hello; head -c 3000000 /dev/zero > huge")
    spool(pool, "executable = job\noutput = out\nqueue")
    held = pool.kuntur("wait", 1, check=False).stderr
    assert "cannot put the outputs in the schedd's spool" in held
    assert names(pool) == ["big", "job", "out"]
    assert (pool.work / "out").read_text() == "hello\n"
    pool.kuntur("edit", 1, "TransferInput", '"big"')
    pool.kuntur("release", 1)
    assert "big' was not among them" in pool.kuntur("wait", 1, check=False).stderr
    pool.kuntur("rm", 1)
    eventually(lambda: not bundles(pool))

    spool(pool, "executable = /bin/echo\noutput = late\nqueue 2")
    finished(pool, 2, 2)
    assert pool.kuntur("fetch", "2.0", "--discard").stdout == "Discarded the outputs of 1 job(s).\n"
    eventually(lambda: len(bundles(pool)) == 1)
    assert "late" not in names(pool)
    (pool.directory.config_folder / "60.conf").write_text("SPOOL_RETENTION = 0\n")
    pool.kuntur("config", "reload")
    eventually(lambda: not bundles(pool))
    late = pool.kuntur("wait", 2, check=False)
    assert (late.returncode, "not fetched within SPOOL_RETENTION" in late.stderr) == (1, True)


def test_a_spool_is_its_owners_and_an_upload_counts_whole_or_not_at_all(make_pool):
    pool = make_pool(CONFIG)
    spool(pool, "executable = /bin/echo\narguments = mine\noutput = out\nqueue")
    finished(pool, 1)
    page = ask(pool, "bob", ListSpool(1), SpoolPage)
    assert page == SpoolPage(obstacle=f"only {ME} can fetch the outputs of cluster 1")
    for request in (Download(1, 1, 0), Fetched(1, (1,))):
        with pytest.raises(RefusedError, match=f"belongs to {ME}"):
            ask(pool, "bob", request, Parcel | Stored)
    pool.kuntur("fetch", 1)
    assert (pool.work / "out").read_text() == "mine\n"
    eventually(lambda: not bundles(pool))

    def begin(key):
        cluster = ask(pool, ME, ReserveCluster(key), ClusterReserved).cluster
        piece = Piece(b"job", 0o755, data=b"half", crc32=zlib.crc32(b"half"), last=False)
        upload = Upload(key, cluster, 0, (piece,))
        assert ask(pool, "bob", upload, Stored | ReservationLost) == ReservationLost()
        assert ask(pool, ME, upload, Stored) == Stored()
        assert len(bundles(pool)) == 1
        return cluster

    jobs = AdTable(ClassAd({"Cmd": "/job", "Iwd": "/"}), (), [()])
    submit = Submit("short", begin("short"), jobs, (SpooledInput(b"/job", b"job", 0, 2),))
    assert ask(pool, ME, submit, ReservationLost) == ReservationLost()
    eventually(lambda: not bundles(pool))
    begin("cut off")
    kill(pool, "schedd")
    eventually(lambda: not bundles(pool))
    assert pool.json("q") == []


def test_jobs_are_spooled_by_themselves_only_if_the_schedd_cannot_see_them(make_pool):
    if subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode or os.getuid():
        pytest.skip("needs root, and a mount namespace")
    pool = make_pool(CONFIG)

    def apart(commands):
        return subprocess.run(
            ["unshare", "-m", "sh", "-ec", commands, KUNTUR],
            cwd=pool.work,
            env=pool.environ,
            capture_output=True,
            text=True,
            check=True,
        )

    submit = """echo words > in
        printf 'executable = /bin/cat\\ninput = in\\noutput = out\\nqueue' |
        "$0" submit -; "$0" wait {} >&2; cat out; ls -A"""
    hidden = apart(
        'mount -t tmpfs none "$PWD"; cd "$PWD"; "$0" run --input /dev/null -- echo ran;'
        + submit.format(2)
    )
    assert hidden.stdout == "ran\n1 job(s) submitted to cluster 2.\nwords\nin\nout\n"
    assert "spooled, since the schedd cannot see their directory" in hidden.stderr
    assert tree(pool.work) == {}
    assert "spooled" not in apart(submit.format(3)).stderr
    assert tree(pool.work) == {"in": "words\n", "out": "words\n"}
    own_tmp = 'mkdir t u; mount -t tmpfs none t; cd u; TMPDIR="$OLDPWD/t" "$0" run -- echo ran'
    assert apart(own_tmp).stdout == "ran\n"
