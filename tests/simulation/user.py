"""A user who submits, holds, releases and removes, and retries as the client does."""

from dataclasses import dataclass

from kuntur_classad import AdTable, ClassAd, Expr
from kuntur_proto.commands import Act, Action, ReserveCluster, Selection, Submit, Submitted
from kuntur_proto.subjects import Address, Principal, Role
from tests.simulation.schedd import NAME
from tests.simulation.world import Process

POLICIES = (
    {"OnExitRemove": Expr("NumJobCompletions >= 2")},
    {"OnExitHold": Expr("NumJobCompletions == 1"), "PeriodicRelease": True},
    {"PeriodicHold": Expr("JobStatus == 2 && (NumHolds ?: 0) < 3"), "PeriodicRelease": True},
    {"PeriodicVacate": Expr("NumJobStarts < 3 && RemoteWallClockTime > 1")},
    {"PeriodicRemove": Expr("time() - QDate > 15"), "PeriodicRelease": True},
    {"LeaveJobInQueue": Expr("time() - CompletionDate < 10")},
    {"JobLeaseDuration": 25},
    {"JobLeaseDuration": 60},
)


@dataclass
class Inbox:
    user: "User"
    answer: object = None


class User(Process):
    def __init__(self, world, ledger, name):
        super().__init__(world, Principal(Role.USER, name))
        self.errands = 0
        self._ledger = ledger

    def receive(self, sender, message, inbox):
        inbox.answer = inbox.answer or message

    def plan(self, within_s, *, meddles):
        self.errands += 1
        self.spawn(self._errand(self.world.random.uniform(0, within_s), meddles))

    async def _errand(self, delay_s, meddles):
        await self.sleep(delay_s)
        cluster = await self.submit(self._jobs(meddles))
        selection, random = Selection(clusters=(cluster,)), self.world.random
        for _ in range(random.randrange(3) if meddles else 0):
            await self.sleep(random.uniform(0, 8))
            await self._act(Action.HOLD, selection)
            await self.sleep(random.choice([0, 3]))
            await self._act(Action.RELEASE, selection)
        if meddles and self.world.chance(0.2):
            await self.sleep(random.uniform(0, 15))
            self._ledger.removable.add(cluster)
            await self._act(Action.REMOVE, selection)
        self.errands -= 1

    def _jobs(self, meddles):
        random = self.world.random
        shared = ClassAd(
            {
                "Cmd": "/bin/work",
                "Iwd": "/work",
                "UserLog": "/work/log",
                "JobPrio": random.randrange(2),
                "RequestMemory": 100,
                "RequestDisk": 100,
                "Requirements": Expr("TARGET.Cpus >= RequestCpus"),
                "ShouldTransferFiles": random.choice(["YES", "NO"]),
            }
        )
        if self.world.chance(0.3):
            shared["ConcurrencyLimits"] = "licence"
        rows = [
            (random.choice([1, 1, 2]), random.choice([0.01, 1, 5, 40]) * random.random())
            for _ in range(random.randint(1, 6))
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
            reserved = await self._ask(ReserveCluster(key))
            cluster = reserved.cluster
            answer = await self._ask(Submit(key, cluster, jobs))
        self.tell(f"is told of {answer.count} jobs in cluster {answer.cluster}")
        self._ledger.on_acknowledged(key, answer.cluster, answer.count)
        return answer.cluster

    async def _act(self, action, selection):
        answer = await self._ask(Act(self.world.new_id("action"), action, selection))
        self.tell(f"is told that {action} changed {answer.changed} of {selection.clusters}")

    async def _ask(self, command):
        inbox = Inbox(self)
        while not inbox.answer:
            self.world.send(self, Address(Role.SCHEDD, NAME), command, inbox)
            await self.sleep(0.05)
            if not inbox.answer:
                await self.sleep(1)
        return inbox.answer
