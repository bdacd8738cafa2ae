"""Starting, restarting and stopping a pool of real processes."""

import os
import shutil
import signal
import subprocess
import sys

import msgspec
import psutil
import pytest

from kuntur_classad import InputError
from kuntur_pool import logs
from kuntur_pool.directory import PoolDirectory, PoolError
from kuntur_pool.keeper import restart_delay_s, wanted_services
from kuntur_pool.roster import Member, Process, Roster
from kuntur_pool.supervisor import down, processes, up
from tests.pool_fixture import EVERY_SERVICE
from tests.waiting import eventually

ALL = ["collector", "nats", "negotiator", "schedd", "startd"]
SLEEPER = "executable = /bin/sleep\narguments = 600\nlog = job.log\nqueue\n"


def services(pool):
    return sorted(process.service for process in processes(pool.directory))


def family(pool):
    """The supervisor and everything below it."""
    supervisor = psutil.Process(pool.directory.roster().supervisor.pid)
    return {Process.of(p.pid) for p in [supervisor, *supervisor.children(recursive=True)]}


def survivors(members):
    return [process for process in members if process.is_alive()]


def start_sleeper(pool):
    pool.submit(SLEEPER)
    log = pool.work / "job.log"
    eventually(lambda: log.exists() and "Job executing" in log.read_text())
    return log


def log_text(pool, service):
    return pool.directory.log_file(service).read_text()


def config_texts(pool):
    return {file.name: file.read_text() for file in pool.directory.config_folder.iterdir()}


def test_pool_takes_a_job_as_soon_as_up_returns(make_pool):
    pool = make_pool(up=False)
    pool.kuntur("up", "--detach")
    assert all("is ready" in log_text(pool, service) for service in ALL)
    assert pool.kuntur("run", "--", "echo", "hello").stdout == "hello\n"
    assert sorted(process["service"] for process in pool.json("ps")) == ALL


def test_killed_processes_are_restarted_and_the_port_stays(pool):
    servers = pool.directory.servers()
    for service in ALL:
        old = pool.pid(service)
        os.kill(old, signal.SIGKILL)
        eventually(lambda service=service, old=old: pool.pid(service) != old)
    assert [process.restarts for process in processes(pool.directory)] == [1] * 5
    assert log_text(pool, "supervisor").count("restarting it in 0 s") == 5
    assert pool.directory.servers() == servers
    eventually(lambda: all(log_text(pool, service).count("is ready") == 2 for service in ALL))
    assert pool.kuntur("run", "--", "echo", "again").stdout == "again\n"


def test_failing_service_is_retried_ever_more_slowly_until_it_is_mended(pool):
    bad = pool.directory.config_folder / "90-bad.conf"
    bad.write_text("NUM_CPUS = many\n")
    os.kill(pool.pid("startd"), signal.SIGKILL)
    eventually(lambda: "status 1; restarting it in 0.5 s" in log_text(pool, "supervisor"))
    assert f"{bad}:1: error: NUM_CPUS must be" in log_text(pool, "startd")
    assert "Traceback" not in log_text(pool, "startd")
    bad.unlink()
    eventually(lambda: log_text(pool, "startd").count("is ready") == 2)


@pytest.mark.parametrize(
    ("status", "lived_s", "last_s", "delay_s"),
    [(1, 1, 0, 0.25), (1, 1, 4, 8), (-signal.SIGSEGV, 1, 30, 30), (1, 60, 8, 0), (-9, 1, 8, 0)],
)
def test_restart_delay(status, lived_s, last_s, delay_s):
    assert restart_delay_s(status, lived_s, last_s) == delay_s


def test_down_evicts_jobs_leaves_nothing_and_keeps_the_queue(pool):
    log = start_sleeper(pool)
    before, servers = family(pool), pool.directory.servers()
    pool.kuntur("down")
    assert survivors(before) == []
    assert "Job was evicted" in log.read_text()
    assert not pool.directory.is_up()
    assert "is not running" in pool.kuntur("q", check=False).stderr
    pool.kuntur("down")

    pool.up()
    assert pool.directory.servers() == servers
    assert [job["ClusterId"] for job in pool.json("q")] == [1]


