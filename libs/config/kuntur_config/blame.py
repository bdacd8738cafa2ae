"""Traces a syntax error in an expanded value back to the line that caused it."""

from dataclasses import replace

from kuntur_classad import InputError, parse_expr
from kuntur_classad.diagnostic import Diagnostic
from kuntur_config.lines import BLANKS
from kuntur_config.macros import Assignment, Macros
from kuntur_config.references import Reference, parse
from kuntur_config.spelling import did_you_mean


def blame_syntax(macros: Macros, name: str, problem: Diagnostic) -> Diagnostic:
    """Where the fault lies, given that the value of `name` does not parse."""
    return _Search(macros, name).within(name) or replace(
        problem, message=f"in {name}: {problem.message}", place=None
    )


class _Search:
    """Tests a theory of the fault by replacing the suspect with something that surely parses."""

    def __init__(self, macros: Macros, knob: str) -> None:
        self._macros = macros
        self._knob = knob

    def within(self, name: str) -> Diagnostic | None:
        for line in self._lines_of(name):
            if problem := self._in_line(line):
                return problem
        return None

    def _lines_of(self, name: str) -> list[Assignment]:
        """The assignments that a macro's text was built from, the first one first."""
        if not (definition := self._macros.find(name)):
            return []
        wanted = {definition.name.lower()}
        lines = []
        for line in reversed(self._macros.assignments):
            if line.name.lower() in wanted:
                lines.append(line)
                if not line.extends:
                    break
                wanted.update(self._macros.aliases(line.name.lower()))
        return lines[::-1]

    def _in_line(self, line: Assignment) -> Diagnostic | None:
        own = self._macros.aliases(line.name.lower())
        parts = parse(line.value.text)
        values = [self._value(line, part, own) for part in parts]
        if not "".join(values).strip(BLANKS) or not (problem := _syntax_error("".join(values))):
            return None
        suspects = [
            (index, part)
            for index, part in enumerate(parts)
            if isinstance(part, Reference) and _syntax_error(values[index])
        ]
        # Excuse one suspect after another: the last that it takes to mend the line is guilty.
        mended = list(values)
        for index, reference in reversed(suspects):
            mended[index] = "x"
            if not _syntax_error("".join(mended)):
                return self._in_reference(line, reference, values[index], own, problem)
        start, length = _written_span(parts, values, problem)
        place = line.value.place(start, length)
        return Diagnostic(f"{self._subject(line)}: {problem.message}", place, problem.hint)

    def _value(self, line: Assignment, part: str | Reference, own: tuple[str, ...]) -> str:
        if isinstance(part, str):
            return part
        if part.key in own:
            return "x" if line.extends or part.default is not None else ""
        return self._macros.expand(line.value.text[part.start : part.end], line.place)

    def _in_reference(
        self,
        line: Assignment,
        reference: Reference,
        value: str,
        own: tuple[str, ...],
        problem: Diagnostic,
    ) -> Diagnostic:
        written = line.value.text[reference.start : reference.end]
        place = line.value.place(reference.start, len(written))
        name = written[2:-1].partition(":")[0] if reference.key else ""
        if value.strip(BLANKS):
            inner = self.within(name) if name else None
            message = f"{self._subject(line)}: {written} gives '{value[:80]}': {problem.message}"
            return inner or Diagnostic(message, place, problem.hint)
        definition = None if reference.key in own else self._macros.find(name)
        if definition and definition.place:
            state, hint = "is empty", f"{definition.place} sets it to nothing"
        else:
            known = (d.name for d in self._macros.definitions.values())
            state = "is not set yet" if reference.key in own else "is not set"
            cure = f"set {name}, or write $({name}:DEFAULT)" if name else ""
            hint = did_you_mean(name, known) or cure
        message = f"{self._subject(line)}: {written} {state}, which leaves a gap in the expression"
        return Diagnostic(message, place, hint)

    def _subject(self, line: Assignment) -> str:
        if self._knob.lower() in self._macros.aliases(line.name.lower()):
            return f"in {line.name}"
        return f"in {line.name}, which {self._knob} uses"


def _syntax_error(text: str) -> Diagnostic | None:
    try:
        # On one line, so that a column is an offset.
        parse_expr(text.replace("\n", " "), old_syntax=True)
    except InputError as error:
        return error.diagnostic
    return None


def _written_span(
    parts: tuple[str | Reference, ...], values: list[str], problem: Diagnostic
) -> tuple[int, int]:
    """The start and length, in the text as written, of a fault found in its expansion."""
    offset, length = (problem.place.column - 1, problem.place.length) if problem.place else (0, 1)
    written = 0
    for part, value in zip(parts, values, strict=True):
        size = len(part) if isinstance(part, str) else part.end - part.start
        if offset < len(value):
            return (written + offset, length) if isinstance(part, str) else (written, size)
        offset -= len(value)
        written += size
    return written, 1
