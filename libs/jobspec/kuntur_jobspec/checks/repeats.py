"""A command that is set twice, so that one of its lines counts for nothing."""

from collections.abc import Iterator

from kuntur_classad import Diagnostic
from kuntur_config.macros import Assignment
from kuntur_jobspec.attributes.requests import is_custom_request
from kuntur_jobspec.checks.submission import Submission
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_jobspec.description import SETTINGS


def check(submission: Submission) -> Iterator[Diagnostic]:
    told: set[str] = set()
    for batch in submission.description.batches:
        latest: dict[str, Assignment] = {}
        for line in batch.assignments:
            key = line.name.lower()
            if key in told or not (key in COMMAND_OF or key[:3] == "my." or is_custom_request(key)):
                continue
            if (earlier := latest.get(key)) and (problem := _overridden(earlier, line)):
                told.add(key)
                yield problem
            latest[key] = line


def _overridden(earlier: Assignment, line: Assignment) -> Diagnostic | None:
    if line.extends or line.value.text == earlier.value.text or not (earlier.place and line.place):
        return None
    if earlier.place.source == SETTINGS != line.place.source:
        message = f"this line replaces the command line's '{line.name}'"
        hint = "remove the line, or append the setting instead"
    elif earlier.place.source == line.place.source:
        message = f"'{line.name}' is set twice: this line replaces line {earlier.place.line}"
        hint = f"remove one of them, or build on the first with $({line.name})"
    else:
        return None  # includes and appended lines are there to be overridden, and to override
    return Diagnostic(message, line.place, hint, "warning")
