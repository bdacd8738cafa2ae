"""compose.yaml, with a second queue: what it starts, and what its pool lives through."""

import json
import subprocess
import sys

import pytest

from tests.containers.load import CONFIG, Load, under_load
from tests.containers.stack import BATCH, PATIENCE_S, running_stack
from tests.examples import examples
from tests.images import docker
from tests.waiting import eventually
from tests.web.visitor import Visitor

SERVICES = ("nats", "collector", "negotiator", "job-router", "schedd", "batch", "startd", "web")
SHORT_LEASE_S = 8


@pytest.fixture(scope="module")
def stack():
    with running_stack("SEAT_TIMEOUT = 5\n", BATCH) as stack:
        yield stack


@pytest.fixture(scope="module")
def routing(stack):
    """As an admin would set it up, in the running pool."""
    stack.configure("60-load.conf", CONFIG)
    stack.admin("config", "reload")


def inspect(stack, service):
    return json.loads(docker("inspect", stack.running(service)[0]))[0]


@pytest.mark.parametrize("page", ["README.md", "docs/compose.md"])
def test_examples_print_what_the_manual_shows(stack, page):
    assert len(examples(page, "shell-session")) > 2
    exports = ""
    for example in examples(page, "shell-session"):
        command = example.command.replace(":4222", f":{stack.ports[0]}")
        if command.startswith("export "):
            exports += f"{command}\n"
        if "--follow" in command:  # It would go on for ever.
            lines = example.shown.count("\n")
            command = f"exec 3< <(exec {command}); head -n {lines} <&3; kill $!"
        said = stack.run("bash", "-ec", exports + command).stdout
        assert example.shows(said), f"{command}\n{said}"


def test_every_service_is_healthy_and_confined(stack):
    for service in SERVICES:
        found = inspect(stack, service)
        assert found["State"]["Health"]["Status"] == "healthy"
        assert found["HostConfig"]["ReadonlyRootfs"]
        status = docker("exec", found["Id"], "cat", "/proc/1/status")
        fields = {name: rest for name, *rest in map(str.split, status.splitlines())}
        if service != "startd":
            assert "0" not in fields["Uid:"]
            assert int(fields["CapBnd:"][0], 16) == 0
        assert fields["NoNewPrivs:"] == ["1"]
        ports = [at for some in found["NetworkSettings"]["Ports"].values() for at in some or ()]
        assert [at["HostIp"] for at in ports] == ["127.0.0.1"] * (service in ("nats", "web"))


def test_each_container_has_only_its_own_keys(stack):
    find = "grep -rlE 'SU[A-Z2-7]{56}' /ticket /var/lib/kuntur /etc/kuntur /pool /work 2>&- || :"
    holders = {}
    for service in (*SERVICES, "submit"):
        container = stack.running(service)[0]
        for file in docker("exec", container, "sh", "-c", find).split():
            keys = json.loads(docker("exec", container, "cat", file))["credentials"]
            holders[service, file] = [key["role"] for key in keys]
    roles = {name: name for name in SERVICES[1:]} | {"batch": "schedd", "submit": "user"}
    assert holders == {(name, "/ticket/ticket.json"): [role] for name, role in roles.items()}


def test_the_dashboard_shows_both_queues_to_whoever_has_its_link(stack):
    visitor = Visitor(stack.compose("exec", "-T", "web", "kuntur", "dashboard").stdout)
    assert visitor.get("api/jobs").status == 401
    visitor.sign_in()
    assert visitor.get("static/app.js").status == 200
    eventually(lambda: visitor.ask("jobs").get("schedds") == ["batch", "main"])


def test_a_job_is_not_root_and_cannot_read_its_startds_ticket(stack):
    script = "id -u; grep CapEff /proc/self/status; cat /ticket/ticket.json"
    done = stack.kuntur("run", "--", "/bin/sh", "-c", script, check=False)
    uid, _, capabilities = done.stdout.split()
    assert int(uid) not in (0, 900)
    assert int(capabilities, 16) == 0
    assert "Permission denied" in done.stderr


