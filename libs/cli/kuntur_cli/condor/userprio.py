"""`condor_userprio`."""

import math
import time
from collections.abc import Sequence

from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, unparse
from kuntur_cli.condor.forms import FORM_OPTIONS, constraint_of, print_form
from kuntur_cli.condor.options import Given, Line, Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.condor.status_tables import elapsed
from kuntur_cli.condor.userprio_table import DAY_S, VIEWS, priority_table
from kuntur_cli.output import report, say
from kuntur_proto.matching import MAX_SUBMITTER_CHARS, MAX_WEIGHT

_SYNTAX = Syntax(
    "condor_userprio [OPTION ...] [USER ...]",
    Option("setfactor USER N", "set the priority factor"),
    Option("setprio USER N", "set the real priority"),
    Option("setfloor USER N", "serve the user first, up to this weight"),
    Option("setceil[ing] USER N", "never give more; -1 for no ceiling"),
    Option("resetusage USER", "forget past usage"),
    Option("resetall", "forget everyone's past usage"),
    Option("del[ete] USER", "forget the user's usage and settings"),
    Option("getres[list] USER", "the slots that the user has"),
    Option("all", "all columns"),
    Option("mo[st]", "the most useful columns (the default)"),
    Option("prio[rity]", "the columns of priority"),
    Option("us[age]", "the columns of usage"),
    Option("surplus|q[uotas]", "the groups and their quotas"),
    Option("allu[sers]", "also those who have had no jobs for a day"),
    Option("active[from] MONTH DAY YEAR", "those who have had jobs since then"),
    Option("fl[at]", "only users (the default)"),
    Option("heir|hi[erarchical]", "users under their groups"),
    Option("groupo[rder]", "groups, then users"),
    Option("mod[ular]", "-long prints an ad for each user (the default)"),
    Option("col[lector]|neg[otiator]", "has no effect: the negotiator answers"),
    Option("name NAME", "has no effect: a pool's negotiators share one set of books"),
    Option("c[onstraint] EXPR", "only the ads of which this is true"),
    POOL,
    DEBUG,
    *(
        lacking(form, "usage is only measured; -setprio and -resetusage change what it leads to")
        for form in ("setaccum", "setbegin", "setlast")
    ),
    *(
        lacking(form, "a setting lasts until it is changed")
        for form in ("duration", "cancelceilinglease", "cancelfloorlease", "cancelfactorlease")
    ),
    *(
        lacking(form, "'kuntur prio --groups' shows each group's quota and share")
        for form in ("groupr[ollup]", "groupid", "order", "so[rtkey]")
    ),
    lacking("leg[acy]", "use -long, which prints an ad for each user"),
    lacking("in[putfile]", "ask the pool"),
    *FORM_OPTIONS,
)
_SETTERS = {
    "setfactor": ("priority factor", 1, "{:f}"),
    "setprio": ("priority", 0, "{:f}"),
    "setfloor": ("floor", 0, "{:g}"),
    "setceiling": ("ceiling", 1, "{:g}"),
}
"""option: what it sets, the least value, and how that is printed"""
_USERS, _GROUPS = 'MyType == "Accounting"', 'MyType == "AccountingGroup"'


