"""The site's rules for every job, read from its configuration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from kuntur_classad import Expr
from kuntur_config import Config
from kuntur_proto.verdicts import Rule

_FAMILIES = {
    "PeriodicHold": "SYSTEM_PERIODIC_HOLD",
    "PeriodicRelease": "SYSTEM_PERIODIC_RELEASE",
    "PeriodicRemove": "SYSTEM_PERIODIC_REMOVE",
    "PeriodicVacate": "SYSTEM_PERIODIC_VACATE",
}


@dataclass(frozen=True, slots=True)
class SiteRule:
    rule: Rule
    reason: Expr | None
    subcode: Expr | None


@dataclass(frozen=True, slots=True)
class SitePolicy:
    rules: Mapping[str, tuple[SiteRule, ...]]
    """By the job attribute that does the same. Empty if the site has none."""
    interval_s: int
    machine_attributes: tuple[str, ...]
    machine_history: int

    @classmethod
    def read(cls, config: Config) -> Self:
        rules = {name: tuple(_family(config, knob)) for name, knob in _FAMILIES.items()}
        return cls(
            rules={name: family for name, family in rules.items() if family},
            interval_s=config.integer("PERIODIC_EXPR_INTERVAL"),
            machine_attributes=tuple(config.names("SYSTEM_JOB_MACHINE_ATTRS")),
            machine_history=config.integer("SYSTEM_JOB_MACHINE_ATTRS_HISTORY_LENGTH"),
        )


def _family(config: Config, family: str) -> Iterator[SiteRule]:
    names = {name.lower(): name for name in config.names(f"{family}_NAMES")}
    for reserved in ("names", "reason", "subcode"):
        names.pop(reserved, None)
    for knob in (*(f"{family}_{name}" for name in names.values()), family):
        expression = config.expression(knob)
        if expression is not None and expression.text.lower() != "false":
            reason, subcode = (config.expression(f"{knob}_{p}") for p in ("REASON", "SUBCODE"))
            yield SiteRule(Rule(knob, expression, config.origin(knob)), reason, subcode)
