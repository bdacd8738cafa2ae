"""What becomes of a job whose copy has ended without a result."""

from kuntur.plugins import Sighting
from kuntur_job_router.core.desk import Desk
from kuntur_proto.jobs import Evicted, Failed, HoldCode, JobId, Outcome, Usage
from kuntur_proto.reasons import clip

MOST_HOLDS = 3
"""A job whose copies are held so often in a row is itself at fault, and its owner must see it."""


def merged(before: Sighting, seen: Sighting, started: bool) -> Sighting:
    """A site may know little about a copy that has gone. What it said before still holds."""
    return Sighting(
        seen.run,
        seen.state,
        seen.remote_id or before.remote_id,
        seen.outcome,
        max(seen.starts, before.starts, int(started)),
        seen.host,
        before.usage if seen.usage == Usage() else seen.usage,
        before.ad if seen.ad is None else seen.ad,
    )


def failure_of(seen: Sighting) -> Failed:
    if isinstance(seen.outcome, Failed):
        return seen.outcome
    reason = f"its site reports the copy as {seen.state.name.lower()}, and gives no reason"
    return Failed(reason, HoldCode.UNSPECIFIED)


def judge_gone(
    desk: Desk, job: JobId, route: str | None, seen: Sighting, blame: Failed | None
) -> tuple[Outcome, bool]:
    """How to close the handover, and whether that counts against the route."""
    existed = bool(seen.remote_id)
    failure = blame or (seen.outcome if isinstance(seen.outcome, Failed) else None)
    if failure is None:
        outcome = seen.outcome if isinstance(seen.outcome, Evicted) else Evicted("the copy is gone")
        desk.memory.strike(job, outcome.reason, desk.now.mono, grace=1)
        # One that never arrived was lost in a restart, which is no fault of the route's.
        return outcome, existed
    what = "was held" if existed else "was refused"
    reason = clip(f"its copy {what}: {failure.reason}")
    strikes = desk.memory.strike(job, reason, desk.now.mono, grace=existed)
    if route is None:
        return failure, True
    if not existed and failure.code in _FAULTS_OF_THE_JOB:
        return failure, False
    strikes.holds += existed
    if existed and (not desk.policy.release_on_hold or strikes.holds >= MOST_HOLDS):
        strikes.holds = 0
        return failure, True
    return Evicted(reason, failure.verdict), True


_FAULTS_OF_THE_JOB = (
    HoldCode.CANNOT_OPEN_INPUT,
    HoldCode.TRANSFER_INPUT_ERROR,
    HoldCode.INITIAL_DIRECTORY_ERROR,
    HoldCode.CANNOT_ACCESS_ACCOUNT,
)
"""Its inputs cannot be read, so no other route would do better."""
