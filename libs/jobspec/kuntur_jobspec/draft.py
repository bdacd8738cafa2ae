"""The ads of a submission while they are built, a few attributes at a time for all jobs.

A step is a function that reads commands and earlier attributes through a `Draft` and returns
attributes, as if there were one job. The draft notes what the step reads. If all of it is the same
in every job the step runs once, and otherwise once for each distinct combination of what differs.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from itertools import chain, islice
from typing import Any, TypeAlias, TypeVar

from kuntur_classad import (
    AdTable,
    ClassAd,
    Diagnostic,
    Expr,
    InputError,
    Place,
    Stored,
    parse_expr,
    parse_stored,
)
from kuntur_classad.table import varies
from kuntur_config.spelling import comment_hint, name_character
from kuntur_jobspec.commands import spellings
from kuntur_jobspec.description import Description
from kuntur_jobspec.expander import Expander, Volume
from kuntur_jobspec.expressions import blame
from kuntur_jobspec.scalars import read_boolean, read_integer

Attributes = Mapping[str, Stored | None]
"""None takes away what an earlier step has set. A name with a space is a note to later steps."""
Step = Callable[["Draft"], Attributes]

_PLACEHOLDER = re.compile(r"^\$?\{[A-Za-z]\w*\}")
_T = TypeVar("_T")
_Column: TypeAlias = list[_T | None] | _T | None
"""One value for each job, or one for all."""
# A program that submits job after job has the same few expressions in each.
_parse_stored, _parse_expr = lru_cache(64)(parse_stored), lru_cache(64)(parse_expr)


class Draft:
    def __init__(self, description: Description, cluster: int) -> None:
        self.context = description.context
        self.knob = self.context.config.text
        self.definitions = description.definitions()
        self.consumed: set[str] = set()
        """The keys that have been read as commands."""
        self.warnings: dict[str, Diagnostic] = {}
        self.input_kib: dict[str, int] = {}
        """By path, so that an input which all jobs share is measured once."""
        self._description = description
        volume = Volume()
        self._expanders = [Expander(batch, cluster, volume) for batch in description.batches]
        self._commands: dict[str, _Column[str]] = {}
        self._attributes: dict[str, _Column[Stored]] = {}
        self._names: dict[str, str] = {}
        self._job = 0
        self._commands_read: dict[str, _Column[str]] = {}
        self._attributes_read: dict[str, _Column[Stored]] = {}
        self._inputs: list[list[Any]] = []

    def text(self, command: str) -> str:
        """The command's expanded value; empty if it is not set."""
        try:
            column = self._commands_read[command]
        except KeyError:
            column = self._read_command(command)
        return (column[self._job] if isinstance(column, list) else column) or ""

    def is_set(self, command: str) -> bool:
        """Also if it is set to nothing."""
        if self.text(command):
            return True
        column = self._commands_read[command]
        return (column[self._job] if isinstance(column, list) else column) is not None

    def boolean(self, command: str) -> bool | None:
        return self._scalar(command, read_boolean, "true or false")

    def integer(self, command: str) -> int | None:
        return self._scalar(command, read_integer, "a whole number")

    def stored(self, command: str, knob: str = "") -> Stored | None:
        """The command's value as an expression or literal; without one, the knob's."""
        return self._parsed(command, knob, _parse_stored)

    def expression(self, command: str, knob: str = "") -> Expr | None:
        return self._parsed(command, knob, _parse_expr)

    def get(self, attribute: str) -> Stored | None:
        """What an earlier step has set."""
        try:
            column = self._attributes_read[attribute]
        except KeyError:
            column = self._attributes_read[attribute] = self._attributes.get(attribute.lower())
            if isinstance(column, list):
                self._inputs += [column, list(map(type, column))]  # 1 == 1.0 == True
        return column[self._job] if isinstance(column, list) else column

    def string(self, attribute: str) -> str:
        value = self.get(attribute)
        return value if isinstance(value, str) else ""

    def attribute_names(self) -> Iterator[str]:
        return iter(self._names.values())

    def place(self, command: str) -> Place | None:
        definition = self._description.find(spellings(command), self._job)
        return definition.place if definition else Place(self._description.source)

    def refusal(self, command: str, message: str, hint: str = "") -> InputError:
        if self._inputs:
            message += f" (in job {self._job})"
        if placeholder := _PLACEHOLDER.search(self.text(command)):
            hint = f"is {placeholder[0]} a placeholder that was never filled in?"
        elif not hint and (odd := next((c for c in self.text(command) if _is_lookalike(c)), None)):
            hint = f"the line holds {name_character(odd)}"
        place = self.place(command)
        return InputError(Diagnostic(message, place, comment_hint(place) or hint))

    def warn(self, command: str, message: str, hint: str = "") -> None:
        """Once for a command, however many jobs deserve it."""
        if command not in self.warnings:
            self.warnings[command] = Diagnostic(message, self.place(command), hint, "warning")

    def run(self, step: Step) -> None:
        self._commands_read, self._attributes_read, self._inputs = {}, {}, []
        self._job = 0
        outcomes = [step(self)]
        if not self._inputs:
            for name, value in outcomes[0].items():
                self._attributes[key := name.lower()] = value
                self._names.setdefault(key, name)
            return
        while len(outcomes) < self._description.size:
            self._run_on(step, outcomes)
        for name in dict.fromkeys(chain.from_iterable(outcomes)):
            key = name.lower()
            earlier = self._attributes.get(key)
            if isinstance(earlier, list):
                pairs = zip(outcomes, earlier, strict=True)
                self._attributes[key] = _collapsed([new.get(name, old) for new, old in pairs])
            else:
                self._attributes[key] = _collapsed([new.get(name, earlier) for new in outcomes])
            self._names.setdefault(key, name)

    def table(self) -> AdTable:
        shared, columns = {}, {}
        for key, column in self._attributes.items():
            if " " in key:
                continue
            if isinstance(column, list):
                columns[self._names[key]] = column
            elif column is not None:
                shared[self._names[key]] = column
        rows = list(zip(*columns.values(), strict=True)) or [()] * self._description.size
        return AdTable(ClassAd(shared), tuple(columns), rows)

    def _run_on(self, step: Step, outcomes: list[Attributes]) -> None:
        """Go on to the last job, or to one for which the step reads something new that varies."""
        inputs, done = self._inputs, len(outcomes)
        width = len(inputs)
        keys = inputs[0] if width == 1 else zip(*inputs, strict=True)
        known: dict[object, Attributes] = {}
        for job, key in enumerate(islice(keys, done, None), done):
            if (outcome := known.get(key)) is None:
                self._job = job
                outcome = known[key] = step(self)
            outcomes.append(outcome)
            if len(inputs) > width:
                return

    def _read_command(self, command: str) -> _Column[str]:
        if command not in self._commands:
            self._commands[command] = self._expanded(spellings(command))
        column = self._commands_read[command] = self._commands[command]
        if isinstance(column, list):
            self._inputs.append(column)
        return column

    def _expanded(self, keys: tuple[str, ...]) -> _Column[str]:
        if self.definitions.keys().isdisjoint(keys):
            return None
        texts: list[str | None] = []
        for batch, expander in zip(self._description.batches, self._expanders, strict=True):
            value = None
            if definition := batch.find(keys):
                self.consumed.add(definition.name.lower())
                value = expander.expand(definition, self._attributes.get("iwd"))
            texts += value if isinstance(value, list) else [value] * batch.queue.size
        return _collapsed(texts)

    def _scalar(self, command: str, read: Callable[[str], _T | None], wanted: str) -> _T | None:
        if not (text := self.text(command)):
            return None
        if (value := read(text)) is None:
            raise self.refusal(command, f"{command} must be {wanted}, not '{text}'")
        return value

    def _parsed(self, command: str, knob: str, parse: Callable[..., _T]) -> _T | None:
        written = self.text(command)
        if not (text := written or (knob and self.knob(knob))):
            return None
        try:
            return parse(text, old_syntax=True)
        except InputError as error:
            if not written:
                self.context.config.expression(knob)  # raises, at the config's line
            raise InputError(blame(error.diagnostic, text, self.place(command))) from None


def _is_lookalike(character: str) -> bool:
    """Typographic quotes and dashes, and blanks that are not the space."""
    return "\u2000" <= character <= "\u202f" or character in "\u00a0\u2212\ufeff"


def _collapsed(values: list[_T | None]) -> _Column[_T]:
    return values if varies(values) else values[0]
