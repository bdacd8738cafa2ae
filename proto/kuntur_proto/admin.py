"""What every instance of a service answers about itself and its configuration."""

from enum import StrEnum
from typing import Literal

import msgspec

from kuntur_proto.wire import Message

NO_RESTART = 99
"""The exit status of a service whose work is done, as in HTCondor. It is not to be restarted."""


class GetKnobs(Message, frozen=True):
    names: tuple[str, ...]


class KnobValue(Message, frozen=True):
    name: str
    value: str
    raw: str | None
    """Before expansion. None: the knob is not defined."""
    file: str | None
    """None: the value is the default."""
    line: int | None


class KnobValues(Message, frozen=True):
    knobs: tuple[KnobValue, ...]


class Reload(Message, frozen=True):
    """Read the configuration again, and apply all of it or none."""

    rehearsal: bool = False
    """Only refuse it if it would be refused."""


class Reloaded(Message, frozen=True):
    warnings: tuple[str, ...] = ()


class Instance(msgspec.Struct, frozen=True):
    """One process of a service. Part of a stored format."""

    id: str
    host: str
    pid: int
    started: float


class State(StrEnum):
    STARTING = "starting"
    ACTIVE = "active"
    LEADING = "leading"
    """Active, and also does what only one of the replicas may."""
    STANDBY = "standby"
    SILENT = "silent"
    """Its peers still count on it, but it did not answer."""


class Describe(Message, frozen=True):
    pass


class Description(Message, frozen=True):
    instance: Instance
    state: State
    holds: tuple[str, ...] = ()
    counters: dict[str, int] = msgspec.field(default_factory=dict)
    """Since the instance started."""
    peers: tuple[Instance, ...] = ()
    metrics: str | None = None
    """The HOST:PORT of its HTTP endpoint."""


class Finding(msgspec.Struct, frozen=True):
    check: str
    """One word for its kind, such as `lag`."""
    text: str
    cure: str
    severity: Literal["problem", "warning"] = "problem"
    where: str = ""


class Examine(Message, frozen=True):
    """What does the instance know to be wrong?"""


class Examined(Message, frozen=True):
    findings: tuple[Finding, ...]
    time: float
    """By its own clock."""


class Noted(Message, frozen=True):
    pass


Admin = GetKnobs | Reload | Describe | Examine
