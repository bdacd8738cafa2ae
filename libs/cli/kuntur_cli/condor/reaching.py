"""The options that say which pool and schedd a command speaks to."""

from argparse import ArgumentTypeError
from pathlib import Path

from kuntur.tools import ToolClient
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError, schedd_name
from kuntur_cli.condor.options import Line, Option, lacking

SCHEDD_OPTIONS = (
    Option("n[ame] NAME", "a schedd other than the pool's own"),
    Option("p[ool] PATH", "a pool's directory, or a ticket to it"),
    Option("d[ebug]:FLAGS", "accepted, and ignored"),
    lacking("ad[dress] ADDRESS", "a schedd has no address of its own; use -name"),
)


def client_of(line: Line) -> ToolClient:
    pool, name = line.value("pool"), line.value("name")
    if pool is not None and not (pool and Path(pool).exists()):
        hint = "Kuntur does not find a pool by its host: give its directory, or a ticket to it"
        raise UsageError(Diagnostic(f"-pool: there is no directory or ticket '{pool}'", hint=hint))
    try:
        return ToolClient(pool, schedd=name and schedd_name(name))
    except ArgumentTypeError as error:
        raise UsageError(Diagnostic(f"-name: {error}")) from None
