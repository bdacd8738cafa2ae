"""Mistakes that the submit language allows, caught before the jobs are queued."""

from collections.abc import Iterable, Sequence

from kuntur_classad import AdTable, ClassAd, Diagnostic
from kuntur_jobspec.attributes.universes import Universe
from kuntur_jobspec.checks import lacking, macros, offers, paths, repeats, spelling
from kuntur_jobspec.checks.edited import EditedJobs
from kuntur_jobspec.checks.submission import Jobs, Submission
from kuntur_jobspec.submit import SubmitFile


def check_submission(
    submit_file: SubmitFile,
    jobs: AdTable,
    machines: Sequence[ClassAd] | None,
    is_sample: bool = False,
) -> list[Diagnostic]:
    """What to tell the user besides `submit_file.warnings`. Any error refuses the submission.

    `jobs` is what `submit_file.jobs` gave, and `machines` is None if there is no pool to ask.
    Raises UnsettledError if they are a sample, and the others might lead to another answer.
    """
    if not len(jobs):
        return []
    submission = Submission(submit_file, jobs)
    pool = _pool(submission, machines, is_sample)
    missing = list(lacking.check(submission))
    can_run = all(problem.severity != "error" for problem in missing)
    unmet = list(offers.check(submission, pool)) if pool and can_run else []
    unusable = offers.unusable_requests(submission)
    reasons = [*missing, *unusable, *spelling.check(submission, pool), *unmet]
    found = [*_one_for_each_line(reasons), *repeats.check(submission), *paths.check(submission)]
    found += macros.check(submission)
    return sorted(found, key=lambda problem: problem.place.line if problem.place else 0)


def check_edit(
    jobs: EditedJobs, machines: Sequence[ClassAd] | None, is_sample: bool = False
) -> list[Diagnostic]:
    """What submit would say of the new values. Faults that the jobs had before are left out."""
    pool = _pool(jobs, machines, is_sample)
    reasons = [*spelling.check_references(jobs, pool), *(offers.check(jobs, pool) if pool else ())]
    return list(_one_for_each_line(problem for problem in reasons if problem.place))


def _pool(jobs: Jobs, machines: Sequence[ClassAd] | None, is_sample: bool) -> offers.Pool | None:
    """Grid jobs run elsewhere, whatever this pool's machines have."""
    if machines is None or Universe.GRID in jobs.values("JobUniverse"):
        return None
    return offers.Pool(machines, is_sample)


def _one_for_each_line(problems: Iterable[Diagnostic]) -> Iterable[Diagnostic]:
    """A misspelt request is also one that no machine meets: give the first, or the gravest."""
    kept: dict[str, Diagnostic] = {}
    for problem in problems:
        line = str(problem.place) if problem.place and problem.place.line else problem.message
        if line not in kept or (problem.severity == "error" and kept[line].severity != "error"):
            kept[line] = problem
    return kept.values()
