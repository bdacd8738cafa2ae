"""deploy/compose.cluster.yaml: work goes on while any one container stays away."""

import pytest

from tests.containers.load import CONFIG, under_load
from tests.containers.losses import LOSSES, QUEUE, restore
from tests.containers.stack import BATCH, CLUSTER, PATIENCE_S, running_stack
from tests.waiting import eventually


@pytest.fixture(scope="module")
def stack():
    with running_stack(f"{CONFIG}SEAT_TIMEOUT = 5\n", CLUSTER, BATCH) as stack:
        yield stack


def test_no_job_is_disturbed_by_the_loss_of_a_server_or_a_service(stack):
    with under_load(stack) as load:
        for service, choose in LOSSES.values():
            victim = choose(stack)
            with stack.without(victim):
                load.probe()
            restore(stack, service)


def test_the_jobs_of_a_lost_startd_run_again_on_the_other(stack):
    stack.stream_leader(QUEUE)
    lost, other = startds = stack.running("startd")
    with under_load(stack, lease_s=8, reruns_after=startds) as load:
        name = load.add_long_on(lost)
        with stack.without(lost):
            eventually(lambda: other in load.starts(name), PATIENCE_S)
            load.probe()
