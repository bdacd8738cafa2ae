"""What is held or on offer, by submitter, group and concurrency limit."""

from collections import defaultdict

from kuntur_config.groups import Group
from kuntur_proto.matching import Charge

EPSILON = 1e-6


class Usage:
    def __init__(self, groups: Group) -> None:
        self.by_submitter: dict[str, float] = {}
        self.at_sites: dict[str, float] = {}
        """The part of `by_submitter` that is at sites."""
        self.by_limit: dict[str, float] = {}
        self.set_groups(groups)

    @property
    def total(self) -> float:
        return self.by_group[self._groups]

    def set_groups(self, groups: Group) -> None:
        self._groups = groups
        self.by_group: defaultdict[Group, float] = defaultdict(float)
        for submitter, weight in self.by_submitter.items():
            self._add_to_groups(submitter, weight)

    def of(self, submitter: str) -> float:
        return self.by_submitter.get(submitter, 0.0)

    def add(self, charge: Charge, claims: int) -> None:
        """A negative number takes claims away."""
        _add(self.by_submitter, charge.submitter, claims * charge.weight)
        if charge.at_site:
            _add(self.at_sites, charge.submitter, claims * charge.weight)
        self._add_to_groups(charge.submitter, claims * charge.weight)
        for name, amount in charge.limits:
            _add(self.by_limit, name, claims * amount)

    def _add_to_groups(self, submitter: str, weight: float) -> None:
        for group in self._groups.find(submitter).lineage():
            self.by_group[group] += weight


def _add(totals: dict[str, float], name: str, amount: float) -> None:
    if (total := totals.pop(name, 0.0) + amount) > EPSILON:
        totals[name] = total
