"""What a hook reads, and what its output means. No I/O."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from kuntur_bus.pages import value_bytes
from kuntur_classad import ClassAd, InputError, Stored, format_ads, parse_ads

SEPARATOR = b"\n------\n"

_SHOWN_CHARS = 200
_CACHED_BYTES = 4096
_WHOLE = "a translate hook prints the whole ad"


class OutputError(Exception):
    """The output is rejected whole. The text says why."""


class _Line(NamedTuple):
    number: int
    text: bytes
    name: str
    value: Stored

    def __str__(self) -> str:
        return _place(self.number, self.text)


class Given:
    """An ad as a hook reads it.

    A line that comes back unchanged stands for the very value that it was made from. That saves
    parsing it, and keeps what the old syntax cannot spell, such as a line break in a string.
    """

    def __init__(self, ad: ClassAd) -> None:
        self.ad = ad
        # With Owner last, an echo of the ad that is cut short anywhere lacks it.
        ordered = sorted(ad.items(), key=lambda item: item[0].lower() == "owner")
        self.lines = {_line_of(name, value): (name, value) for name, value in ordered}

    @property
    def text(self) -> bytes:
        return b"\n".join([*self.lines, b""])


def read_ad(output: bytes, given: Given) -> ClassAd:
    """The translate hook's."""
    lines = {line.name.lower(): line for line in _read(output, given)}
    if not lines:
        raise OutputError(f"it printed nothing; {_WHOLE}")
    for name in ("Owner", "Cmd"):
        if name in given.ad and name.lower() not in lines:
            last = max(lines.values())
            raise OutputError(f"it has no {name}, and ends at {last}; {_WHOLE}")
    for key in ("owner", "user"):
        if (line := lines.get(key)) and not _is_unchanged(line, given):
            raise OutputError(f"{line}: the job belongs to {given.ad.string('Owner')}")
    return ClassAd({line.name: line.value for line in lines.values()})


def read_changes(output: bytes, given: Given, barred: Mapping[str, str]) -> ClassAd | None:
    """`barred` has the lower-case names that must stay as they are, each with the reason."""
    changes = ClassAd()
    for key, line in {line.name.lower(): line for line in _read(output, given)}.items():
        if key in ("mytype", "targettype") or _is_unchanged(line, given):
            continue
        if key in barred:
            raise OutputError(f"{line}: a hook cannot change {line.name}, {barred[key]}")
        changes[line.name] = line.value
    return changes or None


def shown(text: bytes, most: int = _SHOWN_CHARS) -> str:
    """On one line, without control characters, and with only both ends if it is long."""
    if len(text) > most:
        text = text[: most // 2] + b" ... " + text[-most // 2 :]
    words = text.decode(errors="backslashreplace")
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in words)


def _read(output: bytes, given: Given) -> Iterator[_Line]:
    texts = output.split(b"\n")
    for number, text in enumerate(texts, start=1):
        if known := given.lines.get(text):
            yield _Line(number, text, *known)
        elif text.strip()[:1] not in (b"", b"#"):
            # HTCondor wants no line break at the end, so the lack of one proves nothing by itself.
            is_open = number == len(texts)
            cut = f"it is cut short at {_place(number, text)}" if is_open else ""
            if is_open and any(whole.startswith(text) for whole in given.lines):
                raise OutputError(cut)
            try:
                yield _Line(number, text, *_parse(text))
            except ValueError as error:
                raise OutputError(f"{cut or _place(number, text)}: {error}") from None


def _parse(text: bytes) -> tuple[str, Stored]:
    if text.startswith((b"[", SEPARATOR.strip())):
        raise ValueError("expected 'Name = value'; print one ad, without the route or '------'")
    try:
        ads = parse_ads(text.decode(errors="surrogateescape"), "long")
    except InputError as error:
        raise ValueError(shown(error.diagnostic.message.encode(errors="replace"))) from None
    if not ads:
        raise ValueError("expected 'Name = value'")
    return next(iter(ads[0].items()))


def _is_unchanged(line: _Line, given: Given) -> bool:
    return (
        line.text in given.lines
        or _line_of(line.name, line.value) in given.lines
        or (given.ad.project([line.name]) == {line.name: line.value})
    )


def _place(number: int, text: bytes) -> str:
    return f"line {number:,}, '{shown(text)}'"


def _line_of(name: str, value: Stored) -> bytes:
    return (_cached_line if value_bytes(value) < _CACHED_BYTES else _format_line)(name, value)


def _format_line(name: str, value: Stored) -> bytes:
    text = format_ads([ClassAd({name: value})], "long")
    return text.removesuffix("\n\n").encode(errors="surrogateescape")


_cached_line = lru_cache(maxsize=4096, typed=True)(_format_line)
