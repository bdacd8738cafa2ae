"""The maps for userMap() that a configuration names."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from kuntur_classad import InputError
from kuntur_classad.usermap import UserMap, parse_map
from kuntur_config.config import Config
from kuntur_config.text import read_text

_MAP_KNOB = re.compile(r"CLASSAD_USER_MAP(?:FILE|DATA)_(.+)", re.IGNORECASE)


def map_names(knobs: Iterable[str]) -> list[str]:
    return [found[1] for knob in knobs if (found := _MAP_KNOB.fullmatch(knob))]


def read_maps(config: Config) -> dict[str, UserMap]:
    """Raises InputError at the line that is to blame. Installs nothing."""
    maps = {}
    for name in map_names(config.defined()):
        file, data = f"CLASSAD_USER_MAPFILE_{name}", f"CLASSAD_USER_MAPDATA_{name}"
        try:
            if config.text(file):
                path = Path(config.text("LOCAL_DIR"), config.text(file))
                maps[name] = parse_map(read_text(path), source=str(path))
            else:
                maps[name] = parse_map(config.text(data), source=data)
        except InputError as error:
            problem = error.diagnostic
            if problem.place is None:
                problem = replace(problem, place=config.origin(file))
            elif problem.place.source == data:
                message = f"in line {problem.place.line} of {data}: {problem.message}"
                problem = replace(problem, message=message, place=config.origin(data))
            raise InputError(problem) from None
    return maps
