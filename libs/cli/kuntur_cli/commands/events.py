"""`kuntur events`."""

import re
import sys
import time
from argparse import ArgumentTypeError, Namespace
from datetime import datetime

from msgspec.structs import asdict

from kuntur import Client
from kuntur.selection import checked_event_type, parse_id
from kuntur_cli import wording
from kuntur_cli.arguments import Parser, add_constraint, checked_by, duration_s
from kuntur_cli.commands import Action
from kuntur_cli.output import printable, say
from kuntur_cli.records import print_json, record_filter
from kuntur_proto.events import Event
from kuntur_proto.jobs import MAX_SECONDS, signal_name

_STARTING_POINTS = "'start', a cursor, a time (2030-01-31T12:00) or an age (90s, 10m, 2h, 1d)"


def events_command(parser: Parser) -> Action:
    """Print the pool's stored events, oldest first. --follow goes on with new ones, and without
    --since it starts from now.

    Example:
      kuntur events --job 12
      kuntur events --follow --type held --json
      kuntur events --since 10m
    """
    parser.add_argument(
        "--since",
        metavar="WHEN",
        type=_starting_point,
        help=_STARTING_POINTS,
    )
    parser.add_argument(
        "--job",
        metavar="ID",
        action="append",
        default=[],
        type=checked_by(parse_id),
        help="only events of this cluster or job; may be repeated",
    )
    parser.add_argument(
        "--type",
        metavar="T",
        action="append",
        default=[],
        type=checked_by(checked_event_type),
        help="only this type, or part of one: kuntur.job.held, held, job; may be repeated",
    )
    add_constraint(parser, "events")
    parser.add_argument("-f", "--follow", action="store_true", help="wait for new events")
    parser.add_argument(
        "--json", action="store_true", help="one CloudEvent a line, with its cursor"
    )
    return _events


async def _events(arguments: Namespace) -> int:
    start, wanted = arguments.since, record_filter(arguments.constraint)
    async with Client() as client:
        async for cursor, event in client.events(
            cursor=start if isinstance(start, str) else None,
            since=start if isinstance(start, float) else None,
            ids=arguments.job,
            types=arguments.type,
            follow=arguments.follow,
        ):
            fields = asdict(event)
            if not wanted(event.data | fields):
                continue
            if arguments.json:
                print_json(fields | {"cursor": cursor})
            else:
                say(printable(_line(event)))
            if arguments.follow:
                sys.stdout.flush()
    return 0


def _starting_point(text: str) -> float | str:
    """A time, or else a cursor, which only the collector can judge."""
    if text == "start":
        return 0.0
    if re.fullmatch("[0-9.]+ ?[smhd]", text):
        return time.time() - duration_s(text)
    if re.match("[0-9]{4}-[0-9]{2}-", text):
        try:
            return datetime.fromisoformat(text).timestamp()
        except (ValueError, OverflowError) as error:
            raise ArgumentTypeError(f"'{text}' is not a time: {error}") from None
    if not re.fullmatch(r"[0-9]+(\.[0-9]+){2}", text):
        raise ArgumentTypeError(f"'{text}' is not {_STARTING_POINTS}")
    return text


def _line(event: Event) -> str:
    at = datetime.fromisoformat(event.time).astimezone()
    kind = event.type.removeprefix("kuntur.")
    stamp = f"{at:%m-%d %H:%M:%S}.{at.microsecond // 1000:03}"
    return f"{stamp}  {kind:<13}  {event.subject}  {_gist(kind, event)}".rstrip()


def _gist(kind: str, event: Event) -> str:
    data = event.data
    match kind:
        case "job.submitted":
            held = f", {data['held']} on hold" if data["held"] else ""
            return f"{wording.plural(data['count'], 'job')} of {data['owner']}{held}"
        case "job.finished" if data["exit_signal"] is not None:
            return signal_name(data["exit_signal"])
        case "job.finished":
            return f"exit {data['exit_code']} after {wording.duration(data['usage']['wall_s'])}"
        case "job.edited":
            changes = ", ".join(f"{name} = {text}" for name, text in data["attributes"].items())
            return f"{changes} in {wording.plural(data['count'], 'job')}, by {data['user']}"
        case "route.decided" if data["attempt"]:
            many = f", for {data['count']} jobs" if data["count"] > 1 else ""
            return f"{data['route']}, to {data['destination']}{many}"
        case "route.decided":
            standings = ", ".join(f"{v['route']} {v['standing']}" for v in data["verdicts"])
            trouble = data["trouble"].partition("\n")[0]
            return f"{trouble or standings}, for {wording.plural(data['count'], 'job')}"
        case "route.placed":
            return f"as {data['copy']} at {data['destination']}"
        case "route.stalled" | "route.ended":
            return str(data.get("trouble") or data.get("ending"))
        case "match.made":
            return f"for {wording.plural(data['count'], 'job')} of {data['owner']}"
        case "service.seated":
            return f"{data['name']}, pid {data['pid']} on {data['host']}: {data['seat']}"
        case "job.deferred":
            return f"until {datetime.fromtimestamp(min(data['until'], MAX_SECONDS)):%Y-%m-%d %H:%M}"
        case "ad.changed":
            state = f"{data['previous_state']} to {data['state']}/{data['activity']}"
            return f"{state}: {data['reason']}" if data["reason"] else state
        case "service.reloaded" if data["refused"]:
            return f"{data['name']} has kept its configuration: {data['refused'].splitlines()[0]}"
        case "service.draining" | "service.undrained":
            return f"{data['name']}, by {data['user']}  {data.get('reason', '')}"
        case "service.started" | "service.reloaded" | "service.stopped" | "service.gone":
            return f"{data['name']}, pid {data['pid']} on {data['host']}"
    return str(data.get("reason") or data.get("slot") or data.get("my_type") or "")
