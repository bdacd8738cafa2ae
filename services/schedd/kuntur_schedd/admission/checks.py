"""The submit checks that plugins bring. They run here, so that no client can leave them out."""

from collections.abc import Iterator, Sequence, Set

from kuntur_classad import AdTable, Diagnostic
from kuntur_classad.plugins import FAULTS, Plugin, PluginError
from kuntur_schedd.admission import tables
from kuntur_schedd.admission.wording import refusal


def run_checks(
    checks: Sequence[Plugin], jobs: AdTable, edited: Set[str] | None = None
) -> dict[Plugin, str]:
    """The first warning of each check. Raises RefusedError at the first error.

    A check that raises refuses the jobs, or a job could get past it by making it raise. One that
    cannot be loaded is no job's doing, and only warns.
    """
    warnings: dict[Plugin, str] = {}
    for check in checks:
        try:
            check.load()
        except PluginError as error:
            warnings[check] = f"{error}; tell the pool's admin"
            continue
        try:
            found = _worst(_findings(check, jobs, edited))
        except FAULTS as error:
            raise refusal(check.report(error), "tell the pool's admin") from None
        if found:
            job, finding = found
            words = f"job {tables.job_id(jobs, job)}: {finding.message} (says {check})"
            if finding.severity == "error":
                raise refusal(words, finding.hint)
            warnings[check] = f"{words}\n  {finding.hint}".rstrip()
    return warnings


def _findings(
    check: Plugin, jobs: AdTable, edited: Set[str] | None
) -> Iterator[tuple[int, Diagnostic]]:
    function = check.load()
    if (reads := getattr(function, "reads", None)) is None:
        read = tables.all_names(jobs)
    else:
        read = tables.reach(jobs, map(str.lower, [reads] if isinstance(reads, str) else reads))
        if edited is not None and edited.isdisjoint(read):
            return
    for job in tables.kinds(jobs, read):
        for finding in function(jobs.ad(job)) or ():
            if not (isinstance(finding, Diagnostic) and isinstance(finding.hint, str)):
                raise TypeError(f"it gave {finding!r}, and not a Diagnostic")
            yield job, finding


def _worst(findings: Iterator[tuple[int, Diagnostic]]) -> tuple[int, Diagnostic] | None:
    first = None
    for job, finding in findings:
        if finding.severity == "error":
            return job, finding
        first = first or (job, finding)
    return first
