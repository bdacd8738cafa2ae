"""Expressions that parse, but name an attribute, a function or a map that is not there."""

import re
from collections.abc import Iterator

from kuntur_classad import Diagnostic, Expr, Place
from kuntur_config.attributes import JOB_ATTRIBUTES, MACHINE_ATTRIBUTES, misspelt
from kuntur_config.calls import unknown_functions, unknown_maps
from kuntur_config.checks.usage import is_from_template, split_prefix
from kuntur_config.config import Config
from kuntur_config.knob import Kind
from kuntur_config.knobs import find_knob
from kuntur_config.spelling import near_miss
from kuntur_config.usermaps import map_names

_WELL_KNOWN = (*MACHINE_ATTRIBUTES, *JOB_ATTRIBUTES)
_AMOUNTS = ("JOB_DEFAULT_REQUEST", "MODIFY_REQUEST_EXPR_", "SLOT_WEIGHT")
_RESOURCE = re.compile(r"machine_resource_(?:inventory_|detector_)?(\w+)")
_OF_A_RESOURCE = (
    "",
    "request",
    "require",
    "total",
    "totalslot",
    "detected",
    "assigned",
    "available",
)
_SET_BY_RULE = re.compile(
    r"(?:\b(?:set|default|evalset|(?:copy|rename)[ \t]+\S+)[ \t]+|\b(?:eval_)?set_)(\w+)"
)


class Vocabulary:
    """The names that have a meaning at this site: the well-known ones, and those it makes up."""

    def __init__(self, config: Config) -> None:
        self._config = config
        # What is set for one service counts too: it may be the only one to read an expression.
        lines = [(split_prefix(a.name)[1], a.value.text) for a in config.macros.assignments]
        self._maps = map_names(name for name, _ in lines)
        self._attributes = {name.lower() for name in _WELL_KNOWN}
        for name, text in (map(str.lower, line) for line in lines):
            if (knob := find_knob(name)) and knob.kind is Kind.RULES:
                self._attributes.update(_SET_BY_RULE.findall(text))
            elif name.endswith("_attrs"):
                self._attributes.update(re.findall(r"\w+", text))
            elif resource := _RESOURCE.fullmatch(name):
                self._attributes.update(prefix + resource[1] for prefix in _OF_A_RESOURCE)
                self._attributes.add(f"{resource[1]}usage")

    def check_calls(self, expression: Expr, place: Place | None) -> Iterator[Diagnostic]:
        yield from unknown_functions(expression, place)
        yield from unknown_maps(expression, self._maps, place)

    def check_knob(self, name: str, expression: Expr) -> Iterator[Diagnostic]:
        config, uses = self._config, expression.references()
        yield from self.check_calls(expression, config.origin(name))
        strangers = (uses.my | uses.target | uses.unscoped) - self._attributes
        missed = False
        for key in sorted(strangers):
            # The name of a macro has its own warning, and that of a rule is an attribute.
            if config.raw(key) is None and (meant := near_miss(key, _WELL_KNOWN)):
                missed = True
                yield misspelt(key, meant, self._line_with(key, name))
        if not missed and _takes_an_amount(name):
            text = expression.text
            if text.lower() in strangers or isinstance(expression.evaluate(), str):
                message = f"{name} is '{text[:200]}', which is no amount and no known attribute"
                hint = "write a number without quotes"
                if text.isidentifier():
                    hint = (
                        f"write a number, or $({text}) for a macro, or MY.{text} for an attribute"
                    )
                yield Diagnostic(message, config.origin(name), hint, "warning")

    def _line_with(self, key: str, knob: str) -> Place | None:
        """The name may stand in a macro that the knob uses, or in an earlier line for the knob."""
        macros = self._config.macros
        sources = {knob.lower(), *macros.dependencies(self._config.raw(knob) or "")}
        word = re.compile(rf"\b{re.escape(key)}\b", re.IGNORECASE)
        for line in reversed(macros.assignments):
            found = macros.aliases(line.name.lower())[-1] in sources and word.search(
                line.value.text
            )
            if found and not is_from_template(line.place):
                return line.value.place(found.start(), len(key))
        return self._config.origin(knob)


def _takes_an_amount(name: str) -> bool:
    knob = find_knob(name)
    return knob is not None and bool(knob.unit or knob.name.startswith(_AMOUNTS))
