"""Machine policy that parses, but can never act."""

import re
from collections.abc import Iterator

from kuntur_classad import Diagnostic, Value, is_true
from kuntur_config.checks.usage import is_from_template
from kuntur_config.config import Config
from kuntur_config.knobs import find_knob

_RULES = ("START", "RANK", "PREEMPT", "WANT_HOLD", "WANT_SUSPEND", "SUSPEND", "CONTINUE", "KILL")
_OR_PREEMPT = re.compile(r"\$\(PREEMPT\)\s*\|\|\s*|\s*\|\|\s*\$\(PREEMPT\)", re.IGNORECASE)
_TEMPLATE_RULE = re.compile(r"\$\((\w+)\) =!= true")
_FOR_EVER_S = 2**31 - 1


def check_policy(config: Config, read: set[str]) -> Iterator[Diagnostic]:
    """`read` holds the macros that something uses. Raises InputError if a rule does not parse."""
    yield from _hold_without_preempt(config)
    yield from _rules_without_parentheses(config)
    yield from _macros_taken_for_attributes(config, read)
    yield from _unseen_owners(config)
    if _may_hold(config, "PREEMPT"):
        if is_true(_constant(config, "WANT_SUSPEND") or False) and not _may_hold(config, "SUSPEND"):
            cause = "WANT_SUSPEND is always true, so SUSPEND is tested in its place"
            yield _never(config, "PREEMPT", cause, "add the line: WANT_SUSPEND = False")
        retirement_s = _constant(config, "MaxJobRetirementTime")
        if isinstance(retirement_s, int | float) and retirement_s >= _FOR_EVER_S:
            cause = "MaxJobRetirementTime lets every job finish first"
            yield _never(config, "PREEMPT", cause, "add the line: MaxJobRetirementTime = 0")
    if _may_hold(config, "SUSPEND") and not _may_hold(config, "WANT_SUSPEND"):
        cause = "it is tested only while WANT_SUSPEND is true, which it never is"
        yield _never(config, "SUSPEND", cause, "add the line: WANT_SUSPEND = $(SUSPEND)")
    for name in ("WANT_HOLD_REASON", "WANT_HOLD_SUBCODE"):
        if config.text(name) and not _may_hold(config, "WANT_HOLD"):
            yield _never(config, name, "WANT_HOLD is never true", "set WANT_HOLD and PREEMPT")
    if isinstance(_constant(config, "START"), str):
        yield _never(config, "START", "it is a string, so no job starts", "remove the quotes")


def _hold_without_preempt(config: Config) -> Iterator[Diagnostic]:
    if not _may_hold(config, "WANT_HOLD"):
        return
    written = config.raw("WANT_HOLD") or ""
    own = _OR_PREEMPT.sub("", written)
    if "preempt" in config.macros.dependencies(own):
        # In PREEMPT, that would be a loop.
        own = config.text("WANT_HOLD")
    if not _may_hold(config, "PREEMPT"):
        cause = "it is tested only once PREEMPT is true, and PREEMPT never is"
    elif own != written and _bare(config.macros.expand(own)) not in _bare(config.text("PREEMPT")):
        if is_from_template(config.origin("WANT_HOLD")) or not _OR_PREEMPT.search(written):
            return
        cause = "it is tested only once PREEMPT is true, so what it adds to PREEMPT holds no job"
    else:
        return
    rule = f"({own})" if _is_loose(config.macros.expand(own)) else own
    yield _never(config, "WANT_HOLD", cause, f"add the line: PREEMPT = $(PREEMPT) || {rule}")


def _rules_without_parentheses(config: Config) -> Iterator[Diagnostic]:
    for line in config.macros.assignments:
        found = _TEMPLATE_RULE.match(line.value.text)
        if found and is_from_template(line.place) and _is_loose(config.text(name := found[1])):
            message = f"{name} needs parentheses: the template puts it beside other operators"
            hint = f"write: {name} = ({config.raw(name)})"
            yield Diagnostic(message, config.origin(name), hint, "warning")


def _macros_taken_for_attributes(config: Config, read: set[str]) -> Iterator[Diagnostic]:
    for rule in _RULES:
        expression = config.expression(rule)
        uses = expression.references() if expression else None
        for key in sorted((uses.unscoped | uses.my) - read) if uses else ():
            macro = config.macros.find(key)
            if macro and macro.place and not find_knob(key):
                message = f"{rule} reads an attribute {macro.name}, but that is only a macro"
                hint = f"write $({macro.name}), or add it to STARTD_ATTRS"
                yield Diagnostic(message, config.origin(rule), hint, "warning")


def _unseen_owners(config: Config) -> Iterator[Diagnostic]:
    for rule in (*_RULES, "IS_OWNER"):
        uses = expression.references() if (expression := config.expression(rule)) else None
        if uses and (uses.unscoped | uses.my) & {"keyboardidle", "consoleidle"}:
            message = "KeyboardIdle and ConsoleIdle see typing in terminals, but no other input"
            hint = "an owner who works only with a mouse or in windows is noticed by load alone"
            yield Diagnostic(message, config.origin(rule), hint, "note")
            return


def _never(config: Config, name: str, cause: str, cure: str) -> Diagnostic:
    return Diagnostic(f"{name} can never act: {cause}", config.origin(name), cure, "warning")


def _constant(config: Config, name: str) -> Value | None:
    """A knob's value, false if it is not set; None if an ad or the clock can change it."""
    if (expression := config.expression(name)) is None:
        return False
    uses = expression.references()
    varies = uses.my or uses.target or uses.unscoped or uses.volatile or uses.dynamic
    return None if varies else expression.evaluate()


def _may_hold(config: Config, name: str) -> bool:
    value = _constant(config, name)
    return value is None or is_true(value)


def _is_loose(text: str) -> bool:
    """Whether `||` or `?` stands outside of all brackets."""
    depth = 0
    for token in re.findall(r'"(?:[^"\\]|\\.)*"|=\?=|\?:|\|\||[][(){}?]', text):
        depth += (token in "([{") - (token in ")]}")
        if depth == 0 and token in ("||", "?"):
            return True
    return False


def _bare(text: str) -> str:
    return re.sub(r"[\s()]", "", text).lower()
