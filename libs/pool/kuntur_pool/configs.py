"""Takes configuration files into a pool's `config.d`, and refuses a configuration with errors."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_config.checks import check_config
from kuntur_config.spelling import comment_hint
from kuntur_config.text import read_text
from kuntur_config.usermaps import read_maps
from kuntur_jobspec.routes import Route, read_routes
from kuntur_jobspec.routes.checks import check_routes, report_broken
from kuntur_jobspec.transforms.checks import check_transforms
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import write_whole
from kuntur_pool.errors import PoolError
from kuntur_pool.log_lines import LogSettings
from kuntur_pool.scraping import metrics_place
from kuntur_proto.admin import KnobValue
from kuntur_proto.subjects import Role

_MODE = 0o644


def admit(directory: PoolDirectory, files: Sequence[Path], undo: ExitStack) -> list[Diagnostic]:
    """Copies the files in, and returns the warnings about the whole. `undo` takes them out again.

    Errors raise InputError: the first, with the others as its notes.
    """
    originals: dict[str, Path] = {}
    for file in files:
        copy = directory.config_folder / f"{file.name.lstrip('.').removesuffix('.conf')}.conf"
        if (other := originals.setdefault(str(copy), file)) != file:
            raise PoolError(f"{other} and {file} would both become {copy}; rename one of them")
        text = read_text(file).encode(errors="surrogateescape")
        if not copy.exists():
            undo.callback(copy.unlink, missing_ok=True)
        elif copy.samefile(file):
            continue
        else:
            undo.callback(write_whole, copy, copy.read_bytes(), _MODE)
        write_whole(copy, text, _MODE)

    try:
        # One slip in a route must not keep a whole compute entry point from starting.
        findings = find_mistakes(directory.config(), is_fatal=lambda _: False, outside=False)
    except InputError as error:
        findings = [error.diagnostic]
    return _refuse_errors([_at_original(finding, originals) for finding in findings])


def find_mistakes(
    config: Config, *, is_fatal: Callable[[Route], bool] = lambda _: True, outside: bool = True
) -> list[Diagnostic]:
    """What the language's checks find, and what any installed service would refuse.

    A broken route is only a warning unless it `is_fatal`. `outside` is as for `read_routes`.
    """
    findings = check_config(config)
    findings += check_transforms(_as_read_by("schedd", config))
    findings += _route_mistakes(_as_read_by(Role.ROUTER, config), findings, is_fatal, outside)
    roles = sorted(entry_points(group="kuntur.services").names)
    readers = [(role, _read_common) for role in roles]
    readers += [(reader.name, reader.load()) for reader in entry_points(group="kuntur.settings")]
    for role, read in readers:
        try:
            read(_as_read_by(role, config))
        except InputError as error:
            if not any(
                f.severity == "error" and f.place == error.diagnostic.place for f in findings
            ):
                findings.append(error.diagnostic)
    return [
        replace(f, hint=comment_hint(f.place) or f.hint) if f.severity == "error" else f
        for f in findings
    ]


def require_fit(config: Config, running: Config) -> list[Diagnostic]:
    """The warnings about a reload. Errors raise InputError: the first, with the others as notes.

    It may not break a route, but one that is broken already does not stand in its way.
    """
    routes = read_routes(_as_read_by(Role.ROUTER, running), outside=False).routes
    broken = {
        route.name.lower() for route in routes if route.error and route.error.severity == "error"
    }
    return _refuse_errors(
        find_mistakes(config, is_fatal=lambda r: r.name.lower() not in broken, outside=False)
    )


def describe_knob(config: Config, name: str) -> KnobValue:
    place, raw = config.origin(name), config.raw(name)
    return KnobValue(
        name,
        _valid(config.text(name)),
        None if raw is None else _valid(raw),
        _valid(place.source) if place else None,
        place.line or None if place else None,
    )


def _read_common(config: Config) -> None:
    """What every service reads."""
    read_maps(config)
    LogSettings.read(config)
    metrics_place(config)


def _as_read_by(role: str, config: Config) -> Config:
    return Config(config.macros.replayed([role.replace("-", "_")]))


def _route_mistakes(
    config: Config, known: list[Diagnostic], is_fatal: Callable[[Route], bool], outside: bool
) -> list[Diagnostic]:
    table = read_routes(config, outside=outside)
    blamed = {finding.place for finding in known if finding.severity == "error"}
    broken = [route for route in table.routes if route.error and route.error.place not in blamed]
    warnings = [warning for warning in check_routes(table, config) if warning not in known]
    return [*report_broken(broken, is_fatal), *warnings]


def _valid(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def _refuse_errors(findings: list[Diagnostic]) -> list[Diagnostic]:
    if errors := [finding for finding in findings if finding.severity == "error"]:
        refusal = InputError(errors[0])
        for other_error in errors[1:]:
            refusal.add_note(str(other_error))
        raise refusal
    return [finding for finding in findings if finding.severity == "warning"]


def _at_original(finding: Diagnostic, originals: dict[str, Path]) -> Diagnostic:
    """The file to correct is the user's own: its copy may be gone by the time they look."""
    if (place := finding.place) and place.source in originals:
        return replace(finding, place=replace(place, source=str(originals[place.source])))
    return finding
