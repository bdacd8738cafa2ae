"""A submission's way in: limits, defaults, transforms, soundness, and the site's requirements."""

from collections.abc import Iterator, Mapping

from kuntur_bus.pages import ad_bytes, value_bytes
from kuntur_classad import AdTable, ClassAd, InputError, Stored
from kuntur_jobspec import Transform
from kuntur_jobspec.attributes.rules import RULES, place_attribute
from kuntur_proto.commands import Submit
from kuntur_proto.reasons import clip
from kuntur_proto.users import OWNER_UID, User
from kuntur_schedd import work
from kuntur_schedd.admission import soundness, tables
from kuntur_schedd.admission.checks import run_checks
from kuntur_schedd.admission.requirements import check_requirements
from kuntur_schedd.admission.rules import Rules
from kuntur_schedd.admission.wording import Origin, refusal, show
from kuntur_schedd.attributes import OF_COPY, OF_SOURCE
from kuntur_schedd.notices import LOGGED
from kuntur_schedd.queue import Queue
from kuntur_schedd.records import ClusterSubmitted
from kuntur_schedd.settings import Settings

_PER_JOB = ("ProcId", "GlobalJobId")
"""The queue derives them."""
_NOT_TAKEN = (*_PER_JOB, OWNER_UID)
"""From neither a user nor a transform, whether or not the schedd sets them."""
_MOST_WARNINGS = 20
_QUICK_BYTES = 50_000


def admit(
    queue: Queue,
    submit: Submit,
    key: str,
    user: User,
    settings: Settings,
    schedd: ClassAd,
    at: float,
) -> ClusterSubmitted:
    """Raises RefusedError, for all the jobs, if any is unfit."""
    check_counts(queue, user.name, len(submit.jobs), settings.admission)
    return prepare(submit, key, user, settings, schedd, at)


def prepare(
    submit: Submit, key: str, user: User, settings: Settings, schedd: ClassAd, at: float
) -> ClusterSubmitted:
    """The part of `admit` that does not read the queue, and so may run in a thread."""
    rules, jobs, owner = settings.admission, submit.jobs, user.name
    soundness.check_syntax(jobs)
    for value in set(tables.column(jobs, "Owner")) - {None, owner}:
        raise refusal(f"{owner} cannot submit a job whose Owner is {show(value)}")
    identity: dict[str, Stored] = {
        "MyType": "Job",
        "ClusterId": submit.cluster,
        "Owner": owner,
        "User": f"{owner}@{settings.uid_domain}",
        "QDate": int(at),
        "EnteredCurrentStatus": int(at),
        "TotalSubmitProcs": len(jobs),
    }
    if user.uid is not None:
        identity[OWNER_UID] = user.uid
    jobs = tables.with_shared(tables.without(jobs, _NOT_TAKEN + OF_SOURCE), identity)
    jobs = _with_defaults(jobs, rules.default_requests)
    if rules.transforms or rules.requirements or rules.checks:
        jobs = tables.with_column(jobs, "ProcId", range(len(jobs)))
    warnings: list[str] = []
    for origin, transform in rules.transforms:
        jobs = _transform(jobs, origin, transform, identity, at, warnings)
    soundness.check_size(jobs, rules.ad_bytes)
    soundness.check_copies(jobs, LOGGED, len(jobs))
    soundness.check_forms(jobs)
    del warnings[_MOST_WARNINGS:]
    warnings += check_requirements(rules.requirements, jobs, schedd, at).values()
    warnings += run_checks(rules.checks, jobs).values()
    jobs = tables.without(jobs, _PER_JOB)
    if rules.transforms:
        # Bytes that are not UTF-8 are stored as expressions. Queue what a replay will read.
        jobs = AdTable.from_plain(jobs.to_plain())
    return ClusterSubmitted(at, key, owner, submit.cluster, jobs, tuple(map(clip, warnings)))


def is_quick(jobs: AdTable) -> bool:
    """To `prepare`, however costly their expressions are."""
    if len(jobs) > work.PART // 100:
        return False
    own_bytes = sum(value_bytes(value) for row in jobs.rows for value in row)
    return ad_bytes(jobs.shared) + own_bytes <= _QUICK_BYTES


