"""Whether two ads match, and how much one likes the other."""

import math

from .ad import ClassAd
from .values import is_true


def matches(a: ClassAd, b: ClassAd, *, now: float | None = None) -> bool:
    """Whether each ad's Requirements are true of the other."""
    return is_true(a.evaluate("requirements", b, now=now)) and is_true(
        b.evaluate("requirements", a, now=now)
    )


def rank(a: ClassAd, b: ClassAd, *, now: float | None = None) -> float:
    """a's Rank of b. A Rank that is not a number counts as 0."""
    value = a.real("rank", target=b, now=now)
    return 0.0 if math.isnan(value) else value
