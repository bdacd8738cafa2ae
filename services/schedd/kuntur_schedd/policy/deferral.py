"""Jobs that start at a set time. The startd does the waiting; this keeps their dates."""

from kuntur_classad import ClassAd, InputError
from kuntur_jobspec.cron import CRON_FIELDS, Schedule
from kuntur_proto.jobs import HoldCode
from kuntur_schedd.policy.trial import Trial, named
from kuntur_schedd.records import Effect, Ruling


def applies(trial: Trial) -> bool:
    return trial.number("DeferralTime") is not None or is_scheduled(trial)


def is_scheduled(trial: Trial) -> bool:
    return any(trial.has(name) for name in CRON_FIELDS)


def examine(trial: Trial) -> Ruling | None:
    """An idle job that can no longer start in time is held, unless its schedule has more dates."""
    start, window_s = trial.number("DeferralTime"), max(trial.number("DeferralWindow") or 0, 0)
    if start is not None and int(trial.at) < start + window_s:
        return None
    if is_scheduled(trial):
        return next_date(trial)
    rule = trial.own_rule("DeferralTime", "time() >= DeferralTime + (DeferralWindow ?: 0)")
    missed = f"no slot took the job by its {named(rule)}, nor within"
    if trial.number("NumJobStarts"):
        missed = f"the job has to start again, but it is past its {named(rule)} and"
    reason = (
        f"{missed} its deferral_window of {window_s:.0f} s; "
        "edit DeferralTime or DeferralWindow, and release it"
    )
    return trial.ruling(Effect.HOLD, rule, reason, HoldCode.MISSED_DEFERRAL)


def next_date(trial: Trial) -> Ruling:
    fields = [name for name in CRON_FIELDS if name in trial.ad]
    rule = trial.own_rule(fields[0], f"{{{', '.join(fields)}}}")
    try:
        start = Schedule.read({name: trial.value(name) for name in fields}).next_after(trial.at)
    except InputError as error:
        return trial.ruling(Effect.HOLD, rule, error.diagnostic.message, HoldCode.INVALID_CRON)
    return trial.ruling(Effect.DEFER, rule, "", changes=ClassAd({"DeferralTime": start}))
