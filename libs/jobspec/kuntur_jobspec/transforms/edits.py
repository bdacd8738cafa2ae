"""Carries out rules on one ad, and notes all that they look at."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kuntur_classad import (
    ClassAd,
    Diagnostic,
    Expr,
    InputError,
    Place,
    Stored,
    Value,
    parse_expr,
    parse_stored,
    to_stored,
    unparse,
)
from kuntur_classad.regex import Regex, RegexError, compile_regex
from kuntur_config.macros import MAX_CHARS, Macros
from kuntur_config.references import escape
from kuntur_jobspec.expressions import blame

EXPRESSION_VERBS = ("set", "default", "evalset", "evalmacro")
MAX_CHANGES = 100_000
_ATTRIBUTE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


@dataclass(frozen=True, slots=True)
class Rule:
    """`VERB subject operand`, with its macros expanded."""

    verb: str
    subject: str
    operand: str = ""
    place: Place | None = None
    is_pattern: bool = False
    old_syntax: bool = True
    """Of an operand that is an expression."""
    route: ClassAd | None = None
    """Attributes that the operand sees in front of the job's, which is then TARGET too."""

    def problem(self, message: str) -> InputError:
        return InputError(Diagnostic(message, self.place))

    def expression(self) -> Expr:
        try:
            return parse_expr(self.operand, old_syntax=self.old_syntax)
        except InputError as error:
            raise InputError(blame(error.diagnostic, self.operand, self.place)) from None

    def pattern(self) -> Regex:
        try:
            return compile_regex(self.subject, "i")
        except RegexError as error:
            raise self.problem(str(error)) from None

    def check(self) -> None:
        """Raises InputError for a rule that can never be carried out."""
        if self.is_pattern:
            self.pattern()
        elif self.verb != "evalmacro":
            self.attribute(self.subject)
        if self.verb in EXPRESSION_VERBS:
            self.expression()
        elif self.verb != "delete" and not self.is_pattern:
            self.attribute(self.operand)

    def attribute(self, name: str) -> str:
        if not _ATTRIBUTE.fullmatch(name):
            raise self.problem(f"'{name}' cannot be the name of an attribute")
        return name


class Edits:
    def __init__(self, ad: ClassAd, macros: Macros, now: float | None) -> None:
        self.ad = ad
        self.changes: dict[str, tuple[str, Stored | None]] = {}
        """By lower-case name: the name and the new value."""
        self.reads: set[str] = set()
        self.patterns: list[Regex] = []
        self.volatile = False
        self.warnings: list[Diagnostic] = []
        self._macros = macros
        self._now = now
        self._count = self._chars = 0

    def carry_out(self, rule: Rule) -> None:
        """As in HTCondor, a faulty rule is passed over. Raises InputError only at the limit."""
        self.note_macros()
        try:
            rule.check()
            self._edit(rule)
        except InputError as error:
            self.warnings.append(passed_over(error.diagnostic))
        except RegexError as error:
            self.warnings.append(passed_over(Diagnostic(str(error), rule.place)))
        if self._count > MAX_CHANGES or self._chars > MAX_CHARS:
            limit = f"{MAX_CHANGES:,} changes and {MAX_CHARS >> 20} MiB"
            raise rule.problem(f"the transform passes its limit of {limit} for one job")

    def evaluate(self, expression: Expr, route: ClassAd | None = None) -> Value:
        scope = self.ad if route is None else ClassAd(route, parent=self.ad)
        self._note(expression, scope, route is not None)
        return expression.evaluate(scope, None if route is None else self.ad, now=self._now)

    def note_macros(self) -> None:
        """Take in what macros and conditions have read since the last rule changed the ad."""
        macros = self._macros
        while macros.evaluated:
            self._note(macros.evaluated.pop(), self.ad, False)
        for name in macros.used:
            if name.startswith("my."):
                self.reads.add(name[3:])
            elif found := macros.find(name):
                self.volatile |= is_chancy(found.text)
        macros.used.clear()

    def _note(self, expression: Expr, scope: ClassAd, is_own_target: bool) -> None:
        direct = expression.references()
        closure = scope.references(direct.my | direct.unscoped)
        self.reads |= closure.my
        self.volatile |= direct.random or direct.dynamic or closure.random or closure.dynamic
        if is_own_target:
            self.reads |= self.ad.references(direct.target | closure.target).my

    def _edit(self, rule: Rule) -> None:
        match rule.verb:
            case "set" | "default":
                if rule.verb == "set" or self._read(rule.subject) is None:
                    self._set(rule.subject, parse_stored(rule.operand, old_syntax=rule.old_syntax))
            case "evalset":
                expression = rule.expression()
                value = self.evaluate(expression, rule.route)
                # HTCondor does not evaluate the members of a list or an ad that is written out.
                written_out = isinstance(value, list | ClassAd) and re.fullmatch(
                    r"\{.*\}|\[.*\]", expression.text
                )
                self._set(rule.subject, expression if written_out else to_stored(value))
            case "evalmacro":
                value = self.evaluate(rule.expression())
                text = value if isinstance(value, str) else unparse(value)
                self._chars += len(text)
                self._macros.define(rule.subject, escape(text), rule.place)
            case _:
                for name, new_name in list(self._subjects(rule)):
                    try:
                        self._move(rule, name, new_name)
                    except InputError as error:
                        # One match that gives no name must not stop those that sort after it.
                        problem = error.diagnostic
                        problem = replace(problem, message=f"for {name}, {problem.message}")
                        self.warnings.append(passed_over(problem))

    def _move(self, rule: Rule, name: str, new_name: str) -> None:
        if rule.verb == "delete":
            self._set(name, None)
        elif (value := self._read(name)) is not None:
            rule.attribute(new_name)
            if rule.verb == "rename":
                self._set(name, None)
            self._set(new_name, value)

    def _subjects(self, rule: Rule) -> Iterator[tuple[str, str]]:
        if not rule.is_pattern:
            yield rule.subject, rule.operand
            return
        pattern = rule.pattern()
        self.patterns.append(pattern)
        for name in sorted(self.ad):
            if found := pattern.search(name):
                yield name, found.expand(rule.operand)

    def _read(self, name: str) -> Stored | None:
        self.reads.add(name.lower())
        return self.ad.get(name)

    def _set(self, name: str, value: Stored | None) -> None:
        self.changes[name.lower()] = name, value
        self._count += 1
        self._chars += len(name) + (len(str(value)) if isinstance(value, str | Expr) else 0)
        if value is None:
            self.ad.pop(name, None)
        else:
            self.ad[name] = value


def passed_over(problem: Diagnostic) -> Diagnostic:
    message = f"this rule is passed over: {problem.message}"
    return Diagnostic(message, problem.place, problem.hint, "warning")


def is_chancy(text: str) -> bool:
    """Whether expanding the text may draw a random number."""
    return "random" in text.lower()
