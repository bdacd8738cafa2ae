"""How submit commands become job attributes: the steps, in their order."""

from collections.abc import Iterator

from kuntur_jobspec.attributes import (
    files,
    plain,
    policy,
    program,
    requests,
    requirements,
    rules,
    universes,
)
from kuntur_jobspec.draft import Draft, Step


def steps(draft: Draft) -> Iterator[Step]:
    yield plain.first_values
    yield from plain.site_attributes(draft, forced=False)
    yield universes.universe
    yield files.directory
    yield from plain.commands(draft)
    yield universes.image
    yield program.executable
    yield program.arguments
    yield program.copied_environment
    yield program.environment
    yield from files.STANDARD_STREAMS
    yield from files.TRANSFERS
    yield from policy.STEPS
    yield from requests.steps(draft)
    yield requirements.rank
    yield from plain.site_attributes(draft, forced=True)
    yield from plain.custom_attributes(draft)
    yield from rules.steps(draft)
    # These see the custom attributes: `+RequestFpgas = 1` needs a machine that has one, too.
    yield requests.gpu_properties
    yield files.url_methods
    yield requirements.needs
    yield requirements.requirements
