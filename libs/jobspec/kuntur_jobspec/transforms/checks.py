"""What `kuntur config check` says of transforms that can be read, but will not do as meant."""

import contextlib
from collections.abc import Iterator

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config
from kuntur_config.checks.expressions import Vocabulary
from kuntur_config.knob import Kind
from kuntur_config.knobs import find_knob
from kuntur_jobspec.transforms.reading import configured_transform


def check_transforms(config: Config) -> Iterator[Diagnostic]:
    """Warnings only: a transform that cannot be read is refused by the service that needs it."""
    vocabulary = Vocabulary(config)
    for name in config.defined():
        knob = find_knob(name)
        if knob and knob.kind is Kind.RULES and knob.name.startswith("JOB_"):
            with contextlib.suppress(InputError):
                for expression, place in configured_transform(config, name, name=name).expressions:
                    yield from vocabulary.check_calls(expression, place)
