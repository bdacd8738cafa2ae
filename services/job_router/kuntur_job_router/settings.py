"""The knobs that a router reads, beside its routes and hooks."""

from dataclasses import dataclass
from typing import Self

from kuntur_classad import Diagnostic, InputError
from kuntur_config import Config

_SOURCE, _SCHEDD, _POOL = (f"JOB_ROUTER_SCHEDD{k}" for k in ("1_NAME", "2_NAME", "2_POOL"))


@dataclass(frozen=True, slots=True)
class Settings:
    source: str
    """The only schedd whose jobs are routed; empty for all."""
    own_schedd: str
    second_schedd: str
    second_pool: str
    release_on_hold: bool
    polling_s: int

    @classmethod
    def read(cls, config: Config) -> Self:
        for knob in (_SCHEDD, _POOL):
            if len(config.text(knob).split()) > 1:
                message = f"{knob} must be one word, not '{config.text(knob)[:200]}'"
                raise InputError(Diagnostic(message, config.origin(knob)))
        if config.text(_POOL) and not config.text(_SCHEDD):
            message = f"{_POOL} names a pool, but not which of its schedds takes the copies"
            raise InputError(Diagnostic(message, config.origin(_POOL), f"set {_SCHEDD}"))
        return cls(
            source=config.text(_SOURCE),
            own_schedd=config.text("SCHEDD_NAME") or config.text("FULL_HOSTNAME"),
            second_schedd=config.text(_SCHEDD),
            second_pool=config.text(_POOL),
            release_on_hold=config.boolean("JOB_ROUTER_RELEASE_ON_HOLD"),
            polling_s=config.integer("JOB_ROUTER_POLLING_PERIOD"),
        )

    def destination(self, schedd: str) -> tuple[str, ...] | None:
        """Where the routes put copies of this schedd's jobs. None if they leave its jobs alone."""
        is_second = schedd == self.second_schedd and not self.second_pool
        if schedd != self.source and (self.source or (is_second and schedd != self.own_schedd)):
            return None
        return ("kuntur", *filter(None, (self.second_schedd, self.second_pool)))
