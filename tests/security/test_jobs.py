"""What a job can reach, by itself and through file transfer."""

import os

import psutil
import pytest

from tests.security.conftest import OTHER_LOCAL, SECRET
from tests.waiting import eventually

TRANSFER = "should_transfer_files = YES\n"
PRYING = """
ls {pool}/credentials {pool}/nats {pool}/state {pool}/log
cat {key} {pool}/nats/users.conf {pool}/log/startd.log
env
for pid in {pids} $PPID $$; do
    tr '\\0' '\\n' < /proc/$pid/environ
    for open in /proc/$pid/fd/*; do [ -f $open ] && [ ! -O $open ] && head -c 9999 $open; done
done
echo "descriptors:" $(sh -c 'ls /proc/$$/fd')
"""


@pytest.fixture
def key(site):
    return site.directory.credentials_folder / "schedd.main.json"


def test_job_reads_no_credentials_from_files_environments_or_descriptors(site, ann, local, key):
    pids = " ".join(str(member.process.pid) for member in site.directory.roster().living())
    assert psutil.Process(site.pid("startd")).environ()["POOL_SECRET"] == SECRET
    for user in (ann, local):
        found = user.sh(f"({PRYING.format(pool=site.directory.path, key=key, pids=pids)}) 2>&-")
        assert "_CONDOR_SLOT=" in found
        for secret in (SECRET, "seed", "nkey", "collector.pool", "is ready", "KUNTUR_POOL"):
            assert secret not in found
        assert set(found.rpartition("descriptors:")[2].split()) <= {"0", "1", "2"}


def test_job_reaches_neither_the_scratch_nor_the_processes_of_another(ann, bob):
    job = ann.queue("chmod 777 .; echo private > note; echo $PWD $$; sleep 600", "output = where")
    scratch, pid = eventually(lambda: ann.kuntur("tail", job, check=False).stdout.split(), 90)
    tries = f"cat {scratch}/note /proc/{pid}/cwd/note; ls {scratch}/..; kill {pid}; echo tried"
    assert bob.sh(tries) == "tried\n"
    assert ann.sh(f"cat {scratch}/note; kill {pid}") == "private\n"


def test_transfer_reads_nothing_that_the_owner_cannot(site, local, key):
    other = site.users[OTHER_LOCAL].work / "diary"
    other.write_text("seed")
    (local.work / "link").symlink_to(key)
    (local.work / "folder").mkdir()
    (local.work / "folder/inner").symlink_to(key)
    ways = [
        *(f"transfer_input_files = {name}" for name in (key, other, "link", "folder")),
        f"transfer_input_files = file://{key}",
        f"input = {key}",
        f"transfer_output_files = {key}",
        "transfer_output_files = made",
    ]
    body = f"cat - ./*.json diary link folder/inner; ln -s {key} made"
    jobs = [local.queue(body, f"{TRANSFER}output = got{n}\n{way}") for n, way in enumerate(ways)]
    for job, way in zip(jobs, ways, strict=True):
        assert "Permission denied" in local.held(job), way
    assert not any("seed" in path.read_text() for path in local.work.glob("got*"))


def test_transfer_and_the_user_log_write_nothing_that_the_owner_cannot(site, local):
    (guarded := site.work / "guarded").mkdir()
    (victim := guarded / "victim").write_text("intact")
    (local.work / "through").symlink_to(victim)
    ways = [
        f"output = {victim}",
        "output = through",
        f"output = {victim}\nstream_output = true",
        f'transfer_output_files = made\ntransfer_output_remaps = "made = {victim}"',
        f'transfer_output_files = made\ntransfer_output_remaps = "made = {guarded}/new"',
    ]
    jobs = [local.queue("echo harm; echo harm > made", TRANSFER + way) for way in ways]
    for job, way in zip(jobs, ways, strict=True):
        assert "Permission denied" in local.held(job), way
    local.kuntur("wait", local.queue("true", "log = through"))
    assert "through" in site.directory.log_file("schedd").read_text()
    assert (os.listdir(guarded), victim.read_text()) == (["victim"], "intact")  # noqa: PTH208
