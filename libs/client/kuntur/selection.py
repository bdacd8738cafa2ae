"""Job ids, owners, constraints and types of events as people type them."""

import numbers
import re
from collections.abc import Iterable
from typing import cast

from kuntur import arguments
from kuntur_classad import Diagnostic, InputError, Place
from kuntur_proto.commands import Selection
from kuntur_proto.jobs import JobId

Target = int | JobId | str
"""A cluster, a job, or text: `12`, `12.0` or an owner's name."""
Targets = Target | Iterable[Target]

_ID = re.compile(r"([0-9]{1,18})(?:\.([0-9]{1,18}))?")
_COMPARISON = re.compile(r"[=<>]|&&|\|\|")
_RAW_BYTE = re.compile("[\udc80-\udcff]")


def parse_id(text: str) -> int | JobId:
    if not (found := _ID.fullmatch(text)):
        hint = "write a cluster, such as 12, or one of its jobs, such as 12.0"
        raise InputError(Diagnostic(f"'{text}' is not a job id", hint=hint))
    return int(found[1]) if found[2] is None else JobId(int(found[1]), int(found[2]))


def parse_target(text: str) -> Target:
    """What starts with a letter is an owner, so that a mistyped id never passes for one."""
    if _COMPARISON.search(text):
        hint = "an expression goes after --constraint, or constraint= in Python"
        raise InputError(Diagnostic(f"'{text}' is neither a job id nor an owner", hint=hint))
    return text if text[:1].isalpha() or text[:1] == "_" else parse_id(text)


def select(targets: Targets, constraint: str | None = None) -> Selection:
    return _selection([parse_target(_typed(target)) for target in _many(targets)], constraint)


def select_ids(ids: Targets) -> Selection:
    return _selection(id_list(ids), None)


def id_list(ids: Targets) -> list[Target]:
    return [parse_id(_typed(id)) for id in _many(ids)]


def one_job(job: Target) -> JobId:
    """A cluster stands for its first job."""
    id = parse_id(_typed(job))
    return id if isinstance(id, JobId) else JobId(id, 0)


def checked_constraint(text: str | None) -> str | None:
    """The text as it travels. Raises InputError, with the column, if it does not parse."""
    if text is None:
        return None
    from kuntur_classad import parse_expr  # most commands never load the parser

    text = arguments.text("constraint", text)
    parse_expr(text, place=Place("<constraint>", 1, 1, line_text=text.partition("\n")[0]))
    # Bytes that are not UTF-8 can stand only between quotes, where octal escapes mean the same.
    return _RAW_BYTE.sub(lambda byte: f"\\{ord(byte[0]) - 0xDC00:o}", text)


def checked_event_type(text: str) -> str:
    """A type that no event has would look like a quiet pool."""
    from kuntur_proto.events import event_types

    types = sorted(str(detail.__struct_config__.tag) for detail in event_types())
    if not any(f".{text}." in f".{known}." for known in types):
        listed = ", ".join(known.removeprefix("kuntur.") for known in types)
        raise InputError(Diagnostic(f"no event has the type '{text}'", hint=f"there are {listed}"))
    return text


def _typed(target: object) -> str:
    if isinstance(target, float):  # 12.10 would name job 12.1
        raise InputError(Diagnostic(f"{target} is not a job id", hint="write the id in quotes"))
    if isinstance(target, bool) or not isinstance(target, str | JobId | numbers.Integral):
        # None would pass for an owner of that name.
        wanted = "its .id" if hasattr(target, "id") else "a number, a string or a JobId"
        raise arguments.wrong("a job or cluster", target, f"named by {wanted}")
    return str(target)


def _many(targets: Targets) -> Iterable[Target]:
    """Taken apart, "12" or JobId(1, 2) would name clusters 1 and 2."""
    is_one = isinstance(targets, str | JobId) or not isinstance(targets, Iterable)
    return [cast(Target, targets)] if is_one else cast(Iterable[Target], targets)


def _selection(targets: list[Target], constraint: str | None) -> Selection:
    targets = list(dict.fromkeys(targets))
    return Selection(
        clusters=tuple(target for target in targets if isinstance(target, int)),
        jobs=tuple(target for target in targets if isinstance(target, JobId)),
        owners=tuple(target for target in targets if isinstance(target, str)),
        constraint=checked_constraint(constraint),
    )
