"""`kuntur site`."""

from argparse import Namespace

from kuntur_cli import site_guests, site_refresh
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action


def site_command(parser: Parser) -> Action:
    """Work with sites: other pools and batch systems that run grid jobs.

    advertise [RESOURCE] makes the ad of the site that a grid resource names, from its size and load
    now, and sends it afresh until it is stopped. Without RESOURCE, the site is this pool.

    allow NAME lets the router of another pool place jobs of the given owners here, and writes its
    ticket. revoke NAME makes that ticket void, and list shows who is allowed.

    Example:
      kuntur site advertise batch slurm --name cluster --requirements 'CurMatches < 2'
      kuntur site advertise --to site-b.json
      kuntur site allow campus --owner ann bob
      kuntur site list
      kuntur site revoke campus
    """
    parser.add_argument("verb", choices=("advertise", *site_guests.OPTIONS))
    parser.add_argument("words", metavar="RESOURCE|NAME", nargs="*")
    site_refresh.add_options(parser)
    site_guests.add_options(parser)

    async def carry_out(arguments: Namespace) -> int:
        own, of_guests = (
            site_guests.OPTIONS.get(arguments.verb),
            set[str]().union(*site_guests.OPTIONS.values()),
        )
        for option, value in vars(arguments).items():
            belongs = option in own if own else option not in of_guests
            if (
                not belongs
                and option not in ("verb", "words")
                and value != parser.get_default(option)
            ):
                parser.error(f"--{option.replace('_', '-')} does not go with '{arguments.verb}'")
        if own:
            return await site_guests.carry_out(arguments)
        return await site_refresh.advertise_site(arguments.words, arguments)

    return carry_out
