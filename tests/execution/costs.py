"""What sampling costs: `python -m tests.execution.costs jobs|files|starts`. It is not a test."""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path

from kuntur_config import load_config
from kuntur_pool.nats_program import find_nats_server
from tests.execution.rig import Rig, helpers
from tests.pool_fixture import NatsOnly
from tests.waiting import eventually

WINDOW_S = 20
FILES = 1_000_000


def deputy_cpu_s():
    [deputy] = helpers("kuntur_startd.deputy")
    return sum(deputy.cpu_times()[:2])


def jobs(rig):
    ad = rig.script("touch $TMPDIR/a $TMPDIR/b; sleep 600 & sleep 600")
    keys = [rig.launch(ad) for _ in range(200)]
    eventually(lambda: all(len(rig.reports[key]) > 1 for key in keys), 120)
    before = deputy_cpu_s()
    time.sleep(WINDOW_S)
    return f"200 jobs of 3 processes take {(deputy_cpu_s() - before) / WINDOW_S:.1%} of a core"


def starts(rig):
    rig.run(ad := rig.ad("executable = /bin/true"))
    before = deputy_cpu_s()
    for _ in range(500):
        rig.ended(rig.launch(ad))
    return f"a trivial job takes {2 * (deputy_cpu_s() - before):.2f} ms of its deputy's CPU"


def files(rig):
    for number in range(FILES):
        if number % 1000 == 0:
            (folder := rig.work / "many" / str(number)).mkdir(parents=True)
        os.mknod(folder / str(number))
    rig.run(rig.script("true"))
    before = deputy_cpu_s()
    body = "mv many $TMPDIR; head -c 9000 /dev/zero > $TMPDIR/seen; exec sleep 600"
    key = rig.launch(rig.script(body, "request_disk = 2GB"))
    eventually(lambda: rig.usage(key).disk_kib > 8, 300)
    walk_s = deputy_cpu_s() - before
    with (rig.scratches()[0] / "big").open("wb") as file:
        os.posix_fallocate(file.fileno(), 0, 3 << 30)
    began = time.monotonic()
    eventually(lambda: rig.usage(key).disk_kib > 2 << 20, 300)
    seen_s = time.monotonic() - began
    return f"{FILES} files take {walk_s:.1f} s of CPU to measure; a breach shows in {seen_s:.1f} s"


def main(name):
    for knobs in [{}] if name == "files" else [{}, {"BASE_CGROUP": ""}]:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            stack.callback((nats := NatsOnly(folder, find_nats_server(load_config(None)))).kill)
            rig = stack.enter_context(contextlib.closing(Rig(nats, folder, **knobs)))
            tracking = rig.runner.facilities.attributes["ProcessTracking"]
            print(
                f"{tracking}: {({'jobs': jobs, 'files': files, 'starts': starts})[name](rig)}",
                flush=True,
            )


if __name__ == "__main__":
    main(sys.argv[1])
