"""How the policy stands for a running job, in words. It asks the scene what the table asks it."""

from typing import NamedTuple

from kuntur_classad import unparse
from kuntur_proto.jobs import Failed, JobId
from kuntur_proto.reasons import clip
from kuntur_proto.why import Explanation, describe
from kuntur_startd.policy.scene import Scene
from kuntur_startd.policy.tenure import Phase

_MAX_VALUE_CHARS = 200


class _Obstacle(NamedTuple):
    clause: str
    rule: str
    cure: str


def explain(job: JobId, scene: Scene) -> Explanation:
    tenure, stint, name = scene.tenure, scene.stint, scene.slot.string("Name")
    run_s, suspended_s = tenure.times_s(scene.now)
    pauses = f", and has been suspended for {suspended_s:.0f} s" if stint.turns else ""
    evidence = [f"The slot is {tenure.phase}. The job has run for {run_s:.0f} s{pauses}."]
    if usage := stint.usage:
        evidence.append(
            f"It has used up to {-(-usage.memory_kib // 1024)} of the slot's "
            f"{scene.slot.integer('Memory')} MiB of memory, and {usage.disk_kib} of its "
            f"{scene.slot.integer('Disk')} KiB of disk."
        )
    cause = stint.outcome or tenure.notice
    if cause and cause.verdict:
        evidence.append(describe(f"The verdict is: {cause.verdict.action}.", cause.verdict))
    if stint.outcome:
        return Explanation(_stopping(job, name, scene), tuple(evidence))

    if stint.exited:
        summary = f"Job {job} has finished on {name}, and its outputs are being transferred."
        return Explanation(summary, tuple(evidence))

    summary, advice = f"Job {job} is running on {name}", []
    if tenure.phase is Phase.SUSPENDED and stint.turned_by:
        summary = f"Job {job} is suspended on {name}, because its SUSPEND rule was true"
        evidence.append(_standing(scene, "CONTINUE"))
        advice.append("Nothing is needed: it goes on when CONTINUE is true.")
    elif stint.usage is None:
        summary = f"Job {job} is being prepared on {name}: its program has not started yet"
    if tenure.notice:
        evidence.append(f"It is retiring, and must stop in {scene.safe_s():.0f} s.")

    wanted = next((rule for rule in ("WANT_HOLD", "PREEMPT") if scene.says(rule)), None)
    if wanted and (obstacles := _obstacles(scene, wanted)):
        clauses = " and ".join(obstacle.clause for obstacle in obstacles)
        summary += f"; {wanted} is true, but cannot act while {clauses}"
        evidence += [_standing(scene, rule) for rule in (wanted, *(o.rule for o in obstacles))]
        advice = [f"For {wanted} to act, the machine's admin can {o.cure}" for o in obstacles]
    elif tenure.notice:
        summary += f", and is retiring: {tenure.notice.reason}"
        evidence.append(_standing(scene, "MaxJobRetirementTime"))
    elif wanted:
        summary += f"; {wanted} has just become true, and is about to act"
        evidence.append(_standing(scene, wanted))
    elif tenure.phase is not Phase.SUSPENDED:
        rules = ("PREEMPT", "SUSPEND") if scene.policy.watches_jobs else ()
        evidence += [_standing(scene, rule) for rule in rules if scene.policy.rules[rule].place]
    return Explanation(f"{summary}.", tuple(evidence), tuple(advice))


def _stopping(job: JobId, slot: str, scene: Scene) -> str:
    outcome, left_s = scene.stint.outcome, scene.stint.kill_at - scene.now.mono
    assert outcome is not None
    fate = "held" if isinstance(outcome, Failed) else "evicted"
    patience = f", and has {left_s:.0f} s left to exit" if left_s >= 1 else ""
    return f"Job {job} is being {fate} by {slot}{patience}: {outcome.reason.rstrip('.')}."


def _obstacles(scene: Scene, wanted: str) -> list[_Obstacle]:
    found = []
    if not scene.stint.preempted:
        if not scene.says("PREEMPT"):
            rule = scene.verdict(wanted, "").expression
            rule = f"({rule})" if "?" in rule.replace("=?=", "") else rule
            clause = f"PREEMPT is {_shown(scene, 'PREEMPT')}"
            found.append(_Obstacle(clause, "PREEMPT", f"add: PREEMPT = $(PREEMPT) || {rule}"))
        if scene.tenure.phase is not Phase.SUSPENDED and scene.says("WANT_SUSPEND"):
            cure = "make WANT_SUSPEND false for such a job."
            found.append(_Obstacle("WANT_SUSPEND is true", "WANT_SUSPEND", cure))
    if (safe_s := scene.safe_s()) > 0:
        clause = f"its retirement protects it for another {safe_s:.0f} s"
        cure = "make MaxJobRetirementTime 0 for such a job."
        found.append(_Obstacle(clause, "MaxJobRetirementTime", cure))
    return found


def _standing(scene: Scene, rule: str) -> str:
    return describe(f"{rule} is {_shown(scene, rule)}.", scene.verdict(rule, ""))


def _shown(scene: Scene, rule: str) -> str:
    return clip(unparse(scene.value(rule)), _MAX_VALUE_CHARS)