@pytest.mark.parametrize("then", ["down", "up"])
def test_what_a_killed_supervisor_left_is_found_and_ended(pool, then):
    start_sleeper(pool)
    before = family(pool)
    supervisor = pool.directory.roster().supervisor
    supervisor.signal(signal.SIGKILL)
    eventually(lambda: not supervisor.is_alive())
    assert services(pool) == ALL
    pool.up() if then == "up" else down(pool.directory)
    assert survivors(before) == []
    assert services(pool) == (ALL if then == "up" else [])


def test_pool_whose_directory_is_deleted_stops_and_spares_its_successor(pool):
    before = family(pool)
    shutil.rmtree(pool.directory.path)
    pool.up()
    eventually(lambda: not survivors(before), 120)
    assert services(pool) == sorted([*ALL, "job-router", "web"])


def test_process_that_was_given_a_recorded_pid_is_left_alone(make_pool):
    directory = make_pool(up=False).directory
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as stranger:
        earlier = msgspec.structs.replace(Process.of(os.getpid()), pid=stranger.pid)
        Roster(20000, earlier, (Member("nats", "pool", earlier, 0),)).write(directory.roster_file)
        directory.lock_file.touch()
        assert not directory.is_up()
        down(directory)
        stranger.communicate(b"\n")
    assert stranger.returncode == 0


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, None])
def test_foreground_pool_ends_on_a_signal_or_down(make_pool, number):
    pool = make_pool("DAEMON_LIST = COLLECTOR", up=False)
    foreground = pool.spawn("up", preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    log = pool.directory.log_file("supervisor")
    eventually(lambda: log.exists() and "the pool is ready" in log.read_text())
    before = family(pool)
    foreground.send_signal(number) if number else down(pool.directory)
    assert foreground.wait(60) == 0
    assert survivors(before) == []


def test_up_on_a_running_pool_says_so_and_changes_nothing(pool):
    before, configs = processes(pool.directory), config_texts(pool)
    (pool.work / "more.conf").write_text("NUM_CPUS = 2\n")
    done = pool.kuntur("up", "--detach", "--config", "more.conf", check=False)
    assert done.returncode == 1
    assert "is already running" in done.stderr
    assert (processes(pool.directory), config_texts(pool)) == (before, configs)


def test_of_two_ups_at_once_one_starts_the_pool(make_pool):
    pool = make_pool(up=False)
    both = [pool.spawn("up", "--detach") for _ in range(2)]
    errors = "".join(process.communicate(timeout=240)[1] for process in both)
    assert sorted(process.returncode for process in both) == [0, 1], errors
    assert "is already running" in errors
    assert services(pool) == ALL


def test_config_file_is_copied_under_a_name_that_is_read(make_pool):
    pool = make_pool(up=False)
    (pool.work / "site.txt").write_text("NUM_CPUS = 7\r\n", encoding="utf-16")
    pool.kuntur("up", "--detach", "--config", "site.txt")
    assert config_texts(pool)["site.txt.conf"] == "NUM_CPUS = 7\n"
    assert [slot["Cpus"] for slot in eventually(lambda: pool.json("status"))] == [7]


@pytest.mark.parametrize("name", ["new.conf", "50-test.conf"])
@pytest.mark.parametrize("line", ["NUM_CPUS = many", "START = (1 +", "what is this"])
def test_bad_config_file_is_refused_before_anything_starts_and_not_kept(make_pool, name, line):
    pool = make_pool("MEMORY = 512\n", up=False)
    before = config_texts(pool)
    (file := pool.work / name).write_text(f"# ours\n{line}\n")
    with pytest.raises(InputError) as refusal:
        up(pool.directory, detach=True, configs=[file])
    assert str(refusal.value).startswith(f"{file}:2: error: ")
    assert config_texts(pool) == before
    assert list(pool.directory.log_folder.iterdir()) == []


def test_two_config_files_of_one_name_are_refused(make_pool, tmp_path):
    pool = make_pool(up=False)
    files = [tmp_path / "site.conf", pool.work / "site.conf"]
    for file in files:
        file.write_text("NUM_CPUS = 2\n")
    with pytest.raises(PoolError, match="would both become"):
        up(pool.directory, detach=True, configs=files)
    assert "site.conf" not in config_texts(pool)


@pytest.mark.parametrize("mode", [["--detach"], []])
def test_service_that_cannot_start_fails_up_with_the_cause(make_pool, mode):
    pool = make_pool(up=False)
    (pool.work / "site.conf").write_text("EXECUTE = /dev/null/scratch\n")
    done = pool.kuntur("up", *mode, "--config", "site.conf", check=False)
    assert done.returncode == 1
    assert "startd exited with status 1" in done.stderr
    assert "/dev/null/scratch" in done.stderr
    assert "Traceback" not in done.stderr
    assert not pool.directory.is_up()
    assert "site.conf" not in config_texts(pool)


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        (EVERY_SERVICE, "collector negotiator schedd startd web job-router"),
        (
            EVERY_SERVICE + "DAEMON_LIST = $(DAEMON_LIST), SHARED_PORT",
            "collector negotiator schedd startd web job-router",
        ),
        ("DAEMON_LIST = MASTER, COLLECTOR schedd", "collector schedd"),
    ],
)
def test_daemon_list(make_pool, line, wanted):
    assert wanted_services(make_pool(line, up=False).directory) == wanted.split()


