"""`kuntur config check`, `get` and `reload`."""

import asyncio
from argparse import Namespace
from collections.abc import Coroutine, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import msgspec

import kuntur
from kuntur_classad import Diagnostic, InputError
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.output import emit, report, say
from kuntur_cli.records import print_json
from kuntur_cli.wording import plural
from kuntur_config import load_files
from kuntur_config.knobs import TOPICS
from kuntur_config.spelling import did_you_mean
from kuntur_config.templates import template_text
from kuntur_pool.configs import describe_knob, find_mistakes
from kuntur_pool.directory import PoolDirectory
from kuntur_proto.admin import KnobValue, State
from kuntur_proto.subjects import Address

if TYPE_CHECKING:
    from kuntur.tools import ToolClient

_SERVICES = ("collector", "job-router", "negotiator", "schedd", "startd")

_REFUSED = "refused, and keeps its last good configuration"
_WILLING = "left as it is, since another service cannot apply the configuration"


class _Replica(NamedTuple):
    service: Address
    label: str
    instance: str | None = None
    is_silent: bool = False


def config_command(parser: Parser) -> Action:
    """Work with the pool's configuration.

    check [FILE...]        find mistakes in these files, or in the pool's; needs no pool
    get NAME...            show knobs with their raw text, file and line
    get use CATEGORY:NAME  show a template
    reload                 have each running service apply the files, whole or not at all

    Example:
      kuntur config check site.conf
      kuntur config get START --service startd
      kuntur config get use POLICY:WANT_HOLD_IF
      kuntur config reload
    """
    parser.add_argument("verb", choices=("check", "get", "reload"))
    parser.add_argument("words", metavar="FILE|NAME", nargs="*")
    parser.add_argument(
        "--service", choices=_SERVICES, help="get: ask this running service; reload: only this one"
    )
    parser.add_argument("--name", metavar="N", help="which schedd or startd, if there are several")
    parser.add_argument("--json", action="store_true", help="get: print a JSON array")

    def carry_out(arguments: Namespace) -> int | Coroutine[None, None, int]:
        words = arguments.words
        if arguments.name and not arguments.service:
            parser.error("--name goes with --service")
        if arguments.json and arguments.verb != "get":
            parser.error("--json goes with 'get'")
        if arguments.verb == "check":
            if arguments.service:
                parser.error("'check' checks for every service, and takes no --service")
            return _check([Path(word) for word in words])
        if arguments.verb == "reload":
            if words:
                parser.error("'reload' takes no files: it reads the pool's config.d")
            return _reload(arguments)
        if not words:
            parser.error("name the knobs to get")
        first, _, template = " ".join(words).partition(" ")
        if first.lower() == "use" and template:
            emit(template_text(template))
            return 0
        return _get(arguments)

    return carry_out


def _check(files: list[Path]) -> int:
    directory = PoolDirectory.locate()
    config = load_files(files, directory=directory.path) if files else directory.config()
    findings = find_mistakes(config)
    report(*findings)
    errors, warnings = (
        sum(finding.severity == severity for finding in findings)
        for severity in ("error", "warning")
    )
    say(f"{plural(errors, 'error')}, {plural(warnings, 'warning')}.")
    return 1 if errors else 0


async def _get(arguments: Namespace) -> int:
    names: list[str] = arguments.words
    knobs: Sequence[KnobValue]
    if arguments.service:
        async with _client() as client:
            service, *others = await _chosen(client, arguments)
            if others:
                message = f"the pool has {len(others) + 1} {service.role}s"
                raise InputError(Diagnostic(message, hint="choose one with --name"))
            knobs = await _live_knobs(client, service, names)
    else:
        config = PoolDirectory.locate().config()
        knobs = [describe_knob(config, name) for name in names]
    defined = [knob for knob in knobs if knob.raw is not None]
    if arguments.json:
        print_json([msgspec.structs.asdict(knob) for knob in defined], indented=True)
    elif defined:
        say("\n".join(map(_in_words, defined)))
    known = [knob.name for topic in TOPICS.values() for knob in topic]
    for knob in knobs:
        if knob.raw is None:
            report(Diagnostic(f"{knob.name} is not defined", hint=did_you_mean(knob.name, known)))
    return 0 if len(defined) == len(knobs) else 1


