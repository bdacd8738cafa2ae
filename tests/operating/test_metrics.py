"""The endpoint of every service: metrics, health, discovery, and clients that misbehave."""

import contextlib
import http.client
import json
import re
import socket

import pytest
from prometheus_client.parser import text_string_to_metric_families

from kuntur_classad import InputError
from kuntur_config import load_config
from kuntur_pool.layout import Endpoint
from kuntur_pool.scraping import metrics_place
from kuntur_pool.serving import installed_services
from tests.pool_fixture import ROOT
from tests.services.jobs import gated, open_gate, starts
from tests.waiting import eventually


def get(address, path):
    with contextlib.closing(http.client.HTTPConnection(address, timeout=30)) as connection:
        connection.request("GET", path)
        answer = connection.getresponse()
        return answer.status, answer.read().decode()


def families(address):
    return list(text_string_to_metric_families(get(address, "/metrics")[1]))


def value(address, name, **labels):
    samples = [sample for family in families(address) for sample in family.samples]
    [found] = [s.value for s in samples if s.name == name and labels.items() <= s.labels.items()]
    return found


@pytest.fixture
def at(shared):
    return {p["service"]: p["metrics"] for p in shared.json("ps") if p["service"] != "nats"}


def test_every_service_is_found_in_each_way_and_is_healthy(shared, at):
    assert at.keys() == installed_services().names
    assert {i["service"]: i["metrics"] for i in shared.json("status", "--services")} == at
    files = [json.loads(f.read_text())[0] for f in shared.directory.targets_folder.glob("*.json")]
    for targets in (files, shared.json("status", "--services", "--targets")):
        assert {t["labels"]["service"]: t["targets"][0] for t in targets} == at
    for service, address in at.items():
        assert address.startswith("127.0.0.1:")
        assert get(address, "/live") == get(address, "/ready") == (200, "ok\n")
        assert value(address, "kuntur_info", role=service) == 1
        assert value(address, "process_resident_memory_bytes") > 0


def test_figures_follow_the_jobs_and_are_all_in_the_manual(shared, at):
    def finished():
        return value(at["schedd"], "kuntur_schedd_transitions_total", event="job.finished")

    before, cluster = finished(), gated(shared, count=6)
    eventually(lambda: len(starts(shared)) == 4)
    assert value(at["schedd"], "kuntur_schedd_jobs", status="running") == 4
    assert value(at["schedd"], "kuntur_schedd_jobs", status="idle") == 2
    assert value(at["schedd"], "kuntur_schedd_commit_seconds_bucket", le="+Inf") > 0
    assert value(at["negotiator"], "kuntur_negotiator_matches_total") >= 4
    assert value(at["collector"], "kuntur_collector_senders", sender="startd") == 1
    assert value(at["job-router"], "kuntur_job_router_route_state", route="Away", state="open")
    for name in ("offered", "claimed"):
        assert value(at["startd"], f"kuntur_startd_{name}", resource="cpus") == 4
    assert value(at["startd"], "kuntur_startd_slots", state="claimed") == 4
    open_gate(shared)
    shared.kuntur("wait", cluster)
    assert finished() == before + 6
    manual = (ROOT / "docs/operating.md").read_text()
    for service, address in at.items():
        for family in families(address):
            name = family.name.removeprefix(f"kuntur_{service.replace('-', '_')}_")
            assert name.startswith("process_") or re.search(f"`{name}(_total)?[`{{]", manual)


def test_idle_and_garbage_clients_keep_nobody_out(at):
    place = Endpoint.parse(at["schedd"])
    with contextlib.ExitStack() as stack:
        for junk in [b"", b"GET /met", b"\xff\0" * 9000, b"\r\n\r\n"] * 25:
            stack.enter_context(socket.create_connection(place)).sendall(junk)
        assert get(at["schedd"], "/ready")[0] == get(at["schedd"], "/metrics?x=1")[0] == 200
    assert get(at["schedd"], "/other")[0] == 404


def test_a_standby_whose_port_is_taken_gets_another_and_leaves_no_target(shared, at):
    environ = shared.environ | {"_CONDOR_METRICS_LISTEN": at["schedd"]}
    standby = shared.spawn("serve", "schedd", env=environ)
    query = "status", "--services", "-c", 'state == "standby"'
    [found] = eventually(lambda: shared.json(*query), 90)
    assert value(found["metrics"], "kuntur_info", state="standby") == 1
    assert get(found["metrics"], "/ready")[0] == 200
    assert f"cannot listen on {at['schedd']}" in shared.kuntur("doctor", check=False).stdout
    standby.terminate()
    assert standby.wait(60) == 0
    assert len(list(shared.directory.targets_folder.iterdir())) == len(at)


def test_a_service_without_its_bus_lives_but_is_not_ready(make_pool):
    pool = make_pool(up=False)
    pool.kuntur("init", "--server", f"nats://127.0.0.1:{_free_port()}")
    pool.spawn("serve", "collector")
    [file] = eventually(lambda: list(pool.directory.targets_folder.glob("*.json")), 90)
    [address] = json.loads(file.read_text())[0]["targets"]
    assert (get(address, "/live")[0], get(address, "/ready")) == (200, (503, "it is starting\n"))
    assert value(address, "kuntur_ready") == 0


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def place(text):
    return metrics_place(load_config(None, environ={"_CONDOR_METRICS_LISTEN": text}))


def test_the_knob_takes_a_host_a_port_or_none():
    assert place("") == place("127.0.0.1:0") == ("127.0.0.1", 0)
    assert (place("[::1]"), place("[::]:9464"), place("None")) == (("::1", 0), ("::", 9464), None)
    for text in ("9464", "a:b", "a:99999", "a b"):
        with pytest.raises(InputError, match="METRICS_LISTEN"):
            place(text)
