"""One user's disk is full or hangs, or the scratch area is full. Everybody else goes on."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.mounts import filled, hanging, small_disk
from tests.operating.test_doctor import finding
from tests.security.conftest import LOCAL, OTHER_LOCAL, shared_pool
from tests.services.jobs import COMPLETED, HELD, kill, logged_types
from tests.waiting import eventually

WHOLE_LIFE = ["SUBMIT", "EXECUTE", "JOB_TERMINATED"]
TRANSFER = "should_transfer_files = YES\n"


@pytest.fixture(scope="module")
def site(nats_program):
    with (
        tempfile.TemporaryDirectory(prefix="kuntur-") as scratch,
        small_disk(scratch, "1g", 0o755),
        shared_pool(f"NUM_CPUS = 8\nEXECUTE = {scratch}\n") as pool,
    ):
        pool.scratch = Path(scratch)
        pool.victim, pool.bystander = pool.user(LOCAL), pool.user(OTHER_LOCAL)
        yield pool


def folder_of(user, name):
    (folder := user.work / name).mkdir()
    os.chown(folder, user.uid, -1)
    return folder


def log_of(user, folder):
    """The client runs as root here, and would make the log root's."""
    (log := folder / "log").touch()
    os.chown(log, user.uid, -1)
    return log


def is_served(user, name):
    log = log_of(user, folder_of(user, name))
    user.kuntur("wait", user.queue("echo fine", f"{TRANSFER}log = {log}\noutput = {name}/out"))
    eventually(lambda: logged_types(log) == WHOLE_LIFE)
    return (log.parent / "out").read_text() == "fine\n"


def await_why(user, job, words):
    said = []
    try:
        eventually(lambda: said.append(user.kuntur("why", job).stdout) or words in said[-1], 40)
    except AssertionError:
        pytest.fail(f"no '{words}' in: {said[-1]}")


def test_a_full_log_gets_each_event_once_when_there_is_room_even_after_a_crash(site):
    user = site.victim
    with small_disk(disk := folder_of(user, "small"), "1m"):
        log = log_of(user, disk)
        with filled(disk):
            user.kuntur("wait", job := user.queue("true", f"log = {log}"))
            await_why(user, job, "No space left on device")
            assert is_served(site.bystander, "beside")
            assert is_served(user, "elsewhere")
            kill(site, "schedd")
            await_why(user, job, "tried again")
            assert log.read_text() == ""
        eventually(lambda: logged_types(log) == WHOLE_LIFE)
        eventually(lambda: "tried again" not in user.kuntur("why", job).stdout)
    assert logged_types(user.work / "elsewhere/log") == WHOLE_LIFE


def test_a_log_whose_folder_is_gone_is_given_up_and_the_user_told(site):
    user = site.victim
    log = log_of(user, folder := folder_of(user, "gone"))
    job = user.queue("true", f"log = {log}\nhold = true")
    eventually(log.read_text)
    log.unlink()
    folder.rmdir()
    user.kuntur("rm", job)
    await_why(user, job, "missing from its log for good")


def test_a_directory_that_hangs_holds_up_only_its_owner(site):
    user = site.victim
    log = log_of(user, home := folder_of(user, "home"))
    (home / "in").write_text("data")
    there, go = f"initialdir = {home}\nlog = {log}\n", user.work / "go"
    returning = user.queue(
        f"until [ -e {go} ]; do sleep 0.05; done; echo done", f"{there}{TRANSFER}output = out"
    )
    eventually(lambda: "EXECUTE" in logged_types(log))
    fetching = user.queue("true", f"{there}{TRANSFER}transfer_input_files = in\nhold = true")
    in_place = user.queue("true", f"{there}should_transfer_files = NO\nhold = true")
    jobs = returning, fetching, in_place
    with hanging(home):
        go.touch()
        user.kuntur("release", fetching)
        await_why(user, fetching, "a file system may hang")
        await_why(user, fetching, "its program has not started yet")
        await_why(user, returning, "its outputs are being transferred")
        user.kuntur("release", in_place)
        assert is_served(site.bystander, "meanwhile")
        await_why(user, in_place, "its program has not started yet")
    for job in jobs:
        eventually(lambda job=job: user.job(job)["JobStatus"] in (COMPLETED, HELD), 60)
        if user.job(job)["JobStatus"] == HELD:
            user.kuntur("release", job)
    user.kuntur("wait", *jobs)
    assert (home / "out").read_text() == "done\n"
    eventually(lambda: logged_types(log).count("JOB_TERMINATED") == len(jobs))
    assert logged_types(log).count("SUBMIT") == len(jobs)


def test_a_full_scratch_area_makes_jobs_wait_and_holds_none(site):
    user = site.bystander
    job = user.queue("echo hi", f"{TRANSFER}output = hi\nhold = true")
    with filled(site.scratch):
        user.kuntur("release", job)
        await_why(user, job, "HasRoomInExecute")
        assert finding(site, "disk", "the disk of EXECUTE", "startd")
    user.kuntur("wait", job)
    assert (user.work / "hi").read_text() == "hi\n"
