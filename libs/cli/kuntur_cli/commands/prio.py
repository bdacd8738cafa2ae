"""`kuntur prio`."""

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence

from kuntur.selection import checked_constraint
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, unparse
from kuntur_cli import wording
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.listing import View, add_listing_options, show_listing
from kuntur_cli.output import report, say
from kuntur_cli.table import Column
from kuntur_proto.matching import MAX_SUBMITTER_CHARS, MAX_WEIGHT


def prio_command(parser: Parser) -> Action:
    """Show each submitter's priority and their due and actual share of the pool, or set what
    decides them. A lower priority number gets more. Only admins may set.

    Example:
      kuntur prio
      kuntur prio --groups
      kuntur prio alice --factor 500 --ceiling 100
    """
    parser.add_argument(
        "name", metavar="NAME", nargs="?", help="only this one; @domain is optional"
    )
    kind = parser.add_mutually_exclusive_group()
    kind.add_argument("--groups", action="store_true", help="show the accounting groups")
    kind.add_argument("--limits", action="store_true", help="show the concurrency limits in use")
    parser.add_argument("--factor", type=_amount("default", 1), help="1 or more, or 'default'")
    parser.add_argument("--floor", type=_amount("none", 0), help="served first, up to this weight")
    parser.add_argument("--ceiling", type=_amount("none", 1), help="never more; or 'none'")
    parser.add_argument("--reset-usage", action="store_true", help="forget past usage")
    add_listing_options(parser, "submitters")

    async def prio(arguments: Namespace) -> int:
        values = arguments.factor, arguments.floor, arguments.ceiling
        if not arguments.reset_usage and all(value is None for value in values):
            return await _show(arguments)
        if not 0 < len(arguments.name or "") <= MAX_SUBMITTER_CHARS:
            parser.error("name the submitter to change")
        if arguments.groups or arguments.limits:
            parser.error("groups and limits are set in the configuration")
        return await _set(arguments)

    return prio


def _amount(nothing: str, least: float) -> Callable[[str], float]:
    def amount(text: str) -> float:
        if text == nothing:
            return 0.0
        if not least <= float(text) <= MAX_WEIGHT:
            raise ArgumentTypeError(f"give a number from {least} to {MAX_WEIGHT:g}, or '{nothing}'")
        return float(text)

    return amount


async def _set(arguments: Namespace) -> int:
    async with ToolClient() as client:
        done = await client.set_priority(
            arguments.name,
            factor=arguments.factor,
            floor=arguments.floor,
            ceiling=arguments.ceiling,
            reset_usage=arguments.reset_usage,
        )
    if not done.known:
        message = f"{done.submitter} has had no jobs; the setting holds once they do"
        report(Diagnostic(message, hint="'kuntur prio' lists the submitters", severity="note"))
    say(f"Changed {done.submitter}.")
    return 0


async def _show(arguments: Namespace) -> int:
    kind, view = "Accounting", _SUBMITTERS
    if arguments.groups or arguments.limits:
        kind, view = (
            ("AccountingGroup", _GROUPS) if arguments.groups else ("ConcurrencyLimit", _LIMITS)
        )
    terms = [f"MyType == {unparse(kind)}"]
    if name := arguments.name:
        terms.append(f"member({unparse(name)}, {{Name, splitUserName(Name)[0]}})")
    if constraint := checked_constraint(arguments.constraint):
        terms.append(f"({constraint}\n)")
    async with ToolClient() as client:

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            wanted = " && ".join(terms)
            ads = await client.shares(
                constraint=wanted, attributes=attributes, limit=arguments.limit
            )
            return [ad.classad for ad in ads]

        await show_listing(arguments, fetch, view)
    return 0


def _number(heading: str, attribute: str, form: str = "{:.6g}") -> tuple[str, Column[ClassAd]]:
    def cell(ad: ClassAd) -> str:
        return form.format(ad.real(attribute)) if attribute in ad else ""

    return attribute, Column(heading, cell, right=True, optional=True)


def _view(thing: str, *numbers: tuple[str, Column[ClassAd]]) -> View:
    return View(
        ("Name", *(attribute for attribute, _ in numbers)),
        (Column(thing.upper(), lambda ad: ad.string("Name")), *(column for _, column in numbers)),
        lambda ads: wording.plural(len(ads), thing),
    )


_SHARES = (
    _number("IN_USE", "WeightedResourcesUsed"),
    _number("DUE", "DuePercent", "{:.1f}%"),
    _number("ACTUAL", "ActualPercent", "{:.1f}%"),
)
_SUBMITTERS = _view(
    "submitter",
    _number("PRIORITY", "Priority", "{:.2f}"),
    _number("REAL", "RealPriority", "{:.2f}"),
    _number("FACTOR", "PriorityFactor"),
    _number("IDLE", "IdleJobs", "{:.0f}"),
    *_SHARES,
    _number("FLOOR", "Floor"),
    _number("CEILING", "Ceiling"),
)
_GROUPS = _view("group", _number("QUOTA", "EffectiveQuota"), *_SHARES)
_LIMITS = _view("limit", _number("IN_USE", "InUse"), _number("SIZE", "Limit"))
