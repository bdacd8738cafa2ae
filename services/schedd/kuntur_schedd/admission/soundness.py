"""What any job must be for the schedd to store and run it, whatever the site's rules."""

from collections.abc import Callable, Iterable, Set
from itertools import islice

from kuntur_bus.pages import ad_bytes, check_length, value_bytes
from kuntur_classad import AdTable, Expr, InputError, Stored
from kuntur_classad.limits import Budget
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.grid import resource_fault
from kuntur_proto.jobs import JobStatus
from kuntur_proto.matching import LABEL_STEPS
from kuntur_schedd.admission import tables
from kuntur_schedd.admission.rules import Limit
from kuntur_schedd.admission.wording import refusal, show
from kuntur_schedd.throttle import MAX_IDLE, MAX_IN_PLAY

MAX_COPIED_BYTES = 1 << 30

_LABELS = (
    *("JobPrio", "AccountingGroup", "JobLeaseDuration"),
    *("JobMachineAttrs", "JobMachineAttrsHistoryLength"),
)
_MOST_KINDS = 1000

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
    for name, value in tables.expressions(jobs):
        check_length(f"the job's {name}", value.text)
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
    _check_labels(jobs)


def _check_labels(jobs: AdTable) -> None:
    for name in _LABELS:
        if Expr not in map(type, tables.column(jobs, name)):
            continue
        for job in islice(tables.kinds(jobs, tables.reach(jobs, [name.lower()])), _MOST_KINDS):
            with Budget(LABEL_STEPS) as budget:
                jobs.ad(job).evaluate(name)
            if budget.spent:
                whose = f"the {name} of job {tables.job_id(jobs, job)}"
                reason = f"{whose} takes more than the limit of {LABEL_STEPS:,} steps to evaluate"
                raise refusal(reason, "give it a plain value")


def _check_grid_resources(jobs: AdTable) -> None:
    if Universe.GRID not in tables.column(jobs, "JobUniverse"):
        return
    for job in tables.kinds(jobs, {"jobuniverse", "gridresource"}):
        ad = jobs.ad(job)
        if ad.get("JobUniverse") == Universe.GRID and (
            fault := resource_fault(ad.string("GridResource"))
        ):
            raise refusal(f"job {tables.job_id(jobs, job)}: {fault.message}", fault.hint)


def check_copies(jobs: AdTable, names: Iterable[str], count: int) -> None:
    """For values that jobs share in the queue, but have each for itself in history or a log."""
    sizes = {}
    for name in names:
        values = tables.column(jobs, name)
        sizes[name] = sum(map(value_bytes, values)) * count // len(values)
    if (size := sum(sizes.values())) > MAX_COPIED_BYTES:
        name = max(sizes, key=sizes.__getitem__)
        raise refusal(
            f"{name} is recorded for each of {count:,} jobs, which comes to {size >> 20:,} MiB, "
            f"and the limit is {MAX_COPIED_BYTES >> 20:,} MiB",
            "give it a shorter value",
        )


def check_size(jobs: AdTable, limit: Limit) -> None:
    cells = (tables.sizes(values) for _, values in tables.columns(jobs))
    sizes = list(map(sum, zip(*cells, strict=True))) or [0]
    job = sizes.index(max(sizes))
    largest = jobs.ad(job)
    if (size := ad_bytes(largest)) > limit.most:
        name = max(largest, key=lambda name: value_bytes(largest[name]))
        raise refusal(
            f"the ad of job {tables.job_id(jobs, job)} has {size:,} bytes, and {limit}; "
            f"its largest attribute is {name}, with {value_bytes(largest[name]):,}",
            "pass large data as an input file",
        )
