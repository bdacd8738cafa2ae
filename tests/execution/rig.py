"""A real runner and a real `JobFiles` on a real bus, with the test in the place of both cores."""

import asyncio
import contextlib
import inspect
import itertools
import os
import pwd
import threading
import time
from collections import defaultdict
from pathlib import Path

import psutil
import uvloop

from kuntur_bus.clock import monotonic
from kuntur_bus.connection import Bus
from kuntur_bus.service import Shell
from kuntur_classad import ClassAd
from kuntur_config import load_config
from kuntur_jobspec import SubmitContext, read_submit
from kuntur_proto.claims import Boot, Ended, Started
from kuntur_proto.files import FetchInputs, StageOutputs, StreamOutput
from kuntur_proto.jobs import JobId
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_schedd.files import JobFiles
from kuntur_startd.cgroups import own_cgroup
from kuntur_startd.instructions import Extend, Halt, Launch, RunKey, Suspend
from kuntur_startd.runner import Runner
from tests.waiting import eventually

ME = pwd.getpwuid(os.geteuid()).pw_name
SCHEDD = "submit.example"
SLOT = ClassAd({"Name": "slot1_2@node.example", "Cpus": 3, "Memory": 256, "InputCacheMB": 3})
SLOT.update(
    {"HasFileTransferPluginMethods": "file,http,https", "MaxFileTransferPluginLifetime": 60}
)
TRANSFER = "should_transfer_files = YES\n"


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def helpers(module, parent=None):
    """The living children that run this module. Any child may end while it is looked at."""
    found = []
    for child in (parent or psutil.Process()).children():
        with contextlib.suppress(psutil.NoSuchProcess):
            if module in child.cmdline() and is_alive(child.pid):
                found.append(child)
    return found


def pids_in(path, count=1):
    """Waits until a job has written so many process ids there."""

    def written():
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return len(lines) >= count and [int(line) for line in lines]

    return eventually(written)


def stands_still(path):
    """Whether a file that a running job adds to every 10 ms stays as it is."""
    before = path.exists() and path.stat().st_size
    time.sleep(0.3)
    return before == (path.exists() and path.stat().st_size)


