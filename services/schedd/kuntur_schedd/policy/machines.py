"""job_machine_attrs: what a job remembers of the slots that it has had."""

import re

from kuntur_classad import ClassAd
from kuntur_schedd.policy.site import SitePolicy

_MOST_NAMES = 100
_LONGEST_HISTORY = 100
_NAME = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)


def wanted(job: ClassAd, site: SitePolicy, at: float) -> tuple[str, ...]:
    if not history_length(job, site, at):
        return ()
    own = job.string("JobMachineAttrs", now=at).replace(",", " ").split()
    names = {name.lower(): name for name in (*site.machine_attributes, *own)}
    return tuple(filter(_NAME.fullmatch, names.values()))[:_MOST_NAMES]


def history_length(job: ClassAd, site: SitePolicy, at: float) -> int:
    own = job.integer("JobMachineAttrsHistoryLength", 1, now=at)
    return min(max(own, site.machine_history), _LONGEST_HISTORY)
