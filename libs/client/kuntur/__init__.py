"""Kuntur's Python API: submit jobs to a pool, query and change its queue, and follow its events.

    with kuntur.SyncClient() as client:
        cluster = client.submit(executable="/bin/sleep", arguments=[1], count=10)
        print(cluster.wait(progress=True))

`Client` is the same with `await`. Every failure is a `KunturError`. The names in `__all__` are the
API. Of the modules below this package, only `kuntur.plugins` and `kuntur.htcondor` are.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kuntur.errors import (
    InputError,
    KunturError,
    OutcomeUnknownError,
    RefusedError,
    SubmitWarning,
    UnavailableError,
    WaitTimeoutError,
)
from kuntur_classad import Diagnostic, Place

if TYPE_CHECKING:
    from kuntur.ads import Ad, Page
    from kuntur.client import Client
    from kuntur.cluster import Cluster
    from kuntur.selection import Target, Targets
    from kuntur.sync import SyncClient, SyncCluster
    from kuntur.temporary import temporary_pool
    from kuntur.waiting import Delivery, Outcome, Result
    from kuntur_jobspec.values import Raw
    from kuntur_proto.commands import Acted, Edited, Obstacle, Queued, Summary, Tally
    from kuntur_proto.events import Event
    from kuntur_proto.jobs import JobId, JobStatus
    from kuntur_proto.why import Explanation
else:
    # A program pays for loading the bus only once it uses a pool.
    _HOMES = {
        "kuntur.ads": ("Ad", "Page"),
        "kuntur.client": ("Client",),
        "kuntur.cluster": ("Cluster",),
        "kuntur.selection": ("Target", "Targets"),
        "kuntur.sync": ("SyncClient", "SyncCluster"),
        "kuntur.temporary": ("temporary_pool",),
        "kuntur.waiting": ("Delivery", "Outcome", "Result"),
        "kuntur_jobspec.values": ("Raw",),
        "kuntur_proto.commands": ("Acted", "Edited", "Obstacle", "Queued", "Summary", "Tally"),
        "kuntur_proto.events": ("Event",),
        "kuntur_proto.jobs": ("JobId", "JobStatus"),
        "kuntur_proto.why": ("Explanation",),
    }

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Acted",
    "Ad",
    "Client",
    "Cluster",
    "Delivery",
    "Diagnostic",
    "Edited",
    "Event",
    "Explanation",
    "InputError",
    "JobId",
    "JobStatus",
    "KunturError",
    "Obstacle",
    "Outcome",
    "OutcomeUnknownError",
    "Page",
    "Place",
    "Queued",
    "Raw",
    "RefusedError",
    "Result",
    "SubmitWarning",
    "Summary",
    "SyncClient",
    "SyncCluster",
    "Tally",
    "Target",
    "Targets",
    "UnavailableError",
    "WaitTimeoutError",
    "temporary_pool",
]
