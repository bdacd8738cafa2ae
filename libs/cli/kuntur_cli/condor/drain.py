"""`condor_drain`."""

from kuntur import RefusedError
from kuntur.selection import checked_constraint
from kuntur.tools import ToolClient
from kuntur_classad import unparse
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.output import report, say
from kuntur_proto.subjects import Role

_SPEEDS = ("graceful", "quick", "fast")
_SYNTAX = Syntax(
    "condor_drain [OPTION ...] MACHINE",
    Option("ch[eck] EXPR", "only if this is true of each of its slots"),
    Option("c[ancel]", "take jobs again"),
    Option("g[raceful]", "jobs get their retirement time and their time to vacate (the default)"),
    Option("q[uick]", "jobs get only their time to vacate"),
    Option("f[ast]", "jobs are killed at once"),
    Option("r[esume-on-completion]", "take jobs again once it is empty"),
    Option("rea[son] TEXT", "shown in slots and jobs"),
    Option("verb[ose]", "has no effect"),
    POOL,
    DEBUG,
    lacking("ex[it-on-completion]", "stop the startd once its slots are Drained"),
    lacking("rest[art-on-completion]", "restart the startd once its slots are Drained"),
    lacking("rec[onfig-on-completion]", "condor_reconfig needs no empty machine"),
    lacking("req[uest-id]", "a machine has one drain at a time, so -cancel is enough"),
    lacking("start", "a draining machine takes no jobs; change START instead of draining it"),
)


async def condor_drain(argv: list[str]) -> int:
    line = _SYNTAX.read(argv)
    if len(line.words) != 1:
        raise _SYNTAX.error("must specify one target machine")
    if line.has("cancel") and line.has("check"):
        raise _SYNTAX.error("-check may not be used with -cancel")
    async with ToolClient(pool_of(line)) as client:
        startds = [s.name or "" for s in await client.services() if s.role is Role.STARTD]
        if (name := _resolve(line.words[0], startds)) is None:
            report(f"ERROR: Can't find address for startd {line.words[0]}")
            report("  'condor_status -startd' lists them")
            return 1
        try:
            await _command(client, name, line)
        except RefusedError as refusal:
            command = "CANCEL_DRAIN_JOBS" if line.has("cancel") else "DRAIN_JOBS"
            report(f"Attempt to send {command} to startd {name} failed", refusal)
            return 1
    return 0


def _resolve(typed: str, startds: list[str]) -> str | None:
    """A slot stands for its startd, and a domain may be left out where no doubt follows."""
    for name in (typed, typed.partition("@")[2]):
        if name in startds:
            return name
        if len(found := [known for known in startds if known.startswith(f"{name}.")]) == 1:
            return found[0]
    return None


async def _command(client: ToolClient, name: str, line: Line) -> None:
    if line.has("cancel"):
        await client.cancel_drain(name)
        say(f"Sent request to cancel draining on {name}")
        return
    if check := checked_constraint(line.value("check")):
        failing = f"splitSlotName(Name)[1] =?= {unparse(name)} && (({check}\n) && true) =!= true"
        for slot in await client.ads("Machine", constraint=failing, attributes=["Name"], limit=1):
            raise RefusedError(f"{check} is not true of {slot.string('Name')}")
    speed = next((given.name for given in reversed(line) if given.name in _SPEEDS), "graceful")
    resume, reason = line.has("resume-on-completion"), line.value("reason") or ""
    await client.drain(name, speed=speed, resume=resume, reason=reason)
    say(
        f"Sent request to drain the startd {name}. This only affects the single startd; "
        "any other startds running on the same host will not be drained."
    )
