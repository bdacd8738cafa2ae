"""Which knob each name in a configuration stands for, and which names something reads."""

import contextlib
import re

from kuntur_classad import InputError, Place
from kuntur_config.config import Config
from kuntur_config.defaults import SUBSYSTEMS
from kuntur_config.knobs import find_knob
from kuntur_config.references import NAME, Reference, parse, walk

SERVICES = (*SUBSYSTEMS, "JOB_ROUTER")
ATTRIBUTE_LISTS = ("STARTD_ATTRS", "SUBMIT_ATTRS", "SCHEDD_ATTRS", "STARTD_LATCH_EXPRS")
_FOR_SOME_SLOTS = re.compile(r"slot(?:_type_)?[0-9]+_(.+)")


def split_prefix(name: str) -> tuple[str, str]:
    """'SCHEDD.START' has a prefix; 'GROUP_QUOTA_physics.cms' has none."""
    prefix, dot, rest = name.partition(".")
    if not dot or (prefix.upper() not in SERVICES and find_knob(prefix)):
        return "", name
    return prefix, rest


def listed(config: Config, knob: str) -> list[str]:
    """The names in a list, without the `+` of SUBMIT_ATTRS; none if it does not expand."""
    try:
        return [name.removeprefix("+") for name in config.names(knob)]
    except InputError:
        return []


def references_in(text: str) -> list[Reference]:
    try:
        return list(walk(parse(text)))
    except InputError:
        return []


def mentioned(text: str) -> set[str]:
    """The lower-case names that a text may look up, short of those that it computes."""
    return {
        name.lower()
        for reference in references_in(text)
        for part in reference.name
        if isinstance(part, str)
        for name in NAME.findall(part)
    }


def names_read(config: Config) -> set[str]:
    """The lower-case names that lines refer to, or that a list of attributes publishes."""
    names: set[str] = set()
    for line in config.macros.assignments:
        names |= mentioned(line.value.text) - {line.name.lower()}
        if any(not r.key and not r.function for r in references_in(line.value.text)):
            with contextlib.suppress(InputError):
                names |= config.macros.dependencies(line.value.text)
    # Any list of attributes counts, so that one which Kuntur lacks is reported only once.
    for knob in config.macros.definitions:
        if knob.endswith(("_attrs", "_exprs")):
            names.update(name.lower() for name in listed(config, knob))
    return names | set(per_slot_attributes(config))


def per_slot_attributes(config: Config) -> dict[str, str]:
    """Each SLOT<N>_NAME or SLOT_TYPE_<N>_NAME that sets an attribute, with NAME, in lower case."""
    keys = [name.lower() for name in config.defined()]
    lists = (key for key in keys if key.endswith("startd_attrs"))
    published = {name.lower() for knob in lists for name in listed(config, knob)}
    forms = filter(None, map(_FOR_SOME_SLOTS.fullmatch, keys))
    return {form[0]: form[1] for form in forms if form[1] in published}


def is_from_template(place: Place | None) -> bool:
    return bool(place and re.match(r"\s*@?use\s[^=]*:", place.line_text, re.IGNORECASE))
