"""Reads a transform that is written as statements: SET, COPY, REQUIREMENTS and the rest."""

import contextlib
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from kuntur_classad import Diagnostic, Expr, InputError, Place, parse_ads
from kuntur_config import Config
from kuntur_config.lines import BLANKS, Lines, Passage
from kuntur_config.macros import Macros
from kuntur_config.spelling import did_you_mean
from kuntur_config.statements import Command, Language, Reader
from kuntur_jobspec.attributes.universes import UNIVERSES
from kuntur_jobspec.transforms.brackets import transform_from_ad
from kuntur_jobspec.transforms.edits import EXPRESSION_VERBS, Rule, is_chancy, passed_over
from kuntur_jobspec.transforms.transform import Transform, config_macros

_VERBS = (*EXPRESSION_VERBS, "copy", "rename", "delete")
_HEADINGS = ("name", "requirements", "universe", "transform")
_LANGUAGE = Language("transform", (*_VERBS, *_HEADINGS), attributes=True, includes=False)
_OPERAND = r"[ \t]*(?:[=,](?:[ \t]+|$))?(?P<operand>.*)"
_PLAIN = re.compile(r"(?P<subject>[^ \t]+?)(?=[=,]?(?:[ \t]|$))" + _OPERAND)
_PATTERN = re.compile(r"/(?P<subject>(?:\\.|[^/])*+)/[a-zA-Z]*" + _OPERAND)


def read_transform(text: str, *, name: str, place: Place | None, config: Config) -> Transform:
    """Read statements, or an ad in brackets. Raises InputError.

    `text` is a knob's value before expansion, and `place` is where its first line stands.
    """
    source = place.source if place else f"<transform {name}>"
    line = max(place.line, 1) if place else 1
    first = Lines(text, source).logical()
    if first and first.text.startswith(("[", "/*")):
        return _in_brackets("\n" * (line - 1) + text, source, name, place, config)
    macros = config_macros(config)
    reader = Reader(macros, _LANGUAGE, survey=True)
    requirements, universe, warnings = None, None, []
    expressions = []
    for command in _commands(reader, text, source, line):
        if command.keyword == "name":
            name = name or command.rest.text
        elif command.keyword == "requirements":
            requirements = _requirements(command, config)
            expressions.append((requirements, command.place))
        elif command.keyword == "universe":
            universe = _universe(macros.expand(command.rest.text), command.rest.place())
        elif problem := _problem(rule := _rule(command)):
            warnings.append(problem)
        elif rule.verb in EXPRESSION_VERBS:
            with contextlib.suppress(InputError):  # its macros may need an ad
                expanded = replace(rule, operand=macros.copy().expand(rule.operand))
                expressions.append((expanded.expression(), rule.place))
    settings = dict(_settings(macros))
    if universe is None and "targetuniverse" in settings:
        universe = UNIVERSES.get(settings["targetuniverse"].lower())
    return Transform(
        name,
        place,
        requirements,
        universe,
        settings,
        (*reader.warnings, *warnings),
        config,
        partial(_rules, text, source, line),
        volatile=is_chancy(text),
        expressions=tuple(expressions),
        places={key: definition.place for key, definition in macros.definitions.items()},
    )


def configured_transform(config: Config, knob: str, *, name: str) -> Transform:
    """Read a knob such as JOB_TRANSFORM_<name>, so that its faults show the config's own lines."""
    text, place = config.raw(knob), config.origin(knob)
    if not text:
        raise InputError(Diagnostic(f"the transform '{name}' has no rules: set {knob}", place))
    written = next((a for a in reversed(config.macros.assignments) if a.place is place), None)
    if place and place.line and written and not written.extends:
        text = as_laid_out(written.value, place.line)
    return read_transform(text, name=name, place=place, config=config)


def as_laid_out(value: Passage, first_line: int) -> str:
    """With a blank line for each comment and continuation that reading the config dropped."""
    lines: list[str] = []
    for line in re.finditer(".+", value.text):
        if place := value.place(line.start()):
            lines += [""] * (place.line - first_line - len(lines))
        lines.append(line[0])
    return "\n".join(lines)


def _commands(reader: Reader, text: str, source: str, line: int) -> Iterator[Command]:
    for command in reader.read(text, source, line):
        if command.keyword != "transform":
            yield command
        elif command.rest.text == "1":
            return
        elif command.rest.text:
            message = "Kuntur does not support transforms that make several ads of one"
            raise InputError(Diagnostic(message, command.place, "remove the statement"))


def _rules(text: str, source: str, line: int, macros: Macros) -> Iterator[Rule]:
    for command in _commands(Reader(macros, _LANGUAGE), text, source, line):
        if command.keyword in _VERBS:
            rule = _rule(command)
            subject, operand = (macros.expand(t, rule.place) for t in (rule.subject, rule.operand))
            yield replace(rule, subject=subject, operand=operand.strip(BLANKS))


def _rule(command: Command) -> Rule:
    """Not yet expanded."""
    verb, text = command.keyword, command.rest.text
    is_pattern = verb in ("copy", "rename", "delete") and text.startswith("/")
    found = (_PATTERN if is_pattern else _PLAIN).fullmatch(text)
    if not found or not (found["operand"] or verb == "delete"):
        forms = {"delete": "NAME", "copy": "NAME NEW_NAME", "rename": "NAME NEW_NAME"}
        hint = f"write '{verb.upper()} {forms.get(verb, 'NAME EXPRESSION')}', with blanks between"
        if is_pattern and not found:
            hint = "end the regular expression with '/'"
        raise InputError(Diagnostic(f"this {verb.upper()} is incomplete", command.place, hint))
    return Rule(verb, found["subject"], found["operand"], command.place, is_pattern)


def _problem(rule: Rule) -> Diagnostic | None:
    """What can be said of a rule without an ad."""
    if rule.verb == "delete" and rule.operand:
        message = f"'{rule.operand}' is ignored: DELETE takes one name or /pattern/"
        return Diagnostic(message, rule.place, severity="warning")
    if not re.search(r"\$\w*\(", rule.subject + rule.operand):
        try:
            rule.check()
        except InputError as error:
            return passed_over(error.diagnostic)
    return None


def _requirements(command: Command, config: Config) -> Expr:
    """They are tested before any statement has run, so they see knobs but no variables."""
    text = config_macros(config).expand(command.rest.text, command.place)
    return Rule("requirements", "", text, command.place).expression()


def _universe(name: str, place: Place | None) -> int:
    if (number := UNIVERSES.get(name.lower())) is None:
        hint = did_you_mean(name, UNIVERSES)
        raise InputError(Diagnostic(f"Kuntur has no '{name}' universe", place, hint))
    return number


def _settings(macros: Macros) -> Iterator[tuple[str, str]]:
    for key in macros.definitions:
        with contextlib.suppress(InputError):  # it needs an ad, so it is no setting
            yield key, macros.value(key) or ""


def _in_brackets(
    text: str, source: str, name: str, place: Place | None, config: Config
) -> Transform:
    uncommented = re.sub(r"(?m)^[ \t]*#.*|\\$", "", text)
    ads = parse_ads(config_macros(config).expand(uncommented, place), "new", source=source)
    transform = transform_from_ad(ads[0], name=name, place=place, config=config)
    if len(ads) == 1:
        return transform
    ignored = Diagnostic("only the first ad in brackets counts here", place, severity="warning")
    return replace(transform, warnings=(*transform.warnings, ignored))
