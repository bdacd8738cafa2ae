"""`kuntur why`."""

import json
from argparse import Namespace

import msgspec

from kuntur import Client
from kuntur.selection import parse_id
from kuntur_cli.arguments import Parser, add_schedd, checked_by
from kuntur_cli.commands import Action
from kuntur_cli.output import emit, say
from kuntur_proto.itinerary import Leg
from kuntur_proto.why import Explanation


def why_command(parser: Parser) -> Action:
    """Say why a job is idle, running, held, removed or finished, and what would help.

    Every rule that has acted on the job is shown with its file, its line and the values it saw,
    and so is what each route made of it.

    Example:
      kuntur why 12.0
      kuntur why 12.0 --machine node7
    """
    help = "a job (12.0), or a cluster (12) for its first job"
    parser.add_argument("job", metavar="JOB", type=checked_by(parse_id), help=help)
    parser.add_argument("--machine", metavar="NAME", help="for an idle job: only this one")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_schedd(parser)

    async def explain(arguments: Namespace) -> int:
        async with Client(schedd=arguments.schedd) as client:
            explanation = await client.why(arguments.job, machine=arguments.machine)
        if arguments.json:
            emit(_as_json(explanation))
        else:
            say(str(explanation))
        return 0

    return explain


def _as_json(explanation: Explanation) -> str:
    """Every field is there, also when it is empty."""
    fields = msgspec.structs.asdict(explanation)
    fields["verdicts"] = [
        msgspec.structs.asdict(verdict) | {"values": dict(verdict.values)}
        for verdict in explanation.verdicts
    ]
    fields["routing"] = list(map(_leg_as_json, explanation.routing))
    return json.dumps(fields, indent=2, default=msgspec.to_builtins)


def _leg_as_json(leg: Leg) -> dict[str, object]:
    fields = msgspec.structs.asdict(leg)
    decision = fields.pop("decision")
    return fields | {
        "route": decision and decision.chosen,
        "version": decision and decision.version,
        "verdicts": [
            msgspec.structs.asdict(verdict) | {"values": dict(verdict.values)}
            for verdict in (decision.verdicts if decision else ())
        ],
    }
