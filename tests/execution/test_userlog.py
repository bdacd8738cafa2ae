"""User logs, as HTCondor's own reader sees them."""

import os
import time

import htcondor2
import pytest

from kuntur_pool.appending import Passage, append_logs
from kuntur_proto import events
from kuntur_proto.jobs import Exited, JobId, Resources, Usage
from kuntur_proto.users import User
from kuntur_schedd.outbox import NO_ASIDES, Asides, LogSpan, Notice
from tests.execution.rig import ME
from tests.user_logs import entries

AT = 1_800_000_000.7
USAGE = Usage(200_000, 90_061, 2, 2049, 12_345_678_901, input_bytes=67, output_bytes=11)
ASKED, GIVEN = Resources(1, 200, 10_240), Resources(2, 256, 11_264)


def finished(code, signal):
    return events.JobFinished(code, signal, USAGE, USAGE, ASKED, GIVEN)


def text(detail, proc=0, notes=(), asides=NO_ASIDES):
    logs = (LogSpan(b"log", proc, 1, notes),)
    notice = Notice(1, AT, "ann", JobId(1234, proc), detail, logs=logs, asides=asides)
    return "".join(event for _, event in entries([notice], "submit.example"))


def read(path):
    with htcondor2.JobEventLog(str(path)) as log:
        return list(log.events(stop_after=0))


@pytest.mark.parametrize(
    ("detail", "kind", "fields"),
    [
        (
            events.JobSubmitted(),
            "SUBMIT",
            {"SubmitHost": "<submit.example:0?alias=submit.example>"},
        ),
        (
            events.JobStarted("slot1_2@node.example", GIVEN),
            "EXECUTE",
            {
                "ExecuteHost": "<node.example:0?alias=node.example>",
                "SlotName": "slot1_2@node.example",
            },
        ),
        (
            finished(3, None),
            "JOB_TERMINATED",
            {
                "TerminatedNormally": True,
                "ReturnValue": 3,
                "RunRemoteUsage": "Usr 1 01:01:01, Sys 0 00:00:02",
                "SentBytes": 11,
                "TotalReceivedBytes": 67,
                "CpusUsage": 0.45,
                "MemoryUsage": 3,
                "RequestMemory": 200,
                "Memory": 256,
                "DiskUsage": 12_345_678_901,
                "RequestDisk": 10_240,
            },
        ),
        (
            finished(None, 9),
            "JOB_TERMINATED",
            {"TerminatedNormally": False, "TerminatedBySignal": 9},
        ),
        (events.JobEvicted("lost", USAGE, ASKED, GIVEN), "JOB_EVICTED", {"Reason": "lost"}),
        (
            events.JobHeld("no input", 13, 2),
            "JOB_HELD",
            {"HoldReason": "no input", "HoldReasonCode": 13, "HoldReasonSubCode": 2},
        ),
        (events.JobReleased("mended"), "JOB_RELEASED", {"Reason": "mended"}),
        (events.JobRemoved("not needed"), "JOB_ABORTED", {"Reason": "not needed"}),
    ],
)
def test_htcondor_reads_each_event(tmp_path, detail, kind, fields):
    (tmp_path / "log").write_text(text(detail, proc=5) * 2)
    *_, event = read(tmp_path / "log")
    assert (event.type.name, event.cluster, event.proc) == (kind, 1234, 5)
    assert event.timestamp == int(AT)
    assert {name: event.get(name) for name in fields} == fields


def test_match_has_no_text():
    assert text(events.JobMatched("slot1@node.example")) == ""


@pytest.mark.parametrize(
    "reason",
    [
        "",
        "...",
        "\0",
        "\udcff",
        "é" * 20_000,
        "x\n...\n" + text(finished(0, None)),
        "x\r...\r",
        f"Job terminated by x at {time.ctime(0)}",
    ],
    ids=lambda reason: ascii(reason[:12]),
)
def test_reason_cannot_forge_or_break_an_event(tmp_path, reason):
    details = [
        events.JobEvicted(reason, USAGE, ASKED, GIVEN),
        events.JobHeld(reason, 1, 7),
        events.JobReleased(reason),
        events.JobRemoved(reason),
    ]
    submitted = text(events.JobSubmitted(), notes=(reason, reason))
    retried = text(details[0], asides=Asides(exited=Exited(1)))
    (tmp_path / "log").write_text(submitted + retried + "".join(map(text, details)))
    logged = read(tmp_path / "log")
    assert [int(event.type) for event in logged] == [0, 6, 4, 6, 4, 12, 13, 9]
    assert logged[5]["HoldReasonSubCode"] == 7


def test_resource_table_is_laid_out_as_in_htcondor():
    given = Resources(1, 256, 11_264, (("GPUs", 0),))
    usage = Usage(4.2, 0.08, 0, 3104, 14)
    ended = events.JobFinished(0, None, usage, usage, Resources(1, 256, 10_240), given)
    assert text(ended, asides=Asides(busy_s=6)).split("\n\t")[-8:-1] == [
        "Partitionable Resources :    Usage  Request Allocated ",
        "   Cpus                 :     0.02        1         1 ",
        "   Disk (KB)            :       14    10240     11264 ",
        "   GPUs                 :                 0         0 ",
        "   Memory (MB)          :        4      256       256 ",
        "   TimeExecute (s)      :        4                    ",
        "   TimeSlotBusy (s)     :        6                    \n",
    ]


def test_reconciling_writes_each_event_once_wherever_the_crash_fell(tmp_path):
    held, released = events.JobHeld("why", 1, 0), events.JobReleased("so")
    before = (text(events.JobSubmitted()) + text(events.JobSubmitted(), 1)).encode()
    pending = "".join([text(held), text(held, 1), text(released), text(held)]).encode()
    for length in range(len(pending) + 1):
        (tmp_path / "log").write_bytes(before + pending[:length])
        assert append_logs({bytes(tmp_path / "log"): pending}, reconcile=True) == {}
        assert (tmp_path / "log").read_bytes() == before + pending


def test_reconciling_looks_past_the_events_of_other_writers(tmp_path):
    first, second, foreign = (text(events.JobSubmitted(), proc) for proc in range(3))
    (tmp_path / "log").write_text(first + foreign)
    append_logs({bytes(tmp_path / "log"): (first + second).encode()}, reconcile=True)
    assert (tmp_path / "log").read_text() == first + foreign + second


def test_log_that_cannot_be_written_is_reported_and_stops_no_other(rig):
    os.mkfifo(rig.work / "fifo")
    paths = [str(rig.work / name) for name in ("no/log", "fifo", "log", "/dev/null")]
    passage = Passage(1, 0, 2, [(0, text(events.JobSubmitted()).partition(") ")[2])])
    logs = {os.fsencode(path): [passage] for path in paths}
    problems = rig.do(rig.files.append_logs, User(ME), logs, reconcile=False)
    assert [problem.text.split("'")[1] for problem in problems.values()] == paths[:2]
    assert not any(problem.may_pass for problem in problems.values())
    assert [event.proc for event in read(rig.work / "log")] == [0, 1]
