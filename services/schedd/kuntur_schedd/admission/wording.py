"""Refusals, and the words in them for a rule and a value."""

from dataclasses import dataclass
from typing import Self

from kuntur_bus.errors import RefusedError
from kuntur_classad import Expr, Place, Value, unparse
from kuntur_config import Config
from kuntur_proto.reasons import clip
from kuntur_proto.wire import Refusal

_LONGEST_VALUE = 200


@dataclass(frozen=True, slots=True)
class Origin:
    """A knob, and the line that set it."""

    knob: str
    place: Place | None

    @classmethod
    def of(cls, config: Config, knob: str) -> Self:
        return cls(knob, config.origin(knob))

    def __str__(self) -> str:
        return f"{self.knob} ({self.place})" if self.place else self.knob


def refusal(reason: str, hint: str = "") -> RefusedError:
    return RefusedError(Refusal(clip(reason), clip(hint)))


def show(value: Value | Expr | None) -> str:
    text = "missing" if value is None else unparse(value)
    return clip(text if len(text) <= _LONGEST_VALUE else f"{text[: _LONGEST_VALUE - 3]}...")
