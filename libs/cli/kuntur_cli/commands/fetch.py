"""`kuntur fetch`."""

from argparse import Namespace
from typing import TYPE_CHECKING

from kuntur import Client
from kuntur.selection import parse_id
from kuntur_classad import Diagnostic
from kuntur_cli.arguments import Parser, add_schedd, checked_by
from kuntur_cli.commands import Action
from kuntur_cli.output import report, say

if TYPE_CHECKING:
    from kuntur import Delivery

_MOST_PROBLEMS = 10


def fetch_command(parser: Parser) -> Action:
    """Bring back the outputs and the user log of spooled jobs, as far as they have come.
    The outputs go where the submit file said, and then leave the spool.

    Example:
      kuntur fetch 12
      kuntur fetch 12.0 13
      kuntur fetch 12 --discard
    """
    parser.add_argument(
        "ids",
        metavar="ID",
        nargs="+",
        type=checked_by(parse_id),
        help="a cluster (12) or a job (12.0)",
    )
    parser.add_argument("--discard", action="store_true", help="delete them from the spool instead")
    add_schedd(parser)
    return _fetch


def report_problems(delivery: "Delivery") -> bool:
    """Returns whether there were any."""
    report(*map(Diagnostic, delivery.problems[:_MOST_PROBLEMS]))
    if delivery.problems[_MOST_PROBLEMS:]:
        report(f"and {len(delivery.problems) - _MOST_PROBLEMS} more")
    if delivery.left_in_spool:
        report("  nothing is lost: mend that, and use 'kuntur fetch'")
    return bool(delivery.problems)


async def _fetch(arguments: Namespace) -> int:
    async with Client(schedd=arguments.schedd) as client:
        delivery = await client.fetch(arguments.ids, discard=arguments.discard)
        if report_problems(delivery) and not delivery.jobs:
            return 1
        # History may have forgotten a job that the spool has not, so this comes second.
        tally = None if delivery.jobs else await client.count(arguments.ids)
    verb = "Discarded" if arguments.discard else "Fetched"
    say(f"{verb} the outputs of {len(delivery.jobs)} job(s).")
    if tally and (unfinished := tally.idle + tally.running + tally.held):
        report(f"{unfinished} job(s) have not finished; 'kuntur wait' fetches what they spool")
    return 1 if delivery.problems else 0
