"""The users of a soak: they submit, meddle, follow the events and ask questions."""

import asyncio
import contextlib
import itertools
import warnings
from collections import Counter, defaultdict

import kuntur
from tests.soak.workload import LEDGER, USER_LOGS

INPUT = "an input\n"
_BACKLOG_JOBS = 200
_QUESTION_S = 0.5
_VIEWS = ("overview", "jobs", "machines", "shares", "routes", "events")


class Traffic:
    def __init__(self, client, work):
        self.orders = {}
        """By cluster."""
        self.submitted = self.ended = self.questions = 0
        self.endings = defaultdict(list)
        """By job, as the events tell them. The router's copies are among them."""
        self.faults = []
        self._client, self._work = client, work
        self._has_submitted_all = False
        self._open = {}
        self._early = Counter()
        self._news = asyncio.Condition()
        (work / "out").mkdir()
        (work / "input").write_text(INPUT)

    @property
    def is_over(self):
        return self._has_submitted_all and not self._open

    async def until(self, condition):
        async with self._news:
            await self._news.wait_for(condition)

    async def submit(self, orders):
        async with asyncio.TaskGroup() as tasks:
            for order in orders:
                await self.until(lambda: self.submitted - self.ended < _BACKLOG_JOBS)
                text = order.submit_text(self._work)
                with warnings.catch_warnings(action="ignore"):
                    cluster = await self._client.submit(text=text, spool=order.kind == "spooled")
                self.orders[cluster.id] = order
                self.submitted += order.size
                self._open[cluster.id] = order.size
                await self._count(cluster.id, self._early.pop(cluster.id, 0))
                tasks.create_task(self._see_through(cluster, order))
            self._has_submitted_all = True
            await self._tell()

    async def follow_events(self):
        types = ("job.finished", "job.removed")
        async for _, event in self._client.events(since=0, types=types, follow=True):
            cluster, first, count = (event.data[name] for name in ("cluster", "proc", "count"))
            for proc in range(first, first + count):
                self.endings[f"{cluster}.{proc}"].append(event.data.get("exit_code"))
            await self._count(cluster, count)

    async def ask_questions(self, visitor):
        """Each constraint is new, and each command line is a connection of its own."""
        for number in itertools.count():
            await asyncio.sleep(_QUESTION_S)
            async with kuntur.Client(self._client.pool) as client:
                constraint = f"RequestMemory != {1000 + number}"
                ask = (client.queue, client.history, client.ads, client.shares)[number % 4]
                await ask(constraint=constraint, limit=20)
                if self._open and number % 4 == 0:
                    with contextlib.suppress(kuntur.RefusedError):  # History has dropped it.
                        await client.why(next(reversed(self._open)))
            if number % 4 == 1:
                await asyncio.to_thread(visitor.ask, _VIEWS[number // 4 % len(_VIEWS)])
            self.questions += 1

    def unfinished(self):
        return {cluster: self.orders[cluster].kind for cluster in self._open}

    def audit(self):
        """What the jobs wrote themselves, their user logs and the events must all agree."""
        ran = Counter((self._work / LEDGER).read_text().split())
        logged = Counter()
        for number in range(USER_LOGS):
            with (self._work / f"user{number}.log").open() as log:
                ids = (line[5 : line.index(")")] for line in log if line[:5] in ("005 (", "009 ("))
                logged.update("{}.{}".format(*map(int, id.split("."))) for id in ids)
        for cluster, order in self.orders.items():
            for job in (f"{cluster}.{proc}" for proc in range(order.size)):
                found = ran[job], self.endings[job], logged[job]
                if found != (order.runs, [order.ending], 1):
                    yield "{} job {} ran {} times, ended as {}, and has {} logged ends".format(
                        order.kind, job, *found
                    )

    async def _count(self, cluster, jobs):
        if cluster not in self.orders:
            self._early[cluster] += jobs
            return
        self.ended += jobs
        self._open[cluster] = self._open.get(cluster, 0) - jobs
        if self._open[cluster] <= 0:
            del self._open[cluster]
        await self._tell()

    async def _tell(self):
        async with self._news:
            self._news.notify_all()

    async def _see_through(self, cluster, order):
        match order.kind:
            case "held":
                await cluster.edit({"Revised": order.number})
                await cluster.release(f"order {order.number} is due")
            case "removed":
                await cluster.why()
                await cluster.hold(f"order {order.number} is stuck")
                await cluster.remove(f"order {order.number} is off")
            case "killed":
                async with contextlib.aclosing(self._client.progress(cluster.id)) as tallies:
                    await anext(tally async for tally in tallies if tally.running)
                await cluster.remove()
        await self.until(lambda: cluster.id not in self._open)
        if order.kind == "spooled":
            self.faults += (await cluster.fetch()).problems
        for proc in range(order.size if order.returns_files else 0):
            output = self._work / "out" / f"{cluster.id}.{proc}"
            if not output.exists() or output.read_text() != INPUT:
                self.faults.append(f"{order.kind} job {output.name} has not returned its output")
            output.unlink(missing_ok=True)
