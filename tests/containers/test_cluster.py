"""deploy/compose.cluster.yaml: work goes on while any one container stays away.

With `-s`, the first test prints how long work took to resume. SEAT_TIMEOUT sets that knob.
"""

import os
import time

import pytest

from tests.containers.load import CONFIG, under_load
from tests.containers.stack import BATCH, CLUSTER, PATIENCE_S, running_stack
from tests.waiting import eventually

QUEUE = "KUNTUR_QUEUE_main"


@pytest.fixture(scope="module")
def stack():
    config = f"{CONFIG}SEAT_TIMEOUT = {os.environ.get('SEAT_TIMEOUT', '5')}\n"
    with running_stack(config, CLUSTER, BATCH) as stack:
        yield stack


def test_no_job_is_disturbed_by_the_loss_of_a_server_or_a_service(stack):
    def lose(title, container):
        began = time.monotonic()
        with stack.without(container):
            load.probe()
            print(f"\nwithout {title}: {time.monotonic() - began:.0f} s", end="")

    with under_load(stack) as load:
        lose("the server that leads the queue's stream", stack.stream_leader(QUEUE))
        leader = stack.stream_leader(QUEUE)
        servers = (c for name in ("nats", "nats-2", "nats-3") for c in stack.running(name))
        lose("another server", next(server for server in servers if server != leader))
        stack.stream_leader(QUEUE)
        # Each comes back while the next is away.
        services = ("schedd", "negotiator", "collector", "job-router")
        for service in services:
            lose(f"the {service} that holds the seat", stack.holder(service))
        for service in services:
            stack.until_joined(service)


def test_the_jobs_of_a_lost_startd_run_again_on_the_other(stack):
    lost, other = startds = stack.running("startd")
    with under_load(stack, lease_s=8, reruns_after=startds) as load:
        name = load.add_long_on(lost)
        with stack.without(lost):
            eventually(lambda: other in load.starts(name), PATIENCE_S)
            load.probe()
