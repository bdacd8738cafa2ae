"""Jobs in containers of a real Docker engine."""

import os
import pwd
import shutil
import signal
import threading

import psutil
import pytest

from kuntur_config import load_config
from kuntur_proto.jobs import Evicted, Exited, HoldCode
from kuntur_startd.executors.docker import probe
from kuntur_startd.executors.interface import UnavailableError
from tests.execution import images
from tests.execution.images import docker
from tests.execution.rig import helpers, is_alive, stands_still, tree, write
from tests.services.jobs import script
from tests.waiting import eventually

UID = os.geteuid() or 65534


@pytest.fixture(scope="module")
def layer(tmp_path_factory):
    try:
        if not probe(load_config(None)):
            pytest.skip("Docker is not installed")
    except UnavailableError as error:
        pytest.skip(f"there is no engine to use: {error}")
    return images.as_tar(images.make_folder(tmp_path_factory.mktemp("image")))


@pytest.fixture(scope="module")
def image(layer):
    name = f"127.0.0.1:1/kuntur-test:{os.getpid()}"
    docker("import", "--change", 'CMD ["cat", "/etc/image"]', "-", name, input=layer)
    yield name
    docker("rmi", "--force", name)


@pytest.fixture
def rig(image, make_rig):
    yield make_rig(DOCKER="docker")
    assert containers(image) == []


def containers(image, *filters):
    return docker("ps", "--all", "--quiet", f"--filter=ancestor={image}", *filters).split()


def init_of(image):
    """The first process of the image's one running container."""
    [container] = eventually(lambda: containers(image, "--filter=status=running"))
    return int(docker("inspect", "--format={{.State.Pid}}", container))


def test_job_runs_in_the_image_with_its_files_and_without_privileges(rig, image):
    write(rig.work, {"in": "from stdin\n", "data": "from a file\n"})
    body = (
        'cat /etc/image - data; id -u; pwd; echo "$TMPDIR $HOME $A $B"; printf "[%s]" "$@" >&2\n'
        "grep -h -e CapEff -e NoNewPrivs /proc/self/status | tr -d '\\t'; echo made > new; exit 3"
    )
    text = (
        f"container_image = docker://{image}\ncontainer_target_dir = /srv/a,b\ninput = in\n"
        "output = out\nerror = err\ntransfer_input_files = data\narguments = \"'two words' --rm\""
    )
    ended = rig.run(rig.script(body, text, Environment="A='b c' B='é\nnext'"))
    assert (ended.outcome, ended.started) == (Exited(3), True)
    files = tree(rig.work)
    assert files["out"].splitlines() == [
        *("the test image", "from stdin", "from a file", str(UID), "/srv/a,b"),
        *("/srv/a,b /srv/a,b b c é", "next", "CapEff:0000000000000000", "NoNewPrivs:1"),
    ]
    assert (files["err"], files["new"]) == ("[two words][--rm]", "made\n")
    assert rig.scratches() == []


def test_job_may_run_in_place_or_be_the_images_own_command(rig, image):
    rig.work.chmod(0o777)
    text = f"universe = docker\ndocker_image = {image}\nshould_transfer_files = NO\noutput = out"
    assert rig.run(rig.script("pwd; echo here > made", text)).outcome == Exited(0)
    assert tree(rig.work) == {"out": f"{rig.work}\n", "made": "here\n"}
    assert rig.run(rig.ad(text)).outcome == Exited(0)
    assert tree(rig.work)["out"] == "the test image\n"


def test_container_is_limited_measured_suspended_and_signalled(rig, image):
    body = (
        "trap 'echo bye > said; exit' USR1; head -c 3000000 /dev/zero > $TMPDIR/big\n"
        "dd if=/dev/zero bs=50M count=1 | sleep 600 &\n"
        "while :; do echo >> ticks; sleep 0.01; done"
    )
    rig.work.chmod(0o777)
    text = f"docker_image = {image}\nkill_sig = SIGUSR1\nshould_transfer_files = NO"
    key = rig.launch(rig.script(body, text))
    init = init_of(image)
    limits = docker(
        "inspect", "-f={{.HostConfig.Memory}} {{.HostConfig.NanoCpus}}", *containers(image)
    )
    assert limits == f"{256 << 20} {min(3, os.cpu_count()) * 10**9}"
    eventually(lambda: rig.usage(key).memory_kib > 50 * 1024 and rig.usage(key).disk_kib > 2900)
    usage = rig.usage(key)
    assert usage.memory_kib < 60 * 1024
    assert usage.user_cpu_s + usage.system_cpu_s > 0
    for suspended in (True, False, True):
        rig.suspend(key, suspended)
        eventually(lambda suspended=suspended: stands_still(rig.work / "ticks") == suspended)
    rig.halt(key, "it was held", grace_s=600)
    assert rig.ended(key).outcome == Evicted("it was held")
    assert (rig.work / "said").read_text() == "bye\n"
    assert not is_alive(init)


