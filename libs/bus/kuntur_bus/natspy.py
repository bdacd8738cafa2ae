"""nats-py, without the cost of the parts that Kuntur does not use.

It imports its JetStream client, and aiohttp for WebSockets, which would more than double the time
that a command takes to start. Here each is imported only when somebody in this process uses it.
"""

import sys
from importlib import import_module
from types import ModuleType

_FOR_WEBSOCKETS = ("aiohttp", "multidict")


class _Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        return getattr(import_module(self._module), name)


if "aiohttp" not in sys.modules and "nats" not in sys.modules:
    sys.modules["aiohttp"] = None  # type: ignore[assignment]
    sys.modules["nats.js"] = ModuleType("nats.js")
    try:
        _transport = import_module("nats.aio.transport")
    finally:
        del sys.modules["aiohttp"], sys.modules["nats.js"]
    vars(sys.modules["nats"])["js"] = _Deferred("nats.js")
    vars(_transport).update({module: _Deferred(module) for module in _FOR_WEBSOCKETS})

from nats import errors  # noqa: E402
from nats.aio.client import Client  # noqa: E402
from nats.aio.msg import Msg  # noqa: E402
from nats.protocol import parser  # noqa: E402

__all__ = ["Client", "Msg", "errors", "parser"]
