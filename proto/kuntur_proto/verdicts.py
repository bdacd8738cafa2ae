"""Decisions that explain themselves: the rule, where it was written, and the values it saw."""

from dataclasses import dataclass
from typing import Self

from msgspec import Struct

import kuntur_classad  # Its printer and parser are loaded when they are first named.
from kuntur_classad import ClassAd, Expr, Place, Stored, Value
from kuntur_proto.privacy import HIDDEN, is_private
from kuntur_proto.reasons import clip

VERDICTS = "PolicyVerdicts"
"""The job attribute that lists the latest verdicts on the job, the oldest first."""

_MAX_VALUES = 20
_MAX_VALUE_CHARS = 200
_MAX_EXPRESSION_CHARS = 2000


class Verdict(Struct, frozen=True, omit_defaults=True):
    action: str
    """What was done, as a verb: hold, release, remove, vacate, suspend, continue, kill, retry."""
    rule: str
    """A knob or a submit command."""
    expression: str = ""
    place: str = ""
    """`file:line`. Empty for a default."""
    values: tuple[tuple[str, str], ...] = ()
    """Attributes, with their values as ClassAd text."""
    macros: tuple[tuple[str, str], ...] = ()
    """Those that the rule is made of, each with its own `file:line`."""

    def as_ad(self, at: float) -> ClassAd:
        attributes: dict[str, Stored] = {
            "When": int(at),
            "Action": self.action,
            "Rule": self.rule,
            "Expression": self.expression,
            "Place": self.place,
            "Values": _as_list(self.values),
        }
        if self.macros:
            attributes["Macros"] = _as_list(self.macros)
        return ClassAd(attributes)

    @classmethod
    def from_ad(cls, ad: ClassAd) -> Self:
        return cls(
            ad.string("Action"),
            ad.string("Rule"),
            ad.string("Expression"),
            ad.string("Place"),
            _as_pairs(ad.evaluate("Values")),
            _as_pairs(ad.evaluate("Macros")),
        )


def _as_list(pairs: tuple[tuple[str, str], ...]) -> Stored:
    return kuntur_classad.to_stored(
        [ClassAd({"Name": name, "Value": value}) for name, value in pairs]
    )


def _as_pairs(listed: Value) -> tuple[tuple[str, str], ...]:
    ads = [ad for ad in listed if isinstance(ad, ClassAd)] if isinstance(listed, list) else []
    return tuple((ad.string("Name"), ad.string("Value")) for ad in ads)


@dataclass(frozen=True, slots=True)
class Rule:
    name: str
    expression: Expr
    place: Place | str | None = None
    macros: tuple[tuple[str, str], ...] = ()

    def verdict(self, action: str, my: ClassAd, target: ClassAd | None, now: float) -> Verdict:
        return Verdict(
            action,
            self.name,
            clip(self.expression.text, _MAX_EXPRESSION_CHARS),
            clip(str(self.place or "")),
            values_seen(self.expression, my, target, now),
            tuple((clip(name), clip(place)) for name, place in self.macros[:_MAX_VALUES]),
        )


def values_seen(
    expression: Expr, my: ClassAd, target: ClassAd | None, now: float
) -> tuple[tuple[str, str], ...]:
    """Each attribute that the expression names, and then those that they name in turn."""
    seen: dict[str, tuple[str, str]] = {}
    pending = [(expression, my, target)]
    while pending and len(seen) < _MAX_VALUES:
        expression, here, there = pending.pop(0)
        references = expression.references()
        for key in sorted(references.my | references.unscoped | references.target):
            is_here = key in references.my or (key in references.unscoped and key in here)
            home, other = (here, there) if is_here or there is None else (there, here)
            name = next(iter(home.project([key])), key)
            label = name if home is my else f"TARGET.{name}"
            if label.lower() in seen:
                continue
            value = (
                HIDDEN
                if is_private(key)
                else kuntur_classad.unparse(home.evaluate(key, other, now=now))
            )
            seen[label.lower()] = clip(label, _MAX_VALUE_CHARS), clip(value, _MAX_VALUE_CHARS)
            if isinstance(stored := home.get(key), Expr):
                pending.append((stored, home, other))
    return tuple(seen.values())[:_MAX_VALUES]


def verdicts_on(job: ClassAd) -> list[ClassAd]:
    listed = job.evaluate(VERDICTS)
    return [ad for ad in listed if isinstance(ad, ClassAd)] if isinstance(listed, list) else []