def test_what_cannot_run_is_held_with_the_cause(rig, image):
    text = f"docker_image = {image}\nrequest_memory = 200"
    failed = rig.run(rig.script("dd if=/dev/zero of=/dev/null bs=400M count=1", text)).outcome
    assert (failed.code, failed.subcode) == (HoldCode.OUT_OF_RESOURCES, 102)
    assert "used 256 MiB of memory and wanted more" in failed.reason
    assert "asked for 200 MiB" in failed.reason

    assert rig.run(rig.script("no-such-command", text)).outcome == Exited(127)
    for attributes, code, cause in [
        ({"Cmd": "/no/such", "TransferExecutable": False}, 6, "exec /no/such failed"),
        ({"DockerNetworkType": "container:other"}, 6, "DOCKER_NETWORKS"),
        ({"ContainerTargetDir": "relative"}, 6, "absolute"),
        ({"Arguments": "a\0b"}, 6, "NUL"),
        ({"DockerImage": "--Privileged"}, 35, "invalid reference"),
        ({"ShouldTransferFiles": "NO", "Out": "no/out"}, 7, "no/out'"),
    ]:
        failed = rig.run(rig.script("true", text, **attributes)).outcome
        assert (failed.code, cause in failed.reason) == (code, True), failed
        assert rig.scratches() == []


def test_image_is_pulled_and_a_missing_one_is_held_with_the_registrys_words(rig, layer):
    with images.registry(layer) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        host = f"127.0.0.1:{server.server_port}"
        try:
            failed = rig.run(rig.ad(f"docker_image = {host}/absent")).outcome
            text = f"docker_image = {host}/served\nexecutable = echo\ntransfer_executable = false\n"
            for name, override in (("entered", "false"), ("overridden", "true")):
                more = f"arguments = hi\noutput = {name}\ndocker_override_entrypoint = {override}"
                rig.run(rig.ad(text + more))
        finally:
            server.shutdown()
            docker("rmi", "--force", f"{host}/served")
    assert failed.code == HoldCode.INVALID_DOCKER_IMAGE
    assert f"cannot pull '{host}/absent'" in failed.reason
    assert "no such image" in failed.reason
    assert tree(rig.work) == {"entered": "entered echo hi\n", "overridden": "hi\n"}


def test_halt_at_any_moment_of_the_start_leaves_nothing(rig, image):
    ad = rig.script("exec sleep 600", f"docker_image = {image}")
    for moment in (lambda: True, rig.scratches, lambda: containers(image)):
        key = rig.launch(ad)
        eventually(moment)
        rig.halt(key)
        assert isinstance(rig.ended(key).outcome, Evicted)
        assert containers(image) == rig.scratches() == []


def test_no_container_outlives_its_lease_its_startd_or_a_restart(make_pool, image):
    pool = make_pool("JOB_DEFAULT_LEASE_DURATION = 4\nDOCKER = docker")
    [slot] = pool.json("status")
    assert slot["HasDocker"] is slot["HasContainer"] is True
    script(pool, "long", "setsid env -i sleep 600 & exec sleep 600")
    pool.submit(f"executable = long\ndocker_image = {image}\nrequest_disk = 1MB\nqueue")

    def survives(strike):
        init, startd = init_of(image), psutil.Process(pool.pid("startd"))
        [container] = containers(image)
        [watchdog] = helpers("kuntur_startd.watchdog", startd)
        strike(startd, watchdog)
        eventually(lambda: container not in containers(image))
        if is_alive(startd.pid):
            startd.resume()
        return is_alive(init)

    def kill_all_who_watch(startd, watchdog):
        watchers = [startd, *startd.children()]
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in watchers:
                process.send_signal(number)

    assert not survives(lambda startd, _: startd.suspend())
    assert not survives(kill_all_who_watch)
    supervisor = psutil.Process(pool.pid("startd")).parent()
    init_of(image)
    supervisor.suspend()  # so that no new startd does the watchdog's work
    try:
        assert not survives(lambda startd, _: startd.kill())
    finally:
        supervisor.resume()
    pool.kuntur("rm", 1)
    eventually(lambda: not pool.json("q") and not containers(image))


def test_engine_that_does_not_answer_is_not_advertised(make_rig, tmp_path, caplog):
    write(tmp_path, {"docker": "#!/bin/sh\necho 'the daemon is not running' >&2; exit 1"})
    (tmp_path / "docker").chmod(0o755)
    rig = make_rig(DOCKER=str(tmp_path / "docker"))
    assert not [name for name in rig.runner.facilities.attributes if name.startswith("Has")]
    assert "no job will run in docker here: the daemon is not running" in caplog.text
    failed = rig.run(rig.script("touch ran", SingularityImage="docker://127.0.0.1:1/x")).outcome
    assert "add HasDocker" in failed.reason
    assert tree(rig.work) == {}


def test_job_of_an_account_without_access_to_the_engine_runs_as_that_account(
    make_rig, folder, image
):
    owner = pwd.getpwuid(os.geteuid() or 1)
    rig = make_rig(folder, DOCKER="docker")
    rig.work.chmod(0o777)
    ad = rig.script("id -u > who", f"docker_image = {image}", Owner=owner.pw_name)
    assert rig.run(ad).outcome == Exited(0)
    assert tree(rig.work) == {"who": f"{owner.pw_uid}\n"}
    assert rig.scratches() == []


def test_engine_that_fails_evicts_the_job_and_is_withdrawn(make_rig, tmp_path, image):
    down = tmp_path / "down"
    write(tmp_path, {"docker": f'#!/bin/sh\n[ ! -e {down} ] && exec {shutil.which("docker")} "$@"'})
    (tmp_path / "docker").chmod(0o755)
    rig = make_rig(DOCKER=str(tmp_path / "docker"))
    assert rig.runner.facilities.attributes["HasDocker"]
    down.touch()
    outcome = rig.run(rig.script("true", f"docker_image = {image}")).outcome
    assert (type(outcome), outcome.reason[:17]) == (Evicted, "Docker has failed")
    eventually(lambda: "HasDocker" not in rig.runner.facilities.attributes)
