"""What the knobs say about hooks."""

from dataclasses import dataclass
from typing import Self

from kuntur_config import Config
from kuntur_config.hooks import Hook, Kind, read_hooks

_IDENTITY = ("owner", "user", "clusterid", "procid", "globaljobid", "qdate", "jobuniverse")
_TO_COPY = "_ATTRS_TO_COPY"


@dataclass(frozen=True, slots=True)
class Settings:
    """Keywords are in upper case. A job's is only ever looked up here, and never names a knob."""

    keyword: str
    hooks: dict[str, dict[Kind, Hook]]
    attrs_to_copy: dict[str, tuple[str, ...]]
    barred: dict[str, str]
    timeout_s: int
    max_output_bytes: int
    most: int
    most_per_owner: int

    @classmethod
    def read(cls, config: Config) -> Self:
        barred = {
            name.lower(): f"which is in {knob}"
            for knob in ("PROTECTED_JOB_ATTRS", "IMMUTABLE_JOB_ATTRS")
            for name in config.names(knob)
        }
        return cls(
            config.text("JOB_ROUTER_HOOK_KEYWORD").upper(),
            read_hooks(config),
            {
                name.removesuffix(_TO_COPY): tuple(config.names(name))
                for name in map(str.upper, config.defined())
                if name.endswith(_TO_COPY)
            },
            barred | dict.fromkeys(_IDENTITY, "which is fixed when a job is submitted"),
            config.integer("JOB_ROUTER_HOOK_TIMEOUT"),
            config.integer("JOB_ROUTER_HOOK_MAX_OUTPUT"),
            config.integer("JOB_ROUTER_MAX_HOOKS"),
            config.integer("JOB_ROUTER_MAX_HOOKS_PER_OWNER"),
        )
