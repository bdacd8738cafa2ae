"""`kuntur wait`."""

import contextlib
from argparse import Namespace

from kuntur import Ad, Client, WaitTimeoutError
from kuntur.progress import show_progress
from kuntur.selection import parse_id
from kuntur.waiting import FORGOTTEN, outcome, within
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import Parser, add_schedd, checked_by, duration_s
from kuntur_cli.commands import Action
from kuntur_cli.commands.fetch import report_problems
from kuntur_cli.output import report
from kuntur_proto.commands import Tally


def wait_command(parser: Parser) -> Action:
    """Wait for jobs. The exit status is 0 when all have succeeded, and 1 as soon as one has
    failed, is held or was removed, or when the time is up. Spooled outputs are fetched.

    Example:
      kuntur wait 12
      kuntur wait 12.0 13 --timeout 10m
    """
    parser.add_argument(
        "ids",
        metavar="ID",
        nargs="+",
        type=checked_by(parse_id),
        help="a cluster (12) or a job (12.0)",
    )
    parser.add_argument(
        "--timeout", metavar="S", type=duration_s, help="seconds, or a duration such as 10m or 2h"
    )
    add_schedd(parser)
    return _wait


async def _wait(arguments: Namespace) -> int:
    async with Client(schedd=arguments.schedd) as client:
        try:
            tally = await _watch(client, arguments)
        except WaitTimeoutError as error:
            message = error.diagnostic.message
            named = " ".join(map(str, arguments.ids))
            report(Diagnostic(message, hint=f"they are left as they are; see 'kuntur q {named}'"))
            return 1
        undelivered = report_problems(await client.fetch(arguments.ids))
    if not _has_trouble(tally):
        return 1 if undelivered else 0
    report(Diagnostic(FORGOTTEN if tally.trouble is None else str(outcome(Ad(tally.trouble)))))
    return 1


async def _watch(client: Client, arguments: Namespace) -> Tally:
    tallies = within(arguments.timeout, client.progress(arguments.ids))
    with show_progress() as show:
        async with contextlib.aclosing(tallies):
            async for tally in tallies:
                show(tally)
                if _has_trouble(tally):
                    break
    return tally


def _has_trouble(tally: Tally) -> bool:
    return tally.trouble is not None or bool(tally.failed or tally.removed)
