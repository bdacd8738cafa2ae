"""Editing queued jobs: who may change what, and the checks that the changed jobs pass."""

import itertools
import re
from collections.abc import Iterator

from kuntur_bus.pages import check_length
from kuntur_classad import AdTable, ClassAd, Expr, Stored
from kuntur_config.spelling import near_miss
from kuntur_jobspec.commands import PLAIN
from kuntur_pool.manifest import FILE_ATTRIBUTES
from kuntur_proto.commands import FIXED_ATTRIBUTES, Edit, Selection
from kuntur_proto.jobs import JobStatus
from kuntur_proto.reasons import clip
from kuntur_schedd import attributes, spans, work
from kuntur_schedd.admission import soundness, tables
from kuntur_schedd.admission.allowance import allowance
from kuntur_schedd.admission.checks import run_checks
from kuntur_schedd.admission.requirements import check_requirements
from kuntur_schedd.admission.rules import Rules
from kuntur_schedd.admission.wording import refusal, show
from kuntur_schedd.privacy import view_of
from kuntur_schedd.queue import Changes, Job, Queue
from kuntur_schedd.records import JobsEdited
from kuntur_schedd.selection import Constraint, named_jobs
from kuntur_schedd.settings import Settings
from kuntur_schedd.work import Work

_MOST_ATTRIBUTES = 100
_MOST_ROUNDS = 5
"""Jobs that change while the others are checked are checked again, and in the end all at once."""
_NAME = re.compile(r"[A-Za-z_]\w{0,255}", re.ASCII)
_BARE_WORDS = re.compile(r"[\w./ -]+")
_AMOUNTS = frozenset({"requestcpus", "requestmemory", "requestdisk", "requestgpus"})
_COMMANDS = {command: plain.attribute for command, plain in PLAIN.items()}
_KNOWN = (
    *("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs"),
    *("Requirements", "Arguments", "Environment", *_COMMANDS.values()),
)


def decide(
    queue: Queue,
    edit: Edit,
    key: str,
    user: str,
    settings: Settings,
    schedd: ClassAd,
    at: float,
    is_admin: bool = False,
) -> Work[JobsEdited]:
    """Raises RefusedError, for all the jobs, if any may not be changed so.

    The record is to be applied at once: each of its jobs has been checked as it is now.
    """
    rules, changes = settings.admission, edit.attributes
    _check_names(changes, user, is_admin, rules)
    check_length("the edit", "".join(v.text for v in changes.values() if isinstance(v, Expr)))
    soundness.check_syntax(AdTable(changes, (), [()]))
    constraint = Constraint(edit.selection, at, view_of(user, is_admin))
    chosen = yield from _choose(queue, edit.selection, constraint, user, is_admin)
    soundness.check_copies(AdTable(changes, (), [()]), changes, len(chosen))
    warnings: dict[object, str] = {}

    def check(jobs: list[Job]) -> Work[None]:
        for part in work.parts(jobs):
            for job in part:
                is_chosen = job.is_queued and job.status is not JobStatus.REMOVED
                if is_chosen and (job.changes is chosen[job] or constraint.takes(job)):
                    chosen[job] = job.changes
                else:
                    del chosen[job]
            kept = (job for job in part if job in chosen)
            with allowance(len(part)):
                for _, siblings in itertools.groupby(kept, lambda job: job.cluster):
                    _check(list(siblings), edit, rules, schedd, at, warnings)
            yield None

    unchecked = list(chosen)
    for _ in range(_MOST_ROUNDS):
        if len(unchecked) > work.PART:
            yield from check(unchecked)
            unchecked = [j for j, was in chosen.items() if j.changes is not was or not j.is_queued]
    work.finish(check(unchecked))
    if not chosen:
        raise refusal("no job that you may edit is selected", "'kuntur q' lists the jobs")
    runs = [job.run for job in chosen if job.run and _is_under_way(job)]
    away = sum(run.assigned.handed is not None for run in runs)
    if running := len(runs) - away:
        warnings["running"] = f"{running:,} of the jobs are running, and go on as they were started"
    if away:
        warnings["away"] = (
            f"{away:,} of the jobs have been sent elsewhere, and their copies stay as they are\n"
            "  'kuntur vacate' has them sent again"
        )
    said = tuple(map(clip, warnings.values()))
    return JobsEdited(at, key, user, spans.consecutive(chosen), changes, said)


def _check(
    siblings: list[Job],
    edit: Edit,
    rules: Rules,
    schedd: ClassAd,
    at: float,
    warnings: dict[object, str],
) -> None:
    changes, edited = edit.attributes, {name.lower() for name in edit.attributes}
    before = _as_table(siblings)
    after = tables.with_shared(before, changes)
    doubts = [] if edit.allow_near_miss else list(_near_misses(before, changes, rules))
    doubts += _unquoted(before, after, changes, at)
    doubts += _overshadowed(after, edited)
    warnings |= {doubt: doubt for doubt in doubts}
    _check_runs(siblings, changes)
    soundness.check_size(after, rules.ad_bytes)
    soundness.check_forms(after, edited)
    for rule, text in check_requirements(rules.requirements, after, schedd, at, edited).items():
        warnings.setdefault(rule, text)
    for check, text in run_checks(rules.checks, after, edited).items():
        warnings.setdefault(check, text)


