"""Grid resources: which kinds of site a job can go to, and what it is to be there."""

from typing import NamedTuple

from kuntur_classad import ClassAd, Diagnostic, Place
from kuntur_config.spelling import did_you_mean

_FORMS = {
    "kuntur": "kuntur SCHEDD [POOL]",
    "condor": "condor SCHEDD POOL",
    "batch": "batch slurm",
}
_REMOTE = "remote_"


class Survey(NamedTuple):
    """The size and load of a site."""

    total_cpus: int
    free_cpus: int
    running_jobs: int
    waiting_jobs: int


def grid_types() -> frozenset[str]:
    from kuntur_classad.plugins import Group, by_name

    return frozenset(_FORMS).union(by_name(Group.GRID_BACKENDS))


def resource_fault(resource: str, place: Place | None = None) -> Diagnostic | None:
    """Why no back end serves this grid resource. What a `$$()` may yet mend is no fault."""
    known, is_open, _ = resource.partition("$$(")
    words = known.split()
    if is_open and not known[-1:].isspace():
        words = words[:-1]
    if not words:
        return None if is_open else Diagnostic("the grid resource is empty", place, _supported())
    kind, *rest = words
    if kind.lower() not in grid_types():
        hint = did_you_mean(kind, grid_types()) or _supported()
        return Diagnostic(f"Kuntur does not support the grid type '{kind}'", place, hint)
    fault = ""
    match kind.lower(), rest:
        case "batch", [system, *_] if system.lower() != "slurm":
            fault = f"Kuntur does not support the batch system '{system}'"
            return Diagnostic(fault, place, _supported())
        case "batch", [_, _, *_]:
            fault = "reaches Slurm on another host, and Kuntur uses the router's own"
        case "batch", [] if not is_open:
            fault = "names no batch system"
        case "condor" | "kuntur", [_, _, _, *_]:
            fault = "has words after the pool"
        case "condor", [] | [_] if not is_open:
            fault = "must name both a schedd and its pool's collector"
        case "condor", _ if any(word.startswith("-") for word in rest):
            fault = "has a name that starts with '-'"
    if not fault:
        return None
    hint = f"write '{_FORMS[kind.lower()]}'"
    return Diagnostic(f"the grid resource '{resource}' {fault}", place, hint)


def remote_attributes(job: ClassAd) -> ClassAd:
    """What a grid job's `Remote_Name` attributes set in its copy, under the plain names."""
    return ClassAd(
        {
            name[len(_REMOTE) :]: job[name]
            for name in job
            if name.lower().startswith(_REMOTE) and name[len(_REMOTE) :].isidentifier()
        }
    )


def _supported() -> str:
    return "it supports " + ", ".join(
        f"'{_FORMS.get(kind, kind)}'" for kind in sorted(grid_types())
    )
