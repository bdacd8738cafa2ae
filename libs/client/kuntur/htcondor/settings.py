"""The pool's configuration, and what the bindings say of themselves."""

import logging
import os
from collections.abc import Iterator, MutableMapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from kuntur.htcondor.errors import HTCondorLocateError, translated
from kuntur_config import Config, banners, load_config
from kuntur_config.knob import Kind
from kuntur_config.knobs import KNOBS, find_knob
from kuntur_pool.directory import PoolDirectory, PoolError

_READERS = {Kind.INTEGER: Config.integer, Kind.REAL: Config.real, Kind.BOOLEAN: Config.boolean}
_DEBUG = logging.StreamHandler()


class _Param(MutableMapping[str, Any]):
    """The knobs that have a value. Setting one sets `_CONDOR_<KNOB>` in this process."""

    def __getitem__(self, key: str) -> Any:
        with translated():
            config, knob = _config(), find_knob(key)
            if not config.text(key):
                raise KeyError(key)
            return _READERS.get(knob.kind if knob else Kind.TEXT, Config.text)(config, key)

    def __setitem__(self, key: str, value: str) -> None:
        os.environ[f"_CONDOR_{key.upper()}"] = value
        reload_config()

    def __delitem__(self, key: str) -> None:
        self[key] = ""

    def __iter__(self) -> Iterator[str]:
        with translated():
            config = _config()
            names = {name.upper() for name in (*KNOBS, *config.defined())}
            return iter(sorted(name for name in names if config.text(name)))

    def __len__(self) -> int:
        return sum(1 for _ in self)


param: MutableMapping[str, Any] = _Param()


def reload_config() -> None:
    """Has `param` read the files again."""
    _load.cache_clear()


def version() -> str:
    return banners.VERSION


def platform() -> str:
    return banners.platform()


def enable_debug() -> None:
    """Shows on stderr what the connection to the pool logs."""
    logger = logging.getLogger("kuntur_bus")
    logger.addHandler(_DEBUG)
    logger.setLevel(logging.DEBUG)


def disable_debug() -> None:
    logger = logging.getLogger("kuntur_bus")
    logger.removeHandler(_DEBUG)
    logger.setLevel(logging.NOTSET)


def _config() -> Config:
    try:
        return _load(PoolDirectory.locate().path)
    except PoolError as error:
        raise HTCondorLocateError(str(error)) from None


@lru_cache(1)
def _load(directory: Path) -> Config:
    return load_config(directory)
