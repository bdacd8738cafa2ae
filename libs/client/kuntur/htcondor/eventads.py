"""The attributes that HTCondor's bindings find in the text of a user log's event."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator

from kuntur.htcondor.enums import FileTransferEventType as Transfer
from kuntur.htcondor.enums import JobEventType as Type
from kuntur.logreading import LogEvent
from kuntur_classad import ClassAd, InputError, Stored, parse_stored, to_stored

_Pairs = Iterator[tuple[str, Stored]]

_MOST_DIGITS = 18
_SECOND_LINE = r"\A.*\n\s*(?P<{}>\S.*?)\s*$"
_ENDING = (
    r"^\t\(1\) Normal termination \(return value (?P<ReturnValue>\d+)\)",
    r"^\t\(0\) Abnormal termination \(signal (?P<TerminatedBySignal>\d+)\)",
    r"^\t\(1\) Corefile in: (?P<CoreFile>.+)",
)
# Each group is an attribute.
_FIELDS = {
    Type.SUBMIT: (
        r"\AJob submitted from host: (?P<SubmitHost>.+)",
        _SECOND_LINE.format("LogNotes"),
        r"\A.*\n.*\n +(?P<UserNotes>.+)",
    ),
    Type.EXECUTE: (
        r"\AJob executing on host: (?P<ExecuteHost>.+)",
        r"^\tSlotName: (?P<SlotName>.+)",
    ),
    Type.JOB_EVICTED: (
        *_ENDING,
        # A job that ended and was requeued has its reason on a bare line after the ending.
        r"(?:^\tReason: |(?:value \d+\)|core file|Corefile in: .*)\n\t(?!Partitionable|Reason: ))"
        r"(?P<Reason>.+)",
    ),
    Type.JOB_TERMINATED: _ENDING,
    Type.IMAGE_SIZE: (
        r"\AImage size of job updated: (?P<Size>\d+)",
        *(
            rf"^\t(?P<{n}>\d+)  -  {n} "
            for n in ("MemoryUsage", "ResidentSetSize", "ProportionalSetSize")
        ),
    ),
    Type.SHADOW_EXCEPTION: (_SECOND_LINE.format("Message"),),
    Type.GENERIC: (r"\A(?P<Info>.+)",),
    Type.JOB_ABORTED: (_SECOND_LINE.format("Reason"),),
    Type.JOB_SUSPENDED: (r"actually suspended: (?P<NumberOfPIDs>\d+)",),
    Type.JOB_HELD: (
        r"\A.*\n\t(?!Reason unspecified$)(?P<HoldReason>.+)",
        r"\A.*\n.*\n\tCode (?P<HoldReasonCode>-?\d+) Subcode (?P<HoldReasonSubCode>-?\d+)",
    ),
    Type.JOB_RELEASED: (_SECOND_LINE.format("Reason"),),
    Type.JOB_DISCONNECTED: (
        r"\A(?P<EventDescription>.+)",
        _SECOND_LINE.format("DisconnectReason"),
        r"^ +Trying to reconnect to (?P<StartdName>\S+) (?P<StartdAddr>.+)",
    ),
    Type.JOB_RECONNECTED: (
        r"\A(?P<EventDescription>Job reconnected) to (?P<StartdName>.+)",
        r"^ +startd address: (?P<StartdAddr>.+)\n +starter address: (?P<StarterAddr>.+)",
    ),
    Type.JOB_RECONNECT_FAILED: (
        _SECOND_LINE.format("Reason"),
        r"^ +Can not reconnect to (?P<StartdName>.+), rescheduling job",
    ),
    Type.GRID_SUBMIT: (r"^ +GridResource: (?P<GridResource>.+)\n +GridJobId: (?P<GridJobId>.+)",),
    Type.FILE_TRANSFER: (
        r"^\tTransferring to host: (?P<Host>.+)",
        r"^\tSeconds spent in queue: (?P<QueueingDelay>\d+)",
    ),
}
_INTEGERS = re.compile(
    r".*(Code|Size)|ReturnValue|TerminatedBySignal|MemoryUsage|NumberOfPIDs|QueueingDelay"
)
_IRREGULAR_NAMES = {
    Type.IMAGE_SIZE: "JobImageSizeEvent",
    Type.JOB_RELEASED: "JobReleaseEvent",
    Type.PRESKIP: "PreSkipEvent",
}
_TRANSFERS = {
    "Entered queue to transfer input files": Transfer.IN_QUEUED,
    "Started transferring input files": Transfer.IN_STARTED,
    "Finished transferring input files": Transfer.IN_FINISHED,
    "Entered queue to transfer output files": Transfer.OUT_QUEUED,
    "Started transferring output files": Transfer.OUT_STARTED,
    "Finished transferring output files": Transfer.OUT_FINISHED,
}


def event_ad(event: LogEvent, kind: Type) -> ClassAd:
    ad = ClassAd(
        {
            "MyType": _IRREGULAR_NAMES.get(kind, kind.name.title().replace("_", "") + "Event"),
            "EventTypeNumber": event.number,
            "EventTime": time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(event.at)),
            "Cluster": event.job.cluster,
            "Proc": event.job.proc,
            "Subproc": 0,
        }
    )
    body = event.body
    for pattern in _FIELDS.get(kind, ()):
        if found := re.search(pattern, body, re.MULTILINE):
            for name, text in found.groupdict().items():
                if not _INTEGERS.fullmatch(name):
                    ad[name] = text
                elif len(text) <= _MOST_DIGITS:
                    ad[name] = int(text)
    if more := _MORE.get(kind):
        ad.update(more(body))
    return ad


def _submitted(body: str) -> _Pairs:
    if node := re.search(r"^ +DAG Node: (.+)", body, re.MULTILINE):
        yield "StructuredNotes", to_stored(ClassAd({"DAGNodeName": node[1]}))


def _executing(body: str) -> _Pairs:
    lines = re.findall(r"^\t(\w+) = (.+)", body, re.MULTILINE)
    if lines:
        properties = ClassAd(dict(pair for line in lines for pair in _parsed(*line)))
        yield "ExecuteProps", to_stored(properties)


def _usage(body: str) -> _Pairs:
    for times, span, side in re.findall(r"\t(Usr .*)  -  (Run|Total) (Remote|Local) Usage", body):
        yield f"{span}{side}Usage", times
    for size, span, way in re.findall(r"\t(\d+)  -  (Run|Total) Bytes (Sent|Received) By", body):
        yield f"{span.removeprefix('Run')}{way}Bytes", float(size)


def _evicted(body: str) -> _Pairs:
    yield from _usage(body)
    # Only the codes that are not 0 are attributes.
    if codes := re.match(r".* Code (-?\d{1,18}) Subcode (-?\d{1,18})\b", body):
        pairs = zip(("ReasonCode", "ReasonSubCode"), map(int, codes.groups()), strict=True)
        yield from ((name, code) for name, code in pairs if code)
    yield "Checkpointed", body.partition("\n")[2].startswith("\t(1)")
    yield "TerminatedAndRequeued", "\n\t(0) Job terminated and was requeued" in body
    yield "TerminatedNormally", "\n\t(1) Normal termination" in body


def _terminated(body: str) -> _Pairs:
    yield from _usage(body)
    yield from _resources(body)
    yield "TerminatedNormally", "\n\t(1) Normal termination" in body


def _resources(body: str) -> _Pairs:
    """A cell may be empty, so the columns are told by where their headings end."""
    table = re.search(r"^\tPartitionable Resources *:(.*)\n((?:\t .*\n)*)", body, re.MULTILINE)
    if table is None:
        return
    ends = [word.end() for word in re.finditer(r"\S+", table[1])][:3]
    for name, cells in re.findall(r"^\t +(\w+)[^:\n]*:(.*)", table[2], re.MULTILINE):
        names = (f"{name}Usage", f"Request{name}", name, f"Assigned{name}")
        for attribute, start, end in zip(names, [0, *ends], [*ends, None], strict=False):
            yield from _parsed(attribute, cells[start:end])


def _transfer(body: str) -> _Pairs:
    if step := _TRANSFERS.get(body.partition("\n")[0]):
        yield "Type", int(step)


def _parsed(name: str, text: str) -> _Pairs:
    with contextlib.suppress(InputError):
        yield name, parse_stored(text.strip(), old_syntax=True)


_MORE: dict[Type, Callable[[str], _Pairs]] = {
    Type.SUBMIT: _submitted,
    Type.EXECUTE: _executing,
    Type.JOB_EVICTED: _evicted,
    Type.JOB_TERMINATED: _terminated,
    Type.SHADOW_EXCEPTION: _usage,
    Type.JOB_RECONNECT_FAILED: lambda _: iter(
        [("EventDescription", "Job reconnect impossible: rescheduling job")]
    ),
    Type.FILE_TRANSFER: _transfer,
}
