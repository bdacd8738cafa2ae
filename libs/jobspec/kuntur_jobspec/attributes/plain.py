"""Attributes that take no thought: constants, one-to-one commands, and `+Attr = value`."""

from collections.abc import Iterator
from functools import partial

from kuntur_classad import Expr, Stored
from kuntur_jobspec.attributes.files import absolute
from kuntur_jobspec.commands import COMMAND_OF, PLAIN, Kind
from kuntur_jobspec.draft import Attributes, Draft, Step
from kuntur_jobspec.scalars import unquoted

_COUNTERS = (
    "CommittedSlotTime",
    "CommittedSuspensionTime",
    "CommittedTime",
    "CumulativeSlotTime",
    "CumulativeSuspensionTime",
    "CurrentHosts",
    "ExitStatus",
    "LastSuspensionTime",
    "NumCkpts",
    "NumJobCompletions",
    "NumJobStarts",
    "NumRestarts",
    "NumSystemHolds",
    "TotalSuspensions",
)
_TIMERS = (
    "CumulativeRemoteSysCpu",
    "CumulativeRemoteUserCpu",
    "RemoteSysCpu",
    "RemoteUserCpu",
    "RemoteWallClockTime",
)


def first_values(job: Draft) -> Attributes:
    job.text("copy_to_spool")  # harmless, and in every file that DAGMan writes
    return {
        "MyType": "Job",
        "TargetType": "Machine",
        "JobPrio": 0,
        "LeaveJobInQueue": False,
        "ExitBySignal": False,
        "MinHosts": 1,
        "MaxHosts": 1,
        **dict.fromkeys(_COUNTERS, 0),
        **dict.fromkeys(_TIMERS, 0.0),
    }


def commands(draft: Draft) -> Iterator[Step]:
    for command in dict.fromkeys(COMMAND_OF.get(key) for key in draft.definitions):
        if command in PLAIN:
            yield partial(_command, command)


def site_attributes(draft: Draft, *, forced: bool) -> Iterator[Step]:
    """SUBMIT_ATTRS. A name with a `+` wins over the commands, but not over the file's `+Attr`."""
    for entry in draft.context.config.names("SUBMIT_ATTRS"):
        name = entry[3:] if entry.lower().startswith("my.") else entry.removeprefix("+")
        if (name != entry) == forced and draft.knob(name):
            yield partial(_site_attribute, name)


def custom_attributes(draft: Draft) -> Iterator[Step]:
    for key, definition in draft.definitions.items():
        if key.startswith("my."):
            yield partial(_custom_attribute, key, definition.name[3:])


def _command(command: str, job: Draft) -> Attributes:
    if not (text := job.text(command)):
        return {}
    value: Stored | None
    match PLAIN[command].kind:
        case Kind.PATH:
            value = absolute(job.string("Iwd"), text)
        case Kind.TEXT:
            value = text
        case Kind.LABEL:
            value = unquoted(text)
        case Kind.INTEGER:
            value = job.integer(command)
        case Kind.BOOLEAN:
            value = job.boolean(command)
        case Kind.EXPRESSION:
            value = job.stored(command)
    return {PLAIN[command].attribute: value}


def _site_attribute(name: str, job: Draft) -> Attributes:
    return {name: job.stored("", knob=name)}


def _custom_attribute(key: str, name: str, job: Draft) -> Attributes:
    if not job.is_set(key):
        return {}
    if not name.isidentifier():
        hint = "use letters, digits and '_', and start with a letter"
        raise job.refusal(key, f"'{name}' cannot be the name of an attribute", hint)
    value = job.stored(key)
    return {name: Expr("undefined") if value is None else value}
