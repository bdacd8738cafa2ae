"""Functions on the time of day, instants and durations."""

import math
import re
import time

from ..ad import ClassAd
from ..operators import mismatch, truncate, wrap
from ..scope import Operand, Scope
from ..times import (
    calendar,
    epoch_seconds,
    local_time,
    parse_abs_time,
    parse_rel_time,
    split_duration,
)
from ..values import ERROR, AbsTime, RelTime
from .kinds import as_integer
from .registry import ALWAYS, function

_WITHOUT_ARGUMENTS = range(1)
_FIELDS = ("Year", "Month", "Day", "Hours", "Minutes", "Seconds")
_LONGEST_FORMATTED = 1022


@function("time", 0, takes="scope and values", volatile=ALWAYS)
def epoch_time(scope: Scope) -> Operand:
    return scope.run.now()


@function("currentTime", 0, takes="scope and values", volatile=ALWAYS)
def current_time(scope: Scope) -> AbsTime:
    return local_time(scope.run.now())


@function("timeZoneOffset", 0, takes="scope and values", volatile=ALWAYS)
def time_zone_offset(scope: Scope) -> Operand:
    return RelTime(float(current_time(scope).offset))


@function("dayTime", 0, takes="scope and values", volatile=ALWAYS)
def day_time(scope: Scope) -> Operand:
    now = current_time(scope)
    return RelTime(float((now.seconds + now.offset) % 86_400))


def _whole_seconds(value: Operand) -> int | None:
    if isinstance(value, RelTime):
        return truncate(value.seconds)
    if type(value) is float:
        return truncate(value)
    return value if type(value) is int else None


@function("absTime", 0, 2, takes="scope and values", volatile=_WITHOUT_ARGUMENTS)
def abs_time(scope: Scope, *values: Operand) -> Operand:
    if not values:
        return current_time(scope)
    value, offset = values[0], _whole_seconds(values[-1]) if len(values) == 2 else 0
    if offset is None:
        return ERROR
    if isinstance(value, AbsTime):
        return value
    if isinstance(value, str):
        return parse_abs_time(value) or ERROR
    seconds = _whole_seconds(value)
    if seconds is None:
        return mismatch(value)
    return AbsTime(seconds, offset) if len(values) == 2 else local_time(seconds)


@function("relTime", 1)
def rel_time(value: Operand) -> Operand:
    if isinstance(value, (AbsTime, RelTime)):
        return RelTime(float(value.seconds))
    if isinstance(value, str):
        # A real, as in HTCondor, where `time() - QDate > relTime("1:00:00")` relies on it.
        duration = parse_rel_time(value)
        return ERROR if duration is None else duration.seconds
    return RelTime(float(value)) if type(value) is int or type(value) is float else mismatch(value)


def _register_field(name: str, of_instant: str = "", of_duration: int | None = None) -> None:
    @function(name, 1)
    def field(value: Operand) -> Operand:
        if isinstance(value, AbsTime) and of_instant:
            local = calendar(value.seconds + local_time(value.seconds).offset)
            return int(time.strftime(of_instant, local)) - (of_instant == "%j")
        if isinstance(value, RelTime) and of_duration is not None:
            seconds = truncate(value.seconds)
            return split_duration(abs(seconds))[of_duration] * (-1 if seconds < 0 else 1)
        return ERROR


_register_field("getYear", "%Y")
_register_field("getMonth", "%m")
_register_field("getDayOfYear", "%j")
_register_field("getDayOfMonth", "%d")
_register_field("getDayOfWeek", "%w")
_register_field("getDays", of_duration=0)
_register_field("getHours", "%H", 1)
_register_field("getMinutes", "%M", 2)
_register_field("getSeconds", "%S", 3)


def _instant(value: Operand) -> AbsTime | None:
    if type(value) is int or type(value) is float:
        return local_time(truncate(value))
    return value if isinstance(value, AbsTime) else None


@function("splitTime", 1, takes="scope and values")
def split_time(scope: Scope, value: Operand) -> Operand:
    if instant := _instant(value):
        fields = dict(zip(_FIELDS, calendar(instant.seconds + instant.offset), strict=False))
        return scope.nest(ClassAd({"Type": "AbsoluteTime", **fields, "Offset": instant.offset}))
    if not isinstance(value, RelTime) or not math.isfinite(value.seconds):
        return mismatch(value)
    fraction, whole = math.modf(abs(value.seconds))
    *larger, seconds = split_duration(wrap(int(whole)))
    parts: list[float] = [*larger, seconds + fraction]
    if value.seconds < 0:
        leading = next(position for position, part in enumerate(parts) if part or position == 3)
        parts[leading] = -parts[leading]
    units = dict(zip(("Days", *_FIELDS[3:]), parts, strict=True))
    return scope.nest(ClassAd({"Type": "RelativeTime", **units}))


@function("formatTime", 0, 2, takes="scope and values", volatile=_WITHOUT_ARGUMENTS)
def format_time(scope: Scope, value: "Operand | None" = None, layout: Operand = "%c") -> Operand:
    if instant := current_time(scope) if value is None else _instant(value):
        seconds = instant.seconds + instant.offset
    elif isinstance(value, Scope):
        fields = [value.resolve(name.lower()) if name in value.ad else None for name in _FIELDS]
        pairs = zip(fields, (1900, 1, 0, 0, 0, 0), strict=True)
        seconds = epoch_seconds(*(n if type(n) is int else default for n, default in pairs))
    else:
        return ERROR
    if not isinstance(layout, str) or len(layout) > _LONGEST_FORMATTED:
        return ERROR
    # The C library sees ASCII only, so that other bytes pass through whatever the locale.
    pieces = re.split(r"([^\x01-\x7f]+)", layout)
    moment = time.struct_time((*calendar(seconds)[:8], 0))
    pieces[::2] = [time.strftime(piece, moment) for piece in pieces[::2]]
    text = "".join(pieces)
    return text if len(text) <= _LONGEST_FORMATTED else ERROR


@function("interval", 1)
def interval(value: Operand) -> Operand:
    total = as_integer(value)
    if not isinstance(total, int):
        return ERROR
    days, hours, minutes, seconds = split_duration(abs(total))
    if days:
        text = f"{days}+{hours:02}:{minutes:02}:{seconds:02}"
    else:
        text = f"{hours}:{minutes:02}:{seconds:02}".lstrip("0:") or "0"
    return "-" + text if total < 0 else text
