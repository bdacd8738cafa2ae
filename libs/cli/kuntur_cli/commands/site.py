"""`kuntur site`."""

from argparse import Namespace

from kuntur_cli import site_refresh
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action


def site_command(parser: Parser) -> Action:
    """Work with sites: other pools and batch systems that run grid jobs.

    advertise [RESOURCE] makes the ad of the site that a grid resource names, from its size and load
    now, and sends it afresh until it is stopped. Without RESOURCE, the site is this pool.

    Example:
      kuntur site advertise batch slurm --name cluster --requirements 'CurMatches < 2'
      kuntur site advertise --to site-b.json
    """
    parser.add_argument("verb", choices=("advertise",))
    parser.add_argument("words", metavar="RESOURCE", nargs="*")
    site_refresh.add_options(parser)

    async def carry_out(arguments: Namespace) -> int:
        return await site_refresh.advertise_site(arguments.words, arguments)

    return carry_out
