"""One module for each family of commands, imported only when one of them is run.

A command is a function that adds its arguments to a parser and returns the function that carries
it out. Its docstring is its help, and ends with an example.
"""

from argparse import Namespace
from collections.abc import Callable, Coroutine
from importlib import import_module

from kuntur_cli.arguments import Parser

Action = Callable[[Namespace], int | Coroutine[None, None, int]]
"""Returns the exit status."""

COMMANDS = {
    "up": ("pool", "start a pool on this machine"),
    "down": ("pool", "stop the pool"),
    "ps": ("pool", "list the pool's processes"),
    "serve": ("pool", "run one service in the foreground"),
    "health": ("health", "check that the services on this machine are at work"),
    "dashboard": ("pool", "print the link to the dashboard"),
    "doctor": ("doctor", "say what is down, misconfigured or lagging, and what to do"),
    "init": ("home", "make a pool's keys and NATS configuration, and start nothing"),
    "user": ("members", "add, remove or list the pool's users"),
    "node": ("members", "let another machine join, remove it, or list them"),
    "backup": ("backup", "save the pool's state in a file"),
    "restore": ("backup", "bring a pool's state back from such a file"),
    "submit": ("submit", "queue the jobs of a submit file"),
    "run": ("run", "run one command as a job and print its output"),
    "q": ("jobs", "list the jobs in the queue"),
    "history": ("jobs", "list finished jobs"),
    "status": ("status", "list the pool's slots and sites"),
    "advertise": ("advertise", "put a site's ad into the pool, or withdraw it"),
    "site": ("site", "advertise a live pool or batch system as a site"),
    "who": ("who", "list the jobs on a machine"),
    "prio": ("prio", "show or set fair share"),
    "wait": ("wait", "wait for jobs to finish"),
    "why": ("why", "say why a job is idle, running, held or gone"),
    "tail": ("tail", "print or follow the output of a running job"),
    "fetch": ("fetch", "bring back the outputs of spooled jobs"),
    "rm": ("act", "remove jobs"),
    "hold": ("act", "stop jobs and keep them from running"),
    "release": ("act", "let held jobs run again"),
    "vacate": ("act", "stop running jobs and let them start again"),
    "drain": ("drain", "empty a machine, or let it take jobs again"),
    "edit": ("edit", "set attributes of queued jobs"),
    "routes": ("routes", "show the job router's routes, or try them on a job"),
    "events": ("events", "print or follow what happens in the pool"),
    "config": ("config", "check, show or reload the configuration"),
    "plugins": ("plugins", "list the installed plugins"),
    "eval": ("evaluate", "evaluate a ClassAd expression"),
    "shims": ("shims", "write HTCondor's commands, such as condor_q, into a directory"),
    "completion": ("completion", "print the script with which a shell completes commands"),
}
"""name: (module, summary). The function is the module's `NAME_command`."""


def load_command(name: str) -> tuple[Parser, Action]:
    command = getattr(import_module(f"{__name__}.{COMMANDS[name][0]}"), f"{name}_command")
    parser = Parser(f"kuntur {name}", command.__doc__ or "")
    return parser, command(parser)
