"""`kuntur wait`."""

import asyncio
import contextlib
from argparse import Namespace

from kuntur import Client
from kuntur.selection import parse_id
from kuntur_classad import Diagnostic
from kuntur_cli import wording
from kuntur_cli.arguments import Parser, add_schedd, checked_by, duration_s
from kuntur_cli.commands import Action
from kuntur_cli.commands.fetch import report_problems
from kuntur_cli.output import report
from kuntur_cli.progress import show_progress
from kuntur_proto.commands import Tally

_FIRST_ANSWER_S = 2.0
"""Even `--timeout 0` looks once."""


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
        except TimeoutError:
            message = f"the jobs have not finished after {arguments.timeout:g} s"
            named = " ".join(map(str, arguments.ids))
            report(Diagnostic(message, hint=f"they are left as they are; see 'kuntur q {named}'"))
            return 1
        undelivered = report_problems(await client.fetch(arguments.ids))
    if tally.trouble is None:
        return 1 if undelivered else 0
    report(Diagnostic(wording.trouble(tally.trouble)))
    return 1


async def _watch(client: Client, arguments: Namespace) -> Tally:
    timeout_s: float | None = arguments.timeout
    began = asyncio.get_running_loop().time()
    first_s = None if timeout_s is None else max(timeout_s, _FIRST_ANSWER_S)
    with show_progress() as show:
        async with (
            asyncio.timeout(first_s) as limit,
            contextlib.aclosing(client.progress(arguments.ids)) as tallies,
        ):
            async for tally in tallies:
                show(tally)
                if tally.trouble is not None or not (tally.idle or tally.running):
                    break
                limit.reschedule(None if timeout_s is None else began + timeout_s)
    return tally
