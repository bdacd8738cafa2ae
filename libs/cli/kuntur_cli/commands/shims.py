"""`kuntur shims`."""

import os
import shlex
import shutil
import sys
from argparse import Namespace
from pathlib import Path

from kuntur_classad import Diagnostic, InputError
from kuntur_cli.arguments import Parser
from kuntur_cli.commands import Action
from kuntur_cli.condor import ALIASES, COMMANDS
from kuntur_cli.output import report, say

_MARK = "# Written by 'kuntur shims'."
_MODULES = {
    "htcondor2": "kuntur.htcondor",
    "classad2": "kuntur.htcondor.classad",
    "htcondor": "kuntur.htcondor",
    "classad": "kuntur.htcondor.classad",
}


def shims_command(parser: Parser) -> Action:
    """Write HTCondor's commands, such as condor_submit and condor_q, into a directory. Scripts and
    workflow tools that find them on the PATH then use Kuntur.

    They work on the pool that KUNTUR_POOL names when they are run. No file is replaced but those
    that this command wrote.

    Example:
      kuntur shims ~/condor-shims
      export PATH=~/condor-shims:$PATH
      kuntur shims ~/condor-shims --python
      export PYTHONPATH=~/condor-shims
    """
    parser.add_argument("directory", metavar="DIR", help="is made if it does not exist")
    help = "also write the modules htcondor2 and classad2, and htcondor and classad"
    parser.add_argument("--python", action="store_true", help=help)
    return _write


def _write(arguments: Namespace) -> int:
    if not arguments.directory:
        raise InputError(Diagnostic("the directory's name is empty", hint="'.' is the current one"))
    folder = Path(arguments.directory).absolute()
    files = {folder / name: _script(name) for name in (*COMMANDS, *ALIASES)}
    if arguments.python:
        files |= {folder / f"{name}.py": _module(real) for name, real in _MODULES.items()}
    for path in files:
        if os.path.lexists(path) and not _is_ours(path):
            hint = "choose a directory of their own, and put it first on the PATH"
            raise InputError(Diagnostic(f"{path} exists, and Kuntur did not write it", hint=hint))
    folder.mkdir(parents=True, exist_ok=True)
    for path, text in files.items():
        _replace(path, text, 0o777 if text.startswith("#!") else 0o666)

    say(f"HTCondor's commands are in {folder}. To use them:")
    say(f'  export PATH={shlex.quote(str(folder))}:"$PATH"')
    if arguments.python:
        say(f'  export PYTHONPATH={shlex.quote(str(folder))}"${{PYTHONPATH:+:$PYTHONPATH}}"')
    if (other := shutil.which("condor_submit")) and not _is_ours(Path(other)):
        report(Diagnostic(f"on the PATH, they will hide {other} and its kin", severity="note"))
    return 0


def _script(name: str) -> str:
    # -P keeps a file in the user's directory from being taken for one of our modules.
    python = shlex.quote(sys.executable)
    return f'#!/bin/sh\n{_MARK}\nexec {python} -P -m kuntur_cli.condor {name} "$@"\n'


def _module(real: str) -> str:
    return (
        f"{_MARK}\nimport importlib\nimport sys\n\n"
        f"sys.modules[__name__] = importlib.import_module({real!r})\n"
    )


def _is_ours(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.encode() in file.read(100).splitlines()[:2]


def _replace(path: Path, text: str, mode: int) -> None:
    """A workflow may be running the old one."""
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(os.fsencode(text))
    draft.replace(path)
