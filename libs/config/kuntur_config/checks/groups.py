"""Accounting groups whose jobs could never run."""

from collections.abc import Iterator

from kuntur_classad import Diagnostic
from kuntur_config.config import Config
from kuntur_config.groups import Group, read_groups

_LARGE_POOL = 1e9


def check_groups(config: Config) -> Iterator[Diagnostic]:
    root, place = read_groups(config), config.origin("GROUP_NAMES")
    known = {group.name.lower() for group in root.walk()}
    for name in config.names("GROUP_NAMES"):
        if name.lower() not in known:
            message = f"the group {name} is ignored, because its parent is not in GROUP_NAMES"
            yield Diagnostic(message, place, f"add {name.rpartition('.')[0]}", "warning")
    quotas = root.quotas(_LARGE_POOL, oversubscribe=True)

    def starved(group: Group) -> bool:
        return any(not quotas[above] and not above.accepts_surplus for above in group.lineage())

    if names := [group.name for group in root.walk() if starved(group)]:
        subject = f"the group {names[0]} has" if len(names) == 1 else "these groups have"
        listing = "" if len(names) == 1 else ": " + ", ".join(names)
        message = f"{subject} a quota of zero and no surplus, so no job can run there{listing}"
        hint = f"set GROUP_QUOTA_DYNAMIC_{names[0]}, or GROUP_ACCEPT_SURPLUS = true"
        yield Diagnostic(message, place, hint, "warning")