def check_not_routed(jobs: AdTable) -> None:
    """Of a user's jobs, which must not pass for a router's work."""
    present = tables.all_names(jobs)
    for name in OF_SOURCE + OF_COPY:
        if name.lower() in present:
            raise refusal(f"only the job router sets a job's {name}", "leave the attribute out")


def check_counts(queue: Queue, owner: str, count: int, rules: Rules) -> None:
    if not count:
        raise refusal("the submission has no jobs")
    if count > rules.jobs_per_submission.most:
        reason = f"the submission has {count:,} jobs, and {rules.jobs_per_submission}"
        raise refusal(reason, "submit them in several parts")
    queued = {who: statuses.total() for who, statuses in queue.statuses.items()}
    for whose, present, limit in (
        (f"{owner} has", queued.get(owner, 0), rules.jobs_per_owner),
        ("there are", sum(queued.values()), rules.jobs_in_queue),
    ):
        if present + count > limit.most:
            raise refusal(
                f"{whose} {present:,} jobs in the queue, the submission has {count:,}, and {limit}",
                "submit fewer, or wait until some have finished",
            )


def _with_defaults(jobs: AdTable, defaults: Mapping[str, Stored]) -> AdTable:
    for name, default in defaults.items():
        values = tables.column(jobs, name)
        if values == [None]:
            jobs = tables.with_shared(jobs, {name: default})
        elif None in values:
            jobs = tables.with_column(jobs, name, [default if v is None else v for v in values])
    return jobs


def _transform(
    jobs: AdTable,
    origin: Origin,
    transform: Transform,
    identity: Mapping[str, Stored],
    at: float,
    warnings: list[str],
) -> AdTable:
    try:
        after, problems = transform.apply_to_all(jobs, now=at)
    except InputError as error:
        problem, job = error.diagnostic, tables.job_id(jobs, _first_to_fail(jobs, transform, at))
        where = Origin(origin.knob, problem.place or origin.place)
        raise refusal(f"{where} stops at job {job}: {problem.message}", problem.hint) from None
    warnings += [f"{Origin(origin.knob, p.place or origin.place)}: {p.message}" for p in problems]
    if touched := list(_touched(jobs, after, tuple(dict.fromkeys((*identity, *_NOT_TAKEN))))):
        warnings.append(f"{origin} cannot change {', '.join(touched)}: the schedd sets that")
        after = tables.with_shared(tables.without(after, _NOT_TAKEN), identity)
        after = tables.with_column(after, "ProcId", range(len(after)))
    for rule in _touched(jobs, after, tuple(RULES)):
        after = _with_place(jobs, after, rule, str(origin.place or origin.knob))
    return after


def _with_place(before: AdTable, after: AdTable, rule: str, place: str) -> AdTable:
    """A verdict must not blame the submit file for a rule that a transform wrote."""
    name = place_attribute(rule)
    columns = [tables.column(before, rule), tables.column(after, rule), tables.column(after, name)]
    if max(map(len, columns)) == 1:
        return tables.with_shared(after, {name: place})
    rows = zip(*(c if len(c) > 1 else c * len(after) for c in columns), strict=True)
    return tables.with_column(
        after, name, [kept if old == new else place for old, new, kept in rows]
    )


def _touched(before: AdTable, after: AdTable, names: tuple[str, ...]) -> Iterator[str]:
    for name in names:
        old, new = tables.column(before, name), tables.column(after, name)
        if old != new or set(map(type, old)) != set(map(type, new)):
            yield name


def _first_to_fail(jobs: AdTable, transform: Transform, at: float) -> int:
    """By halving, so that jobs which look alike are still transformed together."""
    first, end = 0, len(jobs)
    while end - first > 1:
        middle = (first + end) // 2
        try:
            half = AdTable(jobs.shared, jobs.columns, jobs.rows[first:middle])
            transform.apply_to_all(half, now=at)
            first = middle
        except InputError:
            end = middle
    return first
