"""`condor_config_val`."""

import re
from collections.abc import Coroutine, Iterator, Sequence
from pathlib import Path

from msgspec.structs import replace

from kuntur_classad import Diagnostic, InputError
from kuntur_cli.condor.options import Line, Option, Syntax, lacking
from kuntur_cli.condor.pools import DEBUG, POOL, pool_of
from kuntur_cli.output import emit, report
from kuntur_config import Config, banners, load_files
from kuntur_config.defaults import PREDEFINED
from kuntur_config.host import DETECTORS
from kuntur_config.knobs import KNOBS
from kuntur_config.templates import template_names, template_text
from kuntur_pool.configs import describe_knob
from kuntur_pool.directory import PoolDirectory
from kuntur_proto.admin import KnobValue

_SERVICES = ("schedd", "startd", "collector", "negotiator")
_SYNTAX = Syntax(
    "condor_config_val [OPTION ...] NAME ... | use CATEGORY[:NAME]",
    Option("v[erbose]:HOW", "also where each is set, and its raw text"),
    Option("raw", "the text before macros are expanded"),
    Option("ex[panded]", "with -dump: expand the macros"),
    Option("def[ault]", "as if no file set anything"),
    Option("ev[aluate]", "evaluate it as an expression, in the ad of the service that is asked"),
    Option("d[ump]", "all knobs whose names fit the regular expressions"),
    Option("sum[mary]:HOW", "all that the files set"),
    Option("co[nfig]", "list the files"),
    Option("mac[ro]", "expand each NAME as if it were a knob's text"),
    Option("mi[xedcase]", "has no effect"),
    Option("sc[hedd]", "ask the running schedd"),
    Option("st[artd]", "ask the running startd"),
    Option("col[lector]", "ask the running collector"),
    Option("neg[otiator]", "ask the running negotiator"),
    Option("ma[ster]", "read the files (the default)"),
    Option("n[ame] NAME", "which schedd or startd to ask"),
    Option("sub[system] NAME", "read the files as this service does"),
    Option("lo[cal-name] NAME", "read the files as a service of this local name does"),
    Option("root[-config] FILE", "read this file, not the pool's"),
    POOL,
    DEBUG,
    *(
        lacking(form, "put the line in a file in the pool's config.d, then run condor_reconfig")
        for form in ("se[t]", "uns[et]", "rse[t]", "runse[t]")
    ),
    lacking("a[ddress]", "services have names, not addresses; use -name"),
    lacking("us[ed]", "'kuntur config check' names the knobs that nothing reads"),
    lacking("unus[ed]", "'kuntur config check' names the knobs that nothing reads"),
    lacking("wri[teconfig]:HOW", "send the output of -summary or -dump to a file"),
    lacking("t[ilde]", "ask for LOCAL_DIR"),
    lacking("o[wner]", "ask for USERNAME"),
)


def condor_config_val(argv: list[str]) -> int | Coroutine[None, None, int]:
    line = _SYNTAX.read(argv)
    first, _, template = " ".join(line.words).partition(" ")
    if first.lower() == "use" and template:
        return _print_template(template.replace(" ", "").upper())
    if not line.words and not line.has("config", "dump", "summary"):
        raise _SYNTAX.error("name the knobs to print")
    config = _load(line)
    if line.has("config"):
        report("Configuration source:")
        _print([f"\t{file}" for file in _files(config)])
    if line.has("summary"):
        return _print(_summary(config))
    if line.has("macro"):
        return _print([config.macros.expand(word) for word in line.words])
    names = _matching(config, line.words) if line.has("dump") else line.words
    if line.has(*_SERVICES, "name"):
        return _ask(line, config, names)
    return _show(line, config, [describe_knob(config, name) for name in names])


def _print(lines: Sequence[str]) -> int:
    if lines:
        emit("\n".join(lines) + "\n")
    return 0


def _load(line: Line) -> Config:
    pool, root = pool_of(line), line.value("root-config")
    directory = PoolDirectory.locate(Path(pool) if pool else None)
    subsystem = line.value("subsystem") or ("MASTER" if line.has("master") else "TOOL")
    if not root and not line.has("default"):
        return directory.config(subsystem, line.value("local-name"))
    return load_files(
        [Path(root)] if root and not line.has("default") else [],
        directory=directory.path,
        subsystem=subsystem,
        local_name=line.value("local-name"),
        environ={} if line.has("default") else None,
    )


def _print_template(wanted: str) -> int:
    category, _, name = wanted.partition(":")
    known = [full.partition(":") for full in template_names()]
    if not name and (names := [f"  {it}" for its, _, it in known if its == category]):
        return _print([f"use {category} accepts", *sorted(names, key=str.lower)])
    try:
        text = template_text(wanted)
    except InputError as error:
        _print([f"Not defined: use {wanted}"])
        report(error)
        return 0
    return _print([f"use {wanted} is", *(f"\t{row}" for row in text.splitlines())])


