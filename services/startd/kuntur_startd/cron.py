"""Runs the STARTD_CRON scripts. Whatever one does, it costs the startd little time and memory."""

import asyncio
import contextlib
import logging
import os
import signal
import subprocess
import time
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import IO

from kuntur_bus.clock import monotonic
from kuntur_classad import ClassAd, Expr
from kuntur_config.running import kill_group
from kuntur_pool.deputy import until_exit
from kuntur_startd.scripts import MAX_OUTPUT_BYTES, Mode, Output, Script

log = logging.getLogger(__name__)

_PAUSE_S = 0.1
"""After each read. A script that floods its pipe is made to wait."""
_STDOUT_CHUNK, _STDERR_CHUNK = 4096, 65536
_DRAIN_S = 3.0
"""How long output is read after a script's end: a daemon that it left may hold the pipe."""
_LEAST_REST_S = 1.0

Publish = Callable[[str, list[ClassAd]], None]
"""Takes a script's name and all of its sets of attributes."""


class Cron:
    def __init__(
        self, publish: Publish, holds: Callable[[Expr], bool], variables: Mapping[str, str]
    ) -> None:
        """`holds` tests a script's condition, and `variables` go into its environment."""
        self.publish, self.holds, self.variables = publish, holds, variables
        self._jobs: dict[str, _Job] = {}

    def configure(self, scripts: Sequence[Script]) -> None:
        """A script whose knobs are unchanged carries on. One that is gone takes its attributes."""
        earlier, self._jobs = self._jobs, {}
        for script in scripts:
            job = earlier.pop(script.name, None)
            if job and job.script == script and not script.rerun_on_reload:
                if script.hang_up_on_reload and job.process:
                    os.kill(job.process.pid, signal.SIGHUP)
            else:
                if job:
                    job.task.cancel()
                job = _Job(script, self)
            self._jobs[script.name] = job
        for name, job in earlier.items():
            job.task.cancel()
            self.publish(name, [])

    async def stop(self) -> None:
        tasks = [job.task for job in self._jobs.values()]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


class _Job:
    def __init__(self, script: Script, cron: Cron) -> None:
        self.script = script
        self.process: subprocess.Popen[bytes] | None = None
        self._cron = cron
        self._output = Output(script)
        self._fault = ""
        self._last_words = b""
        self.task = asyncio.create_task(self._repeat())

    async def _repeat(self) -> None:
        script = self.script
        while True:
            began = monotonic()
            if script.condition is None or self._cron.holds(script.condition):
                self._publish(await self._attempt())
            if script.mode is Mode.ONE_SHOT:
                return
            if script.mode is Mode.PERIODIC:
                await asyncio.sleep(max(began + script.period_s - monotonic(), _PAUSE_S))
            else:
                await asyncio.sleep(max(script.period_s, _LEAST_REST_S))

    async def _attempt(self) -> str:
        """What went wrong, if anything."""
        script = self.script
        self._output.begin()
        self._last_words = b""
        fault = ""
        try:
            async with asyncio.timeout(script.timeout_s):
                status = await self._run()
            if status < 0:
                fault = f"it died of signal {-status}"
            else:
                # A health check may well exit with 1 after saying what is wrong.
                self._output.end(time.time())
                fault = f"it exited with status {status}" if status else ""
        except* TimeoutError:
            fault = f"it was killed after {script.timeout_s} s"
        except* OverflowError:
            fault = f"it wrote more than {MAX_OUTPUT_BYTES // 1024} KiB of attributes"
        except* (OSError, ValueError) as errors:
            fault = f"it cannot be run: {errors.exceptions[0]}"
        if fault and (said := self._last_words.decode(errors="replace").strip()):
            fault += f"; it said: {said.splitlines()[-1]}"
        return fault or self._output.fault

    def _start(self) -> subprocess.Popen[bytes]:
        script = self.script
        return subprocess.Popen(
            script.argv,
            cwd=script.directory,
            env={**os.environ, **script.environment, **self._cron.variables},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )

    async def _run(self) -> int:
        self.process = process = self._start()
        try:
            async with asyncio.TaskGroup() as group:
                readers = [group.create_task(self._read_stdout(process.stdout))]
                readers.append(group.create_task(self._read_stderr(process.stderr)))
                await until_exit(process.pid)
                kill_group(process.pid)
                for late in (await asyncio.wait(readers, timeout=_DRAIN_S))[1]:
                    late.cancel()
        finally:
            self.process = None
            kill_group(process.pid)
            await until_exit(process.pid)
            status = process.wait()
        return status

    async def _read_stdout(self, pipe: IO[bytes] | None) -> None:
        async with contextlib.aclosing(_chunks(pipe, _STDOUT_CHUNK)) as chunks:
            async for chunk in chunks:
                if self._output.feed(chunk, time.time()):
                    continuous = self.script.mode is Mode.WAIT_FOR_EXIT
                    self._publish(self._output.fault if continuous else self._fault)

    async def _read_stderr(self, pipe: IO[bytes] | None) -> None:
        async with contextlib.aclosing(_chunks(pipe, _STDERR_CHUNK)) as chunks:
            async for chunk in chunks:
                self._last_words = (self._last_words + chunk)[-200:]

    def _publish(self, fault: str) -> None:
        name = self.script.name
        if fault and fault != self._fault:
            log.warning("STARTD_CRON_%s (%s): %s", name, self.script.argv[0], fault)
        self._fault = fault
        report = [ClassAd({f"CronError_{name}": fault})] if fault else []
        self._cron.publish(name, self._output.sets + report)


async def _chunks(pipe: IO[bytes] | None, size: int) -> AsyncGenerator[bytes, None]:
    assert pipe is not None
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    with pipe:
        while True:
            loop.add_reader(pipe, readable.set)
            try:
                await readable.wait()
            finally:
                loop.remove_reader(pipe)
            readable.clear()
            if not (chunk := os.read(pipe.fileno(), size)):
                return
            yield chunk
            await asyncio.sleep(_PAUSE_S)
