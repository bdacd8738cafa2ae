"""A user who submits, holds, releases and removes, and retries as the client does."""

from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_jobspec.attributes.universes import Universe
from kuntur_proto.commands import (
    Act,
    Acted,
    Action,
    ClusterReserved,
    ReservationLost,
    ReserveCluster,
    Selection,
    Submit,
    Submitted,
)
from kuntur_proto.subjects import Address, Principal, Role
from kuntur_proto.wire import Refusal, SlowDown
from tests.simulation.ledger import HOME
from tests.simulation.world import Inbox, Process

POLICIES = (
    {"OnExitRemove": Expr("NumJobCompletions >= 2")},
    {"OnExitHold": Expr("NumJobCompletions == 1"), "PeriodicRelease": True},
    {"PeriodicHold": Expr("JobStatus == 2 && (NumHolds ?: 0) < 3"), "PeriodicRelease": True},
    {"PeriodicVacate": Expr("NumJobStarts < 3 && RemoteWallClockTime > 1")},
    {"PeriodicRemove": Expr("time() - QDate > 15"), "PeriodicRelease": True},
    {"LeaveJobInQueue": Expr("time() - CompletionDate < 5 && time() >= CompletionDate")},
    {"JobLeaseDuration": 25},
    {"JobLeaseDuration": 60},
)
_REQUIREMENTS = (
    "TARGET.Cpus >= RequestCpus",
    "TARGET.Cpus >= RequestCpus && !isString(MY.RemoteHost)",
)
"""The second is true of the job as it is matched, and false once its run is logged."""


class User(Process):
    def __init__(self, world, ledger, name):
        super().__init__(world, Principal(Role.USER, name))
        self.errands = 0
        self._ledger = ledger

    def plan(self, within_s, way, *, meddles):
        """`way` has attributes that may send the jobs elsewhere."""
        self.run_errand(self._errand(self.world.random.uniform(0, within_s), way, meddles))

    def run_errand(self, work):
        async def counted():
            await work
            self.errands -= 1

        self.errands += 1
        self.spawn(counted())

    async def _errand(self, delay_s, way, meddles):
        await self.sleep(delay_s)
        random = self.world.random
        cluster = await self.submit(self._jobs(way, meddles))
        selection = Selection(clusters=(cluster,))
        for _ in range(random.randrange(3) if meddles else 0):
            await self.sleep(random.uniform(0, 6))
            if self.world.chance(0.3):
                await self.act(Action.VACATE, selection)
                continue
            await self.act(Action.HOLD, selection)
            await self.sleep(random.choice([0, 3]))
            await self.act(Action.RELEASE, selection)
        if meddles and self.world.chance(0.2):
            await self.sleep(random.uniform(0, 10))
            self._ledger.removable.add(cluster)
            if force := self.world.chance(0.3):
                self._ledger.abandoned.add(cluster)
            await self.act(Action.REMOVE, selection, force=force)

    def _jobs(self, way, meddles):
        random = self.world.random
        shared = ClassAd(
            {
                "Cmd": "/bin/work",
                "Iwd": "/work",
                "UserLog": "/work/log",
                "JobUniverse": Universe.VANILLA.value,
                "JobPrio": random.randrange(2),
                "RequestMemory": random.choice([100, 100, 1500]),
                "RequestDisk": 100,
                "Requirements": Expr(random.choice(_REQUIREMENTS)),
                "ShouldTransferFiles": random.choice(["YES", "NO"]),
                **way,
            }
        )
        if self.world.chance(0.3):
            shared["ConcurrencyLimits"] = "licence"
        longest_s = [way["LongestRun"]] if "LongestRun" in way else [0.01, 1, 5, 30]
        rows = [
            (random.choice([1, 1, 2]), random.choice(longest_s) * random.random())
            for _ in range(random.randint(1, 4))
        ]
        policy = {}
        for _ in range(random.randrange(3) if meddles else 0):
            policy |= random.choice(POLICIES)
        # As columns, so that the ledger finds them in history.
        rows = [(*row, *policy.values()) for row in rows]
        return AdTable(shared, ("RequestCpus", "Duration", *policy), rows)

    async def submit(self, jobs):
        key, answer = self.world.new_id("submission"), None
        while not isinstance(answer, Submitted):
            cluster = (await self._ask(ReserveCluster(key), ClusterReserved)).cluster
            rows = [(*row, cluster, proc) for proc, row in enumerate(jobs.rows)]
            marked = AdTable(jobs.shared, (*jobs.columns, "HomeCluster", "HomeProc"), rows)
            answer = await self._ask(Submit(key, cluster, marked), Submitted | ReservationLost)
        self.tell(f"is told of {answer.count} jobs in cluster {answer.cluster}")
        self._ledger.on_acknowledged(key, answer.cluster, answer.count)
        return answer.cluster

    async def act(self, action, selection, schedd=HOME, *, force=False):
        command = Act(self.world.new_id("action"), action, selection, force=force)
        answer = await self._ask(command, Acted, schedd)
        which = " ".join(map(str, selection.clusters or selection.jobs))
        self.tell(f"is told by {schedd} that {action} changed {answer.changed} of {which}")

    async def _ask(self, command, kinds, schedd=HOME):
        answers = []
        inbox = Inbox(
            self, kinds | SlowDown, lambda a: isinstance(a, SlowDown) or answers.append(a)
        )
        while not answers:
            self.world.send(self, Address(Role.SCHEDD, schedd), command, inbox)
            await self.sleep(0.05)
            if not answers:
                await self.sleep(1)
        self.world.require(not isinstance(answers[0], Refusal), f"{self.id} gets {answers[0]}")
        return answers[0]
