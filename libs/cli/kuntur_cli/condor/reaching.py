"""The options that say which pool and schedd a command speaks to."""

from argparse import ArgumentTypeError

from kuntur.tools import ToolClient
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError, schedd_name
from kuntur_cli.condor.options import Line, Option, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of

SCHEDD_OPTIONS = (
    Option("n[ame] NAME", "a schedd other than the pool's own"),
    POOL,
    DEBUG,
    lacking("ad[dress] ADDRESS", "a schedd has no address of its own; use -name"),
)


def client_of(line: Line) -> ToolClient:
    pool, name = pool_of(line), line.value("name")
    try:
        return ToolClient(pool, schedd=name and schedd_name(name))
    except ArgumentTypeError as error:
        raise UsageError(Diagnostic(f"-name: {error}")) from None
