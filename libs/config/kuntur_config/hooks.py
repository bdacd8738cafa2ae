"""The job router's hooks as the knobs name them, and whether a file is fit to be one."""

import re
import stat
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from kuntur_config.config import Config


class Kind(Enum):
    TRANSLATE = "translate"
    UPDATE = "update"
    FINALIZE = "finalize"
    CLEANUP = "cleanup"


class Hook(NamedTuple):
    kind: Kind
    knob: str
    path: str


_KINDS = {
    "TRANSLATE_JOB": Kind.TRANSLATE,
    "UPDATE_JOB_INFO": Kind.UPDATE,
    "JOB_FINALIZE": Kind.FINALIZE,
    "JOB_EXIT": Kind.FINALIZE,
    "JOB_CLEANUP": Kind.CLEANUP,
}
_KNOB = re.compile(rf"([^.]+)_HOOK_({'|'.join(_KINDS)})")


def read_hooks(config: Config) -> dict[str, dict[Kind, Hook]]:
    """By keyword, in upper case."""
    hooks: dict[str, dict[Kind, Hook]] = {}
    for name in config.defined():
        if (found := _KNOB.fullmatch(name.upper())) and (path := config.text(name)):
            own, kind = hooks.setdefault(found[1], {}), _KINDS[found[2]]
            if kind not in own or found[2] != "JOB_EXIT":  # the old name gives way to the new
                own[kind] = Hook(kind, name, path)
    return hooks


def unfitness(path: str) -> str:
    """Why this file must not or cannot run as a hook; nothing if it may."""
    if not (file := Path(path)).is_absolute():
        return "it is not an absolute path"
    try:
        mode, folder_mode = file.stat().st_mode, file.parent.stat().st_mode
    except (FileNotFoundError, ValueError):
        return "it does not exist" + (", and a hook takes no arguments" if " " in path else "")
    except OSError as error:
        return f"it cannot be reached: {error.strerror}"
    if not stat.S_ISREG(mode):
        return "it is not a file"
    if not mode & 0o111:
        return "it is not executable; chmod +x makes it so"
    # Whoever can replace a hook can act as the owner of every routed job.
    if mode & stat.S_IWOTH:
        return "anyone may write to it; chmod o-w ends that"
    if folder_mode & stat.S_IWOTH and not folder_mode & stat.S_ISVTX:
        return "anyone may write to its directory; chmod o-w ends that"
    return ""
