"""What every service answers about its own configuration."""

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


Admin = GetKnobs | Reload
