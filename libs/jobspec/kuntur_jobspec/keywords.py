"""A submission from keyword arguments and item data, with or without a submit file."""

import os
import re
import reprlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path

from kuntur_classad import Diagnostic, InputError, Place
from kuntur_classad.values import to_bytes
from kuntur_config.text import decode_text, read_text
from kuntur_jobspec.commands import COMMAND_OF
from kuntur_jobspec.description import (
    BUILT_IN,
    Description,
    SubmitContext,
    start_description,
    statements,
)
from kuntur_jobspec.queueing import Queue
from kuntur_jobspec.submit import SubmitFile
from kuntur_jobspec.values import command_text

_KEYWORDS, _ITEMS, _TEXT = "<keywords>", "<items>", "<text>"
_NAME = re.compile(r"[A-Za-z_][\w.]*", re.ASCII)
_MACRO = re.compile(r"\$\((\w+)\)")
_brief = reprlib.Repr()
_brief.maxstring = _brief.maxother = 70


def describe(
    context: SubmitContext,
    file: str | os.PathLike[str] | None,
    text: str | None,
    keywords: Mapping[str, object],
    items: Iterable[Mapping[str, object]] | None,
    count: int | None,
) -> SubmitFile:
    """An item overrides the keywords, and they override the file. Raises InputError."""
    if count is not None and not (hasattr(count, "__index__") and count >= 0):
        raise InputError(Diagnostic(f"count is {count!r}, which is not a number of jobs"))
    source, text = _source(file, text)
    description = start_description(source, context, ())
    given = [(name, value) for name, value in _flat(keywords) if value is not None]
    lines = list(_lines(given))

    def define(*, commands: bool) -> None:
        for name, value, place in lines:
            if commands or _is_macro(name):
                description.macros.define(name, value, place)

    define(commands=False)  # the file's conditions and includes may need them
    queued = False
    for statement in statements(description, text, source):
        define(commands=True)
        queue = description.read_queue(statement)
        if (items is not None or count is not None) and (queued or queue.variables):
            message = "'items' and 'count' go only with a single, plain queue statement"
            raise InputError(Diagnostic(message, statement.place, "keep one of the two"))
        description.add(_filled(queue, description, items, count))
        queued = True
    if not queued:
        define(commands=True)
        if slip := description.macros.find("queue"):
            hint = "write 'queue N' in a file, and count=N or items=[...] in Python"
            raise InputError(Diagnostic("'queue' cannot be set", slip.place, hint))
        if source != _KEYWORDS and items is None and count is None:
            message, hint = "there is no queue statement, so this is one job", "end it with 'queue'"
            description.warnings.append(Diagnostic(message, Place(source), hint, "warning"))
        description.add(_filled(Queue(Place(source)), description, items, count))
    description.warnings += _unexpanded(given, description)
    return SubmitFile(description)


def _source(file: str | os.PathLike[str] | None, text: str | None) -> tuple[str, str]:
    if file is None:
        return (_KEYWORDS, "") if text is None else (_TEXT, decode_text(to_bytes(text), _TEXT))
    if text is not None:
        raise InputError(Diagnostic("there is both a file and a text", hint="keep one of the two"))
    if not isinstance(file, str | os.PathLike):
        hint = "pass the commands of a dict as keywords: submit(**commands)"
        raise InputError(Diagnostic(f"a {type(file).__name__} is not a file's name", hint=hint))
    if "\n" in os.fspath(file):
        raise InputError(Diagnostic("this is not a file's name", hint="pass a text as text=..."))
    return os.fspath(file), read_text(Path(file))


def _flat(commands: Mapping[str, object]) -> Iterator[tuple[str, object]]:
    """Each of `attributes` becomes `MY.Name`, as does `+Name`."""
    for name, value in commands.items():
        if name == "attributes" and isinstance(value, Mapping):
            yield from _flat({f"+{key}": each for key, each in value.items()})
            continue
        spelt = f"MY.{name[1:]}" if isinstance(name, str) and name[:1] == "+" else name
        if not (isinstance(spelt, str) and _NAME.fullmatch(spelt)):
            hint = "use letters, digits and '_', and start with a letter"
            raise InputError(Diagnostic(f"{name!r} cannot be a name in a submission", hint=hint))
        yield spelt, value


def _is_macro(name: str) -> bool:
    key = name.lower()
    return key not in COMMAND_OF and not key.startswith(("my.", "request_"))


def _place(source: str, number: int, name: str, value: object) -> Place:
    return Place(source, number, 1, len(name), f"{name} = {_brief.repr(value)}")


def _text(source: str, number: int, name: str, value: object) -> str:
    try:
        return command_text(name, value)
    except InputError as error:
        place = _place(source, number, name, value)
        raise InputError(replace(error.diagnostic, place=place)) from None


def _lines(given: list[tuple[str, object]]) -> Iterator[tuple[str, str, Place]]:
    for number, (name, value) in enumerate(given, 1):
        yield name, _text(_KEYWORDS, number, name, value), _place(_KEYWORDS, number, name, value)


def _filled(
    queue: Queue,
    description: Description,
    items: Iterable[Mapping[str, object]] | None,
    count: int | None,
) -> Queue:
    if count is not None:
        queue = replace(queue, count=int(count))
    if items is None:
        return queue
    limit = description.context.config.integer("MAX_JOBS_PER_SUBMISSION")
    names: dict[str, str] = {}
    rows: list[dict[str, str]] = []
    for number, item in enumerate(islice(items, limit + 1), 1):  # they may never end
        if not isinstance(item, Mapping):
            message, hint = f"{_brief.repr(item)} is not a dict", "give a list of dicts as items"
            raise InputError(Diagnostic(message, Place(_ITEMS, number), hint))
        rows.append(row := {})
        for name, value in _flat(item):
            names.setdefault(name.lower(), name)
            row[name.lower()] = _text(_ITEMS, number, name, value)
    table = tuple(
        (str(index), *(_cell(description, row, name, index) for name in names.values()))
        for index, row in enumerate(rows)
    )
    return Queue(Place(_ITEMS), queue.count, tuple(names.values()), table)


def _cell(description: Description, row: Mapping[str, str], name: str, index: int) -> str:
    if (text := row.get(name.lower())) is not None:
        return text
    if shared := description.macros.definitions.get(name.lower()):
        return shared.text
    if _is_macro(name):
        hint = f"add it, or give all items a default with {name}=..."
        raise InputError(Diagnostic(f"this item lacks '{name}'", Place(_ITEMS, index + 1), hint))
    return ""


def _unexpanded(given: list[tuple[str, object]], description: Description) -> Iterator[Diagnostic]:
    """Whoever knows submit files will write `output="out.$(Process)"`."""
    known = {*BUILT_IN, *description.definitions()}
    for number, (name, value) in enumerate(given, 1):
        parts = list(value.values()) if isinstance(value, Mapping) else value
        for text in parts if isinstance(parts, list | tuple) else [parts]:
            found = _MACRO.finditer(str(text)) if isinstance(text, str | os.PathLike) else ()
            if macro := next((m[0] for m in found if m[1].lower() in known), None):
                place = _place(_KEYWORDS, number, name, value)
                hint = f"to have it expanded, write kuntur.Raw({str(text)!r})"
                yield Diagnostic(f"{macro} is plain text here", place, hint, "warning")
                break
