"""`kuntur eval`."""

import sys
from argparse import Namespace

from kuntur_classad import (
    ClassAd,
    Diagnostic,
    InputError,
    Place,
    parse_ads,
    parse_expr,
    unparse,
)
from kuntur_classad.limits import Turn
from kuntur_classad.usermap import install_maps
from kuntur_cli.arguments import Parser, read_input
from kuntur_cli.commands import Action
from kuntur_cli.output import emit, report
from kuntur_config.usermaps import read_maps
from kuntur_pool.directory import PoolDirectory


def eval_command(parser: Parser) -> Action:
    """Print the value of a ClassAd expression. Needs no pool.

    An AD is written out in brackets, or is a file (- for standard input) that holds one ad in
    long, new or JSON form. userMap() has the maps of the pool's configuration.

    Example:
      kuntur eval 'quantize(1500, {1024})'
      kuntur eval 'TARGET.Memory >= RequestMemory' --my '[RequestMemory = 512]' --target slot.ad
    """
    parser.add_argument("expression", metavar="EXPR", help="put -- before one that starts with -")
    parser.add_argument("--my", metavar="AD", help="the ad that the expression belongs to")
    parser.add_argument("--target", metavar="AD", help="the ad that it is matched against")
    return _evaluate


def _evaluate(arguments: Namespace) -> int:
    text = arguments.expression
    place = Place("<expression>", 1, 1, line_text=text.partition("\n")[0])
    expression = parse_expr(text, place=place)
    my, target = _ad(arguments.my, "--my"), _ad(arguments.target, "--target")
    # Only then, so that a broken configuration does not get in the way of other expressions.
    if "usermap" in " ".join(unparse(part) for part in (expression, my, target) if part).lower():
        install_maps(read_maps(PoolDirectory.locate().config()))
    with Turn(sys.maxsize) as turn:
        value = expression.evaluate(my, target)
    emit(unparse(value))
    if turn.passed:
        report(Diagnostic(turn.passed, Place(place.source), severity="warning"))
    return 0


def _ad(argument: str | None, option: str) -> ClassAd | None:
    if argument is None:
        return None
    written_out = argument.lstrip().startswith(("[", "{"))
    text, source = (argument, option) if written_out else read_input(argument)
    ads = parse_ads(text, source=source)
    if len(ads) != 1:
        message = f"{option} takes one ad, and here there are {len(ads)}"
        raise InputError(Diagnostic(message, Place(source)))
    return ads[0]
