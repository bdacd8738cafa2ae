"""The containers that a cluster can lose. `python -m tests.containers.losses` times each loss.

The figure is from `docker kill` until a plain and a routed job, submitted then, have come back.
"""

import argparse
import os
import time

from tests.containers.load import CONFIG, under_load
from tests.containers.stack import BATCH, CLUSTER, running_stack

QUEUE = "KUNTUR_QUEUE_main"


def _follower(stack):
    leader = stack.stream_leader(QUEUE)
    servers = (c for name in ("nats", "nats-2", "nats-3") for c in stack.running(name))
    return next(server for server in servers if server != leader)


def _holder_of(service):
    return service, lambda stack: stack.holder(service)


LOSSES = {
    "the NATS server that leads the queue's stream": ("nats", lambda s: s.stream_leader(QUEUE)),
    "another NATS server": ("nats", _follower),
    "the active schedd": _holder_of("schedd"),
    "the leading negotiator": _holder_of("negotiator"),
    "the leading collector": _holder_of("collector"),
    "the router that serves the queue": _holder_of("job-router"),
}


def restore(stack, service):
    """Returns when the pool can bear another loss."""
    if service == "nats":
        stack.stream_leader(QUEUE)
    else:
        stack.until_joined(service)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds
    losses = LOSSES | {"a startd": ("startd", lambda stack: stack.running("startd")[0])}
    with running_stack(CONFIG, CLUSTER, BATCH) as stack:
        for title, (service, choose) in losses.items():
            times_s = []
            for _ in range(rounds):
                victim = choose(stack)
                with under_load(stack, reruns_after=[victim]) as load:
                    began = time.monotonic()
                    with stack.without(victim):
                        load.probe()
                        times_s.append(time.monotonic() - began)
                    restore(stack, service)
            figures = ", ".join(f"{time_s:.1f}" for time_s in times_s)
            print(f"{title}: {figures} s (load average {os.getloadavg()[0]:.0f})", flush=True)


if __name__ == "__main__":
    main()
