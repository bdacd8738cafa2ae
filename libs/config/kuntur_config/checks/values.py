"""Values that do not expand, do not parse, or are of the wrong type."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from kuntur_classad import ERROR, Diagnostic, InputError
from kuntur_config.calls import unknown_functions
from kuntur_config.checks.expressions import Vocabulary
from kuntur_config.checks.usage import (
    ATTRIBUTE_LISTS,
    listed,
    mentioned,
    per_slot_attributes,
    split_prefix,
)
from kuntur_config.config import Config
from kuntur_config.knob import Kind
from kuntur_config.knobs import find_knob
from kuntur_config.spelling import did_you_mean

# A list of names, and what goes before each to make the knob that defines it.
_NAMED = {
    "JOB_TRANSFORM_NAMES": "JOB_TRANSFORM_",
    "SUBMIT_REQUIREMENT_NAMES": "SUBMIT_REQUIREMENT_",
}


def check_values(config: Config) -> Iterator[Diagnostic]:
    readers: dict[Kind, Callable[[str], object]] = {
        Kind.INTEGER: config.integer,
        Kind.REAL: config.real,
        Kind.BOOLEAN: config.boolean,
        Kind.EXPRESSION: lambda name: _check_expression(config, name),
    }
    published = {name.lower() for knob in ATTRIBUTE_LISTS for name in listed(config, knob)}
    published.update(per_slot_attributes(config))
    vocabulary = Vocabulary(config)
    per_job = _expanded_per_job(config)
    for name in config.defined():
        knob = find_knob(name)
        if split_prefix(name)[0] or (
            name.lower() in per_job and not (knob and knob.kind in readers)
        ):
            continue
        try:
            config.text(name)
        except InputError as error:
            # Every macro that uses this one fails too, and an explosion is slow to meet again.
            yield error.diagnostic
            return
        try:
            if knob and knob.kind in readers:
                readers[knob.kind](name)
                is_expression = knob.kind is Kind.EXPRESSION
            else:
                is_expression = name.lower() in published
            if is_expression and (expression := config.expression(name)):
                yield from vocabulary.check_knob(name, expression)
        except InputError as error:
            problem = error.diagnostic
            may_be_text = not knob or name.upper().endswith("_REASON")
            if may_be_text and not problem.hint and '"' not in config.text(name):
                problem = replace(problem, hint="if this is text, put it in double quotes")
            yield problem


def check_lists(config: Config) -> Iterator[Diagnostic]:
    """Names that are listed but not defined, and rules that are defined but not listed."""
    per_slot = set(per_slot_attributes(config).values())
    for knob in ATTRIBUTE_LISTS:
        unset = [name for name in listed(config, knob) if not config.raw(name)]
        if missing := [name for name in unset if name.lower() not in per_slot]:
            message = f"{knob} lists {', '.join(missing)}, which no line sets"
            hint = did_you_mean(missing[0], config.defined())
            yield Diagnostic(message, config.origin(knob), hint, "warning")
    for knob, prefix in _NAMED.items():
        names = listed(config, knob)
        written = [
            name[len(prefix) :]
            for name in config.defined()
            if (row := find_knob(name)) and row.name == f"{prefix}<name>" and config.raw(name)
        ]
        for name in names:
            if not config.raw(prefix + name):
                message = f"{knob} lists {name}, but {prefix}{name} is not set"
                yield Diagnostic(
                    message, config.origin(knob), did_you_mean(name, written), "warning"
                )
        for name in written:
            key = (prefix + name).lower()
            if name.lower() not in map(str.lower, names) and not _is_part_of_another(config, key):
                message = f"{prefix}{name} never acts, because {knob} does not list it"
                hint = did_you_mean(key, [knob]) or f"add the line: {knob} = $({knob}) {name}"
                yield Diagnostic(message, config.origin(key), hint, "warning")


def _is_part_of_another(config: Config, key: str) -> bool:
    return any(key in mentioned(d.text) for d in config.macros.definitions.values())


def _expanded_per_job(config: Config) -> set[str]:
    """Transforms and the macros that they use: these may need a job to expand."""
    pending = [
        name.lower()
        for name in config.defined()
        if (knob := find_knob(name)) and knob.kind is Kind.RULES
    ]
    found = set(pending)
    while pending:
        fresh = mentioned(config.raw(pending.pop()) or "") - found
        found |= fresh
        pending += fresh
    return found


def _check_expression(config: Config, name: str) -> None:
    expression = config.expression(name)
    if expression is None:
        return
    uses = expression.references()
    if not (uses.my or uses.target or uses.unscoped) and expression.evaluate() is ERROR:
        message = f"{name} is '{config.text(name)[:200]}', which always evaluates to error"
        cause = next(unknown_functions(expression, None), None)
        hint = f"{cause.message}; {cause.hint}".rstrip("; ") if cause else ""
        raise InputError(Diagnostic(message, config.origin(name), hint))
