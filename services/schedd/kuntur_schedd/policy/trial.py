"""One job tested against rules at one moment, and the ruling of a rule that fires."""

import math

from kuntur_classad import ClassAd, Expr, References, Value, is_true, unparse
from kuntur_classad.limits import Budget
from kuntur_jobspec.attributes.rules import RULES, place_attribute
from kuntur_proto.jobs import HoldCode
from kuntur_proto.reasons import clip
from kuntur_proto.verdicts import Rule
from kuntur_schedd.policy.site import SitePolicy
from kuntur_schedd.queue import Job, overlay
from kuntur_schedd.records import Effect, Ruling

_MOST_STEPS = 100_000
_MOST_SUBCODE = 2**31 - 1


class Trial:
    def __init__(self, job: Job, ad: ClassAd, site: SitePolicy, at: float) -> None:
        self.job = job
        self.ad = overlay(ad, {"ServerTime": Expr("time()")})
        self.site = site
        self.at = at
        self._attributes = {"jobstatus"}
        self._site_rules: list[Expr] = []
        self.budget = Budget(_MOST_STEPS)
        """For the caller to enter."""
        self._costly: Rule | None = None

    def has(self, attribute: str) -> bool:
        self._attributes.add(attribute.lower())
        return attribute in self.ad

    def value(self, attribute: str) -> Value:
        self._attributes.add(attribute.lower())
        value = self.ad.evaluate(attribute, now=self.at)
        if self.budget.spent and self._costly is None:
            self._costly = self.own_rule(attribute)
        return value

    def number(self, attribute: str) -> float | None:
        value = self.value(attribute)
        return value if isinstance(value, int | float) and math.isfinite(value) else None

    def first_true(self, effect: Effect, attribute: str) -> Ruling | None:
        """The job's own rule, then the site's. One that is undefined or an error is not true."""
        if is_true(self.value(attribute)):
            reason, subcode = (self.value(attribute + part) for part in ("Reason", "SubCode"))
            rule = self.own_rule(attribute)
            stated = f"{named(rule)} is true: {attribute} = {rule.expression}"
            return self.ruling(effect, rule, _text(reason) or stated, HoldCode.JOB_POLICY, subcode)
        for site_rule in self.site.rules.get(attribute, ()):
            rule = site_rule.rule
            self._site_rules.append(rule.expression)
            fires = is_true(rule.expression.evaluate(self.ad, now=self.at))
            if self.budget.spent:
                self._costly = self._costly or rule
            if fires:
                reason, subcode = (
                    part.evaluate(self.ad, now=self.at) if part else ""
                    for part in (site_rule.reason, site_rule.subcode)
                )
                text = _text(reason) or f"{named(rule)} is true: {rule.expression}"
                return self.ruling(effect, rule, text, HoldCode.SYSTEM_POLICY, subcode)
        return None

    def hold_if_too_costly(self) -> Ruling | None:
        """A rule that was cut short must not pass for one that is false."""
        if (rule := self._costly) is None:
            return None
        reason = (
            f"testing the job's rules takes more than {_MOST_STEPS:,} steps, which ran out in "
            f"{named(rule)}; simplify it or the attributes that it reads"
        )
        return self.ruling(Effect.HOLD, rule, reason, HoldCode.JOB_POLICY_UNDEFINED)

    def own_rule(self, attribute: str, test: str = "") -> Rule:
        """`test` is the condition, for an attribute that only sets a limit."""
        stored = self.ad.get(attribute, Expr("undefined"))
        edited = attribute.lower() in map(str.lower, self.job.changes or ())
        place = self.ad.get(place_attribute(attribute), "")
        command = RULES.get(attribute, [attribute])[0]
        if attribute == "OnExitRemove" and "JobMaxRetries" not in self.ad:
            command = "on_exit_remove"
        return Rule(
            command,
            Expr(test or unparse(stored)),
            "kuntur edit" if edited else _text(place),
        )

    def ruling(
        self,
        effect: Effect,
        rule: Rule,
        reason: str,
        code: int = 0,
        subcode: Value = 0,
        changes: ClassAd | None = None,
    ) -> Ruling:
        verdict = rule.verdict(effect.value, self.ad, None, self.at)
        number = 0
        if isinstance(subcode, int | float) and abs(subcode) <= _MOST_SUBCODE:
            number = int(subcode)
        return Ruling(effect, verdict, clip(reason), int(code), number, changes)

    def reads(self) -> References:
        """All that the tests so far may have looked at. `dynamic` also stands for chance."""
        found = [expression.references() for expression in self._site_rules]
        names = self._attributes.union(*(each.my | each.unscoped for each in found))
        found.append(closure := self.ad.references(names))
        stored = (*self._site_rules, *map(self.ad.lookup, closure.my))
        chancy = any(isinstance(each, Expr) and "random" in each.text.lower() for each in stored)
        return References(
            my=closure.my,
            volatile=any(each.volatile for each in found),
            dynamic=chancy or any(each.dynamic for each in found),
        )


def named(rule: Rule) -> str:
    return f"{rule.name} ({rule.place})" if rule.place else rule.name


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""
