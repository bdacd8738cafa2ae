"""nats-py, without the cost of the parts that Kuntur does not use.

It imports its JetStream client, and aiohttp for WebSockets, which would more than double the time
that a command takes to start. Here each is imported only when somebody in this process uses it. It
also loads importlib.metadata to learn its own version, which the name of its folder there tells.
"""

import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

_FOR_WEBSOCKETS = ("aiohttp", "multidict")


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self._module), name)


class _Metadata(ModuleType):
    def version(self, _name: str) -> str:
        """nats-py puts up with any failure."""
        packages = Path(*sys.modules["nats"].__path__).parent
        return next(packages.glob("nats_py-*.dist-info")).stem.partition("-")[2]


if "aiohttp" not in sys.modules and "nats" not in sys.modules:
    _stand_ins: dict[str, Any] = {"aiohttp": None, "nats.js": ModuleType("nats.js")}
    if "importlib.metadata" not in sys.modules:
        _stand_ins["importlib.metadata"] = _Metadata("importlib.metadata")
    sys.modules.update(_stand_ins)
    try:
        _transport = import_module("nats.aio.transport")
    finally:
        for _name in _stand_ins:
            del sys.modules[_name]
    vars(sys.modules["nats"])["js"] = _Deferred("nats.js")
    vars(_transport).update({module: _Deferred(module) for module in _FOR_WEBSOCKETS})

from nats import errors  # noqa: E402
from nats.aio.client import Client  # noqa: E402
from nats.aio.msg import Msg  # noqa: E402
from nats.protocol import parser  # noqa: E402

__all__ = ["Client", "Msg", "errors", "parser"]
