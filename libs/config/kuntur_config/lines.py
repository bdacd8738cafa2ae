"""Cuts a text into logical lines that remember where each of their characters was written."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from kuntur_classad.diagnostic import Diagnostic, InputError, Place

# Only these: a no-break space must stay in the text, so that a message can name it.
BLANKS = " \t\r\n\f\v"


class _Anchor(NamedTuple):
    """From `offset` on, a passage runs along a physical line, starting at `place`."""

    offset: int
    place: Place
    pinned: bool = False


@dataclass(frozen=True, slots=True)
class Passage:
    """Text that may have been joined from several physical lines."""

    text: str
    anchors: tuple[_Anchor, ...] = ()

    @classmethod
    def at(cls, text: str, place: Place | None) -> "Passage":
        """Text that stands in no file, all of which is blamed on `place`."""
        return cls(text, (_Anchor(0, place, pinned=True),) if place else ())

    @classmethod
    def of_file(cls, text: str, source: str) -> "Passage":
        lines = enumerate(text.split("\n"), 1)
        return cls.join(
            "\n", [cls(line, (_Anchor(0, Place(source, n, 1, 1, line)),)) for n, line in lines]
        )

    @classmethod
    def join(cls, separator: str, passages: Sequence["Passage"]) -> "Passage":
        if len(passages) == 1:
            return passages[0]
        anchors: list[_Anchor] = []
        offset = 0
        for passage in passages:
            anchors += [a._replace(offset=max(a.offset, 0) + offset) for a in passage.anchors]
            offset += len(passage.text) + len(separator)
        return cls(separator.join(passage.text for passage in passages), tuple(anchors))

    def place(self, offset: int = 0, length: int | None = None) -> Place | None:
        """Where a span of this text was written; without a length, the span runs to the end."""
        anchor = next((a for a in reversed(self.anchors) if a.offset <= offset), None)
        if anchor is None or anchor.pinned:
            return anchor.place if anchor else None
        start = anchor.place
        column = start.column + offset - anchor.offset
        length = len(self.text) - offset if length is None else length
        return Place(start.source, start.line, column, max(length, 1), start.line_text)

    def after(self, offset: int) -> "Passage":
        anchors = tuple(_Anchor(a.offset - offset, a.place, a.pinned) for a in self.anchors)
        return Passage(self.text[offset:], anchors)

    def between(self, start: int, end: int) -> "Passage":
        """A span, with no trace of the lines outside it, and so fit to be joined to others."""
        before = next((a for a in reversed(self.anchors) if a.offset <= start), None)
        anchors = [
            a._replace(offset=a.offset - start) for a in self.anchors if start < a.offset < end
        ]
        if before and (place := self.place(start, 1)):
            anchors.insert(0, _Anchor(0, place, before.pinned))
        return Passage(self.text[start:end], tuple(anchors))


class Lines:
    """A cursor over a text. With `pinned`, the text is generated and that place takes the blame."""

    def __init__(
        self, text: str, source: str, *, pinned: Place | None = None, first: int = 1
    ) -> None:
        self.source = source
        self._physical = text.removesuffix("\n").split("\n")
        self._pinned = pinned
        self._first = first
        self.number = first - 1

    def raw(self) -> str | None:
        """The next physical line as it stands, or None at the end; `number` is its number."""
        if self.number + 1 - self._first == len(self._physical):
            return None
        self.number += 1
        return self._physical[self.number - self._first]

    def logical(self) -> Passage | None:
        """The next line that says something, trimmed and with its continuations joined."""
        pieces: list[Passage] = []
        while (raw := self.raw()) is not None:
            text = raw.strip(BLANKS)
            continues = text.endswith("\\")
            if text and text[0] != "#":
                pieces.append(self._passage(text.removesuffix("\\"), raw))
            if pieces and not continues:
                break
        if not pieces:
            return None
        line = Passage.join("", pieces)
        return (
            replace(line, text=line.text.rstrip(BLANKS)) if len(pieces) > 1 or raw is None else line
        )

    def block(self, tag: str, opened: Place | None) -> Passage:
        """The lines of a `@=tag` value, up to `@tag`."""
        body: list[Passage] = []
        while (line := self.logical()) is not None:
            if line.text == f"@{tag}":
                return Passage.join("\n", body)
            body.append(line)
        hint = f"end the value with a line that holds only '@{tag}'"
        raise InputError(Diagnostic(f"'@={tag}' is never closed", opened, hint))

    def _passage(self, text: str, raw: str) -> Passage:
        if self._pinned:
            return Passage.at(text, self._pinned)
        column = len(raw) - len(raw.lstrip(BLANKS)) + 1
        return Passage(text, (_Anchor(0, Place(self.source, self.number, column, 1, raw)),))
