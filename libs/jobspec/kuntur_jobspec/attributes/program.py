"""What a job runs: its executable, arguments and environment."""

import os
import stat
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_config.spelling import name_character
from kuntur_jobspec.arguments import (
    arguments_attribute,
    quote_arguments,
    quote_environment,
    read_environment,
    split_new,
)
from kuntur_jobspec.attributes.files import absolute, is_local, size_kib
from kuntur_jobspec.draft import Attributes, Draft
from kuntur_jobspec.scalars import read_boolean, words

_NO_CLUE = "if it exists only where the job runs, add 'transfer_executable = false'"


class MissingProgramError(InputError):
    def __init__(self, diagnostic: Diagnostic, name: str) -> None:
        super().__init__(diagnostic)
        self.args = (diagnostic, name)  # for pickle
        self.name = name
        self.has_clue = diagnostic.hint not in ("", _NO_CLUE)


def executable(job: Draft) -> Attributes:
    cwd = str(job.context.cwd)
    if job.text("shell"):
        program, transfer = "/bin/sh", False
    elif program := job.text("executable"):
        transfer = job.boolean("transfer_executable") is not False
    elif job.get("WantDocker") or job.get("WantContainer"):
        transfer = False
    else:
        hint = "add a line such as 'executable = run.sh'"
        raise job.refusal("executable", "the job has no executable", hint)
    if transfer:
        if is_local(program):
            _check_program(job, program, Path(absolute(cwd, program)))
        program = absolute(cwd, program)
    try:
        size = size_kib(absolute(job.string("Iwd"), program)) if program else 0
    except (OSError, ValueError):
        size = 0  # it need only exist where the job runs
    return {
        "Cmd": program,
        "TransferExecutable": None if transfer else False,
        "ExecutableSize": size,
        "ImageSize": size,
    }


def arguments(job: Draft) -> Attributes:
    if script := job.text("shell"):
        return {"Arguments": quote_arguments(["-c", script])}
    if not (written := job.text("arguments")):
        return {"Arguments": ""}
    try:
        name, value = arguments_attribute(written)
    except ValueError as error:
        message, _, hint = str(error).partition("; ")
        raise job.refusal("arguments", f"in the arguments, {message}", hint) from None
    if not written.isascii():
        _warn_of_typography(job, "arguments")
    return {name: value}


def copied_environment(job: Draft) -> Attributes:
    return {"Environment": quote_environment(dict(sorted(_copied(job))))}


def environment(job: Draft) -> Attributes:
    older = job.text("env")
    command = "env" if older and not job.text("environment") else "environment"
    written, copied = job.text(command), job.string("Environment")
    try:
        variables = dict(sorted(read_environment(written).items()))
    except ValueError as error:
        message, _, hint = str(error).partition("; ")
        raise job.refusal(command, f"in the environment, {message}", hint) from None
    if not written.isascii():
        _warn_of_typography(job, command)
    if command == "env" and written[0].isalnum() and not copied:
        old = ";".join(f"{name}={value}" for name, value in variables.items())
        return {"Environment": None, "Env": old, "EnvDelim": ";"}
    parts = (_without(copied, tuple(variables)), quote_environment(variables))
    return {"Environment": " ".join(filter(None, parts))}


@lru_cache(maxsize=16)
def _without(environment: str, names: tuple[str, ...]) -> str:
    """What `getenv` copies is long, and the same for jobs whose own variables differ."""
    return quote_arguments(w for w in split_new(environment) if w.partition("=")[0] not in names)


def _copied(job: Draft) -> Iterator[tuple[str, str]]:
    """The submitter's variables that `getenv` asks for: all, or those that fit its patterns."""
    if not (text := job.text("getenv")) or (everything := read_boolean(text)) is False:
        return
    if everything and not job.context.config.boolean("SUBMIT_ALLOW_GETENV"):
        message = "this pool does not allow 'getenv = true' (SUBMIT_ALLOW_GETENV)"
        raise job.refusal("getenv", message, "name the variables: 'getenv = PATH, HOME'")
    patterns = [] if everything else words(text.lower().replace(";", " "))
    wanted = [pattern for pattern in patterns if pattern[0] != "!"]
    unwanted = [pattern[1:] for pattern in patterns if pattern[0] == "!"]
    for name, value in job.context.environ.items():
        if "\n" in value or (unwanted and _fits(name, unwanted)):
            continue
        if not wanted or _fits(name, wanted):
            yield name, value


def _fits(name: str, patterns: list[str]) -> bool:
    return any(fnmatchcase(name.lower(), pattern) for pattern in patterns)


def _warn_of_typography(job: Draft, command: str) -> None:
    text = job.text(command)
    if odd := next((c for c in "\u201c\u2018\u00a0" if c in text), None):
        message = f"{name_character(odd)} is passed to the job as it is"
        job.warn(command, message, "only plain quotes group words, and only plain blanks part them")


def _check_program(job: Draft, name: str, path: Path) -> None:
    try:
        status = path.stat()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        message = f"cannot use the executable '{name}': {reason}"
        refusal = job.refusal("executable", message, _where_else(job, name))
        if isinstance(error, FileNotFoundError):
            refusal = MissingProgramError(refusal.diagnostic, name)
        raise refusal from None
    if stat.S_ISDIR(status.st_mode) or not status.st_size:
        fault = "a directory" if stat.S_ISDIR(status.st_mode) else "empty"
        raise job.refusal("executable", f"the executable '{name}' is {fault}")


def _where_else(job: Draft, name: str) -> str:
    import shutil

    if os.access(absolute(job.string("Iwd"), name), os.F_OK):
        return "an executable is looked for where you submit, not in initialdir"
    if "/" not in name and (found := shutil.which(name, path=job.context.environ.get("PATH", ""))):
        return f"PATH is not searched: write '{found}'"
    if not name.isascii():
        return ""
    if " " in name:
        return "what the program is to be told goes in 'arguments'"
    return _NO_CLUE
