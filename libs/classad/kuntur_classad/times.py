"""Instants and durations, from text and to text."""

import math
import re
import time

from .values import AbsTime, RelTime

_ZONE = r"(?:[zZ]\s*|([-+])([0-9]{2}):?([0-9]{2}))\Z"
_DURATION = (
    r"\s*+(-)?+\s*+(?:([0-9]{0,18})\s*+[dD+])?+\s*+(?:([0-9]{0,18})\s*+(?:[hH]|:(?=.*[:mM])))?+"
    r"\s*+(?:([0-9]{0,18})\s*+[mM:])?+\s*+([0-9]*+\.[0-9]++|[0-9]++)?+\s*+[sS]?+\s*+"
)
_LATEST = 2**55  # beyond this, the C library's year overflows


def calendar(seconds: int) -> time.struct_time:
    return time.gmtime(max(-_LATEST, min(seconds, _LATEST)))


def local_time(seconds: int) -> AbsTime:
    return AbsTime(seconds, time.localtime(max(-_LATEST, min(seconds, _LATEST))).tm_gmtoff)


def epoch_seconds(year: int, month: int, day: int, hour: int, minute: int, second: int) -> int:
    """For UTC. A field that is out of range carries into the next, as with C's timegm."""
    year, month = divmod(year * 12 + month - 3, 12)  # from March, so that the leap day is last
    days = year * 365 + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 + day
    return (days - 719_469) * 86_400 + hour * 3600 + minute * 60 + second


def format_abs_time(instant: AbsTime) -> str:
    hours, minutes = divmod(abs(instant.offset) // 60, 60)
    clock = time.strftime("%Y-%m-%dT%H:%M:%S", calendar(instant.seconds + instant.offset))
    return f"{clock}{'+' if instant.offset > 0 else '-'}{hours:02}:{minutes:02}"


def parse_abs_time(text: str) -> AbsTime | None:
    """ISO 8601 with any separators. Without a zone, the time is local."""
    zone = re.search(_ZONE, text)
    clock = text[: zone.start()] if zone else text
    found = re.fullmatch("[^0-9]*+([0-9]{4})" + "(?:[^0-9]*+([0-9]{1,2}+))?" * 5 + "[^0-9]*", clock)
    if found is None:
        return None
    fields = zip(found.groups(), (0, 1, 0, 0, 0, 0), strict=True)
    seconds = epoch_seconds(*(int(field or default) for field, default in fields))
    if zone is None:
        offset = local_time(seconds - local_time(seconds).offset).offset
    else:
        offset = int(zone[2] or 0) * 3600 + int(zone[3] or 0) * 60
        offset = -offset if zone[1] == "-" else offset
    return AbsTime(seconds - offset, offset)


def split_duration(seconds: int) -> tuple[int, int, int, int]:
    """Days, hours, minutes and seconds of a duration that is not negative."""
    return seconds // 86_400, seconds // 3600 % 24, seconds // 60 % 60, seconds % 60


def format_rel_time(duration: RelTime) -> str:
    """In whole seconds, from the largest unit that is not zero."""
    whole = int(duration.seconds) if math.isfinite(duration.seconds) else 0
    days, hours, minutes, seconds = split_duration(abs(whole))
    clock = f"{hours:02}:{minutes:02}:{seconds:02}"
    text = f"{days}+{clock}" if days else clock.removeprefix("00:").removeprefix("00:")
    return "-" + text if whole < 0 else text


def parse_rel_time(text: str) -> RelTime | None:
    """`[-]days+hh:mm:ss.fff` or `1d 2h 3m 4s`; any part may be left out."""
    found = re.fullmatch(_DURATION, text)
    if found is None:
        return None
    days, hours, minutes, seconds = (float(field or 0) for field in found.groups()[1:])
    total = days * 86_400 + hours * 3600 + minutes * 60 + seconds
    return RelTime(-total if found[1] else total)
