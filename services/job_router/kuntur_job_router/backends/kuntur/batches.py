"""Errands as a schedd takes them: jobs of one source cluster, as one table."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from kuntur.plugins import Errand
from kuntur_classad import AdTable, ClassAd, Stored
from kuntur_classad.values import fold_case
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.grid import remote_attributes
from kuntur_proto.copies import Batch
from kuntur_proto.itinerary import SOURCE_ID
from kuntur_proto.jobs import EXPANDED
from kuntur_proto.spool import SpooledInput
from kuntur_proto.users import User

_SOURCES_OWN = frozenset(
    {"userlog", "leavejobinqueue", "jobmaterializemaxidle", "jobmaterializelimit"}
    | {"clusterid", "procid", "globaljobid", "remotehost", "lastremotehost", "bytessent"}
    | {"bytesrecvd", "remotewallclocktime", "cumulativeremoteusercpu", "cumulativeremotesyscpu"}
)
"""The source keeps the one user log and the totals, and its throttle has let these jobs by."""

_GRID_JOBS_OWN = re.compile(
    r"grid(resource|jobid|jobstatus)|managed(manager)?|(remote|match)_.*", re.I
)


def as_placed(errand: Errand) -> Errand:
    """It names its source. A grid job becomes a plain one; what a route has made stays as it is."""
    source = errand.files.ad
    origin = {SOURCE_ID: source.string("GlobalJobId")}
    if source.integer("JobUniverse") != Universe.GRID:
        return replace(errand, ad=ClassAd(origin, errand.ad))
    ad = ClassAd({n: value for n, value in errand.ad.items() if not _GRID_JOBS_OWN.fullmatch(n)})
    ad.update(origin)
    ad["JobUniverse"] = Universe.VANILLA.value
    if f"{EXPANDED}GridResource" in source:
        ad["Requirements"] = True  # they were about the site, and have chosen it
    ad.update(remote_attributes(errand.ad))
    return replace(errand, ad=ad)


def by_cluster(errands: Sequence[Errand]) -> list[list[Errand]]:
    groups: dict[tuple[str, int], list[Errand]] = {}
    for errand in errands:
        groups.setdefault((errand.owner, errand.source.cluster), []).append(errand)
    return list(groups.values())


def batch(
    owner: User, ads: Mapping[int, ClassAd], spooled: tuple[SpooledInput, ...] | None = None
) -> Batch:
    """`ads` is by run."""
    roots, overrides = _ancestry(ads.values())
    overridden = set(map(fold_case, overrides))
    spelt = dict.fromkeys(chain(*(root.own_names() for root in roots), overrides))
    shared: dict[str, Stored] = {}
    columns: dict[str, list[Stored | None]] = {}
    for key, name in {fold_case(name): name for name in spelt}.items():
        if key not in _SOURCES_OWN:
            values = [ad.lookup(key) for ad in (ads.values() if key in overridden else roots)]
            first = values[0]
            # 1, 1.0 and true are equal to Python, but not to a ClassAd.
            if values.count(first) < len(values) or len(set(map(type, values))) > 1:
                columns[name] = [ad.lookup(key) for ad in ads.values()]
            elif first is not None:
                shared[name] = first
    rows = list(zip(*columns.values(), strict=True)) or [()] * len(ads)
    jobs = AdTable(ClassAd(shared), tuple(columns), rows)
    return Batch(owner.name, tuple(ads), jobs, spooled, owner.uid)


def _ancestry(ads: Iterable[ClassAd]) -> tuple[list[ClassAd], dict[str, None]]:
    """The few ads from which these descend, and the names in which they may depart from those."""
    roots: dict[int, ClassAd] = {}
    overrides: list[str] = []
    for ad in ads:
        layer = ad
        while layer.parent is not None:
            overrides += layer.own_names()
            layer = layer.parent
        roots[id(layer)] = layer
    return list(roots.values()), dict.fromkeys(overrides)
