"""`kuntur completion`."""

import argparse
import re
from pathlib import Path

from kuntur_cli.arguments import Parser
from kuntur_cli.commands import COMMANDS, Action, load_command
from kuntur_cli.output import emit


def completion_command(parser: Parser) -> Action:
    """Print a script with which a shell completes commands, options, choices and files. Pressing
    Tab then starts no process. Make the script again after an upgrade.

    Example:
      kuntur completion bash > ~/.local/share/bash-completion/completions/kuntur
      kuntur completion zsh > ~/.zfunc/_kuntur
      kuntur completion fish > ~/.config/fish/completions/kuntur.fish
    """
    parser.add_argument("shell", choices=("bash", "zsh", "fish"))
    return _completion


def _completion(arguments: argparse.Namespace) -> int:
    import shtab

    root = argparse.ArgumentParser("kuntur")
    root.add_argument("--version", action="store_true", help="print the version")
    commands = root.add_subparsers(dest="command")
    for name, (_, summary) in COMMANDS.items():
        parser, _ = load_command(name)
        for action in parser._actions:
            if action.type is Path or re.search("FILE|DIR|TICKET|JOB", str(action.metavar)):
                vars(action)["complete"] = shtab.FILE
        commands.add_parser(name, help=summary, parents=[parser], add_help=False)
    emit(shtab.complete(root, arguments.shell))
    return 0
