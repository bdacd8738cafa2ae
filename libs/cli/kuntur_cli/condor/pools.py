"""The options that nearly every command has."""

from pathlib import Path

from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError
from kuntur_cli.condor.options import Line, Option

POOL = Option("p[ool] PATH", "a pool's directory, or a ticket to it")
DEBUG = Option("d[ebug]:FLAGS", "accepted, and ignored")


def pool_of(line: Line) -> str | None:
    pool = line.value("pool")
    if pool is not None and not (pool and Path(pool).exists()):
        hint = "Kuntur does not find a pool by its host: give its directory, or a ticket to it"
        raise UsageError(Diagnostic(f"-pool: there is no directory or ticket '{pool}'", hint=hint))
    return pool
