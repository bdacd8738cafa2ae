"""A site's rules for admission, read from its configuration."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from kuntur_classad import Diagnostic, InputError, Stored, parse_stored
from kuntur_classad.plugins import Group, Plugin, installed
from kuntur_config import Config
from kuntur_jobspec import Transform, configured_transform
from kuntur_jobspec.transforms.edits import passed_over
from kuntur_schedd.admission.requirements import Requirement
from kuntur_schedd.admission.wording import Origin

_REQUESTS = ("RequestCpus", "RequestMemory", "RequestDisk", "RequestGPUs")
_PASSED_OVER = passed_over(Diagnostic("")).message


class Limit(NamedTuple):
    most: int
    origin: Origin

    def __str__(self) -> str:
        return f"{self.origin} is {self.most:,}"


class Names(NamedTuple):
    keys: frozenset[str]
    """In lower case."""
    origin: Origin


@dataclass(frozen=True, slots=True)
class Rules:
    default_requests: Mapping[str, Stored]
    transforms: tuple[tuple[Origin, Transform], ...]
    requirements: tuple[Requirement, ...]
    checks: tuple[Plugin, ...]
    ad_bytes: Limit
    jobs_per_submission: Limit
    jobs_per_owner: Limit
    jobs_in_queue: Limit
    protected: Names
    immutable: Names
    near_miss_is_error: bool

    @classmethod
    def read(cls, config: Config) -> Self:
        """Changes nothing. Raises InputError at the line of a rule that could not work."""

        def limit(knob: str) -> Limit:
            return Limit(config.integer(knob), Origin.of(config, knob))

        def names(knob: str) -> Names:
            return Names(frozenset(map(str.lower, config.names(knob))), Origin.of(config, knob))

        return cls(
            default_requests=dict(_default_requests(config)),
            transforms=tuple(_transform(config, k) for k in _listed(config, "JOB_TRANSFORM")),
            requirements=tuple(_requirements(config)),
            checks=tuple(installed(Group.SUBMIT_CHECKS)),
            ad_bytes=limit("MAX_AD_SIZE"),
            jobs_per_submission=limit("MAX_JOBS_PER_SUBMISSION"),
            jobs_per_owner=limit("MAX_JOBS_PER_OWNER"),
            jobs_in_queue=limit("MAX_JOBS_SUBMITTED"),
            protected=names("PROTECTED_JOB_ATTRS"),
            immutable=names("IMMUTABLE_JOB_ATTRS"),
            near_miss_is_error=config.boolean("SUBMIT_NEAR_MISS_IS_ERROR"),
        )


def _default_requests(config: Config) -> Iterator[tuple[str, Stored]]:
    for request in _REQUESTS:
        default = config.expression(f"JOB_DEFAULT_{request.upper()}")
        if default and default.text != "undefined":
            yield request, parse_stored(default.text)


def _listed(config: Config, family: str) -> Iterator[str]:
    """The knobs that `<family>_NAMES` names, each once. `check_config` warns of unset ones."""
    seen = {"names"}
    for name in config.names(f"{family}_NAMES"):
        if name.lower() not in seen and config.raw(knob := f"{family}_{name}"):
            seen.add(name.lower())
            yield knob


def _transform(config: Config, knob: str) -> tuple[Origin, Transform]:
    transform = configured_transform(config, knob, name=knob.removeprefix("JOB_TRANSFORM_"))
    for warning in transform.warnings:
        # Such a rule would be passed over for every job, and the site's policy with it.
        if warning.message.startswith(_PASSED_OVER):
            message = f"{knob} has a faulty rule: {warning.message.removeprefix(_PASSED_OVER)}"
            raise InputError(replace(warning, message=message, severity="error"))
    return Origin.of(config, knob), transform


def _requirements(config: Config) -> Iterator[Requirement]:
    for knob in _listed(config, "SUBMIT_REQUIREMENT"):
        if (expression := config.expression(knob)) is None:
            raise InputError(Diagnostic(f"{knob} expands to nothing", config.origin(knob)))
        reason, warns = config.expression(f"{knob}_REASON"), config.boolean(f"{knob}_IS_WARNING")
        yield Requirement(Origin.of(config, knob), expression, reason, warns)
