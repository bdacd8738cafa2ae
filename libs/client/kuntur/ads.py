"""An ad as Python values."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple

from kuntur_classad import ERROR, UNDEFINED, AbsTime, ClassAd, RelTime, Value
from kuntur_proto.jobs import JobId

_FEW = 12
_MOST_NESTED = 10_000
_TELLING = ("Name", "ClusterId", "ProcId", "Owner", "JobStatus", "Cmd", "State", "Activity")


class Ad(Mapping[str, Any]):
    """A job, a slot or the like. Names match in any case, and expressions are evaluated.

    A value is a bool, int, float, str, list, dict, datetime or timedelta, or None where an
    expression has none. `string`, `integer`, `real` and `boolean` promise a type instead, and give
    their default if the attribute is absent or of another kind.
    """

    __slots__ = ("classad",)

    def __init__(self, classad: ClassAd) -> None:
        self.classad = classad

    def __getitem__(self, name: str) -> Any:
        if name not in self.classad:
            raise KeyError(name)
        return _python(self.classad.evaluate(name), iter(range(_MOST_NESTED)))

    def __iter__(self) -> Iterator[str]:
        return iter(self.classad)

    def __len__(self) -> int:
        return len(self.classad)

    def __repr__(self) -> str:
        names = [name for name in _TELLING if name in self] if len(self) > _FEW else list(self)
        more = [f"and {len(self) - len(names)} more"] if len(names) < len(self) else []
        return "<Ad " + ", ".join([*(f"{name}={self[name]!r}" for name in names), *more]) + ">"

    def expression(self, name: str) -> str:
        """The attribute as ClassAd text, not evaluated."""
        from kuntur_classad import unparse

        return unparse(self.classad[name])

    def string(self, name: str, default: str = "") -> str:
        return self.classad.string(name, default)

    def integer(self, name: str, default: int = 0) -> int:
        return self.classad.integer(name, default)

    def real(self, name: str, default: float = 0.0) -> float:
        return self.classad.real(name, default)

    def boolean(self, name: str, default: bool = False) -> bool:
        return self.classad.boolean(name, default)


class Page(NamedTuple):
    ads: list[Ad]
    """There may be none, although later pages have some."""
    cursor: str | None
    """Of the next page. None after the last."""


def job_id(job: Ad) -> JobId:
    return JobId(job.integer("ClusterId"), job.integer("ProcId"))


def _python(value: Value, budget: Iterator[int], depth: int = 0) -> object:
    """Nesting has limits because a nested ad may refer to itself."""
    if value is UNDEFINED or value is ERROR or depth > _FEW:
        return None
    if isinstance(value, list):
        return [_python(item, budget, depth + 1) for item in value]
    if isinstance(value, ClassAd):
        if next(budget, None) is None:
            return None
        return {name: _python(value.evaluate(name), budget, depth + 1) for name in value}
    try:
        if isinstance(value, AbsTime):
            return datetime.fromtimestamp(value.seconds, timezone(timedelta(seconds=value.offset)))
        return timedelta(seconds=value.seconds) if isinstance(value, RelTime) else value
    except (OverflowError, ValueError, OSError):
        return None
