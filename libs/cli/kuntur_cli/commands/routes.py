"""`kuntur routes` and `kuntur routes test`."""

import json
import re
import time
from argparse import Namespace
from collections.abc import Coroutine, Sequence
from pathlib import Path

import msgspec

from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, InputError, format_ads, parse_ads
from kuntur_cli import wording
from kuntur_cli.arguments import Parser, add_schedd, read_input
from kuntur_cli.commands import Action
from kuntur_cli.listing import View, add_listing_options, show_listing
from kuntur_cli.output import emit, report, say
from kuntur_cli.table import Column
from kuntur_config import Config, load_files
from kuntur_pool.directory import PoolDirectory
from kuntur_proto.decisions import describe_verdict
from kuntur_proto.routing import Trial
from kuntur_proto.subjects import Role

_JOB_ID = re.compile(r"[0-9]+(\.[0-9]+)?")
_QUEUE_STATEMENT = re.compile(r"^[ \t]*queue\b(?![ \t]*=)", re.IGNORECASE | re.MULTILINE)


def routes_command(parser: Parser) -> Action:
    """Show how the job router's routes stand now, or try them on a job without routing it.

    JOB is the id of a job in the queue or in history, a submit file, or a file with a job's ad.
    'test' prints each route's verdict and the ad that the chosen route would make. With a file
    it needs no running pool.

    Example:
      kuntur routes
      kuntur routes test 12.0
      kuntur routes test sweep.sub --config new-routes.conf
    """
    parser.add_argument("verb", nargs="?", choices=("test",))
    parser.add_argument("job", metavar="JOB", nargs="?", help="an id, a file, or - for stdin")
    help = "test: the routes of this file, in place of the pool's"
    parser.add_argument("--config", metavar="FILE", type=Path, action="append", help=help)
    add_listing_options(parser, "routes")
    add_schedd(parser)

    def carry_out(arguments: Namespace) -> Coroutine[None, None, int]:
        if arguments.verb is None:
            if arguments.config:
                parser.error("--config goes with 'test'")
            return _list(arguments)
        if arguments.job is None:
            parser.error("name the job to test: an id, a submit file or a file with an ad")
        if arguments.constraint or arguments.limit is not None:
            parser.error("'test' takes neither --constraint nor --limit")
        client, config = ToolClient(schedd=arguments.schedd), None
        if arguments.config:
            folder = PoolDirectory.locate().path
            config = load_files(arguments.config, directory=folder, subsystem=Role.ROUTER)
        job = arguments.job if _JOB_ID.fullmatch(arguments.job) else _read(client, arguments.job)
        return _test(client, job, config, arguments)

    return carry_out


async def _list(arguments: Namespace) -> int:
    async with ToolClient(schedd=arguments.schedd) as client:

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            ads = await client.routes(
                constraint=arguments.constraint, attributes=attributes, limit=arguments.limit
            )
            return [ad.classad for ad in ads]

        await show_listing(arguments, fetch, _VIEW)
    return 0


def _read(client: ToolClient, name: str) -> ClassAd:
    """Only a submit file has a queue statement."""
    text, source = read_input(name)
    if _QUEUE_STATEMENT.search(text):
        ads = list(client.preview(client.read_submit(text, source=source)).ads)
    else:
        try:
            ads = parse_ads(text, source=source)
        except InputError as error:
            error.add_note("note: a file without a queue statement is read as an ad")
            raise
    if not ads:
        raise InputError(Diagnostic(f"there is no job in {source}"))
    if len(ads) > 1:
        report(Diagnostic(f"{source} has {len(ads)} jobs; this is the first", severity="note"))
    return ads[0]


async def _test(
    client: ToolClient, job: str | ClassAd, config: Config | None, arguments: Namespace
) -> int:
    async with client:
        trial = await client.try_routes(job, config=config)
    ad = trial.ad.project(arguments.attributes) if trial.ad and arguments.attributes else trial.ad
    report(*trial.notes, *filter(None, [trial.error]))
    if arguments.json:
        emit(_as_json(trial, ad))
    else:
        verdicts = [f"  {describe_verdict(verdict)}" for verdict in trial.decision.verdicts]
        say("\n".join([_outcome(trial), *verdicts]))
        if ad:
            say("")
            emit(format_ads([ad], "long"))
    return 1 if trial.error else 0


def _outcome(trial: Trial) -> str:
    decision = trial.decision
    if not decision.verdicts:
        return "There are no routes."
    if decision.chosen is None:
        fate = "it would wait for a route" if decision.waits else "no route would take it"
    elif trial.error:
        fate = f"route {decision.chosen} would fail to transform it"
    else:
        fate = (
            f"route {decision.chosen} would {'edit it in place' if trial.in_place else 'take it'}"
        )
    return f"By version {decision.version} of the routes, {fate}:"


def _as_json(trial: Trial, ad: ClassAd | None) -> str:
    """Every field is there, also when it is empty."""
    decision = trial.decision
    fields = {
        "version": decision.version,
        "route": decision.chosen,
        "waits": decision.waits,
        "verdicts": [
            msgspec.structs.asdict(verdict) | {"values": dict(verdict.values)}
            for verdict in decision.verdicts
        ],
        "in_place": trial.in_place,
        "error": trial.error,
        "ad": None if ad is None else json.loads(format_ads([ad], "json"))[0],
    }
    return json.dumps(fields, indent=2)


def _count(heading: str, name: str, limit: str = "") -> Column[ClassAd]:
    def cell(ad: ClassAd) -> str:
        return f"{ad.integer(name)}/{ad.integer(limit)}" if limit in ad else str(ad.integer(name))

    return Column(heading, cell, right=True)


def _throttle(ad: ClassAd) -> str:
    if until := ad.integer("ThrottledUntil"):
        return time.strftime("until %H:%M:%S", time.localtime(until))
    return f"{ad.real('Throttle'):.3g} starts" if "Throttle" in ad else "none"


def _state(ad: ClassAd) -> str:
    if ad.boolean("Broken"):
        place = f"{ad.string('File')}:{ad.integer('Line')}: " if "File" in ad else ""
        return f"broken: {place}{ad.string('BrokenReason')}"
    return ad.string("State")


def _summary(ads: Sequence[ClassAd]) -> str:
    routes = {ad.string("Name"): ad.boolean("Broken") for ad in ads}
    parts = [wording.plural(len(routes), "route")]
    if broken := sum(routes.values()):
        parts.append(f"{broken} broken")
    return ", ".join(parts + [f"at version {ad.string('Version')}" for ad in ads[:1]])


_VIEW = View(
    (
        *("Name", "Schedd", "Version", "State", "File", "Line", "Broken", "BrokenReason"),
        *("NumJobs", "MaxJobs", "NumIdleJobs", "MaxIdleJobs", "NumWaitingJobs"),
        *("Throttle", "ThrottledUntil", "RecentStarts", "RecentSuccesses", "RecentFailures"),
    ),
    (
        Column("ROUTE", lambda ad: ad.string("Name")),
        Column("SCHEDD", lambda ad: ad.string("Schedd"), optional=True),
        _count("SUBMITTED", "NumJobs", "MaxJobs"),
        _count("IDLE", "NumIdleJobs", "MaxIdleJobs"),
        _count("WAITING", "NumWaitingJobs"),
        Column("THROTTLE", _throttle),
        _count("STARTS", "RecentStarts"),
        _count("SUCCESSES", "RecentSuccesses"),
        _count("FAILURES", "RecentFailures"),
        Column("STATE", _state),
    ),
    _summary,
)
