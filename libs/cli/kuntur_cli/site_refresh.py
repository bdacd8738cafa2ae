"""`kuntur site advertise`: a site's ad, made from the live site and sent again and again."""

import asyncio
import sys
import time
from argparse import Namespace

from kuntur import UnavailableError
from kuntur.editing import read_values
from kuntur.sites import site_ad, survey
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, InputError, format_ads
from kuntur_cli.arguments import Parser, UsageError, duration_s, setting
from kuntur_cli.commands.advertise import add_ticket
from kuntur_cli.output import emit, report, say
from kuntur_cli.site_ads import diagnostics
from kuntur_cli.wording import plural
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.tickets import read_ticket
from kuntur_proto import sites

_SHORTEST_INTERVAL_S = 0.1


def add_options(parser: Parser) -> None:
    parser.add_argument("--name", help="the site's name in the pool")
    parser.add_argument(
        "--grid-resource", metavar="WORDS", help="how the pool reaches it, if not by RESOURCE"
    )
    parser.add_argument("--requirements", metavar="EXPR", help="which jobs it takes, and how many")
    parser.add_argument(
        "--set",
        metavar="NAME=EXPR",
        type=setting,
        action="append",
        default=[],
        help="a further attribute",
    )
    parser.add_argument(
        "--interval", metavar="TIME", type=duration_s, default=60.0, help="between ads (60s)"
    )
    parser.add_argument("--once", action="store_true", help="send one ad and end")
    parser.add_argument("--print", action="store_true", help="print one ad, and send nothing")
    add_ticket(parser)


async def advertise_site(words: list[str], arguments: Namespace) -> int:
    """A site that cannot be asked at first is an error. Later, its ad is left to expire."""
    if arguments.interval < _SHORTEST_INTERVAL_S:
        raise UsageError(Diagnostic(f"--interval must be at least {_SHORTEST_INTERVAL_S} s"))
    source = _Source(" ".join(words).split(), arguments)
    ad = await source.next_ad()
    findings = diagnostics(ad, {}, None)
    report(*findings)
    if any(finding.severity == "error" for finding in findings):
        return 1
    if arguments.print:
        emit(format_ads([ad], "long"))
        return 0
    async with ToolClient(ticket=arguments.to) as client:
        lifetime_s = await source.send(client, ad)
        while not arguments.once:
            await asyncio.sleep(min(arguments.interval, lifetime_s / 3))
            try:
                lifetime_s = await source.send(client, await source.next_ad())
            except UnavailableError as error:
                report(
                    Diagnostic(error.diagnostic.message, hint="will try again", severity="warning")
                )
    return 0


class _Source:
    def __init__(self, words: list[str], arguments: Namespace) -> None:
        self._config = PoolDirectory.locate().config()
        self._words = words or ["kuntur", self._config.text("SCHEDD_NAME")]
        own_name = _name_on(arguments)
        self._name = arguments.name or own_name or "/".join(self._words[1:] or self._words)
        self._resource = arguments.grid_resource or " ".join(self._words)
        is_own_pool = self._words[0].lower() == "kuntur" and len(self._words) == 2
        if own_name and is_own_pool and not arguments.grid_resource:
            self._resource += f" {own_name}"
        pairs = (text.partition("=") for text in arguments.set)
        written = {name.strip(): value for name, _, value in pairs}
        if arguments.requirements is not None:
            written["Requirements"] = arguments.requirements
        self._extra = read_values(written) if written else ClassAd()
        self._started_at = self._number = int(time.time())
        self._said = ""

    async def next_ad(self) -> ClassAd:
        try:
            found = await asyncio.to_thread(survey, self._words, self._config)
        except ConnectionError as error:
            raise UnavailableError(f"cannot survey '{' '.join(self._words)}': {error}") from None
        ad = site_ad(self._name, self._resource, found)
        ad.update(self._extra)
        ad.update({"DaemonStartTime": self._started_at, sites.SEQUENCE: self._number})
        return ad

    async def send(self, client: ToolClient, ad: ClassAd) -> float:
        """Returns the ad's lifetime. What is surveyed now is newer than any ad in the pool."""
        self._number += 1
        while (answer := await client.advertise(ad)).kept is not None:
            ad[sites.SEQUENCE], self._number = answer.kept + 1, answer.kept + 2
        news = (
            f"Site {ad.string('Name')} advertised: {ad.integer(sites.FREE_CPUS)} of "
            f"{plural(ad.integer(sites.TOTAL_CPUS), 'CPU')} free, "
            f"{ad.integer(sites.RUNNING_JOBS)} running, {ad.integer(sites.WAITING_JOBS)} waiting."
        )
        if news != self._said:
            self._said = news
            say(news)
            sys.stdout.flush()
        return answer.lifetime_s


def _name_on(arguments: Namespace) -> str | None:
    """The site that the ticket was made for."""
    ticket = arguments.to and read_ticket(arguments.to)
    if arguments.to and not ticket:
        raise InputError(Diagnostic(f"there is no ticket at {arguments.to}"))
    return ticket.credentials[0].principal.name if ticket and ticket.credentials else None
