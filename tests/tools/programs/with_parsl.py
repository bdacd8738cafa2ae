"""Runs Parsl apps in a block that CondorProvider starts, and prints their results as JSON."""

import json
import os
from pathlib import Path

import parsl
from parsl.executors import HighThroughputExecutor
from parsl.providers import CondorProvider


@parsl.python_app
def square(n):
    return n * n


@parsl.python_app
def surroundings():
    import os

    return [os.environ.get(name) for name in ("GREETING", "PARSL_CORES", "_CONDOR_SLOT")]


@parsl.bash_app
def shout(stdout):
    return "tr a-z A-Z < words.txt"


Path("words.txt").write_text("carried along\n")
provider = CondorProvider(
    cores_per_slot=1,
    mem_per_slot=0.5,
    environment={"GREETING": "hello there"},
    project='"physics"',
    requirements='OpSys == "LINUX"',
    scheduler_options="request_disk = 10MB",
    transfer_input_files=[str(Path("words.txt").absolute())],
    worker_init=f"export PATH={os.environ['PATH']}",
)
executor = HighThroughputExecutor(address="127.0.0.1", max_workers_per_node=1, provider=provider)
with parsl.load(parsl.Config(executors=[executor], usage_tracking=0, strategy_period=0.5)):
    shouting = shout(stdout=str(Path("shouted.txt").absolute()))
    seen = {"squares": [future.result() for future in map(square, range(5))]}
    seen |= {"surroundings": surroundings().result(), "jobs": list(provider.resources)}
    shouting.result()
print(json.dumps(seen))