async def condor_userprio(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    edits = [given for given in line if given.name in (*_SETTERS, "resetusage", "delete")]
    for edit in edits:
        if "@" not in edit.values[0] or len(edit.values[0]) > MAX_SUBMITTER_CHARS:
            report("condor_userprio: You must specify the full name of the submittor you wish")
            report("  to update (user@uid.domain or user@full.host.name)")
            return 1
    amounts = [_amount(edit) for edit in edits]
    async with ToolClient(pool_of(line)) as client:
        for edit, amount in zip(edits, amounts, strict=True):
            say(await _edit(client, edit, amount))
        if line.has("resetall"):
            for ad in await client.shares(constraint=_USERS, attributes=["Name"]):
                await client.set_priority(ad.string("Name"), reset_usage=True)
            say("The accumulated usage was reset for all users")
        elif user := line.value("getreslist"):
            await _print_slots(client, user)
        elif not edits:
            await _print_shares(client, line)
    return 0


def _amount(edit: Given) -> float:
    if edit.name not in _SETTERS:
        return 0.0
    (what, least, _), text = _SETTERS[edit.name], edit.values[1]
    try:
        amount = float(text)
    except ValueError:
        amount = math.nan
    if not (least <= amount <= MAX_WEIGHT or (what, amount) == ("ceiling", -1)):
        raise _SYNTAX.error(f"a {what} is a number from {least} to {MAX_WEIGHT:g}, not '{text}'")
    return amount


async def _edit(client: ToolClient, edit: Given, amount: float) -> str:
    user = edit.values[0]
    match edit.name:
        case "resetusage":
            await client.set_priority(user, reset_usage=True)
            return f"The accumulated usage of {user} was reset"
        case "delete":
            await client.set_priority(user, factor=0, floor=0, ceiling=0, reset_usage=True)
            return f"The accountant record named {user} was deleted"
        case "setfactor":
            await client.set_priority(user, factor=amount)
        case "setprio":
            await client.set_priority(user, real_priority=amount)
        case "setfloor":
            await client.set_priority(user, floor=amount)
        case _:
            await client.set_priority(user, ceiling=max(amount, 0))
    what, _, form = _SETTERS[edit.name]
    return f"The {what} of {user} was set to {form.format(amount)}"


async def _print_slots(client: ToolClient, user: str) -> None:
    slots = await client.ads(
        "Machine",
        constraint=f"RemoteUser =?= {unparse(user)}",
        attributes=("Name", "EnteredCurrentState"),
    )
    say("Resource Name                    Start Time   Match Time")
    say("-------------                    ----------   ----------")
    for slot in slots:
        began = slot.classad.integer("EnteredCurrentState")
        start = time.strftime("%m/%d %H:%M", time.localtime(began))
        say(f"{slot.string('Name'):<31} {start:>12} {elapsed(began)}")
    say("-------------                   ------------  ------------")
    say(f"Number of Resources Used: {len(slots)}")


async def _print_shares(client: ToolClient, line: Line) -> None:
    clauses = [f"{_USERS} || {_GROUPS}", constraint_of(line)]
    if line.words:
        listed = f"{{{', '.join(map(unparse, line.words))}}}"
        clauses.append(f"member(Name, {listed}) || member(splitUserName(Name)[0], {listed})")
    constraint = " && ".join(f"({clause}\n)" for clause in clauses if clause)

    async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
        ads = await client.shares(constraint=constraint, attributes=attributes)
        return [ad.classad for ad in ads]

    if await print_form(line, fetch):
        return
    since, ads = _active_since(line), await fetch(None)
    groups = [ad for ad in ads if ad.boolean("IsAccountingGroup")]
    users = [
        ad
        for ad in sorted(ads, key=lambda ad: ad.real("Priority"))
        if not ad.boolean("IsAccountingGroup")
        and (ad.integer("LastUsageTime") >= since or ad.integer("IdleJobs") or line.words)
    ]
    views = [view for view in VIEWS if line.has(view)] or ["most"]
    if views == ["quotas"]:
        shown = groups
    elif line.has("hierarchical"):
        shown = sorted([*groups, *users], key=_group_of)
    else:
        shown = [*groups, *users] if line.has("grouporder", "quotas") else users
    say(priority_table(views, shown, users, since, time.time()))


def _group_of(ad: ClassAd) -> str:
    return ad.string("Name" if ad.boolean("IsAccountingGroup") else "AccountingGroup")


def _active_since(line: Line) -> float:
    if date := " ".join(line.values("activefrom")[-3:]):
        try:
            return time.mktime(time.strptime(date, "%m %d %Y"))
        except ValueError:
            raise _SYNTAX.error(f"-activefrom needs a date, as in '12 31 2026': {date}") from None
    return 0 if line.has("allusers") else time.time() - DAY_S
