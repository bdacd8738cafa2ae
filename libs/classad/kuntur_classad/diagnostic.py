"""A message to a person about their input: where, what, and what to do next."""

from dataclasses import dataclass
from typing import Literal

_EXCERPT_CHARS = 100


@dataclass(frozen=True, slots=True)
class Place:
    """A span in one line of a text. Lines and columns count from 1; 0 means unknown."""

    source: str
    line: int = 0
    column: int = 0
    length: int = 1
    line_text: str = ""

    def __str__(self) -> str:
        return f"{self.source}:{self.line}" if self.line else self.source

    def excerpt(self) -> list[str]:
        """The line, cut down to the span's surroundings, and carets under the span."""
        if not self.line_text:
            return []
        text = "".join(c if c.isprintable() else " " for c in self.line_text)
        start = max(0, self.column - 1 - _EXCERPT_CHARS // 2) if len(text) > _EXCERPT_CHARS else 0
        end = start + _EXCERPT_CHARS
        before = "..." if start else ""
        shown = before + text[start:end].rstrip() + ("..." if end < len(text) else "")
        if not self.column:
            return [shown]
        indent = len(before) + self.column - 1 - start
        return [shown, " " * indent + "^" * max(1, min(self.length, len(shown) - indent))]


@dataclass(frozen=True, slots=True)
class Diagnostic:
    message: str
    place: Place | None = None
    hint: str = ""
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        lines = [f"{self.severity}: {self.message}"]
        if self.place:
            lines[0] = f"{self.place}: {lines[0]}"
            lines += [f"    {line}" for line in self.place.excerpt()]
        if self.hint:
            lines.append(f"  {self.hint}")
        return "\n".join(lines)


class KunturError(Exception):
    """The root of Kuntur's errors. `diagnostic` says what went wrong, and what to do next."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic)
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return str(self.diagnostic)


class InputError(KunturError, ValueError):
    """An expression, ad, file or argument was refused."""
