"""Near misses of macros. `out.$(Proces)` expands to `out.`, which every job then overwrites."""

from collections.abc import Iterator

from kuntur_classad import Diagnostic
from kuntur_config.references import parse, walk
from kuntur_config.spelling import near_miss
from kuntur_jobspec.checks.submission import Submission
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_jobspec.description import BUILT_IN


def check(submission: Submission) -> Iterator[Diagnostic]:
    """Other macros that are not set pass: files leave them for the command line to give."""
    description = submission.description
    definitions = description.definitions()
    known = [d.name for key, d in definitions.items() if key not in COMMAND_OF and "." not in key]
    known += [key for key in BUILT_IN if key.isalpha()]
    seen = set(definitions)
    for batch in description.batches:
        for line in batch.assignments:
            for reference in walk(parse(line.value.text)):
                key = reference.key
                if not key or key in seen or reference.default is not None:
                    continue
                seen.add(key)
                is_unset = key in batch.macros.used and batch.macros.find(key) is None
                if is_unset and (meant := near_miss(key, known)):
                    written = line.value.text[reference.start : reference.end]
                    message = f"{written} is not set, so it expands to nothing"
                    yield Diagnostic(message, line.place, f"did you mean $({meant})?", "warning")
