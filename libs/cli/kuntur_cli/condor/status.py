"""`condor_status`."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import kuntur_classad as classad
from kuntur.daemon_ads import pool_ads
from kuntur.projecting import Fetch
from kuntur.selection import checked_constraint
from kuntur.tools import ToolClient
from kuntur_classad import ClassAd, Diagnostic, Expr, is_true
from kuntur_cli.arguments import read_input
from kuntur_cli.commands.status import by_machine, named, print_sites
from kuntur_cli.condor import status_tables as tables
from kuntur_cli.condor.forms import FORM_OPTIONS, constraint_of, print_form
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.output import report, say
from kuntur_proto import sites

_NO_SUCH_ADS = "a pool has no such ads; -any lists those that it has"
_SYNTAX = Syntax(
    "condor_status [OPTION ...] [NAME ...]",
    Option("sl[ots]", "slots and sites (the default)"),
    Option("av[ail]", "unclaimed slots with a free CPU"),
    Option("cl[aimed]", "claimed slots and their users"),
    Option("gpu[s]", "slots with GPUs"),
    Option("stat[e]", "slots, and how long they have been in their states"),
    Option("se[rver]", "slots, with their memory and disk"),
    Option("com[pact]", "a row for each machine's own slot"),
    Option("nocom[pact]", "a row for each slot"),
    Option("sc[hedd]", "schedds"),
    Option("r[un]", "schedds and their running jobs; with -slots, as -claimed"),
    Option("subm[itters]", "the owners of jobs"),
    Option("star[td]", "startds"),
    Option("m[aster]", "machines"),
    Option("col[lector]", "collectors"),
    Option("n[egotiator]", "negotiators"),
    Option("an[y]", "all of these"),
    Option("subs[ystem] TYPE", "the same as -TYPE"),
    Option("dir[ect] NAME", "the same as NAME"),
    Option("ad[s]:FORM FILE", "read the ads from this file, not from the pool"),
    Option("t[otals]", "only the totals"),
    Option("so[rt] EXPR", "order by this; 'no' leaves the order as it is"),
    Option("nat[ural]:OFF", "node2 before node10 (the default)"),
    Option("li[mit] N", "at most this many ads"),
    Option("wid[e]:WIDTH", "nothing is ever cut short"),
    Option("e[xpert]", "has no effect"),
    Option("con[straint] EXPR", "only the ads of which this is true"),
    POOL,
    DEBUG,
    *(
        lacking(form, _NO_SUCH_ADS)
        for form in (
            *("ab[sent]", "of[fline]", "annex-name", "annex[-slots]", "ck[ptsrvr]", "cod"),
            *("def[rag]", "g[rid]", "ge[neric]", "j[ava]", "vm", "lic[ense]", "sto[rage]"),
            *("w[orld]", "brok[en]", "lvm:HOW"),
        )
    ),
    lacking("da[ta]", "'kuntur status --services' shows where the metrics are"),
    lacking("stati[stics]", "'kuntur status --services' shows where the metrics are"),
    lacking("heal[thy]:HOW", "run 'kuntur doctor'"),
    lacking("dia[gnose]:HOW", "run 'kuntur doctor'"),
    lacking("targ[et]", "'kuntur why JOB' tries a job against every slot"),
    lacking("merge", "compare two outputs of -long"),
    lacking("group[-by]", "use -af with sort and uniq"),
    lacking("snap[shot]:HOW", "use -long"),
    *FORM_OPTIONS,
)


class _Subject(NamedTuple):
    my_type: str | None
    table: tables.Table
    constraint: str = ""


_SUBJECTS = {
    "slots": _Subject("Machine", tables.SLOTS),
    "avail": _Subject("Machine", tables.SLOTS, 'State == "Unclaimed" && Cpus > 0'),
    "claimed": _Subject("Machine", tables.CLAIMED, 'State == "Claimed"'),
    "gpus": _Subject("Machine", tables.GPUS, "TotalSlotGPUs > 0"),
    "state": _Subject("Machine", tables.STATE),
    "server": _Subject("Machine", tables.SERVER),
    "schedd": _Subject("Scheduler", tables.SCHEDDS),
    "run": _Subject("Scheduler", tables.RUNNING),
    "submitters": _Subject("Submitter", tables.SUBMITTERS),
    "startd": _Subject("StartD", tables.HOSTS),
    "master": _Subject("DaemonMaster", tables.HOSTS),
    "collector": _Subject("Collector", tables.COLLECTORS),
    "negotiator": _Subject("Negotiator", tables.NEGOTIATORS),
    "any": _Subject(None, tables.ANY),
}
_ORDERING = ("Name", sites.IS_SITE)
_COMPACT = {
    "claimed": 'State == "Claimed" || NumDynamicSlots > 0',
    "avail": 'State == "Unclaimed" && Cpus > 0 && Memory > 0',
}


async def condor_status(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    mode, names = _mode(line), [*line.words, *line.values("direct")]
    subject = _SUBJECTS[mode]
    is_compact = line.has("compact") and not line.has("nocompact")
    if is_compact and subject.my_type != "Machine":
        raise _SYNTAX.error(f"-compact is for slots, and cannot go with -{mode}")
    clauses = [
        subject.constraint,
        constraint_of(line),
        names and called(names, or_users=mode == "claimed"),
    ]
    if is_compact:
        clauses[0] = f"DynamicSlot =!= true && ({_COMPACT.get(mode, subject.constraint or 'true')})"
    constraint = " && ".join(f"({clause}\n)" for clause in clauses if clause) or None
    async with ToolClient(pool_of(line)) as client:
        source = _Source(client, line, subject.my_type)
        fetch = partial(source.fetch, constraint)
        if not await print_form(line, fetch):
            await _print_tables(
                line, source, fetch, tables.COMPACT if is_compact else subject.table
            )
    if names and not source.has_found:
        message = f"nothing that fits is named {' or '.join(map(repr, names))}"
        report(Diagnostic(message, hint="'condor_status -any' lists the names", severity="note"))
    return 0


def _mode(line: Line) -> str:
    modes = {given.name for given in line if given.name in _SUBJECTS}
    for kind in line.values("subsystem"):
        if kind.lower() not in _SUBJECTS:
            raise _SYNTAX.error(f"a pool has no ads of the subsystem '{kind}'")
        modes.add(kind.lower())
    if "run" in modes and modes & {"slots", "startd", "claimed"}:
        modes = modes - {"run"} | {"claimed"}
    if "run" in modes:
        modes.discard("schedd")
    if modes - {"slots", "startd"} and all(
        _SUBJECTS[mode].my_type in ("Machine", "StartD") for mode in modes
    ):
        modes -= {"slots", "startd"}
    if len(modes) > 1:
        raise _SYNTAX.error(f"{' and '.join(f'-{mode}' for mode in sorted(modes))} conflict")
    return modes.pop() if modes else "slots"


def called(names: list[str], *, or_users: bool = False) -> str:
    """A constraint. A domain may be left out."""
    listed = f"{{{', '.join(map(classad.unparse, names))}}}"
    parts = [
        'split(Machine, ".")[0]',
        'split(splitSlotName(Name)[1], ".")[0]',
        'split(Name, ".")[0]',
    ]
    parts += ["RemoteUser"] * or_users
    return " || ".join([named(names), *(f"member({part}, {listed}) =?= true" for part in parts)])


class _Source:
    """The ads of one type, from the pool or from a file, in the order that the line asks for."""

    def __init__(self, client: ToolClient, line: Line, my_type: str | None) -> None:
        self.has_found = False
        self._client, self._line, self._my_type = client, line, my_type
        self._keys = [
            Expr(checked_constraint(key) or "") for key in line.values("sort") if key != "no"
        ]
        self._filed: list[ClassAd] | None = None
        if name := line.value("ads"):
            text, source = read_input(name)
            self._filed = classad.parse_ads(text, source=source)

    async def fetch(
        self, constraint: str | None, attributes: Sequence[str] | None
    ) -> list[ClassAd]:
        limit = self._line.whole("limit")
        if self._keys:
            ads = await self.find(constraint, None)
        else:
            ads = await self.find(constraint, attributes and [*attributes, *_ORDERING], limit)
        if not any(given.modifiers == "off" for given in self._line if given.name == "natural"):
            ads.sort(key=lambda ad: (ad.boolean(sites.IS_SITE), by_machine(ad)))
        ads.sort(key=lambda ad: [_rank(key, ad) for key in self._keys])
        self.has_found |= bool(ads)
        return [ad if attributes is None else ad.project(attributes) for ad in ads[:limit]]

    async def find(
        self, constraint: str | None, attributes: Sequence[str] | None, limit: int | None = None
    ) -> list[ClassAd]:
        wanted, test = self._my_type, Expr(constraint or "true")
        if self._filed is not None:
            ads = [ad for ad in self._filed if wanted in (None, ad.string("MyType", wanted or ""))]
            return [ad for ad in ads if is_true(test.evaluate(ad))]
        return await pool_ads(self._client, wanted, constraint, attributes, limit)


def _rank(key: Expr, ad: ClassAd) -> tuple[float, str]:
    """Numbers, then strings, then whatever else."""
    value = key.evaluate(ad)
    if isinstance(value, int | float):
        return value, ""
    return math.inf, value.lower() if isinstance(value, str) else "\U0010ffff"


async def _print_tables(line: Line, source: _Source, fetch: Fetch, table: tables.Table) -> None:
    """A site has none of a slot's columns, so sites get a table of their own."""
    attributes = ["Name", "Machine", sites.IS_SITE, *table.attributes.split()]
    found = await fetch(attributes)
    apart = {ad.string("Name") for ad in found if ad.get(sites.IS_SITE) is True}
    if table is tables.ANY:
        apart = set()
    ads = shown = [ad for ad in found if ad.string("Name") not in apart]
    if table is tables.COMPACT:
        names = {ad.string("Name") for ad in ads}
        dynamic = await source.find("DynamicSlot", attributes)
        ads += [ad for ad in dynamic if tables.carved_from(ad) in names]
        shown = tables.roll_up(ads)
    lines = []
    if ads and not line.has("totals"):
        headings, *rows = tables.rows(table.columns, shown)
        lines += [headings, "", *rows]
    if ads and table.totals:
        lines += tables.summary(table.totals, ads)
    shows_sites = bool(apart) and not line.has("totals")
    if lines:
        say("\n".join([*lines, *[""] * shows_sites]))
    if shows_sites:
        whole = await source.find(sites.SITES_ONLY, None)
        print_sites([ad for ad in whole if ad.string("Name") in apart])
