"""Takes configuration files into a pool's `config.d`, and refuses a configuration with errors."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib.metadata import entry_points
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_config.checks import check_config
from kuntur_config.text import read_text
from kuntur_config.usermaps import read_maps
from kuntur_jobspec.transforms.checks import check_transforms
from kuntur_pool.directory import PoolDirectory
from kuntur_pool.disk import write_whole
from kuntur_pool.errors import PoolError
from kuntur_proto.admin import KnobValue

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
        findings = find_mistakes(directory.config())
    except InputError as error:
        findings = [error.diagnostic]
    return _refuse_errors([_at_original(finding, originals) for finding in findings])


def find_mistakes(config: Config) -> list[Diagnostic]:
    """What the language's checks find, and what any installed service would refuse."""
    findings = check_config(config)
    findings += check_transforms(Config(config.macros.replayed(["schedd"])))
    readers = [(role, read_maps) for role in sorted(entry_points(group="kuntur.services").names)]
    readers += [(reader.name, reader.load()) for reader in entry_points(group="kuntur.settings")]
    for role, read in readers:
        try:
            read(Config(config.macros.replayed([role.replace("-", "_")])))
        except InputError as error:
            if not any(
                f.severity == "error" and f.place == error.diagnostic.place for f in findings
            ):
                findings.append(error.diagnostic)
    return findings


def require_fit(config: Config) -> list[Diagnostic]:
    """The warnings. Errors raise InputError: the first, with the others as its notes."""
    return _refuse_errors(find_mistakes(config))


def describe_knob(config: Config, name: str) -> KnobValue:
    place, raw = config.origin(name), config.raw(name)
    return KnobValue(
        name,
        _valid(config.text(name)),
        None if raw is None else _valid(raw),
        _valid(place.source) if place else None,
        place.line or None if place else None,
    )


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
