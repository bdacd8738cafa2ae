"""What the table of knobs says about one knob."""

from dataclasses import dataclass
from enum import Enum
from typing import Literal

Unit = Literal["", "seconds", "bytes", "KiB", "MiB"]


class Support(Enum):
    ACTIVE = "acted on"
    INERT = "checked, but not acted on"


class Kind(Enum):
    TEXT = "text"
    PATH = "path"
    LIST = "list"
    INTEGER = "integer"
    REAL = "real"
    BOOLEAN = "boolean"
    EXPRESSION = "expression"
    RULES = "rules"
    """Transform rules or submit commands, whose macros are expanded for each job."""


@dataclass(frozen=True, slots=True)
class Knob:
    support: Support
    name: str
    """With `<name>` or `<N>` where the admin chooses a word or a number."""
    kind: Kind
    default: str | None
    """Config text; None for what is detected on this machine."""
    meaning: str
    unit: Unit = ""
    low: float | None = None
    high: float | None = None
