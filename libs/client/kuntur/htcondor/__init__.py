"""The part of HTCondor's Python bindings that tools use, for a Kuntur pool.

`kuntur shims DIR --python` offers this module as `htcondor2` and `htcondor`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from kuntur.htcondor import classad
from kuntur.htcondor.enums import (
    AdType,
    DaemonType,
    FileTransferEventType,
    JobAction,
    JobEventType,
    JobStatus,
    QueryOpt,
    TransactionFlag,
)
from kuntur.htcondor.errors import (
    HTCondorException,
    HTCondorIOError,
    HTCondorLocateError,
    HTCondorValueError,
    absent,
)

if TYPE_CHECKING:
    from kuntur.htcondor.collector import Collector
    from kuntur.htcondor.eventlog import JobEvent, JobEventLog
    from kuntur.htcondor.schedd import Schedd, SubmitResult
    from kuntur.htcondor.settings import (
        disable_debug,
        enable_debug,
        param,
        platform,
        reload_config,
        version,
    )
    from kuntur.htcondor.submit import Submit

# A program that uses only `classad`, or only reads logs, does not load the bus.
_HOMES = {
    "collector": ("Collector",),
    "eventlog": ("JobEvent", "JobEventLog"),
    "schedd": ("Schedd", "SubmitResult"),
    "settings": ("disable_debug", "enable_debug", "param", "platform", "reload_config", "version"),
    "submit": ("Submit",),
}

# Their names in version 1.
AdTypes = AdType
DaemonTypes = DaemonType
QueryOpts = QueryOpt
TransactionFlags = TransactionFlag

__all__ = [
    "AdType",
    "AdTypes",
    "Collector",
    "DaemonType",
    "DaemonTypes",
    "FileTransferEventType",
    "HTCondorException",
    "HTCondorIOError",
    "HTCondorLocateError",
    "HTCondorValueError",
    "JobAction",
    "JobEvent",
    "JobEventLog",
    "JobEventType",
    "JobStatus",
    "QueryOpt",
    "QueryOpts",
    "Schedd",
    "Submit",
    "SubmitResult",
    "TransactionFlag",
    "TransactionFlags",
    "classad",
    "disable_debug",
    "enable_debug",
    "param",
    "platform",
    "reload_config",
    "version",
]

_LACKING = {
    "Negotiator": "see kuntur.SyncClient.shares and 'kuntur prio'",
    "Startd DrainType DrainTypes VacateType VacateTypes CompletionType": "see 'kuntur drain'",
    "RemoteParam": "see 'kuntur config get'",
    "Credd CredCheck CredType CredTypes SecMan SecurityContext Token TokenRequest Placementd": (
        "a pool's directory or ticket holds all the credentials that it needs"
    ),
    "DAGMan dags": "Kuntur runs no DAGs",
    "personal": "see kuntur.temporary_pool",
    "DaemonCommand DaemonCommands send_command send_alive set_ready_state ping": (
        "see 'kuntur ps', 'kuntur config reload' and 'kuntur down'"
    ),
    "LogLevel log enable_log SubsystemType set_subsystem": "use Python's logging",
    "HTCondorEnumError HTCondorInternalError HTCondorReplyError HTCondorTypeError": (
        "catch HTCondorException"
    ),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise absent("htcondor", name, _LACKING)

    def __dir__() -> list[str]:
        return __all__
