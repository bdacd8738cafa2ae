"""`condor_who`."""

import contextlib
from collections.abc import Sequence

from kuntur import Client, KunturError
from kuntur_classad import ClassAd
from kuntur_cli.commands.status import by_machine
from kuntur_cli.commands.who import jobs_on
from kuntur_cli.condor.forms import FORM_OPTIONS, constraint_of, print_form
from kuntur_cli.condor.options import Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG
from kuntur_cli.condor.status_tables import Column, elapsed, rows, text
from kuntur_cli.output import say

_SYNTAX = Syntax(
    "condor_who [OPTION ...]",
    Option("addr[ess] NAME", "the jobs on this machine or slot"),
    Option("al[lpids]", "every startd of this machine (the default)"),
    Option("job[s]", "the jobs (the default)"),
    Option("lim[it] N", "at most this many jobs"),
    Option("w[ide]:WIDTH", "nothing is ever cut short"),
    Option("con[straint] EXPR", "only the ads of which this is true"),
    DEBUG,
    *(
        lacking(form, "'kuntur ps' lists the services of this machine")
        for form in ("dae[mons]", "quic[kdaemons]", "verb[ose]", "diag[nostic]:HOW", "startd")
    ),
    lacking("wait[-for-ready]:TIME", "'kuntur up --detach' returns when the pool is ready"),
    lacking("log[dir]", "set KUNTUR_POOL to the pool's directory"),
    lacking("pid", "name the machine with -address"),
    lacking("snap[shot]:HOW", "use -long"),
    lacking("stat[istics]", "'kuntur status --services' shows where the metrics are"),
    lacking("ban[ner-format]:HOW", "use -af or -format"),
    lacking("osp[ool]", "use -af or -format"),
    *FORM_OPTIONS,
)

_SHOWN = ("Name", "RemoteOwner", "RemoteScheddName", "JobId", "JobStart", "JobPid")
_COLUMNS = (
    text("OWNER", "RemoteOwner"),
    text("CLIENT", "RemoteScheddName"),
    Column("SLOT", lambda slot: slot.string("Name").partition("@")[0].removeprefix("slot")),
    text("JOB   ", "JobId"),
    Column("  RUNTIME   ", lambda slot: elapsed(slot.real("JobStart"))),
    Column("PID   ", lambda slot: str(slot.integer("JobPid") or "?")),
    Column("PROGRAM", lambda slot: slot.string("Program", "?")),
)


async def condor_who(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    async with Client() as client:
        names = [*line.words, *line.values("address")]
        constraint = await jobs_on(client, names, constraint_of(line), everywhere=False)

        async def fetch(attributes: Sequence[str] | None) -> list[ClassAd]:
            wanted, limit = attributes and [*attributes, "Name"], line.whole("limit")
            ads = await client.ads("Machine", constraint=constraint, attributes=wanted, limit=limit)
            slots = sorted((ad.classad for ad in ads), key=by_machine)
            return [slot if attributes is None else slot.project(attributes) for slot in slots]

        if await print_form(line, fetch):
            return 0
        slots = await fetch(_SHOWN)
    for schedd in {slot.string("RemoteScheddName") for slot in slots}:
        await _add_programs(schedd, [s for s in slots if s.string("RemoteScheddName") == schedd])
    if slots:
        say("\n".join(["", *rows(_COLUMNS, slots), ""]))
    return 0


async def _add_programs(schedd: str, slots: list[ClassAd]) -> None:
    """Only the schedd knows them. Without it, the rest is still worth showing."""
    by_job = {slot.string("JobId"): slot for slot in slots}
    wanted = ("ClusterId", "ProcId", "Cmd", "Args", "Arguments")
    with contextlib.suppress(KunturError):
        async with Client(schedd=schedd, patience_s=0) as client:
            for job in await client.queue(list(by_job), attributes=wanted):
                words = job.string("Cmd"), job.string("Arguments") or job.string("Args")
                by_job[f"{job['ClusterId']}.{job['ProcId']}"]["Program"] = " ".join(words).strip()
