"""Kuntur's Python API: submit jobs to a pool, query and change its queue, and follow its events.

    async with kuntur.Client() as client:
        submitted = await client.submit(client.command_job(["sleep", "1"]))
        async for tally in client.progress([submitted.cluster]):
            print(tally)

Every failure is a `KunturError`, or an `InputError` for text that was refused.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kuntur.errors import KunturError, OutcomeUnknownError, RefusedError, UnavailableError
from kuntur_classad import InputError

if TYPE_CHECKING:
    from kuntur.client import Client
else:

    def __getattr__(name: str) -> object:
        # Commands that need no pool should not pay for loading the bus.
        if name != "Client":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return import_module("kuntur.client").Client


__all__ = [
    "Client",
    "InputError",
    "KunturError",
    "OutcomeUnknownError",
    "RefusedError",
    "UnavailableError",
]
