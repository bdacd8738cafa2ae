"""The attributes that the schedd tests as a job's policy, and the lines that they came from."""

from collections.abc import Iterable, Iterator
from functools import partial

from kuntur_classad import ClassAd, Stored
from kuntur_jobspec.cron import CRON_FIELDS
from kuntur_jobspec.draft import Attributes, Draft, Step

RULES = {
    "PeriodicHold": ("periodic_hold",),
    "PeriodicRelease": ("periodic_release",),
    "PeriodicRemove": ("periodic_remove",),
    "PeriodicVacate": ("periodic_vacate",),
    "OnExitHold": ("on_exit_hold",),
    "OnExitRemove": ("max_retries", "retry_until", "success_exit_code", "on_exit_remove"),
    "LeaveJobInQueue": ("leave_in_queue",),
    "AllowedJobDuration": ("allowed_job_duration",),
    "AllowedExecuteDuration": ("allowed_execute_duration",),
    "DeferralTime": ("deferral_time",),
    "TransformBody_RequestMemory": (
        *("retry_request_memory", "retry_request_memory_increase"),
        *("retry_request_memory_max", "request_memory"),
    ),
    "TransformBody_RequestDisk": ("retry_request_disk", "request_disk"),
    **{attribute: (field.command,) for attribute, field in CRON_FIELDS.items()},
}
"""Each with the commands that may be behind it."""

_OF_THE_SOURCE = [rule for rule in RULES if rule.startswith(("Periodic", "OnExit", "LeaveJob"))]
_KEYS = frozenset(map(str.lower, RULES))


def place_attribute(rule: str) -> str:
    """It holds `file:line`."""
    return f"{rule}Place"


def has_rules(attributes: Iterable[tuple[str, Stored | None]]) -> bool:
    """Apart from those that only say what would happen anyway."""
    return any(
        key in _KEYS and value is not None and value is not (key == "onexitremove")
        for key, value in ((name.lower(), value) for name, value in attributes)
    )


def without_inherited_rules(copy: ClassAd, source: ClassAd) -> ClassAd:
    """The source's schedd applies a routed or grid job's own rules. If the copy had them too, each
    retry would be retried, and a copy that held or removed itself would be routed for ever."""
    inherited = [
        rule
        for rule in _OF_THE_SOURCE
        if (stored := copy.get(rule)) is not None
        and has_rules([(rule, stored)])
        and stored == source.get(rule)
    ]
    if inherited:
        copy = ClassAd(parent=copy)
        for rule in inherited:
            del copy[rule]
    return copy


def steps(draft: Draft) -> Iterator[Step]:
    present = set(map(str.lower, draft.attribute_names()))
    return (partial(_place, rule) for rule in RULES if rule.lower() in present)


def _place(rule: str, job: Draft) -> Attributes:
    if not has_rules([(rule, job.get(rule))]):
        return {}
    commands = (f"my.{rule.lower()}", *RULES[rule])
    command = next((command for command in commands if job.text(command)), None)
    place = job.place(command) if command else job.context.config.origin(rule)
    return {place_attribute(rule): str(place) if place else None}
