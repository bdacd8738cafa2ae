"""The tree of accounting groups that GROUP_NAMES and its knobs describe, and their quotas."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kuntur_classad import Place
from kuntur_config.config import Config

NO_GROUP = "<none>"


@dataclass(slots=True, eq=False)
class Group:
    name: str
    parent: "Group | None" = None
    children: list["Group"] = field(default_factory=list)
    static: float | None = None
    dynamic: float = 0.0
    """A share of what the parent has after its static children. Only without `static`."""
    knob: str = ""
    """The one that sets its quota, if any does."""
    place: Place | None = None
    accepts_surplus: bool = True
    factor: float | None = None

    def walk(self) -> Iterator["Group"]:
        """Parents before their children."""
        yield self
        for child in self.children:
            yield from child.walk()

    def lineage(self) -> list["Group"]:
        """Itself first, the root last."""
        return [self, *(self.parent.lineage() if self.parent else ())]

    def find(self, submitter: str) -> "Group":
        """The deepest group that the submitter's name starts with."""
        dotted = submitter.partition("@")[0].lower() + "."
        for child in self.children:
            if dotted.startswith(child.name.lower() + "."):
                return child.find(submitter)
        return self

    def quotas(self, total: float, *, oversubscribe: bool) -> dict["Group", float]:
        """For this group and all below it. Each includes what it hands down."""
        static = sum(child.static or 0.0 for child in self.children)
        dynamic = sum(child.dynamic for child in self.children)
        scale = 1.0 if oversubscribe or static <= total else total / static
        left = max(0.0, total - static * scale)
        quotas = {self: total}
        for child in self.children:
            share = left * child.dynamic / max(dynamic, 1.0)
            own = share if child.static is None else child.static * scale
            quotas |= child.quotas(own, oversubscribe=oversubscribe)
        return quotas


def read_groups(config: Config) -> Group:
    """The root, which stands for the whole pool. A group whose parent is not listed is left out."""
    groups = {"": Group(NO_GROUP)}
    for name in sorted(config.names("GROUP_NAMES"), key=lambda name: name.count(".")):
        parent = groups.get(name.rpartition(".")[0].lower())
        if parent and name.lower() not in groups:
            groups[name.lower()] = _group(config, name, parent)
            parent.children.append(groups[name.lower()])
    return groups[""]


def _group(config: Config, name: str, parent: Group) -> Group:
    group = Group(name, parent)
    static, dynamic = f"GROUP_QUOTA_{name}", f"GROUP_QUOTA_DYNAMIC_{name}"
    if config.text(static):
        group.static, group.knob = config.real(static), static
    elif config.text(dynamic):
        group.dynamic, group.knob = config.real(dynamic), dynamic
    group.place = config.origin(group.knob or "GROUP_NAMES")
    surplus, factor = f"GROUP_ACCEPT_SURPLUS_{name}", f"GROUP_PRIO_FACTOR_{name}"
    group.accepts_surplus = config.boolean(
        surplus if config.text(surplus) else "GROUP_ACCEPT_SURPLUS"
    )
    group.factor = config.real(factor) if config.text(factor) else None
    return group
