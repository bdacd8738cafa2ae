"""Finds the mistakes in a configuration before a service acts on it."""

import contextlib

from kuntur_classad import Diagnostic, InputError
from kuntur_config.checks.groups import check_groups
from kuntur_config.checks.hooks import check_hooks
from kuntur_config.checks.names import check_daemons, check_names, check_references
from kuntur_config.checks.policy import check_policy
from kuntur_config.checks.usage import mentioned, names_read, split_prefix
from kuntur_config.checks.values import check_lists, check_values
from kuntur_config.config import Config

__all__ = ["check_config"]


def check_config(config: Config) -> list[Diagnostic]:
    """Errors, warnings and notes, in the order of the files. Only an error makes it unfit for use.

    A setting for one service, such as `STARTD.START`, is checked as that service would read it.
    """
    prefixes = {split_prefix(key)[0] for key in config.macros.definitions} - {""}
    views = [Config(config.macros.replayed(p)) for p in ([], *([p] for p in sorted(prefixes)))]
    found = list(config.warnings)
    for view in views:
        found += [*check_values(view), *check_lists(view), *check_daemons(view)]
    # A line such as `X = $(X) more` looks X up too, but is no reason to think that X is wanted.
    extended = {
        a.name.lower()
        for a in config.macros.assignments
        if a.name.lower() in mentioned(a.value.text)
    }
    read = names_read(views[0]) | (config.read_while_loading - extended)
    for view in views:
        with contextlib.suppress(InputError):  # check_values has reported it
            found.extend(check_policy(view, read))
        with contextlib.suppress(InputError):
            found.extend(check_groups(view))
        with contextlib.suppress(InputError):
            found.extend(check_hooks(view))
    found += check_names(views[0], read)
    errors = {problem.place for problem in found if problem.severity == "error"}
    found += [problem for problem in check_references(views[0]) if problem.place not in errors]
    return _in_order(config, found)


def _in_order(config: Config, found: list[Diagnostic]) -> list[Diagnostic]:
    """By file and line. A broken macro that several knobs use is reported once."""
    places = (line.place for line in config.macros.assignments)
    sources = list(dict.fromkeys(place.source for place in places if place))

    def position(problem: Diagnostic) -> tuple[int, int]:
        place = problem.place
        known = place and place.source in sources
        return (sources.index(place.source), place.line) if place and known else (-1, 0)

    unique: dict[object, Diagnostic] = {}
    for problem in found:
        same_fault = problem.place if problem.place and problem.severity == "error" else problem
        unique.setdefault(same_fault, problem)
    return sorted(unique.values(), key=position)
