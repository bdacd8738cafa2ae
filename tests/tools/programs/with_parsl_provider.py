"""Takes blocks through each state, and prints what CondorProvider made of them as JSON."""

import json
import subprocess
import time
from pathlib import Path

from parsl.launchers import SimpleLauncher
from parsl.providers import CondorProvider

provider = CondorProvider(launcher=SimpleLauncher())
provider.script_dir = str(Path.cwd())


def block(command, options=""):
    provider.scheduler_options = f"request_disk = 10MB\n{options}\n"
    return provider.submit(command, 1)


blocks = {
    "PENDING": block("true", "request_memory = 1TB"),
    "RUNNING": block("sleep 600"),
    "COMPLETED": block("true"),
    "FAILED": block("true", "hold = true"),
    "CANCELLED": block("sleep 600"),
}
subprocess.run(["condor_rm", blocks["CANCELLED"]], check=True, capture_output=True)
ids, deadline = list(blocks.values()), time.monotonic() + 100
while time.monotonic() < deadline:
    states = [status.state.name for status in provider.status(ids)]
    if states == list(blocks):
        break
    time.sleep(0.5)
print(json.dumps({"states": states, "cancelled": provider.cancel(ids)}))
