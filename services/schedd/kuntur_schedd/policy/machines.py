"""job_machine_attrs: what a job remembers of the slots that it has had."""

import re

from kuntur_classad import ClassAd, to_stored
from kuntur_classad.limits import Budget
from kuntur_proto.matching import LABEL_STEPS
from kuntur_schedd.policy.site import SitePolicy

_MOST_NAMES = 100
_LONGEST_HISTORY = 100
_NAME = re.compile(r"[A-Za-z_]\w{0,199}", re.ASCII)


def noted(job: ClassAd, slot: ClassAd, site: SitePolicy, at: float) -> ClassAd | None:
    if not history_length(job, site, at):
        return None
    with Budget(LABEL_STEPS):
        own = job.string("JobMachineAttrs", now=at).replace(",", " ").split()
    names = {name.lower(): name for name in (*site.machine_attributes, *own)}
    wanted = list(filter(_NAME.fullmatch, names.values()))[:_MOST_NAMES]
    return ClassAd({name: to_stored(slot.evaluate(name, now=at)) for name in wanted}) or None


def history_length(job: ClassAd, site: SitePolicy, at: float) -> int:
    with Budget(LABEL_STEPS):
        own = job.integer("JobMachineAttrsHistoryLength", 1, now=at)
    return min(max(own, site.machine_history), _LONGEST_HISTORY)
