"""The two lines by which HTCondor's tools tell a release and its platform."""

from functools import cache

from kuntur_config.conditions import LANGUAGE_VERSION
from kuntur_config.host import DETECTORS

_RELEASED = "2026-03-16"

VERSION = f"$CondorVersion: {'.'.join(map(str, LANGUAGE_VERSION))} {_RELEASED} BuildID: Kuntur $"
"""Names the release of HTCondor whose files and commands Kuntur understands."""


def architecture() -> str:
    return str(DETECTORS["arch"]())


def system() -> str:
    return f"{DETECTORS['opsysname']()}_{DETECTORS['opsysmajorver']()}"


@cache
def platform() -> str:
    return f"$CondorPlatform: {architecture()}-{system()} $"


def attributes() -> dict[str, str]:
    return {"CondorVersion": VERSION, "CondorPlatform": platform()}
