"""What every listing of ads shares: its options, and its three forms of output."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from kuntur.projecting import Fetch, fetch_to_evaluate
from kuntur_classad import ClassAd, Value
from kuntur_cli.arguments import Parser, add_constraint, count
from kuntur_cli.cells import values_of
from kuntur_cli.output import emit, printable, say
from kuntur_cli.table import Column, print_cells, print_table


class View(NamedTuple):
    """The table that a listing shows unless it is asked for something else."""

    attributes: Sequence[str]
    columns: Sequence[Column[ClassAd]]
    summary: Callable[[Sequence[ClassAd]], str]


def add_listing_options(parser: Parser, things: str) -> None:
    add_constraint(parser, things)
    parser.add_argument("--limit", metavar="N", type=count, help=f"at most this many {things}")
    parser.add_argument(
        "--attributes",
        metavar="A,B",
        type=_names,
        action="extend",
        help="only these attributes; as a table of their values, without --json or --long",
    )
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print the ads as a JSON array")
    form.add_argument("-l", "--long", action="store_true", help="print the ads in full")


async def show_listing(arguments: Namespace, fetch: Fetch, view: View) -> int:
    """Returns how many ads there were."""
    if arguments.json or arguments.long:
        ads = await fetch(arguments.attributes)
        print_ads(ads, as_json=arguments.json)
    elif arguments.attributes:
        ads = await fetch_to_evaluate(fetch, arguments.attributes)
        columns = [Column(name, partial(_cell, name)) for name in arguments.attributes]
        print_cells([(it, values_of(ads, it.title, it.cell)) for it in columns])
    else:
        ads = await fetch(view.attributes)
        print_view(view, ads)
    return len(ads)


def print_view(view: View, ads: Sequence[ClassAd]) -> None:
    if ads:
        print_table(view.columns, ads)
        say("")
    say(view.summary(ads))


def print_ads(ads: Sequence[ClassAd], *, as_json: bool) -> None:
    if ads:
        from kuntur_classad import format_ads

        emit(format_ads(ads, "json" if as_json else "long"))
    elif as_json:
        emit("[]")


def show_value(value: Value) -> str:
    if isinstance(value, str) or type(value) is int:
        return str(value)
    from kuntur_classad import unparse

    return unparse(value)


def _cell(name: str, ad: ClassAd) -> str:
    return printable(show_value(ad.evaluate(name)))


def _names(text: str) -> list[str]:
    if not (names := text.replace(",", " ").split()):
        raise ArgumentTypeError("name some attributes, such as Owner,JobStatus")
    return names