@pytest.mark.usefixtures("routing")
def test_an_outside_subscriber_sees_a_sweep_over_three_startds_and_a_routed_job(stack):
    stack.scale(startd=3)
    heard = stack.work / "heard"
    with heard.open("w") as file:
        command = [sys.executable, stack.clone / "examples/subscribe.py", stack.ticket]
        subscriber = subprocess.Popen(command, stdout=file)

    def events(kind, schedd="main"):
        everything = map(json.loads, heard.read_text().split("\n")[:-1])
        found = (event["data"] for event in everything if event["type"] == f"kuntur.{kind}")
        return [data for data in found if data["schedd"] == schedd]

    def finished():
        return {(data["cluster"], data["proc"]) for data in events("job.finished")}

    try:
        eventually(lambda: stack.kuntur("run", "--", "true") and finished(), PATIENCE_S)
        load = Load(stack)
        # Two of these fill a startd, so six at once need all three.
        sweep = load.submit(9, 10_000, "request_cpus = 3")
        routed = load.submit(1, 0, "+Away = true")
        eventually(lambda: sum(map(bool, map(load.starts, load.clusters[sweep]))) == 6, PATIENCE_S)
        load.audit()
        hosts = {host for name in load.clusters[sweep] for host in load.starts(name)}
        assert hosts == set(stack.running("startd"))
        jobs = {(routed, 0), *((sweep, proc) for proc in range(9))}
        eventually(lambda: finished() >= jobs)
    finally:
        subscriber.kill()
        subscriber.wait()
    assert [data["route"] for data in events("route.placed")] == ["Batch"]
    assert len(events("job.finished", "batch")) == 1
    (copy,) = stack.listing("history", "--schedd", "batch")
    assert copy["RoutedFromJobId"] == f"{routed}.0"


@pytest.mark.usefixtures("routing")
def test_every_service_scales_up_and_down_under_load(stack):
    stack.scale(startd=1)
    leaving = []
    with under_load(stack, reruns_after=leaving) as load:
        stack.scale(startd=3, collector=3, negotiator=3, job_router=2, schedd=2)
        stays, *extra = stack.running("startd")
        moved = [load.add_long_on(container) for container in extra]
        load.probe()
        assert sorted(one["state"] for one in stack.instances("schedd").values()) == [
            "active",
            "standby",
        ]
        leaving += extra
        stack.scale(startd=1, collector=1, negotiator=1, job_router=1, schedd=1)
        load.probe()
        for name, container in zip(moved, extra, strict=True):
            eventually(lambda n=name, c=container: load.starts(n) == [c, stays], PATIENCE_S)


@pytest.mark.usefixtures("routing")
def test_work_goes_on_after_each_container_but_the_startd_is_killed(stack):
    with under_load(stack) as load:
        for service in (name for name in SERVICES if name != "startd"):
            with stack.without(stack.running(service)[0]):
                pass
            load.probe()


@pytest.mark.usefixtures("routing")
def test_docker_restarts_a_startd_that_is_killed_and_its_jobs_run_again_at_once(stack):
    stack.scale(startd=1)
    (startd,) = stack.running("startd")
    with under_load(stack, reruns_after=[startd]) as load:
        crash = "import psutil; psutil.Process(1).children()[0].kill()"
        stack.run("docker", "exec", startd, "python", "-c", crash, check=False)
        eventually(lambda: all(len(load.starts(name)) == 2 for name in load.long), PATIENCE_S)
    assert inspect(stack, "startd")["RestartCount"] == 1


@pytest.mark.usefixtures("routing")
def test_a_startd_and_then_the_active_schedd_are_cut_off_and_come_back(stack):
    stack.scale(startd=2, schedd=2)
    startds = stack.running("startd")
    with under_load(stack, SHORT_LEASE_S, reruns_after=startds) as load:
        stranded = load.add_long_on(startds[1])
        with stack.cut_off(startds[1]):
            eventually(lambda: startds[0] in load.starts(stranded), PATIENCE_S)
        load.add_long_on(startds[1])

        deposed = stack.holder("schedd")
        with stack.cut_off(deposed):
            load.probe()
        stack.until_joined("schedd")
        assert stack.instances("schedd")[deposed]["state"] == "standby"
        load.probe()


def test_jobs_and_tickets_outlast_down_and_up(stack):
    stack.scale(startd=1)
    load = Load(stack)
    name = load.add_long()
    before = stack.running("startd")
    stack.compose("down")
    stack.compose("up", "--detach")
    eventually(lambda: len(load.starts(name)) == 2, PATIENCE_S)
    load.audit(reruns_after=before)
