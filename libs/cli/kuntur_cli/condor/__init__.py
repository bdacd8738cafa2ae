"""HTCondor's commands, as the scripts of `kuntur shims` run them.

A command is a function of its arguments, named as the command is. It reads them with
`options.Syntax`, asks the client, and words the answer as HTCondor does.
"""

from collections.abc import Callable, Coroutine
from importlib import import_module

from kuntur_classad import Diagnostic
from kuntur_cli.arguments import UsageError
from kuntur_cli.main import guarded

Command = Callable[[list[str]], int | Coroutine[None, None, int]]
"""Returns the exit status."""

COMMANDS = {
    "condor_advertise": "advertise",
    "condor_config_val": "config_val",
    "condor_drain": "drain",
    "condor_history": "history",
    "condor_hold": "act",
    "condor_job_router_info": "router_info",
    "condor_prio": "prio",
    "condor_q": "queue",
    "condor_qedit": "qedit",
    "condor_reconfig": "reconfig",
    "condor_release": "act",
    "condor_rm": "act",
    "condor_router_q": "router_q",
    "condor_status": "status",
    "condor_submit": "submit",
    "condor_transfer_data": "transfer_data",
    "condor_userprio": "userprio",
    "condor_vacate_job": "act",
    "condor_version": "version",
    "condor_wait": "wait",
    "condor_who": "who",
}
"""name: module"""

ALIASES = {name.replace("condor_", "condor_ce_"): name for name in COMMANDS}


def main(argv: list[str]) -> int:
    """`argv` starts with the command's name. Wrong usage exits with 1, as in HTCondor."""
    return guarded(lambda: _load(argv[0] if argv else "")(argv[1:]), usage_status=1)


def _load(name: str) -> Command:
    name = ALIASES.get(name, name)
    if name not in COMMANDS:
        hint = "'kuntur shims DIR' writes those that Kuntur has"
        raise UsageError(Diagnostic(f"'{name}' is not one of HTCondor's commands", hint=hint))
    command: Command = getattr(import_module(f"{__name__}.{COMMANDS[name]}"), name)
    return command
