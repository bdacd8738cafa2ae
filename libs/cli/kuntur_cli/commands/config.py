"""`kuntur config check`, `get` and `reload`."""

from argparse import Namespace
from collections.abc import Coroutine, Sequence
from pathlib import Path

import msgspec

from kuntur_classad import Diagnostic, InputError
from kuntur_cli import live_config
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
from kuntur_proto.admin import KnobValue
from kuntur_proto.subjects import SERVICE_ROLES


def config_command(parser: Parser) -> Action:
    """Work with the pool's configuration.

    check [FILE...] finds mistakes in these files, or in the pool's. It needs no running pool.

    get NAME... shows knobs with their raw text, file and line. get use CATEGORY:NAME shows a
    template.

    reload has each running service apply the files, whole or not at all.

    Example:
      kuntur config check site.conf
      kuntur config get START --service startd
      kuntur config get use POLICY:WANT_HOLD_IF
      kuntur config reload
    """
    parser.add_argument("verb", choices=("check", "get", "reload"))
    parser.add_argument("words", metavar="FILE|NAME", nargs="*")
    parser.add_argument(
        "--service",
        choices=SERVICE_ROLES,
        help="get: ask this running service; reload: only this one",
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
        from kuntur.tools import ToolClient  # most of these commands need no pool

        async with ToolClient() as client:
            service, *others = await live_config.chosen(client, arguments.service, arguments.name)
            if others:
                message = f"the pool has {len(others) + 1} {service.role}s"
                raise InputError(Diagnostic(message, hint="choose one with --name"))
            knobs = await live_config.knobs(client, service, names)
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


def _in_words(knob: KnobValue) -> str:
    place = f"{knob.file}:{knob.line}" if knob.line else knob.file or "the defaults"
    lines = [f"{knob.name} = {knob.value}", f"  from: {place}"]
    if knob.raw != knob.value:
        lines.append(f"  raw:  {knob.raw}")
    return "\n".join(lines)


async def _reload(arguments: Namespace) -> int:
    from kuntur.tools import ToolClient

    async with ToolClient() as client:
        services = await live_config.chosen(client, arguments.service, arguments.name)
        outcomes = await live_config.reload(client, services)
    for label, outcome in outcomes.items():
        say(f"{label}: {outcome}")
    return 0 if set(outcomes.values()) == {live_config.RELOADED} else 1