def _check_names(changes: ClassAd, user: str, is_admin: bool, rules: Rules) -> None:
    if not 0 < len(changes) <= _MOST_ATTRIBUTES:
        raise refusal(f"an edit sets 1 to {_MOST_ATTRIBUTES} attributes, not {len(changes):,}")
    for name in changes:
        key = name.lower()
        if not _NAME.fullmatch(name):
            raise refusal(f"{show(name)} cannot be the name of an attribute")
        if key in FIXED_ATTRIBUTES:
            raise refusal(f"a job's {name} cannot be changed", "submit a new job instead")
        if attributes.is_kept(key):
            hint = "use 'kuntur hold', 'release' or 'rm'" if key == "jobstatus" else ""
            raise refusal(f"{name} is the schedd's record of the job, and cannot be edited", hint)
        if key in ("iwd", "userlog") and not _is_absolute(changes[name]):
            raise refusal(f"{name} must be a string with an absolute path, such as '\"/home/me\"'")
        if key in rules.immutable.keys:
            raise refusal(f"{name} cannot be edited: it is in {rules.immutable.origin}")
        if key in rules.protected.keys and not is_admin:
            reason = f"{name} is in {rules.protected.origin}"
            raise refusal(f"{reason}, and {user} is not an admin")


def _is_absolute(value: Stored) -> bool:
    return isinstance(value, str) and value.startswith("/")


def _choose(
    queue: Queue, selection: Selection, constraint: Constraint, user: str, is_admin: bool
) -> Work[dict[Job, Changes | None]]:
    """A constraint by itself passes over other people's jobs. Naming them is a mistake."""
    for id in selection.jobs:
        if not (job := queue.job(id)) or job.status is JobStatus.REMOVED:
            raise refusal(f"job {id} is {'being removed' if job else 'not in the queue'}")
    for number in selection.clusters:
        if not (cluster := queue.clusters.get(number)) or not cluster.statuses.total():
            raise refusal(f"cluster {number} is not in the queue")
    chosen = {}
    for job in named_jobs(queue, selection):
        if job.cluster.owner != user and not is_admin:
            if selection.jobs or selection.clusters or selection.owners:
                reason = f"job {job.id} belongs to {job.cluster.owner}"
                raise refusal(f"{reason}, and {user} is not an admin")
        elif job.status is not JobStatus.REMOVED and constraint.takes(job):
            chosen[job] = job.changes
        yield None
    return chosen


def _as_table(siblings: list[Job]) -> AdTable:
    """Jobs of one cluster as they are now."""
    shared, owns = siblings[0].cluster.shared, [job.own() for job in siblings]
    spellings = dict.fromkeys(itertools.chain.from_iterable(owns))
    names = {name.lower(): name for name in spellings}
    inherited, rows = {key: shared.lookup(key) for key in names}, []
    for own in owns:
        values = inherited.copy()
        values.update(zip(map(str.lower, own), own.values(), strict=True))
        rows.append(tuple(values.values()))
    common = tables.without(AdTable(shared, (), []), names).shared
    return AdTable(common, tuple(names.values()), rows)


def _near_misses(jobs: AdTable, changes: ClassAd, rules: Rules) -> Iterator[str]:
    """Warnings. A user's own attributes may well be alike, so only ours make a refusal."""
    present = tables.all_names(jobs)
    for name in changes:
        if (key := name.lower()) in present:
            continue
        meant = _COMMANDS.get(key) or near_miss(name, (*_KNOWN, *jobs.shared, *jobs.columns))
        if meant and meant.lower() != key:
            doubt, hint = (
                f"'{name}' is a new attribute that looks misspelt",
                f"did you mean {meant}?",
            )
            if rules.near_miss_is_error and meant in _KNOWN:
                raise refusal(doubt, f"{hint} If not, add --allow-near-miss")
            yield f"{doubt}\n  {hint}"


def _unquoted(before: AdTable, after: AdTable, changes: ClassAd, at: float) -> Iterator[str]:
    """Warnings about words that may have lost their quotes. Raises where they surely have."""
    for name, value in changes.items():
        if not isinstance(value, Expr) or not _BARE_WORDS.fullmatch(value.text):
            continue
        doubt = f"{name} = {show(value)} is an expression, not a string"
        hint = f"a string needs double quotes inside the shell's own: {name} '\"text\"'"
        if isinstance(before.ad(0).get(name), str):
            if value.text != "undefined" and not isinstance(
                after.ad(0).evaluate(name, now=at), str
            ):
                raise refusal(doubt, hint)
        elif name.lower() not in ("requirements", "rank") and (
            value.references().unscoped - tables.all_names(after) - {"currenttime"}
        ):
            if name.lower() in _AMOUNTS:
                hint = "write a number, or put MY. or TARGET. before the attribute's name"
                raise refusal(f"{name} = {show(value)} reads an attribute that the job lacks", hint)
            yield f"{doubt}, and reads an attribute that the job lacks\n  {hint}"


def _overshadowed(jobs: AdTable, edited: set[str]) -> Iterator[str]:
    for older, newer in (("Args", "Arguments"), ("Env", "Environment")):
        if older.lower() in edited and newer.lower() in tables.all_names(jobs):
            yield f"{older} has no effect on a job that has {newer}\n  edit {newer} instead"


def _is_under_way(job: Job) -> bool:
    return job.status is JobStatus.RUNNING or bool(job.run and job.run.stop_reason is None)


def _check_runs(jobs: list[Job], changes: ClassAd) -> None:
    for job in jobs:
        if job.run:
            in_use = job.ad().references(FILE_ATTRIBUTES).my
            for name in changes:
                if name.lower() in in_use:
                    state, hint = "is still being stopped", "try again shortly"
                    if _is_under_way(job):
                        state = (
                            "has been sent elsewhere" if job.run.assigned.handed else "is running"
                        )
                        hint = "hold it, edit it and release it"
                    raise refusal(f"job {job.id} {state}, and its files depend on {name}", hint)
