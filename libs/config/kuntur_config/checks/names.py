"""Names that Kuntur does not act on: misspelt, not needed, not supported, or read by nothing."""

import re
import textwrap
from collections.abc import Iterator
from enum import Enum

from kuntur_classad import Diagnostic
from kuntur_config.checks.foreign import NAMED_IN_FULL, find_family
from kuntur_config.checks.usage import (
    SERVICES,
    is_from_template,
    listed,
    references_in,
    split_prefix,
)
from kuntur_config.config import Config
from kuntur_config.defaults import PREDEFINED
from kuntur_config.knob import Knob, Support
from kuntur_config.knobs import KNOBS, TOPICS, find_knob
from kuntur_config.macros import Definition
from kuntur_config.spelling import did_you_mean, near_miss

_PLAIN_KNOBS = [knob.name for knob in KNOBS.values() if "<" not in knob.name]
_TOPIC_OF = {knob.name: topic for topic, knobs in TOPICS.items() for knob in knobs}
_DAEMONS = (
    "MASTER",
    "COLLECTOR",
    "NEGOTIATOR",
    "SCHEDD",
    "STARTD",
    "JOB_ROUTER",
    "WEB",
    "SHARED_PORT",
)
_PREDEFINED = {name.lower() for name in PREDEFINED}
_NAMES_IN_MESSAGE = 4
# Each guess goes through every name, and a service waits for the check.
_MAX_GUESSES = 200


class _Verdict(Enum):
    """Each is said once for a file, so that a long, valid one does not drown in warnings."""

    INERT = "Kuntur checks, but does not act on, {}"
    ABSENT = "Kuntur does not support {}"
    NEEDLESS = "Kuntur does not need {}"
    UNREAD = "nothing reads {}"


def check_names(config: Config, read: set[str]) -> Iterator[Diagnostic]:
    groups: dict[tuple[_Verdict, str], list[tuple[Definition, str]]] = {}
    for definition in config.macros.definitions.values():
        prefix, name = split_prefix(definition.name)
        is_read = name.lower() in read or definition.name.lower() in read
        if meant := _misspelling(prefix, name, is_read):
            message = f"{definition.name} is not a knob"
            yield Diagnostic(message, definition.place, f"did you mean '{meant}'?", "warning")
        elif definition.place and (judged := _judge(name, definition, is_read)):
            verdict, reason = judged
            groups.setdefault((verdict, definition.place.source), []).append((definition, reason))
    for (verdict, _), members in groups.items():
        yield _summary(verdict, members)


def _summary(verdict: _Verdict, members: list[tuple[Definition, str]]) -> Diagnostic:
    shown = members if len(members) <= _NAMES_IN_MESSAGE else members[: _NAMES_IN_MESSAGE - 1]
    names = ", ".join(definition.name for definition, _ in shown)
    by_reason: dict[str, list[str]] = {}
    for definition, reason in members:
        by_reason.setdefault(reason, []).append(definition.name)
    if more := len(members) - len(shown):
        names += f" and {more} more"
    hint = [f"{reason}: {', '.join(named)}" for reason, named in by_reason.items()]
    if not more and len(by_reason) == 1:
        hint = list(by_reason)
    lines = (line for text in hint for line in textwrap.wrap(text, 98, subsequent_indent="  "))
    return Diagnostic(
        verdict.value.format(names),
        members[0][0].place,
        "\n  ".join(lines),
        "warning" if verdict in (_Verdict.INERT, _Verdict.ABSENT) else "note",
    )


def check_references(config: Config) -> Iterator[Diagnostic]:
    """A `$(NAME)` that is not set, and that is a slip or is set only in HTCondor."""
    known = [*config.defined(), *_PLAIN_KNOBS, *PREDEFINED]
    guesses: dict[str, str] = {}
    for line in config.macros.assignments:
        for reference in references_in(line.value.text):
            name = line.value.text[reference.start + 2 : reference.end - 1]
            if name.lower() != reference.key or config.raw(name) is not None:
                continue
            if name.upper() in NAMED_IN_FULL:
                hint = f"Kuntur gives {name} no default" if find_knob(line.name) else ""
            else:
                if name not in guesses and len(guesses) < _MAX_GUESSES:
                    guesses[name] = did_you_mean(name, known)
                hint = guesses.get(name, "")
            if hint:
                message = f"$({name}) is not set, so it expands to nothing"
                place = line.value.place(reference.start, reference.end - reference.start)
                yield Diagnostic(message, place, hint, "warning")


def check_daemons(config: Config) -> Iterator[Diagnostic]:
    for name in listed(config, "DAEMON_LIST"):
        if name.upper() not in _DAEMONS:
            message = f"DAEMON_LIST names {name}, and Kuntur has no such service"
            hint = did_you_mean(name, _DAEMONS)
            yield Diagnostic(message, config.origin("DAEMON_LIST"), hint, "warning")


def _misspelling(prefix: str, name: str, is_read: bool) -> str | None:
    if prefix and (service := near_miss(prefix, SERVICES)):
        return f"{service}.{name}"
    if is_read or find_knob(name) or name.lower() in _PREDEFINED or name.upper() in NAMED_IN_FULL:
        return None
    meant = near_miss(name, [*_PLAIN_KNOBS, *_relatives(name)])
    return f"{prefix}.{meant}" if meant and prefix else meant


def _relatives(name: str) -> Iterator[str]:
    """From each family of knobs, the member that is most like `name`."""
    number = re.search("[0-9]+", name)
    for knob in KNOBS.values():
        before, family, after = knob.name.partition("<name>")
        if number and "<N>" in knob.name:
            yield knob.name.replace("<N>", number[0])
        elif family and before and not after:
            *start, chosen = name.split("_", before.count("_"))
            if near_miss("_".join(start), [before.rstrip("_")]):
                yield before + chosen
        elif after.startswith("_HOOK_") and (keyword := re.match("(?i)(.+)_HOOKS?_", name)):
            yield keyword[1] + after


def _judge(name: str, definition: Definition, is_read: bool) -> tuple[_Verdict, str] | None:
    if knob := find_knob(name):
        if knob.support is Support.ACTIVE or _has_default(knob, definition):
            return None
        return _Verdict.INERT, f"not built ({_TOPIC_OF[knob.name].lower()})"
    if not definition.text or is_from_template(definition.place):
        return None
    family = find_family(name)
    # A macro of the admin's own may happen to look like one of a family.
    if family and family.needed and (name.upper() in NAMED_IN_FULL or not is_read):
        return _Verdict.ABSENT, family.reason
    if is_read or name.lower() in _PREDEFINED:
        return None
    if family:
        return _Verdict.NEEDLESS, family.reason
    return _Verdict.UNREAD, "not a knob of Kuntur's, and no line refers to it"


def _has_default(knob: Knob, definition: Definition) -> bool:
    return definition.text.lower() in ("", (knob.default or "").lower())
