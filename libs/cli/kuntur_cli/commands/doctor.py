"""`kuntur doctor`."""

import asyncio
from argparse import Namespace
from dataclasses import dataclass, field

from msgspec import structs

from kuntur import KunturError
from kuntur.tools import ToolClient
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.doctor.machine import address_of, check_files, check_plugins, check_processes
from kuntur_cli.doctor.queues import check_queue
from kuntur_cli.doctor.services import Round
from kuntur_cli.output import printable, say
from kuntur_cli.records import print_json
from kuntur_cli.wording import plural
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.errors import PoolError
from kuntur_pool.roster import NATS
from kuntur_pool.server_checks import check_servers
from kuntur_proto.admin import Finding

_PATIENCE_S = 3.0
_MOST_NAMED = 4


@dataclass(slots=True)
class _Report:
    findings: list[Finding] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)


def doctor_command(parser: Parser) -> Action:
    """Say what is down, misconfigured or lagging, and what to do about it. It changes nothing,
    and works when the pool is down, from a ticket, and for any user. The exit status is 1 if there
    is a problem, and 0 if there are at most warnings.

    Example:
      kuntur doctor
      kuntur doctor --json
    """
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    return _doctor


async def _doctor(arguments: Namespace) -> int:
    report = _Report()
    try:
        await _examine(PoolDirectory.locate(), report)
    except PoolError as error:
        text, _, cure = str(error).partition("; ")
        report.findings.append(Finding("files", text, cure or "check KUNTUR_POOL"))
        report.unchecked.append("the rest")
    findings = sorted(report.findings, key=lambda f: (f.severity, f.check, f.where))
    is_well = all(finding.severity != "problem" for finding in findings)
    if arguments.json:
        records = [{k: printable(v) for k, v in structs.asdict(f).items()} for f in findings]
        scope = {"checked": report.checked, "unchecked": report.unchecked}
        print_json({"ok": is_well, "findings": records, **scope}, indented=True)
    else:
        _print(findings, report)
    return 0 if is_well else 1


async def _examine(directory: PoolDirectory, report: _Report) -> None:
    report.findings += [*check_files(directory), *check_plugins()]
    report.checked.append("this machine")
    expected = []
    if not directory.has_ticket:
        report.findings += check_processes(directory)
        expected = [address_of(m) for m in directory.roster().members if m.service != NATS]
    async with ToolClient(patience_s=_PATIENCE_S) as client:
        try:
            await client.reach()
        except KunturError as error:
            text, _, cure = error.diagnostic.message.partition("; ")
            report.findings.append(Finding("bus", text, cure or error.diagnostic.hint))
            report.unchecked.append("the services and the queues, which cannot be reached")
            return
        visits = Round(client)
        servers, _ = await asyncio.gather(check_servers(directory), visits.make(expected))
    if servers is None:
        report.unchecked.append(
            "NATS' own settings, which only the home that made them can ask for"
        )
    else:
        report.findings += servers
        report.checked.append("NATS")
    # What this machine shows of a process is the closer look.
    known = {(f.check, f.where) for f in report.findings if f.severity == "problem"}
    report.findings += [f for f in visits.findings if (f.check, f.where) not in known]
    report.checked.append(plural(len(visits.answering), "instance"))
    queues = 0
    for schedd in visits.schedds:
        async with ToolClient(schedd=schedd, patience_s=_PATIENCE_S) as client:
            try:
                report.findings += await check_queue(client, schedd)
                queues += 1
            except KunturError as error:
                text = f"its queue cannot be read: {error.diagnostic.message}"
                cure = "read its log: it answers only what it has been able to store"
                report.findings.append(Finding("queue", text, cure, where=f"schedd {schedd}"))
    report.checked.append(plural(queues, "queue"))


def _print(findings: list[Finding], report: _Report) -> None:
    """What is the same in many places is said once."""
    places: dict[Finding, list[str]] = {}
    for finding in findings:
        places.setdefault(structs.replace(finding, where=""), []).append(finding.where)
    for finding, wheres in places.items():
        where = ", ".join(wheres[:_MOST_NAMED])
        if len(wheres) > _MOST_NAMED:
            where += f" and {len(wheres) - _MOST_NAMED} more"
        say(
            printable(": ".join(filter(None, [finding.severity, where, finding.text]))), graded=True
        )
        say(printable(f"  {finding.cure}"))
    problems = sum(finding.severity == "problem" for finding in places)
    if places:
        say("")
    say(f"Checked: {', '.join(report.checked) or 'nothing'}.")
    if report.unchecked:
        say(f"Not checked: {'; '.join(report.unchecked)}.")
    say(f"{plural(problems, 'problem')}, {plural(len(places) - problems, 'warning')}.")
