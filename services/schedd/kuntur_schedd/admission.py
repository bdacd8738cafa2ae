"""Whether a submission may enter the queue, and the attributes that the schedd gives it."""

from collections.abc import Iterable

from kuntur_bus.errors import RefusedError
from kuntur_bus.pages import ad_bytes, value_bytes
from kuntur_classad import AdTable, Expr, InputError, Stored, unparse
from kuntur_proto.jobs import JobStatus, clip
from kuntur_proto.wire import Refusal
from kuntur_schedd.settings import Settings

_OURS = frozenset(
    {"mytype", "clusterid", "procid", "globaljobid", "owner", "user", "qdate"}
    | {"enteredcurrentstatus", "totalsubmitprocs"}
)


def admit(jobs: AdTable, owner: str, cluster: int, settings: Settings, at: float) -> AdTable:
    """The jobs as they are to be queued. Raises RefusedError, for all of them, if any is unfit."""
    _check_count(len(jobs), settings)
    _check_size(jobs, settings)
    _check_syntax(jobs)
    for value in _values(jobs, "Owner") - {None, owner}:
        raise _refusal(f"{owner} cannot submit a job whose Owner is {_show(value)}")
    for value in _values(jobs, "JobStatus"):
        if value is not None and value not in (JobStatus.IDLE, JobStatus.HELD):
            raise _refusal(f"a new job's JobStatus must be 1 or 5, not {_show(value)}")
    for name in ("Cmd", "Iwd"):
        if not all(isinstance(value, str) and value for value in _values(jobs, name)):
            raise _refusal(f"a job needs a string as its {name}")

    shared = jobs.shared.copy()
    for name in _OURS:
        shared.pop(name, None)
    shared.update(
        MyType="Job",
        ClusterId=cluster,
        Owner=owner,
        User=f"{owner}@{settings.uid_domain}",
        QDate=int(at),
        EnteredCurrentStatus=int(at),
        TotalSubmitProcs=len(jobs),
    )
    kept = [index for index, name in enumerate(jobs.columns) if name.lower() not in _OURS]
    if len(kept) == len(jobs.columns):
        return AdTable(shared, jobs.columns, jobs.rows)
    rows = [tuple(row[index] for index in kept) for row in jobs.rows]
    return AdTable(shared, tuple(jobs.columns[index] for index in kept), rows)


def _check_count(count: int, settings: Settings) -> None:
    if not count:
        raise _refusal("the submission has no jobs")
    if count > settings.max_jobs_per_submission:
        raise _refusal(
            f"the submission has {count:,} jobs, and MAX_JOBS_PER_SUBMISSION is "
            f"{settings.max_jobs_per_submission:,}",
            "submit them in several parts",
        )


def _check_size(jobs: AdTable, settings: Settings) -> None:
    sizes = [sum(map(value_bytes, row)) for row in jobs.rows]
    largest = jobs.ad(sizes.index(max(sizes)))
    if (size := ad_bytes(largest)) > settings.max_ad_bytes:
        name = max(largest, key=lambda name: value_bytes(largest[name]))
        raise _refusal(
            f"a job's ad has {size:,} bytes, and MAX_AD_SIZE is {settings.max_ad_bytes:,}; "
            f"its largest attribute is {name}, with {value_bytes(largest[name]):,}",
            "pass large data as an input file",
        )


def _check_syntax(jobs: AdTable) -> None:
    _check_expressions(jobs.shared.items())
    for name, values in zip(jobs.columns, zip(*jobs.rows, strict=True), strict=True):
        _check_expressions((name, value) for value in set(values))


def _check_expressions(attributes: Iterable[tuple[str, Stored | None]]) -> None:
    for name, value in attributes:
        if isinstance(value, Expr):
            try:
                value.check()
            except InputError as error:
                raise _refusal(f"the job's {name} does not parse: {error}") from None


def _values(jobs: AdTable, name: str) -> set[Stored | None]:
    for index, column in enumerate(jobs.columns):
        if column.lower() == name.lower():
            return {row[index] for row in jobs.rows}
    return {jobs.shared.get(name)}


def _show(value: Stored | None) -> str:
    return "missing" if value is None else unparse(value)


def _refusal(reason: str, hint: str = "") -> RefusedError:
    return RefusedError(Refusal(clip(reason), hint))
