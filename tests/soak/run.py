"""One soak: a pool, the traffic, the samples, and the checks once the pool is idle."""

import asyncio
import contextlib
import itertools
import math
import os
import time
from dataclasses import dataclass, field
from datetime import datetime

import kuntur
from tests.pool_fixture import EVERY_SERVICE, Pool
from tests.soak import flatness, gauges
from tests.soak.gauges import Gauge
from tests.soak.traffic import Traffic
from tests.soak.workload import ROUTE, orders
from tests.web.visitor import Visitor

SAMPLES = 96
_LEAST_SAMPLES = 12
_STALL_S = 300
_IDLE_PATIENCE_S = 60
_HISTORY_BYTES_PER_JOB = 100
"""A job takes about ten times this, so history is full within the warm-up."""


@dataclass
class Report:
    jobs: int
    retention_s: int
    history_bytes: int
    ended: int = 0
    clusters: int = 0
    questions: int = 0
    wall_s: float = 0.0
    in_history: int = 0
    events_gone_s: float = 0.0
    cpu_s: dict = field(default_factory=dict)
    samples: list = field(default_factory=list)
    judgements: list = field(default_factory=list)
    faults: list = field(default_factory=list)


def soak(folder, jobs, retention_s, seed=0, on_sample=lambda report: None, within_s=math.inf):
    """After `within_s` it submits no more, and judges what has been done."""
    deadline = time.monotonic() + within_s
    in_time = itertools.takewhile(lambda _: time.monotonic() < deadline, orders(jobs, seed))
    report = Report(jobs, retention_s, max(jobs * _HISTORY_BYTES_PER_JOB, flatness.MIB))
    config = f"NUM_CPUS = {flatness.SLOTS}\nMEMORY = 65536\nEVENT_RETENTION = {retention_s}\n"
    config += f"MAX_HISTORY_LOG = {report.history_bytes}\n"
    with contextlib.closing(Pool(folder, EVERY_SERVICE + ROUTE + config)) as pool:
        visitor = Visitor(pool.up().kuntur("dashboard").stdout).sign_in()
        asyncio.run(_Soak(pool, report, on_sample).run(in_time, visitor))
    return report


class _Soak:
    def __init__(self, pool, report, on_sample):
        self._pool, self._directory = pool, pool.directory
        self._report, self._on_sample = report, on_sample

    async def run(self, orders, visitor):
        report, directory = self._report, self._directory
        async with (
            kuntur.Client(directory.path) as client,
            gauges.archivist(directory) as self._bus,
        ):
            traffic = Traffic(client, self._pool.work)
            began, cpu_s = time.monotonic(), gauges.cpu_seconds(directory)
            async with asyncio.TaskGroup() as tasks:
                submitting = tasks.create_task(traffic.submit(orders))
                readers = traffic.follow_events(), traffic.ask_questions(visitor)
                readers = list(map(tasks.create_task, readers))
                await self._keep_sampling(traffic)
                await submitting
                for reader in readers:
                    reader.cancel()
            report.wall_s = time.monotonic() - began
            report.cpu_s = gauges.cpu_seconds(directory) - cpu_s
            report.clusters, report.questions = len(traffic.orders), traffic.questions
            await self._check_idle(client, traffic)
        report.faults += [*traffic.faults, *traffic.audit(), *self._upsets()]
        if len(report.samples) < _LEAST_SAMPLES:
            report.faults.append("too few of the jobs have ended in the time to tell what grows")
            return
        limits = flatness.limits(report.history_bytes, report.retention_s)
        report.judgements = list(flatness.judge(report.samples, limits))
        report.faults += [f"the {j.gauge} is not flat" for j in report.judgements if not j.passes]

    async def _keep_sampling(self, traffic):
        for number in range(1, SAMPLES + 1):
            due = self._report.jobs * number // SAMPLES
            try:
                async with asyncio.timeout(_STALL_S):
                    await traffic.until(lambda due=due: traffic.ended >= due or traffic.is_over)
            except TimeoutError:
                raise AssertionError(f"these clusters are stuck: {traffic.unfinished()}") from None
            self._report.ended = traffic.ended
            if traffic.ended < due:
                return
            self._report.samples.append(await self._sample())
            self._on_sample(self._report)

    async def _sample(self):
        now, states = time.time(), await gauges.stream_states(self._bus)
        events = states["events"]
        oldest = datetime.fromisoformat(events["first_ts"]).timestamp() if events["bytes"] else now
        return {
            **gauges.read_processes(self._directory),
            **gauges.read_streams(states),
            **gauges.read_disk(self._directory, states),
            Gauge("age", "the oldest event"): now - oldest,
        }

    async def _check_idle(self, client, traffic):
        """Nothing is written now that could push old things out."""
        report = self._report

        async def comes_true(fault, condition, within_s=_IDLE_PATIENCE_S):
            deadline = time.monotonic() + within_s
            while not await condition():
                if time.monotonic() > deadline:
                    report.faults.append(f"in the idle pool, {fault}")
                    return
                await asyncio.sleep(0.25)

        async def is_empty(stream):
            return not (await gauges.stream_states(self._bus))[stream]["messages"]

        async def has_no_jobs():
            return not await client.queue(limit=1)

        async def has_no_files():
            execute = self._directory.config().text("EXECUTE")
            names = (name for _, _, names in os.walk(execute) for name in names)
            return ".job.ad" not in names

        began = time.monotonic()
        await comes_true("the queue has jobs", has_no_jobs)
        await comes_true("scratch directories are left", has_no_files)
        await comes_true("the spool has files", lambda: is_empty("spool"))
        within_s = report.retention_s + _IDLE_PATIENCE_S
        await comes_true("events outlive EVENT_RETENTION", lambda: is_empty("events"), within_s)
        report.events_gone_s = time.monotonic() - began
        await self._check_history(client, traffic)

    async def _check_history(self, client, traffic):
        """It has the latest jobs without a gap, and has dropped others only for want of room."""
        report = self._report
        ads = await client.history(attributes=("ClusterId", "ProcId"))
        kept = [f"{ad['ClusterId']}.{ad['ProcId']}" for ad in ads]
        report.in_history = len(kept)
        if kept != list(reversed(traffic.endings))[: len(kept)]:
            report.faults.append("history is not the latest jobs, in the order of their ends")
        stream = (await gauges.stream_states(self._bus))["history"]
        has_dropped = stream["first_seq"] > 1
        if has_dropped != (len(kept) < len(traffic.endings)):
            report.faults.append("history's stream and its index differ in what they have dropped")
        if has_dropped and stream["bytes"] < report.history_bytes - flatness.MIB:
            report.faults.append("history has dropped jobs although it has room")

    def _upsets(self):
        for member in self._directory.roster().members:
            if member.restarts:
                yield f"the {member.service} was restarted, which would hide a leak"
        for log in self._directory.log_folder.iterdir():
            if "Traceback" in log.read_text():
                yield f"{log.name} has a traceback"
