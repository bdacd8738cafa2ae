"""The knobs that a negotiator reads."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple, Self

from kuntur_classad import Expr, InputError, Place, is_true
from kuntur_config import Config
from kuntur_config.groups import Group, read_groups
from kuntur_proto.verdicts import Rule

_DEFAULT_LIMIT = "CONCURRENCY_LIMIT_DEFAULT"


class Limit(NamedTuple):
    most: float
    knob: str
    place: Place | None


@dataclass(frozen=True, slots=True)
class Settings:
    pre_job_rank: Expr | None
    post_job_rank: Expr | None
    slot_weight: Expr
    half_life_s: float
    default_factor: float
    nice_factor: float
    nice_group: str
    groups: Group
    oversubscribe: bool
    limits: Mapping[str, Limit]
    """By knob, in lower case."""
    preempts: bool
    preemption_requirements: Rule | None
    """None if it is never true."""
    preemption_rank: Expr | None
    reserve_after_s: float
    reserve_for_s: float
    max_reserved: int
    lease_s: float
    uid_domain: str
    event_retention_s: int

    @classmethod
    def read(cls, config: Config) -> Self:
        return cls(
            pre_job_rank=config.expression("NEGOTIATOR_PRE_JOB_RANK"),
            post_job_rank=config.expression("NEGOTIATOR_POST_JOB_RANK"),
            slot_weight=config.expression("SLOT_WEIGHT") or Expr("Cpus"),
            half_life_s=config.real("PRIORITY_HALFLIFE"),
            default_factor=config.real("DEFAULT_PRIO_FACTOR"),
            nice_factor=config.real("NICE_USER_PRIO_FACTOR"),
            nice_group=config.text("NICE_USER_ACCOUNTING_GROUP_NAME"),
            groups=read_groups(config),
            oversubscribe=config.boolean("NEGOTIATOR_ALLOW_QUOTA_OVERSUBSCRIPTION"),
            limits=_limits(config),
            preempts=config.boolean("NEGOTIATOR_CONSIDER_PREEMPTION"),
            preemption_requirements=_unless_never(config, "PREEMPTION_REQUIREMENTS"),
            preemption_rank=config.expression("PREEMPTION_RANK"),
            reserve_after_s=config.real("NEGOTIATOR_RESERVE_AFTER"),
            reserve_for_s=config.real("NEGOTIATOR_RESERVE_TIMEOUT"),
            max_reserved=config.integer("NEGOTIATOR_MAX_RESERVED_SLOTS"),
            lease_s=config.real("JOB_DEFAULT_LEASE_DURATION"),
            uid_domain=config.text("UID_DOMAIN"),
            event_retention_s=config.integer("EVENT_RETENTION"),
        )

    def limit(self, name: str) -> Limit:
        family, dot, _ = name.partition(".")
        knobs = f"{name}_limit", f"{_DEFAULT_LIMIT}_{family}".lower() if dot else ""
        found = (self.limits[knob] for knob in knobs if knob in self.limits)
        return next(found, self.limits[_DEFAULT_LIMIT.lower()])

    def slot_side_expressions(self) -> list[Expr]:
        """Those that are evaluated in a slot's ad, and may look at the job."""
        rule = self.preemption_requirements
        candidates = [self.pre_job_rank, self.post_job_rank, rule and rule.expression]
        return [expression for expression in (*candidates, self.preemption_rank) if expression]


def _limits(config: Config) -> dict[str, Limit]:
    limits = {}
    for knob in (_DEFAULT_LIMIT, *config.defined()):
        if knob.upper().endswith("_LIMIT") or knob.upper().startswith(_DEFAULT_LIMIT):
            # Other macros end in _LIMIT too, and need not be numbers.
            with contextlib.suppress(InputError):
                if config.text(knob):
                    most = max(0.0, config.real(knob))
                    limits[knob.lower()] = Limit(most, knob, config.origin(knob))
    limits.setdefault(
        _DEFAULT_LIMIT.lower(), Limit(config.real(_DEFAULT_LIMIT), _DEFAULT_LIMIT, None)
    )
    return limits


def _unless_never(config: Config, knob: str) -> Rule | None:
    expression = config.expression(knob)
    if expression is None:
        return None
    found = expression.references()
    constant = not (found.my or found.target or found.unscoped or found.volatile or found.dynamic)
    if constant and not is_true(expression.evaluate()):
        return None
    return Rule(knob, expression, config.origin(knob))
