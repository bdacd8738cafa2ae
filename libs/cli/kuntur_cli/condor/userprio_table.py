"""The table of `condor_userprio`."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from kuntur_classad import ClassAd
from kuntur_cli.output import printable

DAY_S = 86400
VIEWS = ("all", "most", "priority", "usage", "quotas")


class _Column(NamedTuple):
    views: str
    upper: str
    lower: str
    """As wide as the column."""
    attribute: str
    show: Callable[[float, float], str]
    """Of the value and the time."""


def _fixed(value: float, _now: float) -> str:
    return f"{value:.2f}"


def _date(at: float, _now: float) -> str:
    return time.strftime("%m/%d/%Y %H:%M", time.localtime(at)) if at else ""


def _ago(at: float, now: float) -> str:
    if not at:
        return ""
    minutes = round(now - at) // 60
    return f"{minutes // 1440}+{minutes // 60 % 24:02}:{minutes % 60:02}" if minutes else "<now>"


_IN_USE, _USAGE = "WeightedResourcesUsed", "WeightedAccumulatedUsage"
_COLUMNS = (
    _Column("quotas", "Effective", "  Quota  ", "EffectiveQuota", _fixed),
    _Column("quotas", "  Use", "Surplus", "AcceptsSurplus", lambda on, _: "yes" if on else "no"),
    _Column("all most priority", " Effective", "  Priority  ", "Priority", _fixed),
    _Column("all priority", "  Real", "Priority", "RealPriority", _fixed),
    _Column("all most priority", "Priority", " Factor  ", "PriorityFactor", _fixed),
    _Column("all most usage quotas", "Wghted", "In Use", _IN_USE, lambda used, _: f"{used:.0f}"),
    _Column(
        "all most usage", "Total Usage", "(wghted-hrs)", _USAGE, lambda s, _: f"{s / 3600:.2f}"
    ),
    _Column("all usage", "     Usage", "   Start Time   ", "BeginUsageTime", _date),
    _Column("all usage", "      Last", "   Usage Time   ", "LastUsageTime", _date),
    _Column("all most", "Time Since", "Last Usage", "LastUsageTime", _ago),
    _Column("all most", "Submitter", " Ceiling ", "Ceiling", _fixed),
)


def priority_table(
    views: Sequence[str], ads: list[ClassAd], users: list[ClassAd], since: float, now: float
) -> str:
    """The last row sums up the `users`, and says `since` when they have been active."""
    columns = [column for column in _COLUMNS if set(views) & set(column.views.split())]
    total = ClassAd({name: sum(user.real(name) for user in users) for name in (_IN_USE, _USAGE)})
    total.update(Name=f"Number of users: {len(users)}", LastUsageTime=since)

    def cells(ad: ClassAd) -> list[str]:
        values = (c.show(ad.real(c.attribute), now) if c.attribute in ad else "" for c in columns)
        return [printable(ad.string("Name")), *values]

    body, last = [cells(ad) for ad in ads], cells(total)
    upper = ["", *(column.upper for column in columns)]
    lower = ["Group Name" if views == ["quotas"] else "User Name", *(c.lower for c in columns)]
    widths = [max(map(len, texts)) for texts in zip(lower, last, *body, strict=True)]

    def row(texts: list[str], pad: Callable[[str, int], str]) -> str:
        return " ".join([texts[0].ljust(widths[0]), *map(pad, texts[1:], widths[1:])])

    rule = " ".join("-" * width for width in widths)
    return "\n".join(
        [
            time.strftime("Last Priority Update: %m/%d %H:%M", time.localtime(now)),
            *(row(upper, str.ljust), row(lower, str.ljust), rule),
            *(row(texts, str.rjust) for texts in body),
            *(rule, row(last, str.rjust)),
        ]
    )
