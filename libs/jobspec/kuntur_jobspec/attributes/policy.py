"""When a job may start, whose share it uses, how it is stopped, and whether it is tried again."""

import re
import signal
import time

from kuntur_classad import Expr, InputError, Stored, unparse
from kuntur_config.spelling import did_you_mean
from kuntur_jobspec.attributes.universes import WITH_SANDBOX, Universe
from kuntur_jobspec.cron import CRON_FIELDS, Schedule, read_field
from kuntur_jobspec.draft import Attributes, Draft, Step
from kuntur_jobspec.scalars import read_integer, words

DEFERRALS = ("DeferralTime", *CRON_FIELDS)
MIN_LEASE_S = 20

_IDLE, _HELD = 1, 5
_SUBMITTED_ON_HOLD = 15
_MATCHING_S = 5
"""How long before its prep time a deferred job may take a slot."""
_NOTIFICATIONS = ("never", "always", "complete", "error", "start")
_SIGNALS = {
    "kill_sig": "KillSig",
    "remove_kill_sig": "RemoveKillSig",
    "hold_kill_sig": "HoldKillSig",
}
_LIMIT = re.compile(r"[a-z_]\w*(\.[a-z_]\w*)?(:.*)?", re.ASCII)


def _status(job: Draft) -> Attributes:
    if not job.boolean("hold"):
        return {"JobStatus": _IDLE}
    return {
        "JobStatus": _HELD,
        "HoldReason": "submitted on hold at user's request",
        "HoldReasonCode": _SUBMITTED_ON_HOLD,
    }


def _throttles(job: Draft) -> Attributes:
    for command in ("max_idle", "max_materialize"):
        if (limit := job.integer(command)) is not None and limit < 1:
            raise job.refusal(command, f"{command} must be at least 1, or no job would ever start")
    return {}


def _notification(job: Draft) -> Attributes:
    when = job.text("notification").lower() or "never"
    if when not in _NOTIFICATIONS:
        message = f"notification must be one of {', '.join(_NOTIFICATIONS)}, not '{when}'"
        raise job.refusal("notification", message, did_you_mean(when, _NOTIFICATIONS))
    return {"JobNotification": _NOTIFICATIONS.index(when)}


def _lease(job: Draft) -> Attributes:
    lease_s = job.get("JobLeaseDuration")
    if lease_s is None and job.get("JobUniverse") in WITH_SANDBOX:
        return {"JobLeaseDuration": job.stored("", knob="JOB_DEFAULT_LEASE_DURATION")}
    if isinstance(lease_s, int | float) and 0 < lease_s < MIN_LEASE_S:
        job.warn("job_lease_duration", f"a lease lasts at least {MIN_LEASE_S} seconds")
        return {"JobLeaseDuration": MIN_LEASE_S}
    return {}


def _retries(job: Draft) -> Attributes:
    limit, success = job.get("JobMaxRetries"), job.get("JobSuccessExitCode")
    futile = job.expression("retry_until")
    if limit is None and success is None and futile is None:
        return {}
    reasons = ["NumJobCompletions > JobMaxRetries"]
    reasons.append(f"ExitCode =?= {0 if success is None else 'JobSuccessExitCode'}")
    if futile is not None:
        code = read_integer(futile.text)
        constant = code is not None and not re.search("[a-zA-Z]", futile.text)
        reasons.append(f"ExitCode =?= {code}" if constant else f"({futile.text})")
    if (own := job.get("OnExitRemove")) is not None:
        reasons.append(f"({unparse(own)})")
    if limit is None:
        limit = job.context.config.integer("DEFAULT_JOB_MAX_RETRIES")
    hold = job.get("OnExitHold")
    return {
        "JobMaxRetries": limit,
        "OnExitRemove": Expr(" || ".join(reasons)),
        "OnExitHold": False if hold is None else hold,
    }


