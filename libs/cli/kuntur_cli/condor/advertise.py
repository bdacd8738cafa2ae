"""`condor_advertise`."""

import re

from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, InputError, Place, is_true, parse_ads
from kuntur_cli.arguments import read_input
from kuntur_cli.commands.advertise import send
from kuntur_cli.condor.options import Option, Syntax
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.output import report, say
from kuntur_cli.site_ads import read_site_ads
from kuntur_cli.wording import plural
from kuntur_proto.sites import SITES_ONLY

_SYNTAX = Syntax(
    "condor_advertise [OPTION ...] UPDATE_STARTD_AD|INVALIDATE_STARTD_ADS [FILE]",
    Option("m[ultiple]", "the file has several ads, with blank lines between them"),
    Option("t[cp]", "has no effect: every ad is acknowledged"),
    Option("u[dp]", "has no effect"),
    POOL,
    DEBUG,
)
_UPDATES = ("UPDATE_STARTD_AD", "UPDATE_STARTD_AD_WITH_ACK")
_INVALIDATE = "INVALIDATE_STARTD_ADS"


async def condor_advertise(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    if not 1 <= len(line.words) <= 2:
        raise _SYNTAX.error("give a command, such as UPDATE_STARTD_AD, and at most one file")
    command, file, *_ = *line.words, "-"
    if command.upper() not in (*_UPDATES, _INVALIDATE):
        hint = f"only sites are advertised, with {_UPDATES[0]} and {_INVALIDATE}"
        raise InputError(Diagnostic(f"Kuntur's condor_advertise lacks {command}", hint=hint))
    text, source = read_input(file)
    if not line.has("multiple"):
        text = _as_one_ad(text, source)
    async with ToolClient(pool_of(line)) as client:
        if command.upper() == _INVALIDATE:
            sent = total = await _invalidate(client, parse_ads(text, source=source), source)
        else:
            checked = read_site_ads(text, source)
            report(*(finding for each in checked for finding in each.findings))
            if not all(each.is_sound for each in checked):
                return 1
            answers = [await send(client, each.ad) for each in checked]
            sent, total = len(answers) - answers.count(None), len(answers)
        say(f"Sent {sent} of {plural(total, 'ad')} to {client.server_host()}.")
    return int(sent < total)


def _as_one_ad(text: str, source: str) -> str:
    """Blank lines mean nothing then. They become comments, so that each line keeps its number."""
    ads = parse_ads(text, source=source)
    if sum("Name" in ad for ad in ads) > 1:
        raise InputError(Diagnostic(f"it has {len(ads)} ads", Place(source), "add -multiple"))
    return re.sub(r"(?m)^[ \t\r]*$", "#", text) if len(ads) > 1 else text


async def _invalidate(client: ToolClient, queries: list[ClassAd], source: str) -> int:
    if not queries or not all("Name" in query or "Requirements" in query for query in queries):
        hint = 'write Name = "..." or Requirements = ...'
        raise InputError(Diagnostic("it does not say which sites to take out", Place(source), hint))
    standing = [ad.classad for ad in await client.ads("Machine", constraint=SITES_ONLY)]
    leaving = [site for site in standing if any(_selects(query, site) for query in queries)]
    for site in leaving:
        await client.withdraw(site.string("Name"))
    if not leaving:
        hint = "'kuntur status --sites' lists them; a startd's slots leave when it stops"
        report(Diagnostic("no site fits, so none is taken out", Place(source), hint, "warning"))
    return len(queries)


def _selects(query: ClassAd, site: ClassAd) -> bool:
    if "Name" in query:
        return query.string("Name").lower() == site.string("Name").lower()
    return is_true(query.evaluate("Requirements", site))