def _files(config: Config) -> list[str]:
    sources = (it.place.source for it in config.macros.assignments if it.place and it.place.line)
    return list(dict.fromkeys(sources))


def _summary(config: Config) -> list[str]:
    by_file: dict[str | None, list[str]] = {}
    for definition in config.macros.definitions.values():
        source = definition.place.source if definition.place else None
        by_file.setdefault(source, []).append(_assignment(definition.name, definition.text))
    lines = [f"# condor_config_val {banners.VERSION}"]
    for source, assignments in by_file.items():
        lines += ["", "#", f"# from {source}", "#", *assignments]
    return lines


def _matching(config: Config, patterns: Sequence[str]) -> list[str]:
    built_in = [*(knob.name for knob in KNOBS.values()), *PREDEFINED, *map(str.upper, DETECTORS)]
    written = [definition.name for definition in config.macros.definitions.values()]
    names = {name.lower(): name for name in (*built_in, "LOCAL_DIR", *written)}
    return [
        names[key]
        for key in sorted(names)
        if config.raw(key) is not None and any(_fits(it, key) for it in patterns or [""])
    ]


def _fits(pattern: str, name: str) -> bool:
    try:
        return re.search(pattern, name, re.IGNORECASE) is not None
    except re.error as error:
        raise _SYNTAX.error(f"'{pattern}' is no regular expression: {error}") from None


async def _ask(line: Line, config: Config, names: list[str]) -> int:
    from kuntur.tools import ToolClient
    from kuntur_classad import Expr, unparse
    from kuntur_cli import live_config
    from kuntur_cli.listing import show_value

    role = next((given.name for given in reversed(line) if given.name in _SERVICES), None)
    async with ToolClient(pool_of(line)) as client:
        services = await live_config.chosen(client, role, line.value("name"))
        if len(services) > 1 and not line.has("name"):
            services = [it for it in services if it.name == config.text(f"{role}_NAME")]
        if not services:
            raise InputError(Diagnostic(f"the pool has several {role}s", hint="choose with -name"))
        knobs = await live_config.knobs(client, service := services[0], names)
        if line.has("evaluate"):
            own = f"AuthenticatedIdentity =?= {unparse(f'{service.role} {service.name}')}"
            own += ' && MyType != "Submitter"'
            ad = next((ad.classad for ad in await client.ads(constraint=own, limit=1)), None)
            knobs = [
                replace(knob, value=show_value(Expr(knob.value).evaluate(ad)))
                if knob.value
                else knob
                for knob in knobs
            ]
    return _show(line, config, knobs)


def _show(line: Line, config: Config, knobs: Sequence[KnobValue]) -> int:
    if line.has("dump"):
        return _print(list(_dump(line, config, knobs)))
    for knob in knobs:
        if not knob.raw:
            report(f"Not defined: {knob.name}")
        if line.has("verbose"):
            value = [_assignment(knob.name, knob.value)] if knob.raw else []
            source = [_origin(knob), _remark("raw", f"{knob.name} = {knob.raw}")]
            _print([*value, *(source if knob.raw is not None else []), ""])
        elif knob.raw:
            _print([knob.raw if line.has("raw") else knob.value])
    return int(not all(knob.raw for knob in knobs))


def _dump(line: Line, config: Config, knobs: Sequence[KnobValue]) -> Iterator[str]:
    yield f"# Configuration from machine: {config.text('FULL_HOSTNAME')}"
    for pattern in line.words or [""]:
        yield ""
        if pattern:
            yield f"# Parameters with names that match {pattern}:"
        for knob in (knob for knob in knobs if _fits(pattern, knob.name)):
            is_expanded = line.has("expanded", "evaluate")
            yield _assignment(knob.name, knob.value if is_expanded else knob.raw or "")
            if line.has("verbose"):
                yield from (_origin(knob), _remark("expanded", knob.value))
    if not line.has("verbose"):
        yield "# Contributing configuration file(s):"
        yield from (f"#\t{file}" for file in _files(config))


def _assignment(name: str, text: str) -> str:
    if "\n" not in text:
        return f"{name} = {text}"
    return "\n".join([f"{name} @=end", *(f"   {row.strip()}" for row in text.splitlines()), "@end"])


def _origin(knob: KnobValue) -> str:
    if knob.line:
        return f" # at: {knob.file}, line {knob.line}"
    return f" # at: {'<Environment>' if knob.file else '<Default>'}"


def _remark(label: str, text: str) -> str:
    if "\n" not in text:
        return f" # {label}: {text}"
    return "\n".join([f" # {label}: ", *(f" #   {row.strip()}" for row in text.splitlines())])
