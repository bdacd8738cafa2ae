"""What becomes of a job whose run has ended: it completes, is tried again, or is held."""

import re

from kuntur_bus.errors import RefusedError
from kuntur_classad import AdTable, ClassAd, InputError, Stored, is_true, parse_expr
from kuntur_jobspec.attributes.rules import RULES
from kuntur_proto.claims import Ended
from kuntur_proto.jobs import Exited, Failed, JobStatus
from kuntur_schedd import attributes
from kuntur_schedd.admission.requirements import check_requirements
from kuntur_schedd.policy import deferral
from kuntur_schedd.policy.periodic import running_ad
from kuntur_schedd.policy.trial import Trial, named
from kuntur_schedd.queue import Run, overlay
from kuntur_schedd.records import Effect, Ruling, RunEnded
from kuntur_schedd.settings import Settings

_STATEMENT = re.compile(r"(?:REQUIREMENTS|(?:EVAL)?SET (?P<name>\w+)) (?P<expression>.+)", re.S)
_MOST_STATEMENTS = 10


def decide(run: Run, result: Ended, settings: Settings, at: float) -> RunEnded:
    job, outcome, site = run.job, result.outcome, settings.policy
    overruled = job.status in (JobStatus.HELD, JobStatus.REMOVED)
    if overruled or not (site.rules or job.cluster.has_rules):
        return RunEnded(at, result)
    # A job that was held and released may get to its end before the order to stop gets to it.
    ad = overlay(running_ad(run, result.usage), {"JobStatus": int(JobStatus.RUNNING)})
    match outcome:
        case Exited():
            trial = Trial(
                job, overlay(ad, attributes.on_exited(ad, outcome, result.usage)), site, at
            )
            with trial.budget:
                ruling = _on_exit(trial, outcome) or trial.hold_if_too_costly()
                return RunEnded(at, result, ruling, stays=not ruling and _stays(trial))
        case Failed():
            cause = {"VacateReasonCode": outcome.code, "VacateReasonSubCode": outcome.subcode}
            trial = Trial(job, overlay(ad, cause), site, at)
            with trial.budget:
                return RunEnded(at, result, _with_more(trial, outcome, settings))
    return RunEnded(at, result)


def _stays(trial: Trial) -> bool:
    done = {"JobStatus": int(JobStatus.COMPLETED), "CompletionDate": int(trial.at)}
    return is_true(overlay(trial.ad, done).evaluate("LeaveJobInQueue", now=trial.at))


def _on_exit(trial: Trial, exited: Exited) -> Ruling | None:
    ruling = (
        trial.first_true(Effect.HOLD, "PeriodicHold")
        or trial.first_true(Effect.REMOVE, "PeriodicRemove")
        or trial.first_true(Effect.HOLD, "OnExitHold")
    )
    if ruling or not _runs_again(trial, exited):
        return ruling
    how = f"signal {exited.signal}" if exited.signal is not None else f"code {exited.code}"
    rule = trial.own_rule("OnExitRemove")
    reason = f"it exited with {how}, and {named(rule)} has it run again"
    changes = deferral.next_date(trial).changes if deferral.is_scheduled(trial) else None
    return trial.ruling(Effect.RETRY, rule, reason, changes=changes)


def _runs_again(trial: Trial, exited: Exited) -> bool:
    """A `retry_until` that is undefined, as after a signal, makes all of OnExitRemove so."""
    if (remove := trial.number("OnExitRemove")) is not None:
        return remove == 0
    if not trial.has("OnExitRemove") or attributes.has_succeeded(trial.ad, exited):
        return False
    return 0 < (trial.number("NumJobCompletions") or 0) <= (trial.number("JobMaxRetries") or 0)


def _with_more(trial: Trial, failure: Failed, settings: Settings) -> Ruling | None:
    """In place of a hold, if one of the transforms that submit wrote raises a request."""
    for request in dict.fromkeys(trial.ad.string("TransformOnEvict", now=trial.at).split()):
        if f"TransformBody_{request}" not in RULES:
            continue
        changes = _transformed(trial, request, settings)
        before = trial.ad.integer(request, now=trial.at)
        after = ClassAd(changes, trial.ad).integer(request, now=trial.at)
        if after > before:
            rule = trial.own_rule(f"TransformBody_{request}", f"{request} < {after}")
            reason = f"{named(rule)} raises {request} from {before} to {after}: {failure.reason}"
            return trial.ruling(Effect.RETRY, rule, reason, changes=ClassAd(changes))
    return None


def _transformed(trial: Trial, request: str, settings: Settings) -> dict[str, Stored]:
    """Nothing, unless the site would let the job's owner make the same change with an edit.

    The body is its owner's text. So only the statements that submit writes are understood, as
    expressions under the trial's budget: a transform's macros and patterns have no such bound.
    """
    rules, at = settings.admission, trial.at
    allowed = {request.lower(), f"retry{request.lower()}index"}
    allowed -= rules.immutable.keys | rules.protected.keys
    lines = trial.ad.string(f"TransformBody_{request}", now=at).split("\x1e")
    changes: dict[str, Stored] = {}
    try:
        for line in lines[:_MOST_STATEMENTS]:
            if not (statement := _STATEMENT.fullmatch(line)):
                return {}
            name, expression = statement["name"], parse_expr(statement["expression"])
            value = expression.evaluate(ClassAd(changes, trial.ad), now=at)
            if name is None:
                if not is_true(value):
                    return {}
            elif name.lower() in allowed and isinstance(value, int | float) and 0 <= value < 2**62:
                changes[name] = int(value)
        after = AdTable(ClassAd(changes, trial.ad).copy(), (), [()])
        check_requirements(rules.requirements, after, ClassAd(), at, allowed)
    except (InputError, RefusedError):
        return {}
    return changes