def test_service_of_a_new_name_joins_and_its_twin_stands_by(pool):
    def machines():
        return [slot["Name"] for slot in pool.json("status")]

    first = pool.spawn("serve", "startd", "--name", "node two")
    eventually(lambda: any("node two" in name for name in machines()))
    twin = pool.spawn("serve", "startd", "--name", "node two")
    assert "standing by" in twin.stderr.readline()
    first.kill()
    assert any("startd node two is ready" in line for line in twin.stderr)


def test_pool_may_live_at_any_path(tmp_path, nats_program):
    directory = PoolDirectory(tmp_path / 'a "b" $HOME #c ñ')
    try:
        up(directory, detach=True)
        assert {process.service for process in processes(directory)} == {*ALL, "job-router", "web"}
    finally:
        down(directory)


def test_pool_that_is_a_file_is_refused(tmp_path):
    (tmp_path / "pool").touch()
    with pytest.raises(PoolError, match=r"cannot make a pool in .*; set KUNTUR_POOL"):
        up(PoolDirectory(tmp_path / "pool"), detach=True)


def test_pool_is_located_by_argument_then_variable_then_home(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", "/home/ada")
    monkeypatch.setenv("XDG_STATE_HOME", "relative")
    assert str(PoolDirectory.locate().path) == "/home/ada/.local/state/kuntur/pool"
    monkeypatch.setenv("XDG_STATE_HOME", "/state")
    assert str(PoolDirectory.locate().path) == "/state/kuntur/pool"
    monkeypatch.setenv("KUNTUR_POOL", "/named")
    assert str(PoolDirectory.locate().path) == "/named"
    assert PoolDirectory.locate(tmp_path).path == tmp_path


def test_full_log_is_set_aside_and_its_writer_goes_on(tmp_path):
    log = logs.Log(tmp_path / "schedd.log")
    with log.open() as writer:
        writer.write(b"x" * (logs.MAX_LOG_BYTES + 1))
        writer.flush()
        logs.rotate(log.path)
        writer.write(b"next\n")
    assert log.text() == "next\n"
    assert (tmp_path / "schedd.log.old").stat().st_size == logs.MAX_LOG_BYTES + 1


def test_a_service_has_its_own_title_and_none_of_the_supervisors_files(make_pool):
    pool = make_pool("DAEMON_LIST = COLLECTOR\n")
    os.kill(first := pool.pid("collector"), signal.SIGKILL)
    eventually(lambda: pool.pid("collector") != first)
    pool.kuntur("status")
    collector = psutil.Process(pool.pid("collector"))
    assert " ".join(collector.cmdline()).strip() == "kuntur collector pool"
    assert os.getsid(collector.pid) == collector.pid
    assert not [file for file in collector.open_files() if "supervisor" in file.path]