def tree(folder):
    """The text of every file below it, and None for every directory."""
    return {
        str(path.relative_to(folder)): None if path.is_dir() else path.read_text()
        for path in folder.rglob("*")
    }


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Rig:
    def __init__(self, nats, folder, **knobs):
        """Without containers, unless the knobs name their programs."""
        knobs = {"DOCKER": "", "SINGULARITY": ""} | knobs
        self.config = load_config(None, environ={f"_CONDOR_{k}": v for k, v in knobs.items()})
        self.home = str(folder)
        self.work, self.execute = folder / "work", folder / "execute"
        self.work.mkdir()
        self.reports = defaultdict(list)
        self.requests = []
        self.exits = []
        self.intercept = lambda delivery: False
        """Returns whether it has dealt with a request of the startd."""
        self._ads = {}
        self._marks = set()
        self._numbers = itertools.count(1)
        self._ready = threading.Event()
        roles = (Role.SCHEDD, Role.STARTD)
        credentials = [nats.credentials(Principal(role, SCHEDD)) for role in roles]
        self._thread = threading.Thread(
            target=uvloop.run, args=[self._main(nats.servers, credentials)], daemon=True
        )
        self._thread.start()
        eventually(self._ready.is_set)

    def do(self, function, *args, **options):
        """Calls it in the services' event loop."""

        async def call():
            result = function(*args, **options)
            return await result if inspect.isawaitable(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(60)

    def ad(self, submit_text, **attributes):
        context = SubmitContext(self.work, ME, {}, load_config(None))
        text = f"skip_filechecks = true\n{submit_text}\nqueue\n"
        ad = read_submit(text, source="job.sub", context=context).jobs(1).ad(0).copy()
        ad.update({"Owner": ME, "ClusterId": 1, "ProcId": 0, **attributes})
        return ad

    def script(self, body, submit_text="", **attributes):
        """The ad of a job that runs this in sh. Its program is kept out of `work`."""
        program = self.work.with_name(f"job{next(self._numbers)}.sh")
        program.write_text(f"#!/bin/sh\n{body}\n")
        program.chmod(0o755)
        return self.ad(f"executable = {program}\n{submit_text}", **attributes)

    def launch(self, ad, schedd=SCHEDD, proc=0):
        key = RunKey(schedd, "claim", next(self._numbers))
        self._ads[key.run] = ad
        transfer = ad.string("ShouldTransferFiles") == "YES"
        self.do(self.runner.launch, Launch(key, JobId(1, proc), ad, SLOT, transfer))
        return key

    def extend(self, seconds, schedd=SCHEDD):
        self.do(self.runner.extend, Extend(schedd, monotonic() + seconds))

    def halt(self, key, reason="it was removed", grace_s=0, **options):
        self.do(self.runner.halt, Halt(key, reason, grace_s, **options))

    def suspend(self, key, suspended):
        self.do(self.runner.suspend, Suspend(key, suspended))

    def usage(self, key):
        """The latest."""
        return eventually(lambda: self.reports[key])[-1].usage

    def started(self, key):
        return [report for report in self.reports[key] if isinstance(report, Started)]

    def ended(self, key):
        [ended] = eventually(lambda: [r for r in self.reports[key] if isinstance(r, Ended)])
        return ended

    def publish(self, key):
        outputs = self.ended(key).outputs
        return self.do(self.files.publish, self._ads[key.run], key.claim, key.run, outputs)

    def run(self, ad):
        """Runs the job, and publishes its outputs."""
        key = self.launch(ad)
        assert self.publish(key) is None
        return self.ended(key)

    def scratches(self):
        return list(self.execute.glob("*/*"))

    def cgroups(self):
        """Of the deputies that have a directory here, or had one at an earlier call."""
        self._marks |= {path.name.partition(".")[0] for path in self.execute.glob("*.d")}
        own = own_cgroup()
        return [Path(g.path) for mark in self._marks for g in own.marked(mark)] if own else []

    def restart_schedd(self):
        """Call it in the event loop."""
        self.schedd.spawn(self.files.stop())
        self.files = JobFiles(self.schedd)

    def new_runner(self, boot):
        return Runner(
            self.startd,
            boot=boot,
            execute=self.execute,
            config=self.config,
            report=self._report,
            on_exit=self.exits.append,
        )

    def close(self):
        self.do(self._closing.set)
        self._thread.join(60)

    def _report(self, schedd, report):
        self.reports[RunKey(schedd, report.claim, report.run)].append(report)

    def on_request(self, delivery):
        self.requests.append(request := delivery.message)
        if not self.intercept(delivery):
            handle = {
                FetchInputs: self.files.fetch_inputs,
                StageOutputs: self.files.stage_outputs,
                StreamOutput: self.files.stream_output,
            }[type(request)]
            self.schedd.answer(delivery, handle(self._ads[request.run], request))

    async def _main(self, servers, credentials):
        self._loop, self._closing = asyncio.get_running_loop(), asyncio.Event()
        async with contextlib.AsyncExitStack() as stack, asyncio.TaskGroup() as tasks:
            self.schedd, self.startd = shells = [
                Shell(await Bus.connect(servers, own, patient=True), tasks) for own in credentials
            ]
            for shell in shells:
                stack.push_async_callback(shell.bus.close)
            self.files = JobFiles(self.schedd)
            await self.schedd.listen(Address(Role.SCHEDD, SCHEDD), self.on_request)
            self.runner = self.new_runner(Boot(self.home, "first"))
            await self.runner.start()
            self.runner.extend(Extend(SCHEDD, monotonic() + 600))
            self._ready.set()
            await self._closing.wait()
            await self.runner.stop()
            await self.files.stop()
            for shell in shells:
                shell.cancel_tasks()
