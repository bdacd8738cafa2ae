"""The admin's rules as the configuration has them, each with the lines that it came from."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Self

from kuntur_classad import ClassAd, Expr, InputError, Place, is_true, parse_expr
from kuntur_config import Config
from kuntur_proto.verdicts import Rule

KNOBS = (
    *("IS_OWNER", "WANT_SUSPEND", "SUSPEND", "CONTINUE", "PREEMPT", "MaxJobRetirementTime"),
    *("WANT_HOLD", "WANT_HOLD_REASON", "WANT_HOLD_SUBCODE", "WANT_VACATE", "KILL"),
)
_UNSET = {"CONTINUE": "true", "WANT_VACATE": "true", "MaxJobRetirementTime": "0"}
_MACRO = re.compile(r"\$\(([\w.]+)")


@dataclass(frozen=True, slots=True)
class Policy:
    rules: Mapping[str, Rule]
    alternatives: Mapping[str, tuple[Rule, ...]]
    """For a rule that was built up as `NAME = $(NAME) || ...`: what each line adds, last first."""
    watches_jobs: bool
    """Whether a rule could ever suspend or preempt a job. If not, nothing need be evaluated."""
    watches_owner: bool
    limits_memory: bool

    @classmethod
    def read(cls, config: Config) -> Self:
        rules = {}
        for name in KNOBS:
            expression = config.expression(name) or Expr(_UNSET.get(name, "undefined"))
            written = config.raw(name) or ""
            rules[name] = _rule(config, name, expression, written, config.origin(name))
        may = {name for name, rule in rules.items() if _may_be_true(rule.expression)}
        return cls(
            rules,
            {name: tuple(_alternatives(config, name)) for name in KNOBS},
            "PREEMPT" in may or {"WANT_SUSPEND", "SUSPEND"} <= may,
            "IS_OWNER" in may,
            config.text("CGROUP_MEMORY_LIMIT_POLICY").lower() != "none",
        )

    def as_attributes(self) -> dict[str, Expr]:
        """Rules may name each other. They are kept out of the ad that the pool sees."""
        return {name: rule.expression for name, rule in self.rules.items()}

    def promises(self) -> dict[str, int]:
        """For the pool to see. As a number: the matchmaker would follow all that a rule reads."""
        seconds = self.rules["MaxJobRetirementTime"].expression.evaluate(now=0)
        return {"MaxJobRetirementTime": seconds} if type(seconds) is int else {}

    def culprit(self, name: str, my: ClassAd, target: ClassAd | None, now: float) -> Rule:
        """The line that makes a rule true, or else the whole rule."""
        for rule in self.alternatives[name]:
            if is_true(rule.expression.evaluate(my, target, now=now)):
                return rule
        return self.rules[name]


def _may_be_true(expression: Expr) -> bool:
    uses = expression.references()
    varies = uses.my or uses.target or uses.unscoped or uses.volatile or uses.dynamic
    return bool(varies) or is_true(expression.evaluate())


def _alternatives(config: Config, name: str) -> Iterator[Rule]:
    itself = rf"\$\({name}(?::\w*)?\)"
    extension = re.compile(rf"^([\s(]*){itself}\s*\|\|\s*|\s*\|\|\s*{itself}([\s)]*)$", re.I)
    for line in reversed(config.macros.assignments):
        if line.name.lower() != name.lower():
            if name.lower() in config.macros.aliases(line.name.lower()):
                return
            continue
        own, extends = extension.subn(r"\1\2", line.value.text, count=1)
        if re.search(rf"\$\({name}\b", own, re.I):
            return
        with contextlib.suppress(InputError):  # a line need not be an expression by itself
            expression = parse_expr(config.macros.expand(own), old_syntax=True)
            yield _rule(config, name, expression, own, line.place)
        if not extends:
            return


def _rule(config: Config, name: str, expression: Expr, written: str, place: Place | None) -> Rule:
    origins = {macro: config.origin(macro) for macro in _MACRO.findall(written)}
    elsewhere = [(m, str(at)) for m, at in origins.items() if at and str(at) != str(place)]
    return Rule(name, expression, place, tuple(elsewhere))
