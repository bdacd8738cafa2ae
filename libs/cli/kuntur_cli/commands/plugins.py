"""`kuntur plugins`."""

import sys
from argparse import Namespace
from contextlib import redirect_stdout
from operator import itemgetter

from kuntur_classad.functions.registry import find_registered
from kuntur_classad.plugins import Group, Plugin, PluginError, by_name, installed
from kuntur_cli.arguments import Parser, add_constraint
from kuntur_cli.commands import Action
from kuntur_cli.output import printable, report
from kuntur_cli.records import print_json, record_filter
from kuntur_cli.table import Column, print_table

_COLUMNS: list[Column[dict[str, str]]] = [
    Column(field.upper(), itemgetter(field))
    for field in ("group", "name", "package", "version", "state")
]


def plugins_command(parser: Parser) -> Action:
    """List the plugins that are installed on this machine, Kuntur's own among them, and load each
    to see whether it can be. It needs no pool.

    Example:
      kuntur plugins --constraint 'state != "ok"'
    """
    add_constraint(parser, "plugins")
    parser.add_argument("--json", action="store_true", help="print an array of objects")
    return _plugins


def _plugins(arguments: Namespace) -> int:
    wanted = record_filter(arguments.constraint)
    with redirect_stdout(sys.stderr):  # A module may print when it is imported.
        records = [_record(plugin) for group in Group for plugin in installed(group)]
    records = [record for record in records if wanted(record)]
    if arguments.json:
        print_json(records, indented=True)
    else:
        print_table(_COLUMNS, records)
        report(*(f"warning: {r['trouble']}" for r in records if r["trouble"]))
    return 0


def _record(plugin: Plugin) -> dict[str, str]:
    state, trouble = _state(plugin)
    record = {
        "group": plugin.group,
        "name": plugin.name,
        "package": plugin.package,
        "version": plugin.version,
        "object": plugin.entry.value,
        "state": state,
        "trouble": trouble,
    }
    return {field: printable(str(text)) for field, text in record.items()}


def _state(plugin: Plugin) -> tuple[str, str]:
    if plugin.group is Group.FUNCTIONS and find_registered(plugin.name):
        return "unused", f"{plugin} is not used: the language has a function of that name"
    winner = by_name(plugin.group)[plugin.name.lower()]
    if winner is not plugin and plugin.group not in (Group.TEMPLATES, Group.SUBMIT_CHECKS):
        return "unused", f"{plugin} is not used: {winner.package} has one of that name"
    try:
        plugin.load()
    except PluginError as error:
        return "broken", str(error)
    return "ok", ""
