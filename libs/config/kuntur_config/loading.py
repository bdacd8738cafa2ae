"""Reads a configuration from its files and the environment."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from kuntur_classad.diagnostic import Diagnostic, InputError, Place
from kuntur_config.config import Config
from kuntur_config.defaults import Defaults
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Macros
from kuntur_config.statements import Language, Reader
from kuntur_config.templates import expand_use
from kuntur_config.text import read_text

_LANGUAGE = Language("config file", templates=expand_use)
_PREFIX = "_CONDOR_"
_NEVER_EMPTY = ("UID_DOMAIN", "FILESYSTEM_DOMAIN", "STARTD_NAME", "SCHEDD_NAME")


def load_config(
    directory: Path | None,
    *,
    subsystem: str = "TOOL",
    local_name: str | None = None,
    environ: Mapping[str, str] | None = None,
) -> Config:
    """A pool's `config.d/*.conf` in the order of their names, then `_CONDOR_<KNOB>` variables."""
    paths = _listing(directory / "config.d") if directory else []
    config = load_files(
        [path for path in paths if path.suffix == ".conf"],
        directory=directory,
        subsystem=subsystem,
        local_name=local_name,
        environ=environ,
    )
    included = {line.place.source for line in config.macros.assignments if line.place}
    # HTCondor would read these, so whoever put them here expects that.
    config.warnings += [
        Diagnostic("this file is not read", Place(str(path)), "end its name in .conf", "warning")
        for path in paths
        if path.suffix in ("", ".config", ".cfg")
        and path.is_file()
        and str(path.absolute()) not in included
    ]
    return config


def _listing(folder: Path) -> list[Path]:
    try:
        # Hidden files are editors' leftovers.
        return sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    except FileNotFoundError:
        return []
    except OSError as error:
        raise InputError(Diagnostic(f"cannot read '{folder}': {error.strerror}")) from None


def load_files(
    paths: Iterable[Path],
    *,
    directory: Path | None = None,
    subsystem: str = "TOOL",
    local_name: str | None = None,
    environ: Mapping[str, str] | None = None,
) -> Config:
    """The given files in order, then the environment. `directory` becomes LOCAL_DIR."""
    environ = os.environ if environ is None else environ
    directory = directory.absolute() if directory else Path()
    subsystem = subsystem.upper().replace("-", "_")
    macros = Macros(
        environ=environ,
        cwd=directory,
        defaults=Defaults(directory, subsystem, local_name),
        prefixes=(local_name, subsystem) if local_name else (subsystem,),
    )
    reader = Reader(macros, _LANGUAGE)
    for path in paths:
        # Not the working directory: every service and command must read the same includes.
        macros.cwd = path.absolute().parent
        list(reader.read(read_text(path), str(path)))
    for variable in sorted(v for v in environ if v.upper().startswith(_PREFIX)):
        if name := variable[len(_PREFIX) :]:
            place = Place(f"environment variable {variable}")
            macros.define(name, environ[variable].strip(BLANKS), place)
    for name in _NEVER_EMPTY:
        if (found := macros.find(name)) and found.place and not macros.value(name):
            macros.define(found.name, "$(FULL_HOSTNAME)", found.place)
    return Config(macros, reader.warnings)