def _deferral(job: Draft) -> Attributes:
    start = _seconds(job, "deferral_time", None)
    if start is None and all(job.get(attribute) is None for attribute in DEFERRALS):
        return {}
    return {
        "DeferralTime": start,
        "DeferralWindow": _seconds(job, "deferral_window", 0),
        "DeferralPrepTime": _seconds(job, "deferral_prep_time", 300),
        "ScheddInterval": _MATCHING_S,
    }


def _schedule(job: Draft) -> Attributes:
    fields = {name: value for name in CRON_FIELDS if (value := job.get(name)) is not None}
    try:
        for name, value in fields.items():
            command = CRON_FIELDS[name].command
            read_field(name, value)
        if fields:
            Schedule.read(fields).next_after(time.time())
    except InputError as error:
        raise job.refusal(command, error.diagnostic.message, error.diagnostic.hint) from None
    return {}


def _durations(job: Draft) -> Attributes:
    for command in ("allowed_job_duration", "allowed_execute_duration"):
        if re.fullmatch(r"-[0-9.]+|\".*", job.text(command)):
            raise job.refusal(command, f"{command} must be a number of seconds, or an expression")
    return {}


def _seconds(job: Draft, command: str, default: int | None) -> Stored | None:
    value = job.stored(command)
    if value is None or isinstance(value, Expr) or (type(value) is int and value >= 0):
        return default if value is None else value
    raise job.refusal(command, f"{command} must be a whole number of seconds, or an expression")


def _signals(job: Draft) -> Attributes:
    attributes: dict[str, Stored] = {}
    if job.get("JobUniverse") != Universe.VANILLA:
        attributes["KillSig"] = "SIGTERM"
    for command, attribute in _SIGNALS.items():
        if text := job.text(command).upper():
            try:
                chosen = signal.Signals(int(text)) if text.isdigit() else signal.Signals[text]
            except (KeyError, ValueError):
                hint = "write its number, or a name such as SIGTERM"
                raise job.refusal(command, f"there is no signal '{text}'", hint) from None
            attributes[attribute] = chosen.name
    return attributes


def _checkpoints(job: Draft) -> Attributes:
    return {} if job.get("SuccessCheckpointExitCode") is None else {"WantFTOnCheckpoint": True}


def _accounting(job: Draft) -> Attributes:
    group, user = job.text("accounting_group"), job.text("accounting_group_user")
    for command in ("accounting_group", "accounting_group_user"):
        if re.search(r"\s", job.text(command)):
            raise job.refusal(command, f"{command} must be one word")
    attributes: dict[str, Stored | None] = {}
    if job.boolean("nice_user"):
        if group:
            job.warn("nice_user", "nice_user is ignored, because the job has an accounting_group")
        group = group or job.knob("NICE_USER_ACCOUNTING_GROUP_NAME")
        if job.get("MaxJobRetirementTime") is None:
            attributes["MaxJobRetirementTime"] = 0
    if not group and not user:
        return attributes
    user = user or job.context.user
    return attributes | {
        "AcctGroup": group or None,
        "AcctGroupUser": user,
        "AccountingGroup": f"{group}.{user}" if group else user,
    }


def _concurrency_limits(job: Draft) -> Attributes:
    limits = words(job.text("concurrency_limits").lower())
    computed = job.stored("concurrency_limits_expr")
    if limits and computed is not None:
        message = "concurrency_limits_expr does not go with concurrency_limits"
        raise job.refusal("concurrency_limits_expr", message, "keep one of the two")
    for limit in limits:
        if not _LIMIT.fullmatch(limit):
            hint = "write NAME, NAME:2 or GROUP.NAME, with letters, digits and '_'"
            raise job.refusal("concurrency_limits", f"'{limit}' is not a concurrency limit", hint)
    return {"ConcurrencyLimits": ",".join(sorted(limits)) if limits else computed}


STEPS: list[Step] = [
    _status,
    _throttles,
    _notification,
    _lease,
    _retries,
    _deferral,
    _schedule,
    _durations,
    _signals,
    _checkpoints,
    _accounting,
    _concurrency_limits,
]
