"""`condor_reconfig`."""

from kuntur.tools import ToolClient
from kuntur_cli import live_config
from kuntur_cli.condor.forms import constraint_of
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.condor.status import called
from kuntur_cli.output import report, say
from kuntur_proto.sites import SLOTS_ONLY
from kuntur_proto.subjects import Address

_DAEMONS = ("master", "startd", "schedd", "collector", "negotiator", "job-router")
_SYNTAX = Syntax(
    "condor_reconfig [OPTION ...] [HOST ...]",
    Option("al[l]", "the whole pool (the default)"),
    Option("n[ame] NAME", "the startds and schedds of this name, or on this host"),
    Option("con[straint] EXPR", "the startds and schedds that have such an ad"),
    Option("m[aster]", "every service (the default)"),
    Option("st[artd]", "only startds"),
    Option("sc[hedd]", "only schedds"),
    Option("col[lector]", "only the collector"),
    Option("ne[gotiator]", "only the negotiator"),
    Option("sub[system]|da[emon] NAME", "only this service, such as JOB_ROUTER"),
    Option("fu[ll]", "has no effect"),
    POOL,
    DEBUG,
    lacking("ad[dr]", "services have names, not addresses; use -name"),
    lacking("k[bdd]", "the startd watches the keyboard; use -startd"),
    *(lacking(form, "use -name or -constraint") for form in ("annex-name", "annex[-slots]")),
    *(
        lacking(form, "jobs need not leave for a reload; condor_drain empties a machine")
        for form in ("dr[ain]", "rea[son]", "req[uest-id]", "ch[eck]", "start", "dea[dline]")
    ),
)


async def condor_reconfig(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    daemon = _daemon(line)
    async with ToolClient(pool_of(line)) as client:
        services = await live_config.chosen(client, None if daemon == "master" else daemon, None)
        targets: dict[str, list[Address]] = {}
        for name, constraint in _targets(line).items():
            targets[name] = await _with_ad(client, services, constraint)
            if not targets[name]:
                report(f"Can't find address for {daemon} {name}")
                report("  'condor_status -any' lists the names")
                return 1
        wanted = dict.fromkeys(service for found in targets.values() for service in found)
        outcomes = await live_config.reload(client, list(wanted) or services)
    if failed := {who: how for who, how in outcomes.items() if how != live_config.RELOADED}:
        report(*(f"{who}: {how}" for who, how in failed.items()))
        return 1
    for whom in [f"{daemon} {name}" for name in targets] or [f"local {daemon}"]:
        say(f'Sent "Reconfig" command to {whom}')
    return 0


def _daemon(line: Line) -> str:
    daemons = {given.name for given in line if given.name in _DAEMONS}
    daemons |= {name.lower().replace("_", "-") for name in line.values("daemon")}
    if len(daemons) > 1 or daemons - {*_DAEMONS}:
        raise _SYNTAX.error(f"name one of {', '.join(_DAEMONS)}")
    return daemons.pop() if daemons else "master"


def _targets(line: Line) -> dict[str, str]:
    if line.has("all"):
        return {}
    targets = {name: called([name]) for name in (*line.words, *line.values("name"))}
    if constraint := constraint_of(line):
        targets[f"with {' && '.join(line.values('constraint'))}"] = constraint
    return targets


async def _with_ad(client: ToolClient, services: list[Address], constraint: str) -> list[Address]:
    wanted = f"{SLOTS_ONLY} && ({constraint}\n)"
    ads = await client.ads(constraint=wanted, attributes=["AuthenticatedIdentity"])
    senders = {ad.string("AuthenticatedIdentity") for ad in ads}
    return [service for service in services if f"{service.role} {service.name}" in senders]
