"""Editing queued jobs: new values as people type them, and the doubts that submit would have."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from kuntur.link import Link
from kuntur.machines import check_with_machines, first_sample
from kuntur_classad import ClassAd, InputError, Place, Stored, parse_stored
from kuntur_jobspec.checks import check_edit
from kuntur_jobspec.checks.edited import EditedJobs
from kuntur_jobspec.scalars import KIB, MIB, read_size
from kuntur_proto.commands import Edit, Edited, QueryQueue
from kuntur_proto.subjects import Address

_SIZE_UNITS = {"requestmemory": MIB, "requestdisk": KIB}
_MOST_CHECKED = 200


async def edit(link: Link, schedd: Address, request: Edit) -> Edited:
    # Afterwards, a constraint may no longer select the jobs.
    queued = await link.pages(schedd, QueryQueue(request.selection, limit=_MOST_CHECKED))
    edited: Edited = await link.ask(
        schedd,
        request,
        Edited,
        if_unsure="'kuntur q --json' shows the jobs' attributes once the pool is back",
    )
    if not queued or not (jobs := EditedJobs(queued, request.attributes)).bears_on_matching():
        return edited
    doubts = await check_with_machines(link, await first_sample(link), partial(check_edit, jobs))
    texts = (f"{doubt.message}\n  {doubt.hint}".rstrip() for doubt in doubts)
    return Edited(edited.count, (*edited.warnings, *texts))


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
        if read_size(text, 1) is not None:
            hint = f"only RequestMemory and RequestDisk take a unit; {hint}"
        raise InputError(replace(error.diagnostic, hint=hint)) from None
