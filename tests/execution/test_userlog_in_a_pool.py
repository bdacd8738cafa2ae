"""HTCondor's own JobEventLog reads every kind of event that real jobs leave in a user log."""

import signal
import sys
import time

from kuntur_schedd.userlog import Kind
from tests.services.jobs import logged, script
from tests.waiting import eventually

CONFIG = """
SCHEDD_NAME = entry
MACHINE_RESOURCE_GPUs = CUDA0 CUDA1
WANT_SUSPEND = True
SUSPEND = Pause =?= True
CONTINUE = False
DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR SCHEDD STARTD JOB_ROUTER
"""
JOBS = {
    "moves": """executable = $(here)/moves
        input = in
        output = out
        should_transfer_files = YES
        transfer_executable = false
        request_gpus = 1
        submit_event_notes = DAG Node: first
        submit_event_user_notes = of $(Cluster)""",
    "retried": "executable = kills\nmax_retries = 1",
    "steered": "executable = /bin/sleep\narguments = 600\n+Pause = true",
    "grid": "executable = /bin/true\nuniverse = grid\ngrid_resource = kuntur entry",
}


def events_until(pool, name, last):
    """Jobs that end at once may do so before their memory is measured."""

    def ended():
        events = logged(pool.work / f"{name}.log")
        return any(event.type.name == last for event in events) and events

    return [e for e in eventually(ended, 60) if name == "moves" or e.type.name != "IMAGE_SIZE"]


def assert_events(events, *expected):
    assert [event.type.name for event in events] == [kind for kind, _ in expected]
    for event, (_, fields) in zip(events, expected, strict=True):
        assert {name: event.get(name) for name in fields} == fields


def test_htcondor_reads_every_kind_of_event(make_pool):
    pool, began = make_pool(CONFIG), int(time.time())
    (pool.work / "in").write_text("seven!\n")
    script(pool, "moves", 'held = b"x" * (60 << 20)\nprint(input()[:4])\nexit(3)', sys.executable)
    script(pool, "kills", "kill -USR1 $$")
    common = "request_memory = 200\nrequest_disk = 2MB\nshould_transfer_files = NO"
    clusters = {
        name: pool.submit(f"here = {pool.work}\nlog = {name}.log\n{common}\n{text}\nqueue")
        for name, text in JOBS.items()
    }
    events_until(pool, "steered", "JOB_SUSPENDED")
    (pool.directory.config_folder / "60-more.conf").write_text("SUSPEND = False\nCONTINUE = True")
    pool.kuntur("config", "reload")
    events_until(pool, "steered", "JOB_UNSUSPENDED")
    pool.kuntur("hold", clusters["steered"], "--reason", "to look")
    events_until(pool, "steered", "JOB_EVICTED")
    pool.kuntur("edit", clusters["steered"], "Requirements", "TARGET.Cpus > 999")
    pool.kuntur("release", clusters["steered"], "--reason", "looked")
    pool.kuntur("rm", clusters["steered"], "--reason", "enough")
    logs = {
        name: events_until(pool, name, "JOB_ABORTED" if name == "steered" else "JOB_TERMINATED")
        for name in JOBS
    }

    (job,) = eventually(lambda: pool.json("history", clusters["moves"]))
    slot, by = job["LastRemoteHost"], f" (by user {job['Owner']})"
    host = "<{0}:0?alias={0}>".format(slot.partition("@")[2])
    memory = {"MemoryUsage": -(-job["ResidentSetSize"] // 1024)}
    assert 60 <= memory["MemoryUsage"] < 200
    notes = {"LogNotes": "DAG Node: first", "UserNotes": f"of {clusters['moves']}"}
    table = {"RequestMemory": 200, "Memory": job["MemoryProvisioned"], "RequestDisk": 2048}
    devices = {"RequestGPUs": 1, "GPUs": 1, "AssignedGPUs": job["AssignedGPUs"]}
    ending = {"TerminatedNormally": True, "ReturnValue": 3, "ReceivedBytes": 7, "SentBytes": 5}
    assert_events(
        logs["moves"],
        ("SUBMIT", {"SubmitHost": "<entry:0?alias=entry>", **notes}),
        ("FILE_TRANSFER", {"Type": 2, "Host": host}),
        ("FILE_TRANSFER", {"Type": 3}),
        ("EXECUTE", {"ExecuteHost": host, "SlotName": slot}),
        ("IMAGE_SIZE", {"ResidentSetSize": job["ResidentSetSize"], **memory}),
        ("FILE_TRANSFER", {"Type": 5}),
        ("FILE_TRANSFER", {"Type": 6}),
        ("JOB_TERMINATED", ending | memory | table | devices),
    )
    assert logs["moves"][3]["ExecuteProps"]["GPUs"] == 1
    killed = {"TerminatedNormally": False, "TerminatedBySignal": signal.SIGUSR1}
    assert_events(
        logs["retried"],
        *[("SUBMIT", {}), ("EXECUTE", {})],
        ("JOB_EVICTED", {"TerminatedAndRequeued": True, **killed}),
        ("EXECUTE", {}),
        ("JOB_TERMINATED", killed),
    )
    assert_events(
        logs["steered"],
        *[("SUBMIT", {}), ("EXECUTE", {})],
        ("JOB_SUSPENDED", {"NumberOfPIDs": 1}),
        ("JOB_UNSUSPENDED", {}),
        ("JOB_HELD", {"HoldReason": f"to look{by}", "HoldReasonCode": 1, "HoldReasonSubCode": 0}),
        ("JOB_EVICTED", {"Reason": f"to look{by}", "TerminatedAndRequeued": False}),
        ("JOB_RELEASED", {"Reason": f"looked{by}"}),
        ("JOB_ABORTED", {"Reason": f"enough{by}"}),
    )
    (job,) = eventually(lambda: pool.json("history", clusters["grid"]))
    assert_events(
        logs["grid"],
        ("SUBMIT", {}),
        ("GRID_SUBMIT", {"GridResource": "kuntur entry", "GridJobId": job["GridJobId"]}),
        ("EXECUTE", {}),
        ("JOB_TERMINATED", {"ReturnValue": 0}),
    )
    for name, events in logs.items():
        assert {(event.cluster, event.proc) for event in events} == {(clusters[name], 0)}
        times = [began, *(event.timestamp for event in events), time.time()]
        assert times == sorted(times)

    seen = {(event.type.name, int(event.type)) for events in logs.values() for event in events}
    assert seen == {(kind.name, kind.value) for kind in Kind}, "a new kind needs a job here"
