"""New values for a job's attributes, as people type them."""

from collections.abc import Mapping
from dataclasses import replace

from kuntur_classad import ClassAd, InputError, Place, Stored, parse_stored
from kuntur_jobspec.scalars import KIB, MIB, read_size

_SIZE_UNITS = {"requestmemory": MIB, "requestdisk": KIB}


def read_values(attributes: Mapping[str, str]) -> ClassAd:
    """Each text reads as after `+Name =` in a submit file, and sizes may have units."""
    return ClassAd({name: _value(name, text.strip()) for name, text in attributes.items()})


def _value(name: str, text: str) -> Stored:
    unit = _SIZE_UNITS.get(name.lower())
    if unit and text[-1:].isalpha() and (size := read_size(text, unit)) is not None:
        return size
    place = Place(f"<value of {name}>", 1, 1, line_text=text.partition("\n")[0])
    try:
        return parse_stored(text, old_syntax=True, place=place)
    except InputError as error:
        if '"' in text or unit or not text.isascii():
            raise
        hint = f"a string needs double quotes inside the shell's own: {name} '\"text\"'"
        raise InputError(replace(error.diagnostic, hint=hint)) from None
