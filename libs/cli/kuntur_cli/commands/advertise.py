"""`kuntur advertise`."""

from argparse import Namespace
from pathlib import Path

from kuntur import RefusedError
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic
from kuntur_cli.arguments import Parser, read_input
from kuntur_cli.commands import Action
from kuntur_cli.output import report, say
from kuntur_cli.site_ads import read_site_ads
from kuntur_cli.wording import duration, plural
from kuntur_proto.sites import SEQUENCE, Advertised


def advertise_command(parser: Parser) -> Action:
    """Put the ads of sites into the pool, for grid jobs to match, or take them out again.

    A file holds one or more ads in long, new, JSON or XML form. The command says what each lacks
    or has in the wrong type, and sends none if any has an error. An ad stays for CLASSAD_LIFETIME.
    Only an admin or the site itself may send or withdraw it.

    Example:
      kuntur advertise site-b.ad
      kuntur advertise --check site-b.ad
      kuntur advertise --withdraw site-b
    """
    parser.add_argument("files", metavar="FILE", nargs="*", help="- is standard input")
    parser.add_argument("--check", action="store_true", help="send nothing; needs no pool")
    parser.add_argument("--withdraw", metavar="NAME", action="append", help="take this site out")
    add_ticket(parser)

    async def advertise(arguments: Namespace) -> int:
        if arguments.withdraw and (arguments.files or arguments.check):
            parser.error("--withdraw takes the name of a site, and neither a file nor --check")
        if arguments.withdraw:
            return await _withdraw(arguments)
        if not arguments.files:
            parser.error("name a file of ads, or - for standard input")
        return await _advertise(arguments)

    return advertise


def add_ticket(parser: Parser) -> None:
    help = "speak as a site, to the pool that made this ticket with 'kuntur site allow'"
    parser.add_argument("--to", metavar="TICKET", type=Path, help=help)


async def _withdraw(arguments: Namespace) -> int:
    async with ToolClient(ticket=arguments.to) as client:
        for name in arguments.withdraw:
            await client.withdraw(name)
            say(f"Site {name} withdrawn. Jobs that are there go on.")
    return 0


async def _advertise(arguments: Namespace) -> int:
    checked = [each for name in arguments.files for each in read_site_ads(*read_input(name))]
    report(*(finding for each in checked for finding in each.findings))
    if not all(each.is_sound for each in checked):
        return 1
    if arguments.check:
        say(f"{plural(len(checked), 'ad')} can be advertised.")
        return 0
    async with ToolClient(ticket=arguments.to) as client:
        sent = [await _send(client, each.ad) for each in checked]
    return 0 if all(sent) else 1


async def _send(client: ToolClient, ad: ClassAd) -> bool:
    if (answer := await send(client, ad)) is None:
        return False
    name, lifetime = ad.string("Name"), duration(answer.lifetime_s)
    if answer.kept is None:
        say(f"Site {name} advertised. It expires in {lifetime} unless it is advertised again.")
    else:
        say(f"Site {name} keeps its earlier ad, which now expires in {lifetime}.")
    return True


async def send(client: ToolClient, ad: ClassAd) -> Advertised | None:
    """Reports a refusal, and an ad that is older than the pool's."""
    try:
        answer = await client.advertise(ad)
    except RefusedError as refused:
        report(refused)
        return None
    if answer.kept is not None:
        message = (
            f"{SEQUENCE} is {ad.integer(SEQUENCE)} and the pool has {answer.kept}, "
            "so the earlier ad and its count of matches are not replaced"
        )
        report(Diagnostic(message, hint=f"raise it above {answer.kept}", severity="warning"))
    return answer
