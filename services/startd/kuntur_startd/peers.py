"""The startd's view of each schedd: one lease, its claims, and the results not yet committed."""

from dataclasses import dataclass, field

from kuntur_bus.feeds import RETRY_S
from kuntur_proto.claims import Ended, Grant, Holding, Report, Started, renewal_interval_s
from kuntur_startd.instructions import RunKey
from kuntur_startd.policy.tenure import Tenure
from kuntur_startd.slots import ClaimedSlot


@dataclass(slots=True, eq=False)
class OpenClaim:
    id: str
    slot: ClaimedSlot
    tenure: Tenure
    submitter: str = ""
    last_run: int = 0
    lease_s: float = 0.0
    """Of `last_run`."""
    closing: bool = False
    """It takes no more runs, and closes when the active one ends."""

    @property
    def active(self) -> bool:
        """`last_run` was launched and has not ended."""
        return self.tenure.stint is not None

    @property
    def key(self) -> RunKey:
        return RunKey(self.slot.schedd, self.id, self.last_run)

    @property
    def started(self) -> Started | None:
        stint = self.tenure.stint
        if stint is None or stint.usage is None:
            return None
        return Started(self.id, self.last_run, stint.usage, stint.turns, stint.turned_by)


@dataclass(slots=True, eq=False)
class Peer:
    name: str
    epoch: int = 0
    claims: dict[str, OpenClaim] = field(default_factory=dict)
    results: dict[tuple[str, int], Ended] = field(default_factory=dict)
    reports: list[Report] = field(default_factory=list)
    stamp: float = float("-inf")
    """When the latest message was sent that the schedd is known to have received."""
    lease_s: float = 0.0
    deadline: float = float("-inf")
    """As the watchdog has it."""
    repeat_at: float = 0.0
    repeated_at: float = 0.0
    """When the schedd was last told everything. A new run renews the lease, but tells no usage."""

    def take_grant(self, grant: Grant) -> bool:
        """Whether the deadline has moved.

        No run may outlive its own lease, whatever the schedd grants, so the shortest counts.
        Small steps forward are not worth waking the watchdog for.
        """
        running = [claim.lease_s for claim in self.claims.values() if claim.active]
        self.lease_s = min([grant.duration_s, *running])
        self.stamp = max(self.stamp, grant.stamp)
        deadline = self.stamp + self.lease_s
        if 0 <= deadline - self.deadline < min(1.0, self.lease_s / 20):
            return False
        self.deadline = deadline
        return True

    def needs_repeat(self, now: float) -> bool:
        """Whether a renewal is due, or an answer overdue."""
        if now < self.repeat_at:
            return False
        idle = any(not claim.active for claim in self.claims.values())
        since = min(self.stamp, self.repeated_at)
        renew = self.claims and now >= since + renewal_interval_s(self.lease_s)
        return bool(self.results or idle or renew)

    def repeat_everything(self, now: float) -> None:
        self.reports += filter(None, (claim.started for claim in self.claims.values()))
        self.reports += self.results.values()
        self.reports.append(Holding({id: claim.last_run for id, claim in self.claims.items()}))
        self.repeated_at = now
        self.await_answer(now)

    def await_answer(self, now: float) -> None:
        self.repeat_at = now + min(RETRY_S, self.lease_s / 6 or RETRY_S)
