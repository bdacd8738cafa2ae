"""What any job must be for the schedd to store and run it, whatever the site's rules."""

from collections.abc import Callable, Set

from kuntur_bus.pages import ad_bytes, value_bytes
from kuntur_classad import AdTable, Expr, InputError, Stored
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.grid import resource_fault
from kuntur_proto.jobs import JobStatus
from kuntur_schedd.admission import tables
from kuntur_schedd.admission.rules import Limit
from kuntur_schedd.admission.wording import refusal, show
from kuntur_schedd.throttle import MAX_IDLE, MAX_IN_PLAY

_Form = tuple[Callable[[Stored | None], bool], str]

_PATH: _Form = (lambda value: isinstance(value, str) and value != "", "a string that is not empty")
_COUNT: _Form = (
    lambda value: value is None or (type(value) is int and value > 0),
    "a whole number of at least 1",
)
_AMOUNT: _Form = (
    lambda value: (
        value is None
        or isinstance(value, Expr)
        or (not isinstance(value, str | bool) and value >= 0)
    ),
    "an expression or a number that is not negative",
)
_FORMS: dict[str, _Form] = {
    "Cmd": _PATH,
    "Iwd": _PATH,
    "JobStatus": (
        lambda value: value in (None, JobStatus.IDLE, JobStatus.HELD),
        "1 (idle) or 5 (held) in a new job",
    ),
    "JobUniverse": (
        lambda value: value in (None, Universe.VANILLA, Universe.GRID),
        "5 (vanilla) or 9 (grid): this schedd has no other universe",
    ),
    "RequestCpus": _AMOUNT,
    "RequestMemory": _AMOUNT,
    "RequestDisk": _AMOUNT,
    MAX_IDLE: _COUNT,
    MAX_IN_PLAY: _COUNT,
}


def check_syntax(jobs: AdTable) -> None:
    for name in (*jobs.shared, *jobs.columns):
        for value in dict.fromkeys(tables.column(jobs, name)):
            if isinstance(value, Expr):
                try:
                    value.check()
                except InputError as error:
                    raise refusal(f"the job's {name} does not parse: {error}") from None


def check_forms(jobs: AdTable, edited: Set[str] | None = None) -> None:
    for name, (fits, wanted) in _FORMS.items():
        if edited is None or name.lower() in edited:
            values = tables.column(jobs, name)
            for job in tables.kinds(jobs, {name.lower()}):
                if not fits(values[job]):
                    whose = f"the {name} of job {tables.job_id(jobs, job)}"
                    raise refusal(f"{whose} is {show(values[job])}, and must be {wanted}")
    if edited is None or "gridresource" in edited:
        _check_grid_resources(jobs)


def _check_grid_resources(jobs: AdTable) -> None:
    if Universe.GRID not in tables.column(jobs, "JobUniverse"):
        return
    for job in tables.kinds(jobs, {"jobuniverse", "gridresource"}):
        ad = jobs.ad(job)
        if ad.get("JobUniverse") == Universe.GRID and (
            fault := resource_fault(ad.string("GridResource"))
        ):
            raise refusal(f"job {tables.job_id(jobs, job)}: {fault.message}", fault.hint)


def check_size(jobs: AdTable, limit: Limit) -> None:
    sizes = [sum(map(value_bytes, row)) for row in jobs.rows]
    job = sizes.index(max(sizes))
    largest = jobs.ad(job)
    if (size := ad_bytes(largest)) > limit.most:
        name = max(largest, key=lambda name: value_bytes(largest[name]))
        raise refusal(
            f"the ad of job {tables.job_id(jobs, job)} has {size:,} bytes, and {limit}; "
            f"its largest attribute is {name}, with {value_bytes(largest[name]):,}",
            "pass large data as an input file",
        )
