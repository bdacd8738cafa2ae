"""A submit file, read once and turned into job ads for whichever cluster it gets."""

import os
import re
from collections.abc import Iterator, Sequence

from kuntur_classad import AdTable, ClassAd, Diagnostic, InputError
from kuntur_config.macros import Definition
from kuntur_config.spelling import comment_hint, did_you_mean, near_miss
from kuntur_jobspec.attributes import steps
from kuntur_jobspec.attributes.requests import is_custom_request
from kuntur_jobspec.commands import COMMAND_OF, SPELLINGS
from kuntur_jobspec.description import (
    Description,
    SubmitContext,
    read_description,
    start_description,
)
from kuntur_jobspec.draft import Draft
from kuntur_jobspec.queueing import Queue
from kuntur_jobspec.values import command_text, verbatim

# DAGMan sets the first four for every node. The others are read by the checks, or belong to a
# command that the checks speak of.
_NEVER_UNUSED = re.compile(
    r"dag_status|failed_count|job|retry|allow_near_miss|.*\..*"
    r"|.*_oauth_(permissions|resource|options).*|.*_container_port|transform_body_.*"
)


class SubmitFile:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.warnings: list[Diagnostic] = list(description.warnings)
        """Complete after `jobs`."""
        self.unused: list[Definition] = []
        """After `jobs`: what was set, but is no command of these jobs and no macro in use."""

    def jobs(self, cluster: int) -> AdTable:
        """One row for each job, in order. Raises InputError."""
        description = self.description
        if not description.size:
            return AdTable(ClassAd(), (), [])
        draft = Draft(description, cluster)
        for step in steps(draft):
            draft.run(step)
        used = draft.consumed | description.macros.used
        self.unused = [
            definition
            for key, definition in draft.definitions.items()
            if key not in used
            and not _NEVER_UNUSED.fullmatch(key)
            # Parsl and Nextflow say this of every job, and it is true.
            and (key, definition.text) != ("machine_count", "1")
        ]
        self.warnings = [
            *description.warnings,
            *draft.warnings.values(),
            *_swallowed_comments(draft),
            *(self.explain_unused(d) for d in self.unused if not requested_resource(d.name)),
        ]
        table = draft.table()
        table.shared.setdefault("EnteredCurrentStatus", description.read_at)
        return table

    def clusters(self) -> list["SubmitFile"]:
        """As condor_submit divides it: wherever the executable's line has changed."""
        return list(map(SubmitFile, self.description.by_executable()))

    def explain_unused(self, definition: Definition) -> Diagnostic:
        name, key = definition.name, definition.name.lower()
        if key in self.description.variables:
            message, hint = (
                f"the queue variable '{name}' is never used",
                f"refer to it as $({name})",
            )
        elif key not in COMMAND_OF and not is_custom_request(key):
            message = f"'{name}' is not a command, and no line uses it as a macro"
            hint = did_you_mean(name, SPELLINGS) or f"to set a job attribute, write '+{name} = ...'"
        elif any(batch.find([key]) for batch in self.description.batches):
            message = f"'{name}' has no effect on these jobs"
            hint = "it needs 'request_gpus'" if "gpus" in key else ""
        else:
            message, hint = f"'{name}' comes after the last queue statement", "move it up"
        return Diagnostic(message, definition.place, hint, "warning")


def _swallowed_comments(draft: Draft) -> Iterator[Diagnostic]:
    """In the commands that take any text, so that nothing else objects."""
    for command in ("arguments", "output", "error", "log"):
        line = draft.definitions.get(command)
        if line and (hint := comment_hint(line.place)):
            message = f"the # and what follows it are part of '{line.name}'"
            yield Diagnostic(message, line.place, hint, "warning")


def requested_resource(name: str) -> str | None:
    """What a name that looks like a request, well spelt or not, asks for.

    Such lines are left to `check_submission`, which knows what the pool offers.
    """
    if name.lower() in COMMAND_OF:
        return None
    verb, _, resource = name.partition("_")
    if resource and (verb.lower() == "requested" or near_miss(verb, ["request"])):
        return resource
    return (name[7:].lstrip("_") or None) if name[:7].lower() == "request" else None


def read_submit(
    text: str,
    *,
    source: str,
    context: SubmitContext,
    settings: Sequence[str] = (),
    append: Sequence[str] = (),
    queue: str | None = None,
) -> SubmitFile:
    """Raises InputError.

    `settings` are lines that stand before the file, `append` lines that stand before each of its
    queue statements. `queue` is what follows the word, for a file without such a statement.
    """
    return SubmitFile(read_description(text, source, context, settings, append, queue))


def command_job(
    argv: Sequence[str], *, context: SubmitContext, settings: Sequence[str] = ()
) -> SubmitFile:
    """One job that runs exactly these words. A program found on PATH is not transferred."""
    import shutil

    if not argv or not argv[0]:
        raise InputError(Diagnostic("there is no command to run"))
    program = argv[0]
    if "/" not in program:
        if not (found := shutil.which(program, path=context.environ.get("PATH"))):
            here = os.access(context.cwd / program, os.F_OK)
            hint = f"for the file in this directory, write './{program}'" if here else ""
            raise InputError(Diagnostic(f"there is no program '{program}' on PATH", hint=hint))
        program = str(context.cwd / found)
        settings = ["transfer_executable = false", *settings]
    description = start_description("<command>", context, settings)
    description.macros.define("executable", verbatim(program))
    description.macros.define("arguments", command_text("arguments", argv[1:]))
    description.add(Queue(None))
    return SubmitFile(description)