async def _live_knobs(
    client: "ToolClient", service: Address, names: list[str]
) -> Sequence[KnobValue]:
    """As its oldest instance has them. Any other that differs is named in a warning."""
    shown = None
    for replica in await _replicas(client, service):
        if replica.is_silent:
            report(Diagnostic(f"{replica.label} does not answer", severity="warning"))
            continue
        knobs = await client.knobs(service, names, instance=replica.instance)
        shown = shown or knobs
        for knob, first in zip(knobs, shown, strict=True):
            if knob.value != first.value:
                message = f"{replica.label} has {knob.name} = {knob.value}"
                hint = "give its machine the same files, then run 'kuntur config reload'"
                report(Diagnostic(message, hint=hint, severity="warning"))
    return shown or ()


def _in_words(knob: KnobValue) -> str:
    place = f"{knob.file}:{knob.line}" if knob.line else knob.file or "the defaults"
    lines = [f"{knob.name} = {knob.value}", f"  from: {place}"]
    if knob.raw != knob.value:
        lines.append(f"  raw:  {knob.raw}")
    return "\n".join(lines)


async def _reload(arguments: Namespace) -> int:
    async def ask(replica: _Replica, *, rehearsal: bool = False) -> tuple[str, Sequence[object]]:
        try:
            return _WILLING if rehearsal else "reloaded", await client.reload(
                replica.service, rehearsal=rehearsal, instance=replica.instance
            )
        except kuntur.RefusedError as refusal:
            return _REFUSED, [refusal.diagnostic.message]
        except kuntur.KunturError as error:
            return "not reached", [error]

    async with _client() as client:
        chosen = await _chosen(client, arguments)
        found = await asyncio.gather(*(_replicas(client, service) for service in chosen))
        services = [replica for replicas in found for replica in replicas]
        rehearsals = await asyncio.gather(*(ask(s, rehearsal=True) for s in services))
        answers = dict(zip(services, rehearsals, strict=True))
        if all(outcome != _REFUSED for outcome, _ in rehearsals):
            willing = [service for service in services if answers[service][0] == _WILLING]
            answers.update(zip(willing, await asyncio.gather(*map(ask, willing)), strict=True))
    # Services that read the same files have the same things to say about them.
    report(*dict.fromkeys(str(remark) for _, remarks in answers.values() for remark in remarks))
    for service, (outcome, _) in answers.items():
        say(f"{service.label}: {outcome}")
    return 0 if all(outcome == "reloaded" for outcome, _ in answers.values()) else 1


def _client() -> "ToolClient":
    from kuntur.tools import ToolClient  # most of these commands need no pool

    return ToolClient()


async def _replicas(client: "ToolClient", service: Address) -> list[_Replica]:
    """If there is only one, or none answers, the service as a whole."""
    try:
        found = await client.instances(service)
    except kuntur.UnavailableError:
        found = []
    if len(found) <= 1:
        return [_Replica(service, str(service))]
    return [
        _Replica(
            service,
            f"{service} (pid {one.pid} on {one.host})",
            one.instance,
            one.state is State.SILENT,
        )
        for one in found
    ]


async def _chosen(client: "ToolClient", arguments: Namespace) -> list[Address]:
    services = [s for s in await client.services() if arguments.service in (None, s.role)]
    if chosen := [service for service in services if arguments.name in (None, service.name)]:
        return chosen
    wanted = (
        f"{arguments.service} named '{arguments.name}'" if arguments.name else arguments.service
    )
    hint = "it has " + (", ".join(map(str, services)) or "none at present")
    raise InputError(Diagnostic(f"the pool has no {wanted}", hint=hint))
